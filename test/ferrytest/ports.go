package ferrytest

import (
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/test/testport"
)

// FreePort returns a loopback port that the kernel chose, and reserves it until the test ends. The reservation holds
// only in the test's own network namespace.
func FreePort(tb testing.TB) int {
	tb.Helper()
	port, release, err := testport.Reserve()
	Must(tb, err)
	tb.Cleanup(release)
	return port
}

// Loopback returns the address of a port on 127.0.0.1.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// ConnName returns the address of a port on 127.0.0.1, as MQSC writes it.
func ConnName(port int) string { return fmt.Sprintf("127.0.0.1(%d)", port) }
