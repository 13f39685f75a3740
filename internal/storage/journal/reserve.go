package journal

import (
	"sync"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// reserveFile keeps part of the reserve from other programs: room for some log and one checkpoint. That is enough to
// remove stored bodies and free their files. The file is never written, and recovery deletes it.
type reserveFile struct {
	dir *directory

	mu   sync.Mutex // not held across I/O
	file spare
}

// reserveFileSize returns the least size of the reserve file, given the size of the active segment.
func (u *usage) reserveFileSize(segment int64) int64 {
	checkpoint := max(u.presentCheckpointSize(), u.liveCheckpointSize()+u.opsSince)
	return checkpoint + min(segment, u.segmentSize/4, firstSegmentSize+checkpoint)
}

func (f *reserveFile) size() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.file.size
}

// replace deletes the current file and uses another. It returns the size of the deleted one.
func (f *reserveFile) replace(with spare) (int64, error) {
	f.mu.Lock()
	old := f.file
	f.file = with
	f.mu.Unlock()
	if old.size == 0 {
		return 0, nil
	}
	return old.size, f.dir.remove(old.name)
}

// release deletes the file, so that the caller can use its space at once. It returns the bytes freed.
func (f *reserveFile) release() (int64, error) {
	size, err := f.replace(spare{})
	if size == 0 || err != nil {
		return 0, err
	}
	return size, f.dir.sync() // ext4 reuses freed blocks only once the deletion is durable.
}

// resize replaces the file with one of the given size. It does nothing if the disk has no room.
func (f *reserveFile) resize(size int64) error {
	t, err := f.dir.allocateTemp(size)
	if vfs.IsFull(err) {
		return nil
	}
	if err == nil {
		err = t.Close()
	}
	if err == nil {
		_, err = f.replace(spare{t.name, size})
	}
	return err
}

// keepReserveFile resizes the file as the backlog grows and shrinks. It leaves enough slack that a short queue causes
// no I/O here.
func (r *reclaimer) keepReserveFile(u *usage, active uint32) (err error) {
	f, need := r.spares.reserve, u.reserveFileSize(r.j.table.file(active).size)
	size, ample := f.size(), need+need/4
	excessive := size > 2*ample && (r.cleanup.due || size > 2*ample+2*u.segmentSize)
	switch {
	case u.refs == 0 && (excessive || r.cleanup.due):
		_, err = f.replace(spare{})
	case u.refs > 0 && (excessive || size < need) && u.free >= 2*ample+u.segmentSize:
		err = f.resize(ample)
	}
	return err
}
