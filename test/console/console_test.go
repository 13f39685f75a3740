// Package console drives the web console in headless Chromium. With SCREENSHOTS set to a directory, it leaves pictures there.
package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// browser uses only the keyboard.
type browser struct {
	t    *testing.T
	ctx  context.Context
	home string
}

// open fails the test if a script throws, the policy is broken, or a request leaves the node.
func open(t *testing.T, n *ferrytest.Node) browser {
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.IgnoreCertErrors, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))...)
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithErrorf(t.Logf))
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx)
		stop()
	})
	err := chromedp.Listen(ctx, func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			t.Errorf("a script threw: %v", e.ExceptionDetails)
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, n.URL()) {
				t.Errorf("a request went to %s", e.Request.URL)
			}
		}
	})
	must(t, err)
	b := browser{t, ctx, n.URL()}
	b.do(chromedp.EmulateViewport(1280, 860), chromedp.Navigate(b.home))
	b.eval(`addEventListener("securitypolicyviolation", e => { throw new Error(e.violatedDirective) })`)
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, actions...))
}

func (b browser) eval(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	must(b.t, err)
	return result
}

func (b browser) see(texts ...string) {
	b.t.Helper()
	testwait.Until(b.t, func() error {
		page := b.eval("document.body.innerText")
		for _, text := range texts {
			if !strings.Contains(page, text) {
				return fmt.Errorf("%q is not on the page:\n%.3000s", text, page)
			}
		}
		return nil
	})
}

func (b browser) keys(keys string) { b.do(chromedp.KeyEvent(keys)) }

// reach presses Tab until the focus is on something whose label has the text.
func (b browser) reach(label string) {
	b.t.Helper()
	for range 150 {
		if strings.Contains(b.eval(`(e => e.matches("body, main") ? "" : e.ariaLabel ?? e.labels?.[0]?.innerText ?? e.innerText)(document.activeElement)`), label) {
			return
		}
		b.keys(kb.Tab)
	}
	b.t.Fatalf("Tab does not reach %q on:\n%s", label, b.eval("document.body.innerText"))
}

func (b browser) press(label string) {
	b.t.Helper()
	b.reach(label)
	b.keys(kb.Enter)
}

// look checks, in a wide light window and a narrow dark one, that nothing sticks out sideways.
func (b browser) look(name string) {
	b.t.Helper()
	for _, view := range []struct {
		scheme string
		width  int64
	}{{"dark", 400}, {"light", 1280}} {
		b.do(chromedp.EmulateViewport(view.width, 860))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}})
		must(b.t, err)
		testwait.Until(b.t, func() error {
			if b.eval(`document.documentElement.scrollWidth <= innerWidth && [...document.querySelectorAll(".map, .chart")].every(e => Math.abs(e.viewBox.baseVal.width - e.clientWidth) < 3)`) != "true" {
				return fmt.Errorf("%s does not fit %d pixels", name, view.width)
			}
			return nil
		})
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			must(b.t, err)
			must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+view.scheme+".png"), picture, 0o600))
		}
	}
}

func TestTheMapShowsWhatIsWrongAndMembersAreManaged(t *testing.T) {
	nodes := ferrytest.StartCluster(t, 5, 3, "repository {\n probe_interval = \"300ms\"\n}\n")
	for _, n := range nodes[:3] {
		n.MQSC("DEF QL(ORDERS) CLUSTER(C) DEFBIND(NOTFIXED) MAXDEPTH(999999)")
	}
	nodes[4].MQSC("DEF QL(INVOICES) CLUSTER(C)")
	nodes[3].MustRun("first", "put", "INVOICES")
	nodes[4].AwaitDepth("INVOICES", 1)
	nodes[4].Kill()
	nodes[3].MustRun(strings.Repeat("invoice\n", 42), "put", "INVOICES")
	b := open(t, nodes[3])
	b.see("4 of 5", "★ full, leader", "lost", "waiting", "problem")
	if chosen := b.eval(`document.querySelector("select").value`); chosen != "QM4" {
		t.Errorf("the list at the top shows %s", chosen)
	}
	b.press("Suspend QM3")
	b.see("Suspend QM3?")
	b.press("Suspend")
	b.see("QM3 is suspended", "Resume")
	nodes[2].AwaitMQSC("DIS CLUSQMGR(QM3) SUSPEND", "SUSPEND(YES)")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func(c *client.Client) {
		for ctx.Err() == nil {
			_, _ = c.Put(ctx, "ORDERS", client.PutOptions{}, client.Text("order"))
		}
	}(nodes[3].Client())
	testwait.Until(t, func() error {
		if b.eval(`document.querySelectorAll(".map .busy").length`) != "2" {
			return fmt.Errorf("the map does not show two busy channels")
		}
		return nil
	})
	b.look("overview")
	stop()

	b.press("Resume QM3")
	b.press("Resume")
	nodes[2].AwaitMQSC("DIS CLUSQMGR(QM3) SUSPEND", "SUSPEND(NO)")
	b.see("QM3 is resumed")
	b.press("Force-remove QM5")
	b.keys("QM4" + kb.Enter)
	b.see("That is not QM5")
	b.keys(kb.Backspace + "5" + kb.Enter)
	b.see("QM5 is removed", "4 of 4")

	nodes[3].MQSC("DEF QL(INVOICES)")
	b.press("Dead letters")
	b.see("for INVOICES")
	b.press("for INVOICES")
	b.look("dead-letters")
	b.press("Route and trace")
	b.reach("Queue manager, if")
	b.reach("Message id")
	id, err := nodes[3].Client().Put(t.Context(), "ORDERS", client.PutOptions{}, client.Text("traced"))
	if err != nil {
		t.Fatal(err)
	}
	b.keys(id.MessageIDs[0].String() + kb.Enter)
	b.do(chromedp.Focus(chromedp.CSS("input[name=queue]")))
	b.keys("ORDERS" + kb.Enter)
	b.see("It would arrive", "chosen", "History", "Asked: QM1, QM2")
	b.look("explain")
	nodes[3].Kill()
	b.press("Overview")
	b.see("QM4 does not answer")
}

