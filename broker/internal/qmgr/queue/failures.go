package queue

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

// unsavedFailures lists the queues that have counted failures which the journal lacks.
type unsavedFailures struct {
	noted  chan struct{}
	saving sync.Mutex // Held until a save is applied, so that no failure is written twice.

	mu     sync.Mutex
	queues map[*Queue]bool
}

func (f *unsavedFailures) note(q *Queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queues == nil {
		f.queues = make(map[*Queue]bool)
	}
	f.queues[q] = true
	select {
	case f.noted <- struct{}{}:
	default:
	}
}

func (f *unsavedFailures) take() map[*Queue]bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	queues := f.queues
	f.queues = nil
	return queues
}

// KeepFailuresSaved calls SaveFailures after each failure, until ctx ends.
func (s *Store) KeepFailuresSaved(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.failures.noted:
			s.SaveFailures()
		}
	}
}

// SaveFailures returns when the failures that have been counted are on disk, or the journal has refused them.
func (s *Store) SaveFailures() {
	s.failures.saving.Lock()
	defer s.failures.saving.Unlock()
	var entry journal.Entry
	for q := range s.failures.take() {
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
		_ = s.journal.Commit(&entry) // The counts hold in memory, and go with their queue's next failure.
	}
}
