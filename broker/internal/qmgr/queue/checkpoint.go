package queue

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// A checkpoint is the last serial number, then blocks, each after its length. A block is a queue's id and some
// of its persistent messages, each an entry and a body reference. Every queue has at least one block.
const blockEntries = 1024

func (s journalPart) Checkpoint(w io.Writer) error {
	if _, err := w.Write(binary.AppendUvarint(nil, s.serial.Load())); err != nil {
		return err
	}
	var block, framed []byte
	for _, q := range s.all() {
		for from, more := Key(0), true; more; more = from != 0 {
			block, from = q.appendBlock(block[:0], from)
			framed = wire.AppendBytes(framed[:0], block)
			if _, err := w.Write(framed); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendBlock returns the key at which the next block starts, or zero after the last. Releasing the lock between blocks is
// safe: only the journal changes what is saved, and it waits for the checkpoint.
func (q *Queue) appendBlock(block []byte, from Key) ([]byte, Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	block = binary.AppendUvarint(block, uint64(q.id))
	next := q.index.walk(from, blockEntries, func(e *entry) {
		if e.state.has(persistent) {
			saved := *e
			saved.state = e.state.addCount(-q.unsaved[e.key])
			block = binary.AppendUvarint(appendEntry(block, &saved, q.notBefore[e.key]), uint64(e.body))
		}
	})
	return block, next
}

func (s journalPart) Restore(r *bufio.Reader) error {
	serial, err := binary.ReadUvarint(r)
	if err != nil {
		return err
	}
	s.noteSerial(serial)
	return wire.EachRecord(r, s.restoreBlock)
}

func (s journalPart) restoreBlock(block []byte) error {
	r := wire.NewReader(block)
	q := s.ensure(ID(r.Uvarint()))
	q.mu.Lock()
	defer q.mu.Unlock()
	for r.More() {
		e, notBefore := readEntry(&r)
		e.body = uint32(r.Uvarint())
		if r.Err() != nil {
			break
		}
		s.journal.Retain(journal.BodyRef(e.body))
		q.insert(e, notBefore, 0)
	}
	return r.Err()
}
