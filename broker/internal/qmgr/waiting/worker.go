package waiting

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// A refused message is tried again soon at first, since a consumer may be making room, and then less often.
	shortestPause, longestPause = 2 * time.Millisecond, 250 * time.Millisecond
	// Many queues, and large messages, are tried less often still. That bounds the work of all the tries.
	pausePerQueue, pausePerMiB = 5 * time.Millisecond, 50 * time.Millisecond
	// idleLifetime is how long an empty queue is kept, so that a trickle of messages does not make a queue for each.
	idleLifetime = 2 * time.Second
	maxBatch     = 256
)

// Refusal measures how long one message has been refused. The zero value is for a message that has not been.
type Refusal struct {
	code  reason.Code
	since time.Time
}

// Note records a refusal, and returns for how long the message has been refused with the same reason code.
func (r *Refusal) Note(err error) time.Duration {
	if code := reason.Of(err); r.since.IsZero() || code != r.code {
		r.code, r.since = code, time.Now()
	}
	return time.Since(r.since)
}

// Pause returns the wait before the next try of a message that has been refused for so long.
func Pause(refused time.Duration) time.Duration {
	return min(max(refused/4, shortestPause), longestPause)
}

// worker delivers the messages of one waiting queue, in order.
type worker struct {
	set   *Set
	key   Key
	queue string
	woken wake.Signal
	cause atomic.Pointer[error] // The error of the last refusal, unless the queue has been empty since.

	// Only the worker's goroutine uses these.
	batch   int       // How many messages to take. It follows how many the target has accepted.
	head    queue.Key // The message that refusal is about.
	size    int       // The size of that message.
	refusal Refusal
}

func newWorker(s *Set, key Key, name string) *worker {
	return &worker{set: s, key: key, queue: name, woken: wake.NewSignal(), batch: 1}
}

func (w *worker) depth() int {
	status, _ := w.set.config.QMgr.QueueStatus(w.queue)
	return status.Depth
}

func (w *worker) status() Status {
	q, _ := w.set.config.QMgr.QueueStatus(w.queue)
	status := Status{Key: w.key, Queue: w.queue, Depth: q.Depth, Bytes: q.Bytes, Taken: q.UncommittedGets, Left: q.Gets}
	if cause := w.cause.Load(); cause != nil {
		status.Cause = *cause
	}
	return status
}

// run returns when ctx ends, or the queue has been deleted.
func (w *worker) run(ctx context.Context, deliver Deliver) {
	for progress := time.Now(); ctx.Err() == nil; {
		moved, err := w.step(ctx, deliver)
		if moved > 0 || err == nil {
			progress = time.Now()
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			w.pause(ctx, err, time.Since(progress))
		case moved == 0:
			w.cause.Store(nil)
			if !w.awaitMessage(ctx) && w.depth() == 0 && w.set.remove(w) {
				return
			}
		}
	}
}

// awaitMessage reports false if no message has come within idleLifetime.
func (w *worker) awaitMessage(ctx context.Context) bool {
	select {
	case <-w.woken:
	case <-ctx.Done():
	case <-time.After(idleLifetime):
		return false
	}
	return true
}

func (w *worker) pause(ctx context.Context, cause error, stalled time.Duration) {
	before := w.cause.Swap(&cause)
	if before == nil || reason.Of(*before) != reason.Of(cause) {
		w.set.config.Logger.Warn("messages wait for their target", "target", w.key.Target, "queue", w.queue, "cause", cause)
	}
	wait := Pause(stalled) + pausePerQueue*time.Duration(len(w.set.workers())-1) + pausePerMiB*time.Duration(w.size>>20)
	wake.Sleep(ctx, wait)
}

// step moves the first messages, up to one that is refused, in one unit of work.
func (w *worker) step(ctx context.Context, deliver Deliver) (moved int, err error) {
	if deliver == nil || w.depth() == 0 {
		return 0, nil
	}
	select {
	case w.set.loadSlots <- struct{}{}:
		defer func() { <-w.set.loadSlots }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	qm := w.set.config.QMgr
	input, err := qm.OpenInput(w.queue, qmgr.InputOptions{Uncounted: true})
	if err != nil {
		return 0, err
	}
	defer input.Close()
	taken, err := input.Take(ctx, qmgr.TakeOptions{Want: queue.Want{Max: w.batch, MaxBytes: qmgr.WorkerBatchBytes}, Unseen: true})
	if len(taken) == 0 {
		return 0, err
	}
	unit := qm.BeginFor("the end of its wait for " + w.key.Target)
	for _, next := range taken {
		if next.Key() != w.head {
			w.head, w.size, w.refusal = next.Key(), len(next.Message.Content), Refusal{}
		}
		if err = deliver(ctx, unit, next.Message, &w.refusal); err != nil {
			break
		}
		unit.Discard(next.Hold)
		moved++
		if unit.Size() > qmgr.WorkerBatchBytes {
			break
		}
	}
	w.batch = min(2*moved+1, maxBatch)
	defer qmgr.Release(taken[moved:])
	if moved == 0 {
		return 0, err
	}
	if failure := unit.Commit(); failure != nil {
		w.batch = 1
		return 0, failure
	}
	return moved, err
}
