//go:build chaos && linux

package chaos

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/client"
)

// consumer is the only one of its queue. It fails on every poison message, and on no other that has failed before, so a
// healthy message has no cause to reach BOTHRESH.
type consumer struct {
	*world
	member             *member
	queue, destination string

	claim     sync.Mutex // Held by the fault that has set one of the next two.
	absent    atomic.Bool
	shortJobs atomic.Bool

	mu       sync.Mutex
	removals []removal
}

// removal is a consumer's taking of some messages, which happened between two times.
type removal struct {
	asked, confirmed time.Time
	count            int
}

func (w *world) addConsumer(name, queue string) *consumer {
	c := &consumer{world: w, member: w.member(name), queue: queue, destination: destinationOf(queue, name)}
	w.readers = append(w.readers, c)
	return c
}

// destinationOf names a flow's place. All instances of WORK are one.
func destinationOf(queue, qmgr string) string {
	if queue == "WORK" {
		return queue
	}
	return queue + "@" + qmgr
}

func (c *consumer) String() string { return c.queue + "@" + c.member.name }

func (c *consumer) noteRemoval(asked time.Time, count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removals = append(c.removals, removal{asked, time.Now(), count})
}

// removedBetween counts the messages that it is sure to have taken between two times.
func (c *consumer) removedBetween(from, to time.Time) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.removals {
		if r.asked.After(from) && r.confirmed.Before(to) {
			count += r.count
		}
	}
	return count
}

// stopConsumer lets a queue fill, at times for longer than its channel waits.
func (f fault) stopConsumer() error {
	c := pick(f.random, f.readers...)
	return f.setFor(c, &c.absent, 5*time.Second+f.briefOrLong()+2*f.lasts)
}

// runShortJobs replaces an AMQP consumer by a run of jobs, each of which prefetches many messages, takes one and leaves.
func (f fault) runShortJobs() error {
	c := pick(f.random, f.readers[inUnitsConsumers:]...)
	return f.setFor(c, &c.shortJobs, time.Second+f.lasts)
}

func (f fault) setFor(c *consumer, habit *atomic.Bool, lasts time.Duration) error {
	f.describe("%v", c)
	return f.holding(func() error {
		habit.Store(true)
		defer habit.Store(false)
		return f.wait(lasts)
	}, &c.claim)
}

// inUnitsConsumers is how many of the readers, at their start, use HTTP.
const inUnitsConsumers = 2

// getInUnits backs out a batch that has a poison message, and then tries that message alone until it is gone.
func (c *consumer) getInUnits() {
	var failed []client.ID
	for rest(c.consuming, 20*time.Millisecond) {
		if c.absent.Load() {
			continue
		}
		options := client.GetOptions{Max: 500, Wait: time.Second}
		if len(failed) > 0 {
			options = client.GetOptions{MessageID: failed[0]}
		}
		poison, err := c.getInUnit(options)
		switch {
		case err != nil:
			rest(c.consuming, 100*time.Millisecond)
		case len(failed) == 0:
			failed = poison
		case len(poison) == 0:
			failed = failed[1:]
		}
	}
}

// getInUnit gives the ids of the poison messages that it met.
func (c *consumer) getInUnit(options client.GetOptions) (poison []client.ID, err error) {
	unit, err := c.member.Begin(c.verdict, unitTimeout)
	if err != nil {
		return nil, err
	}
	// A unit that times out is a consumer's failure, even if the queue manager was the slow one.
	defer time.AfterFunc(unitTimeout-time.Second/2, func() { c.noteUnseenFailure(c.destination) }).Stop()
	got, err := unit.Get(c.verdict, c.queue, options)
	var held []sighting
	for _, message := range got {
		s, ok := c.identify(fromMessage(message), c.destination, c.String())
		if !ok {
			continue
		}
		s.note(delivery{priority: *message.Priority, redelivered: message.Redelivered || message.BackoutCount > 0, failures: message.BackoutCount})
		held = append(held, s)
		if s.poison {
			poison = append(poison, message.MessageID)
		}
	}
	byChance := rand.IntN(20) == 0 && !slices.ContainsFunc(held, func(s sighting) bool { return s.failures() > 0 })
	if err != nil || len(poison) > 0 || byChance {
		for _, s := range held {
			s.noteFailure()
		}
		_ = unit.Backout(c.verdict) // Otherwise it times out.
		return poison, err
	}
	asked := time.Now()
	o := c.learn(func() error { return unit.Commit(c.verdict) })
	for _, s := range held {
		s.told(o)
	}
	if o == done {
		c.noteRemoval(asked, len(held))
	}
	return nil, nil
}
