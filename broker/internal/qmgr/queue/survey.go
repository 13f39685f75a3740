package queue

import "context"

// Survey shows each message of a queue once, whatever its priority and whenever it arrives, and again after each
// release. It holds nothing unless told to. One goroutine uses it at a time.
type Survey struct {
	queue   *Queue
	watcher *watcher
	// Close ends the survey.
	Close func()
}

// Mark is a moment in the order of arrival.
type Mark uint64

// Precedes reports whether the message with that key arrived after the mark.
func (m Mark) Precedes(key Key) bool { return key.serial() > uint64(m) }

// NewScanner starts at the head of the queue.
func (q *Queue) NewScanner() *Survey {
	w := newWatcher(hashedID{})
	return &Survey{q, w, q.watch(w)}
}

// Name returns the queue's name.
func (s *Survey) Name() string {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	return s.queue.settings.Name
}

// Now marks the present.
func (s *Survey) Now() Mark { return Mark(s.queue.store.serial.Load()) }

// NextWhere passes over what the selector does not pick, without reading its body. It does not wait, and a nil
// message means that all have been shown.
func (s *Survey) NextWhere(ctx context.Context, selector Selector) (Browsed, error) {
	return s.queue.browseNext(ctx, s.watcher, &Match{}, selector)
}

// Changed signals that NextWhere may have more.
func (s *Survey) Changed() <-chan struct{} { return s.watcher.wake }

// Claim holds a message, if it is still there and nobody holds it.
func (s *Survey) Claim(key Key) (Hold, bool) { return s.queue.Claim(key) }

// Has reports whether a message is still there, held or not.
func (s *Survey) Has(key Key) (present bool) {
	s.queue.locked(func() { _, present = s.queue.index.find(key) })
	return present
}
