// Package vfs is the small file system interface that the journal needs, so that tests can substitute one that fails
// (fakefs). The os files implement it for each operating system.
package vfs

import (
	"errors"
	"io"
)

var ErrLocked = errors.New("locked by another process")

// FS is a file system. Changes to names are durable only after SyncDir.
type FS interface {
	// MkdirAll makes a directory and its parents, durably.
	MkdirAll(dir string) error
	// Lock takes an exclusive lock that ends with the process, or returns ErrLocked.
	Lock(path string) (io.Closer, error)
	// Create makes an empty file under a name that is not in use.
	Create(path string) (File, error)
	// Open opens a file for reading and writing.
	Open(path string) (File, error)
	// Rename replaces to atomically. Neither file may be open.
	Rename(from, to string) error
	Remove(path string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	SyncDir(dir string) error
	// Free returns how many more bytes this user may store under dir.
	Free(dir string) (int64, error)
}

// File is an open file. Its contents and size are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Allocate grows the file to size with zeros, reserving the space where the system can.
	Allocate(size int64) error
	Sync() error
}
