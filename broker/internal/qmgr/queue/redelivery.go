package queue

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

// A message that comes back from an application has two facts. "It may have been seen" makes it redelivered, and is on
// disk before the application has it. "It has failed so many times" counts towards BOTHRESH, and needs evidence.
//
// A consumer that is lost with several messages leaves no evidence against any one of them. They become suspects, which
// are handed out one at a time, so that the next loss does tell. A restart forgets who is a suspect.

// releaseCause says why a hold on a message that was handed out is released.
type releaseCause uint8

const (
	notDelivered releaseCause = iota // No application has had the message.
	interrupted                      // One may have, and nothing is known against the message.
	failed
	lostAmongOthers
	lostAlone
)

// HandedOut returns the hold of a message that is marked, and goes to an application. A plain release then leaves the
// message redelivered, and counts no failure.
func (h Hold) HandedOut() Hold {
	h.cause = interrupted
	return h
}

// Unseen returns the hold of a message that did not reach the application after all. Its release changes nothing.
func (h Hold) Unseen() Hold {
	h.cause = notDelivered
	return h
}

// Failed returns the hold of a message that the application has backed out. Its release counts a failure.
func (h Hold) Failed() Hold { return h.withCause(failed) }

// Lost returns the hold of a message whose consumer has vanished. Its release makes the message a suspect, and counts
// a failure if the consumer held it alone.
func (h Hold) Lost(alone bool) Hold {
	if alone {
		return h.withCause(lostAlone)
	}
	return h.withCause(lostAmongOthers)
}

func (h Hold) withCause(cause releaseCause) Hold {
	if h.cause != notDelivered {
		h.cause = cause
	}
	return h
}

// InWholeGroup returns the hold of a message that can only be had with the rest of its group, and so shares its blame.
func (h Hold) InWholeGroup() Hold {
	h.wholeGroup = true
	return h
}

// Losses counts the consumers that were lost with the message since the start. Above zero, it is a suspect.
func (h Hold) Losses() int { return int(h.losses) }

// Patience is how long a consumer is left with a suspect that has so many losses. It may need several messages before
// it settles any, so after that it gets more. Each further loss makes the wait four times as long.
func Patience(losses int) time.Duration { return time.Second << (2 * (min(losses, 8) - 1)) }

// ReleaseFailed releases messages that an application has backed out.
func ReleaseFailed(holds []Hold) {
	markFailed(holds)
	ReleaseAll(holds)
}

// ReleaseLost releases all the messages of a consumer that has vanished.
func ReleaseLost(holds []Hold) {
	markLost(holds)
	ReleaseAll(holds)
}

func markFailed(holds []Hold) {
	for i := range holds {
		holds[i] = holds[i].Failed()
	}
}

// markLost blames the only message. Failing that, it blames a suspect that was the only one from its queue, since a
// consumer may need other queues' messages to deal with it.
func markLost(holds []Hold) {
	sortByQueue(holds)
	for _, run := range byQueue(holds) {
		single := len(run) == 1 || !slices.ContainsFunc(run, func(h Hold) bool { return !h.wholeGroup })
		for i, h := range run {
			run[i] = h.Lost(single && (len(run) == len(holds) || h.losses > 0))
		}
	}
}

// noteRelease records what a release says about the message at p. The caller holds mu.
func (q *Queue) noteRelease(p position, cause releaseCause) {
	if cause == notDelivered {
		return
	}
	entry := q.index.at(p)
	entry.state |= seen
	if cause == lostAmongOthers || cause == lostAlone {
		if q.losses == nil {
			q.losses = make(map[Key]uint8)
		}
		q.losses[entry.key] = min(q.losses[entry.key], math.MaxUint8-1) + 1
	}
	if cause != failed && cause != lostAlone || entry.state.count() >= maxCount-1 {
		return
	}
	// The message keeps its place in line, so the count cannot wait for the disk.
	entry.state = entry.state.addCount(+1)
	if entry.state.has(persistent) {
		if q.unsaved == nil {
			q.unsaved = make(map[Key]int)
		}
		q.unsaved[entry.key]++
		q.store.failures.note(q)
	}
}

// MarkForDelivery adds to an entry what must be on disk before held messages go to an application.
func (s *Store) MarkForDelivery(to *journal.Entry, holds []Hold) {
	for q, run := range byQueue(holds) {
		var keys []byte
		for _, h := range run {
			if h.Persistent() && !h.state.has(marked) {
				keys = binary.AppendUvarint(keys, uint64(h.key))
			}
		}
		if len(keys) > 0 {
			s.addCount(to, q, +1, append([]byte{markingKey}, keys...))
		}
	}
}

// UnmarkUnseen takes the mark off the messages that no application has had. It is for shutdown, when nothing is delivered.
func (s *Store) UnmarkUnseen(to *journal.Entry) {
	for _, q := range s.all() {
		var keys []byte
		q.mu.Lock()
		for p := range q.index.from(0, anyChunk) {
			if e := q.index.at(p); e.state.has(marked) && e.state.has(persistent) && !e.state.has(held|seen) && !q.deleted {
				keys = binary.AppendUvarint(keys, uint64(e.key))
			}
		}
		q.mu.Unlock()
		s.addCount(to, q, -1, keys)
	}
}

func (s *Store) addCount(to *journal.Entry, q *Queue, delta int64, keys []byte) {
	if len(keys) > 0 {
		to.Add(s.tag, append(binary.AppendVarint(appendOp(nil, opCount, q.id), delta), keys...))
	}
}

// applyCount applies opCount to one message. The caller holds mu.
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
