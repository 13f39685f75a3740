//go:build faults && linux

package faults

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

const mib = 1 << 20

// procNumber reads a line of one of the node's files in /proc.
func procNumber(t *testing.T, n *ferrytest.Node, file, name string) (value int64) {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.PID(), file))
	must(t, err)
	_, rest, _ := strings.Cut(string(text), name+":")
	_, err = fmt.Sscan(rest, &value)
	must(t, err)
	return value
}

// wantBounded runs work, and fails the test if the node's memory grows by more than a limit meanwhile, or if a put
// to another queue has to wait long. That wait's limit allows for a busy machine.
func wantBounded(t *testing.T, n *ferrytest.Node, work func()) {
	t.Helper()
	const growthLimit, pauseLimit = 64 * mib, 3 * time.Second
	n.MQSC("DEFINE QLOCAL(BYSTANDER) MAXDEPTH(999999) REPLACE")
	const resetPeak = "5"
	must(t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", n.PID()), []byte(resetPeak), 0))
	before, c := procNumber(t, n, "status", "VmRSS")<<10, n.Client()

	var longest time.Duration
	var bystander sync.WaitGroup
	over := make(chan struct{})
	bystander.Go(func() {
		for {
			began := time.Now()
			if _, err := c.Put(t.Context(), "BYSTANDER", client.PutOptions{}, client.Message{}); err != nil {
				t.Error(err)
			}
			longest = max(longest, time.Since(began))
			select {
			case <-over:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	func() {
		defer bystander.Wait()
		defer close(over)
		work()
	}()
	peak := procNumber(t, n, "status", "VmHWM") << 10
	t.Logf("memory went from %d to %d MiB, and the longest put took %v", before/mib, peak/mib, longest)
	if peak-before > growthLimit || longest > pauseLimit {
		t.Errorf("memory may grow by %d MiB, and a put may take %v", growthLimit/mib, pauseLimit)
	}
}
