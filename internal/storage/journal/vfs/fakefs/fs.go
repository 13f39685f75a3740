// Package fakefs is a file system in memory that fails as real ones do: it loses, reorders
// and tears what was not synced, fills up, and returns the errors that a test asks for.
package fakefs

import (
	"io"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// Kind is a kind of operation that a Hook sees.
type Kind string

const (
	Create   Kind = "create"
	Read     Kind = "read"
	Write    Kind = "write"
	Allocate Kind = "allocate"
	Sync     Kind = "sync"
	Rename   Kind = "rename"
	Remove   Kind = "remove"
	SyncDir  Kind = "syncdir"
)

// Hook is called before an operation, with no lock held, so it may block or use the FS.
// If it returns an error the operation fails: a write after storing half of its bytes, and
// a sync, as on Linux, leaving the unsynced bytes readable but never to become durable.
type Hook func(kind Kind, path string) error

// FS implements vfs.FS. Directories exist implicitly.
type FS struct {
	mu          sync.Mutex
	names       map[string]*inode // as a running process sees them
	durable     map[string]*inode
	unsynced    []nameChange
	locks       map[string]bool
	capacity    int64
	hook        Hook
	ignoreSyncs bool
	open        int
}

// nameChange is a creation (no from), a removal (no to) or a rename. Each is atomic.
type nameChange struct {
	from, to string
	node     *inode
}

func (c nameChange) applyTo(names map[string]*inode) {
	if names[c.from] == c.node {
		delete(names, c.from)
	}
	if c.to != "" {
		names[c.to] = c.node
	}
}

// New returns an empty file system of unlimited size.
func New() *FS {
	return &FS{names: map[string]*inode{}, durable: map[string]*inode{}, locks: map[string]bool{}, capacity: math.MaxInt64 / 2}
}

// SetHook replaces the hook; nil removes it.
func (f *FS) SetHook(hook Hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// SetCapacity limits the total size of the files. Growth past it fails with ENOSPC.
func (f *FS) SetCapacity(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacity = bytes
}

// IgnoreSyncs makes each later sync of a file succeed without doing anything.
func (f *FS) IgnoreSyncs() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ignoreSyncs = true
}

// Used returns the total size of the files.
func (f *FS) Used() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.used()
}

func (f *FS) used() (total int64) {
	for _, node := range f.names {
		total += int64(len(node.data))
	}
	return total
}

// OpenFiles returns how many files are open.
func (f *FS) OpenFiles() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.open
}

// Files returns a copy of every file's contents, by path.
func (f *FS) Files() map[string][]byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	files := map[string][]byte{}
	for path, node := range f.names {
		files[path] = slices.Clone(node.data)
	}
	return files
}

// SetFile replaces a file, durably.
func (f *FS) SetFile(path string, data []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	node := &inode{data: slices.Clone(data), durable: slices.Clone(data)}
	f.names[path], f.durable[path] = node, node
}

func (f *FS) before(kind Kind, path string) error {
	f.mu.Lock()
	hook := f.hook
	f.mu.Unlock()
	if hook == nil {
		return nil
	}
	return pathError(kind, path, hook(kind, path))
}

func pathError(kind Kind, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(kind), Path: path, Err: err}
}

func (f *FS) change(c nameChange) {
	c.applyTo(f.names)
	f.unsynced = append(f.unsynced, c)
}

func (*FS) MkdirAll(string) error { return nil }

func (f *FS) Lock(path string) (io.Closer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.locks[path] {
		return nil, vfs.ErrLocked
	}
	f.locks[path] = true
	return lock{f, path}, nil
}

type lock struct {
	fs   *FS
	path string
}

func (l lock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locks, l.path)
	return nil
}

func (f *FS) Create(path string) (vfs.File, error) {
	if err := f.before(Create, path); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.names[path] != nil {
		return nil, pathError(Create, path, fs.ErrExist)
	}
	f.change(nameChange{to: path, node: &inode{}})
	return f.openFile(path), nil
}

func (f *FS) Open(path string) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.names[path] == nil {
		return nil, pathError("open", path, fs.ErrNotExist)
	}
	return f.openFile(path), nil
}

func (f *FS) openFile(path string) *file {
	node := f.names[path]
	f.open++
	node.open++
	return &file{fs: f, path: path, node: node}
}

func (f *FS) Rename(from, to string) error { return f.move(Rename, from, to) }
func (f *FS) Remove(path string) error     { return f.move(Remove, path, "") }

// move refuses an open file, as Windows does.
func (f *FS) move(kind Kind, from, to string) error {
	if err := f.before(kind, from); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	node := f.names[from]
	if node == nil {
		return pathError(kind, from, fs.ErrNotExist)
	}
	if node.open > 0 {
		return pathError(kind, from, syscall.EBUSY)
	}
	f.change(nameChange{from, to, node})
	return nil
}

func (f *FS) List(dir string) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var names []string
	for _, path := range slices.Sorted(maps.Keys(f.names)) {
		if filepath.Dir(path) == filepath.Clean(dir) {
			names = append(names, filepath.Base(path))
		}
	}
	return names, nil
}

func (f *FS) SyncDir(dir string) error {
	if err := f.before(SyncDir, dir); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var elsewhere []nameChange
	for _, c := range f.unsynced {
		if filepath.Dir(max(c.from, c.to)) == filepath.Clean(dir) {
			c.applyTo(f.durable)
		} else {
			elsewhere = append(elsewhere, c)
		}
	}
	f.unsynced = elsewhere
	return nil
}

func (f *FS) Free(string) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return max(0, f.capacity-f.used()), nil
}
