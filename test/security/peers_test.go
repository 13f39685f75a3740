package security

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestAnOutsiderCannotJoinLookUpOrPut(t *testing.T) {
	t.Parallel()
	ca, other := ferrytest.NewCertAuthority(t), ferrytest.NewCertAuthority(t)
	inside := ca.StartCluster(1, 1, `queue "Q" { cluster = "C" }`)[0]
	plain, foreign := ferrytest.NewNode(t, "PLAIN"), other.Enroll(ferrytest.NewNode(t, "FOREIGN"), true)
	// It trusts the cluster's authority, so that the refusal is the cluster's.
	own, _ := os.ReadFile(foreign.Login.CA)
	trusted, _ := os.ReadFile(inside.Login.CA)
	must(t, os.WriteFile(foreign.Login.CA, append(own, trusted...), 0o600))
	plain.Configure(ferrytest.ClusterBlock("partial", inside))
	foreign.Configure(other.HCL + ferrytest.ClusterBlock("partial", inside))
	for _, n := range []*ferrytest.Node{plain, foreign} {
		channel := startChannel(n.Start(), inside, "", "")
		n.MustRun("x", "put", "Q", "--qmgr", "QM1")
		n.AwaitMQSC("DIS CHS("+channel+") ALL", "RETRYING", "tls block")
		n.Await("", []string{"status"}, "tls block")
		n.Expect("", "status --member QM1", 1)
	}
	inside.AwaitLog("refused a connection")
	if shown := inside.MQSC("DIS CLUSQMGR(*)"); strings.Count(shown, "CLUSQMGR(") != 2 || inside.Depth("Q") != 0 { // One is the command's echo.
		t.Error(shown)
	}
}

func TestAMemberCannotSpeakForAnother(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(2, 1, `queue "Q" { cluster = "C" }`)
	victim, err := nodes[1].Client().QMgr(t.Context())
	must(t, err)
	ca.Issue(certs.Request{Name: "QM", QMgr: true})
	store, err := certs.Open(certs.Files{Directory: ca.Dir}, "QM")
	must(t, err)
	mux, err := portmux.ListenTLS("127.0.0.1:0", store, nil)
	must(t, err)
	defer mux.Close()
	address, own := nodes[0].Address(), "QM"+strings.TrimPrefix(victim.QMID, "QM2")
	for _, request := range []string{
		`{"from": "VICTIM", "publish": {"qmid": "VICTIM", "name": "QM2", "digest": "x"}}`,
		`{"from": "VICTIM", "forwarded": true, "publish": {"qmid": "VICTIM", "name": "QM2", "digest": "x"}}`,
		`{"from": "OWN", "publish": {"qmid": "OWN", "name": "QM2", "digest": "x"}}`,
		`{"from": "OWN", "publish": {"qmid": "OWN", "name": "QM", "full": true, "digest": "x"}}`,
		`{"from": "OWN", "remove": {"qmid": "VICTIM"}}`,
	} {
		conn, err := mux.Dial(testwait.Context(t), address, portmux.Preamble{Protocol: portmux.Lookup, Cluster: "C"})
		must(t, err)
		_, err = io.WriteString(conn, strings.NewReplacer("VICTIM", victim.QMID, "OWN", own).Replace(request))
		must(t, err)
		var reply struct{ Refusal string }
		if err := json.NewDecoder(conn).Decode(&reply); err != nil || !strings.Contains(reply.Refusal, `certificate of "QM" does not allow`) {
			t.Errorf("%s: %+v, %v", request, reply, err)
		}
		conn.Close()
	}
	if _, err := mux.Dial(testwait.Context(t), address, portmux.Preamble{Protocol: portmux.Raft, Cluster: "C"}); err == nil || !strings.Contains(err.Error(), "a full repository") {
		t.Errorf("Raft: %v", err)
	}
	conn, err := mux.Dial(testwait.Context(t), address, portmux.Preamble{Protocol: portmux.Channel})
	must(t, err)
	defer conn.Close()
	hello := fmt.Sprintf(`{"channel": "C.QM1", "cluster": "C", "xmitq": "X", "qmgr": "QM2", "qmid": %q}`, victim.QMID)
	_, err = conn.Write(append([]byte{0, 0, 0, byte(len(hello)), 1}, hello...))
	must(t, err)
	nodes[0].AwaitLog("does not allow it to be QM2, with QMID")

	nodes[1].Expect("ALTER QMGR REPOS(C)", "mqsc", 10, "--full")
	nodes[1].Configure(ca.HCL + ferrytest.ClusterBlock("full", nodes[0]))
	nodes[1].Expect("", "validate --name QM2 "+filepath.Join(nodes[1].Dir, "..", "node.hcl"), 1, "ferry tls node QM2 --full")
}

