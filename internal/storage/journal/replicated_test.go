package journal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

type standby struct{}

func (standby) Replicate([]byte) error { return ErrDeposed }
func (standby) Leased() bool           { return false }
func (standby) Level() Level           { return Level1 }

func following(fs *fakefs.FS) Options {
	o := tiny(fs)
	o.Replicator = standby{}
	return o
}

// modelLog has a record, and the state after it, for each index.
type modelLog struct {
	records []Record
	states  []state
}

func newModelLog() *modelLog { return &modelLog{[]Record{{}}, []state{{}}} }

func (m *modelLog) last() uint64 { return uint64(len(m.records) - 1) }

func (m *modelLog) extend(rng *rand.Rand, term uint64) {
	r, next := Record{Mark{m.last() + 1, term}, Members, []byte{byte(rng.Uint32())}}, m.states[m.last()]
	if rng.IntN(10) > 0 {
		first, second := randomChanges(rng), randomChanges(rng)
		r.Kind, r.Data, next = Changes, encodeChanges([]submission{{entry: entryOf(first...)}, {entry: entryOf(second...)}}), next.after(first).after(second)
	}
	m.records, m.states = append(m.records, r), append(m.states, next)
}

func (m *modelLog) check(t *testing.T, s *store) {
	t.Helper()
	p := s.Progress()
	s.expect(t, m.states[p.Applied.Index])
	if p.Last != m.records[m.last()].Mark || p.First > p.Applied.Index+1 {
		t.Fatalf("the log is at %+v, and should end at %d", p, m.last())
	}
	var members Record
	for _, want := range m.records[1:] {
		if want.Kind == Members && want.Index <= p.Applied.Index {
			members = want
		}
		got, err := s.Record(want.Index)
		if errors.Is(err, ErrNoRecord) && want.Index < s.Progress().First {
			continue
		}
		must(t, err)
		if got.Mark != want.Mark || got.Kind != want.Kind || !bytes.Equal(got.Data, want.Data) {
			t.Fatalf("record %d came back as %+v", want.Index, got.Mark)
		}
	}
	if p.Members.Mark != members.Mark || !bytes.Equal(p.Members.Data, members.Data) {
		t.Fatalf("the members are %+v, want %+v", p.Members, members)
	}
}

func TestARecordTakesEffectOnlyWhenAppliedWhateverReplacesItOrCrashes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(30) {
		rng, fs, m := rand.New(rand.NewPCG(seed, 3)), fakefs.New(), newModelLog()
		s, term, committed := mustOpen(t, following(fs)), uint64(1), uint64(0)
		for range 150 {
			switch n := rng.IntN(20); {
			case n < 10:
				if n < 2 { // A new leader replaces some of what is not committed.
					keep := committed + 1 + rng.Uint64N(m.last()-committed+1)
					m.records, m.states, term = m.records[:keep], m.states[:keep], term+1
				}
				from := m.last() + 1
				for range 1 + rng.IntN(4) {
					term += rng.Uint64N(10) / 9
					m.extend(rng, term)
				}
				must(t, s.Store(m.records[from:]))
			case n < 16:
				committed += rng.Uint64N(m.last() - committed + 1)
				must(t, s.ApplyThrough(committed))
			case n < 18:
				must(t, s.Checkpoint())
			default:
				fs = fs.AfterKill().AfterPowerLoss(seed)
				must(t, s.Close())
				s = mustOpen(t, following(fs))
				if s.Progress().Applied.Index > committed {
					t.Fatalf("seed %d: recovery has applied %+v, with %d committed", seed, s.Progress(), committed)
				}
				m.check(t, s)
			}
		}
		m.check(t, s)
		must(t, s.Close())

		inspected := newStore(tiny(fs))
		found, err := inspected.Inspect()
		must(t, err)
		if found.Damage != nil {
			t.Fatalf("seed %d: %v", seed, found.Damage)
		}
		inspected.expect(t, m.states[m.last()])
		found.Close()
		alone := mustOpen(t, tiny(fs))
		want := alone.churn(t, m.states[m.last()], seed, 3)
		must(t, alone.Close())
		mustOpen(t, following(fs)).expect(t, want)
	}
}

func TestRecordsThatAreWantedOutlastCheckpoints(t *testing.T) {
	t.Parallel()
	for _, wanted := range []bool{false, true} {
		s := mustOpen(t, following(fakefs.New()))
		if wanted {
			s.KeepRecordsFrom(1)
		}
		for index := uint64(1); index <= 16; index++ {
			data := encodeChanges([]submission{{entry: entryOf(set(1, bodyOf(1, tinySegment/4)))}})
			must(t, errors.Join(s.Store([]Record{{Mark{index, 1}, Changes, data}}), s.ApplyThrough(index), s.Checkpoint()))
		}
		if _, err := s.Record(1); (err == nil) != wanted {
			t.Errorf("wanted %t, the first record gives %v", wanted, err)
		}
	}
}

func TestACorruptRecordIsNotStored(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, following(fakefs.New()))
	data := encodeChanges([]submission{{entry: entryOf(set(1, bodyOf(1, 20)))}})
	for i := range data {
		corrupt := bytes.Clone(data)
		corrupt[i] ^= 4
		if s.Store([]Record{{Mark{1, 1}, Changes, corrupt}}) == nil {
			t.Fatalf("a change of byte %d has passed", i)
		}
	}
	must(t, s.Store([]Record{{Mark{1, 1}, Changes, data}}))
}
