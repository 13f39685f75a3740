package journal

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func TestABacklogCanBeRemovedAfterAnotherProgramHasTakenAllOfTheDisk(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		count uint32
		size  int
		step  uint32
	}{"oldest first": {6000, 100, 1}, "scattered": {6000, 100, 997}, "bodies that fill their segments": {6, 100 << 10, 1}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fs := fakefs.New()
				fs.SetCapacity(3 << 20)
				o := Options{Dir: testDir, FS: fs}
				s := mustOpen(t, o)
				for key := range c.count {
					must(t, s.do(set(key, bodyOf(key, c.size))))
					synctest.Wait()
				}
				time.Sleep(time.Minute)
				free, err := fs.Free(testDir)
				must(t, err)
				fs.SetFile(filepath.Join("elsewhere", "large"), make([]byte, free))
				time.Sleep(2 * measureInterval)
				wantError(t, s.do(set(0, nil)), ErrNoSpace)

				for key := range c.count {
					must(t, s.do(del(key*c.step%c.count)))
					synctest.Wait()
				}
				time.Sleep(time.Minute)
				must(t, s.do(set(0, nil), del(0)))
				o.FS = fs.AfterKill().AfterPowerLoss(1)
				if bodies := mustOpen(t, o).Stats().Bodies; bodies > 0 {
					t.Fatalf("%d bodies have come back", bodies)
				}
			})
		})
	}
}

func TestOnlyAReplacingEntryMayUseOneSegmentOfTheReserve(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const segment, size = 64 << 10, 1000
		s := mustOpen(t, Options{Dir: testDir, FS: fakefs.New(), SegmentSize: segment})
		s.LimitWritten(s.Room().Written) // As if the other instances' disks were full.
		wantError(t, s.do(set(0, nil)), ErrNoSpace)
		stored := 0
		for key := uint32(0); stored < 2*segment; key++ {
			e := entryOf(set(key, bodyOf(key, size)))
			e.Replacing = true
			promised := s.ReplacingRoom() >= e.Size()
			err := s.Commit(e)
			if err != nil && !promised {
				wantError(t, err, ErrNoSpace)
				break
			}
			must(t, err)
			stored += size
		}
		if stored < segment*3/4 || stored > segment {
			t.Fatalf("%d bytes were stored", stored)
		}
	})
}
