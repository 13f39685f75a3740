package queue

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/wake"
)

// DefaultMemoryLimit bounds the non-persistent messages kept in memory. The rest are kept in the journal.
const DefaultMemoryLimit = 64 << 20

// Store is the part of the journal that holds all local queues.
type Store struct {
	journal     *journal.Journal
	tag         journal.Tag
	memoryLimit int64
	memoryUsed  atomic.Int64
	serial      atomic.Uint64 // The last number given to a message or a queue.

	fullReads chan struct{} // A semaphore, with a slot for each search that reads all of a large message.

	opened     atomic.Bool  // The journal has been replayed.
	live       atomic.Bool  // EndRecovery has been called.
	due        atomic.Int64 // The earliest of the queues' deadlines.
	dueChanged wake.Signal
	history    history
	arrivals   arrivals
	active     activeQueues
	failures   unsavedFailures
	observer   atomic.Pointer[func(Event)]

	depthReport   atomic.Pointer[func(Crossing)]
	servedChanged atomic.Pointer[func(queue string)]

	mu     sync.RWMutex
	queues map[ID]*Queue

	// Only the journal's apply goroutine uses these.
	toWake    []*Queue // The queues that got messages from the group of entries being applied.
	applyTime int64
	salvaging bool
}

// NewStore registers a store with a journal that is not yet open. It remembers at least the given number of puts and removals.
func NewStore(j *journal.Journal, tag journal.Tag, memoryLimit int64, historySize int) *Store {
	s := &Store{journal: j, tag: tag, memoryLimit: memoryLimit, dueChanged: wake.NewSignal(), queues: make(map[ID]*Queue)}
	s.due.Store(never)
	s.fullReads = make(chan struct{}, maxFullReads)
	s.failures.noted = wake.NewSignal()
	s.history.blocks = make([]*[historyBlock]record, (historySize+historyBlock-1)/historyBlock)
	j.Register(tag, journalPart{s})
	return s
}

// JournalOpened says that the journal has been replayed. Afterwards a deep queue's bodies are released in the background.
func (s *Store) JournalOpened() { s.opened.Store(true) }

// EndRecovery must be called before any use. It treats every marked message as seen. Until then, the puts of non-persistent
// messages are skipped, since their removals are not in the journal.
func (s *Store) EndRecovery() {
	s.live.Store(true)
	for _, q := range s.all() {
		q.locked(func() {
			q.stats = statistics{since: time.Now(), peak: q.index.length}
			for _, e := range q.index.from(0, anyChunk) {
				if e.state.has(marked) {
					e.state |= seen
				}
			}
		})
	}
}

// Queue returns the queue with that id, or nil.
func (s *Store) Queue(id ID) *Queue {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.queues[id]
}

func (s *Store) all() []*Queue {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.queues))
}

// ensure returns the queue with that id, and makes it if need be. It exists already for the opCreate of a clear.
func (s *Store) ensure(id ID) *Queue {
	if q := s.Queue(id); q != nil {
		return q
	}
	q := &Queue{id: id, store: s, stats: statistics{since: time.Now()}}
	q.due.Store(never)
	q.activity.created = s.active.round.Load()
	q.readers.finished.L = &q.mu
	s.noteSerial(uint64(id))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues[id] = q
	return q
}

// noteSerial advances the counter in a replay. A live operation's number came from the counter, and changes nothing.
func (s *Store) noteSerial(serial uint64) {
	if serial > s.serial.Load() {
		s.serial.Store(serial)
	}
}
