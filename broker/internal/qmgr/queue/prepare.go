package queue

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// Prepared is all that it takes to make prepared Changes again after a restart.
type Prepared struct {
	// BodyQueue is a queue without a name, which keeps the puts' bodies. The commit moves them, and so needs no room on the disk.
	BodyQueue ID `json:"shelf"`
	// Puts has, for each, its queue, priority and message id, and an entry whose key is its place on the shelf.
	Puts []byte `json:"puts,omitempty"`
	// Gets has the queue and key of each.
	Gets []byte `json:"gets,omitempty"`
}

// Prepare adds the shelving of the puts to an entry. Once that is committed, call Shelved.
func (c *Changes) Prepare(to *journal.Entry) Prepared {
	prepared := Prepared{BodyQueue: c.store.Create(to)}
	var stored entry
	for i := range c.puts {
		p := &c.puts[i]
		if !p.sharesBody {
			stored = entry{key: makeKey(0, c.store.serial.Add(1)), state: persistent}
			to.AddWithBody(c.store.tag, appendEntry(appendOp(nil, opPut, prepared.BodyQueue), &stored, 0), p.header, p.content)
		}
		p.bodyKey, p.entry.key = stored.key, stored.key
		prepared.Puts = append(binary.AppendUvarint(prepared.Puts, uint64(p.queue.id)), byte(p.priority))
		prepared.Puts = appendEntry(wire.AppendBytes(prepared.Puts, p.id[:]), &p.entry, p.notBefore)
	}
	c.prepareDeferred(to, &prepared)
	for _, h := range c.removals {
		prepared.Gets = binary.AppendUvarint(binary.AppendUvarint(prepared.Gets, uint64(h.queue.id)), uint64(h.key))
	}
	return prepared
}

// SetPrepared lets go of the puts' contents. From now on Stage takes them from the shelf, and drops that.
func (c *Changes) SetPrepared(bodyQueue ID) {
	for i := range c.puts {
		c.puts[i].header, c.puts[i].content = nil, nil
	}
	c.bodyQueue, c.headers = bodyQueue, nil
}

// DropBodyQueue adds the dropping of the shelf, for changes that are to be abandoned.
func (c *Changes) DropBodyQueue(to *journal.Entry) {
	to.Add(c.store.tag, appendOp(nil, opDrop, c.bodyQueue))
}

// Recover reserves and holds again. It leaves out what a restart has ended: temporary queues, and gets of non-persistent messages.
func (s *Store) Recover(prepared Prepared) (Changes, error) {
	c, bodyQueue := Changes{store: s, bodyQueue: prepared.BodyQueue}, s.Queue(prepared.BodyQueue)
	if bodyQueue == nil {
		return c, fmt.Errorf("the shelf %d of a prepared unit of work does not exist", prepared.BodyQueue)
	}
	puts, gets := wire.NewReader(prepared.Puts), wire.NewReader(prepared.Gets)
	for puts.More() {
		p := put{queue: s.Queue(ID(puts.Uvarint())), priority: message.Priority(puts.Byte())}
		copy(p.id[:], puts.Text())
		p.entry, p.notBefore = readEntry(&puts)
		if _, found := bodyQueue.index.find(p.entry.key); found && p.queue != nil {
			p.bodyKey, p.sharesBody = p.entry.key, len(c.puts) > 0 && c.puts[len(c.puts)-1].bodyKey == p.entry.key
			p.queue.locked(func() { p.queue.reserved++ }) // MAXDEPTH has been met already.
			c.puts = append(c.puts, p)
		}
	}
	for gets.More() {
		if q, key := s.Queue(ID(gets.Uvarint())), Key(gets.Uvarint()); q != nil {
			if h, found := q.Claim(key); found {
				c.Remove(h, Got)
			}
		}
	}
	return c, cmp.Or(puts.Err(), gets.Err())
}

// applyPutStored applies the puts of one shelved body.
func (s journalPart) applyPutStored(bodyQueue *Queue, r *wire.Reader) error {
	key, to := Key(r.Uvarint()), ID(r.Uvarint())
	var stored journal.BodyRef
	bodyQueue.locked(func() {
		if p, found := bodyQueue.index.find(key); found {
			stored = journal.BodyRef(bodyQueue.index.at(p).body)
		}
	})
	q := s.queueOfOp(to)
	if stored == 0 || q == nil {
		return fmt.Errorf("message %#x of shelf %d, for queue %d: %w", key, bodyQueue.id, to, errMissing)
	}
	return s.applyPuts(q, r, stored)
}
