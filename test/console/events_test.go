package console

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestEventsRoutesAndTracesOfACluster(t *testing.T) {
	parallel(t)
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	b := open(t, nodes[0], "#/events?on=QM2")
	b.see("qmgr started", "These kinds are switched off on QM2, wholly or in part: queue depths, channels")
	b.press("Turn them on")
	b.press("Turn on")
	b.seeNo("switched off")
	nodes[1].MQSC("DEFINE QLOCAL(ORDERS) CLUSTER(C) DESCR('<img src=x>')")
	b.choose("Queue manager", "QM1")
	b.choose("Kind", "config")
	b.see("There are no such events.")
	b.toggle("All members")
	b.see("QLOCAL(ORDERS) was created", "<img src=x>")
	b.look("events")

	put, err := nodes[0].Client().Put(t.Context(), "ORDERS", client.PutOptions{}, client.Text("traced"))
	must(t, err)
	nodes[1].AwaitDepth("ORDERS", 1)
	b.press("Route and trace")
	b.fill("Queue", "ORDERS")
	b.keys(kb.Enter)
	b.see("It would arrive", "chosen")
	b.fill("Id", put.MessageIDs[0].String())
	b.keys(kb.Enter)
	b.see("History", "Asked: QM1, QM2")
	b.reload()
	b.see("It would arrive", "History")
	b.look("explain")
	b.back()
	b.seeNo("History")
	b.back()
	b.back()
	b.see("QLOCAL(ORDERS) was created")

	nodes[1].Kill()
	b.see("are missing")
	b.seeNo("QLOCAL(ORDERS) was created")
}
