package queue

import (
	"context"
	"time"
)

// sweepPause is the least time between sweeps, so that a stream of deadlines is handled in batches.
const sweepPause = 20 * time.Millisecond

// sweepLimit bounds the messages of one queue that a sweep passes to discard at once.
const sweepLimit = 4096

// Sweep ends delivery delays on time. It also holds the messages that have expired or are poison (backed out too often), and
// passes them to discard. It returns when ctx ends.
func (s *Store) Sweep(ctx context.Context, discard func(queue string, expiredOrPoison []Hold)) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.dueChanged:
		case <-timer.C:
			s.sweepAll(discard)
		}
		if due := s.due.Load(); due != never {
			timer.Reset(max(time.Until(time.UnixMilli(due)), sweepPause))
		}
	}
}

func (s *Store) sweepAll(discard func(string, []Hold)) {
	s.due.Store(never)
	now := time.Now().UnixMilli()
	for _, q := range s.all() {
		if q.due.Load() <= now {
			if name, expiredOrPoison := q.sweep(now); len(expiredOrPoison) > 0 {
				discard(name, expiredOrPoison)
			}
		}
		s.noteDue(q.due.Load())
	}
}

func (q *Queue) sweep(now int64) (name string, expiredOrPoison []Hold) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deleted {
		q.due.Store(never)
		return "", nil
	}
	if q.clearing != nil {
		return "", nil
	}
	queueDue := int64(never)
	for i, c := range q.index.chunks {
		if c.due <= now && len(expiredOrPoison) < sweepLimit {
			c.due = never
			for offset := range c.entries {
				p, e := position{i, offset}, &c.entries[offset]
				if e.state.has(delayed) && q.notBefore[e.key] <= now {
					delete(q.notBefore, e.key)
					q.index.setState(p, e.state&^delayed)
					q.noteArrival(e)
				}
				switch {
				case e.state.has(held):
				case q.dueTime(e) <= now:
					expiredOrPoison = append(expiredOrPoison, q.hold(p))
				default:
					c.due = min(c.due, q.dueTime(e))
				}
			}
		}
		queueDue = min(queueDue, c.due)
	}
	q.due.Store(queueDue)
	q.wakeLine()
	return q.settings.Name, expiredOrPoison
}

// dueTime is when the sweep next has something to do with a message.
func (q *Queue) dueTime(e *entry) int64 {
	switch {
	case e.state.has(delayed):
		return min(e.state.expiry(), q.notBefore[e.key])
	case q.poisoned(e.state):
		return min(e.state.expiry(), q.postponed[e.key])
	}
	return e.state.expiry()
}

func (q *Queue) poisoned(s state) bool {
	return q.settings.BackoutLimit > 0 && s.backouts() >= q.settings.BackoutLimit
}

func (q *Queue) deliverable(s state, now int64) bool {
	return s.available() && s.expiry() > now && !q.poisoned(s)
}

// Postpone releases poison messages that could not be moved, and makes the sweep skip them for a while.
func Postpone(holds []Hold, wait time.Duration) {
	until := time.Now().Add(wait).UnixMilli()
	for _, h := range holds {
		h.queue.locked(func() { setKey(&h.queue.postponed, h.key, until) })
	}
	ReleaseAll(holds)
}

// noteDue brings the next sweep forward to due, if that is earlier. The caller holds mu.
func (q *Queue) noteDue(due int64) {
	if due < q.due.Load() {
		q.due.Store(due)
		q.store.noteDue(due)
	}
}

func (s *Store) noteDue(due int64) {
	for current := s.due.Load(); due < current; current = s.due.Load() {
		if s.due.CompareAndSwap(current, due) {
			s.dueChanged.Notify()
			return
		}
	}
}
