// Package gateway tests the main use of a cluster, with real processes: messages put on an outside queue manager cross a
// gateway, and land on the two hosts of a cluster queue.
package gateway

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const (
	remoteQueue = "TO.CLUSTER.QUEUE"
	target      = "CLUSTER.QUEUE.IN"
	deadLetter  = ferrytest.DeadLetterQueue
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

// gateway is four queue managers. QM1 and QM2 are full repositories and host the target queue. QM3 is the gateway, and
// QM4 is outside the cluster.
type gateway struct {
	t                  *testing.T
	nodes              [4]*ferrytest.Node
	qm1, qm2, qm3, qm4 *ferrytest.Node
	scripts            [4]string
	sent               int
}

func newGateway(t *testing.T) *gateway {
	g := &gateway{t: t}
	for i := range g.nodes {
		g.nodes[i] = ferrytest.NewNode(t, fmt.Sprintf("QM%d", i+1))
	}
	g.qm1, g.qm2, g.qm3, g.qm4 = g.nodes[0], g.nodes[1], g.nodes[2], g.nodes[3]
	g.scripts = scripts(t, g)
	return g
}

func startGateway(t *testing.T) *gateway {
	g := newGateway(t)
	for i, node := range g.nodes {
		node.Start().MQSC(g.scripts[i])
	}
	g.awaitInstances(g.qm1, "QM1", "QM2")
	g.awaitInstances(g.qm2, "QM1", "QM2")
	return g
}

func (g *gateway) awaitInstances(on *ferrytest.Node, want ...string) {
	g.t.Helper()
	testwait.Until(g.t, func() error {
		instances, err := on.Client().ClusterQueues(g.t.Context(), clusterName)
		var hosts []string
		for _, instance := range instances {
			hosts = append(hosts, instance.QMgr)
		}
		if err != nil || !slices.Equal(hosts, want) {
			return fmt.Errorf("%s knows instances on %v, want %v (%w)", on.Name, hosts, want, err)
		}
		return nil
	})
}

func (g *gateway) awaitChannel(on *ferrytest.Node, name, state string) {
	g.t.Helper()
	on.AwaitMQSC("DISPLAY CHSTATUS("+name+") ALL", "STATUS("+state+")")
}

func (g *gateway) put(count int) []string {
	g.t.Helper()
	var lines []string
	for range count {
		g.sent++
		lines = append(lines, fmt.Sprintf("message %04d", g.sent))
	}
	g.qm4.MustRun(strings.Join(lines, "\n"), "put", remoteQueue)
	return lines
}

// expect checks that the messages arrive once each, in order on each host, and in these numbers.
func (g *gateway) expect(sent []string, shares map[*ferrytest.Node]int) {
	g.t.Helper()
	testwait.Until(g.t, func() error {
		total := 0
		for host := range shares {
			total += host.Depth(target)
		}
		if total < len(sent) {
			return fmt.Errorf("%d of %d messages have arrived", total, len(sent))
		}
		return nil
	})
	var arrived []string
	for host, share := range shares {
		lines := g.drain(host)
		if len(lines) != share || !slices.IsSorted(lines) {
			g.t.Fatalf("%s got %d messages, want %d in order: %v", host.Name, len(lines), share, lines)
		}
		arrived = append(arrived, lines...)
	}
	slices.Sort(arrived)
	if !slices.Equal(arrived, sent) {
		g.t.Fatalf("arrived %v, want %v", arrived, sent)
	}
}

func (g *gateway) drain(host *ferrytest.Node) []string {
	if host.Depth(target) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSpace(host.MustRun("", "get", target)), "\n")
}

type shares = map[*ferrytest.Node]int

func TestMessagesLandOnBothHostsInTurnAndAvoidOneThatIsAway(t *testing.T) {
	g := startGateway(t)
	even := shares{g.qm1: 50, g.qm2: 50}
	g.expect(g.put(100), even)

	g.qm2.MQSC("SUSPEND QMGR CLUSTER(" + clusterName + ")")
	g.expect(g.put(100), shares{g.qm1: 100, g.qm2: 0})
	g.qm2.Stop()
	g.qm2.Start()
	g.awaitChannel(g.qm3, "TO.QM2", "RUNNING")
	g.expect(g.put(100), shares{g.qm1: 100, g.qm2: 0})
	g.qm2.MQSC("RESUME QMGR CLUSTER(" + clusterName + ")")
	g.expect(g.put(100), even)

	g.qm2.MQSC("SUSPEND QMGR CLUSTER(" + clusterName + ") MODE(FORCE)")
	g.awaitChannel(g.qm3, "TO.QM2", "RETRYING")
	g.expect(g.put(100), shares{g.qm1: 100, g.qm2: 0})
	g.qm2.MQSC("RESUME QMGR CLUSTER(" + clusterName + ")")
	g.awaitChannel(g.qm3, "TO.QM2", "RUNNING")
	g.expect(g.put(100), even)

	g.qm2.MQSC("ALTER QLOCAL(" + target + ") PUT(DISABLED)")
	g.expect(g.put(100), shares{g.qm1: 100, g.qm2: 0})
	g.qm2.MQSC("ALTER QLOCAL(" + target + ") PUT(ENABLED)")
	g.expect(g.put(100), even)

	for _, end := range []func(){g.qm2.Stop, g.qm2.Kill} {
		end()
		g.expect(g.put(100), shares{g.qm1: 100})
		g.qm2.Start()
		g.awaitChannel(g.qm3, "TO.QM2", "RUNNING")
		g.awaitLiveness(g.qm3, "QM2", "up")
		g.expect(g.put(100), even)
	}
}

