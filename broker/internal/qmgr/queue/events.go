package queue

import "github.com/ferrymq/ferry/internal/mq/message"

// EventKind says what happened to a queue.
type EventKind int

// The events that triggering needs.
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
	Priority int // Of the message that arrived.
	AtLeast  Counts
	Inputs   int
}

// Observe has observer called, under the queue's lock, for every event from now on.
func (s *Store) Observe(observer func(Event)) { s.observer.Store(&observer) }

// emit is called with mu held.
func (q *Queue) emit(kind EventKind, priority int) {
	if observer := q.store.observer.Load(); observer != nil {
		(*observer)(Event{Queue: q.settings.Name, Kind: kind, Priority: priority, AtLeast: q.atLeast(), Inputs: q.inputs})
	}
}

// noteArrival counts a message that consumers can now be given, and tells those who want to know.
func (q *Queue) noteArrival(e *entry) {
	q.perLevel[e.key.level()]++
	q.waiters.notifyFiltered(e)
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
