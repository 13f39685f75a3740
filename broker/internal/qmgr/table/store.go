// Package table keeps small keyed records in the journal: definitions, channel checkpoints and the like. names.go lists every
// table, table.go reads and changes one table, and store.go has the disk format.
package table

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"sync"

	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// Store is the part of the journal that holds every table.
//
// An operation is a table's name and a key, each after its length, and then the record. No record means deletion. A zero byte
// and a SHA-256 digest, in place of the record, delete the record only if it has that digest. A checkpoint is the operations
// that would make every record, each after its length.
type Store struct {
	journal *journal.Journal
	tag     journal.Tag

	mu     sync.RWMutex
	tables map[string]map[string][]byte
}

// NewStore registers a store with a journal that is not yet open.
func NewStore(j *journal.Journal, tag journal.Tag) *Store {
	s := &Store{journal: j, tag: tag, tables: make(map[string]map[string][]byte)}
	j.Register(tag, journalPart{s})
	return s
}

func appendOp(dst []byte, table, key string, record []byte) []byte {
	return append(wire.AppendBytes(wire.AppendBytes(dst, table), key), record...)
}

const ifUnchanged = 0

func deleteCondition(record []byte) []byte {
	digest := sha256.Sum256(record)
	return append([]byte{ifUnchanged}, digest[:]...)
}

// CopyTo adds every record to an entry, which is meant for another journal.
func (s *Store) CopyTo(to *journal.Entry) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for table, records := range s.tables {
		for key, record := range records {
			to.Add(s.tag, appendOp(nil, table, key, record))
		}
	}
}

// journalPart has the methods that the journal calls, so that Store does not export them.
type journalPart struct{ *Store }

func (s journalPart) Apply(op journal.Op) error {
	r := wire.NewReader(op.Data)
	table, key, record := r.Text(), r.Text(), r.Rest()
	if err := r.Err(); err != nil {
		return fmt.Errorf("table operation: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(record) == 0 || record[0] == ifUnchanged {
		if len(record) == 0 || bytes.Equal(record, deleteCondition(s.tables[table][key])) {
			delete(s.tables[table], key)
		}
		return nil
	}
	if s.tables[table] == nil {
		s.tables[table] = make(map[string][]byte)
	}
	s.tables[table][key] = bytes.Clone(record)
	return nil
}

func (journalPart) AfterApply() {}

// Checkpoint needs no lock: it runs on the only goroutine that writes.
func (s journalPart) Checkpoint(w io.Writer) error {
	var op, framed []byte
	for table, records := range s.tables {
		for key, record := range records {
			op = appendOp(op[:0], table, key, record)
			framed = wire.AppendBytes(framed[:0], op)
			if _, err := w.Write(framed); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s journalPart) Restore(r *bufio.Reader) error {
	return wire.EachRecord(r, func(op []byte) error { return s.Apply(journal.Op{Data: op}) })
}
