package qmgr_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestARepeatedKeyPutsNothingEvenAfterARestart(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		put := func(key, body string) (message.ID, bool, error) {
			messages := []*message.Message{text("head"), text(body)}
			repeat, err := r.PutOnce(t.Context(), key, qmgr.Batch{To: route.Address{Queue: "Q"}, Messages: messages})
			return messages[1].MessageID, repeat, err
		}
		first, _, err := put("k", "a")
		must(t, err)
		r = r.AfterPowerLoss()
		if again, repeat, err := put("k", "a"); err != nil || !repeat || again != first {
			t.Fatalf("the repeat gave %v, %v, %v; the first had id %v", again, repeat, err, first)
		}
		_, _, err = put("k", "different")
		refused(t, err, reason.OptionsError)

		var racers sync.WaitGroup
		for range 8 {
			racers.Go(func() { _, _, _ = put("race", "b") })
		}
		racers.Wait()
		r.Holds("Q", "head a head b")

		time.Sleep(qmgr.KeyLifetime + time.Second)
		_, _, err = put("new", "c")
		must(t, err)
		if _, repeat, err := put("k", "a"); err != nil || repeat {
			t.Fatalf("a key outlived its time: %v, %v", repeat, err)
		}
	})
}

func TestALinksLatestSendIDsAreKeptAndNoMore(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q MAXDEPTH=99999")
	repeats := func(connection, link string, from, to int) (count int) {
		unit := r.BeginUnlimited()
		for n := from; n < to; n++ {
			outcome, err := unit.Deduplicate(r.Duplicates.SendID(fmt.Sprint(n), []byte(connection), link), func() error {
				return unit.PutTo(t.Context(), route.Address{Queue: "Q"}, text("x"))
			})
			must(t, err)
			if outcome.Repeat {
				count++
			}
		}
		must(t, unit.Commit())
		return count
	}
	const sent = 2 * qmgr.MaxUnanswered
	repeats("quiet", "quiet link", -1, 0)
	repeats("closed", "closed link", -2, -1)
	r.Duplicates.ForgetSendIDs("closed link")
	repeats("busy", "busy link", 0, sent)
	repeats("busy", "busy link", sent, sent+100)
	r = r.AfterPowerLoss()
	for _, c := range []struct{ from, to, want int }{{sent + 100 - qmgr.MaxUnanswered, sent + 100, qmgr.MaxUnanswered}, {-1, 0, 1}, {-2, -1, 0}, {0, 100, 0}} {
		if got := repeats("next", "next link", c.from, c.to); got != c.want {
			t.Errorf("of the ids from %d to %d, %d are remembered, want %d", c.from, c.to, got, c.want)
		}
	}
}
