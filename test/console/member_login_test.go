package console

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestAPartialRepositorysConsoleAsksForAnotherMembersLogin(t *testing.T) {
	parallel(t)
	nodes := ferrytest.NewCertAuthority(t).StartCluster(3, 1, usersHCL(t))
	nodes[2].MQSC("DEFINE QLOCAL(ONLY.ON.QM3)")
	nodes[2].MustRun("x", "put", "ONLY.ON.QM3")
	token := nodes[1].Login.Token
	b := open(t, nodes[1], "")
	b.logInAsAdmin(nodes[1])
	b.see("Doctor", "This page is incomplete", "3 of 3", "at least", "Log in to QM1", "Log in to QM3")
	b.look("overview-incomplete")
	b.press("Log in to QM1")
	b.see("QM1 asks for a login of its own")
	b.keys(token + kb.Enter)
	b.seeNo("Log in to QM1")
	b.see("Log in to QM3")
	b.choose("Queue manager", "QM3")
	b.see("QM3 asks for a login of its own")
	b.keys("wrong" + kb.Enter)
	b.see("is not valid on QM3")
	b.keys(token + kb.Enter)
	b.seeNo("Log in to QM3")
	b.visit("#/members/QM3")
	b.see("ONLY.ON.QM3", "Log out admin")

	// A full repository's console needs no such logins. A reader sees a drain there, and no buttons.
	_, err := nodes[0].Client().StartDrain(t.Context(), "C", "QM3")
	must(t, err)
	b.home = nodes[0].URL()
	b = b.newTab("")
	b.logInAsReader()
	const buttons = `[...document.querySelectorAll("main button")].map(e => e.innerText).join()`
	b.see("3 of 3", "QM3 draining", "QM3 is draining in cluster C")
	b.seeNo("at least", "This page is incomplete")
	onOverview := b.eval(buttons)
	b.press("Member QM3")
	b.see("QM3 is safe to stop", "No application is connected")
	if offered := onOverview + b.eval(buttons); offered != "" {
		t.Errorf("a reader is offered %s", offered)
	}

	nodes[2].MQSC("DEF CHL(D.QM3) CHLTYPE(CLUSRCVR) CLUSTER(D) CONNAME('" + nodes[2].ConnName() + "')")
	b.see("Do not stop QM3 yet", "It is not draining in cluster D")
}
