package console

import (
	"fmt"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/ferrytest"
)

const password = "a long secret"

// usersHCL declares "rob", a reader, and "app", an application.
func usersHCL(t *testing.T) string {
	hash, err := broker.HashPassword(password)
	must(t, err)
	return fmt.Sprintf("user \"rob\" {\n role = \"reader\"\n password = %[1]q\n}\nuser \"app\" {\n role = \"application\"\n password = %[1]q\n}\n", hash)
}

// startSecure starts QM1 with TLS, the user "admin", and those of usersHCL.
func startSecure(t *testing.T, hcl string) *ferrytest.Node {
	ca := ferrytest.NewCertAuthority(t)
	n := ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	n.Configure(ca.HCL + usersHCL(t) + hcl)
	return n.Start()
}

func (b browser) logIn(user, secret string) {
	b.t.Helper()
	b.see("Password or token")
	b.fill("User", user)
	b.fill("Password or token", secret)
	b.keys(kb.Enter)
	b.see("Log out " + user)
}

func (b browser) logInAsAdmin(n *ferrytest.Node) {
	b.t.Helper()
	b.logIn("admin", n.Login.Token)
}

func (b browser) logInAsReader() {
	b.t.Helper()
	b.logIn("rob", password)
}

func TestAWrongPasswordIsRefusedAndTheAddressSurvivesTheLogin(t *testing.T) {
	parallel(t)
	b := open(t, startSecure(t, ""), "#/mqsc")
	b.see("Log in")
	b.look("login")
	b.fill("User", "rob")
	b.keys(kb.Tab + "wrong" + kb.Enter)
	b.see("is wrong")
	b.logInAsReader()
	b.await(`document.title === "MQSC · QM1 · Ferry"`)
}

func TestLoggingOutOfAnEndedSessionShowsTheLoginForm(t *testing.T) {
	parallel(t)
	n := startSecure(t, "")
	b := open(t, n, "#/mqsc")
	b.logInAsAdmin(n)
	held := b.holdAnswers("GET", "/v1/") // Or else the page would find out by itself.
	held.await()
	command(b, network.ClearBrowserCookies, cdp.Empty{})
	b.press("Log out admin")
	held.release()
	b.see("Password or token")
	b.seeNo("Log out", "Dismiss")

	b.logInAsReader()
	command(b, network.ClearBrowserCookies, cdp.Empty{})
	b.see("Password or token", "Your session has ended.")
}

func TestAnotherUserIsNotLeftAtAMemberOrWithALoginThatIsRefused(t *testing.T) {
	parallel(t)
	nodes := ferrytest.NewCertAuthority(t).StartCluster(2, 1, usersHCL(t))
	n := nodes[0]
	b := open(t, n, "#/queues")
	b.logInAsAdmin(n)
	b.choose("Queue manager", "QM2")
	b.await(`document.title === "Queues · QM2 · Ferry"`)
	command(b, network.ClearBrowserCookies, cdp.Empty{})
	b.await(`document.title === "Ferry"`)
	b.logInAsReader()
	b.await(`document.title === "Queues · QM2 · Ferry"`)
	b.see("Queues")

	// An application cannot ask a member, whether Back or a login leads there.
	const atHome = `location.hash === "#/" && document.title === "Queues · QM1 · Ferry"`
	b.press("Log out rob")
	b.logIn("app", password)
	b.back()
	b.await(atHome)
	b.press("Log out app")
	b.see("Password or token")
	b.visit("#/queues?on=QM2")
	b.logIn("app", password)
	b.await(atHome)

	n.MQSC("SET CHLAUTH('SYSTEM.DEF.SVRCONN') TYPE(BLOCKUSER) USERLIST('app')")
	b.see("Password or token", "SYSTEM.DEF.SVRCONN")
	b.reload()
	b.see("Password or token", "SYSTEM.DEF.SVRCONN")
	b.look("login-refused")
	b.logInAsReader()
	b.seeNo("Password or token")
}

func TestEachTabShowsTheUserThatItActsAs(t *testing.T) {
	parallel(t)
	n := startSecure(t, "")
	first := open(t, n, "#/mqsc")
	first.logInAsAdmin(n)
	second := first.newTab("#/mqsc")
	second.press("Log out admin")
	first.see("Password or token")
	second.logInAsReader()
	first.see("Log out rob")
}
