package queue

import (
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// startSweep returns a channel of the holds that the sweep passes on.
func (f *fixture) startSweep() chan Hold {
	swept := make(chan Hold, 10)
	var running sync.WaitGroup
	running.Go(func() {
		f.store.Sweep(f.t.Context(), func(_ string, holds []Hold) {
			for _, hold := range holds {
				swept <- hold
			}
		})
	})
	f.t.Cleanup(running.Wait)
	return swept
}

func TestAnExpiredMessageIsNotDeliveredEvenBeforeTheSweep(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.put(text("brief", expiresIn(time.Second)), text("lasting"))
		advance(time.Second - time.Millisecond)
		f.shows("brief lasting")
		advance(time.Millisecond)
		f.shows("lasting")
		equal(t, "taken", takenBodies(f.take(Want{Max: 2})), "lasting")
	})
}

func TestAHeldMessageExpiresOnlyAfterItsRelease(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		swept := f.startSweep()
		f.put(text("a", expiresIn(time.Second)))
		held := f.take(Want{})[0]
		advance(2 * time.Second)
		equal(t, "swept while held", len(swept), 0)
		held.Release()
		advance(sweepPause)
		equal(t, "swept after the release", len(swept), 1)
		equal(t, "expired", (<-swept).Expired(), true)
	})
}

func TestADelayEndsOnTimeUnlessTheMessageIsInTransit(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.startSweep()
		changes, began := f.reservePuts(text("later", delayedBy(3*time.Second)), text("sooner", delayedBy(time.Second))), time.Now()
		must(t, changes.Put(f.Queue, text("in-transit", delayedBy(time.Hour)), 0, false, message.History{}))
		f.commit(changes)
		equal(t, "the messages that count for a trigger", f.Status().AtLeast[0], 1)
		for _, c := range []struct {
			body  string
			after time.Duration
		}{{"in-transit", 0}, {"sooner", time.Second}, {"later", 3 * time.Second}} {
			equal(t, "taken", takenBodies(f.take(Want{Max: 3, Wait: time.Minute})), c.body)
			equal(t, "the time of "+c.body, time.Since(began), c.after)
		}
	})
}

func TestAPoisonMessageIsSweptAndFollowsItsThreshold(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		swept := f.startSweep()
		f.put(text("a"))
		f.handOut().Failed().Release()
		f.configure(func(s *Settings) { s.BackoutLimit = 1 })
		f.shows("")
		advance(sweepPause)
		equal(t, "swept once the threshold is lowered", len(swept), 1)

		Postpone([]Hold{<-swept}, 5*time.Second)
		advance(4 * time.Second)
		equal(t, "swept while postponed", len(swept), 0)
		advance(time.Second)
		equal(t, "swept afterwards", len(swept), 1)

		Postpone([]Hold{<-swept}, time.Hour)
		f.configure(func(s *Settings) { s.BackoutLimit = 2 })
		f.shows("a")
	})
}
