package journal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func TestLongLivedBodiesDoNotPinDisk(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const segment = 16 << 10
		fs := fakefs.New()
		o := Options{Dir: testDir, FS: fs, SegmentSize: segment, CacheSize: 1}
		s := mustOpen(t, o)
		var want state
		for i := range uint32(1500) {
			changes := []change{set(0, bodyOf(i, 1000))}
			if i%20 == 0 {
				changes = append(changes, set(1+i, bodyOf(i, 20)))
			}
			must(t, s.do(changes...))
			want = want.after(changes)
			synctest.Wait()
			if used, files := fs.Used(), s.Stats().Files; used > 8*segment || files > 6 {
				t.Fatalf("%d bytes in %d files after %d entries", used, files, i)
			}
		}
		must(t, s.Close())
		mustOpen(t, o).expect(t, want)
	})
}

func TestSharedBodyIsStoredOnceAndLivesUntilItsLastRelease(t *testing.T) {
	t.Parallel()
	fs := fakefs.New()
	s := mustOpen(t, tiny(fs))
	changes := []change{set(100, bodyOf(1, 500)), share(101, 100), share(102, 100)}
	must(t, s.do(changes...))
	want := state{}.after(changes)
	for key := uint32(100); key <= 102; key++ {
		if got := s.Stats(); got.Bodies != 1 || got.BodyBytes != 500 {
			t.Fatalf("with key %d: %+v", key, got)
		}
		changes = []change{set(1, bodyOf(1, tinySegment)), del(1), del(key)}
		must(t, s.do(changes...))
		want = want.after(changes)
		must(t, s.Checkpoint())
		must(t, s.Close())
		s = mustOpen(t, tiny(fs))
		s.expect(t, want)
	}
}

func TestBodyHeldOnlyByAReaderIsGoneAfterARestart(t *testing.T) {
	t.Parallel()
	fs := fakefs.New()
	s := mustOpen(t, tiny(fs))
	must(t, s.do(set(1, bodyOf(1, 100))))
	s.Retain(s.refs[1])
	must(t, s.do(del(1)))
	must(t, s.Checkpoint())
	must(t, s.Close())
	mustOpen(t, tiny(fs)).expect(t, state{ops: 2})
}

func TestDeepBacklogKeepsFewFilesOpenAndIsGivenBack(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const keys = 2*slabSize + 5
		fs := fakefs.New()
		o := Options{Dir: testDir, FS: fs, SegmentSize: 8 << 10, CacheSize: 1}
		s := mustOpen(t, o)
		var changes []change
		for key := range uint32(keys) {
			changes = append(changes, set(key, bodyOf(key, 200)))
			must(t, s.Submit(entryOf(changes[key]), nil))
		}
		must(t, s.Commit(new(Entry)))
		must(t, s.Checkpoint())
		must(t, s.Close())

		s = mustOpen(t, o)
		s.expect(t, state{}.after(changes))
		synctest.Wait()
		if open, files := fs.OpenFiles(), s.Stats().Files; files < 5*maxHandles || open > maxHandles+1 {
			t.Fatalf("%d of %d files are open", open, files)
		}
		full := fs.Used()
		for key := range uint32(keys) {
			must(t, s.do(del(key)))
		}
		time.Sleep(2 * measureInterval)
		if used := fs.Used(); used > full/10 {
			t.Fatalf("%d bytes of %d are still used", used, full)
		}
	})
}

// fill commits bodies under new keys until the journal has no room, even after reclaiming.
func fill(t *testing.T, s *store, next *uint32, size int) (keys []uint32) {
	t.Helper()
	for refusals := 0; refusals < 2; *next++ {
		if err := s.do(set(*next, bodyOf(*next, size))); errors.Is(err, ErrNoSpace) {
			refusals++
			synctest.Wait()
		} else {
			must(t, err)
			keys, refusals = append(keys, *next), 0
		}
	}
	return keys
}

