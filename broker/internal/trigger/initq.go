package trigger

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// initQ tracks the monitors of an initiation queue. Engine.mu guards it.
type initQ struct {
	queues   map[*triggeredQueue]bool // The queues that name it as their INITQ.
	waiting  map[*triggeredQueue]bool // The queues whose trigger waits for a monitor.
	observed bool                     // An event has set the field open.
	open     bool
	closed   time.Time
	busy     bool // The monitor closed the queue holding a message, and so comes back when its program ends.
}

func (e *Engine) initQNamed(name string) *initQ {
	found, known := e.initQs.LoadOrStore(name, &initQ{queues: make(map[*triggeredQueue]bool), waiting: make(map[*triggeredQueue]bool)})
	q := found.(*initQ)
	if !known {
		status, _ := e.QMgr.QueueStatus(name)
		e.locked(func() { q.open = q.open || !q.observed && status.Inputs > 0 })
	}
	return q
}

// isMonitored reports whether a monitor has the queue open, or had it open recently.
func (q *initQ) isMonitored(now time.Time) bool { return q.open || now.Sub(q.closed) < monitorLinger }

// noteMonitor records that a monitor has opened or closed an initiation queue.
func (e *Engine) noteMonitor(q *initQ, event queue.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	if event.Kind == queue.LastInputClosed {
		q.observed, q.open = true, false
		q.closed, q.busy = now, event.AtLeast[0] > 0
		return
	}
	if !q.isMonitored(now) && !q.busy {
		for tq := range q.queues {
			tq.events.newMonitor = true
			e.schedule(tq)
		}
	}
	for tq := range q.waiting {
		e.schedule(tq)
	}
	clear(q.waiting)
	q.observed, q.open = true, true
}

// hasMonitor reports whether the queue's INITQ has a monitor, and if not, makes the queue wait for one. A new monitor
// gets one trigger for the queue, however many puts it missed.
func (e *Engine) hasMonitor(tq *triggeredQueue, now time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	q := tq.initiation
	if q.isMonitored(now) {
		return true
	}
	q.waiting[tq] = true
	if !q.busy && tq.history.untriggeredPuts > 0 {
		tq.history.untriggeredPuts, tq.history.requested = 0, true
	}
	return false
}
