package queue

import (
	"crypto/sha256"
	"slices"
)

// Selection is a compiled selector. The zero value picks every message.
type Selection struct {
	Text     string
	Selector Selector
	Match    Match // Ids that every selected message has, for the index to find.
}

// Options returns the options of a consumer that takes the selected messages.
func (s Selection) Options() ConsumerOptions {
	return ConsumerOptions{Match: s.Match, Selector: s.Selector, SelectorText: s.Text, SharesSearch: s.Selector != nil}
}

// Reselect replaces the consumer's selector and Match. It must not be called during a take.
func (c *Consumer) Reselect(s Selection) {
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if c.closed || s.Text == c.options.SelectorText {
		return
	}
	q.waiters.removeFiltered(c.watcher)
	c.options.Match, c.options.Selector, c.options.SelectorText = s.Match, s.Selector, s.Text
	c.watcher, c.filtered, c.search = newWatcher(s.Match), false, [sha256.Size]byte{}
	c.watcher.owner = c
	if s.Selector == nil {
		return
	}
	c.becomeFiltered()
	if c.serves {
		c.serves = false
		q.stopServing()
	}
}

// An HTTP get opens a consumer for one request, and so would read the messages that its selector rejects again each time. The
// queue therefore saves the cursor of such a search, and tells it of each message that becomes available, as it does a watcher's.

const (
	maxSavedSearches = 32  // For one queue. The one that was used longest ago gives way.
	deepQueue        = 128 // A search of fewer messages is not saved.
)

type savedSearch struct {
	selector [sha256.Size]byte // A digest, since the text may be long.
	cursor   cursor
}

// sharedSearch returns the digest under which the consumer's search is saved, or zero. A consumer that keeps groups sees
// messages that others pass over, and one with an id uses the index.
func (o *ConsumerOptions) sharedSearch() (digest [sha256.Size]byte) {
	if !o.SharesSearch || o.KeepsGroups || o.Match != (Match{}) {
		return digest
	}
	return sha256.Sum256([]byte(o.SelectorText))
}

// resumeSearch lets a new consumer go on where the last one with its selector stopped. The caller holds mu.
func (c *Consumer) resumeSearch() {
	for _, saved := range c.queue.waiters.saved {
		if saved.selector == c.search {
			c.watcher.cursor = saved.cursor.clone()
		}
	}
}

// saveSearch is called between takes, when every message that the cursor has passed is rejected or not available.
func (c *Consumer) saveSearch() {
	if c.search == [sha256.Size]byte{} {
		return
	}
	q, w := c.queue, &c.queue.waiters
	q.mu.Lock()
	defer q.mu.Unlock()
	if c.closed || len(c.watcher.excluded) > 0 {
		return
	}
	w.saved = slices.DeleteFunc(w.saved, func(saved *savedSearch) bool { return saved.selector == c.search })
	if q.index.length < deepQueue {
		return
	}
	if len(w.saved) == maxSavedSearches {
		w.saved = slices.Delete(w.saved, 0, 1)
	}
	w.saved = append(w.saved, &savedSearch{c.search, c.watcher.cursor.clone()})
}

func (c cursor) clone() cursor {
	c.revisits = slices.Clone(c.revisits)
	return c
}
