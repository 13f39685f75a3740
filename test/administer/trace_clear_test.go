//go:build administer

package administer

import (
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestTraceNamesWhoCleared(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	n := ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	n.Configure(ca.HCL + "queue \"Q\" {}")
	id := tracePut(t, n.Start(), "Q")
	n.MQSC("CLEAR QL(Q)")
	n.Expect("", "trace "+id, 0, "taken off Q by CLEAR QLOCAL for user admin at 127.0.0.1(")
}
