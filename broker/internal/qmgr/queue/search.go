package queue

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// Match picks messages by their identifiers. An identifier that is zero matches anything.
type Match struct {
	MessageID     message.ID
	CorrelationID message.ID
	GroupID       message.ID
}

func (m *Match) hashed() hashedID {
	switch {
	case !m.MessageID.IsZero():
		return hashedID{byMessageID, hashID(&m.MessageID)}
	case !m.CorrelationID.IsZero():
		return hashedID{byCorrelationID, hashID(&m.CorrelationID)}
	}
	return hashedID{}
}

func (m *Match) accepts(candidate *message.Message) bool {
	return (m.MessageID.IsZero() || m.MessageID == candidate.MessageID) &&
		(m.CorrelationID.IsZero() || m.CorrelationID == candidate.CorrelationID) &&
		(m.GroupID.IsZero() || m.GroupID == candidate.GroupID)
}

// Selector picks messages by their descriptor and properties. It may be given a message without its body. Nil picks all.
type Selector func(*message.Message) bool

// Browsed is a message that stays on its queue.
type Browsed struct {
	Key     Key
	Message *message.Message
}

// candidate is a message that a search has read. Its body stays readable until unpin.
type candidate struct {
	entry   entry
	body    body
	message *message.Message
	whole   bool // The message has been read with its body.
}

func (q *Queue) unpin(c *candidate) { q.store.journal.Release(c.body.stored) }

// search finds the first available message that w has not looked at, and that its match and the selector accept. It holds
// nothing, so another consumer may take that message first. The caller unpins the result, unless its message is nil.
func (q *Queue) search(ctx context.Context, w *watcher, selector Selector) (candidate, error) {
	for {
		c, err := q.pinNext(ctx, w)
		if err != nil || c.entry.key == 0 {
			return candidate{}, err
		}
		if selector == nil && w.match == (Match{}) {
			err = q.store.loadWhole(&c)
		} else {
			err = q.store.loadHead(ctx, &c)
		}
		if err == nil && w.match.accepts(c.message) && (selector == nil || selector(c.message)) {
			return c, nil
		}
		q.unpin(&c)
		if err != nil {
			q.locked(func() { w.cursor.revisit(c.entry.key) })
			return candidate{}, err
		}
	}
}

// browseNext returns the message that search finds, with its body.
func (q *Queue) browseNext(ctx context.Context, w *watcher, selector Selector) (Browsed, error) {
	c, err := q.search(ctx, w, selector)
	if c.message == nil {
		return Browsed{}, err
	}
	defer q.unpin(&c)
	if err := q.store.loadWhole(&c); err != nil {
		q.locked(func() { w.cursor.revisit(c.entry.key) })
		return Browsed{}, err
	}
	return Browsed{c.entry.key, c.message}, nil
}

// takeNext holds the message that search finds. If consumers race for a large one, only the winner reads its body.
func (c *Consumer) takeNext(ctx context.Context, w *watcher) (Taken, error) {
	for q := c.queue; ; {
		found, err := q.search(ctx, w, c.options.Selector)
		if found.message == nil {
			return Taken{}, err
		}
		hold, won := c.claimFound(w, &found)
		q.unpin(&found)
		if !won || len(c.keepOwn([]Taken{{hold, found.message}})) == 0 {
			continue
		}
		if err := q.store.loadWhole(&found); err != nil {
			hold.Release()
			return Taken{}, err
		}
		hold.state.setCounts(found.message)
		return Taken{hold, found.message}, nil
	}
}

// claimFound holds the message that w's search has found. A grouped one is left for later if an earlier message has returned
// meanwhile, since that may be of the same group.
func (c *Consumer) claimFound(w *watcher, found *candidate) (Hold, bool) {
	q, key := c.queue, found.entry.key
	q.mu.Lock()
	defer q.mu.Unlock()
	heedsGroup := !found.message.GroupID.IsZero() && q.groups.active() && w.heedsGroups()
	if heedsGroup && w.cursor.returnsBefore(key) || q.clearing != nil { // A clear may yet be cancelled.
		w.cursor.revisit(key)
		return Hold{}, false
	}
	hold, won := q.claim(key)
	if won {
		c.noteWaits(hold)
	}
	if won && heedsGroup {
		c.startReading()
	}
	return hold, won
}

// heedsGroups is false for a browser, and for a get of one message by its id.
func (w *watcher) heedsGroups() bool { return w.owner != nil && w.match.MessageID.IsZero() }

// loadWhole adds the body to a candidate. It keeps a descriptor that is loaded, since a selector may have changed it.
func (s *Store) loadWhole(c *candidate) error {
	if c.whole {
		return nil
	}
	whole, err := s.load(c.body, c.entry.state)
	if err != nil {
		return err
	}
	c.whole = true
	if c.message == nil {
		c.message = whole
	} else {
		c.message.Content = whole.Content
	}
	return nil
}

