package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

// history is the model's state after each submitted entry, and how many were reported done.
type history struct {
	mu     sync.Mutex
	states []state
	done   int
}

func newHistory(first state) *history { return &history{states: []state{first}} }

func (h *history) submit(s *store, changes []change, deferrable bool) error {
	h.mu.Lock()
	h.states = append(h.states, h.states[len(h.states)-1].after(changes))
	n := len(h.states) - 1
	h.mu.Unlock()
	e := entryOf(changes...)
	e.Deferrable = deferrable
	return s.Submit(e, func(err error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if err == nil {
			h.done = n
		}
	})
}

// drive submits random entries in bursts, with pauses long enough for a seal. It needs a
// synctest bubble, and stops at the first refusal.
func (h *history) drive(s *store, seed uint64, entries int) {
	rng := rand.New(rand.NewPCG(seed, 2))
	for range entries {
		if h.submit(s, randomChanges(rng), rng.IntN(5) == 0) != nil {
			return
		}
		if n := rng.IntN(20); n == 0 {
			time.Sleep(3 * idleTime)
		} else if n < 12 {
			synctest.Wait()
		}
	}
}

// crash is a killed process's disk, and the states that it may recover to.
type crash struct {
	before  string
	disk    *fakefs.FS
	allowed []state
}

func (h *history) crashNow(fs *fakefs.FS, before string) crash {
	h.mu.Lock()
	defer h.mu.Unlock()
	return crash{before, fs.AfterKill(), h.states[h.done:]}
}

// crashesOf runs a process on fs, and returns a crash for each moment that can differ on disk.
func crashesOf(fs *fakefs.FS, h *history, process func()) []crash {
	var mu sync.Mutex
	var crashes []crash
	fs.SetHook(func(kind fakefs.Kind, path string) error {
		if kind != fakefs.Read {
			c := h.crashNow(fs, fmt.Sprint(kind, " ", path))
			mu.Lock()
			defer mu.Unlock()
			crashes = append(crashes, c)
		}
		return nil
	})
	process()
	fs.SetHook(nil)
	return append(crashes, h.crashNow(fs, "exit"))
}

// verify recovers disk to an allowed state, and checks that this state is then safe from
// a loss of power, although recovery may have read it from the page cache.
func (c crash) verify(disk *fakefs.FS, seed uint64) error {
	s := newStore(tiny(disk))
	if err := s.Open(); err != nil {
		return err
	}
	defer s.Close()
	got, err := s.state()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(c.allowed, got.equal) {
		return fmt.Errorf("recovered to operation %d; want an entry's end from %d to %d",
			got.ops, c.allowed[0].ops, c.allowed[len(c.allowed)-1].ops)
	}
	if seed%2 == 0 {
		more := []change{set(1, bodyOf(1, 100))}
		if err := s.do(more...); err != nil {
			return err
		}
		got = got.after(more)
	}
	again, err := recovered(tiny(disk.AfterPowerLoss(seed % 3 * seed)))
	if err == nil && !again.equal(got) {
		err = fmt.Errorf("served operation %d, then fell back to %d", got.ops, again.ops)
	}
	return err
}

func (c crash) verifyAll(seed uint64) error {
	for how, disk := range map[string]*fakefs.FS{
		"kill":               c.disk.AfterKill(),
		"total power loss":   c.disk.AfterPowerLoss(0),
		"partial power loss": c.disk.AfterPowerLoss(seed + 1),
	} {
		if err := c.verify(disk, seed); err != nil {
			return fmt.Errorf("%s before %s: %w", how, c.before, err)
		}
	}
	return nil
}

func workloadCrashes(t *testing.T, fs *fakefs.FS, seed uint64, entries int) ([]crash, Stats) {
	h := newHistory(state{})
	var stats Stats
	crashes := crashesOf(fs, h, func() {
		s := mustOpen(t, tiny(fs))
		h.drive(s, seed, entries)
		must(t, s.Close())
		stats = s.Stats()
	})
	return crashes, stats
}

func TestCrashAtEveryWriteAndSync(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		synctest.Test(t, func(t *testing.T) {
			crashes, stats := workloadCrashes(t, fakefs.New(), seed, 100)
			if stats.Checkpoints < 3 || stats.MovedBytes == 0 {
				t.Fatalf("the workload is too light to reclaim anything: %+v", stats)
			}
			for i, c := range crashes {
				if err := c.verifyAll(uint64(i)); err != nil {
					t.Fatalf("seed %d, crash %d: %v", seed, i, err)
				}
			}
			t.Logf("seed %d: %d crash points, %d checkpoints", seed, len(crashes), stats.Checkpoints)
		})
	}
}

func TestCrashDuringRecovery(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		crashes, _ := workloadCrashes(t, fakefs.New(), 3, 30)
		for i, first := range crashes {
			seed := uint64(i + 1)
			for _, disk := range []*fakefs.FS{first.disk.AfterKill(), first.disk.AfterPowerLoss(seed)} {
				h := &history{states: first.allowed}
				for k, second := range crashesOf(disk, h, func() {
					_, err := recovered(tiny(disk))
					must(t, err)
				}) {
					got, err := recovered(tiny(second.disk.AfterPowerLoss(seed * uint64(k+1))))
					if err != nil || !slices.ContainsFunc(first.allowed, got.equal) {
						t.Fatalf("crash before %s, then before %s: operation %d, %v", first.before, second.before, got.ops, err)
					}
				}
			}
		}
	})
}

func TestCrashTestCatchesASyncThatDoesNothing(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		must(t, mustOpen(t, tiny(fs)).Close())
		fs.IgnoreSyncs()
		crashes, _ := workloadCrashes(t, fs, 1, 10)
		for i, c := range crashes {
			if err := c.verifyAll(uint64(i)); err != nil && strings.Contains(err.Error(), "recovered to operation") {
				return
			}
		}
		t.Fatal("no lost entry was noticed")
	})
}

// Each write, sync or change of name fails in turn. The next process then starts on a page
// cache that shows data which the disk will never get.
func TestErrorAtEveryWriteAndSync(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for n, reached := 0, true; reached; n++ {
			fs, h := fakefs.New(), newHistory(state{})
			var mu sync.Mutex
			seen, failed := 0, ""
			fs.SetHook(func(kind fakefs.Kind, path string) error {
				mu.Lock()
				defer mu.Unlock()
				if kind == fakefs.Read {
					return nil
				}
				seen++
				if seen-1 != n {
					return nil
				}
				failed = fmt.Sprint(kind, " ", path)
				return syscall.EIO
			})
			s := newStore(tiny(fs))
			err := s.Open()
			if err == nil {
				h.drive(s, 4, 50)
				err = s.Close()
			}
			reached = failed != ""
			// Close may interrupt a temporary file, whose removal is then left to recovery.
			if reached && !errors.Is(err, syscall.EIO) && !strings.HasPrefix(failed, "remove") {
				t.Fatalf("%s failed, yet the journal ended with %v", failed, err)
			}
			if open := fs.OpenFiles(); open != 0 {
				t.Fatalf("%d files are left open after a failed %s", open, failed)
			}
			must(t, h.crashNow(fs, "exit, after a failed "+failed).verifyAll(uint64(n)))
		}
	})
}
