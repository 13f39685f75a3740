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

// logsFor gives the directory for a test's logs.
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
func (w *world) report() {
	const before, after = 45 * time.Second, 15 * time.Second
	findings := w.verdict.all()
	for _, finding := range findings {
		w.t.Error(finding)
	}
	must(w.t, os.WriteFile(filepath.Join(w.logs, "faults.log"), []byte(w.history.between(time.Time{}, time.Now())), 0o600))
	if len(findings) > 0 {
		w.t.Logf("findings by kind: %v", w.verdict.found)
		w.t.Logf("faults around the first:\n%s", w.history.between(findings[0].at.Add(-before), findings[0].at.Add(after)))
		w.saveState()
		w.t.Logf("%s has all the faults, each node's log and stacks, and each member's status", w.logs)
	}
	for _, f := range w.flows {
		w.t.Log(f)
	}
	w.t.Logf("messages flowed again within %v of healing", w.slowestFlow.Round(time.Second/10))
	w.t.Logf("%d faults, %d acknowledged messages; %v", len(w.history.records), w.acknowledged(), w.verdict.tally)
}

// saveState writes what each member says of itself beside the logs.
func (w *world) saveState() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var asking sync.WaitGroup
	defer asking.Wait()
	now := time.Now().Format("150405")
	for _, m := range w.members {
		asking.Go(func() {
			status, noStatus := m.Status(ctx)
			diagnosis, noDiagnosis := m.Doctor(ctx, client.DoctorOptions{})
			state := map[string]any{"status": status, "doctor": diagnosis}
			if err := cmp.Or(noStatus, noDiagnosis); err != nil {
				state["error"] = err.Error()
			}
			text, err := json.MarshalIndent(state, "", " ")
			if err := cmp.Or(err, os.WriteFile(filepath.Join(w.logs, m.name+"."+now+".json"), text, 0o600)); err != nil {
				w.t.Error(err)
			}
		})
	}
}
