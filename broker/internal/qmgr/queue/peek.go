package queue

import "time"

// Peeked is one message, whatever its state.
type Peeked struct {
	Browsed
	Held    bool // A consumer, a unit of work or a channel has it.
	Expired bool
}

// Peek reads the message with that key, and holds nothing. The message is nil if there is none.
func (q *Queue) Peek(key Key) (Peeked, error) {
	var c candidate
	var err error
	q.locked(func() {
		e := q.index.get(key)
		if err = q.checkReadable(); err == nil && e != nil && q.clearing == nil {
			c = q.pin(e)
		}
	})
	if c.entry.key == 0 {
		return Peeked{}, err
	}
	defer q.unpin(&c)
	err = q.store.loadWhole(&c)
	return Peeked{Browsed{key, c.message}, c.entry.state.has(held), c.entry.state.expiry() <= time.Now().UnixMilli()}, err
}
