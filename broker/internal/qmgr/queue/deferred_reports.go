package queue

import (
	"encoding/binary"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

// deferredReport is a removed message that moves to another queue until there is room for its report. The move writes no body,
// so a full disk does not refuse it.
type deferredReport struct {
	from  Hold
	to    *Queue
	entry entry
}

// DeferReport puts on q a message that the changes remove, until its expiry report, or else its delivery report, can be made.
// On q it never expires, and its hold tells which report is owed.
func (c *Changes) DeferReport(q *Queue, h Hold, expired bool) error {
	if _, _, err := q.reserve(0, true); err != nil {
		return err
	}
	owed := reportsDelivery
	if expired {
		owed = reportsExpiry
	}
	e := entry{key: makeKey(0, c.store.serial.Add(1)), state: h.state&persistent | owed, putSecond: uint32(time.Now().Unix())}
	c.deferred = append(c.deferred, deferredReport{h, q, e})
	return nil
}

// stageDeferred must come before the removals, since it refers to the bodies of the removed messages.
func (c *Changes) stageDeferred(to *journal.Entry) {
	for i := range c.deferred {
		if d := &c.deferred[i]; d.from.Persistent() {
			c.addCopy(to, d.from, d.to.id, &d.entry)
		}
	}
}

// addCopy adds a put that shares the stored body of a held message.
func (c *Changes) addCopy(to *journal.Entry, from Hold, queue ID, e *entry) {
	c.op = binary.AppendUvarint(appendOp(c.op[:0], opPutStored, from.queue.id), uint64(from.key))
	c.op = appendEntry(binary.AppendUvarint(c.op, uint64(queue)), e, 0)
	to.Add(c.store.tag, c.op)
}

// prepareDeferred records the moves as prepared puts, which is how a restart recovers them.
func (c *Changes) prepareDeferred(to *journal.Entry, prepared *Prepared) {
	for i := range c.deferred {
		if d := &c.deferred[i]; d.from.Persistent() {
			c.addCopy(to, d.from, prepared.BodyQueue, &entry{key: d.entry.key, state: persistent})
			prepared.addPut(&put{queue: d.to, entry: d.entry})
		}
	}
}

// finishDeferred moves the non-persistent messages. It must come before their removal, which frees their bodies.
func (c *Changes) finishDeferred() {
	for _, d := range c.deferred {
		switch b := d.from.body; {
		case d.from.Persistent():
		case b.memory != nil:
			c.store.putInMemory(&put{queue: d.to, entry: d.entry}, b.memory, true)
		default:
			c.store.journal.Retain(b.stored)
			d.entry.body = uint32(b.stored)
			d.to.locked(func() { d.to.insert(d.entry, 0, time.Now().UnixMilli()) })
		}
	}
}
