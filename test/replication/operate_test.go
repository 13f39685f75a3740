//go:build multinode

package replication

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func switchTo(g *ferrytest.Group, index int) {
	name := ferrytest.InstanceName(index)
	g.Nodes[index].Await("", []string{"replication", "switchover", "--to", name, "--json"}, `"active":"`+name+`"`)
}

func TestAnExistingQueueManagerIsReplicatedOnlyByInit(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3)
	a, b, c := g.Nodes[0].Start(), g.Nodes[1], g.Nodes[2]
	a.MQSC("DEF QL(Q)")
	a.MustRun("old", "put", "Q")
	a.Expect("", "replication", 1, "is not replicated")
	before, err := a.Client().Status(t.Context())
	must(t, err)
	a.Stop()

	g.Configure("")
	b.Start()
	c.Start()
	a.Start()
	b.Await("new", []string{"put", "Q"}, "not a group yet", "2059")
	b.Expect("", "replication init", 1, "instance a has data that b lacks")
	a.Expect("", "replication init --url "+g.URLs(), 1, "only the instance")
	a.Expect("", "replication init", 0, "active", "standby")
	g.AwaitHealthy()
	c.Expect("", "replication init", 1, "replicated already")
	a.Kill()
	b.Expect("", "get Q --url "+g.URLs(), 0, "old")
	c.Expect("", "status", 0, before.QMID, "instance a is down")

	a.Expect("", "serve --listen 127.0.0.1:0 --http 127.0.0.1:0 --data "+a.Dir, 1, "belongs to a replicated queue manager")
}

func TestAStandbySendsClientsToTheActiveInstance(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	index := g.AwaitHealthy()
	active, standby := g.Nodes[index], g.Nodes[(index+1)%3]
	for _, want := range []struct {
		n            *ferrytest.Node
		path         string
		status       int
		text, target string
	}{
		{standby, "/healthz", 200, "ok", ""},
		{standby, "/readyz", 503, "not the active one", ""},
		{active, "/readyz", 200, "ok", ""},
		{standby, "/metrics", 200, "ferry_replication_active 0", ""},
		{active, "/metrics", 200, `ferry_replication_lag{replica="c"}`, ""},
		{standby, "/v1/queues/a%2Fb?x=1", 307, "", active.URL() + "/v1/queues/a%2Fb?x=1"},
		{standby, "/", 307, "", active.URL() + "/"},
	} {
		request, _ := http.NewRequest(http.MethodGet, want.n.URL()+want.path, nil)
		response, err := http.DefaultTransport.RoundTrip(request)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != want.status || !strings.Contains(string(body), want.text) || response.Header.Get("Location") != want.target {
			t.Errorf("%s gave %s %v %.200s", want.path, response.Status, response.Header, body)
		}
	}

	connection, err := amqp.Dial(t.Context(), active.AMQPURL(), nil)
	must(t, err)
	defer connection.Close()
	if others, _ := connection.Properties()["failover-server-list"].([]any); len(others) != 2 {
		t.Errorf("the active instance offers %v", connection.Properties())
	}
	if connection, err = amqp.Dial(t.Context(), standby.AMQPURL(), nil); err == nil {
		testwait.Receive(t, connection.Done())
		err = connection.Err()
	}
	if ended, ok := errors.AsType[*amqp.ConnError](err); !ok || ended.RemoteErr == nil || ended.RemoteErr.Info["port"] != int32(active.AMQPPort) {
		t.Errorf("a standby answers %v", err)
	}
}

func TestSwitchingOverAndRestartingInTurnUnderLoad(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	g.Nodes[0].MQSC(loadQueues)
	l := startLoad(t, g)
	g.Nodes[0].Expect("", "replication switchover --to z", 1, "there is no instance")
	g.Configure(`queue "ADDED" {}`)
	g.Nodes[2].MustRun("", "reload")
	g.Nodes[0].Await("", []string{"doctor"}, "define different objects")
	for _, to := range []int{2, 0} {
		l.awaitProgress()
		switchTo(g, to)
		g.Nodes[to].AwaitDepth("ADDED", 0)
	}
	g.Nodes[0].Expect("", "status", 0, "its objects were not applied")
	for _, n := range g.Nodes[:2] {
		n.MustRun("", "reload")
	}
	for _, n := range g.Nodes {
		n.Stop()
		l.awaitProgress()
		n.Start()
		g.AwaitHealthy()
	}
	l.verifyIn(g)
}

