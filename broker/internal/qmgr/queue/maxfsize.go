package queue

import (
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// An entry does not record its message's size, and asking the journal takes a lock. So only a queue that has a MAXFSIZE
// counts its bytes. The callers of these methods hold mu.

// byteCounts is what counts against MAXFSIZE.
type byteCounts struct {
	stored, reserved int64
	refused          int64 // The size of the latest message that found no room.
}

func (b byteCounts) used() int64 { return b.stored + b.reserved }

// checkRoom refuses a message that does not fit. One that never could is too big, so that no channel waits for room for it.
func (q *Queue) checkRoom(size int64) error {
	switch limit := q.settings.MaxBytes; {
	case limit == 0:
	case size > limit:
		return reason.Errorf(reason.MessageTooBigForQueue, "the message takes %d bytes, which is more than all of MAXFSIZE(%d) of queue %s: raise MAXFSIZE",
			size, limit>>20, q.settings.Name)
	case q.bytes.used()+size > limit:
		q.bytes.refused = size
		return reason.Errorf(reason.QueueFull, "queue %s is full at MAXFSIZE(%d): get messages, or raise MAXFSIZE", q.settings.Name, limit>>20)
	}
	return nil
}

// fullAt names the attribute whose limit the queue has reached, or is blank. MAXFSIZE is seldom reached to the byte, so the
// queue is full for as long as the latest message that it refused would not fit.
func (q *Queue) fullAt() string {
	switch limit := q.settings.MaxBytes; {
	case q.index.length+q.reserved >= q.settings.MaxDepth:
		return "MAXDEPTH"
	case limit > 0 && q.bytes.used()+min(q.bytes.refused, limit) > limit:
		return "MAXFSIZE"
	}
	return ""
}

// countedSize returns the bytes that a message counts for.
func (q *Queue) countedSize(e *entry) int64 {
	switch {
	case q.settings.MaxBytes == 0:
		return 0
	case e.state.has(inMemory):
		return int64(len(q.memory.slots[e.body]))
	}
	return q.store.journal.Size(journal.BodyRef(e.body))
}

func (q *Queue) addReservation(size int64) {
	q.reserved++
	q.noteActivity()
	q.stats.in++
	q.stats.peak = max(q.stats.peak, q.index.length+q.reserved)
	if q.settings.MaxBytes > 0 {
		q.bytes.reserved += size
	}
}

// endReservation allows for a reservation that is older than the limit, and so was not counted.
func (q *Queue) endReservation(size int64) {
	q.reserved--
	q.noteActivity()
	q.bytes.reserved = max(q.bytes.reserved-size, 0)
	if q.reserved == 0 {
		q.bytes.reserved = 0
	}
}

// recount is called when the queue has gained or lost its limit.
func (q *Queue) recount() {
	q.bytes = byteCounts{}
	if q.settings.MaxBytes == 0 {
		return
	}
	for _, e := range q.index.from(0, anyChunk) {
		q.bytes.stored += q.countedSize(e)
	}
}
