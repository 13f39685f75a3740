//go:build service

package service

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// callDefinitions makes a request about cluster C's shared definitions, and returns the status and the body.
func callDefinitions(t *testing.T, n *ferrytest.Node, method, path, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, n.URL()+"/v1/clusters/C/definitions/"+path, strings.NewReader(body))
	ferrytest.Must(t, err)
	request.Header.Set("Ferry-CSRF", "1")
	if n.Login.Token != "" {
		request.Header.Set("Authorization", "Bearer "+n.Login.Token)
	}
	response, err := (&http.Transport{TLSClientConfig: n.ClientConfig().TLS, DisableKeepAlives: true}).RoundTrip(request)
	ferrytest.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	ferrytest.Must(t, err)
	return response.StatusCode, string(answer)
}

// changeShared repeats a request, since an election on a loaded machine may fail one.
func changeShared(t *testing.T, n *ferrytest.Node, method, path, body string) {
	t.Helper()
	repeated := false
	testwait.Until(t, func() error {
		status, answer := callDefinitions(t, n, method, path, body)
		if status/100 == 2 || repeated && method == http.MethodDelete && status == http.StatusNotFound {
			return nil
		}
		repeated = true
		return fmt.Errorf("%s %s gives %d: %s", method, path, status, answer)
	})
}

// awaitRefusal tries to define a queue until that is refused as expected. It must never succeed.
func awaitRefusal(t *testing.T, n *ferrytest.Node, want int, text string) {
	t.Helper()
	testwait.Until(t, func() error {
		status, answer := callDefinitions(t, n, "PUT", "queues/REFUSED", "{}")
		if status/100 == 2 {
			t.Fatalf("%s has taken the change: %s", n.Name, answer)
		} else if status != want || !strings.Contains(answer, text) {
			return fmt.Errorf("%s answers %d: %s", n.Name, status, answer)
		}
		return nil
	})
}

func awaitNoQueue(t *testing.T, n *ferrytest.Node, queue string) {
	t.Helper()
	n.AwaitMQSC("DIS QL("+queue+")", "AMQ8147E")
}

func awaitStatusText(n *ferrytest.Node, texts ...string) { n.Await("", []string{"status"}, texts...) }

func joinAsPartial(t *testing.T, name, hcl string, fulls ...*ferrytest.Node) *ferrytest.Node {
	t.Helper()
	n := ferrytest.NewNode(t, name)
	n.Configure(hcl + "\n" + ferrytest.ClusterBlock("partial", fulls...))
	return n.Start()
}

func TestEveryMatchingMemberMakesAnInstanceOfASharedDefinition(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	full, partial := nodes[0], nodes[1]
	app1 := joinAsPartial(t, "APP1", "", full)
	changeShared(t, partial, "PUT", "queues/ORDERS?hosts=APP*", `{"max_depth": 77, "defbind": "notfixed"}`)
	changeShared(t, partial, "PUT", "queues/ALIAS", `{"type": "alias", "target": "ORDERS"}`)
	changeShared(t, full, "PUT", "topics/PRICES", `{"topicstr": "prices"}`)

	app2 := joinAsPartial(t, "APP2", "", full)
	declining := joinAsPartial(t, "APP3", "shared_definitions = false", full)
	unadministered := joinAsPartial(t, "APP4", "remote_admin = false", full)
	for _, host := range []*ferrytest.Node{app1, app2} {
		host.AwaitMQSC("DIS QL(ORDERS)\nDIS QA(ALIAS)\nDIS TOPIC(PRICES)", "MAXDEPTH(77)", "CLUSTER(C)", "TARGET(ORDERS)", "TOPICSTR(prices)")
	}
	awaitStatusText(full, "3 shared definitions; caught up: APP1, APP2, QM1, QM2; declining: APP3, APP4")
	for _, other := range []*ferrytest.Node{full, partial, declining, unadministered} {
		awaitNoQueue(t, other, "ORDERS")
	}
	app1.Expect("ALTER QL(ORDERS) MAXDEPTH(1)", "mqsc", 10, "add SHARED('C')")
	app1.Expect("DELETE QL(ORDERS)", "mqsc", 10, "add SHARED('C')")
	if dump := app1.MustRun("", "dump"); strings.Contains(dump, "\nDEFINE QLOCAL('ORDERS')") || !strings.Contains(dump, "\n* DEFINE QLOCAL('ORDERS') SHARED('C') HOSTS('APP*')") {
		t.Errorf("the dump should have the shared queue only as a comment:\n%s", dump)
	}

	app2.Stop()
	app1.AwaitMQSC("ALTER QL(ORDERS) SHARED(C) DESCR('later')", "AMQ8008I")
	changeShared(t, app1, "DELETE", "topics/PRICES", "")
	app2.Start().AwaitMQSC("DIS QL(ORDERS)\nDIS TOPIC(PRICES)", "MAXDEPTH(77)", "DESCR(later)", "AMQ8147E")
	var shown client.SharedDefinition
	_, answer := callDefinitions(t, app2, "GET", "queues/ORDERS", "")
	if err := json.Unmarshal([]byte(answer), &shown); err != nil || shown.Version != 2 || shown.Instance != "hosted" || fmt.Sprint(shown.Hosts) != "[APP*]" {
		t.Errorf("GET gives %s", answer)
	}
	for path, body := range map[string]string{"queues/X?hosts=a+b": "{}", "queues/X": `{"max_depht": 1}`, "queues/SYSTEM.X": "{}", "queues/Y": `{"cluster": "D"}`} {
		testwait.Until(t, func() error {
			if status, answer := callDefinitions(t, partial, "PUT", path, body); status != http.StatusBadRequest {
				return fmt.Errorf("PUT %s %s gives %d: %s", path, body, status, answer)
			}
			return nil
		})
	}
}

