package channel

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// requesterCall is a requester's connection, which the responder lends to a server channel's goroutine.
type requesterCall struct {
	conn *frameConn
	used bool
	done chan error // Receives nil once the server has used the connection, or else the reason why it did not.
}

var errCallBack = errors.New("the sender will call back")

// answerRequest serves a requester: a server channel sends on its connection, and a sender channel calls it back. The caller
// passes any error on to the requester.
func (rs *responder) answerRequest(greeting hello, conn *frameConn) error {
	m := rs.manager
	name, self := greeting.Channel, m.qm.Name()
	def, found := m.qm.Catalog.Definition(object.Channels, name)
	switch {
	case !found:
		return reason.Errorf(reason.UnknownChannelName, "%s has no channel %s: define a SVR or SDR of that name there, or correct the name or the CONNAME%s",
			self, object.Quote(name), object.Hint(name, m.channelNames(ownsXmitQ)))
	case !ownsXmitQ(def):
		return fmt.Errorf("on %s, channel %s is a %s, and this requester needs a SVR or a SDR: correct it, or the CONNAME", self, name, object.ChannelType.Of(def))
	}
	if err := m.checkInbound(def); err != nil {
		return err
	}
	s := m.sender(name)
	if status := s.status.read(); status.State == Running && status.PartnerQMID != greeting.QMID {
		return fmt.Errorf("on %s, channel %s is already sending to %s", self, name, status.Partner)
	}
	if object.ChannelType.Of(def) == object.Server {
		return s.lend(conn)
	}
	if err := m.controls.startUnlessStopped(name); err != nil {
		return err
	}
	s.preempt(requestRestart)
	return errCallBack
}

// preempt records a request, and ends any connection, since a requester that calls has lost the one that it had.
func (s *sender) preempt(request func(*requests)) {
	s.ask(func(r *requests) {
		// Both happen under one lock, so that the current attempt cannot clear the request as one that it has satisfied.
		request(r)
		if s.current != nil {
			s.current.quiesce()
		}
	})
}

// lend gives a requester's connection to the server's goroutine, and returns when that has finished with it.
func (s *sender) lend(conn *frameConn) error {
	call := &requesterCall{conn: conn, done: make(chan error, 1)}
	s.preempt(func(r *requests) {
		if r.requesterCall != nil {
			r.requesterCall.done <- errors.New("another requester has called")
		}
		r.requesterCall = call
	})
	select {
	case cause := <-call.done:
		return cause
	case <-s.ended:
		return errClosing
	}
}

// serveRequester sends on a requester's connection. A server that has given up tries again, since the requester may have
// been reset.
func (s *sender) serveRequester(a *attempt, call *requesterCall) error {
	p := s.manager.plan(s.name)
	if !runsAs(p.def, object.Server) || s.manager.controls.of(s.name).Stopped {
		return errStopped
	}
	s.publishPlan(&p)
	s.gaveUp = false
	s.connect(a, &p, call)
	if call.used {
		return nil
	}
	return cmp.Or(s.failure, errInterrupted)
}
