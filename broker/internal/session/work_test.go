package session

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func (r *rig) begin(s *Session) string {
	id, _, err := s.Begin(time.Hour, nil)
	must(r.t, err)
	return id
}

func TestHowAHoldEndsDecidesWhatCounts(t *testing.T) {
	for name, c := range map[string]struct {
		how  Backout
		past string // Each message's backout count, with an r if it is marked as redelivered.
	}{
		"for no fault":   {Backout{}, "0r 0r"},
		"failed":         {Backout{Failed: true}, "1r 1r"},
		"failed on one":  {Backout{Failed: true, PartlySeen: true, Seen: 1}, "1r 0"},
		"none were seen": {Backout{Failed: true, PartlySeen: true}, "0 0"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Put("Q", qmgrtest.Text("a"), qmgrtest.Text("b"))
			s := r.connect("app")
			taken, err := s.Get(Get{Queue: "Q", Want: queue.Want{Max: 2}, HoldFor: time.Hour})
			must(t, err)
			must(t, s.Backout(Hold, taken.Hold.ID(), c.how))
			r.HasBackoutCounts("Q", c.past)
		})
	}
}

func TestALeaseLastsUntilItsTimeOutAfterTheLastUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		s := r.connect("app")
		id, err := s.LeaseExclusive("Q", queue.Selection{}, time.Minute)
		must(t, err)
		for range 3 {
			time.Sleep(time.Minute - time.Second)
			must(t, s.Extend(Lease, id))
		}
		if _, err := s.OpenInput("Q", qmgr.InputOptions{}); !errors.Is(err, reason.ObjectInUse) {
			t.Errorf("another consumer got %v", err)
		}
		time.Sleep(time.Minute + time.Second)
		if err := s.Extend(Lease, id); !errors.Is(err, errLeaseEnded) {
			t.Errorf("an expired lease got %v", err)
		}
		must(t, errorOf(s.OpenInput("Q", qmgr.InputOptions{})))
	})
}

func TestEndedUnitsNoLongerCountTheirBytes(t *testing.T) {
	r := newRig(t)
	s := r.connect("app")
	committed, backedOut := r.begin(s), r.begin(s)
	must(t, errors.Join(s.PutBatchIn(UnitRef{ID: committed}, batchOf(toQ)), s.PutBatchIn(UnitRef{ID: backedOut}, batchOf(toQ))))
	must(t, errors.Join(errorOf(s.Commit(Unit, committed, 0, Backout{})), s.Backout(Unit, backedOut, Backout{})))
	if open := r.sessions.work.bytes.Load(); open != 0 {
		t.Errorf("%d bytes still count as uncommitted", open)
	}
	r.Holds("Q", "a")
}

func TestAPrunedOutcomeIsUnknownAndNeverABackout(t *testing.T) {
	r := newRig(t)
	s := r.connect("app")
	r.sessions.work.outcomes.keep = 4
	var ids []string
	for range 12 {
		id := r.begin(s)
		must(t, errorOf(s.Commit(Unit, id, 0, Backout{})))
		ids = append(ids, id)
	}
	outcomeOf, pruned := UnitOutcomes(r.AfterPowerLoss().Manager), 0
	for _, id := range ids {
		if committed, err := outcomeOf(id); errors.Is(err, reason.OutcomePending) {
			pruned++
		} else if !committed {
			t.Errorf("a committed unit is taken for a backout: %v", err)
		}
	}
	if pruned < 6 || pruned > 8 {
		t.Errorf("%d of 12 outcomes are pruned, where 4 are to be kept", pruned)
	}
}
