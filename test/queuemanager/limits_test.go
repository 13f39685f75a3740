package queuemanager

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestTheLeastExpiryCapOnTheWayApplies(t *testing.T) {
	c := startChain(t, 2)
	c.first.MQSC("DEF QR(FAR) RNAME(Q) RQMNAME(QM2) CAPEXPRY(36000)\nDEF QA(A) TARGET(FAR) CAPEXPRY(72000)")
	for asked, want := range map[time.Duration]time.Duration{24 * time.Hour: time.Hour, 10 * time.Minute: 10 * time.Minute} {
		c.send("A", client.Descriptor{ExpiresAt: time.Now().Add(asked)}, "m")
		if left := time.Until(c.next(c.last, "Q").ExpiresAt); left.Round(5*time.Minute) != want {
			t.Errorf("of %v, %v is left", asked, left)
		}
	}
	c.last.MQSC("ALTER QL(Q) CUSTOM('CAPEXPRY(1)')")
	c.wantReport(258, c.send("Q@QM2", client.Descriptor{Report: 0x200000, ReplyToQueue: "R"}, "m")[0], "")
}

func TestNonPersistentMessagesSurviveOnlyWithClassHigh(t *testing.T) {
	node := startChain(t, 1).first
	node.MQSC("ALTER QL(Q) NPMCLASS(HIGH)")
	for _, queue := range []string{"Q", "R"} {
		node.MustRun("taken\nleft", "put", queue, "--non-persistent")
		node.MustRun("", "get", queue, "--count=1")
	}
	node.Stop()
	if high, normal := node.Start().MustRun("", "get", "Q", "--json"), node.Depth("R"); strings.Count(high, "\n") != 1 || normal != 0 ||
		!strings.Contains(high, "left") || !strings.Contains(high, "non_persistent") {
		t.Errorf("got %s, and %d from the other queue", high, normal)
	}
}

func TestPropertiesHaveALimitOfTheirOwn(t *testing.T) {
	node := startChain(t, 1).first
	node.MQSC("ALTER QMGR MAXPROPL(0)")
	node.Expect("m", "put Q", 0)
	node.Expect("m", "put Q -p a=b", 1, "2478", "MAXPROPL")
	node.MQSC("ALTER QMGR MAXPROPL(NOLIMIT)")
	node.Expect("m", "put Q -p a=b", 0)
}

func TestLeasesStandInForHandlesOverHTTP(t *testing.T) {
	c, ctx := startChain(t, 1), t.Context()
	node, api := c.first, c.first.Client()
	node.MQSC("DEF QM(TEMP)\nDEF QM(PERM) DEFTYPE(PERMDYN) MAXDEPTH(7)")
	node.Expect("", "dynamic PERM --name KEPT", 0, "KEPT")
	wantMQSCOutput(t, node, "DIS QL(KEPT)", "MAXDEPTH(7)", "DEFTYPE(PERMDYN)")

	name, _, err := api.CreateDynamic(ctx, "TEMP", "REPLY.*", 50*time.Millisecond)
	must(t, err)
	testwait.Until(t, func() error {
		if _, err := api.Queue(ctx, name); err == nil {
			return errors.New("the temporary queue outlives its lease")
		}
		return nil
	})

	lease, err := api.OpenExclusive(ctx, "Q", time.Hour)
	must(t, err)
	c.send("Q", client.Descriptor{}, "mine")
	node.Expect("", "get Q", 1, "2042")
	if got, err := api.Get(ctx, "Q", client.GetOptions{Lease: lease}); len(got) != 1 {
		t.Fatal(got, err)
	}
	must(t, lease.Release(ctx))
	node.Expect("", "get Q", 0)
}

func TestAGroupIsGotWholeAndReportsAreAskedForInWords(t *testing.T) {
	c := startChain(t, 1)
	for _, sequence := range []int32{2, 1} {
		got, err := c.first.Client().Get(t.Context(), "Q", client.GetOptions{WholeGroup: true})
		if len(got) > 0 || err != nil {
			t.Fatal(got, err)
		}
		c.send("Q", client.Descriptor{GroupID: client.ID{1}, SequenceNumber: sequence, Flags: uint32(8 * sequence)}, string('0'+sequence))
	}
	if got, err := c.first.Client().Get(t.Context(), "Q", client.GetOptions{WholeGroup: true}); len(got) != 2 || string(got[0].Body) != "1" {
		t.Fatal(got, err)
	}
	c.first.Expect("m", "put Q --report coa-data --reply-to R", 0)
	c.first.Expect("", "get R --explain", 0, "the message reached its queue (259 MQFB_COA)")
	c.first.Expect("m", "put Q --report arrival --reply-to R", 1, "coa-full-data")
}
