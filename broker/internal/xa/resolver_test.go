package xa

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/mq/txn"
)

func TestADecisionIsKeptUntilEveryDatabaseHasStayedFinished(t *testing.T) {
	t.Parallel()
	decided := newDecision(txn.Decision{Unit: "u", Awaited: []string{"a", "b"}})
	c := &Coordinator{open: map[string]bool{"open": true}, decisions: map[string]*decision{"u": decided}}
	for i, step := range []struct {
		at                 time.Duration // Since the decision.
		database, prepared string
		want               string // The commits, the undecided units, and the number of finished decisions.
	}{
		{-time.Second, "a", "", "[] [] 0"}, // A listing from before the decision proves nothing.
		{minPollGap, "a", "u", "[] [] 0"},  // The application gets time to commit.
		{time.Second, "a", "u open stray", "[u] [stray] 0"},
		{time.Second, "other", "u", "[] [] 0"},
		{2 * time.Second, "a", "", "[] [] 0"},
		{2 * time.Second, "b", "", "[] [] 0"},
		{2*time.Second + settleTime, "a", "", "[] [] 0"},
		{20 * time.Second, "a", "u", "[u] [] 0"}, // The database has crashed, and lost the commit.
		{20 * time.Second, "b", "", "[] [] 0"},
		{21 * time.Second, "a", "", "[] [] 0"},
		{20*time.Second + settleTime, "a", "", "[] [] 0"},
		{21*time.Second + settleTime, "a", "", "[] [] 1"},
	} {
		prepared := make(map[string]bool)
		for unit := range strings.FieldsSeq(step.prepared) {
			prepared[unit] = true
		}
		commits, undecided, finished := c.classify(&database{Database: Database{Name: step.database}}, prepared, decided.known.Add(step.at))
		if got := fmt.Sprint(commits, undecided, len(finished)); got != step.want {
			t.Errorf("step %d gives %s, want %s", i, got, step.want)
		}
	}
}
