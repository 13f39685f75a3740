//go:build !shared

package gateway

import (
	"fmt"
	"testing"
)

const clusterName = "MK_CLUSTER"

// scripts marks the test as parallel, and returns each queue manager's definitions, on whatever ports the nodes have.
func scripts(t *testing.T, g *gateway) [4]string {
	t.Parallel()
	channel := func(kind string, to int) string {
		return fmt.Sprintf("DEF CHL(TO.QM%d) CHLTYPE(%s) CONNAME('localhost(%d)') CLUSTER(%s)\n", to, kind, g.nodes[to-1].Port, clusterName)
	}
	host := func(self, other int) string {
		return "ALTER QMGR REPOS(" + clusterName + ")\n" + channel("CLUSSDR", other) + channel("CLUSRCVR", self) +
			fmt.Sprintf("DEF QL(%s) DEFBIND(NOTFIXED) CLUSTER(%s)\n", target, clusterName)
	}
	return [4]string{
		host(1, 2),
		host(2, 1),
		channel("CLUSSDR", 1) + channel("CLUSSDR", 2) + channel("CLUSRCVR", 3) + "DEF QR(ANY.CLUSTER)\nDEF CHL(QM4.QM3) CHLTYPE(RCVR)\n",
		fmt.Sprintf("DEF QR(%s) RNAME(%s) RQMNAME(ANY.CLUSTER) XMITQ(QM3)\nDEF QL(QM3) USAGE(XMITQ)\n"+
			"DEF CHL(QM4.QM3) CHLTYPE(SDR) XMITQ(QM3) CONNAME('localhost(%d)')\nSTA CHL(QM4.QM3)\n", remoteQueue, target, g.nodes[2].Port),
	}
}
