package raftfsm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// publish builds a command whose digest is its version, and whose objects hold their own names.
func publish(qmid string, incarnation, counter uint64, base string, put ...string) Command {
	p := &Publish{
		QMID: qmid, Name: qmid, Version: Version{incarnation, counter}, Digest: fmt.Sprint(incarnation, ".", counter),
		Base: base, Member: json.RawMessage("{}"), Put: map[string]json.RawMessage{},
	}
	for _, name := range put {
		if deleted, ok := strings.CutPrefix(name, "-"); ok {
			p.Delete = append(p.Delete, deleted)
		} else {
			p.Put[name] = json.RawMessage(`"` + name + `"`)
		}
	}
	return Command{Publish: p}
}

func show(s *State) string {
	var words []string
	for _, qmid := range slices.Sorted(maps.Keys(s.Owners)) {
		if owner := s.Owners[qmid]; owner.Member != nil {
			words = append(words, fmt.Sprint(qmid, slices.Sorted(maps.Keys(owner.Objects))))
		}
	}
	for _, qmid := range slices.Sorted(maps.Keys(s.Bans)) {
		words = append(words, "!"+qmid)
	}
	return strings.Join(words, " ")
}

func TestRules(t *testing.T) {
	other := func(commands ...Command) Command {
		s := &State{}
		for _, c := range commands {
			s, _ = s.apply(s.Applied+1, c)
		}
		return Command{Merge: &Merge{Owners: s.Owners, Bans: s.Bans}}
	}
	remove := func(qmid string, incarnation uint64) Command {
		return Command{Remove: &Remove{QMID: qmid, Incarnation: incarnation}}
	}
	forked, withdraw, later := publish("A", 1, 2, "", "X"), publish("B", 1, 9, ""), publish("C", 1, 1, "")
	forked.Publish.Digest, withdraw.Publish.Member, later.At = "fork", nil, time.Unix(200, 0)
	s := &State{}
	for _, step := range []struct {
		rule    string
		command Command
		refusal Refusal
		want    string
	}{
		{"a change needs its base", publish("A", 1, 1, "1.0", "Q"), WrongBase, ""},
		{"a whole set needs none", publish("A", 1, 1, "", "Q", "R"), "", "A[Q R]"},
		{"a change adds and deletes", publish("A", 1, 2, "1.1", "S", "-R"), "", "A[Q S]"},
		{"a late command revives nothing", publish("A", 1, 1, "", "Q", "R"), Behind, "A[Q S]"},
		{"nor does another set of the same version", forked, Behind, "A[Q S]"},
		{"a new incarnation replaces the set", publish("A", 2, 1, "", "R"), "", "A[R]"},
		{"a removal of an earlier incarnation misses", remove("A", 1), "", "A[R]"},
		{"a removal bans", remove("A", 2), "", "!A"},
		{"a ban holds against the owner", publish("A", 2, 5, "", "R"), Banned, "!A"},
		{"and against a merge", other(publish("A", 2, 6, "", "R"), publish("B", 1, 1, "", "Q")), "", "B[Q] !A"},
		{"until a higher incarnation", publish("A", 3, 1, "", "R"), "", "A[R] B[Q]"},
		{"a merge takes what is newer only", other(remove("A", 2), publish("B", 1, 2, "", "T"), remove("D", 1)), "", "A[R] B[T] !D"},
		{"a withdrawal leaves a tombstone", withdraw, "", "A[R] !D"},
		{"which holds against a merge", other(publish("B", 1, 2, "", "T")), "", "A[R] !D"},
		{"an owner heard later", later, "", "A[R] C[] !D"},
		{"outlasts expiry", Command{Expire: &Expire{QMIDs: []string{"A", "C"}, Before: time.Unix(100, 0)}}, "", "C[] !D"},
	} {
		var outcome Outcome
		s, outcome = s.apply(s.Applied+1, step.command)
		if outcome.Refusal != step.refusal || show(s) != step.want {
			t.Fatalf("%s: got %q, refusal %q; want %q, refusal %q", step.rule, show(s), outcome.Refusal, step.want, step.refusal)
		}
	}
}