func (g *gateway) awaitLiveness(on *ferrytest.Node, name, want string) {
	g.t.Helper()
	testwait.Until(g.t, func() error {
		cluster, err := on.Client().Cluster(g.t.Context(), clusterName)
		for _, member := range cluster.Members {
			if member.Name == name && member.Liveness == want {
				return nil
			}
		}
		return fmt.Errorf("%s does not see %s as %s: %+v (%w)", on.Name, name, want, cluster.Members, err)
	})
}

func TestMessagesWaitWhileEveryHostIsDown(t *testing.T) {
	g := startGateway(t)
	g.expect(g.put(2), shares{g.qm1: 1, g.qm2: 1})
	g.qm1.Stop()
	g.qm2.Stop()
	g.qm3.Stop()
	g.qm3.Start()
	sent := g.put(40)
	g.qm4.AwaitDepth("QM3", 0)
	g.qm1.Start()
	testwait.Until(t, func() error {
		if depth := g.qm1.Depth(target); depth < len(sent) {
			return fmt.Errorf("%d messages have arrived", depth)
		}
		return nil
	})
	if arrived := slices.Sorted(slices.Values(g.drain(g.qm1))); !slices.Equal(arrived, sent) {
		t.Fatalf("arrived %v, want %v", arrived, sent)
	}
}

func TestAForceRemovedMemberIsGoneFromEveryView(t *testing.T) {
	g := startGateway(t)
	g.expect(g.put(10), shares{g.qm1: 5, g.qm2: 5})
	g.qm1.MQSC("RESET CLUSTER(" + clusterName + ") ACTION( FORCEREMOVE ) QMNAME(QM2)")
	for _, node := range []*ferrytest.Node{g.qm1, g.qm3} {
		g.awaitInstances(node, "QM1")
		if view := node.MQSC("DISPLAY CLUSQMGR(*)\nDISPLAY QCLUSTER(*) ALL"); strings.Contains(view, "CLUSQMGR(QM2)") {
			t.Fatalf("%s still shows QM2:\n%s", node.Name, view)
		}
	}
	g.expect(g.put(100), shares{g.qm1: 100, g.qm2: 0})
}

func TestScriptsRunInAnyOrderAndInterleaved(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := newGateway(t)
			random := rand.New(rand.NewPCG(seed, 1))
			var lines [4][]string
			for i := range lines {
				lines[i] = strings.Split(strings.TrimSpace(g.scripts[i]), "\n")
			}
			var started [4]bool
			for len(slices.Concat(lines[:]...)) > 0 {
				i := random.IntN(4)
				if !started[i] {
					g.nodes[i].Start()
					started[i] = true
				}
				// Seed 0 runs each script whole, and the others a few lines at a time.
				if n := min(len(lines[i]), 1+random.IntN(2)+int(1-min(seed, 1))*100); n > 0 {
					g.nodes[i].MQSC(strings.Join(lines[i][:n], "\n"))
					lines[i] = lines[i][n:]
				}
			}
			g.awaitInstances(g.qm1, "QM1", "QM2")
			g.awaitInstances(g.qm2, "QM1", "QM2")
			g.awaitChannel(g.qm3, "TO.QM1", "RUNNING")
			g.awaitChannel(g.qm3, "TO.QM2", "RUNNING")
			g.expect(g.put(100), shares{g.qm1: 50, g.qm2: 50})
		})
	}
}

func TestMessagesPutBeforeTheClusterExistsAreHeld(t *testing.T) {
	g := newGateway(t)
	g.qm4.Start().MQSC(g.scripts[3])
	sent := g.put(20)
	g.qm3.Start().MQSC(g.scripts[2])
	g.awaitChannel(g.qm3, "QM4.QM3", "PAUSED")
	g.qm1.Start().MQSC(g.scripts[0])
	g.qm2.Start().MQSC(g.scripts[1])
	var arrived []string
	testwait.Until(t, func() error {
		arrived = slices.Concat(arrived, g.drain(g.qm1), g.drain(g.qm2))
		if len(arrived) < len(sent) {
			return fmt.Errorf("%d messages have arrived, and %d are dead letters", len(arrived), g.qm3.Depth(deadLetter))
		}
		return nil
	})
	slices.Sort(arrived)
	if !slices.Equal(arrived, sent) {
		t.Fatalf("arrived %v, want %v", arrived, sent)
	}
}
