package queue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// Location is a message, and the queue that it is on.
type Location struct {
	Queue   string
	Message *message.Message // Its Content is nil.
	Since   time.Time
	Held    bool // A consumer or a channel has it, and has not settled it.
	Delayed bool
}

// Locate finds up to limit messages with an id on all queues, whatever their state. It reads every entry, so that no queue is
// left with the cost of an index by id.
func (s *Store) Locate(id message.ID, limit int) ([]Location, error) {
	var found []Location
	for _, q := range s.all() {
		var failure error
		for _, c := range q.pinWithHash(hashID(&id), limit-len(found)) {
			err := s.loadHead(context.Background(), &c)
			q.unpin(&c)
			failure = cmp.Or(failure, err)
			if err == nil && c.message.MessageID == id {
				m, e := c.message, &c.entry
				m.Content, m.AccountingToken = nil, slices.Clone(m.AccountingToken) // Both would keep all that was read in memory.
				found = append(found, Location{q.name(), m, time.Unix(int64(e.putSecond), 0), e.state.has(held), e.state.has(delayed)})
			}
		}
		if failure != nil {
			return nil, failure
		}
	}
	slices.SortStableFunc(found, func(a, b Location) int { return cmp.Compare(a.Queue, b.Queue) })
	return found, nil
}

// pinWithHash releases the lock between steps, so that a deep queue does not stall the journal.
func (q *Queue) pinWithHash(hash uint32, limit int) (pinned []candidate) {
	const step = 1 << 16
	for from, more := Key(0), true; more && len(pinned) < limit; {
		more = false
		q.locked(func() {
			count := 0
			for p := range q.index.from(from, anyChunk) {
				e := q.index.at(p)
				count++
				if count > step {
					from, more = e.key, true
					return
				}
				if e.messageHash == hash && len(pinned) < limit {
					pinned = append(pinned, q.pin(p))
				}
			}
		})
	}
	return pinned
}
