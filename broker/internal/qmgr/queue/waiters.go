package queue

import (
	"slices"
	"time"
)

// watcher is a consumer's interest in messages that become available.
type watcher struct {
	wake     chan struct{}
	id       hashedID
	cursor   cursor
	excluded map[Key]bool
}

func newWatcher(id hashedID) *watcher { return &watcher{wake: make(chan struct{}, 1), id: id} }

func (w *watcher) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// waiters are the consumers of one queue that want to hear of messages, guarded by the queue's lock.
type waiters struct {
	// line holds those who take anything, longest wait first. Only the first is woken, and it wakes the next
	// if it leaves messages behind. So consumers take turns, and a message wakes one of them.
	line []*watcher
	// share is the most that one takes while others wait, and sharedAt when it was set.
	share    int
	sharedAt time.Time
	rotation int
	// filtered holds those with a filter, by the id that they want.
	filtered map[hashedID][]*watcher
}

// notifyFiltered tells the choosy consumers who might want it that e is available.
func (w *waiters) notifyFiltered(e *entry) {
	if len(w.filtered) == 0 {
		return
	}
	w.rotation = (w.rotation + 1) & (1<<30 - 1)
	for _, id := range [...]hashedID{{}, {byMessageID, e.messageHash}, {byCorrelationID, e.correlationHash}} {
		// They race for it, so each is told first in turn.
		watchers := w.filtered[id]
		for i := range watchers {
			watcher := watchers[(i+w.rotation)%len(watchers)]
			watcher.cursor.revisit(e.key)
			watcher.signal()
		}
	}
}

// On a queue that is offered messages this often, turns even out by themselves, and small shares only cost speed.
const (
	busyPause = 5 * time.Millisecond
	busyShare = 16
)

// wakeLine wakes the line for new messages, and divides them among it. The caller holds mu.
func (q *Queue) wakeLine() {
	w := &q.waiters
	if waiting := len(w.line); waiting > 0 {
		now := time.Now()
		w.share = (q.index.length - q.held - len(q.notBefore) + waiting - 1) / waiting
		if now.Sub(w.sharedAt) < busyPause {
			w.share = max(w.share, busyShare)
		}
		w.sharedAt = now
		w.wakeNext()
	}
}

func (w *waiters) wakeNext() {
	if len(w.line) > 0 {
		w.line[0].signal()
	}
}

func (w *waiters) wakeAll() {
	for _, watcher := range w.line {
		watcher.signal()
	}
	for _, watchers := range w.filtered {
		for _, watcher := range watchers {
			watcher.signal()
		}
	}
}

func (w *waiters) leaveLine(leaving *watcher) { w.line = without(w.line, leaving) }

func (w *waiters) addFiltered(joining *watcher) {
	if w.filtered == nil {
		w.filtered = make(map[hashedID][]*watcher)
	}
	w.filtered[joining.id] = append(w.filtered[joining.id], joining)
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
