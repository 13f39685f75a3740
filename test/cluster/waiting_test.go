//go:build multinode

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestAMessageThatWaitsForAnAnswerHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	full, gateway := nodes[0], nodes[1]
	defineClusterQueue(full, "QL(Q)", full)
	x := startOutside(t, gateway)
	x.MQSC("DEF QR(TYPO) RNAME(NOPE) RQMNAME(ANY) XMITQ(QM2)\nDEF QR(NEAR) RNAME(LOCAL) RQMNAME(QM2)")
	gateway.MQSC("DEF QL(LOCAL)")
	full.Stop()

	x.MustRun("mistyped", "put", "TYPO")
	x.MustRun(ferrytest.Numbered(0, 300), "put", "FAR")
	x.MustRun("passes", "put", "NEAR")
	gateway.AwaitDepth("LOCAL", 1)
	x.AwaitDepth("QM2", 0)

	gateway.Kill()
	gateway.Start().AwaitMQSC("DIS QL(SYSTEM.WAITING.*) CURDEPTH DESCR", "For Q@ANY", "CURDEPTH(300)", "For NOPE@ANY", "CURDEPTH(1)")
	gateway.AwaitMQSC("DIS CHS(QMX.QM2) ALL", "1 message for NOPE@ANY", "2189", "1 other target")
	gateway.Await("", []string{"doctor"}, "1 message for NOPE@ANY", "300 messages must wait on SYSTEM.WAITING.")
	gateway.Expect("m", "put Q --qmgr "+waitingQueues(gateway)[0], 1, "2051")
	if depth := gateway.Depth(deadLetters); depth > 0 {
		t.Fatalf("there are %d dead letters, and nobody has said that a name is unknown", depth)
	}

	x.MustRun(ferrytest.Numbered(300, 400), "put", "FAR")
	full.Start()
	x.MustRun(ferrytest.Numbered(400, 500), "put", "FAR")
	full.AwaitDepth("Q", 500)
	if got := full.MustRun("", "get", "Q"); got != ferrytest.Numbered(0, 500) {
		t.Fatalf("the messages are out of order: %q", got)
	}
	gateway.AwaitDepth(deadLetters, 1)
	gateway.Expect("", "browse "+deadLetters+" --json", 0, "mistyped", `"reason":2085`)
	testwait.Until(t, func() error {
		if left := waitingQueues(gateway); len(left) > 0 {
			return fmt.Errorf("%v are left", left)
		}
		return nil
	})
}

func waitingQueues(n *ferrytest.Node) (names []string) {
	shown, _ := n.Run("DIS QL(SYSTEM.WAITING.*)", "mqsc")
	for _, word := range strings.Fields(shown) {
		if name, found := strings.CutPrefix(word, "QUEUE("); found {
			names = append(names, strings.TrimSuffix(name, ")"))
		}
	}
	return names
}

func TestTheWaitForAnUnknownNameHoldsBackNoOtherMessage(t *testing.T) {
	t.Parallel()
	gateway := ferrytest.StartCluster(t, 1, 1, "")[0]
	x := startOutside(t, gateway)
	gateway.MQSC("DEF QL(LOCAL)")
	x.MQSC("DEF QR(NEAR) RNAME(LOCAL) RQMNAME(QM1)\nSTOP CHL(QMX.QM1)")
	x.MustRun(ferrytest.Numbered(0, 3), "put", "FAR")
	x.MustRun("passes", "put", "NEAR")
	x.MQSC("START CHL(QMX.QM1)")
	gateway.AwaitDepth("LOCAL", 1)
	gateway.MQSC("DEF QL(Q) CLUSTER(C)")
	gateway.AwaitDepth("Q", 3)
	if got := gateway.MustRun("", "get", "Q"); got != ferrytest.Numbered(0, 3) {
		t.Fatalf("the messages are out of order: %q", got)
	}
}

func TestADrainIsNotSafeWhileAMessageWaitsOnTheMember(t *testing.T) {
	t.Parallel()
	gateway := ferrytest.StartCluster(t, 2, 1, "")[1]
	x := startOutside(t, gateway)
	gateway.MQSC("ALTER CHL(QMX.QM2) CHLTYPE(RCVR) USEDLQ(NO)") // So the message stays beyond its 5 s.
	x.MustRun("m", "put", "FAR")
	gateway.AwaitMQSC("DIS QL(SYSTEM.WAITING.*) CURDEPTH", "CURDEPTH(1)")
	status, err := gateway.Client().Drain(t.Context(), "C", "QM2")
	must(t, err)
	if blockers := fmt.Sprint(status.Blockers); !strings.Contains(blockers, "1 message that cannot be delivered yet") {
		t.Fatalf("the blockers are %s", blockers)
	}
}
