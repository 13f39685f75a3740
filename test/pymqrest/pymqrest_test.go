//go:build interop

// Package pymqrest administers a queue manager with pymqrest, a Python client of IBM MQ's REST API.
package pymqrest

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

const python = "../../.tools/pymqrest/python/bin/python"

func TestMain(m *testing.M) { ferrytest.Main(m) }

func TestPymqrest(t *testing.T) {
	if _, err := os.Stat(python); err != nil {
		t.Fatalf("run `test/pymqrest/install $PWD/.tools/pymqrest` at the root of the checkout: %v", err)
	}
	node, partner := ferrytest.NewNode(t, "QM1").Start(), ferrytest.NewNode(t, "QM2").Start()
	partner.MQSC("DEFINE CHANNEL(QM1.QM2) CHLTYPE(RCVR)")
	cmd := exec.CommandContext(t.Context(), python, "-B", "admin_test.py", "--verbose")
	cmd.Env = append(cmd.Environ(), "FERRY_URL="+node.URL(), "NO_PROXY=127.0.0.1",
		fmt.Sprint("PARTNER_PORT=", partner.Port), fmt.Sprint("FREE_PORT=", ferrytest.FreePort(t)))
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatal(err)
	}
}
