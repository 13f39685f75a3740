//go:build multinode

package replication

import (
	"os"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestInitIsRefusedWhileAnInstanceThatMayHaveTheDataIsDown(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3)
	a, b, c := g.Nodes[0].Start(), g.Nodes[1], g.Nodes[2]
	a.MQSC("DEF QL(Q)")
	a.MustRun("old", "put", "Q")
	a.Stop()
	g.Configure("")
	b.Start()
	c.Start()
	b.Expect("", "replication init", 1, "instance a does not answer", "--force")
	b.Expect("new", "put Q", 1, "in no group", "2059")

	a.Start().MustRun("", "replication", "init")
	g.Nodes[g.AwaitHealthy()].Expect("", "get Q", 0, "old")
}

func TestANewGroupUsesTheNewestJournalOperations(t *testing.T) {
	t.Parallel()
	for _, n := range ferrytest.NewGroup(t, "QM1", 3).Configure("").Start().Nodes {
		n.AwaitLog("all instances know this release's journal")
	}
}

func TestInitByForceGoesOnWithoutAnInstance(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("")
	g.Nodes[1].Start()
	g.Nodes[2].Start().Expect("", "replication init --force", 0, "active", "standby", "down")
}

func TestInitIsRefusedWhileTheOnlyJournalIsDamaged(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	for _, n := range g.Nodes {
		n.Kill()
	}
	must(t, os.Truncate(g.Nodes[0].Dir+"/journal/checkpoint", 20))
	g.Nodes[0].Start()
	for _, n := range g.Nodes[1:] {
		must(t, os.RemoveAll(n.Dir))
		n.Start()
	}
	g.Nodes[1].Expect("", "replication init", 1, "the journal of instance a is damaged", "--force")
}
