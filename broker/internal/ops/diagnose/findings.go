package diagnose

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/client"
)

// mergeRepeated lists once each finding that several members report.
func mergeRepeated(findings []client.Finding) []client.Finding {
	merged, places := []client.Finding{}, make(map[string]int)
	for _, finding := range findings {
		if at, repeated := places[finding.Text]; repeated {
			merged[at].QMgrs = slices.Compact(slices.Sorted(slices.Values(append(merged[at].QMgrs, finding.QMgrs...))))
		} else {
			places[finding.Text] = len(merged)
			merged = append(merged, finding)
		}
	}
	return merged
}

// kindsByUrgency begins with what endangers or refuses messages, goes on to what holds them up, and ends with what can wait.
var kindsByUrgency = []string{
	"disk", "replication", "queue", "doubt", "channel", "backlog", "transaction", "database",
	"cluster", "topics", "consumers", "dead_letters", "security", "member",
}

// byUrgency sorts the findings. Members that cannot be examined come first, since they explain much of the rest.
func byUrgency(findings []client.Finding) []client.Finding {
	rank := func(f client.Finding) int {
		// A member reports its own suspension, and only another can report that it does not answer.
		if f.Kind == "member" && !slices.Contains(f.QMgrs, f.Subject) {
			return 0
		}
		return 2 + slices.Index(kindsByUrgency, f.Kind) // A later release's kind comes second.
	}
	slices.SortStableFunc(findings, func(a, b client.Finding) int { return cmp.Compare(rank(a), rank(b)) })
	return findings
}
