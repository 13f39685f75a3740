//go:build chaos && linux

package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

// logsFor returns the directory for a test's logs.
func logsFor(t *testing.T) string {
	if *logDir != "" {
		must(t, os.MkdirAll(*logDir, 0o700))
		return *logDir
	}
	dir, err := os.MkdirTemp("", "ferry-chaos")
	must(t, err)
	t.Cleanup(func() {
		if !t.Failed() {
			must(t, os.RemoveAll(dir))
		}
	})
	return dir
}

// report fails the test with whatever was wrong, and shows the faults around the first finding.
func (h *harness) report() {
	const before, after = 45 * time.Second, 15 * time.Second
	findings := h.checker.all()
	for _, finding := range findings {
		h.t.Error(finding)
	}
	must(h.t, os.WriteFile(filepath.Join(h.logs, "faults.log"), []byte(h.history.between(time.Time{}, time.Now())), 0o600))
	if len(findings) > 0 {
		h.t.Logf("findings by kind: %v", h.checker.found)
		h.t.Logf("faults around the first:\n%s", h.history.between(findings[0].at.Add(-before), findings[0].at.Add(after)))
		h.saveState()
		h.t.Logf("%s has all the faults, each node's log and stacks, and each member's status", h.logs)
	}
	for _, f := range h.flows {
		h.t.Log(f)
	}
	h.t.Logf("messages flowed again within %v of healing", h.slowestFlow.Round(time.Second/10))
	h.t.Logf("%d faults, %d acknowledged messages; %v", len(h.history.records), h.acknowledged(), h.checker.counts)
}

// saveState writes each member's status and diagnosis beside the logs.
func (h *harness) saveState() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var asking sync.WaitGroup
	defer asking.Wait()
	now := time.Now().Format("150405")
	for _, m := range h.members {
		asking.Go(func() {
			status, statusErr := m.Status(ctx)
			diagnosis, doctorErr := m.Doctor(ctx, client.DoctorOptions{})
			state := map[string]any{"status": status, "doctor": diagnosis}
			if err := cmp.Or(statusErr, doctorErr); err != nil {
				state["error"] = err.Error()
			}
			text, err := json.MarshalIndent(state, "", " ")
			if err := cmp.Or(err, os.WriteFile(filepath.Join(h.logs, m.name+"."+now+".json"), text, 0o600)); err != nil {
				h.t.Error(err)
			}
		})
	}
}
