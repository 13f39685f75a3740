package repository

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// This file tells how far each member has come with the shared records.

// SharedReport is what a queue manager has made of a set of shared records.
type SharedReport struct {
	Set      *SharedSet
	Declines bool
	// Problems describes each record that it has not been able to follow, with the cure. Status shows them.
	Problems []string
}

// In gossip, a member's report is its number of problems, or one of these.
const (
	reportPending  = -1
	reportDeclines = -2
)

// ReportShared tells the other members that this one has acted on a set.
func (r *Repository) ReportShared(report SharedReport) {
	if old := r.tracker.inputs.sharedReport.Swap(&report); old == nil || old.Set != report.Set || old.Declines != report.Declines || len(old.Problems) != len(report.Problems) {
		r.tracker.refresh()
	}
}

// readShared fills in the set, and what gossip says of it.
func (s *snapshot) readShared(in *inputs) {
	s.shared = in.shared.Load()
	s.self.Shared = s.shared.digest
	switch report := in.sharedReport.Load(); {
	case report == nil || s.shared.Empty():
	case report.Declines:
		s.self.SharedReport = reportDeclines
	case report.Set != s.shared:
		s.self.SharedReport = reportPending
	default:
		s.self.SharedReport = len(report.Problems)
	}
}

// SharedState says how far a member has come with the shared records.
type SharedState string

const (
	SharedCurrent  SharedState = "current"  // It has the same set as the asker, and has acted on it.
	SharedBehind   SharedState = "behind"   // Its set differs, or it has yet to act.
	SharedDeclines SharedState = "declines" // It makes no instances.
	SharedOlder    SharedState = "older"    // Its release knows no shared records.
	SharedDown     SharedState = "down"
)

type SharedProgress struct {
	Name     string
	State    SharedState
	Problems int
}

// SharedProgress describes every known member, this one too, in order of name. It answers from memory.
func (r *Repository) SharedProgress() []SharedProgress {
	snap, excluded := r.tracker.current(), r.view.exclusions()
	// The measure is the set of the full repository that has come furthest.
	latest := snap.self.Shared
	if i := slices.IndexFunc(snap.replicaPeers, func(p peer) bool { return !p.State.Standby && p.State.Shared != "" }); i >= 0 && snap.replica == nil {
		latest = snap.replicaPeers[i].State.Shared
	}
	all := []SharedProgress{progressOf(snap.self, latest)}
	for qmid, p := range snap.peers {
		if p.Up && !excluded.wasRemoved(qmid) {
			all = append(all, progressOf(p.State, latest))
		}
	}
	for qmid, l := range r.view.knownMembers() {
		if !snap.peers[qmid].Up {
			all = append(all, SharedProgress{Name: l.Name, State: SharedDown})
		}
	}
	slices.SortFunc(all, func(a, b SharedProgress) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func progressOf(member gossipState, latest string) SharedProgress {
	progress := SharedProgress{Name: member.Name, State: SharedCurrent, Problems: max(0, member.SharedReport)}
	switch {
	case member.Shared == "":
		progress.State = SharedOlder
	case member.SharedReport == reportDeclines:
		progress.State = SharedDeclines
	case member.Shared != latest || member.SharedReport == reportPending:
		progress.State = SharedBehind
	}
	return progress
}

// sharedWarnings gives this member's problems, and on a full repository the members that need an upgrade.
func (r *Repository) sharedWarnings(snap *snapshot) warnings {
	const shown = 20
	w := warnings{r.shared.lastError.String()}
	if report := r.tracker.inputs.sharedReport.Load(); report != nil {
		w = append(w, report.Problems[:min(len(report.Problems), shown)]...)
		if more := len(report.Problems) - shown; more > 0 {
			w.add("%d more shared definitions have problems here: see DISPLAY SHARED(*) WHERE(PROBLEM NE ' ')", more)
		}
	}
	if snap.replica != nil && !snap.shared.Empty() {
		for _, member := range r.SharedProgress() {
			if member.State == SharedOlder {
				w.add("%s runs a release without shared definitions, and so has no instances of them: upgrade it", member.Name)
			}
		}
	}
	return w
}

// sharedCallsAtOnce bounds the connections that AwaitShared has open.
const sharedCallsAtOnce = 32

// AwaitShared has the live members fetch this full repository's set, or this partial repository fetch a full one's. It returns
// once they have acted on it, or have failed to in time. A member that it misses learns of the set by gossip.
func (r *Repository) AwaitShared(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, r.settings.RequestTimeout)
	defer cancel()
	snap := r.tracker.current()
	if snap.replica == nil {
		if i := slices.IndexFunc(snap.replicaPeers, func(p peer) bool { return !p.State.Standby }); i >= 0 {
			_ = r.shared.takeNotice(ctx, snap, snap.replicaPeers[i].Member) // The keeper's loop reports a failure that lasts.
		}
		return
	}
	var calls errgroup.Group
	calls.SetLimit(sharedCallsAtOnce)
	for _, p := range snap.peers {
		if p.Up && p.State.Shared != "" {
			calls.Go(func() error {
				_, err := r.client.call(ctx, p.Address, r.client.fromSelf(request{Hello: true, Process: r.client.self, SharedNotice: true}))
				return err
			})
		}
	}
	r.shared.awaitReport(ctx)
	_ = calls.Wait() // Status shows who is behind.
}

// takeNotice serves another member's AwaitShared.
func (k *sharedKeeper) takeNotice(ctx context.Context, snap *snapshot, from string) error {
	if k.config.standby || !snap.joined() || !snap.peers[from].Up {
		return nil
	}
	_, err := k.fetch(ctx, snap.peers[from])
	k.awaitReport(ctx)
	return err
}

func (k *sharedKeeper) awaitReport(ctx context.Context) {
	k.tracker.waitAtMost(ctx, k.settings.RequestTimeout/2, func(snap *snapshot) bool { return snap.self.SharedReport != reportPending })
}
