//go:build multinode && upgrade && unix

package replication

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// The first two members are full repositories. Each member changes its instance of a queue that all have used.
func TestUpgradedAndOlderMembersLearnOfEachOthersChanges(t *testing.T) {
	for name, isOlder := range map[string][]bool{
		"older full repositories":    {true, true, true, false, false},
		"one older full repository":  {true, false, true, false, false},
		"upgraded full repositories": {false, false, true, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := make([]*ferrytest.Node, len(isOlder))
			for i := range nodes {
				nodes[i] = ferrytest.NewNode(t, fmt.Sprint("QM", i+1))
				if isOlder[i] {
					nodes[i].Binary = cmp.Or(*older, ferrytest.Binary())
				}
			}
			for i, n := range nodes {
				n.Configure(ferrytest.ClusterBlock(map[bool]string{true: "full", false: "partial"}[i < 2], nodes[:2]...))
				n.Start()
			}
			for _, n := range nodes {
				n.MQSC("DEFINE QLOCAL(Q) CLUSTER(C)")
			}
			for _, n := range nodes {
				n.Await("", []string{"route", "Q"}, "QM1", "QM2", "QM3", "QM4", "QM5")
			}
			for _, owner := range nodes {
				owner.MQSC(fmt.Sprintf("ALTER QLOCAL(Q) DESCR('by %s')", owner.Name))
				for _, n := range nodes {
					n.AwaitMQSC("DISPLAY QCLUSTER(Q) DESCR", "by "+owner.Name)
				}
			}
		})
	}
}
