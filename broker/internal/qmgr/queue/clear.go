package queue

import (
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Clear adds the removal of all of a queue's messages to a journal entry, and returns how many there are. It refuses while any
// put or get is uncommitted. by names the actor for the history.
//
// The entry drops the queue and creates it again under the same id, so its size does not depend on the depth. Puts go on, and
// are cleared too if they take effect first. Nothing can be held until the entry is applied, so no later entry names a message
// that is gone. The caller commits the entry or calls CancelClear.
func (q *Queue) Clear(to *journal.Entry, by Actor) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deleted {
		return 0, q.deletedError()
	}
	if q.clearing != nil {
		return 0, q.clearingError()
	}
	if n := q.held + q.reserved; n > 0 {
		return 0, reason.Errorf(reason.ObjectInUse,
			"queue %s has %d uncommitted messages: wait for them, or stop its applications or its channel", q.settings.Name, n)
	}
	q.clearing = &by
	to.Add(q.store.tag, appendOp(nil, opDrop, q.id))
	to.Add(q.store.tag, appendOp(nil, opCreate, q.id))
	return q.index.length, nil
}

func (q *Queue) clearingError() error {
	return reason.Errorf(reason.ObjectInUse, "queue %s is being cleared: try again", q.settings.Name)
}

// CancelClear undoes Clear after the journal has refused the entry.
func (q *Queue) CancelClear() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.clearing = nil
	q.waiters.wakeAll()
	q.checkIdle()
}

// drop applies opDrop. A queue that is being cleared stays, with its handles, for the opCreate that follows.
func (s *Store) drop(q *Queue) {
	q.mu.Lock()
	dropped, memory, by := q.index, q.memory, q.clearing
	if by != nil && q.index.length > 0 {
		q.gets, q.lastGet = q.gets+uint64(q.index.length), s.applyTime
	}
	q.index, q.ids, q.memory, q.perLevel = index{}, idIndexes{}, memoryBodies{}, [levels]int32{}
	q.bytes.stored = 0
	q.notBefore, q.postponed, q.losses, q.unsaved, q.clearing = nil, nil, nil, nil, nil
	q.noteActivity()
	q.checkFall()
	q.checkIdle()
	q.mu.Unlock()
	if by == nil {
		s.mu.Lock()
		delete(s.queues, q.id)
		s.mu.Unlock()
		if s.live.Load() && q.name() != "" { // A body queue has no name.
			by = &Actor{Part: "the deletion of the queue"}
		}
	}
	// All commits wait while an entry is applied, so a deep queue is released in the background. A checkpoint may then
	// keep a body that no message has, which recovery frees.
	const atOnce = 16 << 10
	if dropped.length > atOnce && s.opened.Load() {
		go q.releaseDropped(dropped, memory, by)
	} else {
		q.releaseDropped(dropped, memory, by)
	}
}

// releaseDropped releases the bodies of a dropped queue's messages. If by is nil, the history does not record them.
func (q *Queue) releaseDropped(dropped index, memory memoryBodies, by *Actor) {
	s, now := q.store, time.Now().UnixMicro()
	for i, c := range dropped.chunks {
		if by != nil {
			s.history.addRemovals(q, c.entries, *by, now)
		}
		for _, e := range c.entries {
			if e.state.has(inMemory) {
				s.memoryUsed.Add(-int64(len(memory.slots[e.body])))
			} else {
				s.journal.Release(journal.BodyRef(e.body))
			}
		}
		dropped.chunks[i] = nil
	}
}
