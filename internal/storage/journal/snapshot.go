package journal

import (
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/storage/backup"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// ErrSnapshotRevoked ends a snapshot whose files the journal has had to reclaim.
var ErrSnapshotRevoked = errors.New("the disk is nearly full, so the journal has had to reclaim files that were still to be copied: free some space")

// Snapshot is the journal's files as they were at one moment. A directory that holds them opens as after a crash.
// No space is reclaimed until it is closed.
type Snapshot struct {
	Files []backup.File

	j       *Journal
	revoked atomic.Bool
}

// pins tracks the open snapshots, whose files must not be reclaimed.
type pins struct {
	reclaiming sync.Mutex // Held for each of the reclaimer's rounds.
	open       []*Snapshot
}

// Snapshot lists the journal's files as they are now. It blocks commits only for a moment.
func (j *Journal) Snapshot() (*Snapshot, error) {
	j.pins.reclaiming.Lock()
	defer j.pins.reclaiming.Unlock()
	if j.closing() {
		return nil, ErrClosed
	}
	checkpoint, err := j.dir.fs.Open(j.dir.path(checkpointName))
	if err != nil {
		return nil, err
	}
	defer checkpoint.Close()
	size, err := checkpoint.Size()
	if err != nil {
		return nil, err
	}
	s := &Snapshot{j: j}
	var applied uint64 // The last entry that is known to be committed.
	if err := j.writer.call(func() error {
		at := j.writer.log.position
		applied = j.counters.index.Load()
		for _, f := range j.table.listFiles() {
			if f.number == at.segment.number {
				s.add(f.name(), f.size, at.offset)
			} else {
				s.add(f.name(), f.size, f.size)
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	s.Files = append(s.Files, backup.File{Name: highWaterName, Size: highWaterSize, Copy: func(to io.Writer) error {
		_, err := to.Write(encodeHighWater(applied))
		return err
	}})
	// The checkpoint comes last, so that a copy that was cut short is not mistaken for a journal.
	s.add(checkpointName, size, size)
	j.pins.open = append(j.pins.open, s)
	return s, nil
}

func (s *Snapshot) Size() (total int64) {
	for _, f := range s.Files {
		total += f.Size
	}
	return total
}

// add lists a file. The bytes after the first used ones are still being written, and are copied as zeros.
func (s *Snapshot) add(name string, size, used int64) {
	s.Files = append(s.Files, backup.File{Name: name, Size: size, Copy: func(to io.Writer) error { return s.copy(to, name, size, used) }})
}

func (s *Snapshot) copy(to io.Writer, name string, size, used int64) error {
	file, err := s.j.dir.fs.Open(s.j.dir.path(name))
	if err == nil {
		defer file.Close()
		_, err = io.CopyN(to, io.MultiReader(io.NewSectionReader(file, 0, used), io.LimitReader(zeros{}, size-used)), size)
	}
	if s.revoked.Load() {
		return ErrSnapshotRevoked
	} else if s.j.closing() {
		return ErrClosed
	}
	return err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Close lets the journal reclaim space again.
func (s *Snapshot) Close() {
	p := &s.j.pins
	p.reclaiming.Lock()
	defer p.reclaiming.Unlock()
	p.open = slices.DeleteFunc(p.open, func(other *Snapshot) bool { return other == s })
}

// blocksReclaim reports whether the reclaimer must leave the files alone. If puts are being refused it revokes the
// snapshots instead, because puts matter more than a copy.
func (p *pins) blocksReclaim(outOfRoom bool) bool {
	if outOfRoom {
		for _, s := range p.open {
			s.revoked.Store(true)
		}
		p.open = nil
	}
	return len(p.open) > 0
}

// Unpack writes a backup's files, durably, into an empty directory.
func Unpack(from io.Reader, dir string) error {
	disk := vfs.OS{}
	if err := disk.MkdirAll(dir); err != nil {
		return err
	}
	err := backup.Read(from, func(name string, content io.Reader) error {
		file, err := disk.Create(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		_, err = io.Copy(io.NewOffsetWriter(file, 0), content)
		return cmp.Or(err, file.Sync(), file.Close())
	})
	return cmp.Or(err, disk.SyncDir(dir))
}
