package queue

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestOrderIsByPriorityAndThenByCommit(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		putFirst := f.reservePuts(text("committed-last", priority(4)))
		f.put(text("low"), text("a", priority(4)))
		f.put(text("in-memory", priority(4), nonPersistent))
		f.put(text("high", priority(9)), text("b", priority(4)))
		f.commit(putFirst)
		f.shows("high a in-memory b committed-last low")
	})
}

func TestTheGivenPriorityDecidesAndNotTheMessagesOwn(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		changes := f.store.NewChanges()
		for _, m := range []*message.Message{text("a"), text("b", priority(9))} {
			must(t, changes.Put(f.Queue, m, 4, true, message.History{}))
		}
		f.commit(&changes)
		f.shows("a b")
		equal(t, "the message's own priority", f.browse(Match{})[1].Priority, 9)
		equal(t, "the counts by priority", f.Status().AtLeast, Counts{2, 2, 2, 2, 2})
	})
}

func TestAHoldKeepsItsPlace(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.put(text("a"), text("b"), text("c"), text("d"))
		taken := f.take(Want{Max: 3})
		f.put(text("e"))
		f.shows("d e")
		_, free := f.Claim(taken[0].Key())
		equal(t, "a held message can be claimed", free, false)
		taken[2].Release()
		f.discard(taken[1].Hold)
		taken[0].Release()
		f.shows("a c d e")
	})
}

func TestATakeStopsAtItsSizeLimitAndLeavesTheRestAvailable(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.put(text("a"), text("b"), text("c"))
		equal(t, "taken", takenBodies(f.take(Want{Max: 3, MaxBytes: len(text("a").Content) + 1})), "a b")
		f.shows("c")
	})
}

func TestDepthCountsUncommittedPutsAndGets(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.configure(func(s *Settings) { s.MaxDepth = 3 })
		check := func(depth, puts, gets int) {
			t.Helper()
			s := f.Status()
			equal(t, "depth, uncommitted puts and uncommitted gets", [3]int{s.Depth, s.UncommittedPuts, s.UncommittedGets}, [3]int{depth, puts, gets})
		}
		f.put(text("a"))
		held := f.take(Want{})[0].Hold
		uncommitted := f.reservePuts(text("b"), text("c"))
		check(3, 2, 1)
		equal(t, "a put beyond MAXDEPTH", reason.Of(uncommitted.Put(f.Queue, text("d"), 0, true, message.History{})), reason.QueueFull)
		uncommitted.DropPuts(0, 1)
		check(2, 1, 1)
		abandoned := f.reservePuts(text("e"))
		abandoned.Remove(held, Got)
		abandoned.Abandon()
		check(2, 1, 0)
		f.commit(uncommitted)
		check(2, 0, 0)
		f.shows("a c")
	})
}

func TestNonPersistentMessagesGoToTheJournalOnlyWhenMemoryIsFull(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.put(text("a", nonPersistent))
		f.store.memoryLimit = f.store.memoryUsed.Load()
		equal(t, "stored bodies", f.store.journal.Stats().Bodies, 0)
		f.put(text("b", nonPersistent))
		equal(t, "stored bodies", f.store.journal.Stats().Bodies, 1)
		f.afterPowerLoss().shows("")
		taken := f.take(Want{Max: 2})
		f.discard(taken[0].Hold, taken[1].Hold)
		equal(t, "memory in use", f.store.memoryUsed.Load(), 0)
		equal(t, "stored bodies", f.store.journal.Stats().Bodies, 0)
	})
}

func TestAForcedDeletionWaitsForUncommittedPutsAndGets(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.put(text("a"))
		held, uncommitted := f.take(Want{})[0], f.reservePuts(text("b"))
		dropped := make(chan bool, 1)
		f.ForceDelete(func() { dropped <- true })
		equal(t, "a new open is refused", errors.Is(f.OpenOutput(), reason.QueueDeleted), true)
		for _, end := range []func(){func() { f.commit(uncommitted) }, held.Release} {
			synctest.Wait()
			equal(t, "drops", len(dropped), 0)
			end()
		}
		<-dropped
	})
}

// The entries come and go in random order, so that chunks are split, joined and dropped.
func TestTheIndexAgreesWithASortedSlice(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		var x index
		var keys []Key
		isHeld := make(map[Key]bool)
		for step := range 6000 {
			if growing := step/1500%2 == 0; len(keys) == 0 || growing == (random.IntN(8) > 0) {
				key := makeKey(message.Priority(random.IntN(3)), uint64(step+1))
				x.insert(entry{key: key}, never)
				at, _ := slices.BinarySearch(keys, key)
				keys = slices.Insert(keys, at, key)
			} else {
				at := random.IntN(len(keys))
				p, found := x.find(keys[at])
				equal(t, "found", found, true)
				if random.IntN(4) == 0 {
					x.setState(p, held)
					isHeld[keys[at]] = true
				} else {
					x.remove(p)
					keys = slices.Delete(keys, at, at+1)
				}
			}
			if step%100 == 0 {
				checkIndex(t, &x, keys, isHeld)
			}
		}
	}
}

func checkIndex(t *testing.T, x *index, want []Key, isHeld map[Key]bool) {
	t.Helper()
	var keys []Key
	for _, c := range x.chunks {
		available := 0
		for _, e := range c.entries {
			keys = append(keys, e.key)
			if !isHeld[e.key] {
				available++
			}
		}
		equal(t, "a chunk's count of available entries", c.available, available)
		equal(t, "a chunk is neither empty nor overfull", len(c.entries) > 0 && len(c.entries) <= chunkSize, true)
	}
	equal(t, "the keys agree", slices.Equal(keys, want) && x.length == len(want), true)
}
