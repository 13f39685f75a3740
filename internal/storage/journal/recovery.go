package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// recovery restores the parts to the state that the directory holds. It writes nothing to an existing journal until it
// has read all of it and found no damage.
type recovery struct {
	j     *Journal
	names []string // the numbered files that were there at the start
	at    position
	file  vfs.File // at.segment
	torn  bool
	usage usage

	// The last frame that was replayed, if any.
	last        frame
	lastSegment fileHeader
}

// run returns an appender at the end of a log that is synced and sealed.
func (r *recovery) run(firstSize int64) (_ *appender, err error) {
	defer func() {
		if err != nil && r.file != nil {
			r.file.Close()
		}
	}()
	if err := r.list(firstSize); err != nil {
		return nil, err
	}
	for _, step := range []func() error{r.restore, r.replay, r.finishRecords, r.checkEnd, r.resync, r.removeUnneeded} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	r.j.counters.index.Store(r.j.records.applied.Index)
	sealed := r.last.kind == 0 || r.last.kind == sealFrame
	log := &appender{position: r.at, dir: r.j.dir, counters: &r.j.counters, file: r.file, sealed: sealed}
	return log, log.seal()
}

// list notes the files, and creates the journal if there is none.
func (r *recovery) list(firstSize int64) error {
	names, err := r.j.dir.fs.List(r.j.dir.root)
	if err != nil {
		return err
	}
	for _, name := range names {
		if number, _, ok := parseFileName(name); ok {
			r.names = append(r.names, name)
			r.j.dir.last.Store(max(r.j.dir.last.Load(), number))
		}
	}
	if slices.Contains(names, checkpointName) {
		return nil
	}
	// An interrupted creation leaves at most segments that were never written to.
	used, err := r.firstUsedAfter(0)
	if err != nil {
		return err
	}
	if used != "" || r.j.dir.readHighWater() > 0 || slices.ContainsFunc(r.names, isSideFile) {
		return r.j.dir.damage(checkpointName, 0, "it is missing")
	}
	return r.create(firstSize)
}

func isSideFile(name string) bool {
	_, suffix, _ := parseFileName(name)
	return suffix == sideSuffix
}

func (r *recovery) create(size int64) error {
	t, err := r.j.dir.writeTemp(func(t temp) error { return writeZeros(context.Background(), t, size) })
	if err != nil {
		return err
	}
	segment, err := installSegment(t, size)
	if err != nil {
		return err
	}
	r.j.table.addFile(segment)
	cp, err := writeCheckpoint(r.j.dir, position{segment: segment, offset: fileHeaderSize}, segment.number, r.j.table, &parts{})
	if err != nil {
		return err
	}
	return cp.install(checkpointName)
}

// restore loads the checkpoint, and checks that every file it needs is there and whole.
func (r *recovery) restore() error {
	if err := r.loadCheckpoint(); err != nil {
		return err
	}
	r.j.records.startAfter(r.at.Mark)
	for _, f := range r.j.table.listFiles() {
		file, err := r.j.dir.openExpected(f.fileHeader)
		if err != nil {
			return err
		}
		file.Close()
	}
	return nil
}

// replay applies frames, following links, up to the first that is not valid.
func (r *recovery) replay() error {
	var s scanner
	for {
		if r.file == nil {
			file, err := r.j.dir.openExpected(r.at.segment)
			if err != nil {
				return err
			}
			r.file = file
			r.j.table.addFile(r.at.segment)
			s.reset(file, r.at.segment, r.at.offset)
		}
		at := r.at
		f, err := s.next()
		if errors.Is(err, errCleanEnd) || errors.Is(err, errBadFrame) {
			r.torn = errors.Is(err, errBadFrame)
			return nil
		}
		if err == nil {
			err = r.replayFrame(f)
		}
		if err != nil {
			return r.j.dir.wrapError(err, at.segment.name(), at.offset)
		}
		if f.kind == linkFrame {
			r.file.Close()
			r.file = nil
		}
	}
}

