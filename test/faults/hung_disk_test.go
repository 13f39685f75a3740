//go:build faults && linux

package faults

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const (
	failoverLimit = 15 * time.Second
	hungText      = "has not completed a write"
)

// logTo has the node write its log to a file on the disk.
func logTo(n *ferrytest.Node, d *disk) {
	n.Wrapper = []string{"sh", "-c", `[ "$2" != serve ] || exec 2>>"$0"; exec "$@"`, filepath.Join(d.dir, "log")}
}

func (g *diskGroup) expectFailover(old int, since time.Time) (active int) {
	g.t.Helper()
	active = g.awaitOtherReady(old)
	g.put(1, 0)
	took := time.Since(since)
	g.t.Logf("a standby has served after %v", took)
	if took > failoverLimit {
		g.t.Errorf("that is more than %v", failoverLimit)
	}
	return active
}

func TestAStandbyTakesOverFromAnIdleInstanceWhoseDiskAndLogHang(t *testing.T) {
	t.Parallel()
	g := newDiskGroup(t, 64<<20)
	for i, n := range g.Nodes {
		logTo(n, g.disks[i])
	}
	old, _, _ := g.start("")
	g.put(10, 0)
	g.disks[old].freeze()
	active := g.expectFailover(old, time.Now())

	awaitPage(t, g.Nodes[old].URL()+"/readyz", http.StatusServiceUnavailable, hungText)
	g.Nodes[active].Await("", []string{"doctor"}, "instance "+ferrytest.InstanceName(old)+" is down", hungText)
	g.Nodes[old].Expect("", "doctor", 10, hungText)
	g.Nodes[old].Expect("", "status", 0, hungText)
	g.put(10, 0)

	g.disks[old].thaw()
	g.AwaitHealthy()
	g.Nodes[active].MustRun("", "replication", "switchover", "--to", ferrytest.InstanceName(old))
	g.expectAll()
}

func TestClientsAndChannelsLeaveAnInstanceWhoseDiskHangsInTheirCommits(t *testing.T) {
	t.Parallel()
	g, neighbour := newDiskGroup(t, 64<<20), ferrytest.NewNode(t, "QM2").Start()
	old, _, _ := g.start(ferrytest.ClusterBlock("full", g.Nodes[0]))
	g.Nodes[old].MQSC("DEF QL(IN)\nDEF QL(SENT)\nDEF CHL(C) CHLTYPE(RCVR)")
	neighbour.MQSC("DEF QL(QM1) USAGE(XMITQ)\nDEF QR(IN) RNAME(IN) RQMNAME(QM1) DEFPSIST(YES)\n" +
		"DEF CHL(C) CHLTYPE(SDR) XMITQ(QM1) CONNAME('" + g.ConnName() + "')\nSTART CHL(C)")
	neighbour.MustRun("first", "put", "IN")
	g.Nodes[old].AwaitDepth("IN", 1)
	sender := openSender(t, g.Nodes[old], "SENT")
	g.put(10, 0)

	g.disks[old].freeze()
	frozen, sent, put := time.Now(), make(chan error, 1), make(chan error, 1)
	go func() {
		sent <- sender.Send(t.Context(), &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Value: "x"}, nil)
	}()
	plain, err := client.New(g.Nodes[old].ClientConfig())
	g.disks[old].check(err)
	go func() {
		_, err := plain.Put(t.Context(), "SENT", client.PutOptions{}, client.Text("x"))
		put <- err
	}()
	neighbour.MustRun("second", "put", "IN")
	active := g.expectFailover(old, frozen)
	if err := testwait.Receive(t, sent); err == nil {
		t.Error("an AMQP send was accepted")
	}
	if err := testwait.Receive(t, put); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("an HTTP put ends with %v", err)
	}
	neighbour.AwaitDepth("QM1", 0)
	t.Logf("the clients were told, and the channel has moved, after %v", time.Since(frozen))

	g.disks[old].thaw()
	g.AwaitHealthy()
	g.Nodes[active].MustRun("", "replication", "switchover", "--to", ferrytest.InstanceName(old))
	g.expectAll()
	if output := g.Nodes[old].MustRun("", "get", "IN"); output != "first\nsecond\n" {
		t.Errorf("the channel has brought %q", output)
	}
}

func openSender(t *testing.T, n *ferrytest.Node, queue string) *amqp.Sender {
	t.Helper()
	sender, err := n.AMQPSession().NewSender(t.Context(), queue, nil)
	must(t, err)
	return sender
}

func TestAStandbyWhoseDiskHangsIsReportedAndNotHandedTo(t *testing.T) {
	t.Parallel()
	g := newDiskGroup(t, 64<<20)
	active, hung, _ := g.start("")
	before, name := g.activations(), ferrytest.InstanceName(hung)
	g.disks[hung].freeze()
	g.put(50, 0)
	g.Nodes[active].Await("", []string{"doctor"}, "instance "+name+" is down", hungText)
	g.Nodes[active].Expect("", "replication switchover --to "+name, 1, "is not a standby")
	g.put(50, 0)
	g.disks[hung].thaw()
	g.AwaitHealthy()
	if g.activations() != before {
		t.Error("there was a failover")
	}
	g.Nodes[active].MustRun("", "replication", "switchover", "--to", name)
	g.expectAll()
}

