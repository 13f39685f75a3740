package gateway

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// awaitStatus returns the groups of a pattern, once `ferry status` matches it.
func (g *gateway) awaitStatus(on *ferrytest.Node, pattern string) (groups []string) {
	g.t.Helper()
	testwait.UntilSlowly(g.t, func() error {
		output, _ := on.Run("", "status")
		groups = regexp.MustCompile(pattern).FindStringSubmatch(output)
		if groups == nil {
			return fmt.Errorf("the status of %s lacks %q:\n%s", on.Name, pattern, output)
		}
		return nil
	})
	return groups
}

func clusterChannel(name, kind string, at *ferrytest.Node) string {
	return fmt.Sprintf("DEF CHL(%s) CHLTYPE(%s) CONNAME('localhost(%d)') CLUSTER(%s)\n", name, kind, at.Port, clusterName)
}

func TestARecreatedFullRepositoryRejoinsAfterTheCommandThatItPrints(t *testing.T) {
	g := startGateway(t)
	g.expect(g.put(10), shares{g.qm1: 5, g.qm2: 5})
	g.qm2.Stop()
	if err := os.RemoveAll(g.qm2.Dir); err != nil {
		t.Fatal(err)
	}
	g.qm2.Start().MQSC(g.scripts[1])
	g.qm1.Stop()
	g.qm1.Start()
	var command string
	for _, node := range []*ferrytest.Node{g.qm1, g.qm3, g.qm2} {
		command = g.awaitStatus(node, `QM2 was re-created.* run (RESET .*) on QM1;`)[1]
	}
	g.qm1.MQSC(command)
	g.awaitStatus(g.qm2, `voters QM1, QM2`)
	g.awaitInstances(g.qm3, "QM1", "QM2")
	g.awaitChannel(g.qm3, "TO.QM1", "RUNNING")
	g.awaitChannel(g.qm3, "TO.QM2", "RUNNING")
	g.expect(g.put(100), shares{g.qm1: 50, g.qm2: 50})
}

func TestANewcomerWithACopiedChannelNameGetsNothingUntilItIsCorrected(t *testing.T) {
	g := startGateway(t)
	g.expect(g.put(10), shares{g.qm1: 5, g.qm2: 5})
	qm6 := ferrytest.NewNode(t, "QM6").Start()
	qm6.MQSC(clusterChannel("TO.QM1", "CLUSRCVR", qm6) + clusterChannel("TO.QM2", "CLUSSDR", g.qm2) +
		fmt.Sprintf("DEF QL(%s) DEFBIND(NOTFIXED) CLUSTER(%s)", target, clusterName))
	for _, node := range []*ferrytest.Node{qm6, g.qm1, g.qm3} {
		g.awaitStatus(node, `QM6 at \S+ has CLUSRCVR TO.QM1, which QM1 at \S+ had first`)
	}
	g.expect(g.put(30), shares{g.qm1: 15, g.qm2: 15, qm6: 0})

	qm6.MQSC(clusterChannel("TO.QM6", "CLUSRCVR", qm6) + "DELETE CHANNEL(TO.QM1)")
	g.awaitLiveness(g.qm3, "QM6", "up")
	g.expect(g.put(30), shares{g.qm1: 10, g.qm2: 10, qm6: 10})
}

func TestAReplacementElsewhereReceivesWhatWaitedForItsPredecessor(t *testing.T) {
	g := startGateway(t)
	host := func() *ferrytest.Node {
		node := ferrytest.NewNode(t, "QM5").Start()
		node.MQSC("DEF QL(ONLY5) CLUSTER(" + clusterName + ")\n" + clusterChannel("TO.QM5", "CLUSRCVR", node) + clusterChannel("TO.QM1", "CLUSSDR", g.qm1))
		return node
	}
	old := host()
	g.awaitLiveness(g.qm1, "QM5", "up")
	old.Stop()
	g.qm1.MustRun("a\nb\nc", "put", "ONLY5")
	replacement := host()
	replacement.AwaitDepth("ONLY5", 3)
}

func TestASenderToARemovedMemberSaysSoAndLeavesNoStaleEntry(t *testing.T) {
	g := startGateway(t)
	g.expect(g.put(10), shares{g.qm1: 5, g.qm2: 5})
	g.qm2.Kill()
	g.qm1.MQSC("RESET CLUSTER(" + clusterName + ") ACTION(FORCEREMOVE) QMNAME(QM2)")
	for _, node := range []*ferrytest.Node{g.qm1, g.qm3} {
		command := g.awaitStatus(node, `RETRYING: QM2 was removed by force: (DELETE \S+) here`)[1]
		if view := node.MQSC("DISPLAY CLUSQMGR(*)"); strings.Contains(view, "TO.QM2") {
			t.Errorf("%s still has a row for QM2:\n%s", node.Name, view)
		}
		node.MQSC(command)
		testwait.UntilSlowly(t, func() error {
			if status := node.MustRun("", "status"); strings.Contains(status, "removed by force") {
				return fmt.Errorf("%s still warns:\n%s", node.Name, status)
			}
			return nil
		})
	}
}
