package queue

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/wake"
)

// unsavedFailures lists the queues whose backout counts are ahead of the journal.
type unsavedFailures struct {
	noted  wake.Signal
	saving sync.Mutex // It is held until a save is applied, so that no failure is written twice.

	mu     sync.Mutex
	queues map[*Queue]bool
}

func (f *unsavedFailures) note(q *Queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	setKey(&f.queues, q, true)
	f.noted.Notify()
}

// KeepFailuresSaved calls SaveFailures after each failure, until ctx ends.
func (s *Store) KeepFailuresSaved(ctx context.Context) {
	for s.failures.noted.Wait(ctx) {
		s.SaveFailures()
	}
}

// SaveFailures returns when the failures that have been counted are on disk, or the journal has refused them.
func (s *Store) SaveFailures() {
	s.failures.saving.Lock()
	defer s.failures.saving.Unlock()
	s.failures.mu.Lock()
	queues := s.failures.queues
	s.failures.queues = nil
	s.failures.mu.Unlock()
	var entry journal.Entry
	for q := range queues {
		var keys []byte
		q.locked(func() {
			for key, times := range q.unsaved {
				for range times {
					keys = binary.AppendUvarint(keys, uint64(key))
				}
			}
		})
		s.addCount(&entry, q, +1, keys)
	}
	if !entry.Empty() {
		_ = s.journal.Commit(&entry) // The counts stay in memory, and are saved with their queue's next failure.
	}
}

func (s *Store) addCount(to *journal.Entry, q *Queue, delta int64, keys []byte) {
	if len(keys) > 0 {
		to.Add(s.tag, append(binary.AppendVarint(appendOp(nil, opCount, q.id), delta), keys...))
	}
}

// applyCount applies opCount to one message. A failure that is in q.unsaved is counted already. The caller holds mu.
func (q *Queue) applyCount(e *entry, delta int, marking bool) {
	switch {
	case marking:
		e.state = e.state.mark()
	case delta < 0:
		e.state = e.state.addCount(delta) &^ marked
	case q.unsaved[e.key] > 1:
		q.unsaved[e.key]--
	case q.unsaved[e.key] == 1:
		delete(q.unsaved, e.key)
	default:
		e.state = e.state.addCount(delta)
	}
}
