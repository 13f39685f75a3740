package amqp

import (
	"context"
	"net"
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// Standby accepts the AMQP connections of a replicated queue manager's instance, in every role. While the queue manager
// is active here, it passes them to that Server. Otherwise it redirects them to the active instance.
type Standby struct {
	*acceptor
	active atomic.Pointer[Server]
}

// NewStandby starts accepting connections, and owns the listener. It needs config.Replica.
func NewStandby(listener net.Listener, config Config) *Standby {
	s := &Standby{acceptor: newAcceptor(config.Replica.QMgr.Name, config)}
	s.isStandby = true
	s.accept(listener, s.serve)
	return s
}

// Yield passes new connections to a server until resume is called.
func (s *Standby) Yield(active *Server) (resume func()) {
	s.active.Store(active)
	return func() { s.active.Store(nil) }
}

// passToActive reports whether the queue manager is active here, and has served the connection to its end.
func (s *Standby) passToActive(socket net.Conn) bool {
	active, served := s.active.Load(), make(chan struct{})
	passed := active != nil && s.Replica.Leased() && active.running.Go(func(context.Context) {
		defer close(served)
		active.serve(socket)
	})
	if passed {
		<-served
	}
	return passed
}

// serve waits for any election to end, and then passes the connection on or tells it where to go.
func (s *Standby) serve(socket net.Conn) {
	for !s.passToActive(socket) {
		name, urls, err := s.Replica.AwaitActive(s.running.Context())
		if name != s.Replica.Instance {
			s.handshake(socket, func(*handshake, *amqpcodec.Open) error { return redirectTo(name, urls.AMQP, err) })
			return
		}
	}
}

// redirectTo returns the error that sends a peer to the active instance, or that says why there is none for it.
func redirectTo(instance, address string, noActive error) error {
	switch {
	case noActive != nil:
		return amqpcodec.CondConnectionForced.Errorf("%v", noActive)
	case redirectFields(address) == nil:
		return amqpcodec.CondConnectionForced.Errorf("the active instance, %s, takes no AMQP clients", instance)
	}
	return redirect("this instance is a standby", address)
}
