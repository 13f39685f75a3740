package channel

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// visit is a requester's connection, lent to a server channel's goroutine.
type visit struct {
	line *line
	used bool
	over chan error // Takes nil once the server has used it, or else why it did not.
}

var errCallBack = errors.New("the sender will call back")

// answerRequest serves a requester: a server channel sends on its connection, and a sender calls it back.
// An error is what the requester has yet to be told.
func (m *Manager) answerRequest(greeting hello, l *line) error {
	name, self := greeting.Channel, m.qm.Name()
	def, found := m.qm.Definition(object.Channels, name)
	switch {
	case !found:
		return reason.Errorf(reason.UnknownChannelName, "%s has no channel %s: define a SVR or SDR of that name there, or correct the name or the CONNAME%s",
			self, object.Quote(name), object.Hint(name, m.channelNames(ownsXmitQ)))
	case !ownsXmitQ(def):
		return fmt.Errorf("on %s, channel %s is a %s, and this requester needs a SVR or a SDR: correct it, or the CONNAME", self, name, object.ChannelType.Of(def))
	}
	if err := m.refusesInbound(def); err != nil {
		return err
	}
	s := m.sender(name)
	if status := s.gauge.read(); status.State == Running && status.PartnerQMID != greeting.QMID {
		return fmt.Errorf("on %s, channel %s is already sending to %s", self, name, status.Partner)
	}
	if object.ChannelType.Of(def) == object.Server {
		return s.host(l)
	}
	if err := m.startUnlessStopped(name); err != nil {
		return err
	}
	s.makeWay(wishRestart)
	return errCallBack
}

// makeWay records a wish, and ends any connection: a requester that calls has lost the one that it had.
func (s *sender) makeWay(wish func(*wishes)) {
	s.ask(func(w *wishes) {
		// Under one lock, so that the turn cannot take the wish for one that it has fulfilled.
		wish(w)
		if s.turn != nil {
			s.turn.quiesce()
		}
	})
}

// host returns when the server has finished with a requester's line.
func (s *sender) host(l *line) error {
	v := &visit{line: l, over: make(chan error, 1)}
	s.makeWay(func(w *wishes) {
		if w.visit != nil {
			w.visit.over <- errors.New("another requester has called")
		}
		w.visit = v
	})
	select {
	case cause := <-v.over:
		return cause
	case <-s.ended:
		return errClosing
	}
}

// serve is a server's turn with a requester. Even one that has given up tries again, for the requester may have been reset.
func (s *sender) serve(t *turn, v *visit) error {
	p := s.manager.plan(s.name)
	if !runsAs(p.def, object.Server) || s.manager.orders.of(s.name).Stopped {
		return errStopped
	}
	s.announce(&p)
	s.gaveUp = false
	s.connect(t, &p, v)
	if v.used {
		return nil
	}
	return cmp.Or(s.failure, errInterrupted)
}

func (m *Manager) startUnlessStopped(name string) error {
	return m.orders.change(name, func(o *orders) { o.Started = o.Started || !o.Stopped })
}

// Trigger starts a channel as START CHANNEL does, but leaves one that is stopped or retrying as it is.
// With no name, it is the channel that sends from xmitq.
func (m *Manager) Trigger(channel, xmitq string) error {
	if channel == "" {
		channel = m.Serving(xmitq)
		if channel == "" {
			return reason.Errorf(reason.ChannelNotFound, "no channel can call a partner for transmission queue %s: define a SDR with that XMITQ", object.Quote(xmitq))
		}
	}
	s, err := m.find(channel)
	if err != nil {
		return err
	}
	if p := m.plan(channel); s == nil || !p.canCall() {
		return reason.Errorf(reason.ObjectTypeError, "channel %s cannot be triggered: name a SDR, or a SVR that has a CONNAME", channel)
	}
	if err := m.startUnlessStopped(channel); err != nil {
		return err
	}
	s.nudge()
	return nil
}

// Serving names the channel that calls for a transmission queue, if any. It prefers
// a channel that is started to one that is not, and that to a stopped one.
func (m *Manager) Serving(xmitq string) string {
	best, bestRank := "", 0
	for _, s := range m.allSenders() {
		if p := m.plan(s.name); p.xmitq != xmitq || !p.canCall() {
			continue
		}
		rank := 2
		if given := m.orders.of(s.name); given.Stopped {
			rank = 1
		} else if given.Started {
			rank = 3
		}
		if rank > bestRank || rank == bestRank && s.name < best {
			best, bestRank = s.name, rank
		}
	}
	return best
}
