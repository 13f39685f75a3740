package queue

import (
	"context"
	"iter"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// Keys yields, in order, the key of each message that has not expired, and whether that message is held. It takes the lock for
// a few thousand at a time, and never while it yields.
func (q *Queue) Keys() iter.Seq2[Key, bool] {
	const step = 4096
	return func(yield func(Key, bool) bool) {
		var entries []entry
		for next, more := Key(0), true; more; more = next != 0 {
			entries = entries[:0]
			q.locked(func() { next = q.index.walk(next, step, func(e *entry) { entries = append(entries, *e) }) })
			now := time.Now().UnixMilli()
			for _, e := range entries {
				if e.state.expiry() > now && !yield(e.key, e.state.has(held)) {
					return
				}
			}
		}
	}
}

// Head reads the descriptor and the headers of the message with that key, in any state, and even if gets are disabled. The
// result may lack the body, and is nil if there is no such message.
func (q *Queue) Head(ctx context.Context, key Key) (*message.Message, error) {
	var c candidate
	q.locked(func() {
		if e := q.index.get(key); e != nil {
			c = q.pin(e)
		}
	})
	if c.entry.key == 0 {
		return nil, nil
	}
	defer q.unpin(&c)
	err := q.store.loadHead(ctx, &c)
	return c.message, err
}

// Peek is Queue.Peek. It does not move the scanner.
func (s *Scanner) Peek(key Key) (Peeked, error) { return s.queue.Peek(key) }
