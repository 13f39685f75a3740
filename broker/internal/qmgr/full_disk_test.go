package qmgr_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

const (
	deferred = "SYSTEM.DEFERRED.REPORT.QUEUE"
	// allData, times a report option, asks for that report with all of the message's data.
	allData = 7
)

// takeReserve leaves the journal less than it keeps in reserve, as another program might.
func takeReserve(t *testing.T, r *qmgrtest.Rig) {
	t.Helper()
	r.FS.SetCapacity(r.FS.Used() + 40<<10)
	advance(2 * time.Second)
	refused(t, r.TryPut("R", text("x")), reason.SpaceNotAvailable)
}

func giveRoom(r *qmgrtest.Rig) {
	r.FS.SetCapacity(1 << 30)
	advance(15 * time.Second)
}

func consumeAll(r *qmgrtest.Rig, name string) *qmgr.Unit {
	unit := r.Begin()
	for _, delivery := range r.Take(r.Input(name), queue.Want{Max: 100}) {
		must(r.TB, unit.Consume(delivery))
	}
	return unit
}

func TestGetsAndExpiryGoOnWithoutRoomForTheirReports(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q BOTHRESH=1 BOQNAME=ASIDE", "QLOCAL ASIDE", "QLOCAL R", "QLOCAL OTHER")
		expiring := func(m *message.Message) { m.Expires = time.Now().Add(5 * time.Second) }
		r.Put("Q", text("poison"), text("got", asking(allData*message.ReportDelivery), expiring))
		r.Put("Q", text("expired", asking(allData*(message.ReportExpiry|message.ReportDelivery)), expiring), text("silent", expiring))
		takeReserve(t, r)
		in := r.Input("Q")
		taken := r.Take(in, queue.Want{Max: 2})
		taken[0].Failed().Release()
		unit := r.Begin()
		must(t, unit.Consume(taken[1]))
		must(t, errors.Join(unit.PutTo(t.Context(), route.Address{Queue: "OTHER"}, text("reply", volatile)), unit.Commit()))
		r.Holds("OTHER", "reply")
		advance(time.Minute)
		if left, waiting := r.Depth("Q"), r.Depth(deferred); left != 1 || waiting != 2 {
			t.Fatalf("%d messages are left, and %d reports wait", left, waiting)
		}
		_, err := r.Browse(deferred, 0, queue.Want{}, nil)
		refused(t, err, reason.GetInhibited)

		for _, r := range []*qmgrtest.Rig{r.AfterPowerLoss(), r} {
			giveRoom(r)
			r.Holds("R", "got expired")
			r.Holds("ASIDE", "poison")
			if got := fmt.Sprint(feedback(r, "R"), r.Depth("Q"), r.Depth(deferred)); got != "[260 258] 0 0" {
				t.Fatalf("the feedback, and the depths left, are %s", got)
			}
		}
	})
}

func TestARefusedUnitDefersNoReport(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q", "QLOCAL R")
		r.Put("Q", text("a", asking(message.ReportDelivery)))
		takeReserve(t, r)
		unit := consumeAll(r, "Q")
		must(t, unit.PutTo(t.Context(), route.Address{Queue: "Q"}, text("b")))
		refused(t, unit.Commit(), reason.SpaceNotAvailable)
		giveRoom(r)
		r.Holds("Q", "a")
		if r.Depth("R")+r.Depth(deferred) > 0 {
			t.Fatal("a get that was backed out has a report")
		}
	})
}

func TestReportsOnNonPersistentMessagesWaitForRoomToo(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q", "QLOCAL R")
		cod := asking(allData * message.ReportDelivery)
		r.Put("Q", text("memory", cod, volatile))
		r.Put("Q", text("journal", cod, volatile), text("persistent", cod))
		takeReserve(t, r)
		must(t, consumeAll(r, "Q").Commit())
		restarted := r.AfterPowerLoss()
		giveRoom(restarted)
		restarted.Holds("R", "persistent")
		giveRoom(r)
		r.Holds("R", "memory journal persistent")
	})
}

