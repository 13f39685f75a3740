package queue

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// Consumers read the messages that they hold side by side, but a group's owner must be decided from its first message. So a take
// that has found a grouped message waits for the takes that held theirs before it. A take that finds none waits for nobody, and
// needs no further lock.

// readers are the takes that hold messages whose groups are not yet decided.
type readers struct {
	inOrder  []*Consumer // The queue's lock guards it. Those that have finished stay until the next one starts.
	finished sync.Cond
	waiting  atomic.Int32
}

// reading is a consumer's part in that.
type reading struct {
	underWay atomic.Bool
	// overtakenBy is the lowest key that has returned to the queue since the take held its messages. It may belong to the group
	// of any later message. The queue's lock guards it.
	overtakenBy Key
}

func isReading(c *Consumer) bool { return c.reading.underWay.Load() }

// startReading follows the holding of messages, under the same lock. The take must then call keepOwn.
func (c *Consumer) startReading() {
	q := c.queue
	if !q.groups.active() {
		return
	}
	q.readers.inOrder = append(slices.DeleteFunc(q.readers.inOrder, func(other *Consumer) bool { return !isReading(other) }), c)
	c.reading.overtakenBy = math.MaxUint64
	c.reading.underWay.Store(true)
}

// noteReturn tells those who may have passed a message that it can be taken again. The caller holds mu.
func (q *Queue) noteReturn(e *entry) {
	for _, c := range q.readers.inOrder {
		c.reading.overtakenBy = min(c.reading.overtakenBy, e.key)
	}
	q.waiters.notifyFiltered(e)
}

// keepOwn returns those of the taken messages that the consumer may have, and gives the others back.
func (c *Consumer) keepOwn(taken []Taken) []Taken {
	if !isReading(c) {
		return taken
	}
	q, r := c.queue, &c.queue.readers
	if !slices.ContainsFunc(taken, isGrouped) {
		c.reading.underWay.Store(false)
		if r.waiting.Load() > 0 {
			q.locked(r.finished.Broadcast)
		}
		return taken
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	r.waiting.Add(1)
	for r.inOrder[slices.IndexFunc(r.inOrder, isReading)] != c {
		r.finished.Wait()
	}
	r.waiting.Add(-1)
	kept, overtakenBy, stopped := taken[:0], c.reading.overtakenBy, false
	for _, t := range taken {
		stopped = stopped || isGrouped(t) && t.key > overtakenBy
		if stopped {
			q.release(t.key, notDelivered)
		} else if !isGrouped(t) || c.admit(&t) {
			kept = append(kept, t)
		}
	}
	if stopped {
		q.wakeLine()
	}
	c.reading.underWay.Store(false)
	r.finished.Broadcast()
	return kept
}

func isGrouped(t Taken) bool { return !t.Message.GroupID.IsZero() }
