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
func (c *Conn) Owns(qmid string) bool { return c.IsNamed(qmid[:max(len(qmid)-qmidSuffix, 0)]) }

// MayBeFull reports whether the other end may act as a full repository. Without TLS, anybody may.
func (c *Conn) MayBeFull() bool { return c.Peer == nil || c.Peer.Full }

// NotAllowedError returns the error for a claim that the other end's certificate does not support.
func (c *Conn) NotAllowedError(claim string) error {
	return fmt.Errorf("the certificate of %.64q does not allow it to be %.96s", c.Peer.Name, claim)
}

// quickClose closes a TLS connection without sending the close alert, a write that a silent partner can block for
// seconds. The alert is not needed, because every protocol here marks the ends of its messages itself.
type quickClose struct{ *tls.Conn }

func (c quickClose) Close() error { return c.NetConn().Close() }

// secure does the TLS handshake, if the port has certificates.
func (m *Mux) secure(ctx context.Context, socket net.Conn, wrap func(*certs.Store, net.Conn) *tls.Conn) (*Conn, error) {
	if m.certs == nil {
		return &Conn{Conn: socket}, nil
	}
	session := wrap(m.certs, socket)
	if err := session.HandshakeContext(ctx); err != nil {
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok {
			err = &plainError{plain.RecordHeader[:]}
		}
		return nil, fmt.Errorf("TLS failed: %w", m.certs.Explain(err))
	}
	state := session.ConnectionState()
	peer := m.certs.Partner(&state)
	return &Conn{Conn: quickClose{session}, Peer: peer, Security: certs.Security{Version: state.Version, CipherSuite: state.CipherSuite, Peer: peer}}, nil
}

// CertificateWarnings describes the problems of the port's certificates, if it has any.
func (m *Mux) CertificateWarnings() []string { return m.certs.Warnings() }

// seal appends a payload to its header, encrypted if the port has certificates.
func (m *Mux) seal(header, payload []byte) []byte {
	if m.certs == nil {
		return append(header, payload...)
	}
	return append(header, m.certs.GossipKeys()[0].Seal(nil, nil, payload, header)...)
}

// unseal decrypts a payload, if the port has certificates. The result does not share memory with sealed.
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
