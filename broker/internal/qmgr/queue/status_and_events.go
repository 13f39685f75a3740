package queue

import (
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

type Status struct {
	Depth           int    // It includes uncommitted puts, and messages that are held.
	Bytes           int64  // What counts against MAXFSIZE. It is zero on a queue without one.
	FullAt          string // MAXDEPTH or MAXFSIZE, if the queue is full.
	UncommittedPuts int
	UncommittedGets int
	NotDue          int  // Messages whose delivery delay has not ended.
	Exclusive       bool // A consumer has the queue to itself.
	Inputs          int
	Outputs         int
	AtLeast         Counts
	OldestAge       time.Duration // Counted from the arrival on this queue, in whole seconds.
	OldestArrival   time.Time     // Zero if the queue is empty.
	Statistics      Statistics
	Waits           WaitTimes
	Puts, Gets      uint64 // Since the queue manager started.
	LastPut         time.Time
	LastGet         time.Time
	LastInputClosed time.Time
}

func (q *Queue) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	oldest, age := q.oldest()
	return Status{
		Depth:           q.index.length + q.reserved,
		Bytes:           q.bytes.used(),
		FullAt:          q.fullAt(),
		UncommittedPuts: q.reserved,
		UncommittedGets: q.held,
		NotDue:          len(q.notBefore),
		Exclusive:       q.exclusive,
		Inputs:          q.inputs,
		Outputs:         q.outputs,
		AtLeast:         q.atLeast(),
		OldestAge:       age,
		OldestArrival:   oldest,
		Statistics:      q.statistics(),
		Waits:           q.stats.waits,
		Puts:            q.puts,
		Gets:            q.gets,
		LastPut:         timeOrZero(q.lastPut),
		LastGet:         timeOrZero(q.lastGet),
		LastInputClosed: timeOrZero(q.lastClose),
	}
}

func timeOrZero(milli int64) time.Time {
	if milli == 0 {
		return time.Time{}
	}
	return time.UnixMilli(milli)
}

// oldest needs to look only at the first message of each priority.
func (q *Queue) oldest() (arrival time.Time, age time.Duration) {
	if q.index.length == 0 {
		return time.Time{}, 0
	}
	now := time.Now().Unix()
	oldest := now
	for level := range Key(message.MaxPriority + 1) {
		for _, e := range q.index.from(level<<serialBits, anyChunk) {
			oldest = min(oldest, int64(e.putSecond))
			break
		}
	}
	return time.Unix(oldest, 0), time.Duration(now-oldest) * time.Second
}

type EventKind int

// These are the events that triggering needs.
const (
	Arrived EventKind = iota // A message was committed, or its delay ended. Only a triggered queue reports it.
	FirstInputOpened
	LastInputClosed
)

// Counts holds, for each priority, how many messages have at least that one. Delayed messages are left out.
type Counts [message.MaxPriority + 1]int

// Event is something that happened to a queue, with its state just after.
type Event struct {
	Queue    string
	Kind     EventKind
	Priority int // The priority of the message that arrived.
	AtLeast  Counts
	Inputs   int
}

// Observe has observer called, under the queue's lock, for every later event.
func (s *Store) Observe(observer func(Event)) { s.observer.Store(&observer) }

// emit calls the observer. The caller holds mu.
func (q *Queue) emit(kind EventKind, priority int) {
	if observer := q.store.observer.Load(); observer != nil {
		(*observer)(Event{Queue: q.settings.Name, Kind: kind, Priority: priority, AtLeast: q.atLeast(), Inputs: q.inputs})
	}
}

// noteArrival counts a message that has become available for the first time, and tells the watchers and the observer.
func (q *Queue) noteArrival(e *entry) {
	q.perLevel[e.key.level()]++
	q.waiters.notifyFiltered(e)
	q.hooks.arrived()
	if q.settings.Triggered {
		q.emit(Arrived, int(message.MaxPriority)-e.key.level())
	}
}

func (q *Queue) atLeast() (counts Counts) {
	total := 0
	for level := range counts {
		total += int(q.perLevel[level])
		counts[len(counts)-1-level] = total
	}
	return counts
}
