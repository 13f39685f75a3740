//go:build multinode

package cluster

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestTraceFollowsAMessageAcrossMembersAndChannels(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "")
	x := startOutside(t, qm1)
	id := putOne(t, x, "FAR")
	qm2.AwaitDepth("Q", 1)
	qm2.MustRun("", "drain")
	qm3.Expect("", "trace "+id, 0, "Now at QM3, on Q")
	qm3.MustRun("", "get", "Q")
	trace := x.Await("", []string{"trace", id}, "It is on no queue of QM1, QM2, QM3, QMX")
	inOrder := regexp.MustCompile(`(?s)QMX +put on QM1 by an application at \S+, bound for Q@ANY.*QM1 +put on SYSTEM.CLUSTER.TRANSMIT.C.QM2 by channel QMX.QM1 from QMX.*` +
		`QM2 +put on Q by.*QM2 +taken off Q by the drain.*QM3 +put on Q by channel C.QM3 from QM2.*QM3 +got from Q by an application`)
	if !inOrder.MatchString(trace) {
		t.Errorf("the trace is:\n%s", trace)
	}

	qm3.Await("", []string{"trace", putOne(t, qm1, "NOPE", "--qmgr=QM3")}, "Now at QM3, on "+deadLetters+", as a dead letter")
	qm3.Await("", []string{"trace", putOne(t, qm1, "Q", "--expiry=500ms")}, "expired on")
	qm3.Kill()
	qm2.Await("", []string{"trace", putOne(t, qm1, "Q", "--qmgr=QM3")}, "Now at QM1", "channel C.QM3 is RETRYING", "No answer from QM3")
	qm2.Expect("", "trace ID:never-sent", 3, "is not known", "No answer from QM3")
}

func TestTheHistoryIsBoundedAndTakesJMSIds(t *testing.T) {
	t.Parallel()
	node := ferrytest.NewNode(t, "QM1")
	node.Configure("trace_history = 1024\nqueue \"Q\" {}")
	sender, err := node.Start().AMQPSession().NewSender(t.Context(), "Q", nil)
	must(t, err)
	const id = "ID:0b9c1c2e-7d1f-4a58-9d3b-2f6a8e1c4d70:1:1:1-1"
	must(t, sender.Send(t.Context(), &amqp.Message{Value: "m", Properties: &amqp.MessageProperties{MessageID: id}}, nil))
	node.Expect("", "trace "+id, 0, "put on Q", "Now at QM1")
	node.MustRun(ferrytest.Numbered(0, 1024), "put", "Q")
	node.Expect("", "trace "+id, 0, "later events have overwritten", "Now at QM1")
}

func TestDoctorReportsEachProblemAndItsFix(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 4, 3, "")
	qm1, qm2, qm3, qm4 := nodes[0], nodes[1], nodes[2], nodes[3]
	doctor := []string{"doctor"}
	qm4.Await("", doctor, "Examined QM1, QM2, QM3, QM4, and found 0 problems")

	otherCluster := ferrytest.NewNode(t, "QMX").Start()
	otherCluster.MQSC("DEF CHL(TO.QMX) CHLTYPE(CLUSRCVR) CLUSTER(OTHER)")
	qm1.MQSC(fmt.Sprintf("DEF CHL(TO.QMX) CHLTYPE(CLUSSDR) CLUSTER(C) CONNAME('%s')\nDEF CHL(TO.NOBODY) CHLTYPE(CLUSSDR) CLUSTER(C) CONNAME('127.0.0.1(%d)')\n"+
		"DEF QL(IDLE) USAGE(XMITQ)", otherCluster.ConnName(), ferrytest.FreePort(t)))
	defineClusterQueue(qm1, "QL(Q)", qm2)
	qm3.MQSC("ALTER QMGR REPOS(' ')")
	qm1.MustRun("m", "put", "Q")
	qm1.MustRun("m", "put", "NOPE", "--qmgr=QM2")
	qm1.MustRun("m", "put", "Q", "--qmgr=IDLE")
	qm4.Await("", []string{"doctor", "--age=1s"}, "make a third with ALTER QMGR REPOS(C)", "seed TO.NOBODY: cannot reach", "is not in cluster C; it is in OTHER",
		"Q holds 1 message and has no consumer here", "'ferry dlq' says why", "IDLE holds 1 message, the oldest for")

	qm2.Stop()
	qm1.MustRun("m", "put", "Q")
	qm4.MQSC("DEF QL(NEW) CLUSTER(C)")
	qm4.Await("", doctor, "member QM2 does not answer", "QM4 are stored here and in effect", "C.QM2 holds 1 message", "they leave once the channel runs")
}
