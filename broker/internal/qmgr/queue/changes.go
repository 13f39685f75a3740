package queue

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Changes are puts and removals that happen together or not at all. The owner calls Stage, commits the journal entry and calls
// Finish; or at any point it calls Abandon. Either leaves Changes empty.
type Changes struct {
	// Keys, unless it is nil, is where Stage appends the keys of the puts.
	Keys []Key
	// NoDepthEvents keeps the puts from making a queue count as high or full.
	NoDepthEvents bool

	store     *Store
	actors    actors
	puts      []put
	removals  []Hold
	deferred  []deferredReport
	headers   []byte // The encoded headers of all the puts.
	op        []byte // Scratch space.
	bodyQueue ID     // It is set once the changes are prepared.
	inMemory  bool   // Stage sets it if the puts bypass the journal.
}

type put struct {
	queue      *Queue
	entry      entry
	priority   message.Priority
	notBefore  int64
	size       int64 // What it has reserved of MAXFSIZE.
	header     []byte
	content    []byte
	sharesBody bool // It is the same message as the put before, so the body is stored once.
	bodyKey    Key  // The key of its body on Changes.bodyQueue.

	// These are for the history.
	id, correlationID message.ID
	onward            *message.Transmission
	actor             actorIndex
	reason            uint16
}

func (s *Store) NewChanges() Changes { return Changes{store: s} }

func (c *Changes) Len() int { return len(c.puts) + len(c.removals) }

// Put reserves room for m, which will be queued with the given priority. The caller leaves m's content unchanged. final is
// false for a message in transit or a dead letter, which is neither delayed nor reported as delivered. past is the backout
// count and redelivered flag that m brings from another queue instance.
func (c *Changes) Put(q *Queue, m *message.Message, priority message.Priority, final bool, past message.History) error {
	start := len(c.headers)
	c.headers = m.AppendHeader(c.headers)
	size := int64(len(c.headers) - start + len(m.Content))
	markAhead, persistAll, err := q.reserve(size, !c.NoDepthEvents)
	if err != nil {
		c.headers = c.headers[:start]
		return err
	}
	p := put{queue: q, size: size, priority: priority, header: c.headers[start:], content: m.Content, id: m.MessageID, onward: m.Transmission, entry: entry{
		state:           expiryState(m.Expires).addCount(past.Backouts),
		messageHash:     hashID(&m.MessageID),
		correlationHash: hashID(&m.CorrelationID),
	}}
	if n := len(c.puts); n > 0 && SameContent(c.puts[n-1].content, p.content) && bytes.Equal(c.puts[n-1].header, p.header) {
		p.sharesBody, p.header = true, c.puts[n-1].header
		c.headers = c.headers[:start]
	}
	p.correlationID, p.actor = m.CorrelationID, c.actors.use()
	if past.Redelivered {
		p.entry.state = p.entry.state.mark() | seen
	}
	if m.DeadLetter != nil {
		p.reason = uint16(m.DeadLetter.Reason)
	}
	if m.Persistence == message.Persistent || persistAll {
		p.entry.state |= persistent
	}
	if final && m.Report&message.ReportDelivery != 0 {
		p.entry.state |= reportsDelivery
	}
	if m.Report&message.ReportExpiry != 0 {
		p.entry.state |= reportsExpiry
	}
	if final && !m.DeliverAt.IsZero() && time.Until(m.DeliverAt) > 0 {
		p.entry.state |= delayed
		p.notBefore = m.DeliverAt.UnixMilli()
	} else if markAhead {
		p.entry.state = p.entry.state.mark()
	}
	c.puts = append(c.puts, p)
	return nil
}