func TestAnInstanceThatIsWipedRestoredOrDamagedIsRebuilt(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	n, kept := g.Nodes[1], strings.Repeat("precious ", 100)
	n.MQSC(loadQueues + "DEF QL(KEPT)")
	n.MustRun(kept, "put", "KEPT")
	backup, image := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "image")
	n.MustRun("", "backup", backup)
	l := startLoad(t, g)
	for _, damage := range []func(){
		func() { must(t, os.RemoveAll(n.Dir)) },
		func() {
			must(t, os.RemoveAll(n.Dir))
			n.MustRun("", "restore", backup, n.Dir)
		},
		func() { must(t, errors.Join(os.CopyFS(image, os.DirFS(n.Dir)), flipBitIn(n.Dir, kept))) },
		func() { must(t, errors.Join(os.RemoveAll(n.Dir), os.Rename(image, n.Dir))) },
	} {
		l.awaitProgress()
		n.Kill()
		damage()
		n.Start()
		g.AwaitHealthy()
		switchTo(g, 1)
		n.Expect("", "browse KEPT --json", 0, kept)
	}
	l.verifyIn(g)
}

func flipBitIn(dataDir, text string) error {
	paths, _ := filepath.Glob(filepath.Join(dataDir, "journal", "*"))
	for _, path := range paths {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			content[bytes.Index(content, []byte(text))+20] ^= 1
			return os.WriteFile(path, content, 0o600)
		}
	}
	return errors.New("the journal lacks the text")
}

func TestAnInstanceThatHasMissedReclaimedRecordsTakesACopy(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	index := g.AwaitHealthy()
	active, late := g.Nodes[index], g.Nodes[(index+1)%3]
	late.Kill()
	active.MQSC("DEF QL(Q)")
	active.MustRun("missed", "put", "Q")
	active.Stop() // A restart forgets which records the late instance still needs.
	g.Nodes[(index+2)%3].Stop()
	active.Start()
	g.Nodes[(index+2)%3].Start()
	switchTo(g, index)
	logs, _ := filepath.Glob(filepath.Join(active.Dir, "journal", "*.log"))
	active.Churn(func() bool {
		_, err := os.Stat(logs[0])
		return err != nil
	})
	logged := len(late.Log()) // It took a copy when the group was founded too.
	late.Start()
	switchTo(g, (index+1)%3) // This is refused until it has the copy.
	if !strings.Contains(late.Log()[logged:], "the copy is sound") {
		t.Error("it has taken no copy")
	}
	late.Expect("", "get Q", 0, "missed")
}

func TestTheSurvivorOfALostMajorityFoundsAGroupOnlyByForce(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	survivor := g.Nodes[g.AwaitHealthy()]
	survivor.MQSC("DEF QL(Q)")
	survivor.MustRun("kept", "put", "Q")
	for _, n := range g.Nodes {
		if n != survivor {
			n.Kill()
			must(t, os.RemoveAll(n.Dir))
		}
	}
	survivor.Await("", []string{"replication"}, "no instance of QM1 is active")
	survivor.Expect("", "get Q --url "+g.URLs(), 1, "that takes 2 of the 3")
	for _, n := range g.Nodes {
		if n != survivor {
			n.Start()
		}
	}
	survivor.Await("", []string{"replication"}, "init --force")
	survivor.Expect("", "replication init", 1, "add --force")
	survivor.MustRun("", "replication", "init", "--force")
	g.Nodes[g.AwaitHealthy()].Expect("", "get Q", 0, "kept")
}

func TestAnInstanceMovesWithoutALossOfTheMajority(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	moved := g.Nodes[0]
	moved.Stop()
	moved.Port = ferrytest.FreePort(t)
	for _, n := range g.Configure("").Nodes[1:] {
		n.MustRun("", "reload")
	}
	moved.Start()
	g.AwaitHealthy()
}

func TestTheLastActiveInstanceRunsAloneAndIsThenNotReplaced(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	index := g.AwaitHealthy()
	last, others := g.Nodes[index], []*ferrytest.Node{g.Nodes[(index+1)%3], g.Nodes[(index+2)%3]}
	last.MQSC("DEF QL(Q)")
	last.MustRun("together", "put", "Q")
	for _, n := range append(others, last) {
		n.Kill()
	}
	must(t, os.Remove(filepath.Join(last.Dir, "journal", "voter")))
	last.Configure(`log_level = "info"`)
	last.Start().MustRun("alone", "put", "Q")
	last.Stop()

	for _, n := range g.Configure("").Nodes {
		n.Start()
	}
	others[0].Await("", []string{"doctor"}, "it has run alone")
	for _, n := range others {
		n.Kill()
		must(t, os.RemoveAll(n.Dir))
	}
	for _, n := range others {
		n.Start()
	}
	last.MustRun("", "replication", "init")
	g.Nodes[g.AwaitHealthy()].Expect("", "get Q", 0, "together\nalone\n")
}
