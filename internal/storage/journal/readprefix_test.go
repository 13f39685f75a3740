package journal

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func TestStartOfALargeBodyIsVerifiedOnce(t *testing.T) {
	t.Parallel()
	fs, body := fakefs.New(), bodyOf(1, 1<<20+3)
	s := mustOpen(t, Options{Dir: testDir, FS: fs, CacheSize: 1})
	must(t, s.do(set(1, body), set(2, bodyOf(2, 100))))
	if prefix, whole, err := s.ReadPrefix(t.Context(), s.refs[2]); err != nil || !whole || !bytes.Equal(prefix, bodyOf(2, 100)) {
		t.Fatalf("a small body gave %d bytes, and %v", len(prefix), err)
	}

	var reads atomic.Int64
	ctx, cancel := context.WithCancel(t.Context())
	fs.SetHook(func(kind fakefs.Kind, _ string) error {
		if kind == fakefs.Read && reads.Add(1) == 3 {
			cancel()
		}
		return nil
	})
	if _, _, err := s.ReadPrefix(ctx, s.refs[1]); !errors.Is(err, context.Canceled) || reads.Load() != 3 {
		t.Fatalf("a read that was cancelled gave %v after %d pieces", err, reads.Load())
	}
	for _, want := range []int64{18, 1} {
		before := reads.Load()
		prefix, whole, err := s.ReadPrefix(t.Context(), s.refs[1])
		if got := reads.Load() - before; err != nil || whole || !bytes.Equal(prefix, body[:prefixSize]) || got != want {
			t.Fatalf("got %d bytes in %d reads, want %d reads: %v", len(prefix), got, want, err)
		}
	}
}

func TestStartOfADamagedBodyIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		at         int64
		readBefore bool
	}{"in the prefix": {10, false}, "in the rest": {900 << 10, false}, "in a prefix that was verified": {10, true}} {
		t.Run(name, func(t *testing.T) {
			fs := fakefs.New()
			s := mustOpen(t, Options{Dir: testDir, FS: fs, CacheSize: 1})
			must(t, s.do(set(1, make([]byte, 1<<20))))
			if c.readBefore {
				_, _, err := s.ReadPrefix(t.Context(), s.refs[1])
				must(t, err)
			}
			e, stored := s.table.locate(s.refs[1])
			stored.readers.Done()
			file, err := fs.Open(filepath.Join(testDir, stored.name()))
			must(t, err)
			_, err = file.WriteAt([]byte{1}, int64(e.offset)+c.at)
			must(t, errors.Join(err, file.Close()))
			if _, _, err := s.ReadPrefix(t.Context(), s.refs[1]); !errors.As(err, new(*DamageError)) {
				t.Fatalf("got %v", err)
			}
		})
	}
}
