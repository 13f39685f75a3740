package queue

import (
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Pass visits, in order, the messages that were on a queue when it began, so it ends however many arrive later. Unlike a Browser,
// it includes those that are delayed or poison. One goroutine uses it at a time.
type Pass struct {
	// Held counts the selected messages that it has had to leave out, because a consumer or a channel held them.
	Held int

	queue   *Queue
	options PassOptions
	began   ArrivalMark
	after   Key
}

type PassOptions struct {
	Selector Selector
	// Keys, unless nil, are the only messages to visit, in rising order.
	Keys []Key
	// Claims says that the pass takes messages away, which it may not while a consumer has the queue to itself.
	Claims bool
	// Reserve is called with a message's size before its body is read. Its error ends the visit.
	Reserve func(bytes int) error
}

// NewPass needs no closing.
func (q *Queue) NewPass(options PassOptions) (*Pass, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := &Pass{queue: q, options: options, began: ArrivalMark(q.store.serial.Load())}
	return p, p.checkQueue()
}

// checkQueue needs mu.
func (p *Pass) checkQueue() error {
	switch q := p.queue; {
	case q.clearing != nil:
		return q.clearingError()
	case p.options.Claims && q.exclusive:
		return reason.Errorf(reason.ObjectInUse, "queue %s is open for exclusive input: stop its application or its channel first", q.settings.Name)
	}
	return p.queue.checkReadable()
}

// Visit looks at one message, and returns it if it is selected and free. more is false if there was none left to look at.
func (p *Pass) Visit(ctx context.Context) (found Browsed, more bool, err error) {
	if err := ctx.Err(); err != nil {
		return Browsed{}, false, err
	}
	c, err := p.pinNext()
	if c.entry.key == 0 {
		return Browsed{}, false, err
	}
	q := p.queue
	defer q.unpin(&c)
	if c.entry.state.expiry() <= time.Now().UnixMilli() {
		return Browsed{}, true, nil
	}
	if selector := p.options.Selector; selector != nil {
		if err := q.store.loadHead(ctx, &c); err != nil || !selector(c.message) {
			return Browsed{}, true, err
		}
	}
	if c.entry.state.has(held) {
		p.Held++
		return Browsed{}, true, nil
	}
	size := len(c.body.memory)
	if c.body.memory == nil {
		size = int(q.store.journal.Size(c.body.stored))
	}
	if err := p.options.Reserve(size); err != nil {
		return Browsed{}, true, err
	}
	if err := q.store.loadWhole(&c); err != nil {
		return Browsed{}, true, err
	}
	return Browsed{c.entry.key, c.message}, true, nil
}

// pinNext returns a candidate whose key is zero at the end. A system queue may be deleted once it is empty, which is no error.
func (p *Pass) pinNext() (candidate, error) {
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	e := p.next()
	if e == nil {
		return candidate{}, nil
	}
	if err := p.checkQueue(); err != nil {
		return candidate{}, err
	}
	p.after = e.key
	return q.pin(e), nil
}

// next needs mu.
func (p *Pass) next() *entry {
	index := &p.queue.index
	if keys := p.options.Keys; keys != nil {
		from, _ := slices.BinarySearch(keys, p.after+1)
		for _, key := range keys[from:] {
			if e := index.get(key); e != nil {
				return e
			}
		}
		return nil
	}
	for level := Key(p.after.level()); level <= Key(message.MaxPriority); level++ {
		for _, e := range index.from(max(p.after+1, level<<serialBits), anyChunk) {
			if !p.began.Precedes(e.key) {
				return e
			}
			break // The rest of its priority is later still.
		}
	}
	return nil
}

// Claim holds a message that Visit has returned, unless a consumer has taken it since, and brings its backout count up to date.
func (p *Pass) Claim(found Browsed) (Hold, bool) {
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	hold, won := q.claim(found.Key)
	if won {
		hold.state.setCounts(found.Message)
	} else if q.index.get(found.Key) != nil {
		p.Held++
	}
	return hold, won
}
