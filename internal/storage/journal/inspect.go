package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// Inspection is the result of reading a whole journal, continuing past any damage.
type Inspection struct {
	// Damage has a line for each place that cannot be read, and for each consequence of that.
	Damage []string
	// Unclaimed are bodies that a damaged checkpoint lists, and that no part has retained.
	Unclaimed []BodyRef
	Close     func()
}

// inspector is like recovery, but writes nothing and continues past damage.
type inspector struct {
	recovery
	Inspection
	unapplied int
}

// Inspect opens the journal for reading only. It gives the parts all that can be read, after which Read works. It fails
// if the directory holds no journal, is in use, or was written by a newer version. The journal must have no Replicator.
func (j *Journal) Inspect() (Inspection, error) {
	in := inspector{recovery: recovery{j: j}}
	names, err := j.dir.fs.List(j.dir.root)
	in.names = slices.DeleteFunc(names, func(name string) bool { return !isJournalFile(name) })
	if err != nil || len(in.names) == 0 {
		return Inspection{}, errors.Join(fmt.Errorf("%s holds no journal: name a queue manager's data directory", j.dir.root), err)
	}
	lock, err := j.dir.fs.Lock(j.dir.path(lockName))
	if errors.Is(err, vfs.ErrLocked) {
		return Inspection{}, fmt.Errorf("%s is in use: stop the queue manager first, or check a backup of it", j.dir.root)
	} else if err != nil {
		return Inspection{}, err
	}
	in.Close = func() {
		j.reader.close()
		lock.Close()
	}
	j.parts.tolerate = func() { in.unapplied++ }
	if err = in.load(); err == nil {
		err = in.follow()
	}
	if err == nil {
		err = cmp.Or(in.finishRecords(), in.note(in.j.dir.checkHighWater(in.at)))
	}
	if in.unapplied > 0 {
		in.Damage = append(in.Damage, fmt.Sprintf("%d operations concern messages or queues that are not there", in.unapplied))
	}
	if err != nil {
		in.Close()
	}
	return in.Inspection, err
}

func isJournalFile(name string) bool {
	_, _, numbered := parseFileName(name)
	return numbered || name == checkpointName
}

// note adds err to the list if it is damage, and returns it otherwise.
func (in *inspector) note(err error) error {
	damage, is := errors.AsType[*DamageError](err)
	if !is {
		return err
	}
	if line := damage.Place(); !slices.Contains(in.Damage, line) {
		in.Damage = append(in.Damage, line)
	}
	return nil
}

func (in *inspector) load() error {
	err := in.loadCheckpoint()
	in.j.records.startAfter(in.at.Mark)
	if err != nil {
		for body := range in.j.table.each {
			if in.j.table.references(body.ref) == 1 { // Only loadCheckpoint holds it.
				in.Unclaimed = append(in.Unclaimed, body.ref)
			}
		}
	}
	if err := in.note(err); err != nil {
		return err
	}
	for _, f := range in.j.table.listFiles() {
		file, err := in.j.dir.openExpected(f.fileHeader)
		if err == nil {
			file.Close()
		} else if err := in.note(err); err != nil {
			return err
		}
	}
	return nil
}

// follow replays the segments from the checkpoint's on. Where a link is lost, it goes by file number.
func (in *inspector) follow() error {
	for more := in.at.offset != 0 || in.findSegment(); more; {
		linked, err := in.replaySegment()
		if err != nil {
			return err
		}
		more = linked || in.findSegment()
	}
	return nil
}

// findSegment moves to the next segment that has a frame.
func (in *inspector) findSegment() bool {
	for _, name := range in.names {
		if number, suffix, _ := parseFileName(name); number <= in.at.segment.number || suffix != logSuffix {
			continue
		}
		file, segment, err := in.j.dir.open(name)
		if err != nil {
			_ = in.note(err)
			continue
		}
		_, used, _ := findFrame(file, segment, 0, 0)
		file.Close()
		if used {
			if in.at.offset != 0 {
				_ = in.note(in.j.dir.damage(in.at.segment.name(), in.at.offset, "the log stops here, yet goes on in "+name))
			}
			in.at.segment, in.at.offset = segment, fileHeaderSize
			return true
		}
	}
	return false
}

