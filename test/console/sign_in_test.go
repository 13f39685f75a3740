package console

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/oidc/issuer"
	"github.com/ferrymq/ferry/test/testwait"
)

// openWithProvider is open for a browser that may visit the provider too.
func openWithProvider(t *testing.T, n *ferrytest.Node, page string) browser {
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.IgnoreCertErrors,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE "+issuer.Host), chromedp.Flag("no-proxy-server", true))...)
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithErrorf(t.Logf))
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx)
		stop()
	})
	must(t, chromedp.Listen(ctx, func(event any) {
		if e, threw := event.(*runtime.EventExceptionThrown); threw {
			t.Errorf("a script threw: %v", e.ExceptionDetails)
		}
	}))
	b := browser{t, ctx, n.URL()}
	b.do(chromedp.EmulateViewport(1280, 860), chromedp.Navigate(b.home+page))
	return b
}

// arriveAt is see for a page that the browser is still on its way to.
func (b browser) arriveAt(text string) {
	b.t.Helper()
	testwait.Until(b.t, func() error {
		page, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState === "complete" ? document.body.innerText : ""`))
		if err == nil && !strings.Contains(page, text) {
			err = fmt.Errorf("%q is not on the page:\n%.3000s", text, page)
		}
		return err
	})
}

func (b browser) signIn(user string) {
	b.t.Helper()
	b.arriveAt("Sign in with your company account")
	b.press("Sign in with your company account")
	b.arriveAt("The company's login")
	b.reach("Name")
	b.keys(user + kb.Enter)
}

func TestSigningInAtTheCompanysProvider(t *testing.T) {
	ca := ferrytest.NewCertAuthority(t)
	n := ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	provider := issuer.New(t, n.URL(), map[string][]string{"olga": {"ops"}}).Start()
	n.Configure(ca.HCL + "queue \"ORDERS\" {}\n" +
		provider.Block("admin_groups = [\"ops\"]\n client_id = \"console\"\n client_secret = \"console secret\"\n timeout = \"60s\""))
	b := openWithProvider(t, n.Start(), "/?code=made-up&state=made-up#/queues")
	b.arriveAt("Sign in with your company account")
	b.look("sign-in")
	b.eval(`location.hash = "#/queues"`)

	b.signIn("stranger")
	b.arriveAt("The provider did not sign you in: no such employee")
	b.look("sign-in-refused")
	b.signIn("olga")
	b.arriveAt("Log out oidc:olga")
	b.see("ORDERS")
	if at := b.eval("location.href"); at != n.URL()+"/#/queues" {
		t.Errorf("the browser is at %s", at)
	}
	b.press("Log out")
	b.see("Sign in with your company account", "Password or token")
}
