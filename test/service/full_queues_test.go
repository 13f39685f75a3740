//go:build service

package service

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// startInstances returns a member that puts, and two that have an instance of Q with those attributes.
func startInstances(t *testing.T, attributes string) (sender, a, b *ferrytest.Node) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	for _, host := range nodes[1:] {
		host.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED) DEFPSIST(YES) " + attributes)
	}
	for _, n := range nodes {
		n.Await("", []string{"route", "Q"}, "QM2", "QM3")
	}
	return nodes[0], nodes[1], nodes[2]
}

// wantEachNumberOnce gets Q on the nodes until it has had the numbers below count. Nothing may be left on them, in particular no
// dead letter.
func wantEachNumberOnce(t *testing.T, count int, got string, nodes ...*ferrytest.Node) {
	t.Helper()
	testwait.Until(t, func() error {
		left := 0
		for _, n := range nodes {
			got += n.MustRun("", "get", "Q")
			status, err := n.Client().Status(t.Context())
			must(t, err)
			left += status.Messages
		}
		if have := strings.Count(got, "\n"); have < count || left > 0 {
			return fmt.Errorf("%d of %d have come, and %d are left", have, count, left)
		}
		return nil
	})
	sorted := func(lines string) []string { return slices.Sorted(strings.FieldsSeq(lines)) }
	if !slices.Equal(sorted(got), sorted(ferrytest.Numbered(0, count))) {
		t.Fatalf("got %d messages, and not each of the %d once", len(sorted(got)), count)
	}
}

func TestUnboundMessagesGoPastAFullInstance(t *testing.T) {
	sender, a, b := startInstances(t, "CLWLCONS(NO)")
	a.MQSC("DEF QL(OTHER)\nALTER CHL(C.QM2) MRRTY(999999)")
	b.MQSC("ALTER CHL(C.QM3) MRRTY(999999)") // On a loaded machine, the consumer may take long to start.
	sender.MustRun(ferrytest.Numbered(0, 12_000), "put", "Q")
	sender.MustRun("passes", "put", "OTHER", "--qmgr=QM2")
	a.AwaitDepth("OTHER", 1)
	a.MustRun("", "get", "OTHER")

	got := b.MustRun("", "get", "Q", "--count=7000", "--wait=1m")
	if count := strings.Count(got, "\n"); count != 7000 {
		t.Fatalf("the consumer has got %d messages", count)
	}
	sender.Await("", []string{"route", "Q"}, "it is full, and another instance has room")
	sender.AwaitMQSC("DIS CHS(C.QM2) ALL", "Q@QM2", "MAXDEPTH")
	wantEachNumberOnce(t, 12_000, got, a, b)
	sender.Await("", []string{"route", "Q"}, "waits its turn")
}

func TestAPutGoesPastAFullLocalInstance(t *testing.T) {
	_, a, b := startInstances(t, "CLWLCONS(NO) MAXDEPTH(10)")
	a.MustRun(ferrytest.Numbered(0, 15), "put", "Q")
	b.AwaitDepth("Q", 5)
	a.Expect("", "route Q", 0, "it is full, and another instance has room")
	a.Expect("named", "put Q --qmgr=QM2", 1, "MQRC_Q_FULL")
	wantEachNumberOnce(t, 15, "", a, b)
}

func TestMessagesDoNotCircleWhileEveryInstanceIsFull(t *testing.T) {
	sender, a, b := startInstances(t, "CLWLCONS(NO) MAXDEPTH(10)")
	a.MQSC("ALTER CHL(C.QM2) MRRTY(999999)")
	b.MQSC("ALTER CHL(C.QM3) MRRTY(999999)")
	const count = 2000
	sender.MustRun(ferrytest.Numbered(0, count), "put", "Q")
	var before uint64
	testwait.Until(t, func() error {
		var carried uint64
		for _, n := range []*ferrytest.Node{a, b} {
			status, err := n.Client().Status(t.Context())
			must(t, err)
			for _, c := range status.Channels {
				carried += c.Messages
			}
		}
		if moved := carried - before; moved > 0 || a.Depth("Q")+b.Depth("Q") < 20 {
			before = carried
			return fmt.Errorf("the channels have carried %d more messages", moved)
		}
		return nil
	})
	a.MQSC("ALTER QL(Q) MAXDEPTH(9999)")
	a.AwaitDepth("Q", count-10)
	wantEachNumberOnce(t, count, "", a, b)
}

func TestHeldMessagesLeaveAMemberThatFails(t *testing.T) {
	sender, a, b := startInstances(t, "CLWLCONS(NO) MAXDEPTH(0)")
	a.MQSC("ALTER CHL(C.QM2) MRRTY(999999)")
	b.MQSC("ALTER CHL(C.QM3) MRRTY(999999)")
	// Every member learns that both instances are full, so that the rest of the messages are shared evenly and stay.
	for i, way := range [][2]*ferrytest.Node{{a, b}, {b, a}, {sender, a}, {sender, b}} {
		way[0].MustRun(fmt.Sprint(i), "put", "Q", "--qmgr", way[1].Name)
		way[0].AwaitMQSC("DIS CHS(C."+way[1].Name+") ALL", "Q@"+way[1].Name)
	}
	sender.MustRun(ferrytest.Numbered(4, 2000), "put", "Q")
	sender.AwaitMQSC("DIS CHS(C.QM2) ALL", "SYSTEM.WAITING.", "for Q@QM2")
	sender.AwaitDepth("SYSTEM.CLUSTER.TRANSMIT.C.QM2", 0)

	a.Kill()
	b.MQSC("ALTER QL(Q) MAXDEPTH(9999)")
	testwait.Until(t, func() error {
		if status, err := sender.Client().Status(t.Context()); err != nil || status.Messages > 0 {
			return fmt.Errorf("the sender has %d messages: %w", status.Messages, err)
		}
		return nil
	})
	a.Start().MQSC("ALTER QL(Q) MAXDEPTH(9999)")
	wantEachNumberOnce(t, 2000, "", a, b)
}

