package queue

import (
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// DefaultHistory is how many puts and removals a store remembers, at 72 bytes each.
const DefaultHistory = 1 << 17

// Fate says what a commit did with a message.
type Fate uint8

// The fates.
const (
	Put     Fate = iota
	Got          // By an application.
	Expired      // Removed once its time was up.
	Removed      // By the queue manager, for any other cause.
)

// Happening is one put or removal of a message.
type Happening struct {
	Time  time.Time
	Fate  Fate
	Queue string
	By    string // Blank for an application.
	// Of a put: where the message is bound, if the queue is a transmission queue, and why it is a dead letter, if it is.
	ToQueue, ToQMgr string
	Reason          reason.Code
}

// record is a Happening in little room. A removal has only the hash of the id, as the index does.
type record struct {
	id     message.ID
	key    Key
	micro  int64
	queue  *Queue
	onward *message.Transmission
	by     *string
	hash   uint32
	reason uint16
	action Fate
}

const historyBlock = 1024

// history is a ring, whose blocks are made as it first reaches them.
type history struct {
	mu      sync.Mutex
	blocks  []*[historyBlock]record
	written uint64
}

func (h *history) size() uint64 { return uint64(len(h.blocks)) * historyBlock }

func (h *history) at(n uint64) *record {
	block := &h.blocks[n/historyBlock%uint64(len(h.blocks))]
	if *block == nil {
		*block = new([historyBlock]record)
	}
	return &(*block)[n%historyBlock]
}

func (h *history) addChanges(c *Changes) {
	if len(h.blocks) == 0 || c.Len() == 0 {
		return
	}
	now := time.Now().UnixMicro()
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range c.removals {
		r := &c.removals[i]
		*h.at(h.written) = record{key: r.key, micro: now, queue: r.queue, by: c.By, hash: r.hash, action: r.action}
		h.written++
	}
	for i := range c.puts {
		p := &c.puts[i]
		*h.at(h.written) = record{id: p.id, key: p.entry.key, micro: now, queue: p.queue, onward: p.onward, by: c.By, hash: p.entry.messageHash, reason: p.reason}
		h.written++
	}
}

// History returns, oldest first, what the store remembers of the messages with an id. Since is zero if it has
// forgotten nothing since the start, and otherwise the time of the oldest thing that it remembers of any message.
func (s *Store) History(id message.ID) (events []Happening, since time.Time) {
	records, since := s.history.withHash(hashID(&id))
	hasOtherID := make(map[Key]bool)
	for _, r := range records {
		if r.action == Put && r.id != id {
			hasOtherID[r.key] = true
		}
		if hasOtherID[r.key] {
			continue
		}
		h := Happening{Time: time.UnixMicro(r.micro), Fate: r.action, Queue: r.queue.name(), Reason: reason.Code(r.reason)}
		if r.by != nil {
			h.By = *r.by
		}
		if r.onward != nil {
			h.ToQueue, h.ToQMgr = r.onward.Queue, r.onward.QMgr
		}
		events = append(events, h)
	}
	return events, since
}

func (h *history) withHash(hash uint32) (found []record, since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.blocks) == 0 {
		return nil, time.Now()
	}
	first := h.written - min(h.written, h.size())
	if first > 0 {
		since = time.UnixMicro(h.at(first).micro)
	}
	for n := first; n < h.written; n++ {
		if r := h.at(n); r.hash == hash {
			found = append(found, *r)
		}
	}
	return found, since
}

func (q *Queue) name() string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.settings.Name
}