func TestNarrowerHostsHandMessagesOverAndADeletedQueueKeepsThem(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	gateway, old, next := nodes[0], nodes[1], nodes[2]
	changeShared(t, gateway, "PUT", "queues/Q?hosts=QM2", `{"defpsist": true}`)
	putOnceKnown(t, gateway, "Q")
	old.MustRun(ferrytest.Numbered(1, 100), "put", "Q")
	old.AwaitDepth("Q", 100)
	// These are bound to the old host, and reach it only after its instance has gone.
	gateway.MQSC("STOP CHANNEL(C.QM2)")
	gateway.AwaitMQSC("DIS CHS(C.QM2)", "STOPPED")
	gateway.MustRun(ferrytest.Numbered(100, 120), "put", "Q")

	next.Stop()
	changeShared(t, gateway, "PUT", "queues/Q?hosts=QM3", "{}")
	awaitStatusText(old, "shared queue Q", "until another member has one")
	next.Start().AwaitMQSC("DIS QL(Q)", "CURDEPTH(100)")
	awaitNoQueue(t, old, "Q")
	gateway.MQSC("START CHANNEL(C.QM2)")
	next.AwaitDepth("Q", 120)

	changeShared(t, gateway, "DELETE", "queues/Q", "")
	next.Await("", []string{"doctor"}, "shared queue Q: it has been deleted", "holds 120 messages")
	awaitStatusText(gateway, "QM3 (1 problem)")
	next.AwaitDepth("Q", 120)
	changeShared(t, gateway, "DELETE", "queues/Q?purge=true", "")
	awaitNoQueue(t, next, "Q")
	for _, n := range nodes {
		n.AwaitDepth("SYSTEM.DEAD.LETTER.QUEUE", 0)
	}
}

func TestALocalDefinitionClashesUntilItIsAdoptedAndIsLocalAgainAfterLeaving(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	full, partial := nodes[0], nodes[1]
	partial.MQSC("DEF QL(Q) MAXDEPTH(11) DEFPSIST(YES)")
	partial.MustRun("kept", "put", "Q")
	changeShared(t, full, "PUT", "queues/Q", `{"max_depth": 22}`)
	awaitStatusText(partial, "shared queue Q: it clashes", "ADOPT")
	partial.AwaitMQSC("DIS QL(Q)\nDIS SHARED(Q)", "MAXDEPTH(11)", "INSTANCE(CLASH)")

	changeShared(t, partial, "PUT", "queues/Q?adopt=true", "{}")
	partial.AwaitMQSC("DIS QL(Q) MAXDEPTH CURDEPTH\nDIS SHARED(Q) INSTANCE", "MAXDEPTH(22)", "CURDEPTH(1)", "INSTANCE(HOSTED)")
	partial.MustRun("", "leave", "QM2")
	full.AwaitDepth("Q", 1)
	partial.MQSC("DELETE QL(Q)")
}

func TestSharedDefinitionsNeedAQuorumAndOutliveEveryFullRepository(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(3, 2, "")
	first, second, partial := nodes[0], nodes[1], nodes[2]
	changeShared(t, partial, "PUT", "queues/KEPT", `{"max_depth": 5}`)
	changeShared(t, partial, "PUT", "queues/GONE", "{}")
	changeShared(t, partial, "DELETE", "queues/GONE", "")
	awaitNoQueue(t, partial, "GONE")

	second.Kill()
	for _, n := range []*ferrytest.Node{first, partial} {
		awaitRefusal(t, n, http.StatusServiceUnavailable, "need a quorum")
	}
	first.Kill()
	ferrytest.Must(t, os.RemoveAll(first.Dir))
	// Alone, a running member takes half a minute to be sure that the old QM1 is down. After a restart it also has only its journal.
	partial.Kill()
	first.Start()
	partial.Start()
	first.AwaitMQSC("DIS QL(KEPT)", "MAXDEPTH(5)")
	awaitNoQueue(t, first, "GONE")
	partial.AwaitMQSC("DIS SHARED(KEPT)", "INSTANCE(HOSTED)")
}

