package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// awaitQueueTotals waits until a node lists the cluster queues so. Each has its depth, a + if that is incomplete, and its instances.
func awaitQueueTotals(t *testing.T, n *ferrytest.Node, want string) {
	t.Helper()
	testwait.UntilSlowly(t, func() error {
		page, err := n.Client().Resources().QueueTotals.Page(t.Context(), client.ListOptions{Where: []string{"hosts>0"}, Sort: []string{"-depth"}})
		var rows []string
		for _, q := range page.Items {
			row := q.Name + " " + countedDepth(q.Status)
			if q.Incomplete {
				row += "+"
			}
			for _, i := range q.Instances {
				row += " " + i.QMgr + "=" + countedDepth(i.Status)
			}
			rows = append(rows, row)
		}
		if got := strings.Join(rows, "; "); err == nil && got != want {
			err = fmt.Errorf("%s lists %q, want %q", n.Name, got, want)
		}
		return err
	})
}

func countedDepth(figures *client.QueueFigures) string {
	if figures == nil {
		return "?"
	}
	return fmt.Sprint(figures.Depth)
}

func TestAClusterQueueIsOneRowOnEveryMember(t *testing.T) {
	parallel(t)
	nodes := ferrytest.NewCertAuthority(t).StartCluster(3, 1, usersHCL(t))
	full, host, bystander := nodes[0], nodes[1], nodes[2]
	for i, n := range nodes[:2] {
		n.MQSC("DEFINE QLOCAL(ORDERS) CLUSTER(C) CLWLUSEQ(LOCAL) CLWLCONS(NO) MAXDEPTH(10)")
		n.MustRun(ferrytest.Numbered(0, 2+i), "put", "ORDERS")
	}
	full.MQSC("DEFINE QLOCAL(FIRST.ONLY) CLUSTER(C)\nDEFINE QLOCAL(PRIVATE)")
	host.MQSC("DEFINE QLOCAL(SECOND.ONLY) CLUSTER(C)\nALTER QLOCAL(ORDERS) PUT(DISABLED)\nSUSPEND QMGR CLUSTER(C)")
	bystander.MQSC("SET AUTHREC PROFILE(ORDERS) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(INQ)")
	for _, n := range nodes {
		awaitQueueTotals(t, n, "ORDERS 5 QM1=2 QM2=3; FIRST.ONLY 0 QM1=0; SECOND.ONLY 0 QM2=0")
	}

	b := open(t, bystander, "#/queues")
	b.logInAsReader()
	b.see("3 queues", "QM1 2 · 0 consumers", "QM2 3 · 0 consumers suspendedputs inhibited", "cluster 5 20")
	b.seeNo("PRIVATE")
	b.look("queues-cluster")
	b.toggle("Only on QM3")
	b.see("There are no queues yet.")
	b.toggle("Only on QM3")
	b.see("3 queues")
	if cached := knownClusterQueues(t, bystander); len(cached) > 0 {
		t.Errorf("the list has filled a partial repository's cache: %v", cached)
	}
	b.press("ORDERS")
	b.see("QM3 has no instance of it.", "Total depth\n5 of 20", "QM1 C 2 10")
	b.look("queue-cluster")
	b.press("QM1")
	b.await(`location.hash === "#/queues/ORDERS?on=QM1"`)
	b.see("QM1 asks for a login of its own.")
	b.fill("User", "rob")
	b.fill("Password or token", password)
	b.press("Log in")
	b.press("History")
	b.see("Statistics on QM1", "Total depth\n5 of 20")

	// An application learns only of its own queue.
	awaitQueueTotals(t, bystander.As(ferrytest.Login{CA: bystander.Login.CA, User: "app", Password: password}), "ORDERS 5 QM1=2 QM2=3")

	// The full repository tells which totals lack a lost member, even to a member that has no earlier answer of its.
	full.AwaitMQSC("DISPLAY QCLUSTER(SECOND.ONLY)", "QM2")
	host.Kill()
	bystander.Stop()
	bystander.Start()
	for _, n := range []*ferrytest.Node{full, bystander} {
		awaitQueueTotals(t, n, "ORDERS 2+ QM1=2 QM2=?; FIRST.ONLY 0 QM1=0; SECOND.ONLY ?+ QM2=?")
	}
	b = open(t, full, "#/queues")
	b.logInAsReader()
	b.see("QM2 is not counted, because", "ORDERS incomplete", "cluster ≥ 2", "cluster ?")
	b.look("queues-incomplete")
	b.press("ORDERS")
	b.see("QM2 is not counted, because", "Total depth\n≥ 2")

	// Without a full repository, no total is known to be whole.
	bystander.MQSC("DEFINE QLOCAL(THIRD.ONLY) CLUSTER(C)")
	full.Kill()
	testwait.UntilSlowly(t, func() error {
		page, err := bystander.Client().Resources().QueueTotals.Page(t.Context(), client.ListOptions{Name: "THIRD.ONLY"})
		if err == nil && (len(page.Items) != 1 || !page.Items[0].Incomplete || !slices.Equal(page.Incomplete, []string{"C"})) {
			err = fmt.Errorf("got %+v", page)
		}
		return err
	})
}

