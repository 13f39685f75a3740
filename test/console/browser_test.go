// Package console drives the web console in headless Chromium. With SCREENSHOTS set to a directory, it leaves pictures there.
package console

import (
	"context"
	"fmt"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	cdpruntime "github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/oidc/issuer"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must

// browsers bounds how many run at once, since each takes much of a processor.
var browsers = make(chan struct{}, 2*runtime.GOMAXPROCS(0))

// parallel is t.Parallel for a test that has a browser.
func parallel(t *testing.T) {
	t.Parallel()
	browsers <- struct{}{}
	t.Cleanup(func() { <-browsers })
}

// browser is one tab.
type browser struct {
	t       *testing.T
	ctx     context.Context
	home    string
	answers *answers
}

// open starts a browser at an address of the node's console, such as "#/queues". It fails the test if a script throws,
// the policy is broken, or a request goes to another host.
func open(t *testing.T, n *ferrytest.Node, address string) browser {
	t.Helper()
	return openURL(t, n.URL(), address)
}

func openURL(t *testing.T, home, address string) browser {
	t.Helper()
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.IgnoreCertErrors, chromedp.StartTimeout(testwait.Timeout), chromedp.Flag("no-proxy-server", true),
		// These save processor time: on drawing, and on Chromium's own pages, which it would load at each start.
		chromedp.DisableGPU, chromedp.Flag("disable-software-rasterizer", true), chromedp.Flag("force-prefers-reduced-motion", true),
		chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE "+issuer.Host))...)
	t.Cleanup(stop)
	return browser{t: t, ctx: ctx, home: home}.newTab(address, chromedp.WithErrorf(t.Logf))
}

// newTab opens another tab, which has the same cookies.
func (b browser) newTab(address string, options ...chromedp.ContextOption) browser {
	b.t.Helper()
	b.ctx, _ = chromedp.NewContext(b.ctx, options...)
	b.answers = &answers{}
	b.t.Cleanup(func() { _ = chromedp.Cancel(b.ctx) })
	must(b.t, chromedp.Listen(b.ctx, b.handle))
	command(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
		Source: `addEventListener("securitypolicyviolation", e => { throw new Error(e.violatedDirective) })`,
	})
	command(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.do(chromedp.EmulateViewport(desktopWidth, windowHeight), chromedp.Navigate(b.home+"/"+address))
	return b
}

func (b browser) handle(event any) {
	switch e := event.(type) {
	case *cdpruntime.EventExceptionThrown:
		b.t.Errorf("a script threw: %v", e.ExceptionDetails)
	case *network.EventRequestWillBeSent:
		to, err := url.Parse(e.Request.URL)
		if err != nil || strings.HasPrefix(to.Scheme, "http") && !slices.Contains([]string{"127.0.0.1", issuer.Host}, to.Hostname()) {
			b.t.Errorf("a request went to %s", e.Request.URL)
		}
	default:
		b.intercept(event)
	}
}

// command sends one command of the DevTools protocol.
func command[P, R any](b browser, name cdp.Command[P, R], params P) R {
	b.t.Helper()
	result, err := chromedp.Call(b.ctx, name, params)
	must(b.t, err)
	return result
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, actions...))
}

func (b browser) tryEval(script string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+script+")))()", chromedp.EvalAwaitPromise))
}

func (b browser) eval(script string) string {
	b.t.Helper()
	result, err := b.tryEval(script)
	must(b.t, err)
	return result
}

// await waits until a script is true.
func (b browser) await(script string) {
	b.t.Helper()
	testwait.UntilSlowly(b.t, func() error {
		result, err := b.tryEval("Boolean(" + script + ")")
		if err == nil && result != "true" {
			text, _ := b.tryEval(pageText)
			err = fmt.Errorf("%s is not true of:\n%.4000s", script, text)
		}
		return err
	})
}

// pageText has a blank for each tab, so that a table's row reads "ORDERS local 3".
const pageText = `document.body.innerText.replaceAll("\t", " ")`

// see waits until all the texts are on the page at once.
func (b browser) see(texts ...string) {
	b.t.Helper()
	b.awaitTexts(true, texts)
}

// seeNo waits until none of the texts is on the page.
func (b browser) seeNo(texts ...string) {
	b.t.Helper()
	b.awaitTexts(false, texts)
}

func (b browser) awaitTexts(wanted bool, texts []string) {
	b.t.Helper()
	testwait.UntilSlowly(b.t, func() error {
		shown, err := b.tryEval(pageText)
		for _, text := range texts {
			if err == nil && strings.Contains(shown, text) != wanted {
				err = fmt.Errorf("whether %q is on the page is not %v:\n%.4000s", text, wanted, shown)
			}
		}
		return err
	})
}

// visit goes to an address, as if it had been pasted.
func (b browser) visit(address string) {
	b.t.Helper()
	b.eval(`new Promise(done => { location.hash = ` + strconv.Quote(address) + `; setTimeout(done) })`)
}

func (b browser) reload() {
	b.t.Helper()
	b.do(chromedp.Reload())
}

func (b browser) back() {
	b.t.Helper()
	b.eval(`new Promise(done => { addEventListener("popstate", () => setTimeout(done), {once: true}); history.back() })`)
}
