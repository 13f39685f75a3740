//go:build multinode

// Package cluster tests, through real processes, a cluster's routing, draining, repair and diagnosis.
package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

const deadLetters = ferrytest.DeadLetterQueue

// startThreeMembers marks the test as parallel. It starts a full repository QM1, and the members QM2 and QM3, which host Q
// with those attributes.
func startThreeMembers(t *testing.T, attributes string) (qm1, qm2, qm3 *ferrytest.Node) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, `repository { probe_interval = "300ms" }`)
	defineClusterQueue(nodes[0], "QL(Q) MAXDEPTH(99999) "+attributes, nodes[1:]...)
	return nodes[0], nodes[1], nodes[2]
}

// defineClusterQueue defines the queue on each host, and waits until the full repository knows every queue instance.
func defineClusterQueue(full *ferrytest.Node, queue string, hosts ...*ferrytest.Node) {
	_, rest, _ := strings.Cut(queue, "(")
	name, _, _ := strings.Cut(rest, ")")
	for _, n := range hosts {
		n.MQSC("DEFINE " + queue + " CLUSTER(C)")
		full.AwaitMQSC("DIS QC("+name+") CLUSQMGR", "CLUSQMGR("+n.Name+")")
	}
}

var must = ferrytest.Must

// wantOnce gets Q on the nodes until it has had the numbers below count, and fails if any comes twice.
func wantOnce(t *testing.T, count int, nodes ...*ferrytest.Node) {
	t.Helper()
	var got []string
	testwait.Until(t, func() error {
		waiting := 0
		for _, n := range nodes {
			got = append(got, strings.Fields(n.MustRun("", "get", "Q"))...)
			status, err := n.Client().Status(t.Context())
			must(t, err)
			waiting += status.Messages
		}
		if len(got) < count || waiting > 0 {
			return fmt.Errorf("%d of %d have come, and %d wait", len(got), count, waiting)
		}
		return nil
	})
	if want := strings.Fields(ferrytest.Numbered(0, count)); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("got %d messages, and not each of the %d once", len(got), count)
	}
}

// putOne puts a message, and returns its id.
func putOne(t *testing.T, node *ferrytest.Node, args ...string) string {
	t.Helper()
	var result struct {
		ID string `json:"last_message_id"`
	}
	must(t, json.Unmarshal([]byte(node.MustRun("m", append([]string{"put", "--json"}, args...)...)), &result))
	return result.ID
}

// startOutside starts QMX, which is in no cluster, and reaches it through the gateway by the alias ANY.
func startOutside(t *testing.T, gateway *ferrytest.Node) *ferrytest.Node {
	x := ferrytest.NewNode(t, "QMX").Start()
	const link = "DEF QL(%[2]s) USAGE(XMITQ)\nDEF CHL(%[2]s.%[1]s) CHLTYPE(RCVR)\n" +
		"DEF CHL(%[1]s.%[2]s) CHLTYPE(SDR) XMITQ(%[2]s) CONNAME('%[3]s')\nSTA CHL(%[1]s.%[2]s)\n"
	x.MQSC(fmt.Sprintf(link, "QMX", gateway.Name, gateway.ConnName()) + "DEF QL(REPLIES)\nDEF QR(FAR) RNAME(Q) RQMNAME(ANY) XMITQ(" + gateway.Name + ")")
	gateway.MQSC(fmt.Sprintf(link, gateway.Name, "QMX", x.ConnName()) + "DEF QR(ANY) RNAME(' ') RQMNAME(' ')")
	return x
}
