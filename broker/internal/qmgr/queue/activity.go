package queue

import "sync/atomic"

// Level is how much a queue holds.
type Level struct {
	Depth  int64
	Oldest int64 // When the oldest message arrived, in Unix seconds, or zero.
}

// Activity is what has happened on a queue between two calls of TakeActivity.
type Activity struct {
	ID            ID
	Puts, Gets    int64 // Only committed ones count, and a clear is no get.
	Before, After Level
	Deleted       bool
}

// activity is guarded by the queue's lock.
type activity struct {
	listed     bool
	next       *Queue // In the store's list.
	puts, gets int64
	reported   Level
	created    int64 // The last round before the queue was created.
}

// activeQueues lists the queues that have changed since the last round, so that an idle one is never visited. The links are in
// the queues, so joining the list takes no lock and allocates nothing.
type activeQueues struct {
	watched atomic.Bool // Without a reader, the list would keep deleted queues in memory.
	first   atomic.Pointer[Queue]
	round   atomic.Int64
}

// noteActivity is called for each change of the depth. The caller holds mu.
func (q *Queue) noteActivity() {
	list := &q.store.active
	if q.activity.listed || !list.watched.Load() {
		return
	}
	q.activity.listed = true
	for {
		q.activity.next = list.first.Load()
		if list.first.CompareAndSwap(q.activity.next, q) {
			return
		}
	}
}

// WatchActivity starts round 0, and returns the depth of all queues together. The caller must then keep calling TakeActivity.
func (s *Store) WatchActivity() (depth int64) {
	s.active.watched.Store(true)
	for _, q := range s.all() {
		q.locked(func() { depth += q.takeActivity().After.Depth })
	}
	return depth
}

// TakeActivity ends the round with that number, and reports the queues that have changed in it. Calls must not overlap.
func (s *Store) TakeActivity(round int64, report func(Activity)) {
	s.active.round.Store(round)
	for next := s.active.first.Swap(nil); next != nil; {
		q := next
		q.mu.Lock()
		next, q.activity.next, q.activity.listed = q.activity.next, nil, false
		taken := q.takeActivity()
		q.mu.Unlock()
		report(taken)
	}
}

func (q *Queue) takeActivity() Activity {
	a := &q.activity
	taken := Activity{ID: q.id, Puts: a.puts, Gets: a.gets, Before: a.reported, Deleted: q.deleted}
	if q.settings.Name != "" { // A body queue has no name, and its messages count on the queues that they are for.
		taken.After.Depth = int64(q.index.length + q.reserved)
		if arrival, _ := q.oldest(); !arrival.IsZero() {
			taken.After.Oldest = arrival.Unix()
		}
	}
	a.puts, a.gets, a.reported = 0, 0, taken.After
	return taken
}

// LastActivity returns the level at the end of the last round, and the last round before the queue was created.
func (q *Queue) LastActivity() (level Level, created int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.activity.reported, q.activity.created
}

// ID needs no lock.
func (q *Queue) ID() ID { return q.id }
