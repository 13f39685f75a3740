package journal

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// holdSyncs makes every sync wait until the returned function is called.
func holdSyncs(fs *fakefs.FS) (resume func()) {
	gate := make(chan struct{})
	fs.SetHook(func(kind fakefs.Kind, _ string) error {
		if kind == fakefs.Sync {
			<-gate
		}
		return nil
	})
	return func() { close(gate) }
}

func TestRealDiskKeepsEverythingAcrossRestarts(t *testing.T) {
	t.Parallel()
	o := Options{Dir: filepath.Join(t.TempDir(), "new", "journal"), SegmentSize: 8 << 10, CacheSize: 1}
	var want state
	for seed := range uint64(3) {
		s := mustOpen(t, o)
		s.expect(t, want)
		want = s.churn(t, want, seed, 60)
		s.expect(t, want)
		must(t, s.Close())
	}
	if got := mustOpen(t, o).Stats().LastIndex; got != 180 {
		t.Fatalf("last index %d, want 180", got)
	}
}

func TestDirectoryIsLocked(t *testing.T) {
	t.Parallel()
	o := Options{Dir: t.TempDir()}
	first := mustOpen(t, o)
	wantError(t, newStore(o).Open(), ErrLocked)
	must(t, first.Close())
	mustOpen(t, o)
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	t.Parallel()
	fs := fakefs.New()
	others := []string{"raft.db", "7.log", "notes.tmp"}
	for _, name := range others {
		fs.SetFile(filepath.Join(testDir, name), []byte("mine"))
	}
	for range 2 {
		_, err := recovered(tiny(fs))
		must(t, err)
	}
	for _, name := range others {
		if string(fs.Files()[filepath.Join(testDir, name)]) != "mine" {
			t.Errorf("%s was changed", name)
		}
	}
}

func TestEntriesWaitForTheSyncAndShareTheNext(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		s := mustOpen(t, Options{Dir: testDir, FS: fs})
		resume := holdSyncs(fs)
		var order, want []uint32
		for key := range uint32(50) {
			want = append(want, key)
			must(t, s.Submit(entryOf(set(key, bodyOf(key, 10))), func(err error) {
				if body, _ := s.get(key); err != nil || body == nil || s.groups != min(int(key)+1, 2) {
					t.Errorf("entry %d was done before it was applied: %v", key, err)
				}
				order = append(order, key)
			}))
			synctest.Wait()
		}
		if s.ops != 0 || len(order) != 0 {
			t.Error("an entry was applied before its sync")
		}
		resume()
		must(t, s.Commit(new(Entry)))
		if syncs := s.Stats().Syncs; !slices.Equal(order, want) || syncs != 2 {
			t.Fatalf("%d syncs, want 2; order %v", syncs, order)
		}
	})
}

func TestOnlyDeferrableEntriesWait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := mustOpen(t, tiny(fakefs.New()))
		step := func(what string, wantTime time.Duration, wantSyncs int64, do func() error) {
			began, syncs := time.Now(), s.Stats().Syncs
			must(t, do())
			if took, syncs := time.Since(began), s.Stats().Syncs-syncs; took != wantTime || syncs != wantSyncs {
				t.Errorf("%s took %v and %d syncs, want %v and %d", what, took, syncs, wantTime, wantSyncs)
			}
		}
		deferrable := entryOf(del(1))
		deferrable.Deferrable = true
		step("a lone entry", 0, 1, func() error { return s.do(del(1)) })
		step("a barrier", 0, 0, func() error { return s.Commit(new(Entry)) })
		step("a deferrable entry", linger, 1, func() error { return s.Commit(deferrable) })
		step("one of each", 0, 1, func() error {
			must(t, s.Submit(deferrable, nil))
			synctest.Wait()
			return s.do(del(2))
		})
	})
}

