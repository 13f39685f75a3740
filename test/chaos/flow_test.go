//go:build chaos && linux

package chaos

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// outcome is the result of a put or a get, as its client knows it.
type outcome uint8

const (
	unknown outcome = iota
	committed
	notCommitted
)

// messageState is what became of a message at one of its destinations.
type messageState struct {
	seen, taken, maybeTaken bool
	dead, backedOut         bool  // It was taken from a dead-letter queue, or from a backout queue.
	late                    bool  // It may have been committed after later ones.
	failures                uint8 // An upper bound on the failures that its consumers caused. Each is noted before it happens.
	seenUnmarked            bool
	seenBy                  *consumer // With seenAt, the latest sighting.
	seenAt                  int64     // In Unix nanoseconds.
}

func (s *messageState) isGone() bool { return s.taken || s.dead || s.backedOut }

func (s *messageState) hasArrived() bool { return s.seen || s.dead || s.backedOut }

func (s *messageState) noteFailure() { s.failures = min(s.failures, math.MaxUint8-1) + 1 }

// flow is the messages of one producer, numbered from zero.
type flow struct {
	id      int
	name    string
	ordered bool
	atomic  bool // Each batch is one unit of work.
	checker *checker

	mu           sync.Mutex
	puts         []outcome
	units        [][2]int    // The first and count of each batch that must arrive whole or not at all.
	firsts       []int       // The first number of each batch.
	times        []time.Time // When each batch was begun.
	targets      map[string]*target
	acknowledged int64
}

// target is a destination that must get every message of a flow.
type target struct {
	states []messageState
	// arrived counts the messages that were seen, dead-lettered or moved to a backout queue.
	arrived      int64
	lastDelivery time.Time
	next         [priorities]int // For each priority, one past the highest number seen.
}

// begin numbers some new messages, and returns the first.
func (f *flow) begin(count int) (first int, contents []content) {
	f.mu.Lock()
	first, f.puts = len(f.puts), append(f.puts, make([]outcome, count)...)
	f.firsts, f.times = append(f.firsts, first), append(f.times, time.Now())
	for _, p := range f.targets {
		p.states = append(p.states, make([]messageState, count)...)
	}
	f.mu.Unlock()
	for i := range count {
		contents = append(contents, f.content(first+i))
	}
	return first, contents
}

// notePut records the outcome of each message of a batch.
func (f *flow) notePut(first int, outcomes []outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if outcomes[0] == unknown && f.atomic {
		f.units = append(f.units, [2]int{first, len(outcomes)})
	}
	copy(f.puts[first:], outcomes)
	for _, o := range outcomes {
		if o == committed {
			f.acknowledged++
		}
	}
}

// mayCommitLate exempts unanswered sends from the check of order. A full queue may have refused them while it took later
// ones. When they are sent again, they rightly come after those.
func (f *flow) mayCommitLate(first int, outcomes []outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.targets {
		for i, o := range outcomes {
			if o == unknown {
				p.states[first+i].late = true
			}
		}
	}
}

// begun counts the messages that have a number.
func (f *flow) begun() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.puts)
}

// notReached returns the destinations that have seen no message from that number on, with the time of their last delivery.
func (f *flow) notReached(number int) map[string]time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	destinations := map[string]time.Time{}
	for name, p := range f.targets {
		if slices.Max(p.next[:]) <= number {
			destinations[name] = p.lastDelivery
		}
	}
	return destinations
}

func (f *flow) count() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.acknowledged
}

// backlog counts the acknowledged messages that some destination has yet to see.
func (f *flow) backlog() (most int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.targets {
		most = max(most, f.acknowledged-p.arrived)
	}
	return most
}

// noteUnseenFailure allows one more failure for every message of a destination. Its consumer has given up on a queue
// manager, and cannot know which message was on its way.
func (h *harness) noteUnseenFailure(destination string) {
	h.checker.count("consumers lost with no message in hand")
	for _, f := range h.flows {
		if p := f.targets[destination]; p != nil {
			f.mu.Lock()
			for i := range p.states {
				p.states[i].noteFailure()
			}
			f.mu.Unlock()
		}
	}
}

// messageRef identifies one message of a flow at one destination.
type messageRef struct {
	flow   *flow
	target *target
	number int
	name   string
	poison bool
}

func (s messageRef) String() string {
	return fmt.Sprintf("message %d of %s at %s", s.number, s.flow.name, s.name)
}

func (f *flow) ref(p *target, number int, at string) messageRef {
	return messageRef{f, p, number, at, isPoison(number)}
}

// identify checks that a message is intact, and has come to where it belongs.
func (h *harness) identify(got content, destination, at string) (s messageRef, ok bool) {
	if body := got.body; len(body) >= 5 && int(body[0]) < len(h.flows) {
		f := h.flows[body[0]]
		s = f.ref(f.targets[destination], int(binary.BigEndian.Uint32(body[1:])), at)
		f.mu.Lock()
		ok = s.target != nil && s.number < len(f.puts)
		f.mu.Unlock()
	}
	if ok {
		sent := s.flow.content(s.number)
		ok = bytes.Equal(got.body, sent.body) && got.priority == sent.priority && got.label == sent.label
	}
	if !ok {
		h.checker.fail("garbled: %s has what nobody sent there: priority %d, label %q, %d bytes: %.20x", at, got.priority, got.label, len(got.body), got.body)
	}
	return s, ok
}

