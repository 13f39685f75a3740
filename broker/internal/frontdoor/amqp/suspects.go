package amqp

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// A suspect is a message with which a consumer was lost. It is sent alone, whatever the credit, so that another loss
// is evidence against it. All of this file runs under the connection's lock.

// isolation is what a link knows in order to send suspects alone.
type isolation struct {
	holding  int // Messages that are sent and have no outcome yet, or one in an open transaction.
	suspects int // Those of them that are suspects.
	losses   int // Of the last suspect that was sent.
	window   int // How many it may hold while one is a suspect. It doubles when its patience ends.
	patience *time.Timer
	// waitingSince outlasts the timer, which each drain stops. It is zero again when anything is sent or settled.
	waitingSince time.Time
}

// repeated says whether two consumers were lost with a message. Such messages take turns across the whole connection,
// since one process that dies takes all its links with it.
func repeated(losses int) bool { return losses > 1 }

// heldBack reports whether the first ready message must wait for the consumer to settle others.
func (s *sending) heldBack() bool {
	if len(s.ready) == 0 || s.partial != nil || !s.holds() {
		return false
	}
	losses := s.ready[0].Losses()
	return (losses > 0 || s.suspects > 0) && s.holding >= s.window || repeated(losses) && s.session.repeatedSuspects >= s.window
}

// waitingLosses is the most losses among the messages that hold each other back.
func (s *sending) waitingLosses() int {
	if s.suspects > 0 {
		return max(s.ready[0].Losses(), s.losses)
	}
	return s.ready[0].Losses()
}

// patienceLeft starts the wait, if need be. The link is held back.
func (s *sending) patienceLeft() time.Duration {
	if s.waitingSince.IsZero() {
		s.waitingSince = time.Now()
	}
	return queue.Patience(s.waitingLosses()) - time.Since(s.waitingSince)
}

// holdBack has the link looked at again when something is settled, or when its patience ends.
func (s *sending) holdBack() {
	if s.patience != nil {
		return
	}
	c := s.session.connection
	c.heldBack = append(c.heldBack, s)
	var timer *time.Timer
	timer = time.AfterFunc(s.patienceLeft(), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if s.patience == timer {
			s.widen()
		}
	})
	s.patience = timer
}

func (s *sending) widen() {
	if s.heldBack() {
		s.window = 2 * max(s.holding, s.window)
	}
	s.retry()
}

func (s *sending) stopWaiting() {
	if s.patience != nil {
		s.patience.Stop()
		s.patience = nil
		c := s.session.connection
		c.heldBack = slices.DeleteFunc(c.heldBack, func(other *sending) bool { return other == s })
	}
}

func (s *sending) retry() {
	s.stopWaiting()
	s.waitingSince = time.Time{}
	s.claimTurn()
	s.session.transmit()
}

// answerDrain keeps a drain from waiting for a message that is held back. A consumer that asks for more is alive, and
// gets more, unless it was lost like that before: told that there is nothing, it commits what it has. If it asks on
// instead, it gets more when its patience ends.
func (s *sending) answerDrain() {
	if s.draining && s.heldBack() && s.deliveryCount == s.countAtFlow && (!repeated(s.waitingLosses()) || s.patienceLeft() <= 0) {
		s.widen()
	}
	if s.draining && s.heldBack() {
		s.deliveryCount, s.credit = s.deliveryCount+s.credit, 0
		s.trim()
	}
}

// count adds a sent message to what its link and connection hold, or with -1 takes it off.
func (d *sent) count(by int) {
	s, c := d.link, d.link.session.connection
	s.waitingSince = time.Time{}
	s.holding += by
	c.holding += by
	if losses := d.hold.Losses(); losses > 0 {
		s.suspects += by
		if by > 0 {
			s.losses = losses
		}
		if repeated(losses) {
			c.repeatedSuspects += by
		}
	}
}

// decided takes a message that has had its outcome off the counts, and sends what waited for that.
func (d *sent) decided() {
	d.count(-1)
	if repeated(d.hold.Losses()) {
		for _, waiting := range slices.Clone(d.link.session.heldBack) {
			waiting.retry()
		}
	} else if d.link.patience != nil {
		d.link.retry()
	}
}

// heldAlone reports whether the loss of its consumer is evidence against the message.
func (d *sent) heldAlone() bool {
	c := d.link.session.connection
	return d.link.holding == 1 && (c.holding == 1 || repeated(d.hold.Losses()) && c.repeatedSuspects == 1)
}