func TestCallbackMaySubmitItsEntryAgain(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, tiny(fakefs.New()))
	e, finished := new(Entry), make(chan error)
	var again func(error)
	again = func(err error) {
		if err != nil || s.ops == 20 {
			finished <- err
			return
		}
		e.Reset()
		e.AddWithBody(storeTag, entryOf(set(1, nil)).ops[3:], bodyOf(s.ops, 30))
		if err := s.Submit(e, again); err != nil {
			finished <- err
		}
	}
	must(t, s.Submit(e, again))
	must(t, <-finished)
	s.expect(t, state{20, map[uint32][]byte{1: bodyOf(19, 30)}})
}

func TestCloseFinishesWhatWasSubmitted(t *testing.T) {
	t.Parallel()
	fs := fakefs.New()
	s := newStore(tiny(fs))
	wantError(t, s.do(del(1)), ErrClosed)
	must(t, s.Open())
	changes := []change{set(1, bodyOf(1, 50))}
	e, result := entryOf(changes...), errors.New("not done")
	e.Deferrable = true
	must(t, s.Submit(e, func(err error) { result = err }))
	must(t, s.Close())
	must(t, result)
	wantError(t, s.do(del(1)), ErrClosed)
	wantError(t, s.Checkpoint(), ErrClosed)
	mustOpen(t, tiny(fs.AfterPowerLoss(0))).expect(t, state{}.after(changes))
}

func TestBodiesOfEverySize(t *testing.T) {
	t.Parallel()
	fs := fakefs.New()
	o := Options{Dir: testDir, FS: fs, SegmentSize: 64 << 10}
	s := mustOpen(t, o)
	const overhead = 2*frameHeaderSize + 19 // of a frame with one large body
	var want state
	for key, size := range []int{0, 1, 64 << 10, maxBuffer - overhead, maxBuffer - overhead + 1, maxBuffer + 1, 2*maxBuffer + 7} {
		changes := []change{set(uint32(key), bodyOf(uint32(key), size))}
		must(t, s.do(changes...))
		want = want.after(changes)
		mustOpen(t, Options{Dir: testDir, FS: fs.AfterPowerLoss(0)}).expect(t, want)
	}
	s.expect(t, want)
}

func TestOversizedEntryIsRefused(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, tiny(fakefs.New()))
	var e Entry
	e.AddWithBody(storeTag, nil, slices.Repeat([][]byte{make([]byte, 1<<20)}, 1024)...)
	wantError(t, s.Commit(&e), ErrTooLarge)
	must(t, s.do(del(1)))
}

func TestRecentBodiesNeedNoDisk(t *testing.T) {
	t.Parallel()
	fs := fakefs.New()
	s := mustOpen(t, Options{Dir: testDir, FS: fs, CacheSize: 4 << 10})
	for key := range uint32(10) {
		must(t, s.do(set(key, bodyOf(key, 1000))))
	}
	fs.SetHook(func(kind fakefs.Kind, _ string) error {
		if kind == fakefs.Read {
			return syscall.EIO
		}
		return nil
	})
	if body, err := s.get(9); err != nil || !bytes.Equal(body, bodyOf(9, 1000)) {
		t.Fatalf("the newest body was not in the cache: %v", err)
	}
	_, err := s.get(5)
	wantError(t, err, syscall.EIO)
}

func TestFailedSyncStopsEverything(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		s := mustOpen(t, tiny(fs))
		gate := make(chan struct{})
		var seen []fakefs.Kind
		fs.SetHook(func(kind fakefs.Kind, _ string) error {
			seen = append(seen, kind)
			if kind == fakefs.Sync {
				<-gate
				return syscall.EIO
			}
			return nil
		})
		results := make(chan error, 3)
		for _, e := range []*Entry{entryOf(del(1)), entryOf(del(2)), {}} {
			must(t, s.Submit(e, func(err error) { results <- err }))
			synctest.Wait()
		}
		close(gate)
		<-s.Failed()
		for _, err := range []error{<-results, <-results, <-results, s.Err(), s.do(del(3)), s.Checkpoint(), s.Close()} {
			wantError(t, err, syscall.EIO)
		}
		if s.ops != 0 || !slices.Equal(seen, []fakefs.Kind{fakefs.Write, fakefs.Sync}) {
			t.Fatalf("%d operations were applied, and the disk saw %v", s.ops, seen)
		}
	})
}

