//go:build multinode && unix

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const backlogToQM2 = "SYSTEM.CLUSTER.TRANSMIT.C.QM2"

func TestWaitingMessagesLeaveAMemberThatFallsSilent(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "DEFBIND(NOTFIXED)")
	// QM3 takes nothing at first, so the backlog for QM2 forms whether or not gossip has noticed the silence.
	qm2.MQSC("ALTER CHL(C.QM2) BATCHSZ(1)")
	qm3.MQSC("ALTER QL(Q) PUT(DISABLED)")
	qm1.AwaitMQSC("DIS CLUSQMGR(QM2) BATCHSZ\nDIS QC(Q) PUT", "BATCHSZ(1)", "PUT(DISABLED)")
	resume := qm1.SendUnanswered("C.QM2", qm2, "Q", "", "0")
	qm1.MustRun(ferrytest.Numbered(1, 100), "put", "Q")
	qm1.Await("", []string{"browse", backlogToQM2, "--json", "--count=1"}, `"qmgr":"QM2"`)
	qm3.MQSC("ALTER QL(Q) PUT(ENABLED)")

	// Only the batches that were in flight stay, and those are eight at most.
	testwait.Until(t, func() error {
		if moved := qm3.Depth("Q"); moved < 92 {
			return fmt.Errorf("%d messages have moved", moved)
		}
		return nil
	})
	qm1.AwaitMQSC("DIS CHS(C.QM2) ALL", "INDOUBT(YES)")
	resume()
	wantOnce(t, 100, qm2, qm3)
}

func TestADrainWaitsForABatchInDoubt(t *testing.T) {
	qm1, qm2, _ := startThreeMembers(t, "")
	qm2.MQSC("DEF QL(OWN)")
	resume := qm1.SendUnanswered("C.QM2", qm2, "OWN", "QM2", "doubtful")
	qm1.MQSC("STOP CHL(C.QM2) MODE(FORCE)")
	resume()
	qm1.Await("", []string{"drain", "QM2", "--timeout=1ms"}, "QM1 has 1 message in doubt with QM2", "not safe to stop yet")
	qm1.MQSC("START CHL(C.QM2)")
	qm1.Expect("", "drain QM2", 0, "keep their 1 message", "safe to stop")
}

func TestARemovedMembersMessagesMoveOrBecomeDeadLettersOrStayInDoubt(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "DEFBIND(NOTFIXED)")
	qm2.MQSC("DEF QL(OWN)")
	qm1.AwaitMQSC("DIS CLUSQMGR(QM2)", "QM2")
	qm1.SendUnanswered("C.QM2", qm2, "OWN", "QM2", "doubtful")
	qm2.Kill()
	qm3.MQSC("ALTER QL(Q) PUT(DISABLED)")
	qm1.AwaitMQSC("DIS CHS(C.QM2) ALL\nDIS QC(Q) PUT", "INDOUBT(YES)", "PUT(DISABLED)")
	qm1.MustRun("bound", "put", "OWN", "--qmgr=QM2")
	qm1.MustRun("unbound", "put", "Q")

	qm3.MQSC("ALTER QL(Q) PUT(ENABLED)")
	qm3.Expect("", "force-remove QM2", 0, "QM2 is removed from cluster C")
	qm3.AwaitDepth("Q", 1)
	qm1.Await("", []string{"dlq"}, "QM2 is no longer in the cluster", "Found 1")
	qm1.Expect("", "doctor", 10, "1 message in doubt")

	qm2.Start()
	qm2.Await("", []string{"status"}, "was removed from cluster C by force", "REFRESH CLUSTER(C)")
	qm2.MQSC("REFRESH CLUSTER(C)")
	qm1.AwaitDepth(backlogToQM2, 0)
	// It is delivered, or settles as not received while its member is still out.
	if all := qm2.MustRun("", "get", "OWN") + qm1.MustRun("", "get", deadLetters); strings.Count(all, "doubtful") != 1 {
		t.Errorf("got %q", all)
	}
}

func TestMessagesFollowTheConsumers(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "DEFBIND(NOTFIXED) CLWLCONS(YES)")
	qm1.MustRun(ferrytest.Numbered(0, 20), "put", "Q", "--report=coa", "--reply-to=SYSTEM.DEFAULT.LOCAL.QUEUE")
	qm2.AwaitDepth("Q", 10)
	qm3.AwaitDepth("Q", 10)
	qm1.Expect("", "doctor", 10, "On QM2, QM3:", "start one on any instance")

	_, err := qm3.AMQPSession().NewReceiver(t.Context(), "Q", &amqp.ReceiverOptions{Credit: -1})
	must(t, err)
	qm3.AwaitDepth("Q", 20)
	qm2.Await("", []string{"route", "Q"}, "it has no consumer", "On QM3")
	qm1.MustRun(ferrytest.Numbered(20, 30), "put", "Q")
	qm3.AwaitDepth("Q", 30)
	qm1.AwaitDepth("SYSTEM.DEFAULT.LOCAL.QUEUE", 20)
	if queue, err := qm2.Client().Queue(t.Context(), "Q"); err != nil || queue.Status.Puts != 10 {
		t.Errorf("the instance without a consumer got more: %+v, %v", queue.Status, err)
	}
	qm1.MQSC("CLEAR QL(SYSTEM.DEFAULT.LOCAL.QUEUE)")
	wantOnce(t, 30, qm3)
}
