//go:build security

package security

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const takesNoWord = "does not take the word of"

// withEnv returns a view of the node whose client commands have further variables.
func withEnv(n *ferrytest.Node, variables ...string) *ferrytest.Node {
	view := *n
	view.Wrapper = append([]string{"env"}, variables...)
	return &view
}

func tlsOnly(ca *ferrytest.CertAuthority) string {
	return fmt.Sprintf("tls {\n directory = %q\n}\n", ca.Dir)
}

// startBranch starts a queue manager that shares no cluster with the target, and has a user admin with a token of its own.
// It has a sender channel, which it does not start. Its certificate would let it be a full repository.
func startBranch(t *testing.T, ca *ferrytest.CertAuthority, target *ferrytest.Node, hcl string) *ferrytest.Node {
	token, hash := broker.NewToken()
	branch := ca.Enroll(ferrytest.NewNode(t, "BRANCH"), true)
	branch.Login.Token = token
	branch.Configure(tlsOnly(ca) + fmt.Sprintf("user \"admin\" {\n role = \"admin\"\n tokens = [%q]\n}\n", hash) + hcl)
	defineSender(branch.Start(), target)
	return branch
}

func defineSender(from, to *ferrytest.Node) {
	from.MQSC(fmt.Sprintf("DEF QL(%[2]s) USAGE(XMITQ)\nDEF CHL(%[1]s.%[2]s) CHLTYPE(SDR) XMITQ(%[2]s) CONNAME('%[3]s')", from.Name, to.Name, to.ConnName()))
}

func expectAudited(t *testing.T, n *ferrytest.Node, command, user, from string) {
	t.Helper()
	testwait.Until(t, func() error {
		log, err := os.ReadFile(filepath.Join(n.Dir, "audit.log"))
		for line := range strings.Lines(string(log)) {
			if strings.Contains(line, command) && strings.Contains(line, `"user":"`+user+`"`) && strings.Contains(line, `"from":"`+from) {
				return nil
			}
		}
		return fmt.Errorf("%s by %s from %s is not in %s (%w)", command, user, from, log, err)
	})
}

