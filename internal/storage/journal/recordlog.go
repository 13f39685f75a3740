package journal

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
)

// maxRecent bounds the applied records that stay in memory, for a standby that is a little behind.
const maxRecent = 8 << 20

// recordLog is the index of a replicated log. The files are only ever appended to: a new record replaces those from its
// index on, which cannot have been applied. Only the holder of the writer's lock changes the index.
type recordLog struct {
	parts *parts

	mu          sync.Mutex
	applied     Mark
	last        Mark
	places      []framePlace   // The frame of each record that is kept, up to last.
	recent      []storedRecord // The newest records, up to last. It includes all that are not applied.
	recentBytes int
	members     Record
	wanted      uint64 // The first record that another instance still needs.
}

type framePlace struct{ file, offset uint32 }

func newRecordLog(p *parts) *recordLog { return &recordLog{parts: p, wanted: math.MaxUint64} }

// startAfter resets the log: everything up to at is applied, and cannot be read back as records.
func (l *recordLog) startAfter(at Mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applied, l.last, l.places, l.recent, l.recentBytes = at, at, nil, nil, 0
}

// add appends a record. It ignores one that is already applied, since a replay may begin with those.
func (l *recordLog) add(r storedRecord, at framePlace) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.Index <= l.applied.Index {
		return
	}
	for ; l.last.Index >= r.Index; l.last.Index-- {
		l.recentBytes -= l.recent[len(l.recent)-1].weight()
		l.places, l.recent = l.places[:len(l.places)-1], l.recent[:len(l.recent)-1]
	}
	l.last, l.places, l.recent = r.Mark, append(l.places, at), append(l.recent, r)
	for l.recentBytes += r.weight(); l.recentBytes > maxRecent && l.recent[0].Index <= l.applied.Index; l.recent = l.recent[1:] {
		l.recentBytes -= l.recent[0].weight()
		l.recent[0] = storedRecord{}
	}
}

func (r storedRecord) weight() int {
	const overhead = 128
	return overhead + 2*len(r.ops) + int(r.bodies.size)
}

// pending returns the records that are not yet applied.
func (l *recordLog) pending() []storedRecord {
	return l.recent[len(l.recent)-int(l.last.Index-l.applied.Index):]
}

func (l *recordLog) applyThrough(index uint64) error {
	for _, r := range l.pending() {
		if r.Index > index {
			break
		}
		if err := l.parts.applyEntry(r.ops, &r.bodies); err != nil {
			return fmt.Errorf("apply entry %d: %w", r.Index, err)
		}
		l.mu.Lock()
		l.applied = r.Mark
		if r.Kind == Members {
			l.members = r.Record
		}
		l.mu.Unlock()
	}
	l.parts.afterApply()
	return nil
}

// replay adds a frame's records, and applies as many as had been applied when the frame was stored.
func (l *recordLog) replay(f frame) error {
	f.ops = slices.Clone(f.ops)
	records, err := f.records()
	if err != nil || len(records) == 0 {
		return errMalformed
	}
	for _, r := range records {
		l.add(r, framePlace{f.file, uint32(f.offset)})
	}
	return l.applyThrough(records[0].applied)
}

// finish applies all remaining records, for a journal that is opened without replication. That is safe because no
// client was told that they had failed.
func (l *recordLog) finish() error {
	if l.last == l.applied {
		return nil
	}
	return l.applyThrough(l.last.Index)
}

// find returns the record if it is in memory, and otherwise its place, which is zero if it is not kept.
func (l *recordLog) find(index uint64) (r Record, inMemory bool, at framePlace) {
	l.mu.Lock()
	defer l.mu.Unlock()
	back := l.last.Index - index
	if index > l.last.Index || back >= uint64(len(l.places)) {
		return r, false, at
	}
	if back < uint64(len(l.recent)) {
		held := l.recent[len(l.recent)-1-int(back)]
		r, inMemory = held.Record, len(held.ops) == 0 || len(held.Data) > 0
	}
	return r, inMemory, l.places[len(l.places)-1-int(back)]
}

// resume returns where a checkpoint's replay must start, given the end of the log.
func (l *recordLog) resume(end position, t *bodyTable) position {
	if l.last == l.applied {
		return end
	}
	at := l.places[len(l.places)-len(l.pending())]
	return position{segment: t.file(at.file).fileHeader, offset: int64(at.offset), Mark: l.applied}
}

// trim forgets the applied records in segments before usual. Records that another instance wants are kept back to
// segment oldest. The last applied record always stays, because the next is matched against it. trim returns the first
// segment that is still needed.
func (l *recordLog) trim(usual, oldest, active uint32) uint32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	for index := l.last.Index + 1 - uint64(len(l.places)); index < l.applied.Index; index++ {
		if file := l.places[0].file; file >= usual || file >= oldest && index >= l.wanted {
			break
		}
		l.places = l.places[1:]
	}
	return l.firstNeeded(active)
}

func (l *recordLog) firstNeeded(active uint32) uint32 {
	if len(l.places) == 0 {
		return active
	}
	return l.places[0].file
}

// membersPart keeps the last Members record in the checkpoint: its index, term and data.
type membersPart struct{ *recordLog }

func (membersPart) Apply(Op) error { return errMalformed }
func (membersPart) AfterApply()    {}

func (p membersPart) Checkpoint(w io.Writer) (err error) {
	if m := p.members; m.Index > 0 {
		_, err = w.Write(append(littleEndian.AppendUint64(littleEndian.AppendUint64(nil, m.Index), m.Term), m.Data...))
	}
	return err
}

func (p membersPart) Restore(r *bufio.Reader) (err error) {
	p.members.Kind = Members
	if err = binary.Read(r, littleEndian, &p.members.Mark); err == nil {
		p.members.Data, err = io.ReadAll(r)
	}
	return err
}
