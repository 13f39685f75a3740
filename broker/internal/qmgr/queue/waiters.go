package queue

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

// watcher is woken when a message that its consumer may want becomes available.
type watcher struct {
	wake     wake.Signal
	match    Match
	id       hashedID // The part of match that an index can look up.
	cursor   cursor
	excluded map[Key]bool

	owner         *Consumer    // It is nil for a browser or a scanner.
	wanted        atomic.Int64 // For how many messages the owner is waiting at this moment.
	arrivedBefore int64        // Of the current take.
}

func newWatcher(m Match) *watcher { return &watcher{wake: wake.NewSignal(), match: m, id: m.hashed()} }

// waiters are the watchers of one queue. The queue's lock guards them.
type waiters struct {
	// line has the consumers that take any message, longest wait first. Only the first is woken, and it wakes the next if it
	// leaves messages behind. So consumers take turns, and a message wakes only one of them.
	line []*watcher
	// share is the most that one consumer takes while others wait, and sharedAt is when that was set.
	share    int
	sharedAt time.Time
	rotation int
	// filtered has the watchers with a filter, by the id that they want.
	filtered map[hashedID][]*watcher
	saved    []*savedSearch // The one that was used longest ago comes first.
}

// notifyFiltered wakes the filtered watchers that might want e, which has become available.
func (w *waiters) notifyFiltered(e *entry) {
	for _, search := range w.saved {
		search.cursor.revisit(e.key)
	}
	if len(w.filtered) == 0 {
		return
	}
	w.rotation = (w.rotation + 1) & (1<<30 - 1)
	for _, id := range [...]hashedID{{}, {byMessageID, e.messageHash}, {byCorrelationID, e.correlationHash}} {
		// The watchers race for the message, so the one that is woken first rotates.
		watchers := w.filtered[id]
		for i := range watchers {
			watcher := watchers[(i+w.rotation)%len(watchers)]
			watcher.cursor.revisit(e.key)
			watcher.wake.Notify()
		}
	}
}

// On a queue that gets messages more often than busyPause, turns even out by themselves and small shares only cost speed, so a
// share is at least busyShare.
const (
	busyPause = 5 * time.Millisecond
	busyShare = 16
)

// wakeLine divides the available messages among the consumers in line, and wakes the first. The caller holds mu.
func (q *Queue) wakeLine() {
	w := &q.waiters
	if waiting := len(w.line); waiting > 0 {
		now := time.Now()
		w.share = (q.index.length - q.held - q.index.parked - len(q.notBefore) + waiting - 1) / waiting
		if now.Sub(w.sharedAt) < busyPause {
			w.share = max(w.share, busyShare)
		}
		w.sharedAt = now
		w.wakeNext()
	}
}

func (w *waiters) wakeNext() {
	if len(w.line) > 0 {
		w.line[0].wake.Notify()
	}
}

func (w *waiters) wakeAll() {
	for _, watcher := range w.line {
		watcher.wake.Notify()
	}
	for _, watchers := range w.filtered {
		for _, watcher := range watchers {
			watcher.wake.Notify()
		}
	}
}

func (w *waiters) addFiltered(joining *watcher) {
	setKey(&w.filtered, joining.id, append(w.filtered[joining.id], joining))
}

// watch registers a filtered watcher until stop is called.
func (q *Queue) watch(w *watcher) (stop func()) {
	q.locked(func() { q.waiters.addFiltered(w) })
	return func() { q.locked(func() { q.waiters.removeFiltered(w) }) }
}

func (w *waiters) removeFiltered(leaving *watcher) {
	if rest := without(w.filtered[leaving.id], leaving); len(rest) > 0 {
		w.filtered[leaving.id] = rest
	} else {
		delete(w.filtered, leaving.id)
	}
}

func without(watchers []*watcher, leaving *watcher) []*watcher {
	if i := slices.Index(watchers, leaving); i >= 0 {
		return slices.Delete(watchers, i, i+1)
	}
	return watchers
}

// waitTimer limits the total wait of one take. Its timer starts only if the take has to wait.
type waitTimer struct {
	ctx     context.Context
	left    time.Duration
	timeout <-chan time.Time
	wanted  int // For how many messages a consumer waits. It is zero for a browser.
}

// untilWoken reports false if the time ran out or the context ended first.
func (w *waitTimer) untilWoken(watcher *watcher) bool {
	if w.left <= 0 {
		return false
	}
	if w.timeout == nil && w.left != Forever {
		w.timeout = time.After(w.left)
	}
	if w.wanted > 0 {
		watcher.setIdle(w.wanted)
		defer watcher.setIdle(0)
	}
	select {
	case <-watcher.wake:
		return true
	case <-w.timeout:
		w.left = 0
	case <-w.ctx.Done():
	}
	return false
}