// maxFullReads is how many searches at a time may read all of a large message, because its properties are long.
const maxFullReads = 2

// loadHead reads at least the descriptor and the properties.
func (s *Store) loadHead(ctx context.Context, c *candidate) error {
	if c.body.memory != nil {
		return s.loadWhole(c)
	}
	prefix, whole, err := s.journal.ReadPrefix(ctx, c.body.stored)
	if err != nil {
		return cmp.Or(ctx.Err(), unreadable(err))
	}
	if whole {
		c.message, err = s.load(body{memory: prefix}, c.entry.state)
		c.whole = true
		return err
	}
	c.message = message.DecodeHead(prefix)
	if c.message != nil {
		c.entry.state.setCounts(c.message)
		return nil
	}
	select {
	case s.fullReads <- struct{}{}:
		defer func() { <-s.fullReads }()
		return s.loadWhole(c)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pinNext pins the next message that w has not looked at. The candidate's key is zero if there is none.
func (q *Queue) pinNext(ctx context.Context, w *watcher) (candidate, error) {
	if err := ctx.Err(); err != nil {
		return candidate{}, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for w.id.hash != 0 && !q.ids.extend(w.id.field, &q.index) {
		q.mu.Unlock()
		runtime.Gosched()
		q.mu.Lock()
		if err := ctx.Err(); err != nil {
			return candidate{}, err
		}
	}
	if err := q.checkReadable(); err != nil || q.clearing != nil {
		return candidate{}, err
	}
	now := time.Now().UnixMilli()
	skipsParked := w.heedsGroups() && q.index.parked > 0
	wanted := func(e *entry) bool {
		if e == nil || !q.deliverable(e.state, now) || w.excluded[e.key] {
			return false
		}
		return !skipsParked || !e.state.has(parked) || w.owner.firstParked(e.key, now) == e.key
	}
	wantedKey := func(key Key) bool { return wanted(q.index.get(key)) }
	first := func(from Key) Key {
		if w.id.hash != 0 {
			return q.ids[w.id.field].firstWanted(w.id.hash, from, wantedKey)
		}
		chunks, own := withAvailable, Key(0)
		if skipsParked {
			chunks, own = withUnparked, w.owner.firstParked(from, now)
		}
		for _, e := range q.index.from(from, chunks) {
			if own != 0 && e.key > own {
				break
			}
			if wanted(e) {
				return e.key
			}
		}
		return own
	}
	key := w.cursor.advance(func(from Key) Key { return q.firstOldEnough(w, from, first) }, wantedKey)
	if key == 0 {
		return candidate{}, nil
	}
	return q.pin(q.index.get(key)), nil
}

// pin keeps a message's body readable, even if the message is removed, until unpin. The caller holds mu.
func (q *Queue) pin(e *entry) candidate {
	b := q.bodyOf(e)
	q.store.journal.Retain(b.stored)
	return candidate{entry: *e, body: b}
}

// maxRevisits bounds a cursor's list of keys to look at again. Beyond it, the cursor moves back instead.
const maxRevisits = 1024

// cursor remembers which messages a search has looked at, so that it reads each of them once.
type cursor struct {
	floor    Key         // No lower key is wanted. Only a browser raises it.
	next     [levels]Key // For each priority, the first key that has not been looked at.
	revisits []Key       // The keys before next that have become available since, in order.
}

// revisit makes the search look at a key, even if it has passed that place.
func (c *cursor) revisit(key Key) {
	if key < c.floor || key >= c.next[key.level()] {
		return
	}
	if at, listed := slices.BinarySearch(c.revisits, key); !listed {
		c.revisits = slices.Insert(c.revisits, at, key)
	}
	if len(c.revisits) > maxRevisits {
		for _, key := range c.revisits {
			c.next[key.level()] = min(c.next[key.level()], key)
		}
		c.revisits = nil
	}
}

// returnsBefore reports whether the search has yet to look again at a key below the given one, which it has just passed.
func (c *cursor) returnsBefore(key Key) bool {
	return len(c.revisits) > 0 && c.revisits[0] < key || c.next[key.level()] <= key
}

// advance returns the first key that the search has not looked at and that is still present, or zero. first returns the lowest
// key of a wanted message from a given key on, or zero.
func (c *cursor) advance(first func(from Key) Key, present func(Key) bool) Key {
	fresh := first(c.floor)
	for fresh != 0 && fresh < c.next[fresh.level()] {
		fresh = first(c.next[fresh.level()])
	}
	for len(c.revisits) > 0 && (fresh == 0 || c.revisits[0] < fresh) {
		key := c.revisits[0]
		c.revisits = c.revisits[1:]
		if key >= c.floor && present(key) {
			return key
		}
	}
	if fresh != 0 {
		c.next[fresh.level()] = fresh + 1
	}
	return fresh
}
