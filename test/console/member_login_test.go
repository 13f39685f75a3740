package console

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestAPartialRepositorysConsoleAsksForAnotherMembersLogin(t *testing.T) {
	nodes := ferrytest.NewCertAuthority(t).StartCluster(3, 1, "")
	nodes[2].MQSC("DEFINE QLOCAL(ONLY.ON.QM3)")
	token := nodes[1].Login.Token
	b := open(t, nodes[1])
	b.see("Log in")
	b.keys("admin" + kb.Tab + token + kb.Enter)
	b.see("Log out admin", "Doctor", "This page is incomplete")
	b.look("incomplete-map")
	b.press("Log in to QM1")
	b.see("QM1 asks for a login of its own")
	b.keys(token + kb.Enter)
	b.see("3 of 3", "Log in to QM3")
	b.eval(`location.hash = "#/queues?on=QM3"`)
	b.see("QM3 asks for a login of its own")
	b.keys("wrong" + kb.Enter)
	b.see("is not valid on QM3")
	b.keys(token + kb.Enter)
	b.see("ONLY.ON.QM3", "Log out admin")
}
