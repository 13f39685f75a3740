package queue

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// putGroups puts a message for each word. A word's first letter is its group, unless that is "-". A final "." ends the group.
func (f *fixture) putGroups(words string, edits ...edit) {
	f.t.Helper()
	var messages []*message.Message
	for word := range strings.FieldsSeq(words) {
		m := text(word, edits...)
		if word[0] != '-' {
			m.GroupID = message.ID{word[0]}
		}
		if strings.HasSuffix(word, ".") {
			m.Flags = message.FlagLastInGroup
		}
		messages = append(messages, m)
	}
	f.put(messages...)
}

func (f *fixture) keeper(selector Selector) *Consumer {
	return f.consumer(ConsumerOptions{KeepsGroups: true, Selector: selector})
}

// gets checks that c can take just the wanted messages, up to limit, and returns their holds.
func (f *fixture) gets(c *Consumer, limit int, want string) (holds []Hold) {
	f.t.Helper()
	var all []Taken
	for len(all) < limit {
		taken, err := c.Take(f.t.Context(), Want{Max: limit - len(all)})
		must(f.t, err)
		if len(taken) == 0 {
			break
		}
		all = append(all, taken...)
	}
	equal(f.t, "the messages taken", takenBodies(all), want)
	for _, taken := range all {
		holds = append(holds, taken.Hold)
	}
	return holds
}

func anything(*message.Message) bool { return true }

// withAndWithoutSelector runs a test for both ways in which consumers find their messages.
func withAndWithoutSelector(t *testing.T, test func(*testing.T, *fixture, Selector)) {
	for name, selector := range map[string]Selector{"in order": nil, "by selector": anything} {
		t.Run(name, func(t *testing.T) { run(t, func(t *testing.T, f *fixture) { test(t, f, selector) }) })
	}
}

func TestAGroupStaysWithItsConsumerWhileOthersGoOn(t *testing.T) {
	withAndWithoutSelector(t, func(t *testing.T, f *fixture, selector Selector) {
		f.putGroups("a1 a2 b1 -1 a3 b2 -2")
		f = f.afterPowerLoss()
		first, second := f.keeper(selector), f.keeper(selector)
		f.discard(f.gets(first, 1, "a1")...)
		f.discard(f.gets(second, 3, "b1 -1 b2")...)
		f.shows("a2 a3 -2")
		f.putGroups("b3 a4")
		f.putGroups("a0", priority(9))
		f.discard(f.gets(first, 9, "a0 a2 a3 -2 a4")...)
		f.discard(f.gets(second, 9, "b3")...)
	})
}

func TestAnotherConsumerTakesOverFromTheFirstUnfinishedMessage(t *testing.T) {
	withAndWithoutSelector(t, func(t *testing.T, f *fixture, selector Selector) {
		f.putGroups("a1 b1 a2 a3 b2")
		first, second := f.keeper(selector), f.keeper(selector)
		holds := f.gets(first, 3, "a1 b1 a2")
		f.discard(holds[:2]...)
		f.gets(second, 9, "")
		first.Close()
		f.putGroups("a4")
		f.gets(second, 9, "b2")
		holds[2].Release()
		f.gets(second, 9, "a2 a3 a4")
	})
}

func TestWaitingConsumersAreWokenForTheirGroupsAndForATakeover(t *testing.T) {
	withAndWithoutSelector(t, func(t *testing.T, f *fixture, selector Selector) {
		f.putGroups("a1")
		owner, other := f.keeper(selector), f.keeper(selector)
		f.discard(f.gets(owner, 1, "a1")...)
		wait := func(c *Consumer) <-chan []Taken {
			result := make(chan []Taken, 1)
			go func() {
				taken, _ := c.Take(t.Context(), Want{Max: 9, Wait: time.Hour})
				result <- taken
			}()
			synctest.Wait()
			return result
		}
		began, forOther, forOwner := time.Now(), wait(other), wait(owner)
		f.putGroups("a2")
		taken := <-forOwner
		equal(t, "the owner's", takenBodies(taken), "a2")
		f.putGroups("a3")
		synctest.Wait()
		owner.Close()
		f.discard(taken[0].Hold)
		equal(t, "the other's", takenBodies(<-forOther), "a3")
		equal(t, "the time waited", time.Since(began), 0)
	})
}

func TestAGroupIsFreeOnceItsLastMessageIsConsumed(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		first, second := f.keeper(nil), f.keeper(nil)
		f.putGroups("a1 a2.")
		f.putGroups("b1", func(m *message.Message) { m.SequenceNumber = -1 })
		holds := f.gets(first, 3, "a1 a2. b1")
		f.discard(holds[0], holds[2])
		holds[1].Release()
		f.gets(second, 9, "")
		f.discard(f.gets(first, 9, "a2.")...)
		equal(t, "the groups remembered", len(f.groups.ownerships), 0)
		f.putGroups("a1 b1")
		f.gets(second, 9, "a1 b1")
	})
}

func TestAGroupHoldsBackOnlyWhatItsOwnerWouldTake(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		owner := f.keeper(func(m *message.Message) bool { return strings.HasSuffix(bodies(m), "x") })
		other := f.keeper(nil)
		f.putGroups("a1x a2y a3x a4x")
		f.discard(f.gets(owner, 1, "a1x")...)
		f.gets(other, 9, "a2y")
		refused := f.gets(owner, 1, "a3x")[0]
		owner.Exclude(refused)
		refused.Release()
		f.gets(other, 9, "a3x")
		f.gets(owner, 9, "a4x")
	})
}

