package trigger

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// initQ follows the monitors of an initiation queue. Engine.mu guards it.
type initQ struct {
	queues   map[*watched]bool // Those that name it.
	parked   map[*watched]bool // Those with a trigger that waits for a monitor.
	observed bool              // An event has set open.
	open     bool
	closed   time.Time
	busy     bool // The monitor left with a message, and so comes back when its program has ended.
}

func (e *Engine) initQNamed(name string) *initQ {
	found, known := e.initQs.LoadOrStore(name, &initQ{queues: make(map[*watched]bool), parked: make(map[*watched]bool)})
	q := found.(*initQ)
	if !known {
		status, _ := e.QMgr.QueueStatus(name)
		e.locked(func() { q.open = q.open || !q.observed && status.Inputs > 0 })
	}
	return q
}

func (q *initQ) attended(now time.Time) bool { return q.open || now.Sub(q.closed) < monitorLinger }

func (e *Engine) noteMonitor(q *initQ, event qmgr.QueueEvent) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	if event.Kind == queue.LastInputClosed {
		q.observed, q.open, q.closed, q.busy = true, false, now, event.AtLeast[0] > 0
		return
	}
	if !q.attended(now) && !q.busy {
		for w := range q.queues {
			w.news.newMonitor = true
			e.schedule(w)
		}
	}
	for w := range q.parked {
		e.schedule(w)
	}
	clear(q.parked)
	q.observed, q.open = true, true
}

// hasMonitor otherwise parks the queue until one comes. A new monitor gets one trigger for it, however many puts it missed.
func (e *Engine) hasMonitor(w *watched, now time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	q := w.initiation
	if q.attended(now) {
		return true
	}
	q.parked[w] = true
	if !q.busy && w.history.owed > 0 {
		w.history.owed, w.history.called = 0, true
	}
	return false
}
