//go:build chaos && linux

// Package chaos injects faults into a cluster of real processes, each on a host and a disk of its own, and checks what its
// clients were told. It needs root: see the Makefile, and docs/guarantees.md.
//
//   - harness, node and disk build the cluster.
//   - clients, consumer, amqp_client and amqp_consumer put and get the messages that content makes.
//   - plan schedules the faults in faults, operator_faults and repository_faults, and history records them.
//   - flow tracks each message, deadletters checks those that were not delivered, and finish ends a run.
//   - findings collects the violations, and report prints them. checker tests the checks themselves.
package chaos

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/ferrytest"
)

var (
	seed     = flag.Uint64("seed", 0, "chooses the faults (default a random one)")
	faults   = flag.Int("faults", 100, "the least number of faults")
	messages = flag.Int64("messages", 0, "the least number of acknowledged messages")
	kinds    = flag.String("kinds", "", "the kinds of fault, with commas between (default all)")
	useTLS   = flag.Bool("tls", false, "use TLS on every port")
	soakFor  = flag.Duration("soak", 30*time.Minute, "how long TestSoak runs")
	logDir   = flag.String("logs", "", "a `directory` for the logs (default a temporary one, which is kept if the test fails)")
	rate     = flag.Int("rate", 1500, "the most messages a second from each producer")
	goOn     = flag.Bool("go-on", false, "go on after a finding, to see what else is found")
)

// TestMain runs the tests in network and mount namespaces of their own, so that nothing reaches or outlasts them.
func TestMain(m *testing.M) {
	const isolated = "FERRY_CHAOS_ISOLATED"
	if os.Getenv(isolated) != "" {
		ferrytest.Main(m)
	}
	inner := exec.Command(os.Args[0], os.Args[1:]...)
	inner.Env, inner.Stdout, inner.Stderr = append(os.Environ(), isolated+"=1"), os.Stdout, os.Stderr
	inner.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := inner.Run(); errors.As(err, new(*exec.ExitError)) {
		os.Exit(1)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "cannot make namespaces; run this test as root:", err)
		os.Exit(1)
	}
}

var must = ferrytest.Must

func chosenSeed(t *testing.T) uint64 {
	if *seed == 0 {
		*seed = rand.Uint64N(1_000_000) + 1
	}
	t.Logf("seed %d", *seed)
	return *seed
}

func TestChaos(t *testing.T) {
	h := newHarness(t, ferrytest.Binary())
	h.startClients(*rate)
	h.injectFaults(plan{seed: chosenSeed(t), kinds: *kinds, faults: *faults, messages: *messages})
	h.finishAndAudit(time.Minute)
	h.report()
}
