package portmux

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/osuser"
)

// ListenLocal is Listen for a port that deals only with the OS users whom osUsers admits, unless that is nil. Without TLS
// whoever reaches the port is taken for a queue manager, and whoever listens at a partner's address for that partner.
func ListenLocal(address string, osUsers *osuser.Gate, logger hclog.Logger) (*Mux, error) {
	return newMux(address, nil, osUsers, logger)
}

// refuseOSUser returns the reply to a caller whose OS user is not admitted.
func (m *Mux) refuseOSUser(socket net.Conn) (_ reply, refused bool) {
	refusal, refused := errors.AsType[*osuser.Refusal](m.osUsers.Admit(osuser.PeerOf(socket)))
	if !refused {
		return reply{}, false
	} else if refusal.Temporary() {
		return reply{Cause: OtherOSUser, Detail: fmt.Sprintf("cannot check the caller's OS user at present (%v)", refusal.Unknown)}, true
	}
	cure := "give its configuration file " + refusal.Cure() + ", or give both queue managers tls blocks"
	m.log.warn("refused a connection of another OS user", "from", socket.RemoteAddr().String(), "caller", refusal, "cure", cure)
	return reply{Cause: OtherOSUser, Detail: fmt.Sprintf(
		"has no tls block, so it serves only its own OS user, root and those in os_users, and the caller is %v; to allow it, %s", refusal, cure)}, true
}

// checkListener fails unless an admitted OS user has accepted a connection that was dialled.
func (m *Mux) checkListener(ctx context.Context, socket net.Conn, address string) error {
	refusal, refused := errors.AsType[*osuser.Refusal](m.osUsers.AdmitDialled(ctx, socket))
	switch {
	case !refused:
		return nil
	case errors.Is(refusal, context.Canceled):
		return fmt.Errorf("connecting to %s: %w", address, refusal.Unknown)
	case errors.Is(refusal, context.DeadlineExceeded), errors.Is(refusal, osuser.ErrClosed):
		return fmt.Errorf("%s %w (%w); %s", address, ErrNotFerry, refusal.Unknown, wrongPortAdvice)
	case refusal.Temporary():
		return fmt.Errorf("cannot check the OS user at %s at present: %w", address, refusal.Unknown)
	}
	return fmt.Errorf("the program at %s belongs to %w, and without a tls block this queue manager sends only to its own OS user, root and "+
		"those in os_users; if that is the partner, give this one's configuration file %s", address, refusal, refusal.Cure())
}
