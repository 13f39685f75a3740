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
		equal(t, "the keepers", fmt.Sprint(f.GroupKeepers()), fmt.Sprint([]Filter{{KeepsGroups: true}}))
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
