//go:build ldap

package ldap

import (
	"fmt"
	"strings"
	"testing"

	goldap "github.com/go-ldap/ldap/v3"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestWhoMayAdministerAnotherMember(t *testing.T) {
	s := newSite(t)
	// The names of Ann's groups add up to more than an HTTP header holds.
	must(t, s.slapd.asRoot(func(conn *goldap.Conn) error {
		for i := range 500 {
			must(t, conn.Add(addRequest(groupDN(fmt.Sprint(strings.Repeat("Long", 40), i)), "objectClass=groupOfNames", "member="+userDN("Ann"))))
		}
		return nil
	}))
	file := func(changes block) string {
		changes["bind_password"] = quoted(servicePassword)
		return s.file(changes)
	}
	nodes := s.ca.StartCluster(3, 1, strings.TrimPrefix(file(block{}), s.ca.HCL))
	full, partial, target := nodes[0], nodes[1], nodes[2]
	as := func(n *ferrytest.Node, user, memberPassword string) *ferrytest.Node {
		view := n.As(ferrytest.Login{User: user, Password: password})
		view.Wrapper = []string{"env", "FERRY_MEMBER_PASSWORD=" + memberPassword}
		return view
	}
	const define = "DEFINE QLOCAL(NEW) REPLACE"
	for _, row := range []struct {
		caller, to *ferrytest.Node
		code       int
		answer     string
	}{
		{as(full, "ann", ""), target, 0, "created"},
		{as(partial, "ann", ""), full, 0, "created"},
		{as(partial, "ann", ""), target, 20, "does not take the word"},
		{as(partial, "ann", password), target, 0, "created"},
		{as(partial, "ann", "guess"), target, 20, "not valid on QM3"},
		{as(full, "rob", ""), target, 20, `user "ldap:rob" may not`},
	} {
		row.caller.Expect(define, "mqsc --member "+row.to.Name, row.code, row.answer)
	}
	must(t, has((&site{Node: target, t: t}).auditLog(), `"user":"ldap:Ann"`))

	// The target's own file gives the role.
	target.Configure(file(block{"admin_groups": "", "reader_groups": list(groupDN("mq-admins"))}) + ferrytest.ClusterBlock("partial", full))
	target.MustRun("", "reload")
	as(full, "ann", "").Expect("", "status --member QM3", 0)
	as(full, "ann", "").Expect("CLEAR QLOCAL(NEW)", "mqsc --member QM3", 10, "ldap:Ann")
	as(full, "rob", "").Expect("", "status --member QM3", 1, inNoGroup)
}
