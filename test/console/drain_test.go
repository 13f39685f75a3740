package console

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestADrainShowsWhatItWaitsForUntilTheMemberIsSafeToStop(t *testing.T) {
	parallel(t)
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	qm1, qm2, qm3 := nodes[0], nodes[1], nodes[2]
	drain := func() client.Drain {
		state, err := qm1.Client().Drain(t.Context(), "C", "QM2")
		must(t, err)
		return state
	}
	qm1.MQSC("DEF QL(ORDERS) CLUSTER(C)")
	qm2.MQSC("DEF QL(ORDERS) CLUSTER(C)\nDEF QL(FAXES) CLUSTER(C)")
	qm2.MustRun(ferrytest.Numbered(1, 30), "put", "ORDERS")
	qm2.MustRun(strings.Repeat("fax\n", 5), "put", "FAXES")
	orders := qm2.Depth("ORDERS")

	b := open(t, qm3, "#/members")
	b.press("Drain QM2")
	b.press("Drain")
	b.see("Member QM2", "Do not stop QM2 yet", "FAXES holds 5 messages", "moved, 5 left")
	qm1.AwaitDepth("ORDERS", orders)
	b.look("drain")
	if b.offers("Leave cluster C") {
		t.Error("a member that is not drained is offered to leave")
	}

	b.press("Queue FAXES")
	b.await(`location.hash === "#/queues/FAXES?on=QM2"`)

	b.do(chromedp.Navigate(qm1.URL() + "/#/members/QM2"))
	b.see("Do not stop QM2 yet")
	qm1.MQSC("DEF QL(FAXES) CLUSTER(C)")
	b.see("QM2 is safe to stop", "moved, 0 left")
	if state := drain(); !state.Safe || qm1.Depth("FAXES") != 5 {
		t.Errorf("the drain is %+v, and QM1 has %d faxes", state, qm1.Depth("FAXES"))
	}
	b.look("drain-safe")

	held := b.holdAnswers("GET", "/drain")
	held.await()
	b.press("Call off the drain")
	b.press("Resume")
	b.see("QM2 is resumed")
	if text := b.eval(pageText); strings.Contains(text, "is safe to stop") || drain().Draining {
		t.Errorf("after the drain was called off, it is %+v, and the page says:\n%s", drain(), text)
	}
	held.release()

	b.press("Drain QM2")
	b.press("Drain")
	b.see("QM2 is safe to stop")
	held = b.holdAnswers("GET", "/drain")
	held.await()
	b.eval(`(now => Date.now = () => now() + 6000)(Date.now)`)
	b.see("Waiting to hear from QM2")
	held.release()

	qm3.Kill()
	b.see("Do not stop QM2 yet", "QM3 cannot say whether it has messages for QM2")
	b.press("Leave cluster C")
	b.fill("Type QM2 to confirm", "QM2")
	b.keys(kb.Enter)
	b.see("QM2 can leave once it is drained")
	b.toggle("Leave although")
	b.press("Leave")
	b.see("QM2 has left cluster C", "QM2 is not a member")
	if clusters, err := qm2.Client().Clusters(t.Context()); err != nil || len(clusters) > 0 {
		t.Errorf("QM2 is in %+v, with the error %v", clusters, err)
	}
}