func (r *recovery) replayFrame(f frame) (err error) {
	if f.Index > r.at.Index+1 || f.Index <= r.at.Index && f.kind != recordsFrame {
		return errMalformed
	}
	r.last, r.lastSegment = f, r.at.segment
	r.usage.logged(f.frameHeader)
	r.at.offset, r.at.Term = f.offset+f.size(), f.Term
	switch f.kind {
	case entriesFrame:
		if err = r.j.records.finish(); err == nil {
			r.at.Index, err = r.j.parts.apply(f)
			r.j.records.startAfter(r.at.Mark)
		}
		return err
	case recordsFrame:
		err = r.j.records.replay(f)
		r.at.Index = r.j.records.last.Index
		return err
	case sealFrame:
		return nil
	case linkFrame:
		next, err := decodeFileHeader(f.ops)
		if err != nil {
			return err
		}
		if next.kind != logFile || next.number <= f.file {
			return errMalformed
		}
		r.at.segment, r.at.offset = next, fileHeaderSize
		return nil
	}
	return fmt.Errorf("a frame of kind %d was %w", f.kind, ErrNewer)
}

// finishRecords applies the records that are not known to be committed, unless a Replicator is there to decide.
func (r *recovery) finishRecords() (err error) {
	if r.j.options.Replicator == nil {
		err = r.j.records.finish()
		r.j.records.startAfter(r.at.Mark)
	}
	return err
}

// checkEnd makes sure that replay stopped at the true end: nothing was written later.
func (r *recovery) checkEnd() error {
	name := r.at.segment.name()
	synced, err := wasSynced(r.file, r.at.segment, r.at.offset)
	if err != nil {
		return r.j.dir.wrapError(err, name, r.at.offset)
	}
	if synced {
		return r.j.dir.damage(name, r.at.offset, "a frame that had been synced is unreadable")
	}
	used, err := r.firstUsedAfter(r.at.segment.number)
	if used != "" {
		return r.j.dir.damage(name, r.at.offset, "the log stops here, yet goes on in "+used)
	}
	return cmp.Or(err, r.j.dir.checkHighWater(r.at))
}

// firstUsedAfter names a segment with a higher number that holds a frame, if there is one.
func (r *recovery) firstUsedAfter(after uint32) (string, error) {
	for _, name := range r.names {
		if number, suffix, _ := parseFileName(name); number <= after || suffix != logSuffix {
			continue
		}
		file, segment, err := r.j.dir.open(name)
		if err != nil {
			return "", err
		}
		used, err := wasSynced(file, segment, 0)
		file.Close()
		if err != nil {
			return "", r.j.dir.wrapError(err, name, 0)
		}
		if used {
			return name, nil
		}
	}
	return "", nil
}

// resync makes durable what recovery has read. The last process may have died before a sync. And after a failed sync
// the kernel still shows the data, but does not store it unless it is written again. Only the last frame can be in
// either state.
func (r *recovery) resync() error {
	if err := r.j.dir.sync(); err != nil {
		return err
	}
	if r.last.kind != 0 {
		if err := r.rewriteLast(); err != nil {
			return err
		}
	}
	if r.torn {
		return r.cutTornWrite()
	}
	return nil
}

func (r *recovery) cutTornWrite() error {
	r.j.logger.Warn("cut a torn write from the end of the journal",
		"file", r.j.dir.path(r.at.segment.name()), "offset", r.at.offset, "last_entry", r.at.Index)
	if _, err := r.file.WriteAt(endMark[:], r.at.offset); err != nil {
		return err
	}
	return r.file.Sync()
}

func (r *recovery) rewriteLast() error {
	file, err := r.j.dir.openExpected(r.lastSegment)
	if err != nil {
		return err
	}
	defer file.Close()
	from := io.NewSectionReader(file, r.last.offset, r.last.size()+frameHeaderSize)
	if _, err := io.Copy(io.NewOffsetWriter(file, r.last.offset), from); err != nil {
		return err
	}
	return file.Sync()
}

// removeUnneeded deletes the files that neither the checkpoint nor the log refers to.
func (r *recovery) removeUnneeded() error {
	needed := map[string]bool{}
	for _, f := range r.j.table.listFiles() {
		needed[f.name()] = true
	}
	for _, name := range r.names {
		if !needed[name] {
			if err := r.j.dir.remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}
