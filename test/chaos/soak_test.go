//go:build chaos && linux

package chaos

import (
	"io"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/test/ferrytest"
)

// gauges lists the metrics that may not grow. Each may rise by a quarter, plus the amount given here.
var gauges = map[string]float64{"process_resident_memory_bytes": 8 << 20, "go_goroutines": 10, "process_open_fds": 10, "ferry_journal_disk_bytes": 32 << 20}

// TestSoak keeps every process running under a steady load and mild faults, and compares the last third with the second.
// A replicated member's instances count together, since the active one holds more and the lead can move.
func TestSoak(t *testing.T) {
	h, samples := newHarness(t, ferrytest.Binary()), map[[2]string][]float64{}
	h.startClients(500)
	injected := make(chan struct{})
	go func() {
		defer close(injected)
		h.injectFaults(plan{seed: chosenSeed(t), kinds: "partition,packet-loss,suspend,drain,definition", until: time.Now().Add(*soakFor), gap: 5 * time.Second})
	}()
	for end := time.Now().Add(*soakFor); time.Now().Before(end) && wake.Sleep(h.checker, *soakFor/180); {
		for _, m := range h.members {
			for name, value := range m.gauges() {
				samples[[2]string{m.name, name}] = append(samples[[2]string{m.name, name}], value)
			}
		}
	}
	<-injected
	h.finishAndAudit(time.Minute)
	h.report()
	for name, slack := range gauges {
		var before, after float64
		for _, m := range h.members {
			series := samples[[2]string{m.name, name}]
			if len(series) < 90 {
				t.Fatalf("%s has given %s only %d times", m.name, name, len(series))
			}
			second, third := median(series[len(series)/3:2*len(series)/3]), median(series[2*len(series)/3:])
			before, after = before+second, after+third
			if third > 1.25*second+slack {
				t.Errorf("%s of %s has grown from %.0f to %.0f", name, m.name, second, third)
			}
		}
		t.Logf("%s, over all nodes: %.0f, and then %.0f", name, before, after)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// gauges returns the sums over a member's instances, or nothing if one does not answer.
func (m *member) gauges() map[string]float64 {
	sums := map[string]float64{}
	for _, n := range m.nodes {
		values := n.gauges()
		if values == nil {
			return nil
		}
		for name, value := range values {
			sums[name] += value
		}
	}
	return sums
}

// gauges returns nil for a node that does not answer.
func (n *node) gauges() map[string]float64 {
	response, err := n.get("/metrics", 3*time.Second)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	values := map[string]float64{}
	for name := range gauges {
		if found := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(text); found != nil {
			values[name], _ = strconv.ParseFloat(string(found[1]), 64)
		}
	}
	return values
}