// SameContent reports whether two messages share their content's memory.
func SameContent(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func (c *Changes) Puts() int { return len(c.puts) }

// DropPuts undoes the puts that were made between two results of Puts.
func (c *Changes) DropPuts(from, to int) {
	for i := from; i < to; i++ {
		c.puts[i].queue.unreserve(c.puts[i].size)
	}
	c.puts = slices.Delete(c.puts, from, to)
	if from < len(c.puts) {
		c.puts[from].sharesBody = false
	}
}

func (c *Changes) Removes() bool { return len(c.removals) > 0 }

// Remove becomes the owner of a hold, and removes its message at the commit.
func (c *Changes) Remove(h Hold, action Action) {
	h.action, h.actor = action, c.actors.use()
	c.removals = append(c.removals, h)
}

// Stage gives the puts their keys, and adds what must be journaled to the entry.
//
// Non-persistent puts bypass the journal, unless memory is short or order forbids it. Order forbids it if the changes also have
// a persistent put, or if the caller says that they follow changes which the journal has not yet applied.
func (c *Changes) Stage(to *journal.Entry, follows bool) {
	c.inMemory = !follows && c.bodyQueue == 0 && c.fitsInMemory()
	serial := c.store.serial.Add(uint64(len(c.puts))) - uint64(len(c.puts))
	var now time.Time
	if len(c.puts) > 0 {
		now = time.Now()
	}
	for i := range c.puts {
		p := &c.puts[i]
		serial++
		p.entry.key, p.entry.putSecond = makeKey(p.priority, serial), uint32(now.Unix())
		c.store.arrivals.note(serial, now)
		if c.Keys != nil {
			c.Keys = append(c.Keys, p.entry.key)
		}
		if c.inMemory {
			continue
		}
		if !p.sharesBody && c.bodyQueue != 0 {
			c.op = binary.AppendUvarint(appendOp(c.op[:0], opPutStored, c.bodyQueue), uint64(p.bodyKey))
		} else if !p.sharesBody {
			c.op = append(c.op[:0], opPut)
		}
		c.op = appendEntry(binary.AppendUvarint(c.op, uint64(p.queue.id)), &p.entry, p.notBefore)
		switch {
		case i+1 < len(c.puts) && c.puts[i+1].sharesBody: // The next put continues this operation.
		case c.bodyQueue != 0:
			to.Add(c.store.tag, c.op)
		default:
			to.AddWithBody(c.store.tag, c.op, p.header, p.content)
		}
	}
	c.stageDeferred(to)
	if c.bodyQueue != 0 {
		c.DropBodyQueue(to)
	}
	for q, run := range byQueue(c.removals) {
		c.op = appendOp(c.op[:0], opRemove, q.id)
		withoutKeys := len(c.op)
		for _, h := range run {
			if h.Persistent() {
				c.op = binary.AppendUvarint(c.op, uint64(h.key))
			}
		}
		if len(c.op) > withoutKeys {
			to.Add(c.store.tag, c.op)
		}
	}
}

func (c *Changes) fitsInMemory() bool {
	size := c.store.memoryUsed.Load()
	for i := range c.puts {
		if c.puts[i].entry.state.has(persistent) {
			return false
		}
		size += int64(len(c.puts[i].header) + len(c.puts[i].content))
	}
	return size <= c.store.memoryLimit
}

// Finish follows the commit. It makes the changes that bypassed the journal, and records all of them in the history.
func (c *Changes) Finish() {
	c.store.history.addChanges(c)
	c.finishDeferred()
	if c.inMemory {
		var encoded []byte
		for i := range c.puts {
			p := &c.puts[i]
			if !p.sharesBody {
				encoded = slices.Concat(p.header, p.content)
			}
			lastForQueue := i+1 == len(c.puts) || c.puts[i+1].queue != p.queue
			c.store.putInMemory(p, encoded, lastForQueue)
		}
	}
	for q, run := range byQueue(c.removals) {
		if slices.ContainsFunc(run, func(h Hold) bool { return !h.Persistent() }) {
			q.removeNonPersistent(run, time.Now().UnixMilli())
		}
	}
	c.reset()
}

func (s *Store) putInMemory(p *put, encoded []byte, wakeLine bool) {
	s.memoryUsed.Add(int64(len(encoded)))
	now := time.Now().UnixMilli()
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	p.entry.state |= inMemory
	p.entry.body = q.memory.add(encoded)
	q.insert(p.entry, p.notBefore, now)
	if wakeLine {
		q.wakeLine()
	}
}

// removeNonPersistent removes the held messages whose removal the journal does not apply.
func (q *Queue) removeNonPersistent(holds []Hold, now int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, h := range holds {
		if h.Persistent() {
			continue
		}
		if p, found := q.index.find(h.key); found {
			q.remove(p, now)
		}
	}
}

// Abandon gives up the reserved room, and returns the held messages to their places.
func (c *Changes) Abandon() {
	c.DropPuts(0, len(c.puts))
	for _, d := range c.deferred {
		d.to.unreserve(0)
	}
	ReleaseAll(c.removals)
	c.reset()
}

// MarkFailed makes Abandon count a failure against each held message.
func (c *Changes) MarkFailed() { markFailed(c.removals) }

// MarkLost makes Abandon treat the held messages as those of a consumer that has vanished.
func (c *Changes) MarkLost() { markLost(c.removals) }

// FirstRemovalFrom returns the first message from q that the changes remove.
func (c *Changes) FirstRemovalFrom(q *Queue) (Hold, bool) {
	for _, h := range c.removals {
		if h.queue == q {
			return h, true
		}
	}
	return Hold{}, false
}

func (c *Changes) reset() {
	clear(c.puts)
	clear(c.removals)
	c.actors.reset()
	c.deferred = nil
	c.puts, c.removals, c.headers, c.bodyQueue = c.puts[:0], c.removals[:0], c.headers[:0], 0
}
