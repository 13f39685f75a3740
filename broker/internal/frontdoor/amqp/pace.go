package amqp

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
)

// A connection can move only when its consumers have worked through all that they were sent, since a client does not
// say which of those messages its application has seen. So a consumer that may be moved is sent about two seconds' work
// at a time, whatever its credit. All of this file runs under the connection's lock.

const (
	paceInterval = time.Second
	minPace      = 16
)

type pace struct {
	most       int // How many unsettled messages it may have. It is zero until the first take.
	settled    int // Counts the link's settlements.
	finished   int // Counts the messages whose outcomes have taken effect.
	measured   int // What settled was at measuredAt.
	measuredAt time.Time
	recheck    *time.Timer // Runs while the link waits for its peer to settle.

	held      bool // A move keeps it from taking messages.
	allowance int  // How many it may take all the same.
}

// takeLimit returns how many messages a link that has none ready may take. It may also end a drain.
func (l *consumerLink) takeLimit() int {
	limit := int(min(l.credit, maxTakeMessages))
	switch {
	case len(l.ready) > 0 || limit == 0:
		return 0
	case l.held:
		return min(limit, l.allowance)
	case !l.conn.welcome.Listed || !l.holdsUntilSettled() || l.subscription != nil:
		return limit
	case l.unsettled >= l.most:
		l.adjustPace()
	}
	return min(limit, max(l.most-l.unsettled, 0))
}

// adjustPace is for a link that has all the messages that it may. A consumer that settles none of them may be collecting a
// batch, and gets more.
func (l *consumerLink) adjustPace() {
	elapsed, settled := time.Since(l.measuredAt), l.settled-l.measured
	switch {
	case l.draining && l.deliveryCount != l.countAtFlow:
		l.useUpCredit() // The drain has brought a message.
		return
	case l.draining || elapsed >= paceInterval && settled == 0:
		l.most = max(2*l.unsettled, minPace)
	case elapsed >= paceInterval:
		l.most = max(int(2*float64(settled)/elapsed.Seconds()), minPace)
	default:
		l.most = max(l.most, 2*settled)
	}
	if elapsed >= paceInterval {
		l.measured, l.measuredAt, elapsed = l.settled, time.Now(), 0
	}
	if l.unsettled >= l.most {
		l.stopPacing()
		l.recheck = time.AfterFunc(paceInterval-elapsed, l.wakeUp.Notify)
	}
}

func (l *consumerLink) noteSettled() {
	l.settled++
	if l.recheck != nil && l.unsettled <= l.most/2 {
		l.stopPacing()
		l.wakeUp.Notify()
	}
}

func (l *consumerLink) stopPacing() {
	if l.recheck != nil {
		l.recheck.Stop()
		l.recheck = nil
	}
}

// hold stops or resumes a link's deliveries. What it has taken and not begun to send goes back unseen.
func (l *consumerLink) hold(held bool) {
	l.held, l.allowance = held, 0
	if held {
		l.interrupt()
		keep := 0
		if l.partial != nil {
			keep = 1
		}
		qmgr.ReleaseUnseen(l.ready[keep:])
		l.ready = l.ready[:keep]
		l.stopWaiting()
	}
	l.wakeUp.Notify()
}

// allowed releases what a take that a hold came too late for has brought.
func (l *consumerLink) allowed(taken []qmgr.Delivery) []qmgr.Delivery {
	if !l.held {
		return taken
	}
	keep := min(len(taken), l.allowance)
	l.allowance -= keep
	qmgr.ReleaseUnseen(taken[keep:])
	return taken[:keep]
}
