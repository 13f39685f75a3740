package amqp

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// A suspect is a message with which a consumer was lost. It is sent alone, whatever the credit, so that another loss
// is evidence against it. All of this file runs under the connection's lock.

type suspectState struct {
	holding  int         // Messages that are sent and have no outcome yet, or one in an open transaction.
	suspects int         // Those of them that are suspects.
	losses   int         // Of the last suspect that was sent.
	window   int         // How many it may hold while one is a suspect. It doubles each time that the delay ends.
	delay    *time.Timer // Runs while the link is held back.
	// waitingSince outlasts the timer, which each drain stops. It is zero again when anything is sent or settled.
	waitingSince time.Time
}

// isRepeatedSuspect says whether two consumers were lost with a message. A whole connection is sent only
// one such message at a time, since a process that dies takes all its links with it.
func isRepeatedSuspect(losses int) bool { return losses > 1 }

// heldBack reports whether the first ready message must wait for the consumer to settle others.
func (l *consumerLink) heldBack() bool {
	if len(l.ready) == 0 || l.partial != nil || !l.holdsUntilSettled() {
		return false
	}
	losses := l.ready[0].Losses()
	return (losses > 0 || l.suspects > 0) && l.holding >= l.window || isRepeatedSuspect(losses) && l.conn.repeatedSuspects >= l.window
}

// waitingLosses is the most losses among the messages that hold each other back.
func (l *consumerLink) waitingLosses() int {
	if l.suspects > 0 {
		return max(l.ready[0].Losses(), l.losses)
	}
	return l.ready[0].Losses()
}

// delayLeft returns how much longer a link that is held back must wait. The first call starts the delay.
func (l *consumerLink) delayLeft() time.Duration {
	if l.waitingSince.IsZero() {
		l.waitingSince = time.Now()
	}
	return queue.SuspectWait(l.waitingLosses()) - time.Since(l.waitingSince)
}

// holdBack makes the link try again when something is settled, or when its delay ends.
func (l *consumerLink) holdBack() {
	if l.delay != nil {
		return
	}
	c := l.conn
	c.heldBack = append(c.heldBack, l)
	var timer *time.Timer
	timer = time.AfterFunc(l.delayLeft(), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if l.delay == timer {
			l.widenWindow()
		}
	})
	l.delay = timer
}

func (l *consumerLink) widenWindow() {
	if l.heldBack() {
		l.window = 2 * max(l.holding, l.window)
	}
	l.retry()
}

func (l *consumerLink) stopWaiting() {
	if l.delay != nil {
		l.delay.Stop()
		l.delay = nil
		c := l.conn
		c.heldBack = slices.DeleteFunc(c.heldBack, func(other *consumerLink) bool { return other == l })
	}
}

func (l *consumerLink) retry() {
	l.stopWaiting()
	l.waitingSince = time.Time{}
	l.queueForSending()
	l.amqpSession.transmit()
}

// answerDrain keeps a drain from waiting for a message that is held back. A consumer that asks for more is alive, so it
// gets more at once, unless the message is a repeated suspect. Then it is told that there is nothing, so that it commits
// what it has. If it keeps asking instead, it gets more when the delay ends.
func (l *consumerLink) answerDrain() {
	if l.draining && l.heldBack() && l.deliveryCount == l.countAtFlow && (!isRepeatedSuspect(l.waitingLosses()) || l.delayLeft() <= 0) {
		l.widenWindow()
	}
	if l.draining && l.heldBack() {
		l.useUpCredit()
		l.releaseBeyondCredit()
	}
}

// count adds a sent message to what its link and connection hold, or with -1 takes it off.
func (d *sentMessage) count(by int) {
	l, c := d.link, d.link.conn
	l.waitingSince = time.Time{}
	l.holding += by
	c.holding += by
	if losses := d.hold.Losses(); losses > 0 {
		l.suspects += by
		if by > 0 {
			l.losses = losses
		}
		if isRepeatedSuspect(losses) {
			c.repeatedSuspects += by
		}
	}
}

// uncount takes a message that has had its outcome off the counts, and sends what waited for that.
func (d *sentMessage) uncount() {
	d.count(-1)
	d.link.finished++
	if isRepeatedSuspect(d.hold.Losses()) {
		for _, waiting := range slices.Clone(d.link.conn.heldBack) {
			waiting.retry()
		}
	} else if d.link.delay != nil {
		d.link.retry()
	}
}

// heldAlone reports whether the loss of its consumer is evidence against the message.
func (d *sentMessage) heldAlone() bool {
	c := d.link.conn
	return d.link.holding == 1 && (c.holding == 1 || isRepeatedSuspect(d.hold.Losses()) && c.repeatedSuspects == 1)
}
