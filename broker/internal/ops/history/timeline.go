package history

import (
	"fmt"
	"slices"
	"time"
)

const (
	// maxRound is the longest that a round can take while the process runs. A longer one is a gap.
	maxRound = 10 * time.Second
	// clockTolerance is how far the two clocks may differ before the wall clock counts as having been set.
	clockTolerance = 2 * time.Second
)

// instant is a reading of both clocks. Tests can set them apart, which a time.Time does not allow.
type instant struct {
	wall    time.Time
	running time.Duration // Since the start, by the monotonic clock.
}

// round is the time between two samples.
type round struct {
	number     int64
	start, end time.Duration // From the timeline's origin.
	wallSecond int64         // What the wall clock showed at the end. The ages of messages count up to that.
}

// timeline has the rounds of the last hour, without the gaps. Their lengths come from the monotonic clock, so that setting the
// wall clock changes no rate.
type timeline struct {
	origin time.Time
	slept  time.Duration // What the monotonic clock has missed.
	latest round
	rounds []round
}

// endRound starts the next round. A wall clock that has jumped forward may mean that the machine has slept, so that is a gap. One
// that has been set back takes the earlier rounds with it, so that they stay in order.
func (t *timeline) endRound(now instant) {
	ahead := now.wall.Sub(t.origin) - t.slept - now.running
	switch {
	case ahead > clockTolerance:
		t.slept += ahead
	case ahead < -clockTolerance:
		t.origin = t.origin.Add(ahead)
	}
	t.latest = round{t.latest.number + 1, t.latest.end, now.running + t.slept, now.wall.Unix()}
	if ahead <= clockTolerance && t.latest.end-t.latest.start <= maxRound {
		t.rounds = append(t.rounds, t.latest)
	}
	t.rounds = t.within(Period)
}

// within returns the rounds that have ended in the latest period.
func (t *timeline) within(period time.Duration) []round {
	return from(t.rounds, func(r round) bool { return r.end > t.latest.end-period })
}

func after(rounds []round, number int64) []round {
	return from(rounds, func(r round) bool { return r.number > number })
}

func from(rounds []round, isFirst func(round) bool) []round {
	if first := slices.IndexFunc(rounds, isFirst); first >= 0 {
		return rounds[first:]
	}
	return nil
}

// forRates returns the latest rounds, back to a gap or to the given round at most, as the round before them and their length.
func (t *timeline) forRates(notUpTo int64) (before int64, length time.Duration) {
	before = t.latest.number
	for _, r := range slices.Backward(t.rounds) {
		if r.number != before || r.number <= max(notUpTo, t.latest.number-rateRounds) {
			break
		}
		before, length = before-1, length+r.end-r.start
	}
	return before, length
}

// Cursor names the last round of an answer. The origin differs after a restart, and after the clock has been set back.
type Cursor struct{ origin, round int64 }

func (t *timeline) cursor() Cursor { return Cursor{t.origin.UnixNano(), t.latest.number} }

func (c Cursor) String() string { return fmt.Sprintf("%x.%x", c.origin, c.round) }

func ParseCursor(text string) (c Cursor, valid bool) {
	_, err := fmt.Sscanf(text, "%x.%x", &c.origin, &c.round)
	return c, err == nil && c.String() == text
}
