package fakefs

import (
	"io"
	"io/fs"
	"slices"
	"syscall"
)

type inode struct {
	data     []byte // as a running process sees it
	durable  []byte
	unsynced []write
	open     int
}

// write puts data at offset. With no data it only grows the file to offset.
type write struct {
	offset int64
	data   []byte
}

func (w write) end() int64 { return w.offset + int64(len(w.data)) }

func (w write) applyTo(b []byte) []byte {
	if grow := w.end() - int64(len(b)); grow > 0 {
		b = append(b, make([]byte, grow)...)
	}
	copy(b[w.offset:], w.data)
	return b
}

type file struct {
	fs     *FS
	path   string
	node   *inode
	closed bool
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.fs.before(Read, f.path); err != nil {
		return 0, err
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return 0, pathError(Read, f.path, fs.ErrClosed)
	}
	n := copy(p, f.node.data[min(offset, int64(len(f.node.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	injected := f.fs.before(Write, f.path)
	if injected != nil {
		p = p[:len(p)/2]
	}
	if err := f.store(Write, write{offset, slices.Clone(p)}); err != nil {
		return 0, err
	}
	return len(p), injected
}

func (f *file) Allocate(size int64) error {
	if err := f.fs.before(Allocate, f.path); err != nil {
		return err
	}
	return f.store(Allocate, write{offset: size})
}

func (f *file) store(kind Kind, w write) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return pathError(kind, f.path, fs.ErrClosed)
	}
	if grow := w.end() - int64(len(f.node.data)); grow > 0 && f.fs.used()+grow > f.fs.capacity {
		return pathError(kind, f.path, syscall.ENOSPC)
	}
	f.node.data = w.applyTo(f.node.data)
	f.node.unsynced = append(f.node.unsynced, w)
	return nil
}

func (f *file) Sync() error {
	injected := f.fs.before(Sync, f.path)
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	switch {
	case f.closed:
		return pathError(Sync, f.path, fs.ErrClosed)
	case injected != nil:
		f.node.unsynced = nil
	case !f.fs.ignoreSyncs:
		for _, w := range f.node.unsynced {
			f.node.durable = w.applyTo(f.node.durable)
		}
		f.node.unsynced = nil
	}
	return injected
}

func (f *file) Size() (int64, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return int64(len(f.node.data)), nil
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return pathError("close", f.path, fs.ErrClosed)
	}
	f.closed = true
	f.fs.open--
	f.node.open--
	return nil
}
