package queue

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// DefaultHistory is how many puts and removals a store remembers, at 72 bytes each.
const DefaultHistory = 1 << 17

// maxTraced bounds each list of a Trace, since an application may give many messages one id.
const maxTraced = 100

// Trace says where the messages with one id are, and what has happened to them.
type Trace struct {
	Past []HistoryEvent // The latest events, oldest first.
	Now  []Location
	// Since is when the history begins. Earlier events are not in Past.
	Since time.Time
}

// Trace searches the queues and the history. started is when the history began, unless it has forgotten something since.
func (s *Store) Trace(id message.ID, started time.Time) (Trace, error) {
	// In this order, a message that leaves meanwhile is in both lists rather than in neither.
	now, err := s.locate(id)
	records, since := s.history.withHash(hashID(&id))
	past := eventsOf(id, records)
	return Trace{Past: past[max(len(past)-maxTraced, 0):], Now: now, Since: cmp.Or(since, started)}, err
}

// Action says what a commit did with a message.
type Action uint8

const (
	Put     Action = iota
	Got            // An application got it.
	Expired        // It was removed because it had expired.
	Removed        // The queue manager removed it for any other cause.
)

// HistoryEvent is one put or removal of a message.
type HistoryEvent struct {
	Time   time.Time
	Action Action
	Queue  string
	By     string // It is blank for an application.
	// For a put to a transmission queue, these say where the message is going. For a dead letter, Reason says why it is one.
	ToQueue, ToQMgr string
	Reason          reason.Code
}

// record is the compact form of a HistoryEvent. A removal has only the hash of the id, as the index does.
type record struct {
	id     message.ID
	key    Key
	micro  int64
	queue  *Queue
	onward *message.Transmission
	by     *string
	hash   uint32
	reason uint16
	action Action
}

const historyBlock = 1024

// history is a ring buffer of records, whose blocks are allocated when they are first used.
type history struct {
	mu      sync.Mutex
	blocks  []*[historyBlock]record
	written uint64
}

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

func (h *history) addChanges(c *Changes) {
	if len(h.blocks) == 0 || c.Len() == 0 {
		return
	}
	now := time.Now().UnixMicro()
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range c.removals {
		r := &c.removals[i]
		*h.next() = record{key: r.key, micro: now, queue: r.queue, by: c.By, hash: r.hash, action: r.action}
	}
	for i := range c.puts {
		p := &c.puts[i]
		*h.next() = record{id: p.id, key: p.entry.key, micro: now, queue: p.queue, onward: p.onward, by: c.By, hash: p.entry.messageHash, reason: p.reason}
	}
}

func (h *history) addRemovals(q *Queue, entries []entry, by *string, micro int64) {
	if len(h.blocks) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range entries {
		*h.next() = record{key: e.key, micro: micro, queue: q, by: by, hash: e.messageHash, action: Removed}
	}
}

// eventsOf expands the records, and leaves out those of messages whose id only has the same hash.
func eventsOf(id message.ID, records []record) (events []HistoryEvent) {
	hasOtherID := make(map[Key]bool)
	for _, r := range records {
		if r.action == Put && r.id != id {
			hasOtherID[r.key] = true
		}
		if hasOtherID[r.key] {
			continue
		}
		h := HistoryEvent{Time: time.UnixMicro(r.micro), Action: r.action, Queue: r.queue.name(), Reason: reason.Code(r.reason)}
		if r.by != nil {
			h.By = *r.by
		}
		if r.onward != nil {
			h.ToQueue, h.ToQMgr = r.onward.Queue, r.onward.QMgr
		}
		events = append(events, h)
	}
	return events
}

// withHash returns records, oldest first. since is the time of the oldest record of any message, or zero if nothing has been
// forgotten since the start.
func (h *history) withHash(hash uint32) (found []record, since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.blocks) == 0 {
		return nil, time.Now()
	}
	first := h.written - min(h.written, uint64(len(h.blocks))*historyBlock)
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

type Location struct {
	Queue   string
	Message *message.Message // Its Content is nil.
	Since   time.Time
	Held    bool // A consumer or a channel has it, and has not settled it.
	Delayed bool
}

// locate finds up to maxTraced messages with an id on all queues, whatever their state. It reads every entry, so that no queue
// is left with the cost of an index by id.
func (s *Store) locate(id message.ID) ([]Location, error) {
	var found []Location
	for _, q := range s.all() {
		var failure error
		for _, c := range q.pinWithHash(hashID(&id), maxTraced-len(found)) {
			err := s.loadHead(context.Background(), &c)
			q.unpin(&c)
			failure = cmp.Or(failure, err)
			if err == nil && c.message.MessageID == id {
				m, e := c.message, &c.entry
				m.Content, m.AccountingToken = nil, slices.Clone(m.AccountingToken) // Both would keep all that was read in memory.
				found = append(found, Location{q.name(), m, time.Unix(int64(e.putSecond), 0), e.state.has(held), e.state.has(delayed)})
			}
		}
		if failure != nil {
			return nil, failure
		}
	}
	slices.SortStableFunc(found, func(a, b Location) int { return cmp.Compare(a.Queue, b.Queue) })
	return found, nil
}

// pinWithHash releases the lock between steps, so that a deep queue does not stall the journal.
func (q *Queue) pinWithHash(hash uint32, limit int) (pinned []candidate) {
	const step = 1 << 16
	for from, more := Key(0), true; more && len(pinned) < limit; more = from != 0 {
		q.mu.Lock()
		from = q.index.walk(from, step, func(e *entry) {
			if e.messageHash == hash && len(pinned) < limit {
				pinned = append(pinned, q.pin(e))
			}
		})
		q.mu.Unlock()
	}
	return pinned
}
