package queue

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/wake"
)

// This file has what a cluster needs to move messages to the consumers that wait for them.

// demandHooks belong to one observer of the queue.
type demandHooks struct {
	afterArrival func() // The queue's lock guards it.
	idleChanged  atomic.Pointer[wake.Signal]
}

// AfterArrival calls do once, under the queue's lock, as soon as the queue has a message. It replaces an earlier function.
func (q *Queue) AfterArrival(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hooks.afterArrival = do
	if q.index.length > 0 {
		q.hooks.arrived()
	}
}

func (h *demandHooks) arrived() {
	if do := h.afterArrival; do != nil {
		h.afterArrival = nil
		do()
	}
}

// Filter says which messages a consumer waits for, in terms that another queue manager can apply.
type Filter struct {
	Selector    string
	Match       Match
	WholeGroup  bool
	KeepsGroups bool
}

// TakesAny reports whether the filter has neither a selector nor an id.
func (f Filter) TakesAny() bool { return f.Selector == "" && f.Match == Match{} }

// WatchIdle has changed notified whenever a consumer starts or ends a wait, or the result of Served changes. Nil ends that.
func (q *Queue) WatchIdle(changed *wake.Signal) { q.hooks.idleChanged.Store(changed) }

// setIdle records for how many messages a consumer is waiting.
func (w *watcher) setIdle(wanted int) {
	w.wanted.Store(int64(wanted))
	w.owner.queue.hooks.consumersChanged()
}

func (h *demandHooks) consumersChanged() {
	if changed := h.idleChanged.Load(); changed != nil {
		changed.Notify()
	}
}

// Idle returns for how many messages applications are waiting, by filter. Browsers do not count.
func (q *Queue) Idle() map[Filter]int {
	q.mu.Lock()
	defer q.mu.Unlock()
	var idle map[Filter]int
	add := func(watchers []*watcher) {
		for _, w := range watchers {
			wanted := int(w.wanted.Load())
			if wanted == 0 {
				continue
			}
			if o := &w.owner.options; o.ForGroup || !o.Uncounted && (o.Selector == nil || o.SelectorText != "") {
				filter := Filter{o.SelectorText, w.match, o.ForGroup, o.KeepsGroups}
				setKey(&idle, filter, idle[filter]+wanted)
			}
		}
	}
	add(q.waiters.line)
	for _, watchers := range q.waiters.filtered {
		add(watchers)
	}
	return idle
}

func (c *Consumer) filter() Filter {
	return Filter{Selector: c.options.SelectorText, Match: c.options.Match, KeepsGroups: c.options.KeepsGroups}
}

// keepers returns the applications' filtered consumers with KeepsGroups, and counts the unfiltered ones. The caller holds mu.
func (q *Queue) keepers() (filtered []*Consumer, unfiltered int) {
	unfiltered = q.groups.keepers
	for _, watchers := range q.waiters.filtered {
		for _, w := range watchers {
			if c := w.owner; c != nil && c.options.KeepsGroups && w == c.watcher {
				unfiltered--
				if !c.options.Uncounted {
					filtered = append(filtered, c)
				}
			}
		}
	}
	return filtered, unfiltered
}

// GroupKeepers returns the filters of the open consumers that have KeepsGroups, idle or not. With each come the ids of the
// messages that all its consumers have excluded, and that have left for another queue instance since.
func (q *Queue) GroupKeepers() map[Filter]map[message.ID]bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	filtered, unfiltered := q.keepers()
	refusals := make(map[Filter]map[message.ID]bool)
	for _, c := range filtered {
		if common, met := refusals[c.filter()]; met {
			maps.DeleteFunc(common, func(id message.ID, _ bool) bool { return !c.refused[id] })
		} else {
			refusals[c.filter()] = maps.Clone(c.refused)
		}
	}
	if unfiltered > 0 {
		refusals[Filter{KeepsGroups: true}] = nil
	}
	return refusals
}

// maxRefused bounds the ids that a consumer remembers. Beyond it, the consumer starts afresh.
const maxRefused = 10_000

// NoteLeaving has consumers remember which of these messages they have excluded. An exclusion is by key, and a message that
// came back from another queue instance would have a new one.
func (q *Queue) NoteLeaving(leaving []Taken) {
	q.mu.Lock()
	defer q.mu.Unlock()
	filtered, _ := q.keepers()
	for _, c := range filtered {
		for i := 0; i < len(leaving) && len(c.watcher.excluded) > 0; i++ {
			if !c.watcher.excluded[leaving[i].key] {
				continue
			}
			if len(c.refused) == maxRefused {
				clear(c.refused)
			}
			setKey(&c.refused, leaving[i].Message.MessageID, true)
		}
	}
}

// LendsGroups reports whether an uncounted consumer, which takes for another queue instance, owns a group.
func (q *Queue) LendsGroups() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for use := q.groups.byUse.Front(); use != nil; use = use.Next() {
		if use.Value.(*ownership).owner.options.Uncounted {
			return true
		}
	}
	return false
}

// Settings returns what Configure was last given.
func (q *Queue) Settings() Settings {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.settings
}

// OpenExclusively reports whether a consumer has the queue to itself.
func (q *Queue) OpenExclusively() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.exclusive
}

// Present returns the keys from the first one whose message is still on the queue, held or not.
func (q *Queue) Present(keys []Key) []Key {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.IndexFunc(keys, func(key Key) bool { return q.index.get(key) != nil }); i >= 0 {
		return keys[i:]
	}
	return nil
}

// firstOldEnough is like first, but passes over the rest of a priority once it meets a message that has arrived too
// recently for w. The cursor so stays before that message. One that is parked for w's owner waits for nobody else, and so is
// never too recent. The caller holds mu.
func (q *Queue) firstOldEnough(w *watcher, from Key, first func(Key) Key) Key {
	key := first(from)
	for key != 0 && w.arrivedBefore != 0 {
		if e := q.index.get(key); int64(e.putSecond) < w.arrivedBefore || e.state.has(parked) {
			break
		}
		key = first(Key(key.level()+1) << serialBits)
	}
	return key
}
