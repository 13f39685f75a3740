package repository

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/raftfsm"
)

var errClosed = errors.New("the repository is closed")

// inputs are the facts that other parts contribute to a snapshot. Each has one writer, which then calls refresh.
type inputs struct {
	declared     atomic.Pointer[ownRecords]   // from Declare and Refresh
	gossipPool   atomic.Pointer[gossipPool]   // from the gossipLoop
	pending      atomic.Bool                  // from the publisher: this member has changes that no group can take
	raftNode     atomic.Pointer[raftfsm.Node] // from raftStores
	admissions   atomic.Pointer[admissions]   // from the admitter
	overlay      atomic.Pointer[overlay]      // from the overlayStore
	shared       atomic.Pointer[SharedSet]    // from the sharedKeeper
	sharedReport atomic.Pointer[SharedReport] // from ReportShared
	// rejoinPeriods, from raftStores, is positive while the running members get time to find a replacement group.
	rejoinPeriods atomic.Int32
	// staleNode, from the server, is a node whose stores have proved to be an old copy.
	staleNode atomic.Pointer[raftfsm.Node]
}

// tracker collects the declaration, gossip and Raft into a new snapshot whenever one of them changes. It also runs the
// loops, which it wakes for each snapshot, and calls the queue manager's callbacks.
type tracker struct {
	*env
	ownState *ownStateStore
	seeds    *seedTable
	view     *view
	// broadcast is that of the noticeSender, which is built from the tracker.
	broadcast func(*notice)

	inputs     inputs
	refreshing sync.Mutex
	latest     atomic.Pointer[snapshot]
	// changed is notified for each snapshot, and by any part that changes something else that a waiter reads.
	changed wake.Broadcast

	// These are the events that the queue manager has yet to be told of.
	eventsMu       sync.Mutex
	answersChanged bool
	cameUp         []string // QMIDs
}

func newTracker(env *env, ownState *ownStateStore, seeds *seedTable, view *view, facts admissionFacts) *tracker {
	t := &tracker{env: env, ownState: ownState, seeds: seeds, view: view}
	facts.gate = env.config.Gate
	t.inputs.admissions.Store(newAdmissions(env.config, facts))
	t.inputs.shared.Store(new(SharedSet).with(env.config.StoredShared))
	t.latest.Store(&snapshot{})
	t.refresh()
	return t
}

func (t *tracker) current() *snapshot { return t.latest.Load() }

// refresh makes a new snapshot, and wakes the loops. Call it after changing anything that a snapshot holds.
func (t *tracker) refresh() {
	t.refreshing.Lock()
	defer t.refreshing.Unlock()
	old := t.current()
	snap := t.collect(old)
	// The pool and the view are updated first, because whoever sees the new snapshot may rely on both.
	if snap.gossipPool != nil {
		if err := snap.gossipSelf(old); err != nil {
			t.log.Error("cannot gossip this member's state", "error", err)
		}
	}
	answersChanged := t.view.setSnapshot(snap)
	t.latest.Store(snap)
	t.notify(answersChanged, t.logEvents(old, snap)...)
}

func (t *tracker) notify(answersChanged bool, cameUp ...string) {
	t.eventsMu.Lock()
	t.answersChanged = t.answersChanged || answersChanged
	t.cameUp = append(t.cameUp, cameUp...)
	t.eventsMu.Unlock()
	t.changed.Notify()
}