func TestFullDiskRefusesBodiesUntilRemovalsFreeRoom(t *testing.T) {
	t.Parallel()
	const capacity = 3 << 20
	for name, c := range map[string]struct {
		size    int
		shuffle bool
	}{
		"oldest first":      {2000, false},
		"in random order":   {2000, true},
		"small bodies":      {300, true},
		"beyond a segment":  {100 << 10, true},
		"half of a segment": {33 << 10, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fs := fakefs.New()
				fs.SetCapacity(capacity)
				o := Options{Dir: testDir, FS: fs}
				s, next := mustOpen(t, o), uint32(0)
				keys := fill(t, s, &next, c.size)
				if stored := len(keys) * c.size; stored < capacity/2 {
					t.Fatalf("refused after only %d bytes", stored)
				}
				must(t, s.Close())
				s = mustOpen(t, o)
				if c.shuffle {
					rand.New(rand.NewPCG(1, 1)).Shuffle(len(keys), func(a, b int) { keys[a], keys[b] = keys[b], keys[a] })
				}
				for _, key := range keys[:len(keys)/2] {
					must(t, s.do(del(key)))
					synctest.Wait()
				}
				if again := fill(t, s, &next, c.size); len(again) < len(keys)/4 {
					t.Fatalf("removing %d bodies made room for %d", len(keys)/2, len(again))
				}
				_, err := s.state()
				must(t, errors.Join(err, s.Close()))
			})
		})
	}
}

func TestBurstIsRefusedBeforeItOverrunsTheDisk(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		fs.SetCapacity(2 << 20)
		s := mustOpen(t, Options{Dir: testDir, FS: fs})
		resume := holdSyncs(fs)
		var err error
		for key := uint32(0); err == nil && key < 100; key++ {
			err = s.Submit(entryOf(set(key, bodyOf(key, 33<<10))), nil)
		}
		resume()
		wantError(t, err, ErrNoSpace)
		must(t, s.Close())
	})
}

func TestDiskFilledByAnotherProgram(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		fs.SetCapacity(2 << 20)
		o := Options{Dir: testDir, FS: fs}
		s := mustOpen(t, o)
		want := s.churn(t, state{}, 1, 20)
		synctest.Wait()
		free, err := fs.Free(testDir)
		must(t, err)
		other := filepath.Join("elsewhere", "large")
		fs.SetFile(other, make([]byte, free))
		time.Sleep(2 * measureInterval)

		wantError(t, s.do(set(1, nil)), ErrNoSpace)
		must(t, s.do(del(1)))
		if err := s.Checkpoint(); err == nil || s.Err() != nil {
			t.Fatalf("the checkpoint returned %v, and the journal's failure is %v", err, s.Err())
		}
		must(t, s.Close())
		s = mustOpen(t, o)
		s.expect(t, want.after([]change{del(1)}))

		must(t, fs.Remove(other))
		time.Sleep(2 * measureInterval)
		must(t, s.do(set(1, nil)))
	})
}

func TestSegmentsStartSmallAndAreRecycled(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		s := mustOpen(t, Options{Dir: testDir, FS: fs, SegmentSize: 2 << 20})
		time.Sleep(2 * measureInterval)
		if used := fs.Used(); used > firstSegmentSize+1024 {
			t.Fatalf("an empty journal takes %d bytes", used)
		}
		body := bodyOf(1, 40<<10)
		write := func(bytes int) {
			for range bytes / len(body) {
				must(t, s.do(set(1, body)))
				synctest.Wait()
			}
		}
		write(12 << 20)
		fs.SetHook(func(kind fakefs.Kind, path string) error {
			if kind == fakefs.Allocate || kind == fakefs.Remove && filepath.Ext(path) == logSuffix {
				t.Errorf("%s %s in a steady state", kind, path)
			}
			return nil
		})
		write(12 << 20)
	})
}

func TestFileIsKeptForAReadInProgress(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs, body := fakefs.New(), bodyOf(100, 50)
		s := mustOpen(t, tiny(fs))
		must(t, s.do(set(100, body), set(1, bodyOf(1, 1200)))) // too large for the cache
		gate := make(chan struct{})
		var held atomic.Bool
		fs.SetHook(func(kind fakefs.Kind, _ string) error {
			if kind == fakefs.Read && !held.Swap(true) {
				<-gate
			}
			return nil
		})
		go func() {
			if got, err := s.get(100); err != nil || !bytes.Equal(got, body) {
				t.Errorf("the slow read failed: %v", err)
			}
		}()
		synctest.Wait()
		defer close(gate)
		s.churn(t, state{}, 1, 100)
		synctest.Wait()
		if s.Stats().MovedBytes == 0 {
			t.Error("the body was never moved")
		}
	})
}