func TestSingleGetsOwnNoGroupAndTakeAnOwnedMessageOnlyByItsID(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		owner := f.keeper(nil)
		f.putGroups("a1 a2 b1 b2")
		f.putGroups("a3", messageID(message.ID{3}))
		f.gets(owner, 1, "a1")
		equal(t, "the first get", takenBodies(f.take(Want{})), "b1")
		equal(t, "the second, while the first is held", takenBodies(f.take(Want{})), "b2")
		equal(t, "the third", takenBodies(f.take(Want{})), "")
		equal(t, "by group", takenBodies(f.take(Want{Match: Match{GroupID: message.ID{'a'}}})), "")
		equal(t, "by id", takenBodies(f.take(Want{Match: Match{MessageID: message.ID{3}}})), "a3")
		f.gets(owner, 9, "a2")
	})
}

func TestAnotherConsumersGroupIsReadOnlyOnce(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		read := 0
		owner := f.keeper(func(*message.Message) bool { read++; return true })
		other := f.keeper(nil)
		f.putGroups(strings.Repeat("a ", 1000), nonPersistent)
		f.gets(owner, 1, "a")
		for range 10 {
			f.putGroups("-")
			f.gets(other, 9, "-")
		}
		equal(t, "the messages tested for the owner", read, 1000)
	})
}

func TestWhatIsKeptForAnOwnerThatTakesNothingIsBounded(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		owner, other := f.keeper(nil), f.keeper(nil)
		f.putGroups("a")
		f.discard(f.gets(owner, 1, "a")...)
		for range 100 {
			f.putGroups("a", nonPersistent)
			f.gets(other, 1, "")
			f.discard(f.ClaimAfter(0, 1)...)
		}
		if owner.parked.Len() > 2 {
			t.Errorf("%d keys are listed for an empty queue", owner.parked.Len())
		}
		for i := range maxOwnerships + 10 {
			f.groups.add(message.ID{'x', byte(i), byte(i >> 8), byte(i >> 16)}, other)
		}
		equal(t, "the groups remembered", len(f.groups.ownerships), maxOwnerships)
	})
}

func TestAnExpiryBeyondTheIndexsRangeParksNothing(t *testing.T) {
	e := entry{key: 1, state: persistent}
	stored := appendEntry(nil, &e, 0)
	stored = append(binary.AppendUvarint(stored[:1:1], uint64(persistent|1<<63)), stored[2:]...)
	r := wire.NewReader(stored)
	read, _ := readEntry(&r)
	equal(t, "parked", read.state.has(parked), false)
	equal(t, "the expiry", read.state.expiry(), maxExpiry)
}

// consumeErratically takes batches, and now and then backs one out, or closes and comes again.
func (f *fixture) consumeErratically(ctx context.Context, seed uint64, selector Selector, finish func(*Consumer, Taken)) {
	random := rand.New(rand.NewPCG(seed, 0))
	for c := f.keeper(selector); ctx.Err() == nil; {
		taken, _ := c.Take(ctx, Want{Max: 1 + random.IntN(8), MaxBytes: random.IntN(40), Wait: Forever})
		var holds []Hold
		for _, each := range taken {
			holds = append(holds, each.Hold)
		}
		switch random.IntN(20) {
		case 0:
			c.Close()
			c = f.keeper(selector)
			fallthrough
		case 1:
			ReleaseAll(holds)
		default:
			for _, each := range taken {
				finish(c, each)
			}
			f.discard(holds...)
		}
	}
}

func TestCompetingConsumersFinishEachGroupInOrder(t *testing.T) {
	withAndWithoutSelector(t, func(t *testing.T, f *fixture, selector Selector) {
		const groups, length = 7, 200
		var mu sync.Mutex
		var done [groups]int
		var owners [groups]*Consumer
		finish := func(c *Consumer, taken Taken) {
			mu.Lock()
			defer mu.Unlock()
			g := taken.Message.GroupID[0] - 'a'
			if got, want := bodies(taken.Message), fmt.Sprintf("%c%d", 'a'+g, done[g]); got != want {
				t.Errorf("%s came in place of %s", got, want)
			}
			if owners[g] != nil && owners[g] != c {
				f.locked(func() {
					if !owners[g].closed {
						t.Errorf("group %d has left a consumer that is open", g)
					}
				})
			}
			done[g], owners[g] = done[g]+1, c
		}
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		var consumers sync.WaitGroup
		for i := range 5 {
			consumers.Go(func() { f.consumeErratically(ctx, uint64(i), []Selector{nil, selector}[i%2], finish) })
		}
		for n := range length {
			for g := range groups {
				f.putGroups(fmt.Sprintf("%c%d", 'a'+g, n), nonPersistent)
			}
		}
		consumers.Wait()
		equal(t, "the depth", f.Status().Depth, 0)
	})
}

func TestASuccessorGoesOnWithGroupsWhoseMessagesAreStillHeld(t *testing.T) {
	for _, closes := range []bool{true, false} {
		withAndWithoutSelector(t, func(t *testing.T, f *fixture, selector Selector) {
			successor := func(text string) *Consumer {
				return f.consumer(ConsumerOptions{KeepsGroups: true, Selector: selector, SelectorText: text, Succeeds: func(label any, _ bool) bool { return label == "first" }})
			}
			first, other := f.consumer(ConsumerOptions{KeepsGroups: true, Selector: selector, Label: "first"}), f.keeper(selector)
			f.putGroups("a1 b1 a2 b2 a3.")
			held := f.gets(first, 1, "a1")
			f.gets(other, 9, "b1 b2")
			if closes {
				first.Close()
			}
			f.gets(successor("another filter"), 9, "")
			second := successor("")
			held = append(held, f.gets(second, 1, "a2")...)
			ReleaseAll(held)
			f.gets(other, 9, "")
			f.discard(f.gets(second, 9, "a1 a2 a3.")...)
			f.putGroups("a1")
			f.gets(other, 9, "a1")
		})
	}
}
