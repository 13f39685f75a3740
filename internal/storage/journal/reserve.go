package journal

import (
	"sync"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// reserveFile holds the part of the reserve that no other program may take: room for some log and one checkpoint, with
// which stored bodies can be removed and their files given back. It is never written, and recovery deletes it.
type reserveFile struct {
	dir *directory

	mu   sync.Mutex // not held across I/O
	file spare
}

// reserveFileSize is what the file should hold at least, beside an active segment of that size.
func (u *usage) reserveFileSize(segment int64) int64 {
	checkpoint := max(u.presentCheckpointSize(), u.liveCheckpointSize()+u.opsSince)
	return checkpoint + min(segment, u.segmentSize/4, firstSegmentSize+checkpoint)
}

func (f *reserveFile) size() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.file.size
}

// replace deletes the file, and reports its size.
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

// release gives the room to the file system, for the caller to use at once. It returns how much that is.
func (f *reserveFile) release() (int64, error) {
	size, err := f.replace(spare{})
	if size == 0 || err != nil {
		return 0, err
	}
	return size, f.dir.sync() // ext4 gives out freed blocks only once their freeing is durable.
}

// resize does nothing if the disk has no room.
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

// keepReserveFile lets the file follow the backlog, but not so closely that a short queue costs any I/O here.
func (r *reclaimer) keepReserveFile(u *usage, active uint32) (err error) {
	f, need := r.spares.reserve, u.reserveFileSize(r.j.table.header(active).size)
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