func randomCommand(random *rand.Rand, history []*State) Command {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	qmid, incarnation, now := pick("A", "B", "C"), 1+random.Uint64N(3), history[len(history)-1]
	var c Command
	switch random.IntN(10) {
	case 0:
		c.Remove = &Remove{QMID: qmid, Incarnation: incarnation, KeepObjects: random.IntN(2) == 0}
	case 1:
		c.Expire = &Expire{QMIDs: []string{qmid}, Before: time.Unix(random.Int64N(100), 0).UTC()}
	case 2:
		old := history[random.IntN(len(history))]
		c.Merge = &Merge{Owners: old.Owners, Bans: old.Bans}
	default:
		c = publish(qmid, incarnation, now.Applied, pick("", now.OwnerStatus(qmid).Digest), pick("Q", "R", "-Q", "-R"), pick("S", "-S"))
	}
	c.At = time.Unix(int64(now.Applied), 0).UTC()
	return c
}

// A replica that is now and then restored from a snapshot, and sees each command sealed, stays equal to the original.
func TestReplicasAgreeAndRepeatsChangeNothing(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		history, replica := []*State{{}}, newFSM()
		for index := uint64(1); index <= 60; index++ {
			before := history[len(history)-1]
			frozen := sealed(t, before)
			command := randomCommand(random, history)
			after, outcome := before.apply(index, command)
			history = append(history, after)
			if !bytes.Equal(frozen, sealed(t, before)) {
				t.Fatalf("seed %d: command %d modified the earlier state", seed, index)
			}
			if show(before) != show(after) && outcome.Index != index {
				t.Fatalf("seed %d: command %d changed the directory but not its index", seed, index)
			}
			if again, _ := after.apply(index+1, command); again.Index != after.Index || show(again) != show(after) {
				t.Fatalf("seed %d: repeating command %d made %s of %s", seed, index, show(again), show(after))
			}
			if random.IntN(10) == 0 {
				data := sealed(t, replica.state.Load())
				replica = newFSM()
				if err := replica.Restore(io.NopCloser(bytes.NewReader(data))); err != nil {
					t.Fatal(err)
				}
			}
			got := replica.Apply(&raft.Log{Index: index, Data: sealed(t, &command)})
			if !reflect.DeepEqual(got, outcome) || !bytes.Equal(sealed(t, replica.state.Load()), sealed(t, after)) {
				t.Fatalf("seed %d: the replica differs after command %d", seed, index)
			}
		}
	}
}

func sealed[T Command | State](t *testing.T, value *T) []byte {
	t.Helper()
	data, err := seal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestDamageStopsTheReplica(t *testing.T) {
	good := sealed(t, new(publish("A", 1, 1, "", "Q")))
	for i := range good {
		bad := slices.Clone(good)
		bad[i] ^= 2
		f := newFSM()
		f.Apply(&raft.Log{Index: 1, Data: bad})
		f.Apply(&raft.Log{Index: 2, Data: good})
		if !errors.Is(f.err(), ErrDamaged) || f.state.Load().Applied != 0 {
			t.Fatalf("with byte %d altered: error %v, applied %d", i, f.err(), f.state.Load().Applied)
		}
	}
}

func TestALaterClaimIsDatedLaterWhateverTheClock(t *testing.T) {
	s := &State{}
	claim := func(qmid string, counter uint64, clock int64) {
		c := publish(qmid, 1, counter, "")
		c.At, c.Publish.Name, c.Publish.Channels = time.Unix(clock, 0), "QM", []string{"TO.QM"}
		s, _ = s.apply(s.Applied+1, c)
	}
	claim("B", 1, 100)
	claim("A", 1, 50)
	claim("B", 2, 200)
	first, second := s.Owners["B"], s.Owners["A"]
	if !first.NamedSince.Before(second.NamedSince) || !first.Channels["TO.QM"].Before(second.Channels["TO.QM"]) {
		t.Errorf("the first has %+v, and the second %+v", first, second)
	}
}
