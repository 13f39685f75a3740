package queue

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/storage/journal"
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

	fullReads chan struct{} // Has an element for each search that reads all of a large message.

	opened     atomic.Bool
	live       atomic.Bool
	due        atomic.Int64 // The earliest of the queues' deadlines.
	dueChanged chan struct{}
	history    history
	failures   unsavedFailures
	observer   atomic.Pointer[func(Event)]

	mu     sync.RWMutex
	queues map[ID]*Queue

	// Only the journal's apply goroutine uses these.
	toWake    []*Queue // Given messages by the group of entries being applied.
	applyTime int64
	salvaging bool
}

// NewStore registers a store with a journal that is not yet open. It remembers at least the given number of puts and removals.
func NewStore(j *journal.Journal, tag journal.Tag, memoryLimit int64, historySize int) *Store {
	s := &Store{journal: j, tag: tag, memoryLimit: memoryLimit, dueChanged: make(chan struct{}, 1), queues: make(map[ID]*Queue)}
	s.due.Store(never)
	s.fullReads = make(chan struct{}, maxFullReads)
	s.failures.noted = make(chan struct{}, 1)
	s.history.blocks = make([]*[historyBlock]record, (historySize+historyBlock-1)/historyBlock)
	j.Register(tag, journalPart{s})
	return s
}

// EndRecovery comes before any use. Until then, non-persistent puts are passed over, since their removals are not
// journaled. It takes every marked message as seen.
func (s *Store) EndRecovery() {
	s.live.Store(true)
	for _, q := range s.all() {
		q.locked(func() {
			for p := range q.index.from(0, anyChunk) {
				if e := q.index.at(p); e.state.has(marked) {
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

func (s *Store) create(id ID) *Queue {
	if cleared := s.Queue(id); cleared != nil {
		return cleared
	}
	q := &Queue{id: id, store: s}
	q.due.Store(never)
	s.noteSerial(uint64(id))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues[id] = q
	return q
}

// noteSerial matters only in replay: a live operation's number came from the counter.
func (s *Store) noteSerial(serial uint64) {
	if serial > s.serial.Load() {
		s.serial.Store(serial)
	}
}