func TestMessagesBecomeDeadLettersOnlyOnceNoInstanceTakesThem(t *testing.T) {
	sender, a, b := startInstances(t, "CLWLCONS(NO) MAXDEPTH(0)")
	a.MQSC("ALTER CHL(C.QM2) MRRTY(0)")
	b.MQSC("ALTER CHL(C.QM3) MRRTY(0)\nALTER QL(Q) MAXDEPTH(20)")
	sender.MustRun(ferrytest.Numbered(0, 20), "put", "Q")
	b.AwaitDepth("Q", 20)
	sender.MustRun(ferrytest.Numbered(20, 30), "put", "Q")
	testwait.Until(t, func() error {
		if dead := a.Depth(deadLetters) + b.Depth(deadLetters); dead != 10 {
			return fmt.Errorf("there are %d dead letters", dead)
		}
		return nil
	})
}

func TestOperatorsAreToldWhichQueueIsFull(t *testing.T) {
	sender, a, _ := startInstances(t, "")
	a.MQSC("DEF QL(SLOW) MAXDEPTH(0)\nALTER CHL(C.QM2) MRRTY(999999)")
	sender.MustRun("first", "put", "SLOW", "--qmgr=QM2")
	const there, here = "holds 1 message for SLOW@QM2: queue SLOW is full", "holds 1 message for SLOW@QM2: the partner says: queue SLOW is full"
	a.Await("", []string{"status"}, there)
	sender.Await("", []string{"status"}, "SLOW@QM2 takes no messages")
	var put struct {
		ID string `json:"last_message_id"`
	}
	must(t, json.Unmarshal([]byte(sender.MustRun("second", "put", "SLOW", "--qmgr=QM2", "--json")), &put))

	sender.Await("", []string{"status"}, here)
	sender.Await("", []string{"doctor"}, here, there)
	sender.AwaitMQSC("DIS CHS(C.QM2) ALL", "XQMSGSA(1)", "SLOW@QM2")
	a.AwaitMQSC("DIS CHS(C.QM2) ALL", "SLOW@QM2")
	sender.Await("", []string{"trace", put.ID}, "bound for SLOW@QM2", "queue SLOW is full")
	if ties, err := sender.Client().Ties(t.Context(), "C", "QM2"); err != nil || ties.Waiting != 1 {
		t.Errorf("a drain would hear of %+v: %v", ties, err)
	}
	for _, n := range []*ferrytest.Node{sender, a} {
		response, err := http.Get(n.URL() + "/metrics")
		must(t, err)
		metrics, err := io.ReadAll(response.Body)
		must(t, err)
		must(t, response.Body.Close())
		if want := `channel_waiting_messages{channel="C.QM2",target="SLOW@QM2"} 1`; !strings.Contains(string(metrics), want) {
			t.Errorf("the metrics of %s lack %s", n.Name, want)
		}
	}
	sender.Expect("DELETE QL(SYSTEM.CLUSTER.TRANSMIT.C.QM2) PURGE", "mqsc", 10, "1 message for SLOW@QM2 held back")
	a.Await("", []string{"drain", "--timeout=1ms"}, "For SLOW@QM2", "not safe to stop")
	a.MQSC("ALTER QL(SLOW) MAXDEPTH(2)")
	a.Expect("", "drain", 0, "safe to stop")
	a.Expect("", "get SLOW", 0, "first\nsecond\n")
}

func TestAFullSubscriberHoldsUpNoOther(t *testing.T) {
	sender, a, _ := startInstances(t, "")
	a.MQSC(`DEF TOPIC(T) TOPICSTR('t') CLUSTER(C)
		DEF QA(NEWS) TARGTYPE(TOPIC) TARGET(T)
		DEF QL(SLOW) MAXDEPTH(1)
		DEF QL(QUICK)
		DEF SUB(SLOW) TOPICOBJ(T) DEST(SLOW)
		DEF SUB(QUICK) TOPICOBJ(T) DEST(QUICK)`)
	sender.MustRun(ferrytest.Numbered(0, 100), "put", "NEWS", "--qmgr=QM2")
	a.AwaitDepth("QUICK", 100)
	a.Await("", []string{"status"}, "subscription SLOW", "queue SLOW is full")
	a.MQSC("ALTER QL(SLOW) MAXDEPTH(999)")
	a.AwaitDepth("SLOW", 100)
	for _, queue := range []string{"SLOW", "QUICK"} {
		if got := a.MustRun("", "get", queue); got != ferrytest.Numbered(0, 100) {
			t.Errorf("%s has %q", queue, got)
		}
	}
}
