package queue

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

func TestOnlyApplicationsThatWaitAreIdle(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		none := func(*message.Message) bool { return false }
		f.consumer(ConsumerOptions{KeepsGroups: true})
		for _, options := range []ConsumerOptions{{}, {}, {Selector: none, SelectorText: "x"}, {Selector: none}, {Uncounted: true}} {
			defer func(result <-chan string) { <-result }(f.await(f.consumer(options), time.Minute))
		}
		synctest.Wait()
		equal(t, "the idle consumers", fmt.Sprint(f.Idle()), fmt.Sprint(map[Filter]int{{}: 2, {Selector: "x"}: 1}))
		equal(t, "the keepers", fmt.Sprint(f.GroupKeepers()), fmt.Sprint(map[Filter]map[message.ID]bool{{KeepsGroups: true}: nil}))
		advance(time.Minute)
		equal(t, "idle after their waits", len(f.Idle()), 0)
	})
}

func TestAMessageThatIsTooRecentIsTakenLater(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		c := f.consumer(ConsumerOptions{Selector: func(*message.Message) bool { return true }})
		take := func() string {
			taken, err := c.Take(t.Context(), Want{Max: 10, ArrivedBefore: time.Now().Unix() - 5})
			must(t, err)
			return takenBodies(taken)
		}
		f.put(text("old"))
		advance(6 * time.Second)
		f.put(text("urgent", priority(9)), text("new"))
		equal(t, "at first", take(), "old")
		advance(6 * time.Second)
		equal(t, "later", take(), "urgent new")
	})
}

func TestAfterArrivalCallsOnce(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		calls := 0
		f.AfterArrival(func() { calls++ })
		equal(t, "calls while empty", calls, 0)
		f.put(text("a"), text("b"))
		equal(t, "calls after two puts", calls, 1)
		f.AfterArrival(func() { calls++ })
		equal(t, "calls if it has messages already", calls, 2)
	})
}

func TestALentGroupsMessagesAreNeverTooRecent(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		local, demand := f.keeper(nil), f.consumer(ConsumerOptions{KeepsGroups: true, Uncounted: true, Selector: anything})
		f.putGroups("b1 a1")
		f.discard(f.gets(local, 1, "b1")...)
		equal(t, "lent at first", f.LendsGroups(), false)
		f.discard(f.gets(demand, 1, "a1")...)
		equal(t, "lent", f.LendsGroups(), true)
		f.putGroups("a2")
		f.gets(local, 9, "")
		f.putGroups("-1")
		taken, err := demand.Take(t.Context(), Want{Max: 9, ArrivedBefore: 1})
		must(t, err)
		equal(t, "taken at once", takenBodies(taken), "a2")
	})
}

func TestAMessageCountsAsRefusedOnlyWhileEveryConsumerWithThatFilterHasExcludedIt(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		refused := func() int { return len(f.GroupKeepers()[Filter{KeepsGroups: true}]) }
		first := f.keeper(nil)
		f.putGroups("-1", messageID(message.ID{1}))
		f.putGroups("-2", messageID(message.ID{2}))
		holds := f.gets(first, 2, "-1 -2")
		first.Exclude(holds[0])
		ReleaseAll(holds)
		equal(t, "while it is here", refused(), 0)
		f.NoteLeaving(f.take(Want{Max: 2}))
		equal(t, "once it has left", refused(), 1)
		second := f.keeper(nil)
		equal(t, "with a new consumer", refused(), 0)
		second.Close()
		equal(t, "after that", refused(), 1)
	})
}
