//go:build administer

package administer

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func planWrite(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// planPost sends a body as curl --data-binary does.
func planPost(t *testing.T, n *ferrytest.Node, path, body string) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, n.URL()+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Ferry-CSRF", "1")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

func TestPlanShowsWhatTheReloadThenDoes(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1")
	n.Configure("queue \"A\" { max_depth = 5 }\nqueue \"EMPTY\" {}\nqueue \"FULL\" {}\nsubscription \"S\" { topicstr = \"t\" }")
	n.Start()
	n.Expect("", "plan", 0, "No changes.")
	n.MustRun("precious", "put", "FULL")
	n.MustRun("precious", "pub", "t")
	n.MQSC("DEF QL(OWN)")
	n.Expect("", "plan", 0, "Not in the file", "QLOCAL(OWN)")

	n.Configure("log_level = \"debug\"\ntrace_history = 5\nqueue \"A\" { max_depth = 6 }\nqueue \"NEW\" {}")
	n.Expect("", "plan", 2, "MAXDEPTH: 5 -> 6", "+ create QLOCAL(NEW)", "- delete QLOCAL(EMPTY)", "! cannot delete QLOCAL(FULL)",
		"! cannot delete SUB(S)", "log_level: info -> debug", "trace_history at the next restart", "2 would fail")
	var plan client.Plan
	must(t, json.Unmarshal([]byte(n.Expect("", "plan --json", 2)), &plan))
	status, answer := planPost(t, n, "/v1/reload", "")
	var done client.Reloaded
	must(t, json.Unmarshal([]byte(answer), &done))
	if status != http.StatusConflict || !reflect.DeepEqual(done.Steps, plan.Steps) {
		t.Errorf("the reload gives %d and %s, and the plan was %v", status, answer, plan.Steps)
	}
	n.Expect("", "status", 0, "the last reload", "QLOCAL(FULL) is no longer in the file")

	n.Stop()
	n.Start()
	n.Expect("", "status", 0, "QLOCAL(FULL) is no longer in the file", "SUB(S) is no longer in the file")
	n.Expect("", "reload --force", 1, "cannot delete SUB(S)", "2 failed")
	n.Expect("", "get FULL", 0, "precious")
	n.MQSC("DELETE SUB(S)")
	process, err := os.FindProcess(n.PID())
	must(t, err)
	must(t, process.Signal(syscall.SIGHUP))
	n.AwaitLog("config: delete QLOCAL(FULL)")
	n.Expect("", "plan", 0, "No changes.")
	if status := n.MustRun("", "status"); strings.Contains(status, "reload") || strings.Contains(status, "Differences") {
		t.Errorf("the status is\n%s", status)
	}
}

func TestPlanOfDriftHasStepsOnlyWithForce(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1")
	n.Configure(`queue "A" { max_depth = 5 }`)
	n.Start()
	n.MQSC("ALTER QL(A) MAXDEPTH(9)")
	n.Expect("", "plan", 0, "QLOCAL(A) has MAXDEPTH(9); the file says MAXDEPTH(5)", "see ferry plan --force")
	n.Expect("", "plan --force", 2, "MAXDEPTH: 9 -> 5")
	n.Expect("", "reload --force", 0, "MAXDEPTH: 9 -> 5", "1 changed")
	n.Expect("", "plan --force", 0, "No changes.")
	for _, wrong := range []string{"plan a b", "plan --frce", "plan /no/such/file.hcl"} {
		n.Expect("", wrong, 1)
	}
	n.Configure(`queue "A" { max_dept = 5 }`)
	n.Expect("", "plan", 1, "node.hcl:1:13", "max_depth")
}

func TestPlanOfACopyNeedsNeitherTheNodesVariablesNorItsSecrets(t *testing.T) {
	t.Parallel()
	token, hash := broker.NewToken()
	_, otherHash := broker.NewToken()
	const file = "data = \"data\"\nmqsc = [\"a.mqsc\"]\nqueue \"Q\" { description = env(\"PLAN_SITE\") }\nuser \"root\" {\n role = \"admin\"\n tokens = [file(\"hash\")]\n}\n"
	n := ferrytest.NewNode(t, "QM1")
	dir, elsewhere := n.Configure(file), t.TempDir()
	planWrite(t, dir, "hash", hash)
	planWrite(t, dir, "a.mqsc", "DEFINE QLOCAL(A)")
	n.Env, n.Login.Token = []string{"PLAN_SITE=Oslo"}, token
	n.Start()
	n.Env = nil
	n.Expect("", "plan "+filepath.Join(dir, "node.hcl"), 0, "No changes.")
	n.Expect("", "plan "+planWrite(t, elsewhere, "copy.hcl", file), 0, "No changes.")

	planWrite(t, elsewhere, "a.mqsc", "DEFINE QLOCAL(A)\nALTER QLOCAL(A) DEFPRTY(3)")
	edited := planWrite(t, elsewhere, "copy.hcl", file+fmt.Sprintf("user \"ann\" { tokens = [%q] }", otherHash))
	output := n.Expect("", "plan "+edited, 2, "+ create user ann", "run ALTER QLOCAL(A)", filepath.Join(elsewhere, "a.mqsc")+":2:1", "DEFPRTY: 0 -> 3")
	output += n.Expect("", "plan "+planWrite(t, elsewhere, "copy.hcl", file+`queue "X" { description = file("hash") }`), 1, "hash was not sent")
	if strings.Contains(output, "sha256") {
		t.Errorf("a plan shows a secret:\n%s", output)
	}
}

func TestPlanOnANodeWithoutAFile(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM7").Start()
	n.MQSC("DEF QL(A) MAXDEPTH(5)")
	n.Expect("", "plan", 1, "without --config")
	same := fmt.Sprintf("name = \"QM7\"\nlisten = %q\ndata = %q\nqueue \"A\" { max_depth = 5 }", n.Address(), n.Dir)
	n.Expect("", "plan "+planWrite(t, t.TempDir(), "node.hcl", same), 0, "No changes.", "cannot reload")
	if status, answer := planPost(t, n, "/v1/plan", `queue "B" {}`); status != http.StatusOK || !strings.Contains(answer, `"subject":"QLOCAL(B)"`) {
		t.Errorf("the plan gives %d and %s", status, answer)
	}
}

func TestReloadStopsWhatItDeletesAndFailsForAPortInUse(t *testing.T) {
	t.Parallel()
	far, n := ferrytest.NewNode(t, "FAR").Start(), ferrytest.NewNode(t, "QM1")
	far.MQSC("DEF CHL(S) CHLTYPE(RCVR)")
	n.Configure(fmt.Sprintf("queue \"X\" { usage = \"XMITQ\" }\nchannel \"S\" {\n type = \"SDR\"\n conname = %q\n xmitq = \"X\"\n}", far.Address()))
	n.Start()
	n.AwaitMQSC("DIS CHS(S)", "STATUS(RUNNING)")
	n.Configure(`queue "A" {}`)
	n.Expect("", "plan", 2, "1 to create, 2 to delete.")
	n.Expect("", "reload", 0, "1 created, 2 deleted.")

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	n.Configure(fmt.Sprintf("queue \"A\" {}\nlistener \"L\" {\n port = %d\n ipaddr = \"127.0.0.1\"\n}", taken.Addr().(*net.TCPAddr).Port))
	n.Expect("", "reload", 1, "cannot start LISTENER(L)")
}

func TestPlanInACluster(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	full, partial := nodes[0], nodes[1]
	block := ferrytest.ClusterBlock("full", full)
	full.Configure(block + "queue \"Q\" {\n shared = \"C\"\n max_depth = 5\n}")
	partial.Expect("", "plan --member QM1", 2, "+ create shared queue Q of cluster C")
	partial.Expect("", "reload --member QM1", 0, "+ create shared queue Q of cluster C")
	full.Expect("", "plan", 0, "No changes.")
	full.MQSC("ALTER QL(Q) SHARED(C) MAXDEPTH(9)")
	full.Expect("", "plan", 0, "the shared queue Q differs")
	full.Expect("", "reload --force", 0, "MAXDEPTH: 9 -> 5")
	partial.AwaitMQSC("DIS QL(Q)", "MAXDEPTH(5)")
	full.Configure(block)
	full.Expect("", "reload", 0, "the shared queue Q is no longer in the file")
	full.Expect("", "reload --force", 0, "1 forgotten")

	if output := full.Expect(`queue "PIPED" {}`, "plan --member * /dev/stdin", 2); strings.Count(output, "create QLOCAL(PIPED)") != 2 {
		t.Errorf("the plans of a pipe are\n%s", output)
	}

	// The candidate is longer than other requests may be.
	large := planWrite(t, t.TempDir(), "node.hcl", strings.Repeat("# comment\n", 50_000)+`queue "OWN" {}`)
	full.Expect("", "plan --member QM2 "+large, 2, "cannot leave cluster C")

	partial.Configure(`queue "OWN" {}`)
	partial.Expect("", "reload", 1, "QM2 is still a member: run ferry leave QM2 --cluster C")
	partial.Stop()
	partial.Start()
	partial.Expect("", "status", 0, "cluster C is no longer in the file")
	partial.AwaitMQSC("DIS CLUSQMGR(QM1) LIVENESS", "LIVENESS(UP)")
	partial.MustRun("", "leave", "QM2", "--cluster", "C")
	if status := partial.MustRun("", "status"); strings.Contains(status, "no longer in the file") {
		t.Errorf("the status is\n%s", status)
	}
	partial.MustRun("", "reload")
	partial.Expect("", "plan", 0, "No changes.")
}

func TestPlanWarnsOfAConfigurationThatWouldNotStart(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1")
	n.Configure(`queue "A" {}`)
	n.Start()
	if output := n.Expect("", "plan", 0); strings.Contains(output, "Warnings") {
		t.Errorf("the plan is\n%s", output)
	}
	n.Configure("queue \"A\" {}\namqp_advertise = \"0.0.0.0:5672\"")
	n.Expect("", "plan", 2, "the next start would fail", "amqp_advertise")
	n.Expect("", "reload", 0, "the next start would fail")
}

func TestPlanKeepsAQueueForTheMessagesThatWaitedWhileItsHostWasDown(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	full, host := nodes[0], nodes[1]
	block := ferrytest.ClusterBlock("partial", full)
	host.Configure(block + `queue "Q" { cluster = "C" }`)
	host.MustRun("", "reload")
	full.AwaitMQSC("DIS QCLUSTER(Q)", "CLUSQMGR(QM2)")
	host.Stop()
	full.MustRun("precious", "put", "Q")
	host.Configure(block)
	host.Start()
	host.AwaitMQSC("DIS QL(Q) CURDEPTH", "CURDEPTH(1)")
	host.Expect("", "reload", 1, "cannot delete QLOCAL(Q)", "put its block")
	host.Expect("", "get Q", 0, "precious")
}
