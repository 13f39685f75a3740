package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// maxSpares covers the segments that are written between two checkpoints of a short queue.
const maxSpares = 3

// spare is a file whose blocks have all been written, so that syncing a frame in it
// touches no metadata. Nothing refers to it, and recovery deletes it.
type spare struct {
	name string
	size int64
}

// spares supplies new segments: old ones recycled, or files filled with zeros in the background.
type spares struct {
	dir         *directory
	segmentSize int64
	orders      chan int64
	reserve     *reserveFile

	mu    sync.Mutex
	ready []spare
}

func newSpares(dir *directory, segmentSize int64) *spares {
	return &spares{dir: dir, segmentSize: segmentSize, orders: make(chan int64, 1), reserve: &reserveFile{dir: dir}}
}

// order asks the filler for a spare of the given size. The filler skips it if a spare is ready by then.
func (s *spares) order(size int64) {
	select {
	case s.orders <- size:
	default:
	}
}

// run is the filler's goroutine.
func (s *spares) run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case size := <-s.orders:
			if s.count() > 0 {
				continue
			}
			if err := s.fill(ctx, size); err != nil && !vfs.IsFull(err) && !errors.Is(err, ErrClosed) {
				return err
			}
		}
	}
}

func (s *spares) fill(ctx context.Context, size int64) error {
	t, err := s.dir.writeTemp(func(t temp) error { return writeZeros(ctx, t, size) })
	if err != nil {
		return err
	}
	if err := t.Close(); err != nil {
		return err
	}
	s.put(spare{t.name, size})
	return nil
}

// writeZeros fills a file. It syncs as it goes, so that no commit waits behind one long flush.
func writeZeros(ctx context.Context, f vfs.File, size int64) error {
	const piece, syncEvery = 64 << 10, 1 << 20
	zeros := make([]byte, min(piece, size))
	for at := int64(0); at < size; {
		if ctx.Err() != nil {
			return ErrClosed
		}
		n, err := f.WriteAt(zeros[:min(piece, size-at)], at)
		if err != nil {
			return err
		}
		at += int64(n)
		if at%syncEvery == 0 || at == size {
			if err := f.Sync(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *spares) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.ready)
}

func (s *spares) put(sp spare) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready = append(s.ready, sp)
}

func (s *spares) take(atLeast int64) (spare, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, sp := range s.ready {
		if sp.size >= atLeast {
			s.ready = slices.Delete(s.ready, i, i+1)
			return sp, true
		}
	}
	return spare{}, false
}

// recycle keeps as a spare, or else deletes, a file that no durable checkpoint needs.
func (s *spares) recycle(h fileHeader) error {
	if h.kind != logFile || h.size != s.segmentSize || s.count() >= maxSpares {
		return s.dir.remove(h.name())
	}
	s.put(spare{h.name(), h.size})
	return nil
}

func (s *spares) trim(keep int) error {
	for s.count() > keep {
		if sp, ok := s.take(0); ok {
			if err := s.dir.remove(sp.name); err != nil {
				return err
			}
		}
	}
	return nil
}

// activate makes a durable, empty segment of at least need bytes. It uses a spare if there is one, or else allocates
// the usual size. On a full disk it releases the reserve file and allocates a small one.
func (s *spares) activate(need, usual int64) (fileHeader, error) {
	if sp, ok := s.take(need); ok {
		f, err := s.dir.fs.Open(s.dir.path(sp.name))
		if err != nil {
			return fileHeader{}, err
		}
		return installSegment(temp{f, s.dir, sp.name}, sp.size)
	}
	size := max(need, usual)
	t, err := s.dir.allocateTemp(size)
	if vfs.IsFull(err) {
		released, failure := s.reserve.release()
		if released == 0 {
			return fileHeader{}, cmp.Or(failure, err)
		}
		size = max(need, min(released, s.segmentSize)/8)
		t, err = s.dir.allocateTemp(size)
	}
	if err != nil {
		return fileHeader{}, err
	}
	return installSegment(t, size)
}

func installSegment(t temp, size int64) (fileHeader, error) {
	h := t.dir.newHeader(logFile, size)
	if _, err := t.WriteAt(append(h.encode(), endMark[:]...), 0); err != nil {
		t.abandon()
		return h, err
	}
	return h, t.install(h.name())
}
