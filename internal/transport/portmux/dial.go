package portmux

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/ferrymq/ferry/internal/transport/certs"
)

// ErrNotFerry is wrapped by Dial's error when something accepts the connection but does not answer as a queue manager.
var ErrNotFerry = errors.New("does not answer as a Ferry queue manager")

const wrongPortAdvice = "check that CONNAME gives the partner's --listen port, and that both have a tls block or neither has"

// DialFunc opens a connection, as [net.Dialer.DialContext] does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// SetDialer replaces the function that opens this port's outgoing streams.
func (m *Mux) SetDialer(dial DialFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dial = dial
}

// Dial opens a stream to address ("host:port"), resolving the host afresh and trying each of its addresses.
// The context bounds only the opening. A refusal is a [*RefusedError].
func (m *Mux) Dial(ctx context.Context, address string, p Preamble) (*Conn, error) {
	m.mu.RLock()
	dial := m.dial
	m.mu.RUnlock()
	socket, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", address, err)
	}
	ctx, cancel := context.WithTimeout(ctx, preambleTimeout)
	defer cancel()
	if err := m.checkListener(ctx, socket, address); err != nil {
		socket.Close()
		return nil, err
	}
	conn, err := m.secure(ctx, socket, (*certs.Store).Client)
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	p.MinVersion, p.MaxVersion = versions(p.MinVersion, p.MaxVersion)
	gate := m.gateOf(p.Cluster)
	p.From = gate.Caller()
	conn.Preamble = p
	conn.Version, err = m.propose(ctx, conn, address, p)
	if err = passGate(gate, address, conn, err); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (m *Mux) propose(ctx context.Context, conn *Conn, address string, p Preamble) (version int, err error) {
	var answer reply
	err = runOrClose(ctx, conn, func() (err error) {
		if err = writeFrame(conn, p); err == nil {
			answer, err = readFrame[reply](conn)
		}
		return err
	})
	other, isOther := errors.AsType[*otherProtocolError](err)
	switch {
	case isOther:
		protocol, _ := Identify(other.first)
		return 0, fmt.Errorf("%s %w: it speaks %s; %s", address, ErrNotFerry, protocol, wrongPortAdvice)
	case errors.Is(err, context.Canceled):
		return 0, fmt.Errorf("connecting to %s: %w", address, err)
	case err != nil && conn.Peer != nil: // In TLS 1.3, a caller learns only now that its certificate is refused.
		return 0, fmt.Errorf("%s has ended the connection: %w", address, m.certs.Explain(err))
	case err != nil:
		return 0, fmt.Errorf("%s %w (%w); %s", address, ErrNotFerry, err, wrongPortAdvice)
	case answer.Cause != "":
		return 0, &RefusedError{Address: address, Cause: answer.Cause, Detail: answer.Detail}
	case answer.Version < p.MinVersion || answer.Version > p.MaxVersion:
		return 0, fmt.Errorf("%s %w: it chose version %d, which was not offered", address, ErrNotFerry, answer.Version)
	}
	return answer.Version, nil
}