func TestFailedApplyStopsEverything(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, tiny(fakefs.New()))
	wantError(t, s.do(del(1), change{verb: '?'}), errUnknownVerb)
	wantError(t, s.do(del(1)), errUnknownVerb)
	wantError(t, s.Checkpoint(), errUnknownVerb)
}

// blob is a part whose state is the data of its last operation.
type blob struct{ data []byte }

func (b *blob) Apply(op Op) error { b.data = slices.Clone(op.Data); return nil }
func (b *blob) AfterApply()       {}

func (b *blob) Checkpoint(w io.Writer) error {
	_, err := w.Write(b.data)
	return err
}

func (b *blob) Restore(r *bufio.Reader) (err error) {
	b.data, err = io.ReadAll(r)
	return err
}

func withBlob(t *testing.T, fs *fakefs.FS, data []byte) (*store, *blob) {
	s, b := newStore(tiny(fs)), new(blob)
	s.Register(200, b)
	must(t, s.Open())
	t.Cleanup(func() { s.Close() })
	if data != nil {
		var e Entry
		e.Add(200, data)
		must(t, s.Commit(&e))
	}
	return s, b
}

func TestEachPartRestoresItsOwnCheckpoint(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, maxChunkData, 3*maxChunkData + 1} {
		fs := fakefs.New()
		s, _ := withBlob(t, fs, bodyOf(1, size))
		want := s.churn(t, state{}, 1, 10)
		must(t, s.Checkpoint())
		must(t, s.Close())
		s, b := withBlob(t, fs, nil)
		s.expect(t, want)
		if !bytes.Equal(b.data, bodyOf(1, size)) || s.groups != 0 {
			t.Fatalf("restored %d bytes of %d, and replayed %d frames", len(b.data), size, s.groups)
		}
	}
}

func TestNewerDataIsRefusedAndUntouched(t *testing.T) {
	t.Parallel()
	newerVersionOf := func(suffix string) func(*store, *fakefs.FS) {
		return func(s *store, fs *fakefs.FS) {
			must(t, s.Close())
			for path, data := range fs.Files() {
				if strings.HasSuffix(path, suffix) {
					copy(data, preamble(formatVersion+1))
					fs.SetFile(path, data)
				}
			}
		}
	}
	for name, prepare := range map[string]func(*store, *fakefs.FS){
		"tag in the log":        func(*store, *fakefs.FS) {},
		"tag in the checkpoint": func(s *store, _ *fakefs.FS) { must(t, s.Checkpoint()) },
		"checkpoint version":    newerVersionOf(checkpointName),
		"segment version":       newerVersionOf(logSuffix),
	} {
		t.Run(name, func(t *testing.T) {
			fs := fakefs.New()
			var data []byte
			if strings.HasPrefix(name, "tag") {
				data = []byte("new")
			}
			s, _ := withBlob(t, fs, data)
			prepare(s, fs)
			fs = fs.AfterKill()
			fs.SetFile(filepath.Join(testDir, fileName(99, tempSuffix)), nil)
			before := fs.Files()
			wantError(t, newStore(tiny(fs)).Open(), ErrNewer)
			if !maps.EqualFunc(before, fs.Files(), bytes.Equal) {
				t.Fatal("the directory was changed")
			}
		})
	}
}

func TestReadsRaceWithCommitsAndReclamation(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, tiny(fakefs.New()))
	reading, stop := context.WithCancel(t.Context())
	var readers, writers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for key := uint32(0); reading.Err() == nil; key = (key + 1) % 64 {
				if body, err := s.get(key); err != nil || !bytes.Equal(body, bodyOf(key, len(body))) {
					t.Errorf("key %d has a wrong body: %v", key, err)
					return
				}
				runtime.Gosched()
			}
		})
	}
	for w := range uint32(4) {
		writers.Go(func() {
			for i := uint32(0); i < 500 || s.Stats().MovedBytes == 0; i++ {
				key := w
				if i%10 == 0 {
					key = (i + w) % 64
				}
				if err := s.do(set(key, bodyOf(key, int(100+i%100)))); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	stop()
	readers.Wait()
}
