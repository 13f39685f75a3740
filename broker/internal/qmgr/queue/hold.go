package queue

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Hold is a claim on one message: nobody else sees it. Its owner ends it exactly once,
// by Release or by committing Changes that remove it.
type Hold struct {
	queue *Queue
	key   Key
	state state
	body  body

	// These are what the history records if the message is removed.
	messageHash, correlationHash uint32
	actor                        actorIndex
	action                       Action

	putSecond  uint32
	cause      releaseCause
	losses     uint8
	wholeGroup bool
}

// body is where an encoded message is: in memory, or else in the journal.
type body struct {
	memory []byte
	stored journal.BodyRef
}

func (h Hold) Key() Key { return h.key }

// Persistent reports whether the message is stored, and so survives a restart.
func (h Hold) Persistent() bool { return h.state.has(persistent) }

func (h Hold) Expired() bool { return h.state.expiry() <= time.Now().UnixMilli() }

// ReportsDelivery says, without loading the message, that getting it here calls for a report.
func (h Hold) ReportsDelivery() bool { return h.state.has(reportsDelivery) }

// ReportsExpiry says, without loading the message, that its expiry calls for a report.
func (h Hold) ReportsExpiry() bool { return h.state.has(reportsExpiry) }

func (h Hold) Load() (*message.Message, error) { return h.queue.store.load(h.body, h.state) }

func (h Hold) Release() { ReleaseAll([]Hold{h}) }

// ReleaseAll returns messages to their places. Those of one queue reappear together, and so keep their order.
// It may reorder the slice.
func ReleaseAll(holds []Hold) {
	sortByQueue(holds)
	for q, run := range byQueue(holds) {
		q.mu.Lock()
		for _, h := range run {
			q.release(h.key, h.cause)
		}
		q.wakeLine()
		q.mu.Unlock()
	}
}

func sortByQueue(holds []Hold) {
	slices.SortStableFunc(holds, func(a, b Hold) int { return cmp.Compare(a.queue.id, b.queue.id) })
}

// byQueue yields the runs of holds that share a queue.
func byQueue(holds []Hold) iter.Seq2[*Queue, []Hold] {
	return func(yield func(*Queue, []Hold) bool) {
		for len(holds) > 0 {
			n := 1
			for n < len(holds) && holds[n].queue == holds[0].queue {
				n++
			}
			if !yield(holds[0].queue, holds[:n]) {
				return
			}
			holds = holds[n:]
		}
	}
}

func (q *Queue) release(key Key, cause releaseCause) {
	q.noteReturn(q.index.at(q.endHold(key, cause)))
	q.endGroupHold(key, false)
}

// endHold makes a held message available, and tells nobody. The caller holds mu.
func (q *Queue) endHold(key Key, cause releaseCause) position {
	p, found := q.index.find(key)
	if !found || !q.index.at(p).state.has(held) {
		panic(fmt.Sprintf("queue %s: message %#x released but not held", q.settings.Name, key))
	}
	e := q.index.at(p)
	q.noteRelease(e, cause)
	q.index.setState(p, e.state&^held)
	q.held--
	q.checkIdle()
	// The sweep skips held messages, so this one's deadline has to be recorded again.
	due := q.dueTime(e)
	c := q.index.chunks[p.chunk]
	c.due = min(c.due, due)
	q.noteDue(due)
	return p
}

// hold claims the message at p. The caller holds mu.
func (q *Queue) hold(p position) Hold {
	e := q.index.at(p)
	q.index.setState(p, e.state&^parked|held)
	q.held++
	return Hold{queue: q, key: e.key, state: e.state, body: q.bodyOf(e), putSecond: e.putSecond, messageHash: e.messageHash, correlationHash: e.correlationHash, losses: q.losses[e.key]}
}

func (q *Queue) bodyOf(e *entry) body {
	if e.state.has(inMemory) {
		return body{memory: q.memory.slots[e.body]}
	}
	return body{stored: journal.BodyRef(e.body)}
}

// Claim holds the message with that key, if it is there and nobody holds it.
func (q *Queue) Claim(key Key) (Hold, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.claim(key)
}

func (q *Queue) claim(key Key) (Hold, bool) {
	p, found := q.index.find(key)
	if !found || q.deleted || q.clearing != nil || q.index.at(p).state.has(held) {
		return Hold{}, false
	}
	return q.hold(p), true
}

// ClaimAgain holds again those of the released messages that are still there, and that nobody else has taken.
func ClaimAgain(released []Hold) (holds []Hold) {
	for _, h := range released {
		if again, free := h.queue.Claim(h.key); free {
			holds = append(holds, again)
		}
	}
	return holds
}

// ClaimAfter holds up to limit messages whose keys are above after. It includes those that no consumer could take at present
// because they are delayed or gets are disabled, but not expired or poison messages.
func (q *Queue) ClaimAfter(after Key, limit int) []Hold {
	now := time.Now().UnixMilli()
	q.mu.Lock()
	defer q.mu.Unlock()
	var holds []Hold
	for p, e := range q.index.from(after+1, anyChunk) {
		if q.deleted || q.clearing != nil || len(holds) == limit {
			break
		}
		if !e.state.has(held) && e.state.expiry() > now && !q.poisoned(e.state) {
			holds = append(holds, q.hold(p))
		}
	}
	return holds
}

func (s *Store) load(b body, st state) (*message.Message, error) {
	encoded := b.memory
	if encoded == nil {
		var err error
		if encoded, err = s.journal.Read(b.stored); err != nil {
			return nil, unreadable(err)
		}
	}
	loaded, err := message.Decode(encoded)
	if err != nil {
		return nil, unreadable(err)
	}
	st.setCounts(loaded)
	return loaded, nil
}

func unreadable(err error) error {
	return reason.Errorf(reason.ObjectDamaged, "cannot read a message: %v", err)
}
