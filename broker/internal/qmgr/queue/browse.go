package queue

import (
	"context"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// Browser reads a queue from head to tail, and holds nothing. One goroutine uses it at a time.
type Browser struct {
	queue    *Queue
	selector Selector
	watcher  *watcher
}

// NewBrowser starts after the given key. It needs no closing.
func (q *Queue) NewBrowser(after Key, match Match, selector Selector) *Browser {
	w := newWatcher(match)
	w.cursor.floor = max(after+1, after) // The highest key must not wrap around to zero.
	return &Browser{q, selector, w}
}

// HasNext reports whether Next would find a message, and does not wait. It does the searching for a whole page and keeps no
// body, so the caller need reserve memory only afterwards, and only if there is a message.
func (b *Browser) HasNext(ctx context.Context, want Want) (bool, error) {
	q, selector := b.queue, b.selector
	if want.Max = min(want.Max, maxRevisits); selector == nil && b.watcher.match.GroupID.IsZero() {
		want.Max = 1 // The others need no search.
	}
	if selector == nil {
		selector = func(*message.Message) bool { return true } // Without a selector, search would read the body.
	}
	var found []Key
	defer q.locked(func() {
		for _, key := range found {
			b.watcher.cursor.revisit(key)
		}
	})
	for size := 0; want.hasRoom(len(found), size); {
		c, err := q.search(ctx, b.watcher, selector)
		if c.message == nil {
			return len(found) > 0, err
		}
		found, size = append(found, c.entry.key), size+len(c.body.memory)+int(q.store.journal.Size(c.body.stored))
		q.unpin(&c)
	}
	return true, nil
}

// Next returns the next available messages, or none if the wait runs out. It ignores want's Match.
func (b *Browser) Next(ctx context.Context, want Want) ([]Browsed, error) {
	wait := waitTimer{ctx: ctx, left: want.Wait}
	if want.Wait > 0 {
		defer b.queue.watch(b.watcher)()
	}
	var found []Browsed
	for size := 0; want.hasRoom(len(found), size); {
		next, err := b.queue.browseNext(ctx, b.watcher, b.selector)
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

// Scanner returns each message of a queue once, whatever its priority and whenever it arrives, and again after each release. A
// Browser, in contrast, never goes back. One goroutine uses it at a time.
type Scanner struct {
	queue   *Queue
	watcher *watcher
	Close   func()
}

// ArrivalMark is a moment in the order of arrival.
type ArrivalMark uint64

// Precedes reports whether the message with that key arrived after the mark.
func (m ArrivalMark) Precedes(key Key) bool { return key.serial() > uint64(m) }

func (q *Queue) NewScanner() *Scanner {
	w := newWatcher(Match{})
	return &Scanner{q, w, q.watch(w)}
}

func (s *Scanner) Name() string { return s.queue.name() }

func (s *Scanner) Now() ArrivalMark { return ArrivalMark(s.queue.store.serial.Load()) }

// NextWhere returns the next message that the selector picks, and reads no other's body. It does not wait: a nil message means
// that there are no more.
func (s *Scanner) NextWhere(ctx context.Context, selector Selector) (Browsed, error) {
	return s.queue.browseNext(ctx, s.watcher, selector)
}

// Changed signals that NextWhere may have more.
func (s *Scanner) Changed() <-chan struct{} { return s.watcher.wake }

func (s *Scanner) Claim(key Key) (Hold, bool) { return s.queue.Claim(key) }

// Has reports whether a message is still there, held or not.
func (s *Scanner) Has(key Key) (present bool) {
	s.queue.locked(func() { _, present = s.queue.index.find(key) })
	return present
}
