package replication

import (
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

func TestTheLimitIsWhatAMajorityHasRoomFor(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		others []int64
		voters int
		want   int64
	}{
		{nil, 1, journal.NoLimit},
		{nil, 3, journal.NoLimit},
		{[]int64{-5}, 3, -5},
		{[]int64{70, -5}, 3, 70},
		{[]int64{journal.NoLimit, 0}, 3, journal.NoLimit},
		{[]int64{40, 10, 30, 20}, 5, 30},
		{[]int64{40, 10}, 5, 10},
	} {
		if got := majorityLimit(c.others, c.voters); got != c.want {
			t.Errorf("%v of %d voters give %d, want %d", c.others, c.voters, got, c.want)
		}
	}
}

func TestOnlyAFullStandbyThatStaysAtOneRecordIsAtAStandstill(t *testing.T) {
	t.Parallel()
	var s standstill
	now := time.Now()
	for i, step := range []struct {
		full       bool
		last       uint64
		standstill bool
	}{{true, 5, false}, {true, 6, false}, {true, 6, true}, {false, 6, false}, {true, 6, false}, {true, 10, false}, {true, 10, false}} {
		now = now.Add(reclaimTime)
		if got := s.observe(report{Full: step.full, Last: journal.Mark{Index: step.last}}, 10, now); got != step.standstill {
			t.Errorf("step %d gives %v", i, got)
		}
	}
}
