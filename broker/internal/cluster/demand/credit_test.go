package demand

import (
	"testing"
	"time"
)

var start = time.Unix(1_000_000, 0)

func TestCreditAcceptsNoMoreThanIsWanted(t *testing.T) {
	for name, test := range map[string]struct {
		credit  credit
		offers  []answer
		stalled int
		want    []int
	}{
		"one of many hosts":     {credit{need: 1}, []answer{{Offer: 1}, {Offer: 1}}, 0, []int{1, 0}},
		"the rest from another": {credit{need: 10}, []answer{{Offer: 7}, {Offer: 7}}, 0, []int{7, 3}},
		"nobody waits":          {credit{}, []answer{{Offer: 5, Whole: true}}, 0, []int{0}},
		"a whole group":         {credit{need: 1}, []answer{{Offer: 5, Whole: true}, {Offer: 2, Whole: true}}, 0, []int{5, 0}},
		"large messages":        {credit{need: 100}, []answer{{Offer: 1, Bytes: 100 << 20}, {Offer: 1, Bytes: 100 << 20}}, 0, []int{1, 0}},
		"a limit on bytes":      {credit{need: 100, maxBytes: 250}, []answer{{Offer: 3, Bytes: 300}, {Offer: 3, Bytes: 300}}, 0, []int{3, 0}},
		"a nearly full queue":   {credit{need: 100, ceiling: 4}, []answer{{Offer: 9}}, 0, []int{4}},
		"past a stalled host":   {credit{need: 2, accepted: 2, outstanding: 2}, []answer{{Offer: 9}, {Offer: 9}}, 2, []int{2, 0}},
	} {
		for i, offer := range test.offers {
			if got := test.credit.accept(start, offer, test.stalled); got != test.want[i] {
				t.Errorf("%s: accepted %d of offer %d, want %d", name, got, i, test.want[i])
			}
		}
	}
}

func TestCreditAsksAgainOnlyForWhatHasSettledAndGone(t *testing.T) {
	c := credit{need: 1}
	c.accept(start, answer{Offer: 1}, 0)
	c.settled = 1 // It settles after the look at the local queue, and so may be there.
	c.foundEmpty(start, 0)
	if c.available(start, 0) != 0 {
		t.Error("it asks for a message that is on its way")
	}
	c.foundEmpty(start, 1)
	if c.available(start, 0) != 1 {
		t.Error("it does not ask again for a message that another consumer has taken")
	}
}

func TestCreditPausesAConsumerThatNeverFindsWhatItAsksFor(t *testing.T) {
	c, drawn := credit{need: 1}, 0
	for now := start; now.Before(start.Add(time.Minute)); now = now.Add(time.Millisecond) {
		drawn += c.accept(now, answer{Offer: 1}, 0)
		c.settled = c.accepted
		c.foundEmpty(now, c.settled)
	}
	if drawn < 30 || drawn > 50 {
		t.Errorf("it has drawn %d messages in a minute", drawn)
	}
}

func TestCreditReadsAheadAtTheConsumersPace(t *testing.T) {
	for name, test := range map[string]struct {
		perWindow []int
		want      int
	}{
		"a burst":      {[]int{0, 1000}, 0},
		"steady":       {[]int{50, 50, 50}, 100},
		"very fast":    {[]int{1e6, 1e6}, maxAhead},
		"it has ended": {[]int{50, 50, 0}, 0},
		"long ago":     {[]int{50, 50, 0, 0, 0, 0}, 0},
	} {
		c, now := credit{readAhead: true}, start
		for _, count := range test.perWindow {
			if count > 0 {
				c.took(now, count)
			}
			now = now.Add(paceWindow)
		}
		if got := c.available(now, 0); got != test.want {
			t.Errorf("%s: it asks for %d, want %d", name, got, test.want)
		}
	}
}
