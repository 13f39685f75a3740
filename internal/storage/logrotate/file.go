// Package logrotate appends to a log file, and renames it and starts another when it grows too large. It starts no
// goroutine.
package logrotate

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// stamp is the layout of the time that goes before an old file's extension, so that the names sort by age.
const stamp = "2006-01-02T15-04-05.000"

// File is a log file, which its first write creates. It is safe for concurrent use.
type File struct {
	Path    string
	MaxSize int64 // In bytes. One write is never split, and may be larger.
	Keep    int   // How many old files to keep.

	mu     sync.Mutex
	file   *os.File
	size   int64
	closed bool
}

func (f *File) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return 0, os.ErrClosed
	}
	if err := f.open(); err != nil {
		return 0, err
	}
	if f.size > 0 && f.size+int64(len(data)) > f.MaxSize {
		if err := f.rotate(); err != nil {
			return 0, err
		}
	}
	n, err := f.file.Write(data)
	f.size += int64(n)
	return n, err
}

func (f *File) open() error {
	if f.file != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	f.file, f.size = file, info.Size()
	return nil
}

func (f *File) rotate() error {
	if err := f.closeFile(); err != nil {
		return err
	}
	extension := filepath.Ext(f.Path)
	prefix := strings.TrimSuffix(f.Path, extension) + "-"
	if err := os.Rename(f.Path, prefix+time.Now().UTC().Format(stamp)+extension); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	f.prune(filepath.Base(prefix), extension)
	return f.open()
}

// prune removes the oldest files beyond Keep. If that fails, the next rotation tries again.
func (f *File) prune(prefix, extension string) {
	dir := filepath.Dir(f.Path)
	entries, _ := os.ReadDir(dir)
	var old []string
	for _, entry := range entries {
		rest, hasPrefix := strings.CutPrefix(entry.Name(), prefix)
		if _, err := time.Parse(stamp+extension, rest); hasPrefix && err == nil {
			old = append(old, entry.Name())
		}
	}
	for _, name := range old[:max(len(old)-f.Keep, 0)] {
		_ = os.Remove(filepath.Join(dir, name))
	}
}

func (f *File) closeFile() error {
	file := f.file
	if file == nil {
		return nil
	}
	f.file = nil
	return file.Close()
}

func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	return f.closeFile()
}
