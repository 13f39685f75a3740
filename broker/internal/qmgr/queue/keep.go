package queue

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// kept is a message that changes remove, and whose stored form goes on to another queue. That writes no body, so a
// full disk does not refuse it.
type kept struct {
	from  Hold
	to    *Queue
	entry entry
}

// KeepForReport puts on q a message that the changes remove, until its report of expiry or else of delivery can be
// made. There it never expires, and its hold tells which report is owed.
func (c *Changes) KeepForReport(q *Queue, h Hold, expired bool) error {
	if _, _, err := q.reserve(); err != nil {
		return err
	}
	owed := reportsDelivery
	if expired {
		owed = reportsExpiry
	}
	e := entry{key: makeKey(0, c.store.serial.Add(1)), marks: h.marks&persistent | owed, putSecond: uint32(time.Now().Unix())}
	c.kept = append(c.kept, kept{h, q, e})
	return nil
}

// DropPuts takes back the puts from one count, as Puts gave it, to another.
func (c *Changes) DropPuts(from, to int) {
	for i := from; i < to; i++ {
		c.puts[i].queue.unreserve()
	}
	c.puts = slices.Delete(c.puts, from, to)
	if from < len(c.puts) {
		c.puts[from].twin = false
	}
}

// stageKept comes before the removals.
func (c *Changes) stageKept(to *journal.Entry) {
	for i := range c.kept {
		if k := &c.kept[i]; k.from.Persistent() {
			c.addCopy(to, k.from, k.to.id, &k.entry)
		}
	}
}

func (c *Changes) addCopy(to *journal.Entry, from Hold, queue ID, e *entry) {
	c.op = binary.AppendUvarint(appendOp(c.op[:0], opUnshelve, from.queue.id), uint64(from.key))
	c.op = appendEntry(binary.AppendUvarint(c.op, uint64(queue)), e, 0)
	to.Add(c.store.tag, c.op)
}

// shelveKept records them as prepared puts, which is what they are after a restart.
func (c *Changes) shelveKept(to *journal.Entry, prepared *Prepared) {
	for i := range c.kept {
		if k := &c.kept[i]; k.from.Persistent() {
			c.addCopy(to, k.from, prepared.Shelf, &entry{key: k.entry.key, marks: persistent})
			var none message.ID
			prepared.Puts = append(binary.AppendUvarint(prepared.Puts, uint64(k.to.id)), 0)
			prepared.Puts = appendEntry(wire.AppendBytes(prepared.Puts, none[:]), &k.entry, 0)
		}
	}
}

// finishKept comes before the removal of the messages that are not persistent.
func (c *Changes) finishKept() {
	for _, k := range c.kept {
		switch b := k.from.body; {
		case k.from.Persistent():
		case b.memory != nil:
			c.store.putInMemory(&put{queue: k.to, entry: k.entry}, b.memory, true)
		default:
			c.store.journal.Retain(b.stored)
			k.entry.body = uint32(b.stored)
			k.to.locked(func() { k.to.insert(k.entry, 0, time.Now().UnixMilli()) })
		}
	}
}

func (c *Changes) abandonKept() {
	for _, k := range c.kept {
		k.to.unreserve()
	}
}

// Removes reports whether the changes remove any message.
func (c *Changes) Removes() bool { return len(c.removals) > 0 }
