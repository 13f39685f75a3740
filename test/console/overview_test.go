package console

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

// quickProbes makes a cluster notice soon that a member is lost.
const quickProbes = "repository {\n probe_interval = \"300ms\"\n}\n"

// overviewTraffic puts orders at each producer, and gets them at each consumer, until the returned function is called.
func overviewTraffic(t *testing.T, producers, consumers []*ferrytest.Node) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var all sync.WaitGroup
	repeat := func(n *ferrytest.Node, act func(*client.Client)) {
		c := n.Client()
		all.Go(func() {
			for tick := time.Tick(400 * time.Millisecond); ctx.Err() == nil; <-tick {
				act(c)
			}
		})
	}
	order := client.Text("order")
	for _, n := range producers {
		repeat(n, func(c *client.Client) { _, _ = c.Put(ctx, "ORDERS", client.PutOptions{}, order, order, order, order) })
	}
	for _, n := range consumers {
		repeat(n, func(c *client.Client) { _, _ = c.Get(ctx, "ORDERS", client.GetOptions{Max: 100, Wait: time.Second}) })
	}
	stop = func() { cancel(); all.Wait() }
	t.Cleanup(stop)
	return stop
}

// overviewCall calls a function of one of the page's modules. Any address but the page's own would load a second copy.
func (b browser) overviewCall(module, function string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`import(new URL(%q, document.querySelector("script[src]").src)).then(module => module.%s())`, module, function))
}

// overviewRefresh spares a test the pause before the page's next reads.
func (b browser) overviewRefresh() {
	b.t.Helper()
	b.overviewCall("ui/live.js", "refreshAll")
}