// Each freeze makes one commit take three seconds, and together they last longer than a disk may hang.
func TestASlowDiskCausesNoFailover(t *testing.T) {
	t.Parallel()
	g := newDiskGroup(t, 64<<20)
	active, _, _ := g.start("")
	before, c := g.activations(), g.Client()
	for range 5 {
		g.disks[active].freeze()
		done := make(chan error, 1)
		go func() { done <- g.tryPut(c, 0) }()
		select {
		case err := <-done:
			t.Fatalf("a put has not waited for the disk: %v", err)
		case <-time.After(3 * time.Second):
		}
		g.disks[active].thaw()
		g.disks[active].check(testwait.Receive(t, done))
	}
	if g.activations() != before {
		t.Error("there was a failover")
	}
	g.expectAll()
}

func TestANodeWhoseDiskHangsIsNotReadyAndSaysWhy(t *testing.T) {
	t.Parallel()
	n, d := ferrytest.NewNode(t, "QM1"), newDisk(t, 64<<20)
	n.Dir = d.dataDir()
	logTo(n, d)
	n.Configure(ferrytest.ClusterBlock("full", n) + `queue "FILED" {}`)
	n.Start().MQSC("DEF QL(Q) DEFPSIST(YES)\nDEF QL(X) USAGE(XMITQ)\nDEF CHL(C) CHLTYPE(RCVR)")
	n.MustRun("before", "put", "Q")

	d.freeze()
	frozen := time.Now()
	awaitPage(t, n.URL()+"/readyz", http.StatusServiceUnavailable, hungText)
	if took := time.Since(frozen); took > failoverLimit {
		t.Errorf("it has taken %v to notice", took)
	}
	// Each of these now waits for the disk, with whatever locks it takes.
	c, ctx := n.Client(), t.Context()
	work := []func() error{
		func() error { return errorOf(c.Put(ctx, "Q", client.PutOptions{}, client.Text("during"))) },
		func() error { return errorOf(c.MQSC(ctx, "DEF QL(NEW) CLUSTER(C)")) },
		func() error { return errorOf(c.MQSC(ctx, "DEF SUB(S) TOPICSTR('s') DEST(FILED)")) },
		func() error { return c.StopChannel(ctx, "C", client.Quiesce) },
		func() error { return errorOf(c.Reload(ctx)) },
	}
	ended := make(chan error, len(work))
	for _, do := range work {
		go func() { ended <- do() }()
	}
	if err := n.Client().Ping(t.Context()); err == nil {
		t.Error("Ping succeeds")
	}
	n.Expect("", "doctor", 10, hungText)
	n.Expect("", "status", 0, hungText, "QUEUE")
	awaitPage(t, n.URL()+"/healthz", http.StatusOK, "ok")
	awaitPage(t, n.URL()+"/metrics", http.StatusOK, "ferry_journal_hung 1")

	d.thaw()
	for range work {
		d.check(testwait.Receive(t, ended))
	}
	awaitPage(t, n.URL()+"/readyz", http.StatusOK, "ok")
	n.Expect("", "get Q", 0, "before\nduring\n")
	if output, _ := n.Run("", "doctor"); strings.Contains(output, hungText) {
		t.Errorf("the doctor still says:\n%s", output)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestTheFullRepositoriesReplaceALeaderWhoseDiskHangs(t *testing.T) {
	t.Parallel()
	var nodes []*ferrytest.Node
	disks := map[string]*disk{}
	for i := range 3 {
		n := ferrytest.NewNode(t, fmt.Sprint("QM", i))
		disks[n.Name] = newDisk(t, 64<<20)
		n.Dir, nodes = disks[n.Name].dataDir(), append(nodes, n)
		n.Configure(ferrytest.ClusterBlock("full", nodes[0]))
		n.Start()
	}
	var leader string
	testwait.Until(t, func() error {
		status, err := nodes[0].Client().Status(t.Context())
		if err != nil || len(status.Clusters) == 0 || status.Clusters[0].Raft == nil || len(status.Clusters[0].Warnings) > 0 {
			return fmt.Errorf("the cluster has not formed: %+v, %w", status.Clusters, err)
		}
		leader = status.Clusters[0].Raft.Leader
		return nil
	})
	var others []*ferrytest.Node
	for _, n := range nodes {
		if n.Name != leader {
			others = append(others, n)
		}
	}
	disks[leader].freeze()
	others[0].MQSC("DEF QL(NEW) CLUSTER(C)")
	others[0].MustRun("", "status", "--wait", "50s")
	others[1].Await("x", []string{"put", "NEW"}, "Put 1")
	others[0].AwaitDepth("NEW", 1)
}
