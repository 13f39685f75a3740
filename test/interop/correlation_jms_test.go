//go:build interop

package interop

import "testing"

func TestJMSCorrelatesWithIBMsRESTCalls(t *testing.T) {
	t.Parallel()
	java := compileJava(t, "jakarta", "jms")
	run(t, java(t, "org.junit.runner.JUnitCore", "CorrelationTest"), startNode(t, "QM1"))
}
