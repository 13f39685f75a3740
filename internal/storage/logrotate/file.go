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

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// stamp is the layout of the time that goes before an old file's extension, so that the names sort by age.
const stamp = "2006-01-02T15-04-05.000"

// File is a log file, which its first write creates. It is safe for concurrent use.
//
// Each write opens the file anew, so that nothing is written to one that somebody has moved or deleted.
type File struct {
	Path    string
	MaxSize int64 // In bytes. One write is never split, and may be larger.
	Keep    int   // How many old files to keep.

	mu sync.Mutex
}

// Write appends all of data, or else nothing.
func (f *File) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	size, err := f.makeRoom(int64(len(data)))
	if err != nil {
		return 0, err
	}
	file, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil && n > 0 && os.Truncate(f.Path, size) == nil {
		n = 0 // Half a line would spoil the next one too.
	}
	return n, err
}

// makeRoom rotates the file if it cannot take that many more bytes, and returns the size that it then has.
func (f *File) makeRoom(more int64) (size int64, err error) {
	switch info, err := os.Stat(f.Path); {
	case errors.Is(err, os.ErrNotExist):
		return 0, os.MkdirAll(filepath.Dir(f.Path), 0o700)
	case err != nil:
		return 0, err
	case info.Size() == 0 || info.Size()+more <= f.MaxSize:
		return info.Size(), nil
	}
	extension := filepath.Ext(f.Path)
	prefix := strings.TrimSuffix(f.Path, extension) + "-"
	if err := atomicfile.RenameUnsynced(f.Path, prefix+time.Now().UTC().Format(stamp)+extension); err != nil {
		return 0, err
	}
	f.prune(filepath.Base(prefix), extension)
	return 0, nil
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
