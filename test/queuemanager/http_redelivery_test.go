package queuemanager

import (
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func holdFromQ(t *testing.T, n *ferrytest.Node, count int, timeout time.Duration) *client.Hold {
	t.Helper()
	hold, err := n.Client().Hold(t.Context(), "Q", timeout, client.GetOptions{Max: count})
	must(t, err)
	return hold
}

func unitFromQ(t *testing.T, n *ferrytest.Node, count int, timeout time.Duration) *client.Unit {
	t.Helper()
	unit, err := n.Client().Begin(t.Context(), timeout)
	must(t, err)
	_, err = unit.Get(t.Context(), "Q", client.GetOptions{Max: count})
	must(t, err)
	return unit
}

func TestRestartsCountNothingAgainstHoldsAndUnits(t *testing.T) {
	n := startWithQueue(t, "BOTHRESH(1) BOQNAME(ASIDE)")
	n.MustRun("a\nb\nc", "put", "Q")
	for _, stop := range []func(){n.Stop, n.Kill, n.Stop} {
		holdFromQ(t, n, 1, time.Hour)
		unitFromQ(t, n, 1, time.Hour)
		stop()
		awaitBackoutCounts(t, n.Start(), "0r 0r 0")
	}
	n.Expect("", "get Q --json", 0, `"redelivered":true`)
}

func TestASwitchoverCountsNothingAgainstHoldsAndUnits(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	n := g.Nodes[g.AwaitHealthy()]
	n.MQSC("DEF QL(Q) BOTHRESH(1)")
	n.MustRun("got\na\nb\nc", "put", "Q")
	if _, _, got := httpRequest(t, n, getRaw, ""); got != "got" {
		t.Fatalf("got %q", got)
	}
	holdFromQ(t, n, 1, time.Hour)
	unitFromQ(t, n, 1, time.Hour)
	n.MustRun("", "replication", "switchover")
	awaitBackoutCounts(t, g.Nodes[g.AwaitHealthy()], "0r 0r 0")
}

func TestOnlyWhatAnApplicationFailsOnIsCounted(t *testing.T) {
	n := startWithQueue(t, "")
	n.MustRun("a\nb\nc\nd\ne", "put", "Q")
	must(t, holdFromQ(t, n, 1, time.Hour).Release(t.Context()))
	must(t, unitFromQ(t, n, 2, time.Hour).Backout(t.Context()))
	n.Kill()
	awaitBackoutCounts(t, n.Start(), "2r 1r 0 0 0")
	must(t, holdFromQ(t, n, 2, time.Hour).AckFirst(t.Context(), 1))
	awaitBackoutCounts(t, n, "2r 0 0 0")
	must(t, holdFromQ(t, n, 4, time.Hour).Settle(t.Context(), 1, 2))
	awaitBackoutCounts(t, n, "0r 0 0")
}

func TestATimeOutCountsOnlyAgainstAMessageThatWasHeldAlone(t *testing.T) {
	n := startWithQueue(t, "BOTHRESH(2) BOQNAME(ASIDE)")
	n.MustRun("poison\nb\nc", "put", "Q")
	holdFromQ(t, n, 3, 10*time.Millisecond)
	awaitBackoutCounts(t, n, "0r 0r 0r")
	unitFromQ(t, n, 3, time.Second)
	awaitBackoutCounts(t, n, "1r 0r 0r")
	holdFromQ(t, n, 3, 10*time.Millisecond)
	n.AwaitDepth("ASIDE", 1)
	awaitBackoutCounts(t, n, "0r 0r")
	n.Expect("", "get ASIDE", 0, "poison")
}

func TestAPartialAcknowledgementDoesNotCountReports(t *testing.T) {
	n := startWithQueue(t, "")
	n.MustRun("a\nb\nc", "put", "Q", "--report=cod", "--reply-to=ASIDE")
	hold := holdFromQ(t, n, 3, time.Hour)
	must(t, hold.AckFirst(t.Context(), 2))
	must(t, hold.AckFirst(t.Context(), 2))
	if left, reports := n.Depth("Q"), n.Depth("ASIDE"); left != 1 || reports != 2 {
		t.Errorf("%d messages are left, with %d reports", left, reports)
	}
}

func TestAUnitThatNeedsTwoSuspectsGetsBothInTheEnd(t *testing.T) {
	n := startWithQueue(t, "")
	n.MustRun("a\nb", "put", "Q")
	getBoth := func(timeout time.Duration) {
		unit := unitFromQ(t, n, 1, timeout)
		got, err := unit.Get(t.Context(), "Q", client.GetOptions{Wait: 20 * time.Second})
		if err != nil || len(got) != 1 {
			t.Fatalf("the second get gave %d messages; %v", len(got), err)
		}
	}
	for range 2 {
		getBoth(2 * time.Second)
		awaitBackoutCounts(t, n, "0r 0r")
	}
	getBoth(time.Minute)
}
