package metrics

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/txn"
)

func (out samples) transactions(branches []txn.BranchStatus, decisions []txn.Decision) {
	var inDoubt int
	var oldestBranch, oldestDecision time.Duration
	for _, b := range branches {
		if xa.IsInDoubt(b.State) {
			inDoubt++
			oldestBranch = max(oldestBranch, time.Since(b.Since))
		}
	}
	for _, d := range decisions {
		oldestDecision = max(oldestDecision, time.Since(d.Since))
	}
	out.gauge("prepared_branches", float64(inDoubt), "Branches that wait for their transaction manager.")
	out.gauge("prepared_branch_oldest_age_seconds", oldestBranch.Seconds(), "Time that the oldest of those branches has waited.")
	out.gauge("unconfirmed_decisions", float64(len(decisions)), "Commits that some database has not confirmed yet.")
	out.gauge("unconfirmed_decision_oldest_age_seconds", oldestDecision.Seconds(), "Time that the oldest of those commits has waited.")
}
