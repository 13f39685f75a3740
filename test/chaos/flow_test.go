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

// outcome is what a client was told of a put or a get.
type outcome uint8

const (
	unknown outcome = iota
	done
	undone
)

// fate is what became of a message at one of its destinations.
type fate struct {
	seen, taken, maybeTaken bool
	dead, backedOut         bool  // It was taken from a dead-letter queue, or from a backout queue.
	late                    bool  // It may have been committed after later ones.
	failures                uint8 // The most that its consumers can have caused. Each is noted before it is caused.
}

func (f *fate) isGone() bool { return f.taken || f.dead || f.backedOut }

func (f *fate) hasArrived() bool { return f.seen || f.dead || f.backedOut }

func (f *fate) noteFailure() { f.failures = min(f.failures, math.MaxUint8-1) + 1 }

// flow is the messages of one producer, numbered from zero.
type flow struct {
	id      int
	name    string
	ordered bool
	atomic  bool // Each batch is one unit of work.
	verdict *verdict

	mu           sync.Mutex
	puts         []outcome
	units        [][2]int    // The first and count of each batch that must arrive whole or not at all.
	firsts       []int       // The first number of each batch,
	times        []time.Time // and when it was begun.
	places       map[string]*place
	acknowledged int64
}

// place is a destination that must get every message of a flow.
type place struct {
	fates []fate
	// arrived counts those that were seen or set aside.
	arrived      int64
	lastDelivery time.Time
	next         [priorities]int // One past the latest seen.
}

// begin numbers some new messages, and returns the first.
func (f *flow) begin(count int) (first int, parcels []parcel) {
	f.mu.Lock()
	first, f.puts = len(f.puts), append(f.puts, make([]outcome, count)...)
	f.firsts, f.times = append(f.firsts, first), append(f.times, time.Now())
	for _, p := range f.places {
		p.fates = append(p.fates, make([]fate, count)...)
	}
	f.mu.Unlock()
	for i := range count {
		parcels = append(parcels, f.parcel(first+i))
	}
	return first, parcels
}

// told has an outcome for each message of a batch.
func (f *flow) told(first int, outcomes []outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if outcomes[0] == unknown && f.atomic {
		f.units = append(f.units, [2]int{first, len(outcomes)})
	}
	copy(f.puts[first:], outcomes)
	for _, o := range outcomes {
		if o == done {
			f.acknowledged++
		}
	}
}

