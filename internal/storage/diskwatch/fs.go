package diskwatch

import (
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// Only calls that change the disk are watched, because a frozen file system still answers the others.

func (w *Watch) Create(path string) (vfs.File, error) {
	w.begin()
	defer w.end()
	return w.wrap(w.FS.Create(path))
}

func (w *Watch) Open(path string) (vfs.File, error) { return w.wrap(w.FS.Open(path)) }

func (w *Watch) Rename(from, to string) error {
	w.begin()
	defer w.end()
	return w.FS.Rename(from, to)
}

func (w *Watch) Remove(path string) error {
	w.begin()
	defer w.end()
	return w.FS.Remove(path)
}

func (w *Watch) SyncDir(dir string) error {
	w.begin()
	defer w.end()
	return w.FS.SyncDir(dir)
}

func (w *Watch) wrap(f vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return &file{File: f, watch: w}, nil
}

type file struct {
	vfs.File
	watch    *Watch
	unsynced atomic.Int64
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	f.watch.begin()
	defer f.watch.end()
	f.unsynced.Add(int64(len(data)))
	return f.File.WriteAt(data, offset)
}

func (f *file) Allocate(size int64) error {
	f.watch.begin()
	defer f.watch.end()
	return f.File.Allocate(size)
}

func (f *file) Sync() error {
	bytes := f.unsynced.Swap(0)
	f.watch.syncing.Add(bytes)
	defer f.watch.syncing.Add(-bytes)
	f.watch.begin()
	defer f.watch.end()
	return f.File.Sync()
}
