package repository

import (
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

func TestSilenceIsMeasuredHereAndNotFromALeadersDate(t *testing.T) {
	t.Parallel()
	start := time.Now()
	longAgo, farAhead := start.Add(-1000*day), start.Add(1000*day)
	var s silenceTable
	for _, step := range []struct {
		day     time.Duration
		heard   time.Time
		up      bool
		overdue bool
	}{
		{0, longAgo, false, false},
		{90, longAgo, false, false},
		{91, longAgo, false, true},
		{92, longAgo, true, false},
		{93, longAgo, false, false},
		{184, farAhead, false, false},
		{275, farAhead, false, true},
	} {
		state := &raftfsm.State{Owners: map[string]*raftfsm.Owner{"A": {Heard: step.heard}}}
		overdue := s.observe(state, func(string) bool { return step.up }, start.Add(step.day*day), 90*day)
		if slices.Contains(overdue, "A") != step.overdue {
			t.Errorf("on day %d, overdue are %q", step.day, overdue)
		}
	}
}

func TestTheRunClockGoesOnFromWhereItStopped(t *testing.T) {
	t.Parallel()
	stopped := time.Now().Add(-1000 * day)
	for _, file := range []cacheFile{{Clock: stopped}, {Entries: map[string]cachedEntry{"Q": {Confirmed: stopped}}}} {
		if passed := resumeClock(file).now().Sub(stopped); passed < 0 || passed > time.Hour {
			t.Errorf("%v have passed for %+v", passed, file)
		}
	}
}
