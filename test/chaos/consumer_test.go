//go:build chaos && linux

package chaos

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
)

// consumer is the only consumer of its queue on its member. It fails on every poison message, and on no other that has failed before, so a
// healthy message has no cause to reach BOTHRESH.
type consumer struct {
	*harness
	member             *member
	queue, destination string

	faultLock sync.Mutex // Held by the fault that has set one of the next two.
	absent    atomic.Bool
	shortJobs atomic.Bool

	mu       sync.Mutex
	removals []removal
}

// removal records that a consumer removed some messages at some moment between two times.
type removal struct {
	asked, confirmed time.Time
	count            int
}

func (h *harness) addConsumer(name, queue string) *consumer {
	c := &consumer{harness: h, member: h.member(name), queue: queue, destination: destinationOf(queue, name)}
	h.queueConsumers = append(h.queueConsumers, c)
	return c
}

// destinationOf names a flow's target. All queue instances of a queue count as one.
func destinationOf(queue, qmgr string) string {
	if hasManyConsumers(queue) {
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
	c := pick(f.random, f.queueConsumers...)
	return f.setFor(c, &c.absent, 5*time.Second+f.briefOrLong()+2*f.duration)
}

// fillInstances stops every consumer of POOL, so that all its instances fill.
func (f fault) fillInstances() error {
	var locks []*sync.Mutex
	consumers := slices.DeleteFunc(slices.Clone(f.queueConsumers), func(c *consumer) bool { return c.queue != "POOL" })
	for _, c := range consumers {
		locks = append(locks, &c.faultLock)
	}
	return f.withLocks(func() error {
		for _, c := range consumers {
			c.absent.Store(true)
			defer c.absent.Store(false)
		}
		return f.wait(2*time.Second + f.briefOrLong())
	}, locks...)
}

// runShortJobs replaces an AMQP consumer by a run of jobs, each of which prefetches many messages, takes one and leaves.
func (f fault) runShortJobs() error {
	c := pick(f.random, f.queueConsumers[inUnitsConsumers:]...)
	return f.setFor(c, &c.shortJobs, time.Second+f.duration)
}

func (f fault) setFor(c *consumer, mode *atomic.Bool, duration time.Duration) error {
	f.describe("%v", c)
	return f.withLocks(func() error {
		mode.Store(true)
		defer mode.Store(false)
		return f.wait(duration)
	}, &c.faultLock)
}

// inUnitsConsumers is how many of the first queueConsumers use HTTP.
const inUnitsConsumers = 3

// getInUnits backs out a batch that has a poison message, and then tries that message alone until it is gone.
func (c *consumer) getInUnits() {
	var failed []client.ID
	for wake.Sleep(c.consuming, 20*time.Millisecond) {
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
			wake.Sleep(c.consuming, 100*time.Millisecond)
		case len(failed) == 0:
			failed = poison
		case len(poison) == 0:
			failed = failed[1:]
		}
	}
}

// getInUnit returns the ids of the poison messages that it met.
func (c *consumer) getInUnit(options client.GetOptions) (poison []client.ID, err error) {
	unit, err := c.member.Begin(c.checker, unitTimeout)
	if err != nil {
		return nil, err
	}
	// A unit that times out is a consumer's failure, even if the queue manager was the slow one.
	defer time.AfterFunc(unitTimeout-time.Second/2, func() { c.noteUnseenFailure(c.destination) }).Stop()
	began := time.Now()
	got, err := unit.Get(c.checker, c.queue, options)
	var held []messageRef
	for _, message := range got {
		s, ok := c.identify(fromMessage(message), c.destination, c.String())
		if !ok {
			continue
		}
		s.note(delivery{priority: *message.Priority, redelivered: message.Redelivered || message.BackoutCount > 0, failures: message.BackoutCount, by: c, asked: began})
		held = append(held, s)
		if s.poison {
			poison = append(poison, message.MessageID)
		}
	}
	byChance := rand.IntN(20) == 0 && !slices.ContainsFunc(held, func(s messageRef) bool { return s.failures() > 0 })
	if err != nil || len(poison) > 0 || byChance {
		for _, s := range held {
			s.noteFailure()
		}
		_ = unit.Backout(c.checker) // Otherwise it times out.
		return poison, err
	}
	asked := time.Now()
	o := c.retryUntilKnown(func() error { return unit.Commit(c.checker) })
	for _, s := range held {
		s.noteGet(o)
	}
	if o == committed {
		c.noteRemoval(asked, len(held))
	}
	return nil, nil
}
