package queue

import (
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// DefaultHistory is how many puts and removals a store remembers, at 144 bytes each.
const DefaultHistory = 1 << 17

// Action says what was done with a message.
type Action uint8

const (
	Put     Action = iota
	Got            // An application got it.
	Expired        // It was removed because it had expired.
	Removed        // It was removed for any other cause.
	Saved          // It was copied to a file, and stayed on its queue.
)

// record is the compact form of a HistoryEvent. A removal has only the hashes of the ids, as the index does.
type record struct {
	messageHash, correlationHash uint32

	key                      Key
	micro                    int64
	queue                    *Queue
	onward                   *message.Transmission
	by                       Actor
	messageID, correlationID message.ID
	reason                   uint16
	action                   Action
}

const historyBlock = 1024

// history is a ring buffer of records, whose blocks are allocated when they are first used.
type history struct {
	mu      sync.Mutex
	blocks  []*[historyBlock]record
	written uint64
}

func (h *history) isOff() bool { return len(h.blocks) == 0 }

func (h *history) at(n uint64) *record {
	block := &h.blocks[n/historyBlock%uint64(len(h.blocks))]
	if *block == nil {
		*block = new([historyBlock]record)
	}
	return &(*block)[n%historyBlock]
}

// next returns the slot for a new record. The caller holds mu.
func (h *history) next() *record {
	h.written++
	return h.at(h.written - 1)
}

// first numbers the oldest record that has not been overwritten. The caller holds mu.
func (h *history) first() uint64 {
	return h.written - min(h.written, uint64(len(h.blocks))*historyBlock)
}

func (h *history) addChanges(c *Changes) {
	if h.isOff() || c.Len() == 0 {
		return
	}
	now := time.Now().UnixMicro()
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range c.removals {
		r := &c.removals[i]
		*h.next() = record{
			messageHash: r.messageHash, correlationHash: r.correlationHash, key: r.key, micro: now, queue: r.queue, by: *c.actors.at(r.actor), action: r.action,
		}
	}
	for i := range c.puts {
		p := &c.puts[i]
		*h.next() = record{
			messageHash: p.entry.messageHash, correlationHash: p.entry.correlationHash, key: p.entry.key, micro: now, queue: p.queue, by: *c.actors.at(p.actor),
			messageID: p.id, correlationID: p.correlationID, onward: p.onward, reason: p.reason,
		}
	}
}

func (h *history) addRemovals(q *Queue, entries []entry, by Actor, micro int64) {
	if h.isOff() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range entries {
		*h.next() = record{messageHash: e.messageHash, correlationHash: e.correlationHash, key: e.key, micro: micro, queue: q, by: by, action: Removed}
	}
}

// NoteSaved records in the history that a message was copied to a file.
func (q *Queue) NoteSaved(found Browsed, by Actor) {
	h, m := &q.store.history, found.Message
	if h.isOff() {
		return
	}
	saved := record{
		messageHash: hashID(&m.MessageID), correlationHash: hashID(&m.CorrelationID), key: found.Key, micro: time.Now().UnixMicro(), queue: q, by: by,
		messageID: m.MessageID, correlationID: m.CorrelationID, action: Saved,
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	*h.next() = saved
}

// backward visits the records, newest first, with mu held. It releases mu between blocks, so that no commit waits long.
// It returns the time of the oldest record if some have been overwritten, and otherwise zero.
func (h *history) backward(visit func(*record)) (overwrittenBefore time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for n := h.written; n > h.first(); {
		n--
		visit(h.at(n))
		if n%historyBlock == 0 {
			h.mu.Unlock()
			h.mu.Lock() // Commits that wait go ahead here.
		}
	}
	if h.first() == 0 {
		return time.Time{}
	}
	return time.UnixMicro(h.at(h.first()).micro)
}
