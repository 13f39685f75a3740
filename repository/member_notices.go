package repository

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/raftfsm"
)

// notice says that the directory moved from one index to a position. Names, unless empty, are all that changed.
type notice struct {
	At    position `json:"at"`
	From  uint64   `json:"from"`
	Names []string `json:"names,omitempty"`
	// Reporter, if set, is the QMID of a full repository whose rules have changed. The directory has then not moved.
	Reporter string `json:"reporter,omitempty"`
	// Owner, if set, is the QMID of a member whose records are served at Version before their commit. At has then not moved.
	Owner   string          `json:"owner,omitempty"`
	Version raftfsm.Version `json:"version,omitzero"`
}

// noticeOf returns nil for a command that changed nothing.
func noticeOf(group raftfsm.Group, outcome raftfsm.Outcome) *notice {
	if outcome.Index == outcome.From {
		return nil
	}
	return &notice{At: position{group, outcome.Index}, From: outcome.From, Names: outcome.Names}
}

// noticeSender makes a change known before the command that made it returns. The full repositories pass it to their
// watchers, so only they are called, and the live members that none of them covers: those of an earlier release, and
// those that are between two streams.
type noticeSender struct {
	*env
	tracker *tracker
	client  *client
	watches *watchServer
	told    position // the last that step has pushed
}

// broadcast returns when this member and the live others have acted on a notice. A nil notice is not sent.
func (n *noticeSender) broadcast(change *notice) {
	if change == nil {
		return
	}
	ctx, snap := n.tasks.Context(), n.tracker.current()
	if snap.gossipPool == nil {
		n.tracker.receiveNotice(ctx, *change)
		return
	}
	var calls sync.WaitGroup
	push := func(wanted func(peer) bool) {
		peers := slices.DeleteFunc(slices.Clone(n.tracker.current().processes), func(p peer) bool { return !wanted(p) })
		calls.Go(func() { snap.gossipPool.PushTo(ctx, peers, change) })
	}
	push(func(p peer) bool { return !p.State.Watches })
	covered := n.settle(ctx, snap, *change)
	push(func(p peer) bool { return p.State.Watches && !covered[p.Run] })
	if !covered[snap.gossipPool.Run()] {
		n.tracker.receiveNotice(ctx, *change)
	}
	calls.Wait()
}

// settle has each full repository that serves watchers settle a change, and returns the runs that need no notice.
func (n *noticeSender) settle(ctx context.Context, snap *snapshot, change notice) map[string]bool {
	fulls := snap.watchablePeers()
	runs := make([][]string, len(fulls)+1)
	var calls sync.WaitGroup
	for i, full := range fulls {
		calls.Go(func() {
			// A notice would do no more for one that fails. Its watchers are sent theirs.
			answer, _ := n.client.call(ctx, full.Address, n.client.fromSelf(request{Settle: &change}))
			runs[i] = append(answer.Covered, full.Run)
		})
	}
	if snap.replica != nil {
		runs[len(fulls)] = append(n.watches.settle(ctx, change), snap.gossipPool.Run())
	}
	calls.Wait()
	covered := map[string]bool{}
	for _, run := range slices.Concat(runs...) {
		covered[run] = true
	}
	return covered
}

// receiveNotice returns when this member's answers reflect a notice, or when it is clear that they cannot yet.
func (t *tracker) receiveNotice(ctx context.Context, change notice) {
	t.view.applyNotice(change)
	t.changed.Notify()
	t.waitAtMost(ctx, t.settings.RequestTimeout/2, func(snap *snapshot) bool {
		switch {
		case change.Reporter != "":
			return !snap.lacksReportOf(change.Reporter)
		case snap.ban != nil || snap.newest.Group != change.At.Group:
			return true
		case snap.replica != nil:
			return snap.self.ReplicaAt.covers(change.At) || snap.raft.Leader == ""
		}
		return t.view.allCheckedAt(change.At)
	})
}

// step pushes the leader's index to the other full repositories, by which one whose replica is stuck finds that out.
// It does so before the owner of a change stops waiting for that one, which would otherwise deny a new name.
func (n *noticeSender) step(snap *snapshot) time.Duration {
	if !snap.raft.Leading() || snap.self.ReplicaAt == n.told || !wake.Sleep(n.tasks.Context(), min(n.settings.ProbeInterval, n.settings.RequestTimeout/3)) {
		return idle
	}
	if snap = n.tracker.current(); snap.gossipPool != nil {
		n.told = snap.self.ReplicaAt
		snap.gossipPool.PushTo(n.tasks.Context(), snap.replicaPeers, nil)
	}
	return 0
}

// gossipsIndex reports that a new index of the replica must spread by gossip, which costs every member some work. Only a
// member of an earlier release needs that, and a full repository that cannot rely on a leader to bring it up to date.
func (s *snapshot) gossipsIndex() bool {
	return !s.self.Authoritative || slices.ContainsFunc(s.processes, func(p peer) bool {
		return p.Up && (!p.State.Watches || p.State.Voter != "" && !p.State.Authoritative)
	})
}

// gossipSelf gives the pool this member's state.
func (s *snapshot) gossipSelf(old *snapshot) error {
	before := old.self
	before.ReplicaAt.Index = s.self.ReplicaAt.Index
	if before == s.self && s.gossipPool == old.gossipPool && !s.gossipsIndex() {
		return s.gossipPool.SetQuietly(s.self)
	}
	return s.gossipPool.Set(s.self)
}
