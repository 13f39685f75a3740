//go:build netns && linux

package netns_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/netlab"
	"github.com/ferrymq/ferry/test/testwait"
)

func prepareThreeHosts(t *testing.T) []*ferrytest.Node {
	hosts := netlab.New(t).Bridge(3)
	var seeds []string
	for _, h := range hosts {
		seeds = append(seeds, fmt.Sprint(h.Address, ":", netlab.Port))
	}
	var nodes []*ferrytest.Node
	ca := ferrytest.NewCertAuthority(t)
	for i, h := range hosts {
		n := ferrytest.NewNode(t, fmt.Sprint("QM", i+1))
		n.Wrapper, n.HTTPPort = h.Wrapper(), netlab.HTTPPort
		n.Args = []string{"--config", "../../configs/three-hosts/node.hcl"}
		n.Env = []string{
			"FERRY_NAME=" + n.Name, "FERRY_DATA=" + n.Dir, "FERRY_HOST=" + h.Address, "FERRY_SEEDS=" + strings.Join(seeds, ","),
			fmt.Sprint("FERRY_PORT=", netlab.Port), fmt.Sprint("FERRY_HTTP_PORT=", netlab.HTTPPort),
		}
		ca.ThreeHosts(n)
		nodes = append(nodes, n)
	}
	return nodes
}

// await waits until every node's answer to a command holds a text so many times.
func await(t *testing.T, nodes []*ferrytest.Node, command, text string, times int) {
	t.Helper()
	for _, n := range nodes {
		testwait.UntilSlowly(t, func() error {
			if shown, _ := n.Run(command, "mqsc"); strings.Count(shown, text) != times {
				return fmt.Errorf("%s should show %s %d times:\n%s", n.Name, text, times, shown)
			}
			return nil
		})
	}
}

func TestThreeHostsShareEvenlyInAnyOrderOfStarting(t *testing.T) {
	for _, order := range []string{"123", "132", "213", "231", "312", "321"} {
		t.Run(order, func(t *testing.T) {
			nodes := prepareThreeHosts(t)
			for _, digit := range order {
				nodes[digit-'1'].Start()
			}
			await(t, nodes, "DISPLAY QCLUSTER(ORDERS)", "QUEUE(ORDERS)", 3)
			await(t, nodes, "DISPLAY CLUSQMGR(*) LIVENESS", "LIVENESS(UP)", 3)
			nodes[0].MustRun(strings.Repeat("order\n", 99), "put", "ORDERS")
			await(t, nodes, "DISPLAY QLOCAL(ORDERS) CURDEPTH", "CURDEPTH(33)", 1)
			for _, n := range nodes {
				n.Stop()
			}
		})
	}
}