func TestWhoMayRelayFromOutsideTheCluster(t *testing.T) {
	ann := user("ann", `role = "admin"`)
	qm1, ca := startSecured(t, ann, "DEF QL(PAYROLL)")
	qm1.MustRun("salary", "put", "PAYROLL")
	branch := startBranch(t, ca, qm1, ann)
	proved := withEnv(branch, "FERRY_MEMBER_TOKEN="+qm1.Login.Token)
	const clear, relay = "CLEAR QLOCAL(PAYROLL)", "mqsc --member QM1"

	branch.Expect(clear, relay, 20, refused, takesNoWord, "FERRY_MEMBER_TOKEN", "remote_admin_from")
	branch.Expect("", "dump --member QM1", 1, takesNoWord)
	branch.Expect("", "doctor --member QM1", 1, takesNoWord)
	branch.Await("", []string{"route", "PAYROLL", "--qmgr", "QM1"}, "answers no such question")
	withEnv(branch, "FERRY_MEMBER_TOKEN="+branch.Login.Token).Expect(clear, relay, 20, "not valid on QM1")
	proved.Expect("DEF QL(BY.TOKEN)", relay, 0)
	expectAudited(t, qm1, "BY.TOKEN", "admin", "queue manager BRANCH")
	as(branch, "ann").Expect("DEF QL(BY.PASSWORD)", relay, 0) // Both files have her hash.
	expectAudited(t, qm1, "BY.PASSWORD", "ann", "queue manager BRANCH")

	qm1.MQSC("DEF CHL(BRANCH.QM1) CHLTYPE(RCVR)\nDEF CHL(OTHER.QM1) CHLTYPE(RCVR) SSLCIPH(ANY) SSLPEER('CN=OTHER')")
	branch.Expect("", "route PAYROLL --qmgr QM1", 0)
	branch.Expect("", "doctor --member QM1", 1, takesNoWord)

	qm1.Configure(ca.HCL + ann + `remote_admin_from = ["BRANCH"]`)
	qm1.MustRun("", "reload")
	branch.Expect("DEF QL(BY.WORD)", relay, 0)
	expectAudited(t, qm1, "BY.WORD", "admin", "queue manager BRANCH")

	for _, block := range [][3]string{
		{"SET CHLAUTH('*') TYPE(QMGRMAP) QMNAME(BRANCH) USERSRC(NOACCESS)", "QMGRMAP", "SET CHLAUTH('*') TYPE(QMGRMAP) ACTION(REMOVEALL)"},
		{"SET CHLAUTH(BRANCH.QM1) TYPE(SSLPEERMAP) SSLPEER('CN=BRANCH') USERSRC(NOACCESS)", "SSLPEERMAP", "SET CHLAUTH(BRANCH.QM1) TYPE(SSLPEERMAP) ACTION(REMOVEALL)"},
		{"ALTER CHL(BRANCH.QM1) CHLTYPE(RCVR) SSLCIPH(ANY) SSLPEER('CN=SHOP')", "SSLPEER", "DELETE CHL(BRANCH.QM1)"},
		{"PING QMGR", "has no channel to QM1", "PING QMGR"}, // OTHER.QM1 does not admit it.
	} {
		qm1.MQSC(block[0])
		branch.Expect(clear, relay, 20, refused, block[1])
		proved.Expect(clear, relay, 20, refused, block[1])
		branch.Await("", []string{"route", "PAYROLL", "--qmgr", "QM1"}, "cannot be asked", block[1])
		qm1.MQSC(block[2])
	}
	if depth := qm1.Depth("PAYROLL"); depth != 1 {
		t.Errorf("PAYROLL holds %d messages", depth)
	}
}

func TestAUserWhomARuleBlocksByNameCannotComeByRelay(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(3, 1, user("ann", `role = "admin"`))
	target := nodes[2]
	for rule, kind := range map[string]string{
		"SET CHLAUTH('*') TYPE(BLOCKUSER) USERLIST('ann','*MQADMIN')":                     "BLOCKUSER",
		"SET CHLAUTH(SYSTEM.DEF.SVRCONN) TYPE(USERMAP) CLNTUSER('ann') USERSRC(NOACCESS)": "USERMAP",
	} {
		target.MQSC(rule)
		for _, relay := range nodes[:2] {
			as(relay, "ann").Expect("PING QMGR", "mqsc --member QM3", 20, refused, kind)
			relay.Expect("PING QMGR", "mqsc --member QM3", 0)
		}
		target.MQSC(rule + " ACTION(REMOVEALL)")
	}
	as(nodes[1], "ann").Expect("PING QMGR", "mqsc --member QM3", 0)
}

func TestATrustedRelayWithoutUsersPassesOnTheCallersLogin(t *testing.T) {
	qm1, ca := startSecured(t, user("ann", `role = "admin"`)+`remote_admin_from = ["BRANCH"]`, "")
	branch := ca.Enroll(ferrytest.NewNode(t, "BRANCH"), false)
	branch.Configure(tlsOnly(ca))
	defineSender(branch.Start(), qm1)
	branch.As(ferrytest.Login{}).Expect("PING QMGR", "mqsc --member QM1", 20, refused, "nobody has logged in at")
	branch.Expect("PING QMGR", "mqsc --member QM1", 0)
	as(branch, "ann").Expect("DEF QL(MADE)", "mqsc --member QM1", 0)
	expectAudited(t, qm1, "MADE", "ann", "queue manager BRANCH")
}

