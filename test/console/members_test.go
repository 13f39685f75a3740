package console

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func membersQMID(t *testing.T, n *ferrytest.Node) string {
	t.Helper()
	status, err := n.Client().Status(t.Context())
	must(t, err)
	return status.QMID
}

func TestMembersAreToldApartByQMIDAndByCluster(t *testing.T) {
	parallel(t)
	nodes := ferrytest.StartCluster(t, 3, 1, quickProbes)
	qm1, qm2, lost := nodes[0], nodes[1], nodes[2]
	lostID := membersQMID(t, lost)
	lost.Kill()
	replacement := ferrytest.NewNode(t, "QM3")
	replacement.Configure(quickProbes + ferrytest.ClusterBlock("partial", qm1))
	replacementID := membersQMID(t, replacement.Start())
	far := ferrytest.NewNode(t, "FAR").Start()
	const receiver = "DEF CHL(D.%s) CHLTYPE(CLUSRCVR) CLUSTER(D) CONNAME('%s')\n"
	far.MQSC(fmt.Sprintf(receiver+"ALTER QMGR REPOS(D)", far.Name, far.ConnName()))
	qm2.MQSC(fmt.Sprintf(receiver+"DEF CHL(D.FAR) CHLTYPE(CLUSSDR) CLUSTER(D) CONNAME('%s')", qm2.Name, qm2.ConnName(), far.ConnName()))
	qm2.Await("", []string{"members"}, "FAR", replacementID)

	// QM1 is not in cluster D, and so can neither ask FAR nor remove it.
	b := open(t, qm1, "#/?on=QM2")
	b.see("Cluster C", "Cluster D", "4 of 5", "QM1 serves this console, and is not in cluster D", "FAR up full", "Member "+lostID)
	b.seeNo("no answer")
	b.await(control("Suspend QM2") + " && !" + control("Suspend FAR"))
	b.look("two-clusters")
	b.press("FAR, full")
	b.see("Member FAR", "is not in cluster D")
	if b.offers("Force-remove FAR") {
		t.Error("FAR can be removed through a queue manager that is not in its cluster")
	}

	b.visit("#/members/QM2")
	b.press("Drain QM2")
	b.press("Drain")
	b.see("Do not stop QM2 yet", "Messages in cluster C", "Messages in cluster D", lostID+" cannot say whether")

	b.visit("#/?on=QM3")
	b.await(fmt.Sprintf(`document.querySelector(".findings li.lost:first-child").innerText.includes("ferry force-remove %s")`, lostID))
	b.click("Member " + lostID)
	b.press("Force-remove QM3")
	b.see("The queues of " + lostID)
	b.keys("QM3" + kb.Enter)
	b.see("QM3 is removed")
	list, err := qm1.Client().Members(t.Context())
	must(t, err)
	for _, member := range list.Members {
		if member.QMID == lostID {
			t.Errorf("%s is still among %+v", lostID, list.Members)
		}
	}
	b.visit("#/members/QM2")
	b.see("QM2 is safe to stop")
	qm1.AwaitMQSC("DIS CLUSQMGR(QM3) QMID", replacementID)
}
