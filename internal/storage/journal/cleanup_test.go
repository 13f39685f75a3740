package journal

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

const cleanupSegment = 16 << 10

// backlog commits changes for the keys from 1 to count, a hundred in each entry.
func backlog(t *testing.T, s *store, count uint32, changeOf func(key uint32) change) {
	t.Helper()
	var all []change
	for key := uint32(1); key <= count; key++ {
		all = append(all, changeOf(key))
		if key%100 == 0 {
			must(t, s.do(all[key-100:]...))
		}
	}
}

func smallBody(key uint32) change { return set(key, bodyOf(key, 10)) }

func TestSpaceIsGivenBackWithinAMinuteOfABacklogsEnd(t *testing.T) {
	t.Parallel()
	sharedBody := func(key uint32) change {
		if key == 1 {
			return smallBody(key)
		}
		return share(key, 1)
	}
	for name, c := range map[string]struct {
		put           func(uint32) change
		restart, busy bool
		segments      int64
	}{
		"idle":                 {put: smallBody, segments: 2},
		"copies of one body":   {put: sharedBody, segments: 2},
		"after a restart":      {put: smallBody, restart: true, segments: 2},
		"beside other traffic": {put: smallBody, busy: true, segments: 7},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const count = 20_000
				fs := fakefs.New()
				o := Options{Dir: testDir, FS: fs, SegmentSize: cleanupSegment}
				s := mustOpen(t, o)
				backlog(t, s, count, c.put)
				must(t, s.Checkpoint())
				backlog(t, s, count, del)
				if c.restart {
					must(t, s.Close())
					s = mustOpen(t, o)
				}
				for range 60 {
					time.Sleep(time.Second)
					if c.busy {
						must(t, s.do(set(0, bodyOf(0, 1000)), del(0)))
					}
				}
				if used := fs.Used(); used > c.segments*cleanupSegment+1024 {
					t.Fatalf("%d bytes are still used", used)
				}
				want, err := s.state()
				must(t, errors.Join(err, s.Close()))
				mustOpen(t, o).expect(t, want)
			})
		})
	}
}

func TestCleanupCompactsWhatIsLeftAndThenRests(t *testing.T) {
	t.Parallel()
	testCleanupCompacts(t, false)
}

func TestCleanupCompactsThoughTheReclaimerMissedThePeak(t *testing.T) {
	t.Parallel()
	testCleanupCompacts(t, true)
}

// testCleanupCompacts stores a backlog and removes a third of it. If delayed is set, the reclaimer runs only afterwards.
func testCleanupCompacts(t *testing.T, delayed bool) {
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		o := Options{Dir: testDir, FS: fs, SegmentSize: cleanupSegment}
		s := mustOpen(t, o)
		if delayed {
			s.pins.reclaiming.Lock()
		}
		var want state
		for key := range uint32(900) {
			must(t, s.do(set(key, bodyOf(key, 1000))))
			want = want.after([]change{set(key, bodyOf(key, 1000))})
		}
		full := fs.Used()
		for key := uint32(0); key < 900; key += 3 {
			must(t, s.do(del(key)))
			want = want.after([]change{del(key)})
		}
		if delayed {
			s.pins.reclaiming.Unlock()
		}
		time.Sleep(time.Minute)
		if used := fs.Used(); used > full*3/4 {
			t.Fatalf("%d bytes of %d are still used", used, full)
		}
		before := s.Stats().Checkpoints
		time.Sleep(10 * time.Minute)
		if more := s.Stats().Checkpoints - before; more > 0 {
			t.Fatalf("an idle journal took %d more checkpoints", more)
		}
		o.FS = fs.AfterKill().AfterPowerLoss(1)
		mustOpen(t, o).expect(t, want)
	})
}

func TestStandbyGivesSpaceBackThoughAnotherInstanceIsDown(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		s := mustOpen(t, Options{Dir: testDir, FS: fs, SegmentSize: cleanupSegment, Replicator: standby{}})
		s.KeepRecordsFrom(1)
		index := uint64(0)
		for _, changeOf := range []func(uint32) change{func(key uint32) change { return set(key, bodyOf(key, 1000)) }, del} {
			for key := range uint32(300) {
				index++
				must(t, s.Store([]Record{{Mark{index, 1}, Changes, encodeChanges([]submission{{entry: entryOf(changeOf(key))}})}}))
				must(t, s.ApplyThrough(index))
			}
		}
		time.Sleep(time.Minute)
		if used := fs.Used(); used > 4*cleanupSegment+1024 {
			t.Fatalf("%d bytes are still used", used)
		}
		_, err := s.Record(index)
		must(t, err)
	})
}
