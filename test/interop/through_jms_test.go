//go:build interop

package interop

import (
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestJMSThroughAMemberWithNoInstance(t *testing.T) {
	t.Parallel()
	java := compileJava(t, "jakarta", "jms")
	nodes := ferrytest.StartCluster(t, 3, 3, "")
	for _, queue := range []string{"NOWAIT", "PULL", "TRANSACTED", "BROWSED"} {
		for i, prefix := range []string{"a", "b"} {
			nodes[i].MQSC("DEFINE QLOCAL(" + queue + ") CLUSTER(C) DEFBIND(NOTFIXED)")
			for _, body := range []string{prefix + "1", prefix + "2"} {
				m := client.Text(body)
				m.CorrelationText = body
				_, err := nodes[i].Client().Put(t.Context(), queue, client.PutOptions{QMgr: nodes[i].Name}, m)
				must(t, err)
			}
		}
		for _, n := range nodes {
			n.AwaitMQSC("DISPLAY QCLUSTER("+queue+")", "CLUSQMGR(QM1)", "CLUSQMGR(QM2)")
		}
	}
	run(t, java(t, "-Dhost="+nodes[0].AMQPURL(), "org.junit.runner.JUnitCore", "ThroughTest"), nodes[2])
}
