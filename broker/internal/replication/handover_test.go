package replication

import (
	"testing"

	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

func TestWhoMayTakeTheLead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit func(*candidate)
		want bool
	}{
		"a standby that is up to date": {func(*candidate) {}, true},
		"1000 records behind":          {func(c *candidate) { c.match -= 1000 }, true},
		"1001 records behind":          {func(c *candidate) { c.match -= 1001 }, false},
		"nothing confirmed this term":  {func(c *candidate) { c.match, c.applied = 0, 66 }, false},
		"down":                         {func(c *candidate) { c.Role = replstatus.InstanceDown }, false},
		"taking a copy":                {func(c *candidate) { c.Role = replstatus.InstanceCopying }, false},
		"without a vote":               {func(c *candidate) { c.votes = false }, false},
		"damaged":                      {func(c *candidate) { c.Damage = "segment 3" }, false},
		"declining records":            {func(c *candidate) { c.Declining = true }, false},
	} {
		standby := candidate{report: report{Role: replstatus.InstanceStandby}, votes: true, match: 5000, applied: 5000}
		c.edit(&standby)
		if got := standby.mayLead(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTheSuccessorIsChosenByRoomAndThenByRecords(t *testing.T) {
	t.Parallel()
	bestFirst := []candidate{{hasRoom: true, match: 2}, {hasRoom: true, match: 1}, {match: 9}, {match: 8}}
	for i, a := range bestFirst {
		for j, b := range bestFirst {
			if got := a.betterThan(b); got != (i < j) {
				t.Errorf("candidate %d is better than %d: %t", i, j, got)
			}
		}
	}
}

func TestAFullLeaderHandsOverOnlyToAMajorityWithAmpleRoom(t *testing.T) {
	t.Parallel()
	own := journal.Room{Wanted: 5, Segment: 10}
	ample, tight, firstRelease := report{Room: new(int64(45))}, report{Room: new(int64(44))}, report{}
	for name, c := range map[string]struct {
		others []report
		voters int
		want   bool
	}{
		"both others have room":    {[]report{ample, ample}, 3, true},
		"one is nearly full too":   {[]report{ample, tight}, 3, false},
		"one is down":              {[]report{ample}, 3, false},
		"one does not report room": {[]report{ample, firstRelease}, 3, true},
		"three of five have room":  {[]report{ample, tight, ample, ample}, 5, true},
		"two of five have room":    {[]report{ample, tight, tight, ample}, 5, false},
	} {
		if got := majorityHasRoom(c.others, c.voters, own); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