func TestAMemberFollowsAFullRepositorysAdministratorButGivesUpQueuesOnlyToItsOwn(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(2, 1, "")
	full, partial := nodes[0], nodes[1]
	addAdministrator := func(n *ferrytest.Node, name, role string) ferrytest.Login {
		made := regexp.MustCompile(`(?s)FERRY_TOKEN=(\S+).*"(.+)"`).FindStringSubmatch(n.MustRun("", "token"))
		token, hash := made[1], made[2]
		n.Configure(fmt.Sprintf("%suser %q {\n role = \"admin\"\n tokens = [%q]\n}\n%s", ca.HCL, name, hash, ferrytest.ClusterBlock(role, full)))
		n.MustRun("", "reload")
		return ferrytest.Login{Token: token}
	}
	ann, bob := addAdministrator(full, "ann", "full"), addAdministrator(partial, "bob", "partial")

	awaitRefusal(t, partial.As(bob), http.StatusForbidden, "give a login for QM1")
	changeShared(t, full.As(ann), "PUT", "queues/NEW", "{}")
	partial.AwaitMQSC("DIS SHARED(NEW) INSTANCE", "INSTANCE(HOSTED)")
	partial.MQSC("DEF QL(Q)")
	changeShared(t, full.As(ann), "PUT", "queues/Q?adopt=true", `{"streamq": "COPIES"}`)
	awaitStatusText(partial, `its author, "ann", is no administrator of QM2`)
	partial.AwaitMQSC("DIS QL(Q)", "STREAMQ( )")
	changeShared(t, partial, "PUT", "queues/Q?adopt=true", "{}")
	partial.AwaitMQSC("DIS QL(Q)", "STREAMQ(COPIES)")

	audit, err := os.ReadFile(filepath.Join(full.Dir, "audit.log"))
	ferrytest.Must(t, err)
	for _, text := range []string{"DEFINE QLOCAL(Q) SHARED(C)", `"user":"ann"`, "ALTER QLOCAL(Q) SHARED(C)", `"from":"queue manager QM2"`} {
		if !strings.Contains(string(audit), text) {
			t.Errorf("the audit log lacks %s:\n%s", text, audit)
		}
	}
}

func TestTheSameSharedBlockInSeveralFilesUndoesNoLaterChange(t *testing.T) {
	t.Parallel()
	block := func(depth int) string {
		return fmt.Sprintf("queue \"Q\" {\n shared = \"C\"\n max_depth = %d\n}\n", depth)
	}
	nodes := ferrytest.StartCluster(t, 3, 2, block(1))
	awaitDepthLimit := func(depth int, nodes ...*ferrytest.Node) {
		for _, n := range nodes {
			n.AwaitMQSC("DIS QL(Q) MAXDEPTH", fmt.Sprintf("MAXDEPTH(%d)", depth))
		}
	}
	awaitDepthLimit(1, nodes...)
	nodes[0].Configure(block(2) + ferrytest.ClusterBlock("full", nodes[:2]...))
	nodes[0].MustRun("", "reload")
	awaitDepthLimit(2, nodes...)
	changeShared(t, nodes[0], "PUT", "queues/Q", `{"max_depth": 3}`)

	// One file catches up late, one is old, and one is old and new to its member. The second block shows when each has been read.
	marker := func(name string) string { return fmt.Sprintf("queue %q {\n shared = \"C\"\n}\n", name) }
	nodes[1].Stop()
	nodes[2].Stop()
	nodes[2].Configure(block(1) + marker("OLD") + ferrytest.ClusterBlock("partial", nodes[:2]...))
	nodes[2].Start()
	awaitStatusText(nodes[2], "wait to be applied", "need a quorum")
	nodes[1].Configure(block(2) + marker("LATE") + ferrytest.ClusterBlock("full", nodes[:2]...))
	nodes[1].Start()
	newcomer := joinAsPartial(t, "QM4", block(1)+marker("NEW"), nodes[:2]...)
	newcomer.AwaitMQSC("DIS QL(OLD)\nDIS QL(LATE)\nDIS QL(NEW)", "QUEUE(OLD)", "QUEUE(LATE)", "QUEUE(NEW)")
	awaitDepthLimit(3, append(nodes, newcomer)...)
	awaitStatusText(nodes[2], "the shared queue Q differs from the block")
}