// delivery is what a consumer receives along with a message.
type delivery struct {
	priority    int
	redelivered bool
	failures    int // The fewest that the queue manager can have counted.
	follows     int // The highest number of its priority so far on this connection.
	by          *consumer
	asked       time.Time // When its connection or its get began.
}

// mayPrecede reports that the delivery can have been sent before the latest sighting. A consumer may still be reading what
// it was sent when its queue manager has ended its link, and given those messages to another consumer.
func (d delivery) mayPrecede(state *messageState) bool {
	return state.seen && d.by != state.seenBy && d.asked.UnixNano() < state.seenAt
}

// note checks a delivery. A repeated one must be marked as redelivered, and only a consumer's failure may have been counted.
func (s messageRef) note(d delivery) {
	s.flow.mu.Lock()
	defer s.flow.mu.Unlock()
	p, state := s.target, &s.target.states[s.number]
	mayPrecede := d.mayPrecede(state)
	switch {
	case mayPrecede && (d.redelivered && state.isGone() || !d.redelivered && !state.seenUnmarked):
		// At most one delivery is unmarked, and noteGet finds a second removal.
		s.flow.checker.count("deliveries read after their redelivery")
	case state.isGone():
		s.flow.checker.fail("doubled: %v was taken before (%+v)", s, *state)
	case state.seen && !d.redelivered:
		s.flow.checker.fail("doubled: %v was seen before, and is not marked so (%+v)", s, *state)
	case d.failures > int(state.failures):
		s.flow.checker.fail("overcounted: %v has a count of %d, and its consumers have failed at most %d times", s, d.failures, state.failures)
	}
	later := d.follows
	if s.poison {
		later = 0 // A consumer that releases it has later ones already.
	}
	if !state.hasArrived() {
		p.arrived++
		later, p.next[d.priority] = p.next[d.priority]-1, max(p.next[d.priority], s.number+1)
	}
	if s.flow.ordered && s.number < later && !state.late {
		s.flow.checker.fail("out of order: %v comes after message %d of its priority (%+v)", s, later, *state)
	}
	state.seen, state.maybeTaken, p.lastDelivery = true, state.maybeTaken && mayPrecede, time.Now()
	state.seenUnmarked, state.seenBy, state.seenAt = state.seenUnmarked || !d.redelivered, d.by, p.lastDelivery.UnixNano()
}

// noteFailure must come before the consumer fails, since another may get the message at once.
func (s messageRef) noteFailure() {
	s.flow.mu.Lock()
	defer s.flow.mu.Unlock()
	s.target.states[s.number].noteFailure()
}

func (s messageRef) failures() int {
	s.flow.mu.Lock()
	defer s.flow.mu.Unlock()
	return int(s.target.states[s.number].failures)
}

// noteGet records the answer to a consumer's request to remove the message.
func (s messageRef) noteGet(o outcome) {
	s.flow.mu.Lock()
	defer s.flow.mu.Unlock()
	state := &s.target.states[s.number]
	if o == committed && state.isGone() {
		s.flow.checker.fail("doubled: %v was taken twice (%+v)", s, *state)
	}
	state.taken, state.maybeTaken = state.taken || o == committed, state.maybeTaken || o == unknown
}

// noteMoved notes that the message was taken from a dead-letter queue, or else from a backout queue.
func (s messageRef) noteMoved(dead bool) {
	s.flow.mu.Lock()
	defer s.flow.mu.Unlock()
	state := &s.target.states[s.number]
	if state.isGone() {
		s.flow.checker.fail("doubled: %v was taken before (%+v)", s, *state)
	}
	if !state.hasArrived() {
		s.target.arrived++
	}
	state.dead, state.backedOut = dead, !dead
}

func (f *flow) putTime(number int) time.Time {
	next, _ := slices.BinarySearch(f.firsts, number+1)
	return f.times[next-1]
}

// audit runs once the queues are empty and the clients have stopped. Its findings have the time of the put.
// No consumer asks to remove a poison message, so one that was not moved to a backout queue is lost.
func (f *flow) audit() {
	for name, p := range f.targets {
		for _, unit := range f.units {
			states := p.states[unit[0]:][:unit[1]]
			if slices.ContainsFunc(states, func(other messageState) bool { return other.hasArrived() != states[0].hasArrived() }) {
				f.checker.failAt(f.putTime(unit[0]), "torn: only a part of the unit that begins with %v has arrived", f.ref(p, unit[0], name))
			}
		}
		for number, state := range p.states {
			switch s, put := f.ref(p, number, name), f.puts[number]; {
			case put == notCommitted && state.hasArrived():
				f.checker.failAt(f.putTime(number), "revived: %v was rolled back or refused", s)
			case (put == committed || state.seen) && !state.isGone() && !state.maybeTaken:
				f.checker.failAt(f.putTime(number), "lost: %v is gone, and nobody took it (%+v)", s, state)
			}
		}
	}
}

func (f *flow) String() string {
	var puts [3]int
	dead, backedOut, unsure := 0, 0, 0
	for _, put := range f.puts {
		puts[put]++
	}
	for _, p := range f.targets {
		for _, state := range p.states {
			switch {
			case state.dead:
				dead++
			case state.backedOut:
				backedOut++
			case state.maybeTaken && !state.taken:
				unsure++
			}
		}
	}
	return fmt.Sprintf("%s: %d acknowledged, %d rolled back or refused, %d unanswered; %d gets unanswered; %d dead letters; %d on backout queues",
		f.name, puts[committed], puts[notCommitted], puts[unknown], unsure, dead, backedOut)
}
