package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// OS is the real file system. What it creates is private to the user.
type OS struct{}

func (o OS) MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := o.MkdirAll(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return o.SyncDir(parent)
}

func (OS) Lock(path string) (io.Closer, error) {
	lock := flock.New(path)
	held, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !held {
		return nil, ErrLocked
	}
	return lock, nil
}

func (OS) Create(path string) (File, error) { return open(path, os.O_CREATE|os.O_EXCL) }
func (OS) Open(path string) (File, error)   { return open(path, 0) }
func (OS) Rename(from, to string) error     { return atomicfile.RenameUnsynced(from, to) }
func (OS) SyncDir(dir string) error         { return atomicfile.SyncDir(dir) }
func (OS) Remove(path string) error         { return os.Remove(path) }

func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

type osFile struct{ *os.File }

func open(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
