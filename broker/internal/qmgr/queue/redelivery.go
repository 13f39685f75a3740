package queue

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Two facts are kept about a message that comes back from an application. "It may have been seen" makes it redelivered, and is
// on disk before the application has the message: this is the mark. "It has failed so many times" counts towards BOTHRESH, and
// needs evidence against that message.
//
// A consumer that is lost with several messages leaves no evidence against any one of them. They become suspects, which are
// handed out one at a time, so that the next loss shows which one is at fault. A restart forgets the suspects.

type releaseCause uint8

const (
	notDelivered    releaseCause = iota // No application has had the message.
	interrupted                         // An application may have had it, and nothing is known against it.
	failed                              // The application backed it out.
	lostAmongOthers                     // The consumer vanished while it held other messages too.
	lostAlone                           // The consumer vanished while it held only this one.
)

// HandedOut returns the hold of a message that is marked, and goes to an application. A plain release then leaves the
// message redelivered, and counts no failure. A message that is taken with its whole group shares the group's blame.
func (h Hold) HandedOut(wholeGroup bool) Hold {
	h.cause, h.wholeGroup = interrupted, wholeGroup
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

// Losses counts the consumers that were lost with the message since the start. Above zero, the message is a suspect.
func (h Hold) Losses() int { return int(h.losses) }

// SuspectWait is how long a consumer is left alone with a suspect that has this many losses. After that it gets more messages,
// since it may need several before it settles any. Each further loss makes the wait four times as long.
func SuspectWait(losses int) time.Duration { return time.Second << (2 * (min(losses, 8) - 1)) }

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

// markLost blames a message if it is the consumer's only one. It also blames a suspect that is the only one from its queue,
// since a consumer may need messages of other queues to deal with it. A whole group counts as one message.
func markLost(holds []Hold) {
	sortByQueue(holds)
	for _, run := range byQueue(holds) {
		single := len(run) == 1 || !slices.ContainsFunc(run, func(h Hold) bool { return !h.wholeGroup })
		for i, h := range run {
			run[i] = h.Lost(single && (len(run) == len(holds) || h.losses > 0))
		}
	}
}

// noteRelease records what a release says about a message. The caller holds mu.
func (q *Queue) noteRelease(e *entry, cause releaseCause) {
	if cause == notDelivered {
		return
	}
	e.state |= seen
	q.stats.ended++
	if cause == lostAmongOthers || cause == lostAlone {
		setKey(&q.losses, e.key, min(q.losses[e.key], math.MaxUint8-1)+1)
	}
	if cause != failed && cause != lostAlone || e.state.count() >= maxCount-1 {
		return
	}
	// The message keeps its place in line, so the count changes at once and is saved afterwards.
	e.state = e.state.addCount(+1)
	if e.state.has(persistent) {
		setKey(&q.unsaved, e.key, q.unsaved[e.key]+1)
		q.store.failures.note(q)
	}
}

// MarkForDelivery adds to an entry the marks that must be on disk before held messages go to an application.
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

// UnmarkUnseen takes the mark off the messages that no application has had. Call it at shutdown, after the last delivery.
func (s *Store) UnmarkUnseen(to *journal.Entry) {
	for _, q := range s.all() {
		var keys []byte
		q.mu.Lock()
		for _, e := range q.index.from(0, anyChunk) {
			if e.state.has(marked) && e.state.has(persistent) && !e.state.has(held|seen) && !q.deleted {
				keys = binary.AppendUvarint(keys, uint64(e.key))
			}
		}
		q.mu.Unlock()
		s.addCount(to, q, -1, keys)
	}
}
