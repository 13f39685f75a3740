package queue

import (
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Clear adds the removal of all of a queue's messages to a journal entry, and returns how many there are. It refuses
// while any put or get is uncommitted. By is for the history.
//
// The entry drops the queue and creates it again under the same id, so its size does not depend on the depth. Puts go
// on, and are cleared too if they take effect first. Nothing can be held until then, so no later entry names a message
// that is gone. The caller commits the entry or calls CancelClear.
func (q *Queue) Clear(to *journal.Entry, by string) (int, error) {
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

// CancelClear follows the journal's refusal of the entry.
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
	gone := droppedMessages{queue: q, index: q.index, memory: q.memory, by: q.clearing}
	if gone.by != nil && q.index.length > 0 {
		q.gets, q.lastGet = q.gets+uint64(q.index.length), s.applyTime
	}
	q.index, q.ids, q.memory, q.perLevel = index{}, idIndexes{}, memoryBodies{}, [levels]int32{}
	q.notBefore, q.postponed, q.losses, q.unsaved, q.clearing = nil, nil, nil, nil, nil
	q.checkIdle()
	q.mu.Unlock()
	if gone.by == nil {
		s.mu.Lock()
		delete(s.queues, q.id)
		s.mu.Unlock()
	}
	// All commits wait while an entry is applied. A checkpoint may keep a body that no message has; recovery lets it go.
	const atOnce = 16 << 10
	if gone.index.length > atOnce && s.opened.Load() {
		go gone.release()
	} else {
		gone.release()
	}
}

// JournalOpened says that the journal has been replayed. From then on, a deep queue's bodies are released in the background.
func (s *Store) JournalOpened() { s.opened.Store(true) }

// droppedMessages is the messages that a queue had.
type droppedMessages struct {
	queue  *Queue
	index  index
	memory memoryBodies
	by     *string // Nil keeps them out of the history.
}

func (d *droppedMessages) release() {
	s, now := d.queue.store, time.Now().UnixMicro()
	for i, c := range d.index.chunks {
		if d.by != nil {
			s.history.addRemovals(d.queue, c.entries, d.by, now)
		}
		for _, e := range c.entries {
			if e.state.has(inMemory) {
				s.memoryUsed.Add(-int64(len(d.memory.slots[e.body])))
			} else {
				s.journal.Release(journal.BodyRef(e.body))
			}
		}
		d.index.chunks[i] = nil
	}
}

func (h *history) addRemovals(q *Queue, entries []entry, by *string, micro int64) {
	if len(h.blocks) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range entries {
		*h.at(h.written) = record{key: e.key, micro: micro, queue: q, by: by, hash: e.messageHash, action: Removed}
		h.written++
	}
}
