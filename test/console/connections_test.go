package console

import (
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func TestAConnectionIsFoundAndEnded(t *testing.T) {
	parallel(t)
	n := startSecure(t, "queue \"ORDERS\" {}\nqueue \"OTHER\" {}\n")
	n.MQSC("DEFINE CHANNEL(FROM.QM2) CHLTYPE(RCVR)")
	n.MustRun("order", "put", "ORDERS")
	n.MustRun("other", "put", "OTHER")
	for _, queue := range []string{"ORDERS", "OTHER"} {
		_, err := n.Client().Hold(t.Context(), queue, time.Hour, client.GetOptions{})
		must(t, err)
	}
	b := open(t, n, "#/connections")
	b.logInAsReader()
	b.see("2 connections", "ORDERS", "OTHER")
	if b.offers("End connection") {
		t.Error("a reader is offered End")
	}
	b.press("Channels")
	b.see("FROM.QM2")
	if b.offers("Stop") || b.offers("New channel") {
		t.Error("a reader is offered changes to channels")
	}
	b.press("Log out")

	b.logInAsAdmin(n)
	b.press("Connections")
	b.fill("Search connections", "nobody")
	b.see("No connection matches")
	b.fill("Search connections", "ADM")
	b.fill("Queue", "ORDERS")
	b.see("1 connection")
	b.reload()
	b.see("1 connection", "ORDERS")
	b.look("connections")
	b.visit(b.eval(`document.querySelector("td a").hash`))
	b.see("Who it is", "ORDERS")
	b.look("connection")
	b.press("End connection")
	b.see("It holds 1 message, which will be delivered again.")
	b.press("End it")
	b.see("This connection is not open.")
	n.Expect("", "get ORDERS", 0, "order")
	n.AwaitMQSC("DISPLAY QSTATUS(OTHER) UNCOM", "UNCOM(1)")
}