func TestWhoMayRelayInsideTheCluster(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	users := user("ann", `role = "admin"`) + "user \"carl\" {\n role = \"admin\"\n}\n"
	nodes := ca.StartCluster(3, 1, users)
	full, partial, target := nodes[0], nodes[1], nodes[2]
	files := ca.Issue(certs.Request{Name: "carl"})
	carl := func(n *ferrytest.Node) *ferrytest.Node {
		return n.As(ferrytest.Login{Certificate: files.Certificate, Key: files.Key})
	}
	// Bob has the same password everywhere, but no two files have the same hash of it.
	for i, n := range nodes {
		hash, err := broker.HashPassword(password)
		must(t, err)
		n.Configure(ca.HCL + users + fmt.Sprintf("user \"bob\" {\n role = \"admin\"\n password = %q\n}\n", hash) +
			ferrytest.ClusterBlock([]string{"full", "partial", "partial"}[i], full))
		n.MustRun("", "reload")
	}
	for i, c := range []struct {
		caller, to *ferrytest.Node
		auditedAs  string // Blank if it is refused.
	}{
		{carl(full), target, "carl"},
		{as(full, "bob"), target, "bob"},
		{partial, target, "admin"},
		{as(partial, "ann"), target, "ann"},
		{as(partial, "bob"), full, "bob"},
		{as(partial, "bob"), target, ""},
		{withEnv(as(partial, "bob"), "FERRY_MEMBER_PASSWORD="+password), target, "bob"},
		{carl(partial), target, ""},
		{carl(partial), full, ""},
		{withEnv(carl(partial), "FERRY_MEMBER_USER=ann", "FERRY_MEMBER_PASSWORD="+password), target, "ann"},
	} {
		queue := fmt.Sprint("CASE.", i)
		if c.auditedAs == "" {
			c.caller.Expect("DEF QL("+queue+")", "mqsc --member "+c.to.Name, 20, takesNoWord)
			c.to.Expect("DIS QL("+queue+")", "mqsc", 10)
		} else {
			c.caller.Expect("DEF QL("+queue+")", "mqsc --member "+c.to.Name, 0)
			expectAudited(t, c.to, queue, c.auditedAs, "queue manager "+c.caller.Name)
		}
	}

	// The members' own questions need no secret.
	carl(partial).Await("", []string{"doctor"}, "Examined QM1, QM2, QM3,")
	carl(partial).Expect("", "drain", 0, "safe to stop")
	carl(partial).MustRun("", "resume")

	// A certificate for a full repository is not enough: the directory must list the member as one.
	ca.Enroll(partial, true)
	partial.MQSC("REFRESH SECURITY TYPE(SSL)")
	carl(partial).Expect("", "status --member QM3", 1, takesNoWord)
	partial.MQSC("ALTER QMGR REPOS(C)")
	carl(partial).Await("", []string{"status", "--member", "QM3"}, "Queue manager QM3")
}

func TestAPartialRepositoryDrainsAndRemovesOtherMembers(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(4, 1, `queue "Q" { cluster = "C" }`)
	nodes[1].Expect("", "drain QM3", 0, "safe to stop")
	nodes[1].Expect("", "leave QM3", 0, "QM3 has left")
	nodes[3].Kill()
	nodes[1].Expect("", "force-remove QM4", 0, "QM4 is removed")
	expectAudited(t, nodes[0], "RESET CLUSTER", "admin", "queue manager QM2")
}

