package session

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// withRole returns the rig's policy with another role for the user app.
func withRole(role auth.Role) auth.Policy {
	policy := policyWith("app", "other")
	policy.Users[0].Role = role
	return policy
}

func TestAWithdrawalNeedsNoReviewToTakeEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.sessions.reviewing.Stop()
		s := r.connect("app")
		in, inErr := s.OpenInput("Q", qmgr.InputOptions{})
		out, outErr := s.OpenOutput(toQ)
		browser, browserErr := s.OpenBrowser("Q", 0, queue.Match{}, nil)
		must(t, errors.Join(inErr, outErr, browserErr))
		waiting := make(chan error)
		go func() {
			waiting <- errorOf(in.Take(t.Context(), qmgr.TakeOptions{Want: queue.Want{Wait: queue.Forever}}))
		}()
		synctest.Wait()

		r.authority.SetPolicy(withRole(auth.Reader))
		r.Put("Q", qmgrtest.Text("secret"))
		for name, err := range map[string]error{"a waiting take": <-waiting, "a put": out.Put(r.Begin(), qmgrtest.Text("late"))} {
			if !errors.Is(err, reason.NotAuthorized) {
				t.Errorf("%s got %v", name, err)
			}
		}
		if found, err := browser.Next(t.Context(), queue.Want{}); len(found) != 1 || found[0].Message.Redelivered {
			t.Errorf("a reader may browse, and the message is unseen: got %v, %v", found, err)
		}
		r.authority.SetPolicy(withRole(auth.Application))
		if out.Put(r.Begin(), qmgrtest.Text("late")) == nil {
			t.Error("a withdrawn handle has come back")
		}
	})
}

func TestAChangeDuringTheFirstCheckIsNotMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		s := r.connect("app")
		var refusal error
		p, err := s.newPermit(func() error {
			defer func() {
				if refusal == nil {
					refusal = reason.NotAuthorized
					r.authority.Changed()
				}
			}()
			return refusal
		})
		must(t, err)
		time.Sleep(time.Minute) // The review has passed.
		withdrawn := make(chan error)
		s.newHandle(HandleStatus{}, p, func() {}).AfterWithdrawal(func(cause error) { withdrawn <- cause })
		if cause := <-withdrawn; !errors.Is(cause, reason.NotAuthorized) {
			t.Errorf("got %v", cause)
		}
	})
}

func TestAnIdleBrowserAndAHoldEndWithTheRightToConnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Put("Q", qmgrtest.Text("held"))
		s := r.connect("app")
		browser, err := s.OpenBrowser("Q", 0, queue.Match{}, nil)
		must(t, errors.Join(err, errorOf(s.Get(Get{Queue: "Q", HoldFor: time.Hour}))))
		withdrawn := make(chan error)
		browser.AfterWithdrawal(func(cause error) { withdrawn <- cause })
		policy := withRole("")
		policy.Grants = nil
		r.authority.SetPolicy(policy)
		<-withdrawn
		<-s.Context().Done()
		synctest.Wait()
		if back := r.Messages("Q"); len(back) != 1 || back[0].BackoutCount != 0 {
			t.Errorf("the queue has %v", back)
		}
		s.Close()
		for p := range r.sessions.permits.watched.Range {
			t.Errorf("a permit is still watched: %v", p.(*permit).Err())
		}
	})
}
