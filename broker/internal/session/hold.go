package session

import (
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// OpenHold is the messages of one get, which stay hidden on their queue until they are acknowledged or released.
type OpenHold struct {
	session *Session
	work    *work
}

// hold releases the messages if it cannot open a hold for them.
func (s *Session) hold(deliveries []qmgr.Delivery, g Get) (Taken, error) {
	w := &work{id: s.work.outcomes.newID(Hold), unit: s.NewBatchUnit(), held: qmgr.HoldsOf(deliveries), timeout: g.HoldFor, reading: g.permit}
	w.heldFrom = queue.Uncommitted{Queue: g.Queue, Gets: len(deliveries)}
	if err := s.addWork(w, nil); err != nil {
		qmgr.ReleaseUnseen(deliveries)
		return Taken{}, err
	}
	return Taken{Deliveries: deliveries, Unit: w.unit, Hold: OpenHold{s, w}}, nil
}

// ID returns the name by which a later request ends the hold, or "" if there is no hold.
func (h OpenHold) ID() string {
	if h.work == nil {
		return ""
	}
	return h.work.id
}

// Ending is closed when the hold begins to end, or at once if there is no hold.
func (h OpenHold) Ending() <-chan struct{} {
	if h.work == nil {
		ended := make(chan struct{})
		close(ended)
		return ended
	}
	return h.work.ctx.Done()
}

// Release is for a door that has lost its client. It waits for an end that is under way, and does nothing after one.
func (h OpenHold) Release(how Backout) {
	if h.work != nil {
		how.Lost = how.Lost && h.session.Err() == nil // The queue manager has ended the client's session.
		h.session.work.lockAndEnd(h.work, how)
	}
}
