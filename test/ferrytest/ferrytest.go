// Package ferrytest runs real ferry processes for tests. A package that uses it calls Main from its TestMain.
//
//   - binary.go builds the ferry command once for all packages, and variant.go builds one from edited source.
//   - node.go starts and stops one process, on ports from ports.go. pause.go freezes it.
//   - commands.go runs client commands against a node, mqsc.go sends it scripts, and amqp.go connects to its AMQP port.
//   - cluster.go starts a cluster, and group.go a replicated queue manager.
//   - secure.go gives nodes TLS and users.
package ferrytest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/testwait"
)

// DeadLetterQueue is a new queue manager's DEADQ.
const DeadLetterQueue = "SYSTEM.DEAD.LETTER.QUEUE"

// Main builds the ferry command, with the race detector if the test has it, and runs the tests. Call it from TestMain.
// If FERRY_BINARY names a command, such as a release's, the tests run that instead.
func Main(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func runTests(m *testing.M) (exitCode int, err error) {
	testwait.RaiseParallel()
	dir, err := os.MkdirTemp("", "ferrytest")
	if err != nil {
		return 1, err
	}
	defer os.RemoveAll(dir)
	if err := prepareBinary(dir); err != nil {
		return 1, err
	}
	return m.Run(), nil
}

// Must fails the test if there is an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Numbered returns a line for each number in [from, to). As the input of `ferry put`, each line is one message.
func Numbered(from, to int) string {
	var lines strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintln(&lines, i)
	}
	return lines.String()
}
