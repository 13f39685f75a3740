package queue

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

// past gives the first message's backout count and redelivered flag.
func (f *fixture) past() string {
	m := f.browse(Match{})[0]
	return fmt.Sprint(m.BackoutCount, m.Redelivered)
}

func TestWhatAReleaseSaysAboutAMessage(t *testing.T) {
	for name, c := range map[string]struct {
		end                         func(Hold) Hold
		live, afterCrash, afterStop string
		losses                      int
	}{
		"never reached the application": {Hold.Unseen, "0 false", "0 true", "0 false", 0},
		"unseen, so it cannot fail":     {func(h Hold) Hold { return h.Unseen().Failed() }, "0 false", "0 true", "0 false", 0},
		"interrupted":                   {func(h Hold) Hold { return h }, "0 true", "0 true", "0 true", 0},
		"backed out":                    {Hold.Failed, "1 true", "1 true", "1 true", 0},
		"lost among others":             {func(h Hold) Hold { return h.Lost(false) }, "0 true", "0 true", "0 true", 1},
		"lost alone":                    {func(h Hold) Hold { return h.Lost(true) }, "1 true", "1 true", "1 true", 1},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				f.put(text("a"))
				c.end(f.handOut()).Release()
				f.store.SaveFailures()
				equal(t, "at once", f.past(), c.live)
				equal(t, "after a crash", f.afterPowerLoss().past(), c.afterCrash)
				var entry journal.Entry
				f.store.UnmarkUnseen(&entry)
				must(t, f.store.journal.Commit(&entry))
				equal(t, "after a clean stop", f.afterPowerLoss().past(), c.afterStop)
				equal(t, "losses", f.take(Want{})[0].Losses(), c.losses)
			})
		})
	}
}

func TestAMessageForAPrefetcherIsMarkedWithItsPut(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.consumer(ConsumerOptions{Prefetch: true})
		f.put(text("a"))
		equal(t, "before any delivery", f.past(), "0 false")
		var entry journal.Entry
		f.store.MarkForDelivery(&entry, []Hold{f.take(Want{})[0].Hold})
		equal(t, "the delivery needs no write", entry.Empty(), true)
		equal(t, "after a crash", f.afterPowerLoss().past(), "0 true")
	})
}

func TestWhichMessagesAreBlamedForALostConsumer(t *testing.T) {
	one, other := &Queue{id: 1}, &Queue{id: 2}
	for name, c := range map[string]struct {
		holds  []Hold
		blamed []bool
	}{
		"its only message":                {[]Hold{{queue: one}}, []bool{true}},
		"two of one queue":                {[]Hold{{queue: one, losses: 1}, {queue: one}}, []bool{false, false}},
		"one of each queue":               {[]Hold{{queue: one}, {queue: other}}, []bool{false, false}},
		"a suspect, alone from its queue": {[]Hold{{queue: one, losses: 1}, {queue: other}}, []bool{true, false}},
		"a whole group":                   {[]Hold{{queue: one, wholeGroup: true}, {queue: one, wholeGroup: true}}, []bool{true, true}},
		"a whole group and another":       {[]Hold{{queue: one, wholeGroup: true}, {queue: one}}, []bool{false, false}},
	} {
		for i := range c.holds {
			c.holds[i].cause = interrupted
		}
		markLost(c.holds)
		var blamed []bool
		for _, hold := range c.holds {
			blamed = append(blamed, hold.cause == lostAlone)
		}
		if !slices.Equal(blamed, c.blamed) {
			t.Errorf("%s: the blame is %v, want %v", name, blamed, c.blamed)
		}
	}
}
