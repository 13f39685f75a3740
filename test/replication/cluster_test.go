//go:build multinode && unix

package replication

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func awaitVoters(t *testing.T, c *client.Client, want string) {
	t.Helper()
	testwait.Until(t, func() error {
		cluster, err := c.Cluster(t.Context(), "C")
		if err != nil || cluster.Raft == nil {
			return fmt.Errorf("%+v, %w", cluster, err)
		}
		var voters []string
		for _, v := range cluster.Raft.Voters {
			if v.Voting && v.Liveness == "up" {
				voters = append(voters, v.Name+v.Instance)
			}
		}
		slices.Sort(voters)
		if strings.Join(voters, " ") != want || len(voters) != len(cluster.Raft.Voters) || !cluster.Raft.Quorum || cluster.Unpublished > 0 {
			return fmt.Errorf("%+v with %+v", cluster, cluster.Raft)
		}
		return nil
	})
}

func TestAFullRepositoryIsReplicatedAndEachInstanceVotes(t *testing.T) {
	t.Parallel()
	g, partial := ferrytest.NewGroup(t, "QM1", 3), ferrytest.NewNode(t, "QM2")
	a := g.Nodes[0]
	a.Configure(ferrytest.ClusterBlock("full", a))
	a.Start().MQSC("DEF QL(Q) CLUSTER(C)")
	partial.Configure(ferrytest.ClusterBlock("partial", a))
	partial.Start().Await("before", []string{"put", "Q"}, "Put 1")
	a.Stop()
	g.Configure(ferrytest.ClusterBlock("full", a)).Start()

	for round := range 2 {
		awaitVoters(t, g.Client(), "QM1a QM1b QM1c")
		index := g.AwaitHealthy()
		old, other := g.Nodes[index], g.Nodes[(index+1)%3]
		heal := func() { old.Start() }
		if round == 0 {
			old.Kill()
		} else {
			heal = old.Pause()
		}
		partial.MustRun("during", "put", "Q")
		other.Await(fmt.Sprintf("DEF QL(NEW%d) CLUSTER(C) REPLACE", round), []string{"mqsc", "--url", g.URLs()}, "AMQ8006I")
		partial.Await("new", []string{"put", fmt.Sprint("NEW", round)}, "Put 1")
		other.AwaitDepth(fmt.Sprint("NEW", round), 1)
		other.AwaitDepth("Q", 2+round)
		heal()
	}
	awaitVoters(t, g.Client(), "QM1a QM1b QM1c")
	if output := partial.MQSC("DIS CLUSQMGR(*)"); strings.Count(output, "CLUSQMGR(QM1)") != 1 {
		t.Errorf("the cluster lists:\n%s", output)
	}
	partial.Await("", []string{"status", "--member", "QM1"}, "standby")
}

func TestAReplicatedPartialRepositoryIsPromotedAndDemoted(t *testing.T) {
	t.Parallel()
	full := ferrytest.StartCluster(t, 1, 1, "")[0]
	g := ferrytest.NewGroup(t, "QM2", 3).Configure("").Start()
	full.MQSC("DEF QL(THERE) CLUSTER(C)")
	g.Nodes[0].MQSC(fmt.Sprintf(`DEF CHL(C.QM2) CHLTYPE(CLUSRCVR) CLUSTER(C)
		DEF CHL(C.QM1) CHLTYPE(CLUSSDR) CLUSTER(C) CONNAME('%s')
		DEF QL(HERE) CLUSTER(C)`, full.ConnName()))
	full.Await("first", []string{"put", "HERE"}, "Put 1")
	index := g.AwaitHealthy()
	old, other := g.Nodes[index], g.Nodes[(index+1)%3]
	old.Kill()
	full.MustRun("second", "put", "HERE")
	other.MustRun("back", "put", "THERE", "--url", g.URLs())
	other.AwaitDepth("HERE", 2)
	full.AwaitDepth("THERE", 1)
	old.Start()

	other.MQSC("ALTER QMGR REPOS(C)")
	awaitVoters(t, full.Client(), "QM1 QM2a QM2b QM2c")
	other.MQSC("ALTER QMGR REPOS(' ')")
	awaitVoters(t, full.Client(), "QM1")
}