func TestAChannelPutsAsItsUser(t *testing.T) {
	to, ca := startSecured(t, "", "DEF QL(OPEN)\nDEF QL(SECRET)\nSET AUTHREC PROFILE(OPEN) OBJTYPE(QUEUE) PRINCIPAL('partner') AUTHADD(PUT)\n"+
		"SET CHLAUTH('*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)")
	from := ca.Enroll(ferrytest.NewNode(t, "SHOP"), false)
	from.Configure(ca.HCL)
	channel := startChannel(from.Start(), to, "SSLCIPH(ANY) SSLPEER('CN=OTHER')", "SSLCIPH(ANY) SSLPEER('CN=OTHER')")
	for _, step := range []struct {
		node       *ferrytest.Node
		cause, fix string
	}{
		{from, "on SHOP, channel", "ALTER CHL(SHOP.QM1) SSLPEER('CN=QM1')"},
		{to, "SSLPEER", "ALTER CHL(SHOP.QM1) SSLPEER('CN=SH*')"},
		{to, "ADDRESSMAP", "SET CHLAUTH('SHOP.*') TYPE(QMGRMAP) QMNAME(SHOP) MCAUSER('partner')"},
	} {
		from.AwaitMQSC("DIS CHS("+channel+") LASTERR", step.cause)
		step.node.MQSC(step.fix)
	}
	from.MustRun("a", "put", "SECRET", "--qmgr", "QM1")
	from.MustRun("b", "put", "OPEN", "--qmgr", "QM1", "--report", "coa-data,exception-data", "--reply-to", "SECRET", "--reply-to-qmgr", "QM1")
	from.MustRun("c", "put", "OPEN", "--qmgr", "QM1")
	to.AwaitDepth("OPEN", 1)
	to.Expect("", "dlq", 0, "Found 2", refused)
	to.AwaitDepth("SECRET", 0)
	to.Expect("DIS CHS(SHOP.QM1) ALL", "mqsc", 0, "MCAUSER(partner)", "SSLPEER(CN=SHOP,")
}

func TestAMessageThatHasWaitedIsAuthorisedForWhereItsAddressLeadsNow(t *testing.T) {
	// No full repository answers, so the message waits. Its user may put to other queue managers only.
	to, ca := startSecured(t, "", "DEF QL(SECRET)\nDEF CHL(C.QM1) CHLTYPE(CLUSRCVR) CLUSTER(C)\n"+
		"SET AUTHREC PROFILE(FAR) OBJTYPE(RQMNAME) PRINCIPAL('partner') AUTHADD(PUT)")
	from := ca.Enroll(ferrytest.NewNode(t, "SHOP"), false)
	from.Configure(ca.HCL)
	from.Start().MQSC("DEF QR(FAR) RQMNAME(FAR) XMITQ(QM1)")
	startChannel(from, to, "", "MCAUSER('partner')")
	from.MustRun("a", "put", "SECRET", "--qmgr", "FAR")
	to.AwaitMQSC("DIS QL(SYSTEM.WAITING.*) CURDEPTH", "CURDEPTH(1)")
	to.MQSC("DEF QR(FAR) RQMNAME(QM1)")
	to.Await("", []string{"dlq"}, "Found 1", refused)
	to.AwaitDepth("SECRET", 0)
}

func TestRelayedAdministrationNeedsTheUserAtBothEnds(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(2, 1, user("ann", `role = "admin"`)+user("rob", `role = "reader"`))
	as(nodes[0], "ann").Expect("DEF QL(A)", "mqsc --member QM2", 0)
	as(nodes[0], "rob").Expect("", "status --member QM2", 0)
	as(nodes[0], "rob").Expect("", "suspend QM2", 1, refused)
	as(nodes[0], "rob").Expect("", "doctor", 10, "Examined QM1, QM2,")
	nodes[1].Configure(ca.HCL + user("ann", `role = "reader"`) + ferrytest.ClusterBlock("partial", nodes[0]))
	nodes[1].MustRun("", "reload")
	as(nodes[0], "ann").Expect("DEF QL(B)", "mqsc --member QM2", 10, "AMQ8135E")
	as(nodes[0], "rob").Expect("", "status --member QM2", 1, "QM2 has no user")
}

func TestCertificatesAndGossipKeysChangeWhileTheClusterRuns(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(2, 1, "repository {\n probe_interval = \"200ms\"\n}\n")
	for _, step := range []string{"add", "switch", "retire"} {
		nodes[0].MustRun("", "tls", "gossip-key", step, "--dir", ca.Dir)
		for _, n := range nodes {
			n.MQSC("REFRESH SECURITY TYPE(SSL)")
		}
	}
	nodes[0].MustRun("", "tls", "node", "QM1", "--full", "--host", "renewed.example", "--dir", ca.Dir)
	testwait.Until(t, func() error {
		config := nodes[0].ClientConfig()
		config.TLS.ServerName = "renewed.example"
		conn, err := tls.Dial("tcp", fmt.Sprint("127.0.0.1:", nodes[0].HTTPPort), config.TLS)
		if err == nil {
			conn.Close()
		}
		return err
	})
	must(t, os.WriteFile(filepath.Join(ca.Dir, "QM1.key"), []byte("half a key"), 0o600))
	nodes[0].Expect("REFRESH SECURITY TYPE(SSL)", "mqsc", 10, "old certificates stay")
	nodes[0].MQSC("DEF QL(Q) CLUSTER(C)")
	nodes[1].MustRun("x", "put", "Q")
	nodes[0].AwaitDepth("Q", 1)
	if log := nodes[0].Log() + nodes[1].Log(); strings.Contains(log, "no key opens") {
		t.Error(log)
	}

	stale := ferrytest.NewCertAuthority(t).Dir + "/gossip.keys"
	nodes[1].Configure(strings.Replace(ca.HCL, "tls {", fmt.Sprintf("tls {\n gossip_keys = %q", stale), 1) + ferrytest.ClusterBlock("partial", nodes[0]))
	nodes[1].MustRun("", "reload")
	nodes[0].AwaitLog("no key opens")
}
