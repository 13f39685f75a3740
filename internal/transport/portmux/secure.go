package portmux

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/ferrymq/ferry/internal/transport/certs"
)

// qmidSuffix is the length of what follows the name in a QMID: _2026-01-31_23.59.59_ABCDEFGH.
const qmidSuffix = 29

// IsNamed reports whether the other end may call itself by that name. Without TLS, anybody may.
func (c *Conn) IsNamed(name string) bool { return c.Peer == nil || c.Peer.Name == name }

// Owns reports whether the other end may use a QMID. Without TLS, anybody may.
func (c *Conn) Owns(qmid string) bool { return c.IsNamed(NameIn(qmid)) }

// NameIn returns the name of the queue manager that has a QMID.
func NameIn(qmid string) string { return qmid[:max(len(qmid)-qmidSuffix, 0)] }

// MayBeFull reports whether the other end may act as a full repository. Without TLS, anybody may.
func (c *Conn) MayBeFull() bool { return c.Peer == nil || c.Peer.Full }

// Impostor words the refusal of what the other end has claimed to be.
func (c *Conn) Impostor(claim string) error {
	return fmt.Errorf("the certificate of %.64q does not allow it to be %.96s", c.Peer.Name, claim)
}

// abrupt closes at once. TLS's own Close first writes, which a silent partner can hold up for seconds; and every
// protocol here marks the ends of its messages itself.
type abrupt struct{ *tls.Conn }

func (a abrupt) Close() error { return a.NetConn().Close() }

// secure does the handshake, if the port has certificates.
func (m *Mux) secure(ctx context.Context, socket net.Conn, wrap func(*certs.Store, net.Conn) *tls.Conn) (*Conn, error) {
	if m.certs == nil {
		return &Conn{Conn: socket}, nil
	}
	session := wrap(m.certs, socket)
	if err := session.HandshakeContext(ctx); err != nil {
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok {
			err = fmt.Errorf("it speaks %s without TLS", identify(plain.RecordHeader[:]).what)
		}
		return nil, fmt.Errorf("TLS failed: %w; %s", err, tlsCure)
	}
	state := session.ConnectionState()
	return &Conn{Conn: abrupt{session}, Peer: certs.Peer(&state)}, nil
}

const tlsCure = "both queue managers need a tls block, with certificates that `ferry tls node` has made from one authority"

// seal appends a payload to its header, encrypted if the port has certificates.
func (m *Mux) seal(header, payload []byte) []byte {
	if m.certs == nil {
		return append(header, payload...)
	}
	return append(header, m.certs.GossipKeys()[0].Seal(nil, nil, payload, header)...)
}

// unseal returns a payload in memory of its own.
func (m *Mux) unseal(header, sealed []byte) (payload []byte, ok bool) {
	if m.certs == nil {
		return append(payload, sealed...), true
	}
	for _, key := range m.certs.GossipKeys() {
		if payload, err := key.Open(nil, nil, sealed, header); err == nil {
			return payload, true
		}
	}
	return nil, false
}
