// Package queue keeps the messages of local queues: their order, who holds which, and who waits.
//
// Memory has an index entry for each message. A persistent message's body is in the journal, and its entry changes only when
// the journal applies an operation. Holds, reservations and non-persistent messages do not survive a restart. Only a backout
// count changes ahead of the journal, and a checkpoint leaves that change out until it is applied.
//
//   - State: store.go, queue.go, entry.go, index.go, id_index.go.
//   - Commits: changes.go, maxdepth.go, maxfsize.go, prepare.go, deferred_reports.go, clear.go.
//   - Disk format and recovery: journal_format.go, checkpoint.go, salvage_damaged.go.
//   - Gets: consumer.go, waiters.go, hold.go, search.go, selection.go, browse.go, peek.go, groups.go, group_order.go.
//   - Backouts, expiry and delays: redelivery.go, backout_counts.go, sweep.go.
//   - Observation: status_and_events.go, places.go, statistics.go, activity.go, tally.go, depth_events.go, demand.go and served.go for the cluster, and trace.go for where a message is and has been.
package queue

import (
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// ID identifies a queue in the journal. It is never used again, even for a queue of the same name.
type ID uint64

// Settings are the attributes of a queue's definition that the queue itself enforces.
type Settings struct {
	Name         string
	MaxDepth     int
	MaxBytes     int64 // MAXFSIZE. Zero means no limit.
	GetInhibited bool
	BackoutLimit int // No consumer gets a message that was backed out this often. Zero means no limit.
	Triggered    bool
	PersistAll   bool // Non-persistent messages are stored as persistent ones are.
	Depths       DepthLimits
}

type Queue struct {
	id    ID
	store *Store
	due   atomic.Int64 // No entry expires or ends its delay before this. It is written under mu.

	mu          sync.Mutex
	settings    Settings
	index       index
	ids         idIndexes
	memory      memoryBodies
	notBefore   map[Key]int64 // When each delayed message becomes available. All times are Unix milliseconds.
	perLevel    [levels]int32 // How many messages of each priority are not delayed.
	postponed   map[Key]int64 // Until when the sweep skips each poison message that could not be moved.
	losses      map[Key]uint8 // How many consumers were lost with each suspect.
	unsaved     map[Key]int   // Failures that the entries count, and that the journal has yet to apply.
	waiters     waiters
	groups      groups
	readers     readers
	serving     serving
	hooks       demandHooks
	depthWatch  depthWatch
	reserved    int // Puts that are not yet committed.
	bytes       byteCounts
	held        int
	inputs      int
	outputs     int
	prefetchers int // How many of the inputs prefetch.
	exclusive   bool
	whenIdle    func() // ForceDelete sets it.
	deleted     bool
	clearing    *Actor // Who is clearing the queue, until the journal has applied that. Nothing is held meanwhile.
	puts        uint64
	gets        uint64
	lastPut     int64
	lastGet     int64
	stats       statistics
	activity    activity
	lastClose   int64
}

func (q *Queue) locked(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do()
}

func (q *Queue) name() string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.settings.Name
}

// setKey sets a key of a map that may be nil. Most queues never need most of their maps.
func setKey[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = make(map[K]V)
	}
	(*m)[key] = value
}

// Configure applies a new definition. It takes effect at once, for waiting consumers too.
func (q *Queue) Configure(settings Settings) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if settings.BackoutLimit != q.settings.BackoutLimit && q.index.length > 0 {
		for p, e := range q.index.from(0, anyChunk) {
			q.index.chunks[p.chunk].due = 0
			q.waiters.notifyFiltered(e)
		}
		q.noteDue(0)
	}
	wasLimited := q.settings.MaxBytes > 0
	switched := settings.Depths.Enabled != q.settings.Depths.Enabled
	q.settings = settings
	q.configureDepthWatch(switched)
	if wasLimited != (settings.MaxBytes > 0) {
		q.recount()
	}
	q.updateServed()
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

func (q *Queue) CloseOutput() { q.locked(func() { q.outputs-- }) }

// MarkDeleted refuses all further use, ahead of Store.Drop. It fails if the queue is in use or, without purge, not empty.
func (q *Queue) MarkDeleted(purge bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.checkDelete(q.inputs, purge); err != nil {
		return err
	}
	q.deleted = true
	return nil
}

// CheckDelete says what MarkDeleted without purge would, once that many input handles have been closed.
func (q *Queue) CheckDelete(closedInputs int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.checkDelete(max(q.inputs-closedInputs, 0), false)
}

func (q *Queue) checkDelete(inputs int, purge bool) error {
	if inputs+q.outputs+q.reserved+q.held > 0 {
		return reason.Errorf(reason.ObjectInUse,
			"queue %s is in use (%d input handles, %d output handles, %d uncommitted messages): stop its applications or its channel first",
			q.settings.Name, inputs, q.outputs, q.reserved+q.held)
	}
	if q.clearing != nil {
		return q.clearingError()
	}
	if q.index.length > 0 && !purge {
		return reason.Errorf(reason.QueueNotEmpty, "queue %s holds %s: get them, or add PURGE", q.settings.Name, mqtext.Count(q.index.length, "message"))
	}
	return nil
}

// ForceDelete refuses all further use, whoever has the queue open. It calls drop, on a new goroutine, once no put or get on the
// queue is uncommitted.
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

func (q *Queue) checkReadable() error {
	if q.deleted {
		return q.deletedError()
	}
	if q.settings.GetInhibited {
		return reason.Errorf(reason.GetInhibited, "gets from queue %[1]s are disabled: ALTER QLOCAL('%[1]s') GET(ENABLED)", q.settings.Name)
	}
	return nil
}

// insert adds a committed message. The caller holds mu, and wakes the waiters when its batch is in.
func (q *Queue) insert(e entry, notBefore, now int64) {
	size := q.countedSize(&e)
	q.bytes.stored += size
	// A live put has a reservation, and a replayed one has none.
	if q.reserved > 0 {
		q.endReservation(size)
		q.puts++
		q.activity.puts++
		q.lastPut = now
	}
	due := e.state.expiry()
	if q.poisoned(e.state) {
		due = 0 // It brought its backout count from another queue instance.
	}
	if e.state.has(delayed) {
		setKey(&q.notBefore, e.key, notBefore)
		due = min(due, notBefore)
	}
	q.index.insert(e, due)
	q.ids.add(&e)
	q.noteActivity()
	q.noteDue(due)
	if e.state.available() {
		q.noteArrival(&e)
	}
	q.checkIdle()
}

// remove deletes a message and frees its body. The caller holds mu.
func (q *Queue) remove(p position, now int64) {
	e := *q.index.at(p)
	q.bytes.stored -= q.countedSize(q.index.at(p))
	if e.state.has(held) {
		q.held--
		q.gets++
		q.activity.gets++
		q.lastGet = now
		if e.state.expiry() > now {
			q.stats.ended++
		}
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
	q.noteActivity()
	if q.index.length == 0 {
		q.waiters.saved = nil
	}
	q.checkFall()
	q.endGroupHold(e.key, true)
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
