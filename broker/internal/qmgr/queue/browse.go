package queue

import (
	"context"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// Browser reads a queue from head to tail, and holds nothing. One goroutine uses it at a time.
type Browser struct {
	queue    *Queue
	match    Match
	selector Selector
	watcher  *watcher
}

// NewBrowser starts after the given key. It needs no closing.
func (q *Queue) NewBrowser(after Key, match Match, selector Selector) *Browser {
	w := newWatcher(match.hashed())
	w.cursor.floor = max(after+1, after)
	return &Browser{q, match, selector, w}
}

// HasNext searches for the next message without reading its body, so that the caller need make room only for one
// that is there. It does not wait.
func (b *Browser) HasNext(ctx context.Context) (bool, error) {
	selector := b.selector
	if selector == nil {
		selector = func(*message.Message) bool { return true } // Without one, search reads the body.
	}
	c, err := b.queue.search(ctx, b.watcher, &b.match, selector)
	if c.message == nil {
		return false, err
	}
	b.queue.unpin(&c)
	b.queue.locked(func() { b.watcher.cursor.revisit(c.entry.key) })
	return true, nil
}

// Next returns the next available messages, or none if the wait runs out. It ignores want's Match.
func (b *Browser) Next(ctx context.Context, want Want) ([]Browsed, error) {
	wait := waitTimer{ctx: ctx, left: want.Wait}
	defer wait.stop()
	if want.Wait > 0 {
		defer b.queue.watch(b.watcher)()
	}
	var found []Browsed
	for size := 0; want.hasRoom(len(found), size); {
		next, err := b.queue.browseNext(ctx, b.watcher, &b.match, b.selector)
		switch {
		case next.Message != nil:
			found = append(found, next)
			size += len(next.Message.Content)
			b.queue.locked(func() { b.watcher.cursor.floor = next.Key + 1 })
		case len(found) > 0:
			return found, nil
		case err != nil:
			return nil, err
		case !wait.untilWoken(b.watcher):
			return nil, ctx.Err()
		}
	}
	return found, nil
}