func TestQueueTotalsStayWithinTheirClustersAndNameAHungMember(t *testing.T) {
	parallel(t)
	ca := ferrytest.NewCertAuthority(t)
	start := func(name string, full bool, users string) *ferrytest.Node {
		n := ferrytest.NewNode(t, name)
		n.Configure(ca.HCL + users)
		return ca.Enroll(n, full).Start()
	}
	bridge, east, west := start("BRIDGE", true, ""), start("EAST", false, usersHCL(t)), start("WEST", false, "")
	bridge.MQSC(`DEFINE NAMELIST(BOTH) NAMES(EAST, WEST)
		ALTER QMGR REPOSNL(BOTH)
		DEFINE CHANNEL(TO.BRIDGE) CHLTYPE(CLUSRCVR) CLUSNL(BOTH)
		DEFINE QLOCAL(SHARED) CLUSNL(BOTH)
		DEFINE QLOCAL(BRIDGE.WEST) CLUSTER(WEST)`)
	bridge.MustRun("a\n", "put", "SHARED")
	for _, n := range []*ferrytest.Node{east, west} {
		n.MQSC(fmt.Sprintf(`DEFINE CHANNEL(TO.%[1]s) CHLTYPE(CLUSRCVR) CLUSTER(%[1]s)
			DEFINE CHANNEL(TO.BRIDGE) CHLTYPE(CLUSSDR) CLUSTER(%[1]s) CONNAME('%[2]s')
			DEFINE QLOCAL(%[1]s.Q) CLUSTER(%[1]s) DEFBIND(NOTFIXED)`, n.Name, bridge.ConnName()))
	}
	const all = "SHARED 1 BRIDGE=1; BRIDGE.WEST 0 BRIDGE=0; EAST.Q 0 EAST=0; WEST.Q 0 WEST=0"
	awaitQueueTotals(t, bridge, all)
	awaitQueueTotals(t, east, "SHARED 1 BRIDGE=1; EAST.Q 0 EAST=0")

	// A user whom only EAST knows has no more at BRIDGE than EAST itself has.
	config := east.As(ferrytest.Login{User: "rob", Password: password}).ClientConfig()
	config.Member = "BRIDGE"
	viaEast, err := client.New(config)
	must(t, err)
	testwait.UntilSlowly(t, func() error {
		answer, err := viaEast.MemberQueues(t.Context(), "WEST", "BRIDGE", "")
		if err == nil {
			t.Fatalf("a member of another cluster gets %+v", answer)
		}
		if refusal, refused := errors.AsType[*client.Error](err); refused && refusal.Status == http.StatusForbidden {
			return nil
		}
		return err
	})

	bridge.AwaitMQSC("DISPLAY QCLUSTER(WEST.Q)", "CLUSQMGR(WEST)")
	resume := west.Pause()
	awaitQueueTotals(t, bridge, "SHARED 1 BRIDGE=1; BRIDGE.WEST 0 BRIDGE=0; EAST.Q 0 EAST=0; WEST.Q ?+ WEST=?")
	page, err := bridge.Client().Resources().QueueTotals.Page(t.Context(), client.ListOptions{})
	must(t, err)
	if !slices.ContainsFunc(page.Missed, func(m client.MissedHost) bool { return m.QMgr == "WEST" }) {
		t.Errorf("the list does not name the hung member: %+v", page.Missed)
	}
	resume()
	awaitQueueTotals(t, bridge, all)

	// Only the members of a queue's cluster learn of a holding queue for it.
	west.MustRun("a\n", "put", "WEST.Q")
	testwait.UntilSlowly(t, func() error {
		hold, err := bridge.Client().Hold(t.Context(), "WEST.Q", 10*time.Minute, client.GetOptions{Wait: 5 * time.Second})
		if err == nil && len(hold.Messages) == 0 {
			err = errors.New("no message has come")
		}
		return err
	})
	awaitQueueTotals(t, west, "SHARED 1 BRIDGE=1; WEST.Q 1 BRIDGE=1 WEST=0; BRIDGE.WEST 0 BRIDGE=0")
	testwait.UntilSlowly(t, func() error {
		answer, err := viaEast.MemberQueues(t.Context(), "EAST", "BRIDGE", "")
		if err == nil && (len(answer.Queues) != 1 || len(answer.Holding) > 0) {
			t.Errorf("EAST gets %+v", answer)
		}
		return err
	})
}

func knownClusterQueues(t *testing.T, n *ferrytest.Node) []client.ClusterQueue {
	page, err := n.Client().ClusterResources("C").Queues.Page(t.Context(), client.ListOptions{})
	must(t, err)
	return page.Items
}