// overviewLists waits until the map, the table and the header's list all have just these members.
func (b browser) overviewLists(names string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[
		[...document.querySelectorAll(".map .node:not(.outside)")].map(e => e.ariaLabel.split(",")[0]),
		[...[...document.querySelectorAll(".card")].find(e => e.innerText.startsWith("Members of")).querySelectorAll("td:first-child")].map(e => e.innerText),
		[...document.querySelectorAll("header option")].map(e => e.value),
	].every(list => list.sort().join(" ") === %q)`, names))
}

func TestTheOverviewShowsWhatIsWrongAndMembersAreManaged(t *testing.T) {
	parallel(t)
	nodes := ferrytest.StartCluster(t, 5, 3, quickProbes)
	qm3, qm4, qm5 := nodes[2], nodes[3], nodes[4]
	for _, n := range nodes[:3] {
		n.MQSC("DEF QL(ORDERS) CLUSTER(C) DEFBIND(NOTFIXED) MAXDEPTH(999999)")
	}
	b := open(t, qm4, "")
	b.overviewLists("QM1 QM2 QM3 QM4 QM5") // QM4 is a partial repository, and has never had to do with QM5.
	b.see("5 of 5", "★ full, leader", "All is well")

	qm5.MQSC("DEF QL(INVOICES) CLUSTER(C)")
	qm4.MustRun("first", "put", "INVOICES")
	qm5.AwaitDepth("INVOICES", 1)
	qm4.AwaitDepth("SYSTEM.CLUSTER.TRANSMIT.C.QM5", 0)
	qm5.Kill()
	qm4.MustRun(strings.Repeat("invoice\n", 42), "put", "INVOICES")
	b.press("Suspend QM3")
	b.press("Suspend")
	qm3.AwaitMQSC("DIS CLUSQMGR(QM3) SUSPEND", "SUSPEND(YES)")
	stop := overviewTraffic(t, nodes[2:4], nodes[:2])
	b.see("4 of 5", "QM5 lost partial", "QM3 suspended", "42 waiting", "QM3 is suspended from cluster C")
	b.await(`document.querySelector(".findings li").innerText.includes("member QM5 does not answer")`)
	b.await(`document.querySelectorAll(".map .busy.good").length === 4`)
	b.overviewLists("QM1 QM2 QM3 QM4 QM5")
	b.await(`!document.querySelector("dialog")`)
	b.overviewCall("ui/toasts.js", "clearToasts")
	b.look("overview")
	stop()

	b.press("Channel C.QM5")
	b.await(`location.hash === "#/channels/C.QM5"`)
	b.visit("#/?on=QM2")
	b.overviewLists("QM1 QM2 QM3 QM4 QM5")
	b.press("Resume QM3")
	b.press("Resume")
	qm3.AwaitMQSC("DIS CLUSQMGR(QM3) SUSPEND", "SUSPEND(NO)")
	b.see("QM3 is resumed")

	b.press("QM5, partial, lost")
	b.see("Member QM5", "It does not answer")
	b.press("Force-remove QM5")
	b.keys("QM4" + kb.Enter)
	b.see("That is not QM5")
	b.loseAnswer("POST", "/force-remove")
	b.keys(kb.Backspace + "5" + kb.Enter)
	b.see("it is not known whether this was done", "QM5 is not a member")
	b.press("Force-remove")
	b.await(`!document.querySelector("dialog")`)
	b.back()
	b.overviewLists("QM1 QM2 QM3 QM4")
	if list, err := nodes[0].Client().Members(t.Context()); err != nil || len(list.Members) != 4 {
		t.Errorf("the members are %+v, with the error %v", list.Members, err)
	}
}

func TestTheOverviewOfALoneQueueManagerSaysOnlyWhatIsTrue(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	b := open(t, n, "")
	b.see("All is well", "is in no cluster", "Create a queue", n.AMQPURL(), "up for")
	b.look("overview-empty")
	n.Kill()
	b.overviewRefresh()
	b.see("Not current")
	b.seeNo("All is well", "up for")
	n.Start()
	b.overviewRefresh()
	b.see("All is well")

	held := b.holdAnswers("GET", "/v1/doctor")
	unstarted, retrying := ferrytest.ConnName(ferrytest.FreePort(t)), ferrytest.ConnName(ferrytest.FreePort(t))
	n.MQSC(fmt.Sprintf(`DEF QL(PARIS) USAGE(XMITQ)
		DEF CHL(TO.PARIS) CHLTYPE(SDR) XMITQ(PARIS) CONNAME('%s')
		DEF QL(OSLO) USAGE(XMITQ)
		DEF CHL(TO.OSLO) CHLTYPE(SDR) XMITQ(OSLO) CONNAME('%s')
		START CHL(TO.OSLO)`, unstarted, retrying))
	n.MustRun("a\nb\nc", "put", "ORDERS", "--qmgr", "PARIS")
	b.see("Waiting for channels\n3", "2 of 2", "TO.PARIS QM1 "+unstarted+" not started 3")
	b.seeNo("All is well") // The doctor's last answer has no findings.
	for _, address := range []string{unstarted, retrying} {
		b.await(control(address + ", not reached"))
	}
	held.release()
	b.overviewRefresh()
	b.see("channel TO.PARIS has not been started")
	b.look("overview-partners")

	// Messages count without any channel too. A spare sender is in no trouble while another has its queue.
	n.MQSC(fmt.Sprintf("DEF QL(NOWHERE) USAGE(XMITQ)\nDEF CHL(SPARE) CHLTYPE(SDR) XMITQ(OSLO) CONNAME('%s')", retrying))
	n.MustRun("d", "put", "ORDERS", "--qmgr", "OSLO")
	n.MustRun("e\nf", "put", "ORDERS", "--qmgr", "NOWHERE")
	b.overviewRefresh()
	b.see("Waiting for channels\n6", "2 of 2")

	var script strings.Builder
	for i := range 15 {
		fmt.Fprintf(&script, "DEF QL(FULL.%02d) MAXDEPTH(1)\n", i)
	}
	n.MQSC(script.String())
	fill := func(i int) {
		_, err := n.Client().Put(t.Context(), fmt.Sprintf("FULL.%02d", i), client.PutOptions{}, client.Text("x"))
		must(t, err)
	}
	for i := range 14 {
		fill(i)
	}
	b.overviewRefresh()
	b.see("queue FULL.13 is full")
	b.eval(`document.querySelector(".findings").scrollTop = 150`)
	fill(14)
	b.overviewRefresh()
	b.see("queue FULL.14 is full")
	if top := b.eval(`document.querySelector(".findings").scrollTop`); top != "150" {
		t.Errorf("a refresh has scrolled the findings to %s", top)
	}

	x, y := b.centreOf("Queue FULL.07")
	mouse := input.DispatchMouseEventParams{Type: input.DispatchMouseEventTypeMousePressed, X: x, Y: y, Button: input.MouseButtonLeft, ClickCount: 1}
	command(b, input.DispatchMouseEvent, mouse)
	b.overviewRefresh()
	b.overviewCall("ui/dom.js", "drawNow")
	mouse.Type = input.DispatchMouseEventTypeMouseReleased
	command(b, input.DispatchMouseEvent, mouse)
	b.await(`location.hash === "#/queues/FULL.07"`)
}

// overviewOfThirty makes the API seem to have thirty members, whose names of 48 characters differ only in the middle or at the end.
const overviewOfThirty = `(real => {
	const name = i => i % 2 ? "PAYMENTS.EUROPE.WEST." + (10 + i) + ".PRODUCTION.QUEUE.MANAGER" : "PAYMENTSEUROPEWESTPRODUCTIONQUEUEMANAGERNUMBER" + (10 + i);
	window.members = Array.from({length: 30}, (_, i) => ({
		name: i ? name(i) : "QM1", qmid: "id" + i, cluster: "C", role: i < 3 ? "full" : "partial", liveness: i === 7 ? "down" : "up", address: "host" + i + ":1414",
	}));
	const sender = (to, i) => ({name: "TO." + i, type: "CLUSSDR", cluster: "C", partner: to.name, state: i === 7 ? "RETRYING" : "RUNNING", waiting: i === 7 ? 9 : 0, rate: i % 3 ? 0 : 10 * i});
	window.fetch = async (url, options) => {
		if (url.startsWith("v1/members")) return Response.json({members, incomplete: []});
		if (!url.startsWith("v1/status")) return real(url, options);
		const asked = options.headers.get("Ferry-Member") ?? "QM1", own = await (await real(url)).json();
		if (asked === members[4].name) return Response.json({}, {status: 503});
		return Response.json({
			...own, ...members.find(member => member.name === asked), clusters: [{name: "C", members: []}],
			channels: asked === "QM1" ? members.map(sender).slice(1) : [],
		});
	};
})(fetch.bind(window))`

// overviewMapFlaws names the nodes that overlap, and those whose name is not shown whole within them.
const overviewMapFlaws = `[...document.querySelectorAll(".map .node")].filter((node, _, all) => {
	const box = node.querySelector("rect").getBoundingClientRect(), lines = [...node.querySelectorAll(".qmgr")];
	const meets = other => other.left < box.right && other.right > box.left && other.top < box.bottom && other.bottom > box.top;
	const sticksOut = text => text.left < box.left || text.right > box.right || text.height < 10;
	return lines.map(line => line.textContent).join("") !== node.ariaLabel.split(",")[0] || lines.some(line => sticksOut(line.getBoundingClientRect())) ||
		all.some(other => other !== node && meets(other.querySelector("rect").getBoundingClientRect()));
}).map(node => node.ariaLabel).join("; ")`

func TestTheMapShowsLongNamesWholeInALargeCluster(t *testing.T) {
	parallel(t)
	b := open(t, ferrytest.NewNode(t, "QM1").Start(), "#/mqsc")
	b.eval(overviewOfThirty)
	for _, count := range []int{30, 8, 5} {
		b.visit("#/mqsc")
		b.eval(fmt.Sprint("members.length = ", count))
		b.visit("#/")
		b.see("members that do not answer: PAYMENTSEUROPEWESTPRODUCTIONQUEUEMANAGERNUMBER14", "at least")
		readable := fmt.Sprintf(`document.querySelectorAll(".map .node").length === %d && (map => map.viewBox.baseVal.width === map.clientWidth)(document.querySelector(".map")) && !%s`, count, overviewMapFlaws)
		b.await(readable)
		b.onPhone()
		b.await(readable)
		b.look(fmt.Sprint("overview-of-", count))
	}
}