func (t *tracker) collect(old *snapshot) *snapshot {
	in := &t.inputs
	snap := &snapshot{qmid: t.config.QMID, declared: in.declared.Load(), ban: t.ownState.read().Ban}
	snap.gossipPool, snap.raftNode, snap.admissions = in.gossipPool.Load(), in.raftNode.Load(), in.admissions.Load()
	snap.seedsTried = t.seeds.allTried(snap)
	snap.seedsTriedOnce = snap.seedsTried || old.seedsTriedOnce
	snap.self = gossipState{Name: t.config.Name, Watches: true, Standby: t.config.standby, Pending: in.pending.Load()}
	if snap.declared != nil {
		snap.self.Suspended, snap.self.Draining = snap.declared.Suspended, snap.declared.Draining
		snap.address = snap.declared.address()
	}
	if snap.declared.isMember() && t.config.Instance != "" {
		snap.address = t.config.Instances[t.config.Instance]
	}
	snap.readShared(in)
	snap.readGossip()
	snap.readRaft()
	snap.rankGroups()
	snap.readOverlay(in.overlay.Load(), old)
	snap.readQuorum(old, t.settings.ElectionTimeout)
	if snap.replica == old.replica {
		snap.exclusions, snap.awaited = old.exclusions, old.awaited
	} else if snap.replica != nil {
		snap.exclusions, snap.awaited = exclusionsOf(snap.replica), awaitedIn(snap.replica)
		snap.exclusions.Vacant = snap.vacantNames()
	}
	if snap.replica != nil {
		snap.report = old.report
		if snap.replica != old.replica || snap.admissions != old.admissions {
			snap.report = snap.makeReport()
		}
		snap.self.Blocks = snap.report.Digest
	}
	// A group that has only ever had one server may have been started by a new full repository, whose seeds lead to the real one.
	realGroup := len(snap.raft.Servers) > 1 || snap.raft.Group.Epoch > 1 || t.seeds.recordReached(snap)
	// A replica that has not tried its seeds since it started cannot know how much it missed.
	snap.established = snap.replica != nil && !snap.merging && realGroup && snap.seedsTriedOnce
	snap.anyPending = snap.findPending()
	recovering := len(snap.awaited) > 0 || in.rejoinPeriods.Load() != 0 || in.staleNode.Load() == snap.raftNode
	snap.self.Authoritative = snap.upToDate() && !recovering
	return snap
}

// logEvents logs what happened between two snapshots, and returns the QMIDs of the members that came up.
func (t *tracker) logEvents(old, snap *snapshot) (cameUp []string) {
	for qmid, p := range snap.peers {
		switch before := old.peers[qmid]; {
		case p.Up && (!before.Up || before.Run != p.Run):
			t.log.Info("member is up", "qmid", qmid, "address", p.Address)
			cameUp = append(cameUp, qmid)
		case !p.Up && before.Up:
			t.log.Info("member is down", "qmid", qmid, "left", p.Left)
		}
	}
	if leader := snap.raft.Leader; leader != old.raft.Leader && snap.raftNode == old.raftNode {
		if leader != "" {
			t.log.Info("the full repositories have a leader", "qmid", leader.QMID())
		} else if t.tasks.Context().Err() == nil {
			t.log.Warn("the full repositories have no leader; look-ups and the members' own changes go on")
		}
	}
	return cameUp
}

// run starts a loop. It calls step after every change, and after the pause that step last returned.
func (t *tracker) run(step func(*snapshot) time.Duration) {
	t.tasks.Go(func(ctx context.Context) {
		for ctx.Err() == nil {
			changed := t.changed.Next()
			pause := step(t.current())
			select {
			case <-ctx.Done():
			case <-changed:
			case <-time.After(pause):
			}
		}
	})
}

// wait returns nil once done is true.
func (t *tracker) wait(ctx context.Context, done func(*snapshot) bool) error {
	for {
		changed := t.changed.Next()
		if done(t.current()) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-t.tasks.Context().Done():
			return errClosed
		}
	}
}

func (t *tracker) waitAtMost(ctx context.Context, limit time.Duration, done func(*snapshot) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return t.wait(ctx, done) == nil
}

// runCallbacks is the step of the loop that calls the queue manager with the events that notify has left.
func (t *tracker) runCallbacks(*snapshot) time.Duration {
	t.eventsMu.Lock()
	answersChanged, cameUp := t.answersChanged, t.cameUp
	t.answersChanged, t.cameUp = false, nil
	t.eventsMu.Unlock()
	if answersChanged && t.config.OnChange != nil {
		t.config.OnChange()
	}
	if t.config.OnSighting != nil {
		t.config.OnSighting()
	}
	if t.config.OnMemberUp != nil {
		slices.Sort(cameUp)
		for _, qmid := range slices.Compact(cameUp) {
			t.config.OnMemberUp(qmid)
		}
	}
	return idle
}
