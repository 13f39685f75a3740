package vfs

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync does not store the modification time, so that overwriting touches no metadata.
func (f osFile) Sync() error {
	return f.call("fdatasync", unix.Fdatasync)
}

func (f osFile) Allocate(size int64) error {
	err := f.call("fallocate", func(fd int) error { return unix.Fallocate(fd, 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return f.Truncate(size)
	}
	return err
}

// call repeats a system call that a signal interrupted, as package os does.
func (f osFile) call(name string, syscall func(fd int) error) error {
	for {
		err := syscall(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: name, Path: f.Name(), Err: err}
		}
	}
}
