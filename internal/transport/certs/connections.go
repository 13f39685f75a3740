package certs

import (
	"crypto/tls"
	"net"
	"runtime"
	"sync"
	"time"
	"weak"
)

// holders has the connections whose other end has presented a certificate. It refers to them weakly, because a wrapper
// that noticed Close would hide the socket from the doors, which look below TLS. The collector removes closed ones.
type holders struct {
	mu          sync.Mutex
	connections map[weak.Pointer[tls.Conn]]holder
}

type holder struct {
	*Identity
	isPartner bool // It has connected as a queue manager.
	isUser    bool // Its certificate could log in a user when it connected.
}

// Server wraps a connection from another queue manager.
func (s *Store) Server(conn net.Conn) *tls.Conn {
	return s.wrap(conn, tls.Server, s.current.Load().own.server, true)
}

// Client wraps a connection to another queue manager.
func (s *Store) Client(conn net.Conn) *tls.Conn {
	return s.wrap(conn, tls.Client, s.current.Load().own.client, true)
}

// FrontDoor wraps a listener for applications, which may present a certificate.
func (s *Store) FrontDoor(listener net.Listener) net.Listener { return tlsListener{listener, s} }

type tlsListener struct {
	net.Listener
	store *Store
}

func (l tlsListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.store.wrap(conn, tls.Server, l.store.current.Load().own.door, false), nil
}

// wrap gives the connection a configuration of its own, whose VerifyConnection knows the connection. Package tls calls
// that for a resumed session too.
func (s *Store) wrap(socket net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, shared *tls.Config, isPartner bool) (conn *tls.Conn) {
	config := shared.Clone()
	config.WrapSession, config.UnwrapSession = shared.EncryptTicket, shared.DecryptTicket // A clone would make its own ticket keys.
	config.VerifyConnection = func(state tls.ConnectionState) (err error) {
		h := holder{Identity: Peer(&state), isPartner: isPartner}
		if isPartner {
			h.Identity, err = s.current.Load().own.verifyQMgr(state.PeerCertificates, time.Now())
		}
		if err != nil || h.Identity == nil {
			return err
		}
		return s.admit(conn, h)
	}
	conn = side(socket, config)
	return conn
}

// admit checks and records a holder in one step, so that a change of the files either refuses it or finds it.
func (s *Store) admit(conn *tls.Conn, h holder) error {
	all := &s.holders
	all.mu.Lock()
	defer all.mu.Unlock()
	l := s.current.Load()
	if err := l.checkHolder(h); err != nil {
		return err
	}
	h.isUser = !h.isPartner && l.own.subjects.checkUser(h.Identity) == nil
	key := weak.Make(conn)
	all.connections[key] = h
	runtime.AddCleanup(conn, all.forget, key)
	return nil
}

func (all *holders) forget(key weak.Pointer[tls.Conn]) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.connections, key)
}

// checkHolder says why a connection must end, or returns nil. Expiry ends none, since that would only hasten an outage.
func (l *loaded) checkHolder(h holder) error {
	if err := l.checkTrust(h.chains); err != nil {
		return err
	}
	switch leaf := h.chains[0][0]; {
	case h.isUser:
		return l.own.subjects.checkUser(h.Identity)
	case !h.isPartner:
	case !l.own.subjects.identify(leaf, nil).QMgr:
		return l.own.notQMgrError(leaf)
	case l.own.subjects.identify(leaf, nil).Full != h.Full:
		return refusef("the tls block has changed whether %.64q may be a full repository", h.Name)
	}
	return nil
}

// endDistrusted closes the connections that the current files would refuse. It closes the sockets, since the close
// alert of TLS can wait for the other end.
func (s *Store) endDistrusted() {
	l, causes := s.current.Load(), map[*tls.Conn]error{}
	s.holders.mu.Lock()
	for key, h := range s.holders.connections {
		if conn, err := key.Value(), l.checkHolder(h); conn != nil && err != nil {
			causes[conn] = err
			delete(s.holders.connections, key)
		}
	}
	s.holders.mu.Unlock()
	ended := map[string]int{}
	for conn, cause := range causes {
		if conn.NetConn().Close() == nil {
			ended[cause.Error()]++
		}
	}
	for cause, count := range ended {
		s.logger.Warn("ended connections", "count", count, "cause", cause)
	}
}
