// Package queue keeps the messages of local queues: their order, who holds which, and who waits.
//
// Memory has an index entry for each message. A persistent message's body is in the journal, and its entry
// changes only when the journal applies an operation. Holds, reservations and non-persistent messages are volatile.
// Only a failure is counted ahead of the journal, and a checkpoint leaves it out until it is applied.
package queue

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// ID names a queue in the journal. It is never used again, even for a queue of the same name.
type ID uint64

// Settings are the attributes of a queue's definition that the queue itself enforces.
type Settings struct {
	Name         string
	MaxDepth     int
	GetInhibited bool
	BackoutLimit int // No consumer gets a message that was backed out this often. Zero is no limit.
	Triggered    bool
	PersistAll   bool // Non-persistent messages are stored as persistent ones are.
}

// Queue is one local queue.
type Queue struct {
	id    ID
	store *Store
	due   atomic.Int64 // No entry expires or ends its delay before this. Written under mu.

	mu          sync.Mutex
	settings    Settings
	index       index
	ids         idIndexes
	memory      memoryBodies
	notBefore   map[Key]int64
	perLevel    [levels]int32 // Messages that are not delayed.
	postponed   map[Key]int64 // Spent messages that the sweep leaves alone until then.
	losses      map[Key]uint8 // Of suspects.
	unsaved     map[Key]int   // Failures that entries count, and that the journal has yet to apply.
	waiters     waiters
	reserved    int // Puts that are not yet committed.
	held        int
	inputs      int
	outputs     int
	prefetchers int // Of the inputs.
	exclusive   bool
	whenIdle    func() // Set on a condemned queue.
	deleted     bool
	clearing    *string // Who clears it, until the journal has applied that. Nothing is held meanwhile.
	puts        uint64
	gets        uint64
	lastPut     int64
	lastGet     int64
	lastClose   int64
}

// Status is a queue's state at one moment.
type Status struct {
	Depth           int // Includes uncommitted puts, and messages that are taken but not yet removed.
	UncommittedPuts int
	UncommittedGets int
	Inputs          int
	Outputs         int
	AtLeast         Counts
	OldestAge       time.Duration // Counted from the arrival on this queue, in whole seconds.
	Puts, Gets      uint64        // Since the queue manager started.
	LastPut         time.Time
	LastGet         time.Time
	LastInputClosed time.Time
}

// Status reports the queue's state.
func (q *Queue) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	return Status{
		Depth:           q.index.length + q.reserved,
		UncommittedPuts: q.reserved,
		UncommittedGets: q.held,
		Inputs:          q.inputs,
		Outputs:         q.outputs,
		AtLeast:         q.atLeast(),
		OldestAge:       q.oldestAge(),
		Puts:            q.puts,
		Gets:            q.gets,
		LastPut:         timeOrZero(q.lastPut),
		LastGet:         timeOrZero(q.lastGet),
		LastInputClosed: timeOrZero(q.lastClose),
	}
}

func timeOrZero(milli int64) time.Time {
	if milli == 0 {
		return time.Time{}
	}
	return time.UnixMilli(milli)
}

// oldestAge looks at the head of each priority.
func (q *Queue) oldestAge() time.Duration {
	now := time.Now().Unix()
	oldest := now
	for level := range Key(10) {
		for p := range q.index.from(level<<serialBits, anyChunk) {
			oldest = min(oldest, int64(q.index.at(p).putSecond))
			break
		}
	}
	return time.Duration(now-oldest) * time.Second
}

// Configure applies a new definition. Waiting consumers look at it at once.
func (q *Queue) Configure(settings Settings) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if settings.BackoutLimit != q.settings.BackoutLimit && q.index.length > 0 {
		for p := range q.index.from(0, anyChunk) {
			q.index.chunks[p.chunk].due = 0
			q.waiters.notifyFiltered(q.index.at(p))
		}
		q.noteDue(0)
	}
	q.settings = settings
	q.waiters.wakeAll()
}

// OpenOutput counts a producer's handle, which keeps the queue from being deleted.
func (q *Queue) OpenOutput() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deleted {
		return q.deletedError()
	}
	q.outputs++
	return nil
}

// CloseOutput undoes OpenOutput.
func (q *Queue) CloseOutput() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.outputs--
}

