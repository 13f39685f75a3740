package ferrytest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/testwait"
)

// StartCluster starts the cluster C of members QM1, QM2 and so on, of which the first are full repositories, and
// waits until it has formed. Each file also gets the HCL.
func StartCluster(tb testing.TB, members, fulls int, hcl string) []*Node {
	tb.Helper()
	return startCluster(tb, members, fulls, hcl, func(*Node, bool) {})
}

func startCluster(tb testing.TB, members, fulls int, hcl string, prepare func(n *Node, full bool)) []*Node {
	tb.Helper()
	nodes, seeds := make([]*Node, members), make([]string, fulls)
	for i := range nodes {
		nodes[i] = NewNode(tb, fmt.Sprint("QM", i+1))
		if i < fulls {
			seeds[i] = loopback(nodes[i].Port)
		}
	}
	for i, n := range nodes {
		role := "partial"
		if i < fulls {
			role = "full"
		}
		n.Configure(fmt.Sprintf("%s\ncluster \"C\" {\n role = %q\n seeds = %q\n}\n", hcl, role, strings.Join(seeds, ",")))
		prepare(n, i < fulls)
		n.Start()
	}
	for _, n := range nodes {
		testwait.Until(tb, func() error { return n.hasJoined(members, fulls) })
	}
	return nodes
}

func (n *Node) hasJoined(members, fulls int) error {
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
	if c.Unpublished > 0 || voters != fulls || len(c.Members) < fulls || slices.ContainsFunc(c.Members, func(m client.Member) bool { return m.Liveness != "up" }) {
		return fmt.Errorf("%s has not joined: %+v", n.Name, c)
	}
	return nil
}

// ConnName returns the address of the node's port between queue managers, as MQSC writes it.
func (n *Node) ConnName() string { return fmt.Sprintf("127.0.0.1(%d)", n.Port) }
