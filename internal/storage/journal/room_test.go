package journal

import (
	"testing"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/test/testwait"
)

// singleInstance is a group of one. Like Raft, it stores on a goroutine of its own, and gives up when the journal stops.
type singleInstance struct{ j *Journal }

func (*singleInstance) Leased() bool { return true }
func (*singleInstance) Level() Level { return NewestLevel }

func (r *singleInstance) Replicate(data []byte) error {
	done := make(chan error, 1)
	go func() {
		next := r.j.Progress().Last.Index + 1
		err := r.j.Store([]Record{{Mark{next, 1}, Changes, data}})
		if err == nil {
			err = r.j.ApplyThrough(next)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-r.j.Failed():
		return r.j.Err()
	}
}

func openSingleInstance(t *testing.T, fs *fakefs.FS) *store {
	o, r := tiny(fs), new(singleInstance)
	o.Replicator = r
	s := mustOpen(t, o)
	r.j = s.Journal
	return s
}

func TestADeposedJournalFailsItsEntriesWhileAWriteHangs(t *testing.T) {
	t.Parallel()
	for name, inSeal := range map[string]bool{"a record": false, "a seal": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fs, gate, hangs, done := fakefs.New(), make(chan struct{}), wake.NewSignal(), make(chan error, 2)
			s := openSingleInstance(t, fs)
			defer close(gate)
			passes := make(chan struct{}, 1)
			if inSeal {
				passes <- struct{}{}
			}
			fs.SetHook(func(kind fakefs.Kind, _ string) error {
				if kind != fakefs.Sync {
					return nil
				}
				select {
				case <-passes:
				default:
					hangs.Notify()
					<-gate
				}
				return nil
			})
			must(t, s.Submit(entryOf(del(1)), func(err error) { done <- err }))
			testwait.Receive(t, hangs)
			must(t, s.Submit(entryOf(del(2)), func(err error) { done <- err }))
			s.Depose()
			if first := testwait.Receive(t, done); !inSeal {
				wantError(t, first, ErrDeposed)
			}
			wantError(t, testwait.Receive(t, done), ErrDeposed)
		})
	}
}

func TestALimitForOtherDisksRefusesOnlyBodies(t *testing.T) {
	t.Parallel()
	s, body := openSingleInstance(t, fakefs.New()), make([]byte, 100)
	s.LimitWritten(s.Room().Written + 500)
	taken := 0
	for ; taken < 10 && s.Commit(entryOf(set(1, body))) == nil; taken++ {
	}
	if taken == 0 || taken > 4 || s.Room().Full() {
		t.Fatalf("%d entries were taken, and the disk has %+v", taken, s.Room())
	}
	wantError(t, s.Commit(entryOf(set(1, body))), ErrNoSpace)
	must(t, s.Commit(entryOf(del(1))))
	s.LimitWritten(NoLimit)
	must(t, s.Commit(entryOf(set(1, body))))
}

func TestRecordsFitUnlessTheirBodiesTakeHalfTheReserve(t *testing.T) {
	t.Parallel()
	record := func(c change) []byte { return encodeChanges([]submission{{entry: entryOf(c)}}) }
	body, removal := record(set(1, make([]byte, 100))), record(del(1))
	for _, c := range []struct {
		room    int64
		records [][]byte
		fits    bool
	}{
		{-1850, [][]byte{body}, true},
		{-1850, [][]byte{body, removal, body}, false},
		{-4000, [][]byte{removal, nil}, true},
	} {
		if fits := (Room{Bytes: c.room, Segment: 1000}).Fits(c.records...); fits != c.fits {
			t.Errorf("%d records with %d bytes of room fit: %t", len(c.records), c.room, fits)
		}
	}
}
