//go:build service

package service

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// BenchmarkScript runs a script of 3,000 local queues and one of 3,000 cluster queues, each on the partial repository of a
// new cluster with two full ones. The target for the ratio is at most 2.
func BenchmarkScript(b *testing.B) {
	define := func(attributes string) time.Duration {
		nodes := ferrytest.StartCluster(b, 3, 2, "")
		var script strings.Builder
		for i := range 3000 {
			fmt.Fprintf(&script, "DEFINE QLOCAL(Q%d) %s\n", i, attributes)
		}
		began := time.Now()
		nodes[2].MustRun(script.String(), "mqsc")
		took := time.Since(began)
		for _, n := range nodes {
			n.Kill()
		}
		return took
	}
	var local, clustered time.Duration
	for b.Loop() {
		local += define("")
		clustered += define("CLUSTER(C)")
	}
	b.ReportMetric(local.Seconds()/float64(b.N), "s/local")
	b.ReportMetric(clustered.Seconds()/float64(b.N), "s/cluster")
	b.ReportMetric(clustered.Seconds()/local.Seconds(), "ratio")
}