func TestAPreparedGetKeepsItsDeferredReport(t *testing.T) {
	t.Parallel()
	for _, commit := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			r := qmgrtest.New(t, "QM1", "QLOCAL Q", "QLOCAL R")
			r.Put("Q", text("a", asking(allData*message.ReportDelivery)))
			takeReserve(t, r)
			unit := consumeAll(r, "Q")
			must(t, unit.Prepare("branch", new(journal.Entry)))
			restarted := r.AfterPowerLoss()
			for r, unit := range map[*qmgrtest.Rig]*qmgr.Unit{r: unit, restarted: restarted.Recovered("branch")} {
				left, reports := "a", ""
				if commit {
					must(t, unit.Commit())
					left, reports = reports, left
				} else {
					must(t, unit.BackoutPrepared("branch", new(journal.Entry)))
				}
				giveRoom(r)
				for _, r := range []*qmgrtest.Rig{r, r.AfterPowerLoss()} {
					r.Holds("Q", left)
					r.Holds("R", reports)
				}
			}
		})
	}
}

// Nobody frees any space here, so the reports must take the place of their messages.
func TestADiskThatIsFullOfMessagesAskingForReportsCanBeEmptied(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 700, 3000, 12_000} {
		synctest.Test(t, func(t *testing.T) {
			r := qmgrtest.New(t, "QM1", "QLOCAL Q MAXDEPTH=100000", "QLOCAL R MAXDEPTH=100000")
			r.FS.SetCapacity(1 << 20)
			body, puts := strings.Repeat("x", size), 0
			for r.TryPut("Q", text(body, asking(allData*message.ReportDelivery))) == nil {
				puts++
				synctest.Wait()
			}
			for r.Depth("Q") > 0 {
				must(t, consumeAll(r, "Q").Commit())
				synctest.Wait()
			}
			reports := 0
			for began := time.Now(); reports < puts && time.Since(began) < time.Hour; advance(time.Second) {
				unit := consumeAll(r, "R")
				reports += unit.Len()
				must(t, unit.Commit())
			}
			if reports != puts || r.Depth("R")+r.Depth(deferred) > 0 {
				t.Fatalf("%d messages gave %d reports, and %d wait", puts, reports, r.Depth(deferred))
			}
			advance(time.Minute)
			r.Put("Q", text(body))
		})
	}
}

func TestAMessageTooLargeToMoveHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q BOTHRESH=1 BOQNAME=ASIDE", "QLOCAL ASIDE", "QLOCAL FILL")
		r.Put("Q", text("a"), text(strings.Repeat("x", 200<<10)), text("b"))
		r.FS.SetCapacity(1 << 20)
		advance(2 * time.Second)
		for r.TryPut("FILL", text(strings.Repeat("x", 2000))) == nil {
			synctest.Wait()
		}
		unit := consumeAll(r, "Q")
		unit.MarkFailed()
		unit.Backout()
		advance(time.Second)
		r.Holds("ASIDE", "a b")
		giveRoom(r)
		if depth := r.Depth("ASIDE"); depth != 3 {
			t.Fatalf("%d messages were moved", depth)
		}
	})
}

func TestAFullDiskRefusesPutsAndStillServesGets(t *testing.T) {
	t.Parallel()
	fs := fakefs.New()
	fs.SetCapacity(4 << 20)
	r := qmgrtest.Open(t, qmgrtest.Config("QM1", fs))
	r.Set("QLOCAL Q")
	body := strings.Repeat("x", 8<<10)
	var err error
	stored := -1
	for ; err == nil; stored++ {
		err = r.TryPut("Q", text(body))
	}
	refused(t, err, reason.SpaceNotAvailable)
	unit := r.Begin()
	for _, delivery := range r.Take(r.Input("Q"), queue.Want{Max: 5000}) {
		must(t, unit.Consume(delivery))
	}
	if unit.Len() != stored || stored < 100 {
		t.Fatalf("got %d of %d messages", unit.Len(), stored)
	}
	must(t, unit.Commit())
}
