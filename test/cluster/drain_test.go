//go:build multinode

package cluster

import (
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// producer returns a function that sends the next numbers on one AMQP link, which is one handle.
func producer(t *testing.T, node *ferrytest.Node) func(count int) {
	sender, err := node.AMQPSession().NewSender(t.Context(), "Q", nil)
	must(t, err)
	next := 0
	return func(count int) {
		for end := next + count; next < end; next++ {
			must(t, sender.Send(t.Context(), &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Value: fmt.Sprint(next)}, nil))
		}
	}
}

func TestADrainRebindsProducersAndHandsMessagesOverInOrder(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "")
	send := producer(t, qm1)
	send(50)
	qm2.AwaitDepth("Q", 50)
	qm3.Expect("", "drain QM2", 0, "50 moved, 0 left", "QM2 is safe to stop")
	send(10)
	qm3.AwaitDepth("Q", 60)
	if got := qm3.MustRun("", "get", "Q"); got != ferrytest.Numbered(0, 60) {
		t.Errorf("got %q", got)
	}

	qm2.Stop()
	qm2.Start().Expect("", "status", 0, "partial repository, suspended and draining")
	qm1.Await("", []string{"route", "Q"}, "the member is draining")
	qm1.MustRun("", "resume", "QM2")
	qm1.Await("", []string{"route", "Q"}, "waits its turn")
	qm1.MustRun(ferrytest.Numbered(0, 10), "put", "Q")
	qm2.AwaitDepth("Q", 5)
}

func TestADrainSaysWhatItWaitsFor(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "")
	qm3.MQSC("ALTER QL(Q) PUT(DISABLED)")
	qm1.Await("", []string{"route", "Q"}, "puts to it are disabled")
	producer(t, qm1)(3)
	qm2.AwaitDepth("Q", 3)
	qm2.Await("", []string{"drain", "--timeout=1ms"}, "Q holds 3 messages, and no other instance", "QM1 has 1 bound handle to Q", "not safe to stop yet")

	qm3.MQSC("ALTER QL(Q) PUT(ENABLED) MAXDEPTH(1)\nALTER CHL(C.QM3) MRRTY(0)")
	qm2.Await("", []string{"drain", "--timeout=1ms"}, "0 left")
	qm3.AwaitMQSC("DIS CHS(C.QM3) ALL", "2 messages for Q@QM3") // Moved messages wait, whatever MRRTY says.
	qm3.MQSC("ALTER QL(Q) MAXDEPTH(9)")
	qm1.Kill()
	qm2.Await("", []string{"drain", "--timeout=1ms"}, "0 left", "QM1 cannot say whether")
	qm2.Expect("", "drain --ignore-unreachable", 0, "as far as the members that answer can tell")
	wantOnce(t, 3, qm3)
}

func TestADrainMovesEachMessageOnceThroughCrashes(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "DEFBIND(NOTFIXED)")
	const count = 20_000
	qm2.MustRun(ferrytest.Numbered(0, count), "put", "Q")
	qm2.Run("", "drain", "--timeout=1ms")
	for _, victim := range []*ferrytest.Node{qm2, qm3, qm2} {
		before := qm3.Depth("Q")
		testwait.Until(t, func() error {
			if depth := qm3.Depth("Q"); depth == before && depth < count {
				return fmt.Errorf("nothing moves beyond %d", depth)
			}
			return nil
		})
		victim.Kill()
		victim.Start()
	}
	qm1.Expect("", "drain QM2", 0, "safe to stop")
	wantOnce(t, count, qm3)
}

func TestAFullRepositoryLeavesForGood(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 2, "")
	qm1, qm2, qm3 := nodes[0], nodes[1], nodes[2]
	defineClusterQueue(qm1, "QL(Q)", qm1, qm2)
	qm2.MustRun(ferrytest.Numbered(0, 10), "put", "Q")
	qm3.Expect("", "leave QM2", 0, "QM2 has left cluster C")
	qm2.Stop()
	wantOnce(t, 10, qm1)

	defineClusterQueue(qm1, "QL(LATER)", qm3)
	qm2.Start().Expect("", "drain", 1, "QM2 is in no cluster")
	qm1.Expect("DIS CLUSQMGR(QM2)", "mqsc", 10)
	qm1.Expect("", "leave", 1, "QM1 is the last full repository")
}

func TestADrainKeepsWhatNoOtherInstanceCanTake(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "")
	qm3.MQSC("ALTER QL(Q) MAXMSGL(5)")
	qm1.MQSC("DEFINE QREMOTE(Q) RNAME(Q) RQMNAME(QM2) CLUSTER(C)")
	qm2.Await("", []string{"route", "Q"}, "QM1", "QM3")
	qm2.MustRun("too long\nshort\n", "put", "Q")
	qm2.Expect("", "drain --timeout 2s", 1, "1 moved, 1 left", "too long for every other instance's MAXMSGL")
	qm3.AwaitDepth("Q", 1)
	qm3.AwaitDepth(deadLetters, 0)
}

func TestHandedOverMessagesLeaveAnInstanceThatIsDeadOrFull(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"dead", "full"} {
		t.Run(fault, func(t *testing.T) {
			qm1, qm2, qm3 := startThreeMembers(t, "")
			defineClusterQueue(qm1, "QL(Q)", qm1)
			qm3.MQSC("ALTER QL(Q) CLWLPRTY(9)\nALTER CHL(C.QM3) CHLTYPE(CLUSRCVR) MRRTY(1) MRTMR(100)")
			qm2.MQSC("ALTER QL(Q) CLWLUSEQ(ANY)")
			qm2.Await("", []string{"route", "Q"}, "another instance has a higher CLWLPRTY")
			qm2.MustRun(ferrytest.Numbered(0, 20), "put", "Q", "--qmgr", "QM2")
			if fault == "dead" {
				qm3.Kill()
			} else {
				qm3.MQSC("ALTER QL(Q) MAXDEPTH(0)")
			}
			qm2.MustRun("", "drain", "--ignore-unreachable")
			qm1.AwaitDepth("Q", 20)
			if got := qm1.MustRun("", "get", "Q"); got != ferrytest.Numbered(0, 20) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestTheLastFullRepositoryIsRefusedBeforeItDrains(t *testing.T) {
	qm1, _, _ := startThreeMembers(t, "")
	qm1.Expect("", "leave", 1, "last full repository")
	qm1.AwaitMQSC("DIS CLUSQMGR(QM1) SUSPEND", "SUSPEND(NO)")
}