func (in *inspector) replaySegment() (linked bool, err error) {
	segment, name := in.at.segment, in.at.segment.name()
	if whole, err := in.j.dir.openExpected(segment); err == nil {
		whole.Close()
	} else if err := in.note(err); err != nil {
		return false, err
	}
	file, err := in.j.dir.fs.Open(in.j.dir.path(name)) // Frames have their own checksums, so a damaged file header does not matter.
	if err != nil {
		return false, nil //nolint:nilerr // It is noted above.
	}
	defer file.Close()
	in.j.table.addFile(segment)
	var s scanner
	for s.reset(file, segment, in.at.offset); ; {
		at := s.offset
		f, err := s.next()
		if err != nil {
			next, found, _ := findFrame(file, segment, at+1, at)
			var opsIntact bool
			f, opsIntact = recoverFrame(file, segment, at)
			switch {
			case !found && !opsIntact:
				return false, nil
			case !opsIntact:
				_ = in.note(in.j.dir.damage(name, at, fmt.Sprintf("%d bytes of the log are unreadable", next-at)))
				s.reset(file, segment, next)
				continue
			case !found && !in.logContinues():
				return false, nil // This is a torn write, which was never acknowledged.
			}
			_ = in.note(in.j.dir.damage(name, at, "message bodies in this frame fail their checksums"))
			s.reset(file, segment, at+f.size())
		}
		if lost := f.Index - in.at.Index - 1; f.Index > in.at.Index+1 {
			in.Damage = append(in.Damage, fmt.Sprintf("%d commits before offset %d of %s are lost: what they put is missing, and what they got may be back", lost, f.offset, name))
			in.at.Index = f.Index - 1
			if err := in.finishRecords(); err != nil {
				return false, err
			}
		}
		if err := in.replayFrame(f); err != nil || f.kind == linkFrame {
			return err == nil, err
		}
	}
}

func (in *inspector) logContinues() bool {
	used, _ := in.firstUsedAfter(in.at.segment.number)
	return used != ""
}

// recoverFrame returns the frame at offset, and reports whether its only damage is in its bodies.
//
// Each body ends with its own checksum, which uses the same polynomial as the frame's. So every valid body of a given
// size contributes the same to the frame's checksum. If the frame passes with stand-ins for its bodies, its operations
// are intact.
func recoverFrame(file vfs.File, segment fileHeader, offset int64) (f frame, opsIntact bool) {
	head := make([]byte, frameHeaderSize)
	if readAt(file, head, offset) != nil {
		return f, false
	}
	h, ok := decodeFrameHeader(head, segment, offset)
	if !ok {
		return f, false
	}
	f = frame{frameHeader: h, file: segment.number, offset: offset, ops: make([]byte, h.opsSize)}
	if readAt(file, f.ops, offset+frameHeaderSize) != nil {
		return f, false
	}
	sum, at := checksum(segment.checksumSeed(offset), f.ops), offset+frameHeaderSize+h.opsSize
	for rest := f.ops; len(rest) > 0 && ok; {
		var entry []byte
		for entry, rest, ok = cutSized(rest); len(entry) > 0 && ok; {
			var op storedOp
			op, entry, ok = cutOp(entry)
			if op.stored > uint64(offset+h.size()-at) {
				return f, false
			} else if op.stored > 0 {
				body := make([]byte, op.stored-checksumSize, op.stored)
				sum, at = checksum(sum, littleEndian.AppendUint32(body, checksum(segment.checksumSeed(at), body))), at+int64(op.stored)
			}
		}
	}
	return f, ok && sum == h.sum && h.bodiesSize > 0
}