func TestAPurgeOrAnAdoptionIsCarriedOutBeforeTheNextChangeOfItsName(t *testing.T) {
	t.Parallel()
	n := ferrytest.StartCluster(t, 1, 1, "")[0]
	// A command waits only so long for a slow member, so a loaded machine may need several attempts.
	attempt := 0
	testwait.Until(t, func() error {
		attempt++
		queue, own := fmt.Sprint("Q", attempt), fmt.Sprint("OWN", attempt)
		changeShared(t, n, "PUT", "queues/"+queue, "{}")
		n.AwaitMQSC("DIS SHARED("+queue+") INSTANCE", "INSTANCE(HOSTED)")
		n.MustRun("old", "put", queue)
		output, _ := n.Run(fmt.Sprintf(`DEF QL(%[2]s)
DELETE QL(%[1]s) SHARED(C) PURGE
DEF QL(%[1]s) SHARED(C)
DEF QL(%[2]s) SHARED(C) ADOPT
ALTER QL(%[2]s) SHARED(C) DESCR(adopted)
DIS QL(%[1]s) CURDEPTH
DIS QL(%[2]s) DESCR`, queue, own), "mqsc")
		if !strings.Contains(output, "CURDEPTH(0)") || !strings.Contains(output, "DESCR(ADOPTED)") {
			return fmt.Errorf("the script gives:\n%s", output)
		}
		return nil
	})
}

func TestALeftoverThatIsDefinedLocallyStays(t *testing.T) {
	t.Parallel()
	n := ferrytest.StartCluster(t, 1, 1, "")[0]
	for _, queue := range []string{"KEPT", "GONE"} {
		changeShared(t, n, "PUT", "queues/"+queue, "{}")
		n.AwaitMQSC("DIS SHARED("+queue+") INSTANCE", "INSTANCE(HOSTED)")
		n.MustRun("left", "put", queue)
		changeShared(t, n, "DELETE", "queues/"+queue, "")
		n.AwaitMQSC("DIS SHARED("+queue+") INSTANCE", "INSTANCE(LEFTOVER)")
	}
	n.MQSC("DEF QL(KEPT) REPLACE\nCLEAR QL(KEPT)")
	n.Expect("", "get GONE", 0, "left")
	awaitNoQueue(t, n, "GONE")
	n.MQSC("DIS QL(KEPT)")
	if status, answer := callDefinitions(t, n, "GET", "queues/KEPT", ""); status != http.StatusNotFound {
		t.Errorf("the local queue still counts as an instance: %s", answer)
	}
}

func TestARemovedMemberOwnsItsInstancesAndCannotChangeTheClusters(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	full, removed := nodes[0], nodes[1]
	for _, queue := range []string{"ALTERED", "DELETED", "UNTOUCHED"} {
		changeShared(t, full, "PUT", "queues/"+queue, "{}")
		removed.AwaitMQSC("DIS SHARED("+queue+") INSTANCE", "INSTANCE(HOSTED)")
	}
	full.MustRun("", "force-remove", "QM2")
	awaitStatusText(removed, "was removed from cluster C by force")
	awaitRefusal(t, removed, http.StatusServiceUnavailable, "is not a member")
	removed.MQSC("ALTER QL(ALTERED) MAXDEPTH(1)\nDELETE QL(DELETED)")
	removed.Expect("", "dump", 0, "\nDEFINE QLOCAL('UNTOUCHED')")

	removed.Run("REFRESH CLUSTER(C)", "mqsc")
	for queue, state := range map[string]string{"ALTERED": "CLASH", "DELETED": "HOSTED", "UNTOUCHED": "HOSTED"} {
		removed.AwaitMQSC("DIS SHARED("+queue+") INSTANCE", "INSTANCE("+state+")")
	}
}

func TestAReplicatedHostFollowsSharedDefinitionsAcrossAFailover(t *testing.T) {
	t.Parallel()
	full := ferrytest.StartCluster(t, 1, 1, "")[0]
	changeShared(t, full, "PUT", "queues/Q?hosts=R", `{"defpsist": true}`)
	group := ferrytest.NewGroup(t, "R", 3).Configure(ferrytest.ClusterBlock("partial", full)).Start()
	first := group.Nodes[group.AwaitHealthy()]
	first.Await("DIS SHARED(Q) INSTANCE", []string{"mqsc", "--url", group.URLs()}, "INSTANCE(HOSTED)")
	first.MustRun(ferrytest.Numbered(0, 10), "put", "Q", "--url", group.URLs())
	first.Kill()
	changeShared(t, full, "PUT", "queues/Q?hosts=QM1", "{}")
	full.AwaitMQSC("DIS QL(Q) CURDEPTH", "CURDEPTH(10)")
	full.Await("DIS QL(Q)", []string{"mqsc", "--url", group.URLs()}, "AMQ8147E")
}