func TestQueuesAmongTenThousandBehindALogin(t *testing.T) {
	const markup = `<img src=x onerror="throw 1"></pre><script>throw 2</script>`
	realm := ferrytest.NewCertAuthority(t)
	n := realm.Enroll(ferrytest.NewNode(t, "QM1"), false)
	hash, err := broker.HashPassword("secret")
	if err != nil {
		t.Fatal(err)
	}
	var hcl strings.Builder
	fmt.Fprintf(&hcl, "%suser \"rob\" {\n role = \"reader\"\n password = %q\n}\n", realm.HCL, hash)
	for i := range 10_000 {
		fmt.Fprintf(&hcl, "queue \"APP.%04d\" {}\n", i)
	}
	n.Configure(hcl.String())
	n.Start().MustRun(strings.Repeat("x\n", 4500), "put", "APP.0042")
	n.MQSC("DEF SUB('<b>bold') TOPICSTR('<i>prices') DEST(APP.0001)\nDEF QL('a/b%c') DESCR('<u>under')\nALTER QL(APP.0007) BOTHRESH(1)")
	b := open(t, n)
	b.see("Log in")
	b.look("login")
	b.keys("rob" + kb.Tab + "wrong" + kb.Enter)
	b.see("is wrong")
	b.keys(strings.Repeat(kb.Backspace, 5) + "secret" + kb.Enter)
	b.see("Log out rob", "Doctor")
	b.press("MQSC")
	b.see("Commands for QM1")
	b.keys("DELETE QL(APP.0001)")
	b.press("Run")
	b.see("Not authorized")
	b.press("Log out")
	b.see("Password or token")
	b.keys(kb.Tab + n.Login.Token + kb.Enter)
	b.see("Commands for QM1")
	b.keys("* a comment\rDISPLAY QL(APP.0042) +\rCURDEPTH\rDISPLAY NONSENSE")
	b.press("Run")
	b.see("CURDEPTH(4500)", "line 4")
	b.look("mqsc")

	b.press("Topics")
	b.see("<b>bold", "<i>prices")
	b.look("topics")
	b.press("Queues")
	b.see("100 of 10,001", "4,500")
	b.look("queues")
	b.keys("/" + kb.Backspace + "app.999") // The driver types the / even though the page has taken the key.
	b.see("10 queues", "APP.9999")
	b.keys(strings.Repeat(kb.Backspace, 7) + "/b%")
	b.see("1 queue")
	b.press("a/b%c")
	b.see("<u>under", "The queue is empty")
	b.reach("Body")
	b.keys(markup)
	b.press("Put")
	b.see("The message is put", markup)
	b.press("onerror")
	b.see("user_id")
	b.look("queue")
	if made := b.eval(`document.querySelectorAll("main :is(img, script, u)").length`); made != "0" {
		t.Errorf("%s elements were made from text", made)
	}
	b.press("Clear")
	b.keys("a/b%c" + kb.Enter)
	b.see("is cleared", "The queue is empty")

	n.MQSC("DEF TOPIC(LOSSY) TOPICSTR('lossy') PMSGDLV(ALLAVAIL)\nDEF SUB(LATE) TOPICSTR('lossy') DEST(LATE)")
	n.MustRun("one\ntwo", "pub", "lossy")
	b.press("Dead letters")
	b.see("for LATE")
	b.press("Retry all")
	b.press("Retry all")
	b.see("2 failed")
	n.MQSC("DEF QL(LATE)")
	b.press("two")
	b.keys(kb.Tab + kb.Tab + kb.Enter)
	b.see("1 message put again")
	n.Expect("", "get LATE", 0, "two\n")
}

func TestInstancesAreShownWithTheirRoles(t *testing.T) {
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	active := g.AwaitHealthy()
	b := open(t, g.Nodes[active])
	b.see("Instances", "standby", "Lag")
	g.Nodes[(active+1)%3].Kill()
	b.see("is down")
	b.look("instances")
}
