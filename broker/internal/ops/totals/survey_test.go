package totals

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/client"
)

func TestAHungMemberDelaysOneSurveyAndIsCountedOnceItAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r report
		for i, c := range []struct {
			takes, wantWait time.Duration
			err, wantMissed error
		}{
			{askTimeout, askTimeout, errSilent, errSilent},
			{askTimeout, briefWait, errSilent, errSilent},
			{time.Second, briefWait, nil, errSilent}, // It is back, and slow.
			{time.Second, time.Second, nil, nil},
			{askTimeout, askTimeout, errSilent, errSilent},
			{time.Millisecond, time.Millisecond, nil, nil},
		} {
			began := time.Now()
			r.await(func() (client.MemberQueues, error) {
				time.Sleep(c.takes)
				return client.MemberQueues{}, c.err
			})
			if waited := time.Since(began); waited != c.wantWait || !errors.Is(r.missed, c.wantMissed) {
				t.Errorf("survey %d waits %v and gives %v, want %v and %v", i, waited, r.missed, c.wantWait, c.wantMissed)
			}
			time.Sleep(askTimeout)
		}
	})
}

func TestManyHungMembersDoNotKeepTheOthersFromBeingAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports, began := make([]report, 2*asksAtOnce+1), time.Now()
		forEach(reports, func(r *report) {
			r.at = time.Now()
			time.Sleep(askTimeout)
		})
		if askedAfter, took := reports[len(reports)-1].at.Sub(began), time.Since(began); askedAfter != 2*briefWait || took != askedAfter+askTimeout {
			t.Errorf("the last member is asked after %v, and all take %v", askedAfter, took)
		}
	})
}
