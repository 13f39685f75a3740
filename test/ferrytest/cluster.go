package ferrytest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/testwait"
)

// StartCluster starts the cluster C of members QM1, QM2 and so on, and waits until it has formed. The first fulls of
// them are full repositories. The HCL is added to each member's configuration.
func StartCluster(tb testing.TB, members, fulls int, hcl string) []*Node {
	tb.Helper()
	return startCluster(tb, members, fulls, hcl, func(*Node, bool) {})
}

func startCluster(tb testing.TB, members, fulls int, hcl string, prepare func(n *Node, full bool)) []*Node {
	tb.Helper()
	nodes := make([]*Node, members)
	for i := range nodes {
		nodes[i] = NewNode(tb, fmt.Sprint("QM", i+1))
	}
	for i, n := range nodes {
		role := "partial"
		if i < fulls {
			role = "full"
		}
		n.Configure(hcl + "\n" + ClusterBlock(role, nodes[:fulls]...))
		prepare(n, i < fulls)
		n.Start()
	}
	for _, n := range nodes {
		testwait.Until(tb, func() error { return n.checkJoined(members, fulls) })
	}
	return nodes
}

// ClusterBlock returns the HCL that makes a node a member of the cluster C. The role is "full" or "partial".
func ClusterBlock(role string, seeds ...*Node) string {
	return fmt.Sprintf("cluster \"C\" {\n role = %q\n seeds = %q\n}\n", role, joinAddresses(seeds, (*Node).Address))
}

// checkJoined returns nil once the node has published its records and sees every member that it knows as up. A full
// repository must also know all the members, and have a quorum in which every full repository votes.
func (n *Node) checkJoined(members, fulls int) error {
	c, err := n.Client().Cluster(n.tb.Context(), "C")
	if err != nil {
		return err
	}
	voters := fulls
	if c.Role == "full" {
		voters = 0
		if c.Raft != nil && c.Raft.Quorum && len(c.Members) == members {
			voters = len(slices.DeleteFunc(c.Raft.Voters, func(v client.Voter) bool { return !v.Voting }))
		}
	}
	someDown := slices.ContainsFunc(c.Members, func(m client.Member) bool { return m.Liveness != "up" })
	knownFulls := slices.DeleteFunc(slices.Clone(c.Members), func(m client.Member) bool { return m.Role != "full" })
	if c.Unpublished > 0 || voters != fulls || len(knownFulls) < fulls || someDown {
		return fmt.Errorf("%s has not joined: %+v", n.Name, c)
	}
	return nil
}
