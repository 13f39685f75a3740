package queue

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// Prepared is what is stored to rebuild prepared Changes after a restart.
type Prepared struct {
	// BodyQueue is an unnamed queue that keeps the puts' bodies. The commit refers to them, and so needs no room on the disk.
	BodyQueue ID `json:"shelf"`
	// Puts has each put's queue, priority and message id, and an entry whose key is that of its body on BodyQueue.
	Puts []byte `json:"puts,omitempty"`
	// Gets has each get's queue and key.
	Gets []byte `json:"gets,omitempty"`
	// Actors are for the history.
	Actors preparedActors `json:"actors,omitzero"`
}

func (prepared *Prepared) addPut(p *put) {
	prepared.Puts = append(binary.AppendUvarint(prepared.Puts, uint64(p.queue.id)), byte(p.priority))
	prepared.Puts = appendEntry(wire.AppendBytes(prepared.Puts, p.id[:]), &p.entry, p.notBefore)
}

// Prepare adds a body queue with the puts' bodies to an entry. Once that is committed, call SetPrepared.
func (c *Changes) Prepare(to *journal.Entry) Prepared {
	prepared := Prepared{BodyQueue: c.store.Create(to), Actors: c.prepareActors()}
	var stored entry
	for i := range c.puts {
		p := &c.puts[i]
		if !p.sharesBody {
			stored = entry{key: makeKey(0, c.store.serial.Add(1)), state: persistent}
			to.AddWithBody(c.store.tag, appendEntry(appendOp(nil, opPut, prepared.BodyQueue), &stored, 0), p.header, p.content)
		}
		p.bodyKey, p.entry.key = stored.key, stored.key
		prepared.addPut(p)
	}
	c.prepareDeferred(to, &prepared)
	for _, h := range c.removals {
		prepared.Gets = binary.AppendUvarint(binary.AppendUvarint(prepared.Gets, uint64(h.queue.id)), uint64(h.key))
	}
	return prepared
}

// SetPrepared frees the puts' contents. Stage then takes them from the body queue, and drops that queue.
func (c *Changes) SetPrepared(bodyQueue ID) {
	for i := range c.puts {
		c.puts[i].header, c.puts[i].content = nil, nil
	}
	c.bodyQueue, c.headers = bodyQueue, nil
}

// DropBodyQueue adds the deletion of the body queue to an entry. Call it for prepared changes that are to be abandoned.
func (c *Changes) DropBodyQueue(to *journal.Entry) {
	to.Add(c.store.tag, appendOp(nil, opDrop, c.bodyQueue))
}

// Recover reserves the puts and holds the gets of prepared changes again. It leaves out what a restart has ended: puts to
// temporary queues, and gets of non-persistent messages.
func (s *Store) Recover(prepared Prepared) (Changes, error) {
	c, bodyQueue := Changes{store: s, bodyQueue: prepared.BodyQueue}, s.Queue(prepared.BodyQueue)
	if bodyQueue == nil {
		return c, fmt.Errorf("queue %d, which has the bodies of a prepared unit of work, does not exist", prepared.BodyQueue)
	}
	by := prepared.Actors
	c.actors = actors{earlier: by.Earlier, current: by.Last}
	puts, gets := wire.NewReader(prepared.Puts), wire.NewReader(prepared.Gets)
	for n := 0; puts.More(); n++ {
		p := put{queue: s.Queue(ID(puts.Uvarint())), priority: message.Priority(puts.Byte()), actor: by.indexOf(by.Puts, n)}
		copy(p.id[:], puts.Text())
		p.entry, p.notBefore = readEntry(&puts)
		if body := bodyQueue.index.get(p.entry.key); body != nil && p.queue != nil {
			p.size = s.journal.Size(journal.BodyRef(body.body))
			p.bodyKey, p.sharesBody = p.entry.key, len(c.puts) > 0 && c.puts[len(c.puts)-1].bodyKey == p.entry.key
			p.queue.locked(func() { p.queue.addReservation(p.size) }) // The limits were checked at the put.
			c.puts = append(c.puts, p)
		}
	}
	for n := 0; gets.More(); n++ {
		if q, key := s.Queue(ID(gets.Uvarint())), Key(gets.Uvarint()); q != nil {
			if h, found := q.Claim(key); found {
				h.action, h.actor = Got, by.indexOf(by.Gets, n)
				c.removals = append(c.removals, h)
			}
		}
	}
	return c, cmp.Or(puts.Err(), gets.Err())
}
