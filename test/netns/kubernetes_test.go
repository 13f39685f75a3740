//go:build netns && linux

package netns_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func startPods(t *testing.T, order string) (pods []*pod, nodes []*ferrytest.Node) {
	pods = newPods(t)
	for _, digit := range order {
		pods[digit-'1'].start()
	}
	for _, p := range pods {
		nodes = append(nodes, p.Node)
	}
	await(t, nodes, "DISPLAY QCLUSTER(ORDERS)", "QUEUE(ORDERS)", 3)
	await(t, nodes, "DISPLAY CLUSQMGR(*) LIVENESS", "LIVENESS(UP)", 3)
	return pods, nodes
}

func TestOneSeedNameWithAnAddressForEachMemberMakesOneCluster(t *testing.T) {
	for _, order := range []string{"231", "321"} {
		t.Run(order, func(t *testing.T) {
			_, nodes := startPods(t, order)
			nodes[0].MustRun(strings.Repeat("order\n", 99), "put", "ORDERS")
			await(t, nodes, "DISPLAY QLOCAL(ORDERS) CURDEPTH", "CURDEPTH(33)", 1)
		})
	}
}

func TestTheStatefulSetDrainsEachPodInARollingUpdate(t *testing.T) {
	pods, nodes := startPods(t, "123")
	nodes[0].MustRun(ferrytest.Numbered(0, 90), "put", "ORDERS")
	for _, p := range slices.Backward(pods) {
		p.stop()
		if p != pods[0] {
			p.start()
			await(t, nodes, "DISPLAY CLUSQMGR(*) SUSPEND", "SUSPEND(NO)", 3)
			await(t, nodes, "DISPLAY CLUSQMGR(*) LIVENESS", "LIVENESS(UP)", 3)
		}
	}
	got := strings.Fields(nodes[1].MustRun("", "get", "ORDERS") + nodes[2].MustRun("", "get", "ORDERS"))
	if want := strings.Fields(ferrytest.Numbered(0, 90)); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("with the first pod stopped, the others have %q", got)
	}

	pods[0].start()
	pods[0].MustRun("", "suspend")
	pods[0].stop()
	pods[0].start()
	pods[0].Expect("DISPLAY CLUSQMGR(QM0) SUSPEND", "mqsc", 0, "SUSPEND(YES)")
}