// mayCommitLate is for unanswered sends that a full queue may have refused while it took later ones. Sent again, they
// rightly come after those.
func (f *flow) mayCommitLate(first int, outcomes []outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.places {
		for i, o := range outcomes {
			if o == unknown {
				p.fates[first+i].late = true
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

// lacking gives the destinations that have seen no message from that number on, with the time of their last delivery.
func (f *flow) lacking(number int) map[string]time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	destinations := map[string]time.Time{}
	for name, p := range f.places {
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
	for _, p := range f.places {
		most = max(most, f.acknowledged-p.arrived)
	}
	return most
}

// noteUnseenFailure is for a consumer that gives up on a queue manager, and cannot know what was on its way to it.
func (w *world) noteUnseenFailure(destination string) {
	w.verdict.count("consumers lost with no message in hand")
	for _, f := range w.flows {
		if p := f.places[destination]; p != nil {
			f.mu.Lock()
			for i := range p.fates {
				p.fates[i].noteFailure()
			}
			f.mu.Unlock()
		}
	}
}

// sighting is a message in a consumer's hands.
type sighting struct {
	flow   *flow
	place  *place
	number int
	name   string
	poison bool
}

func (s sighting) String() string {
	return fmt.Sprintf("message %d of %s at %s", s.number, s.flow.name, s.name)
}

func (f *flow) sighting(p *place, number int, at string) sighting {
	return sighting{f, p, number, at, isPoison(number)}
}

// identify checks that a message is intact, and has come to where it belongs.
func (w *world) identify(got parcel, destination, at string) (s sighting, ok bool) {
	if body := got.body; len(body) >= 5 && int(body[0]) < len(w.flows) {
		f := w.flows[body[0]]
		s = f.sighting(f.places[destination], int(binary.BigEndian.Uint32(body[1:])), at)
		f.mu.Lock()
		ok = s.place != nil && s.number < len(f.puts)
		f.mu.Unlock()
	}
	if ok {
		sent := s.flow.parcel(s.number)
		ok = bytes.Equal(got.body, sent.body) && got.priority == sent.priority && got.label == sent.label
	}
	if !ok {
		w.verdict.fail("garbled: %s has what nobody sent there: priority %d, label %q, %d bytes: %.20x", at, got.priority, got.label, len(got.body), got.body)
	}
	return s, ok
}

// delivery is what a consumer is told with a message.
type delivery struct {
	priority    int
	redelivered bool
	failures    int // The fewest that the queue manager can have counted.
	follows     int // The highest number of its priority so far on this connection.
}

// note judges a delivery. One that comes again must say so, and only a consumer's failure may have been counted.
func (s sighting) note(d delivery) {
	s.flow.mu.Lock()
	defer s.flow.mu.Unlock()
	p, fate := s.place, &s.place.fates[s.number]
	switch {
	case fate.isGone():
		s.flow.verdict.fail("doubled: %v was taken before (%+v)", s, *fate)
	case fate.seen && !d.redelivered:
		s.flow.verdict.fail("doubled: %v was seen before, and is not marked so", s)
	case d.failures > int(fate.failures):
		s.flow.verdict.fail("overcounted: %v has a count of %d, and its consumers have failed at most %d times", s, d.failures, fate.failures)
	}
	later := d.follows
	if s.poison {
		later = 0 // A consumer that hands it back has later ones already.
	}
	if !fate.hasArrived() {
		p.arrived++
		later, p.next[d.priority] = p.next[d.priority]-1, max(p.next[d.priority], s.number+1)
	}
	if s.flow.ordered && s.number < later && !fate.late {
		s.flow.verdict.fail("out of order: %v comes after message %d of its priority (%+v)", s, later, *fate)
	}
	fate.seen, fate.maybeTaken, p.lastDelivery = true, false, time.Now()
}

// noteFailure must come before the consumer fails, since another may get the message at once.
func (s sighting) noteFailure() {
	s.flow.mu.Lock()
	defer s.flow.mu.Unlock()
	s.place.fates[s.number].noteFailure()
}

func (s sighting) failures() int {
	s.flow.mu.Lock()
	defer s.flow.mu.Unlock()
	return int(s.place.fates[s.number].failures)
}

// told notes the answer to a consumer's request to remove the message.
func (s sighting) told(o outcome) {
	s.flow.mu.Lock()
	defer s.flow.mu.Unlock()
	fate := &s.place.fates[s.number]
	if o == done && fate.isGone() {
		s.flow.verdict.fail("doubled: %v was taken twice (%+v)", s, *fate)
	}
	fate.taken, fate.maybeTaken = fate.taken || o == done, fate.maybeTaken || o == unknown
}

// noteAside notes that the message was taken from a dead-letter queue, or else from a backout queue.
func (s sighting) noteAside(dead bool) {
	s.flow.mu.Lock()
	defer s.flow.mu.Unlock()
	fate := &s.place.fates[s.number]
	if fate.isGone() {
		s.flow.verdict.fail("doubled: %v was taken before (%+v)", s, *fate)
	}
	if !fate.hasArrived() {
		s.place.arrived++
	}
	fate.dead, fate.backedOut = dead, !dead
}

func (f *flow) putTime(number int) time.Time {
	next, _ := slices.BinarySearch(f.firsts, number+1)
	return f.times[next-1]
}

// audit comes when the queues are empty, and the clients have stopped. Its findings bear the time of the put.
// No consumer asks to remove a poison message, so one that has not been set aside is lost.
func (f *flow) audit() {
	for name, p := range f.places {
		for _, unit := range f.units {
			fates := p.fates[unit[0]:][:unit[1]]
			if slices.ContainsFunc(fates, func(other fate) bool { return other.hasArrived() != fates[0].hasArrived() }) {
				f.verdict.failAt(f.putTime(unit[0]), "torn: only a part of the unit that begins with %v has arrived", f.sighting(p, unit[0], name))
			}
		}
		for number, fate := range p.fates {
			switch s, put := f.sighting(p, number, name), f.puts[number]; {
			case put == undone && fate.hasArrived():
				f.verdict.failAt(f.putTime(number), "revived: %v was rolled back or refused", s)
			case (put == done || fate.seen) && !fate.isGone() && !fate.maybeTaken:
				f.verdict.failAt(f.putTime(number), "lost: %v is gone, and nobody took it (%+v)", s, fate)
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
	for _, p := range f.places {
		for _, fate := range p.fates {
			switch {
			case fate.dead:
				dead++
			case fate.backedOut:
				backedOut++
			case fate.maybeTaken && !fate.taken:
				unsure++
			}
		}
	}
	return fmt.Sprintf("%s: %d acknowledged, %d rolled back or refused, %d unanswered; %d gets unanswered; %d dead letters; %d on backout queues",
		f.name, puts[done], puts[undone], puts[unknown], unsure, dead, backedOut)
}
