package console

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/oidc/issuer"
)

func (b browser) signIn(user string) {
	b.t.Helper()
	b.see("Sign in with your company account")
	b.press("Sign in with your company account")
	b.see("The company's login")
	b.reach("Name")
	b.keys(user + kb.Enter)
}

func TestSigningInAtTheCompanysProvider(t *testing.T) {
	parallel(t)
	ca := ferrytest.NewCertAuthority(t)
	n := ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	provider := issuer.New(t, n.URL(), map[string][]string{"olga": {"ops"}}).Start()
	n.Configure(ca.HCL + "queue \"ORDERS\" {}\n" +
		provider.Block("admin_groups = [\"ops\"]\n client_id = \"console\"\n client_secret = \"console secret\"\n timeout = \"60s\""))
	b := open(t, n.Start(), "?code=made-up&state=made-up#/queues")
	b.see("Sign in with your company account")
	b.look("sign-in")
	b.visit("#/queues")

	b.signIn("stranger")
	b.see("The provider did not sign you in: no such employee")
	b.look("sign-in-refused")
	b.signIn("olga")
	b.see("Log out oidc:olga")
	b.see("ORDERS")
	if at := b.eval("location.href"); at != n.URL()+"/#/queues" {
		t.Errorf("the browser is at %s", at)
	}
	b.press("Log out")
	b.see("Sign in with your company account", "Password or token")
}
