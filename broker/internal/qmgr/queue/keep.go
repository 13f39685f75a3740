package queue

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// deferredReport is a message that changes remove, and whose stored form goes on to another queue. That writes no body, so a
// full disk does not refuse it.
type deferredReport struct {
	from  Hold
	to    *Queue
	entry entry
}

// DeferReport puts on q a message that the changes remove, until its report of expiry or else of delivery can be
// made. There it never expires, and its hold tells which report is owed.
func (c *Changes) DeferReport(q *Queue, h Hold, expired bool) error {
	if _, _, err := q.reserve(); err != nil {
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

// DropPuts takes back the puts from one count, as Puts gave it, to another.
func (c *Changes) DropPuts(from, to int) {
	for i := from; i < to; i++ {
		c.puts[i].queue.unreserve()
	}
	c.puts = slices.Delete(c.puts, from, to)
	if from < len(c.puts) {
		c.puts[from].sharesBody = false
	}
}

// stageDeferred comes before the removals.
func (c *Changes) stageDeferred(to *journal.Entry) {
	for i := range c.deferred {
		if d := &c.deferred[i]; d.from.Persistent() {
			c.addCopy(to, d.from, d.to.id, &d.entry)
		}
	}
}

func (c *Changes) addCopy(to *journal.Entry, from Hold, queue ID, e *entry) {
	c.op = binary.AppendUvarint(appendOp(c.op[:0], opPutStored, from.queue.id), uint64(from.key))
	c.op = appendEntry(binary.AppendUvarint(c.op, uint64(queue)), e, 0)
	to.Add(c.store.tag, c.op)
}

// prepareDeferred records them as prepared puts, which is what they are after a restart.
func (c *Changes) prepareDeferred(to *journal.Entry, prepared *Prepared) {
	for i := range c.deferred {
		if d := &c.deferred[i]; d.from.Persistent() {
			c.addCopy(to, d.from, prepared.BodyQueue, &entry{key: d.entry.key, state: persistent})
			var none message.ID
			prepared.Puts = append(binary.AppendUvarint(prepared.Puts, uint64(d.to.id)), 0)
			prepared.Puts = appendEntry(wire.AppendBytes(prepared.Puts, none[:]), &d.entry, 0)
		}
	}
}

// finishDeferred comes before the removal of the messages that are not persistent.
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

func (c *Changes) abandonKept() {
	for _, d := range c.deferred {
		d.to.unreserve()
	}
}

// Removes reports whether the changes remove any message.
func (c *Changes) Removes() bool { return len(c.removals) > 0 }
