package replication

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestAnAppendLosesWhatIsAppliedAndCommitsOnlyWhatItMatches(t *testing.T) {
	t.Parallel()
	// Each append has records 6 to 8, and the leader has committed 20.
	for applied, want := range map[uint64]struct {
		previous uint64
		entries  int
	}{4: {5, 3}, 5: {0, 3}, 7: {0, 1}, 9: {0, 0}} {
		request := &raft.AppendEntriesRequest{PrevLogEntry: 5, Entries: []*raft.Log{{Index: 6}, {Index: 7}, {Index: 8}}, LeaderCommitIndex: 20}
		trimAppend(request, applied)
		if request.PrevLogEntry != want.previous || len(request.Entries) != want.entries || request.LeaderCommitIndex != 8 {
			t.Errorf("with %d applied: got %+v", applied, request)
		}
	}
}
