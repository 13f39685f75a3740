package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Replicator decides which entries of a replicated journal are committed. It calls Store and ApplyThrough on every
// instance.
type Replicator interface {
	// Replicate returns once a record of Changes with that data has been applied. An error stops the journal.
	Replicate(data []byte) error
	// Leased reports, without waiting, that no other instance can have taken over yet.
	Leased() bool
	// Level returns the highest level that every instance can apply. It never falls, and never blocks.
	Level() Level
}

var (
	// ErrDeposed stops the journal of an instance that has lost the leadership.
	ErrDeposed = errors.New("this instance is no longer the active one")
	// ErrNoRecord means that a record has not been stored, or is no longer kept.
	ErrNoRecord = errors.New("the journal does not have that record")
)

// Leased reports whether the journal's state is known to be current. It is false if the journal has stopped, or is
// replicated and its lease has run out. In that case, commit a barrier to find out.
func (j *Journal) Leased() bool {
	return j.Err() == nil && (j.options.Replicator == nil || j.options.Replicator.Leased())
}

func (w *writer) commitReplicated(group []submission) time.Duration {
	began, err := time.Now(), w.j.Err()
	if err == nil {
		err = w.replicate(group)
	}
	took := time.Since(began)
	w.j.fail(err)
	w.applying.Lock()
	defer w.applying.Unlock()
	w.finish(group, err)
	return took
}

func (w *writer) replicate(group []submission) error {
	data := encodeChanges(group)
	if data == nil && w.j.Leased() {
		return nil
	}
	return w.j.options.Replicator.Replicate(data)
}

// Store makes consecutive records durable, replacing any from the first one's index on. Records of one term share a
// sync, as far as they fit in a frame.
func (j *Journal) Store(records []Record) error {
	return j.writer.callOnLog(func() error {
		l := j.records
		if first := records[0].Index; first <= l.applied.Index || first > l.last.Index+1 {
			return fmt.Errorf("record %d does not belong after %d, of which %d are applied", first, l.last.Index, l.applied.Index)
		}
		group := make([]submission, len(records))
		for i, r := range records {
			var err error
			if group[i].entry, err = r.entry(l.applied.Index); err != nil {
				return err
			}
		}
		for len(group) > 0 && j.Err() == nil {
			n, size := 1, group[0].entry.Size()
			for ; n < len(group) && records[n].Term == records[0].Term && size+group[n].entry.Size() <= j.inbox.groupLimit(); n++ {
				size += group[n].entry.Size()
			}
			j.fail(j.writer.storeRecords(records[:n], group[:n]))
			records, group = records[n:], group[n:]
		}
		j.inbox.setRoom(j.writer.room())
		j.fail(j.writer.sealIfIdle())
		return j.Err()
	})
}

func (w *writer) storeRecords(records []Record, group []submission) error {
	f, err := w.store(frameHeader{kind: recordsFrame, Mark: records[0].Mark}, group)
	if err != nil {
		return err
	}
	f.ops = slices.Clone(f.ops)
	stored, err := f.records()
	for i, r := range stored {
		r.Data = records[i].Data
		w.j.records.add(r, framePlace{f.file, uint32(f.offset)})
		w.log.Mark = r.Mark
	}
	return err
}

// ApplyThrough applies the stored records up to index, which must be committed.
func (j *Journal) ApplyThrough(index uint64) error {
	return j.writer.call(func() error {
		j.fail(j.records.applyThrough(index))
		j.counters.index.Store(j.records.applied.Index)
		return j.Err()
	})
}

type Progress struct {
	Applied, Last Mark
	First         uint64 // The oldest record that is kept; above Last if none is.
	Members       Record // The last Members record that was applied, if any.
}

// Progress returns the journal's progress. It does no I/O.
func (j *Journal) Progress() Progress {
	l := j.records
	l.mu.Lock()
	defer l.mu.Unlock()
	return Progress{l.applied, l.last, l.last.Index + 1 - uint64(len(l.places)), l.members}
}

// KeepRecordsFrom keeps the records from index on, for a standby that is behind. They are kept only while they take
// less room than a copy of the journal, and the disk has that room.
func (j *Journal) KeepRecordsFrom(index uint64) {
	j.records.mu.Lock()
	defer j.records.mu.Unlock()
	j.records.wanted = index
}

// Record reads a stored record. It returns ErrNoRecord if that is not kept, and a *DamageError if it differs from what
// was stored. A record that is not yet applied needs no I/O.
func (j *Journal) Record(index uint64) (Record, error) {
	r, inMemory, at := j.records.find(index)
	if inMemory {
		return r, nil
	}
	file := j.table.pin(at.file)
	if file == nil {
		return r, ErrNoRecord
	}
	defer file.readers.Done()
	f, bytes, err := j.reader.loadFrame(file.fileHeader, int64(at.offset))
	if err != nil {
		return r, err
	}
	records, err := f.records()
	if err != nil || index-f.Index >= uint64(len(records)) {
		return r, j.dir.wrapError(errMalformed, file.name(), f.offset)
	}
	return records[index-f.Index].load(bytes, f.offset), nil
}

// loadPending reads the data of the unapplied records, because replay skips their bodies.
func (j *Journal) loadPending() (err error) {
	pending := j.records.pending()
	for i := 0; i < len(pending) && err == nil; i++ {
		pending[i].Record, err = j.Record(pending[i].Index)
	}
	return err
}

// Depose stops the journal. Entries that were submitted and are not done may still be committed by another instance.
func (j *Journal) Depose() { j.fail(ErrDeposed) }

// Verify reads every stored body, and returns the first *DamageError.
func (j *Journal) Verify(ctx context.Context) (err error) {
	var buf []byte
	for body := range j.table.each {
		if file := j.table.pin(body.file); file != nil {
			buf = slices.Grow(buf[:0], int(body.size))[:body.size]
			_, err = j.reader.load(file.fileHeader, body.extent, buf)
			file.readers.Done()
		}
		if err != nil || ctx.Err() != nil {
			break
		}
	}
	return errors.Join(err, ctx.Err())
}

// Level is the version of the operations that the parts store. It rises with each release that adds an operation, or a
// field of one.
type Level uint32

// The levels. An instance of a replicated queue manager stops at an operation of a level above its own.
const (
	Level1 Level = iota + 1
	Level2

	NewestLevel = Level2
)

// Supports reports whether operations of a level may be submitted. It is false only if the journal is replicated and
// some instance may run a release that lacks them. Once true it stays true. It takes no lock.
//
// Apply and Restore must not call it. Checkpoint must write data of a level only if an operation of that level was
// applied, because checkpoints are copied to other instances.
func (j *Journal) Supports(level Level) bool {
	return j.options.Replicator == nil || j.options.Replicator.Level() >= level
}
