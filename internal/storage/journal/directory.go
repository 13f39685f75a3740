package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

const (
	lockName       = "lock"
	checkpointName = "checkpoint"

	logSuffix  = ".log"
	sideSuffix = ".bodies"
	tempSuffix = ".tmp"
)

// directory names, opens and numbers the journal's files. It ignores files with other names.
type directory struct {
	fs   vfs.FS
	root string
	last atomic.Uint32 // the highest file number given out

	onDamage func(error) // may be nil
}

func fileName(number uint32, suffix string) string { return fmt.Sprintf("%010d%s", number, suffix) }

func parseFileName(name string) (number uint32, suffix string, ok bool) {
	suffix = filepath.Ext(name)
	n, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 10, 32)
	knownSuffix := suffix == logSuffix || suffix == sideSuffix || suffix == tempSuffix
	return uint32(n), suffix, err == nil && knownSuffix && name == fileName(uint32(n), suffix)
}

func (h fileHeader) name() string {
	if h.kind == sideFile {
		return fileName(h.number, sideSuffix)
	}
	return fileName(h.number, logSuffix)
}

func (d *directory) path(name string) string  { return filepath.Join(d.root, name) }
func (d *directory) remove(name string) error { return d.fs.Remove(d.path(name)) }
func (d *directory) sync() error              { return d.fs.SyncDir(d.root) }

func (d *directory) newHeader(kind fileKind, size int64) fileHeader {
	return fileHeader{kind: kind, number: d.last.Add(1), salt: rand.Uint64() | 1, size: size}
}

func (d *directory) damage(name string, offset int64, reason string) error {
	err := &DamageError{File: d.path(name), Offset: offset, Reason: reason}
	if d.onDamage != nil {
		d.onDamage(err)
	}
	return err
}

// wrapError adds the file and offset to an error. If the error means damage, it becomes a *DamageError.
func (d *directory) wrapError(err error, name string, offset int64) error {
	switch {
	case errors.As(err, new(partError)):
	case errors.Is(err, errMalformed):
		return d.damage(name, offset, "its contents are malformed")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return d.damage(name, offset, "it ends too soon")
	case errors.Is(err, fs.ErrNotExist):
		return d.damage(name, offset, "it is missing")
	}
	return fmt.Errorf("%s at offset %d: %w", d.path(name), offset, err)
}

func (d *directory) open(name string) (vfs.File, fileHeader, error) {
	f, err := d.fs.Open(d.path(name))
	if err != nil {
		return nil, fileHeader{}, d.wrapError(err, name, 0)
	}
	h, err := d.readHeader(f, name)
	if err != nil {
		f.Close()
		return nil, h, err
	}
	return f, h, nil
}

func (d *directory) readHeader(f vfs.File, name string) (fileHeader, error) {
	b := make([]byte, fileHeaderSize)
	if err := readAt(f, b, 0); err != nil {
		return fileHeader{}, d.wrapError(err, name, 0)
	}
	h, err := decodeFileHeader(b)
	if err != nil {
		return h, d.wrapError(err, name, 0)
	}
	size, err := f.Size()
	if err == nil && size < h.size {
		err = d.damage(name, size, fmt.Sprintf("it was cut short from %d bytes", h.size))
	}
	return h, err
}

// openExpected opens the file that a link or a checkpoint names.
func (d *directory) openExpected(want fileHeader) (vfs.File, error) {
	f, got, err := d.open(want.name())
	if err == nil && got != want {
		f.Close()
		return nil, d.damage(want.name(), 0, "another file has taken its place")
	}
	return f, err
}

// temp is a file that is still being written. Recovery deletes such files.
type temp struct {
	vfs.File
	dir  *directory
	name string
}

func (d *directory) createTemp() (temp, error) {
	name := fileName(d.last.Add(1), tempSuffix)
	f, err := d.fs.Create(d.path(name))
	return temp{f, d, name}, err
}

// writeTemp creates a temporary file and passes it to write. If that fails, it deletes the file.
func (d *directory) writeTemp(write func(temp) error) (temp, error) {
	t, err := d.createTemp()
	if err != nil {
		return t, err
	}
	if err = write(t); err != nil {
		t.abandon()
	}
	return t, err
}

func (d *directory) allocateTemp(size int64) (temp, error) {
	return d.writeTemp(func(t temp) error { return t.Allocate(size) })
}

func (t temp) abandon() {
	t.Close()
	_ = t.dir.remove(t.name) // If this fails, recovery removes it.
}

// install syncs and closes the file, and only then gives it its final name, so that name never refers to a half-written
// file. If it returns errAbandoned, nothing has changed.
func (t temp) install(name string) error {
	if err := t.Sync(); err != nil {
		t.abandon()
		return abandoned(err)
	}
	if err := t.Close(); err != nil {
		return err
	}
	if err := t.dir.fs.Rename(t.dir.path(t.name), t.dir.path(name)); err != nil {
		return err
	}
	return t.dir.sync()
}

// errAbandoned means that a temporary file did not fit on the disk. Nothing depended on the file, so the work can be
// retried later.
var errAbandoned = errors.New("no room for a working file")

func abandoned(err error) error {
	if vfs.IsFull(err) {
		return fmt.Errorf("%w: %w", errAbandoned, err)
	}
	return err
}

// readAt fills b, or fails.
func readAt(f io.ReaderAt, b []byte, offset int64) error {
	if n, err := f.ReadAt(b, offset); n < len(b) {
		return err
	}
	return nil
}
