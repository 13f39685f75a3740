package repository

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"sync"
	"time"
)

// A full repository's rules hold for the whole cluster. It gossips a digest of the blocks that they make, and each member
// fetches the list from it when the digest changes. A member keeps the list while that full repository is down.

// blockReport is the members that one full repository's own rules block, in order of QMID.
type blockReport struct {
	Digest string  `json:"digest,omitempty"` // blank if there are none
	Blocks []Block `json:"blocks,omitempty"`
}

// makeReport judges the members of the replica, and whoever else has called.
func (s *snapshot) makeReport() *blockReport {
	report := &blockReport{}
	if s.admissions.gate == nil {
		return report
	}
	qmids := slices.Collect(maps.Keys(s.admissions.Sightings))
	for _, l := range membersOf(s.replica) {
		qmids = append(qmids, l.QMID)
	}
	slices.Sort(qmids)
	for _, qmid := range slices.Compact(qmids) {
		if block := s.admissions.ownBlock(qmid); block != nil {
			// The address from which it has called another full repository counts until it calls this one, or else a member
			// could stay in the cluster by never calling.
			block.Unchecked = block.Unchecked && s.admissions.Sightings[qmid].Source != fromFull
			report.Blocks = append(report.Blocks, *block)
		}
	}
	if len(report.Blocks) > 0 {
		sum := sha256.Sum256(encode(report.Blocks))
		report.Digest = hex.EncodeToString(sum[:4])
	}
	return report
}

// after returns the report to keep. A member that the full repository has yet to check stays as it was in the last one,
// so that neither a restart nor a failover of that full repository blocks anybody, or lets anybody in.
func (r blockReport) after(last blockReport) blockReport {
	kept := blockReport{Digest: r.Digest}
	for _, block := range r.Blocks {
		if !block.Unchecked {
			kept.Blocks = append(kept.Blocks, block)
		} else if earlier := findBlock(last.Blocks, block.QMID, ""); earlier != nil {
			kept.Blocks = append(kept.Blocks, *earlier)
		}
	}
	return kept
}

// reportLoop keeps the reports of the other full repositories up to date.
type reportLoop struct {
	*env
	view     *view
	client   *client
	admitter *admitter
	backoff  backoff
}

func (l *reportLoop) step(snap *snapshot) time.Duration {
	excluded := l.view.exclusions()
	if len(snap.admissions.Reports) > 0 {
		known := l.view.allMembers()
		knowsFulls := snap.established || snap.replica == nil && l.view.position() != position{}
		l.admitter.dropReports(func(qmid string) bool {
			demoted := knowsFulls && !known[qmid].Full && snap.awaited[qmid] == "" && !hasReplica(snap.peers[qmid])
			return demoted || excluded.wasRemoved(qmid)
		})
	}
	var outdated []peer
	var conditions []any
	for _, qmid := range slices.Sorted(maps.Keys(snap.peers)) {
		if p := snap.peers[qmid]; snap.lacksReportOf(qmid) && !excluded.wasRemoved(qmid) {
			outdated, conditions = append(outdated, p), append(conditions, p.Run, p.State.Blocks)
		}
	}
	if wait := l.backoff.remaining(conditions...); len(outdated) == 0 {
		return idle
	} else if wait > 0 {
		return wait
	}
	var calls sync.WaitGroup
	for _, p := range outdated {
		calls.Go(func() { l.fetch(p) })
	}
	calls.Wait()
	return l.backoff.attempted(l.settings.RetryInterval)
}

func (s *snapshot) lacksReportOf(qmid string) bool {
	p := s.peers[qmid]
	return hasReplica(p) && p.State.Blocks != s.admissions.Reports[qmid].Digest
}

// announceReport returns when the live members have this full repository's report, or have had the time to fetch it.
func (t *tracker) announceReport(ctx context.Context) {
	if snap := t.current(); snap.report != nil && snap.gossipPool != nil {
		at := snap.self.ReplicaAt
		snap.gossipPool.Push(ctx, &notice{At: at, From: at.Index, Reporter: snap.qmid})
	}
}

func hasReplica(p peer) bool { return p.Up && p.State.ReplicaAt != position{} }

func (l *reportLoop) fetch(full peer) {
	answer, err := l.client.call(l.tasks.Context(), full.Address, l.client.fromSelf(request{Hello: true, Process: l.client.self, Report: true}))
	if answer.Report == nil && full.State.Blocks == "" { // It has gone back to a version that makes no report.
		answer.Report = &blockReport{}
	}
	if err != nil || answer.Hello.QMID != full.Member || answer.Report == nil {
		return
	}
	l.admitter.update(func(facts *admissionFacts) bool {
		facts.Reports = with(facts.Reports, full.Member, answer.Report.after(facts.Reports[full.Member]))
		if answer.Report.Digest == "" {
			delete(facts.Reports, full.Member)
		}
		return true
	})
}

func (a *admitter) dropReports(unwanted func(qmid string) bool) {
	a.update(func(facts *admissionFacts) bool {
		before := len(facts.Reports)
		facts.Reports = maps.Clone(facts.Reports)
		maps.DeleteFunc(facts.Reports, func(qmid string, _ blockReport) bool { return unwanted(qmid) })
		return len(facts.Reports) < before
	})
}
