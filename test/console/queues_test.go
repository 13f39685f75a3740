package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

// awaitFirstQueues waits until the list begins with these names.
func (b browser) awaitFirstQueues(names ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll("main tbody td:first-child > a")].slice(0, %d).map(a => a.textContent).join() === %q`,
		len(names), strings.Join(names, ",")))
}

func TestTenThousandQueuesAreSearchedSortedAndPagedAndARefreshDisturbsNothing(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1")
	var hcl strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&hcl, "queue \"APP.%04d.%s\" {}\n", i, []string{"IN", "OUT"}[i%2])
	}
	n.Configure(hcl.String())
	n.Start()
	n.MustRun("old\n", "put", "APP.7000.IN")
	n.MustRun(ferrytest.Numbered(0, 3), "put", "APP.9999.OUT")
	b := open(t, n, "#/queues")
	b.see("100 of 10,000 queues")
	b.awaitFirstQueues("APP.9999.OUT", "APP.7000.IN", "APP.0000.IN")
	b.fill("Search queues", "app.*99.out")
	b.awaitFirstQueues("APP.9999.OUT", "APP.0099.OUT", "APP.0199.OUT")
	b.fill("Search queues", "*.in")
	b.see("100 of 5,000 queues")
	b.press("Sort by Name")
	b.awaitFirstQueues("APP.0000.IN", "APP.0002.IN")
	b.press("Next page")
	b.awaitFirstQueues("APP.0200.IN")
	b.reload()
	b.awaitFirstQueues("APP.0200.IN")

	// A refresh arrives between the press and the release of a click, far down the second page.
	b.centreOf("APP.0380.IN")
	n.MustRun(ferrytest.Numbered(0, 77), "put", "APP.0380.IN")
	b.see("local 77")
	b.awaitFirstQueues("APP.0200.IN")
	if b.eval(`(top => top > innerHeight / 4 && top < innerHeight * 3 / 4)(`+control("APP.0380.IN")+`.getBoundingClientRect().top)`) != "true" {
		t.Error("a refresh has scrolled the page")
	}
	x, y := b.centreOf("APP.0380.IN")
	b.do(chromedp.MouseEvent("mousePressed", x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	n.MustRun("one more\n", "put", "APP.0380.IN")
	b.see("local 78")
	x, y = b.centreOf("APP.0380.IN")
	b.do(chromedp.MouseEvent("mouseReleased", x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.see("Depth\n78 of 5,000")
	b.back()
	b.awaitFirstQueues("APP.0200.IN")

	n.MQSC("DEFINE QLOCAL('a/b%c') DESCR('An awkward name')")
	b.fill("Search queues", "B%C")
	b.press("a/b%c")
	b.see("An awkward name", "Depth\n0 of 5,000")
}

func TestEachTypeOfQueueHasItsRowAndItsPage(t *testing.T) {
	parallel(t)
	const long = "PAYMENTS.SETTLEMENT.EUROPE.INSTRUCTIONS.BATCH.0"
	n := startSecure(t, "")
	n.MQSC(`DEFINE QLOCAL(ORDERS) MAXDEPTH(4) DESCR('<b>New</b> orders')
		DEFINE QLOCAL(` + long + `1) GET(DISABLED)
		DEFINE QLOCAL(` + long + `2) MAXDEPTH(9)
		DEFINE QLOCAL(DROP.BOX)
		DEFINE QALIAS(SHOP) TARGET(ORDERS)
		DEFINE QLOCAL(QM9) USAGE(XMITQ)
		DEFINE CHANNEL(TO.QM9) CHLTYPE(SDR) XMITQ(QM9) CONNAME('` + ferrytest.ConnName(ferrytest.FreePort(t)) + `')
		DEFINE QREMOTE(FAR) RNAME(NEAR) RQMNAME(QM9)
		DEFINE QMODEL(REPLIES)
		SET AUTHREC PROFILE(ORDERS) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(INQ, BROWSE, PUT)
		SET AUTHREC PROFILE(DROP.BOX) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(PUT)`)
	n.MustRun(ferrytest.Numbered(0, 4), "put", "ORDERS")
	n.MustRun("a\n", "put", long+"2")
	b := open(t, n, "#/queues")
	b.logInAsAdmin(n)
	b.see("8 queues", "ORDERS full", long+"1 gets inhibited", long+"2", "to ORDERS", "to NEAR at QM9", "transmission", "model")
	b.look("queues")
	for _, column := range []string{"Type", "Depth", "Oldest", "Consumers", "Producers", "In/s", "Out/s", "MAXDEPTH", "MAXDEPTH"} {
		before := b.eval("location.hash")
		b.press("Sort by " + column)
		b.await(fmt.Sprintf(`location.hash !== %q && document.querySelector(".live[aria-busy=false] th[aria-sort]")?.textContent === %q`, before, column))
	}
	b.awaitFirstQueues("ORDERS", long+"2")
	b.choose("Type", "Transmission")
	b.see("1 queue")
	b.press("QM9")
	b.see("It is sent by TO.QM9")
	b.back()
	b.choose("Type", "Local")
	b.toggle("Empty system queues")
	b.press(ferrytest.DeadLetterQueue)
	b.see("See why these dead letters were given up")
	for address, text := range map[string]string{
		"SHOP": "It leads to ORDERS.", "FAR": "It leads to NEAR at QM9.", "REPLIES": "gets a dynamic queue", "ORDER": "has no queue",
	} {
		b.visit("#/queues/" + address)
		b.see(text)
	}

	hold, err := n.Client().Hold(t.Context(), "ORDERS", 10*time.Minute, client.GetOptions{})
	must(t, err)
	b.visit("#/queues/ORDERS")
	b.see("<b>New</b> orders", "Depth\n4 of 4", "Held\n1")
	b.look("queue")
	b.press("Open by")
	b.see("get admin")
	b.reload()
	b.await(`document.querySelector("main tbody a")?.hash.startsWith("#/connections/")`)
	must(t, hold.Release(t.Context()))

	b.visit("#/queues/" + long + "2")
	b.press("Clear")
	b.fill("to confirm", long+"1")
	b.press("Clear")
	b.see("That is not " + long + "2.")
	n.AwaitDepth(long+"2", 1)
	b.loseAnswer("POST", "/clear")
	b.fill("to confirm", long+"2")
	b.press("Clear")
	b.see("it is not known whether this was done")
	n.AwaitDepth(long+"2", 0)
	b.press("Clear")
	b.see("is cleared.", "Depth\n0 of 9")
	b.look("queue-long-name")
	n.AwaitDepth("ORDERS", 4)

	b.press("Log out admin")
	b.logInAsReader()
	b.visit("#/queues/ORDERS")
	b.see("Depth\n4 of 4", "Statistics on QM1")
	if b.offers("Clear") || strings.Contains(b.eval(`document.querySelector("main .tabs").innerText`), "Put") {
		t.Error("a reader is offered a change")
	}

	b.press("Log out rob")
	b.logIn("app", password)
	b.visit("#/queues")
	b.see("1 queue")
	b.press("ORDERS")
	b.see("Depth\n4 of 4")
	b.press("History")
	b.see("Statistics on QM1")
	b.look("queue-application")
	b.await(`!document.querySelector("main .bad[role=alert]:not(:empty)")`)
	b.visit("#/queues/DROP.BOX?tab=put")
	b.see("You may not display this queue")
	b.await(`document.querySelector("main .tabs [aria-current]")?.textContent === "Put"`)
}