func TestAConsoleLoginHasNoSecretToPassOn(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(3, 1, "")
	at := nodes[1]
	browser := &http.Client{Transport: &http.Transport{TLSClientConfig: at.ClientConfig().TLS}}
	defer browser.CloseIdleConnections()
	send := func(method, path, body string, header http.Header) (int, http.Header, string) {
		request, err := http.NewRequestWithContext(testwait.Context(t), method, at.URL()+path, strings.NewReader(body))
		must(t, err)
		request.Header = header
		request.Header.Set("Ferry-CSRF", "1")
		response, err := browser.Do(request)
		must(t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		must(t, err)
		return response.StatusCode, response.Header, string(answer)
	}
	_, login, _ := send(http.MethodPost, "/v1/login", fmt.Sprintf(`{"password": %q}`, at.Login.Token), http.Header{})
	cookie, _, _ := strings.Cut(login.Get("Set-Cookie"), ";")
	for _, c := range []struct{ given, wanted string }{
		{"", "QM3"},
		{"QM1 Bearer " + at.Login.Token, "QM3"}, // It is for another queue manager.
		{"QM3 Bearer wrong", "QM3"},
		{"QM1 Bearer wrong, QM3 Bearer " + at.Login.Token, ""},
	} {
		status, header, answer := send(http.MethodGet, "/v1/qmgr", "", http.Header{"Cookie": {cookie}, "Ferry-Member": {"QM3"}, client.MemberLoginHeader: {c.given}})
		want := http.StatusForbidden
		if c.wanted == "" {
			want = http.StatusOK
		}
		if status != want || header.Get(client.LoginWantedHeader) != c.wanted {
			t.Errorf("%+v gives %d %v %s", c, status, header, answer)
		}
	}
}

func TestChannelRulesGovernRelaysToANodeWithoutUsers(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	qm1, branch := nodes[0], ferrytest.NewNode(t, "BRANCH").Start()
	defineSender(branch, qm1)
	const define, relay = "DEF QL(MADE) REPLACE", "mqsc --member QM1"
	branch.Expect(define, relay, 0)
	expectAudited(t, qm1, "MADE", "", "queue manager BRANCH at 127.0.0.1")

	qm1.MQSC("SET CHLAUTH(C.QM1) TYPE(QMGRMAP) QMNAME(BRANCH) USERSRC(NOACCESS)")
	branch.Expect(define, relay, 20, refused, "QMGRMAP")
	branch.Expect("", "doctor --member QM1", 1, "QMGRMAP")
	nodes[1].Expect(define, relay, 0)

	qm1.MQSC("DEF CHL(BRANCH.QM1) CHLTYPE(RCVR) MCAUSER('branch')")
	branch.Expect(define, relay, 20, refused, `"branch"`)
	branch.Expect("", "route MADE --qmgr QM1", 0)

	qm1.Configure(`remote_admin_from = ["BRANCH"]` + "\n" + ferrytest.ClusterBlock("full", qm1))
	qm1.MustRun("", "reload")
	branch.Expect(define, relay, 0)
	nodes[1].Expect(define, relay, 20, "remote_admin_from")
	nodes[1].Await("", []string{"doctor"}, "Examined QM1, QM2,")
}

func TestAMemberThatItsClusterBlocksCannotRelay(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(3, 1, "")
	full, other, target := nodes[0], nodes[1], nodes[2]
	defineSender(other, target)
	target.MQSC("ALTER CHL(C.QM3) CHLTYPE(CLUSRCVR) SSLCIPH(ANY) SSLPEER('CN=QM*')")
	other.Await("", []string{"doctor"}, "Examined QM1, QM2, QM3,")

	target.MQSC("SET CHLAUTH(C.QM3) TYPE(QMGRMAP) QMNAME(QM2) USERSRC(NOACCESS)")
	other.Expect("", "status --member QM3", 1, refused, "QMGRMAP")
	other.Expect("", "doctor --member QM3", 1, refused, "QMGRMAP")
	full.Expect("", "status --member QM3", 0)
	target.MQSC("SET CHLAUTH(C.QM3) TYPE(QMGRMAP) ACTION(REMOVEALL)")
	other.Await("", []string{"status", "--member", "QM3"}, "Queue manager QM3")

	full.MQSC("SET CHLAUTH(C.QM1) TYPE(QMGRMAP) QMNAME(QM2) USERSRC(NOACCESS)")
	other.Await("", []string{"status", "--member", "QM3"}, refused, "QM1 keeps it out of cluster C")
}
