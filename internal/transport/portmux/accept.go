package portmux

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/wake"
)

// acceptStreams serves a socket until ctx ends and the socket is closed, or returns why it is broken.
func (m *Mux) acceptStreams(ctx context.Context, socket net.Listener, tasks *sync.WaitGroup) error {
	pending := make(chan struct{}, maxPending)
	for {
		conn, err := socket.Accept()
		if err != nil {
			if ctx.Err() == nil && Broken(err) {
				return err
			}
			if !m.pauseAfterError(ctx, "cannot accept a connection", err) {
				return nil
			}
			continue
		}
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetKeepAliveConfig(keepAlive) // Where the system lacks a setting, its default applies.
		}
		pending <- struct{}{}
		tasks.Go(func() {
			defer func() { <-pending }()
			m.accept(ctx, conn)
		})
	}
}

// pauseAfterError logs a socket error, such as running out of descriptors, and pauses. It reports whether the port is
// still open.
func (m *Mux) pauseAfterError(ctx context.Context, message string, err error) bool {
	if ctx.Err() == nil {
		m.log.warn(message, "error", err)
	}
	return wake.Sleep(ctx, errorPause)
}

// OnTLSFailure has report called for each caller whose handshake fails.
func (m *Mux) OnTLSFailure(report func(from string, cause error)) { m.failedTLS.Store(&report) }

// accept answers the preamble, then hands the connection to its service or closes it.
func (m *Mux) accept(ctx context.Context, socket net.Conn) {
	var (
		preamble Preamble
		service  *Service
		answer   reply
	)
	ctx, cancel := context.WithTimeout(ctx, preambleTimeout)
	defer cancel()
	from := socket.RemoteAddr().String()
	conn, err := m.secure(ctx, socket, (*certs.Store).Server)
	if err != nil {
		if report := m.failedTLS.Load(); report != nil {
			(*report)(from, err)
		}
		if !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) {
			m.log.warn("refused a connection", "from", from, "error", err)
		}
		if plain, ok := errors.AsType[*plainError](err); ok {
			RefuseHTTP(socket, plain.first, "other queue managers")
		}
		socket.Close()
		return
	}
	err = runOrClose(ctx, socket, func() (err error) {
		if preamble, err = readFrame[Preamble](conn); err != nil {
			return err
		}
		conn.Preamble = preamble
		var refused bool
		if answer, refused = m.refuseOSUser(socket); !refused {
			service, answer = m.chooseService(preamble, conn)
		}
		return writeFrame(conn, answer)
	})
	if err == nil && service != nil {
		conn.Version = answer.Version
		go service.Serve(conn)
		return
	}
	other, isOther := errors.AsType[*otherProtocolError](err)
	switch {
	case isOther:
		protocol, advice := Identify(other.first)
		m.log.warn("closed a connection that speaks "+protocol+" on the port between queue managers; "+advice, "from", from)
		RefuseHTTP(conn, other.first, "other queue managers")
	case answer.Cause == WrongVersion:
		m.log.warn("refused a connection: no protocol version in common", "from", from, "detail", answer.Detail)
	case err != nil:
		m.log.logger.Debug("a connection ended before its preamble was answered", "from", from, "error", err)
	}
	conn.Close()
}

// chooseService returns the service for a preamble, and the reply to send. The service is nil if the reply is a
// refusal.
func (m *Mux) chooseService(p Preamble, conn *Conn) (*Service, reply) {
	m.mu.RLock()
	service := m.services[serviceKey{p.Protocol, p.Cluster}]
	m.mu.RUnlock()
	if service == nil {
		return nil, m.noServiceReply(p)
	}
	lowest, highest := versions(p.MinVersion, p.MaxVersion)
	version := min(highest, service.MaxVersion)
	if version < max(lowest, service.MinVersion) {
		return nil, reply{Cause: WrongVersion, Detail: fmt.Sprintf(
			"speaks versions %d to %d of the %s protocol, and the caller %d to %d; upgrade the older one",
			service.MinVersion, service.MaxVersion, p.Protocol, lowest, highest)}
	}
	if p.Protocol == Raft && !conn.MayBeFull() {
		return nil, reply{Cause: NotAdmitted, Detail: "says that " + conn.NotAllowedError("a full repository").Error()}
	}
	if err := m.gateOf(p.Cluster).AdmitCaller(conn); err != nil {
		return nil, reply{Cause: Blocked, Detail: fmt.Sprintf("%.600s", err)}
	}
	if service.Admit != nil {
		if err := service.Admit(p); err != nil {
			return nil, reply{Cause: NotAdmitted, Detail: err.Error()}
		}
	}
	return service, reply{Version: version}
}

func (m *Mux) noServiceReply(p Preamble) reply {
	var clusters []string
	m.mu.RLock()
	for key := range m.services {
		if key.cluster != "" {
			clusters = append(clusters, key.cluster)
		}
	}
	m.mu.RUnlock()
	slices.Sort(clusters)
	clusters = slices.Compact(clusters)
	switch {
	case p.Cluster == "" || slices.Contains(clusters, p.Cluster):
		return reply{Cause: NotServed, Detail: fmt.Sprintf("does not serve the %.32s protocol at present", p.Protocol)}
	case len(clusters) == 0:
		return reply{Cause: WrongCluster, Detail: fmt.Sprintf("is not in cluster %.64s; it is in no cluster yet", p.Cluster)}
	}
	return reply{Cause: WrongCluster, Detail: fmt.Sprintf("is not in cluster %.64s; it is in %.512s", p.Cluster, strings.Join(clusters, ", "))}
}

// runOrClose runs exchange, and closes conn to interrupt it if ctx ends first.
func runOrClose(ctx context.Context, conn net.Conn, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err := exchange()
	if !stop() && !errors.As(err, new(*otherProtocolError)) {
		return ctx.Err()
	}
	return err
}