// MarkDeleted bars all further use, ahead of deletion. It refuses a queue in use and, without purge, one with messages.
func (q *Queue) MarkDeleted(purge bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.inputs+q.outputs+q.reserved+q.held > 0 {
		return reason.Errorf(reason.ObjectInUse,
			"queue %s is in use (%d input handles, %d output handles, %d uncommitted messages): stop its applications or its channel first",
			q.settings.Name, q.inputs, q.outputs, q.reserved+q.held)
	}
	if q.clearing != nil {
		return q.clearingError()
	}
	if q.index.length > 0 && !purge {
		return reason.Errorf(reason.QueueNotEmpty, "queue %s holds %d messages: get them, or add PURGE", q.settings.Name, q.index.length)
	}
	q.deleted = true
	return nil
}

// ForceDelete bars all further use, whoever has the queue open. It calls drop, on a goroutine of its own, once no put
// or get on it is uncommitted.
func (q *Queue) ForceDelete(drop func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.deleted, q.whenIdle = true, drop
	q.waiters.wakeAll()
	q.checkIdle()
}

func (q *Queue) checkIdle() {
	if q.whenIdle != nil && q.held+q.reserved == 0 && q.clearing == nil {
		go q.whenIdle()
		q.whenIdle = nil
	}
}

func (q *Queue) deletedError() error {
	return reason.Errorf(reason.QueueDeleted, "queue %s was deleted", q.settings.Name)
}

// markAheadDepth is how far from the head a message can be, and still be about to go to a prefetching consumer.
const markAheadDepth = 2048

// reserve also reports whether the message will probably be delivered at once.
func (q *Queue) reserve() (markAhead, persistAll bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deleted {
		return false, false, q.deletedError()
	}
	if q.index.length+q.reserved >= q.settings.MaxDepth {
		return false, false, reason.Errorf(reason.QueueFull, "queue %s is full at MAXDEPTH(%d): get messages, or raise MAXDEPTH",
			q.settings.Name, q.settings.MaxDepth)
	}
	q.reserved++
	return q.prefetchers > 0 && q.settings.BackoutLimit == 0 && q.index.length-q.held < markAheadDepth, q.settings.PersistAll, nil
}

func (q *Queue) unreserve() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reserved--
	q.checkIdle()
}

// insert adds a committed message. The caller holds mu, and wakes the waiters when its batch is in.
func (q *Queue) insert(e entry, notBefore, now int64) {
	// A live put has a reservation to redeem; a replayed one has none.
	if q.reserved > 0 {
		q.reserved--
		q.puts++
		q.lastPut = now
	}
	due := e.state.expiry()
	if q.poisoned(e.state) {
		due = 0 // It brought its backout count from another instance.
	}
	if e.state.has(delayed) {
		if q.notBefore == nil {
			q.notBefore = make(map[Key]int64)
		}
		q.notBefore[e.key] = notBefore
		due = min(due, notBefore)
	}
	q.index.insert(e, due)
	q.ids.add(&e)
	q.noteDue(due)
	if e.state.available() {
		q.noteArrival(&e)
	}
	q.checkIdle()
}

// remove forgets a message and its body. The caller holds mu.
func (q *Queue) remove(p position, now int64) {
	e := *q.index.at(p)
	if e.state.has(held) {
		q.held--
		q.gets++
		q.lastGet = now
	}
	if e.state.has(delayed) {
		delete(q.notBefore, e.key)
	} else {
		q.perLevel[e.key.level()]--
	}
	delete(q.postponed, e.key)
	delete(q.losses, e.key)
	delete(q.unsaved, e.key)
	if e.state.has(inMemory) {
		q.store.memoryUsed.Add(-int64(q.memory.free(e.body)))
	} else {
		q.store.journal.Release(journal.BodyRef(e.body))
	}
	q.ids.remove(&e)
	q.index.remove(p)
	q.checkIdle()
}

// memoryBodies holds the encoded form of non-persistent messages.
type memoryBodies struct {
	slots  [][]byte
	vacant []uint32
}

func (m *memoryBodies) add(encoded []byte) uint32 {
	if n := len(m.vacant); n > 0 {
		slot := m.vacant[n-1]
		m.vacant = m.vacant[:n-1]
		m.slots[slot] = encoded
		return slot
	}
	m.slots = append(m.slots, encoded)
	return uint32(len(m.slots) - 1)
}

// free returns how many bytes the slot held.
func (m *memoryBodies) free(slot uint32) int {
	size := len(m.slots[slot])
	m.slots[slot] = nil
	m.vacant = append(m.vacant, slot)
	return size
}
