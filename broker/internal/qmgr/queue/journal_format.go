package queue

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// An operation is one of these bytes, a queue's id, and what its comment lists. Numbers are varints.
const (
	opCreate    = 1
	opDrop      = 2
	opPut       = 3 // An entry (see appendEntry), then a queue's id and an entry for each further copy. The body is the encoded message.
	opRemove    = 4 // Keys.
	opCount     = 5 // A signed change to the count, then keys. +1 counts a failure; -1 takes the mark off.
	opPutStored = 6 // The key of a message on that queue, whose body is used; then a queue's id and an entry for each copy.
)

// markingKey, before the keys of an opCount, makes the operation mark them. No message has this key, so an instance on the last
// release skips it and counts a delivery, as that release does for its own gets.
const markingKey = 0

func appendOp(dst []byte, kind byte, id ID) []byte {
	return binary.AppendUvarint(append(dst, kind), uint64(id))
}

// appendEntry writes key, state, two 4-byte hashes, the 4-byte put time and, if the message is delayed, until when.
func appendEntry(dst []byte, e *entry, notBefore int64) []byte {
	dst = binary.AppendUvarint(dst, uint64(e.key))
	dst = binary.AppendUvarint(dst, uint64(e.state&^volatileFlags))
	dst = binary.LittleEndian.AppendUint32(dst, e.messageHash)
	dst = binary.LittleEndian.AppendUint32(dst, e.correlationHash)
	dst = binary.LittleEndian.AppendUint32(dst, e.putSecond)
	if e.state.has(delayed) {
		dst = binary.AppendVarint(dst, notBefore)
	}
	return dst
}

func readEntry(r *wire.Reader) (e entry, notBefore int64) {
	e = entry{key: Key(r.Uvarint()), state: state(r.Uvarint()), messageHash: r.Uint32(), correlationHash: r.Uint32(), putSecond: r.Uint32()}
	if e.state.has(parked) { // An older Ferry has used that bit for an expiry beyond the year 2248.
		e.state = e.state&^parked | maxExpiry<<expiryShift
	}
	if e.state.has(delayed) {
		notBefore = r.Varint()
	}
	return e, notBefore
}

// Create adds the creation of an empty queue to a journal entry.
func (s *Store) Create(to *journal.Entry) ID {
	id := ID(s.serial.Add(1))
	to.Add(s.tag, appendOp(nil, opCreate, id))
	return id
}

// Drop adds the deletion of a queue, with its messages, to a journal entry. Call MarkDeleted or ForceDelete first.
func (s *Store) Drop(to *journal.Entry, q *Queue) { to.Add(s.tag, appendOp(nil, opDrop, q.id)) }

// journalPart has the methods that the journal calls, so that Store does not export them.
type journalPart struct{ *Store }

func (s journalPart) Apply(op journal.Op) error {
	r := wire.NewReader(op.Data)
	kind, id := r.Byte(), ID(r.Uvarint())
	if kind == opCreate {
		s.ensure(id)
		return r.Err()
	}
	q := s.queueOfOp(id)
	if q == nil && kind == opCount {
		return nil
	}
	if q == nil {
		return fmt.Errorf("operation %d names queue %d, which does not exist", kind, id)
	}
	if s.applyTime == 0 {
		s.applyTime = time.Now().UnixMilli()
	}
	switch kind {
	case opDrop:
		s.drop(q)
		return nil
	case opPut:
		return s.applyPuts(q, &r, op.Body)
	case opPutStored:
		return s.applyPutStored(q, &r)
	case opRemove:
		return q.eachKey(&r, func(p position) { q.remove(p, s.applyTime) })
	case opCount:
		delta := int(r.Varint())
		peek := r
		marking := peek.Uvarint() == markingKey
		if marking {
			r = peek
		}
		// A count is only a hint, so one that a removal has overtaken must not stop a recovery.
		if err := q.eachKey(&r, func(p position) { q.applyCount(q.index.at(p), delta, marking) }); !errors.Is(err, errMissing) {
			return err
		}
		return nil
	}
	return fmt.Errorf("queue operation %d is not known: a newer Ferry wrote it", kind)
}

// queueOfOp returns the queue that an operation names, or nil. In a salvage, its creation may be lost, so it is made.
func (s journalPart) queueOfOp(id ID) *Queue {
	if q := s.Queue(id); q != nil || !s.salvaging {
		return q
	}
	return s.ensure(id)
}

func (s journalPart) applyPuts(q *Queue, r *wire.Reader, stored journal.BodyRef) error {
	for {
		if err := s.applyPut(q, r, stored); err != nil || !r.More() {
			return err
		}
		id := ID(r.Uvarint())
		q = s.queueOfOp(id)
		if q == nil {
			return fmt.Errorf("a put names queue %d, which does not exist", id)
		}
	}
}

// applyPutStored applies opPutStored, whose body belongs to a message on source.
func (s journalPart) applyPutStored(source *Queue, r *wire.Reader) error {
	key, to := Key(r.Uvarint()), ID(r.Uvarint())
	var stored journal.BodyRef
	source.locked(func() {
		if e := source.index.get(key); e != nil {
			stored = journal.BodyRef(e.body)
		}
	})
	q := s.queueOfOp(to)
	if stored == 0 || q == nil {
		return fmt.Errorf("message %#x of queue %d, for queue %d: %w", key, source.id, to, errMissing)
	}
	return s.applyPuts(q, r, stored)
}

func (s journalPart) applyPut(q *Queue, r *wire.Reader, stored journal.BodyRef) error {
	e, notBefore := readEntry(r)
	if err := r.Err(); err != nil {
		return err
	}
	s.noteSerial(e.key.serial())
	if !e.state.has(persistent) && !s.live.Load() {
		return nil
	}
	e.body = uint32(stored)
	s.journal.Retain(stored)
	q.mu.Lock()
	q.insert(e, notBefore, s.applyTime)
	wanted := len(q.waiters.line) > 0
	q.mu.Unlock()
	if n := len(s.toWake); wanted && (n == 0 || s.toWake[n-1] != q) {
		s.toWake = append(s.toWake, q)
	}
	return nil
}

var errMissing = errors.New("an operation names it, but it is not there")

// eachKey calls do for each key that r has. It goes on past a missing message, and then reports it.
func (q *Queue) eachKey(r *wire.Reader, do func(position)) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	var missing error
	for r.More() {
		key := Key(r.Uvarint())
		if p, found := q.index.find(key); found {
			do(p)
		} else {
			missing = fmt.Errorf("message %#x of queue %d: %w", key, q.id, errMissing)
		}
	}
	return cmp.Or(r.Err(), missing)
}

// AfterApply wakes consumers once for a whole group of entries, so that they take the messages as a batch.
func (s journalPart) AfterApply() {
	for _, q := range s.toWake {
		q.locked(q.wakeLine)
	}
	clear(s.toWake)
	s.toWake, s.applyTime = s.toWake[:0], 0
}
