package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// BeginSalvage makes a replay create any queue that an operation names. Call it before the journal is inspected.
func (s *Store) BeginSalvage() { s.salvaging = true }

// LostMessage is a message whose body cannot be read.
type LostMessage struct {
	Queue    ID
	Position int // Its place in the queue, counted from 1.
	Put      time.Time
	Cause    error
}

// AddOrphans puts stored bodies whose queue is not known on a new queue.
func (s *Store) AddOrphans(orphans []journal.BodyRef) {
	q := s.ensure(ID(s.serial.Add(1)))
	for _, ref := range orphans {
		e := entry{key: makeKey(0, s.serial.Add(1)), state: persistent, body: uint32(ref), putSecond: uint32(time.Now().Unix())}
		if m, _, err := s.readStored(&e); err == nil {
			e.messageHash, e.correlationHash = hashID(&m.MessageID), hashID(&m.CorrelationID)
		}
		q.insert(e, 0, 0)
	}
}

func (s *Store) readStored(e *entry) (*message.Message, []byte, error) {
	stored, err := s.journal.Read(journal.BodyRef(e.body))
	if err != nil {
		return nil, nil, err
	}
	m, err := message.Decode(stored)
	return m, stored, err
}

// Salvage reads every message of an inspected store, and counts the undamaged ones of each queue. It passes to commit the
// entries that make those messages again, with the same queue ids and keys. The required queues are made even if lost.
func (s *Store) Salvage(required []ID, commit func(*journal.Entry) error) (depths map[ID]int, lost []LostMessage, err error) {
	for _, id := range required {
		s.ensure(id)
	}
	var out journal.Entry
	last := s.Create(&out) // Creating and dropping a queue records the last serial number.
	out.Add(s.tag, appendOp(nil, opDrop, last))
	depths = make(map[ID]int)
	for _, q := range slices.SortedFunc(slices.Values(s.all()), func(a, b *Queue) int { return cmp.Compare(a.id, b.id) }) {
		out.Add(s.tag, appendOp(nil, opCreate, q.id))
		number := 0
		for _, e := range q.index.from(0, anyChunk) {
			number++
			if _, stored, err := s.readStored(e); err != nil {
				lost = append(lost, LostMessage{q.id, number, time.Unix(int64(e.putSecond), 0), err})
			} else {
				out.AddWithBody(s.tag, appendEntry(appendOp(nil, opPut, q.id), e, q.notBefore[e.key]), stored)
				depths[q.id]++
			}
			const batchBytes = 4 << 20
			if out.Size() > batchBytes {
				if err := commit(&out); err != nil {
					return nil, nil, err
				}
				out.Reset()
			}
		}
	}
	return depths, lost, commit(&out)
}
