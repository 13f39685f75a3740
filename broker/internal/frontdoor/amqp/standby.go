package amqp

import (
	"net"
	"net/url"
	"strconv"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// Yield has active, which was started without a listener, serve the new connections until resume.
func (s *Server) Yield(active *Server) (resume func()) {
	s.handing.Lock()
	defer s.handing.Unlock()
	s.active = active
	return func() {
		s.handing.Lock()
		defer s.handing.Unlock()
		s.active = nil
	}
}

// pass reports whether the queue manager is active here, and has served the connection to its end.
func (s *Server) pass(socket net.Conn) bool {
	s.handing.Lock()
	active := s.active
	if active == nil || !s.Replica.Leased() {
		s.handing.Unlock()
		return false
	}
	active.running.Add(1)
	s.handing.Unlock()
	defer active.running.Done()
	newConnection(active, socket).run()
	return true
}

// standBy sits out any election, and then serves a connection or tells it where to go.
func (s *Server) standBy(socket net.Conn) {
	for !s.pass(socket) {
		name, urls, err := s.Replica.AwaitActive(s.ctx)
		if name == s.Replica.Instance {
			continue
		}
		c := newConnection(s, socket)
		if place := placeOf(urls.AMQP); err != nil {
			c.elsewhere = errorf(amqpcodec.CondConnectionForced, "%v", err)
		} else if place == nil {
			c.elsewhere = errorf(amqpcodec.CondConnectionForced, "the active instance, %s, takes no AMQP clients", name)
		} else {
			c.elsewhere = errorf(amqpcodec.CondConnectionRedirect, "this instance is a standby: connect to %s", urls.AMQP)
			c.elsewhere.Info = symbolMap(place...)
		}
		c.run()
		return
	}
}

// placeOf describes a URL as a redirection does, and as each item of a failover-server-list.
func placeOf(address string) []symbolPair {
	parsed, err := url.Parse(address)
	if err != nil || address == "" {
		return nil
	}
	port, _ := strconv.ParseUint(parsed.Port(), 10, 16) // It is that of a bound socket.
	host := amqpcodec.AppendString(nil, parsed.Hostname())
	return []symbolPair{
		{"network-host", host}, {"hostname", host}, {"port", amqpcodec.AppendInt(nil, int32(port))},
		{"scheme", amqpcodec.AppendString(nil, parsed.Scheme)},
	}
}

// failoverList is given only once every instance has been heard from, since Qpid JMS replaces its own list by it.
func (s *Server) failoverList() []symbolPair {
	if s.Replica == nil {
		return nil
	}
	others := s.Replica.Others()
	if len(others) < len(s.Replica.Instances)-1 {
		return nil
	}
	list, builder := amqpcodec.BeginList(nil)
	for _, other := range others {
		if place := placeOf(other.AMQP); place != nil {
			list = append(list, symbolMap(place...).Raw()...)
		}
	}
	return []symbolPair{{"failover-server-list", builder.End(list)}}
}
