package repository

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

const (
	// strandedElections is how many election time-outs a group that can never elect is given before it is replaced.
	strandedElections = 4
	// strandedProbes is the same in probe intervals. It outlasts the time that gossip takes to declare a member dead.
	// Until then, old gossip can show a dead member as up and without its Raft stores.
	strandedProbes = 20
	// stalledElections is how many election time-outs a replica may stay behind, with a leader and no progress.
	stalledElections = 60
)

// raftLoop starts, joins, merges, repairs and leaves the Raft group of full repositories, as this member's role and the
// other groups require. In each step, plan picks at most one action.
type raftLoop struct {
	*env
	tracker   *tracker
	stores    *raftStores
	publisher *publisher
	client    *client
	silences  *silenceTable
	clock     runClock
	lastError lastError

	mu          sync.Mutex // held for a whole step, or change of epoch
	backoff     backoff
	stranded    stopwatch // there is no leader, and most voters are gone for good
	selfRemoved stopwatch // there is no leader, and this voter's own configuration omits it
	stalled     stopwatch // the replica is behind, and applies nothing
}

// action is one thing for the raftLoop to do. The zero value is nothing.
type action struct {
	what string // completes "cannot ... yet"
	do   func(*snapshot) error
}

// stopwatch measures for how long a condition has held.
type stopwatch struct {
	start time.Time // zero while the condition does not hold
	value uint64
}

// observe returns for how long the condition has held with the same value.
func (w *stopwatch) observe(holds bool, value uint64) time.Duration {
	if !holds {
		*w = stopwatch{}
		return 0
	}
	if w.start.IsZero() || value != w.value {
		*w = stopwatch{time.Now(), value}
	}
	return time.Since(w.start)
}

func (l *raftLoop) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stores.close()
}

func (l *raftLoop) step(*snapshot) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A change of epoch may have held the lock, so the snapshot is read under it.
	snap := l.tracker.current()
	if snap.declared == nil {
		return idle
	}
	next := l.plan(snap)
	if next.do == nil {
		l.lastError.set(l.log, "", nil)
		l.backoff = backoff{}
		if !l.stranded.start.IsZero() || !l.selfRemoved.start.IsZero() || !l.stalled.start.IsZero() {
			return l.settings.ElectionTimeout
		}
		return min(idle, l.settings.MemberExpiry/20)
	}
	wait := l.backoff.remaining(snap.raftNode, snap.newest.Group, snap.raft.Leader, snap.shouldVote(), l.publisher.accepted(snap), len(snap.replicaPeers))
	if wait > 0 {
		return wait
	}
	err := next.do(snap)
	if l.tasks.Context().Err() == nil {
		l.lastError.set(l.log, "cannot "+next.what+" yet", err)
	}
	return l.backoff.attempted(l.settings.RetryInterval)
}

func (l *raftLoop) plan(snap *snapshot) action {
	raft, election := snap.raft, l.settings.ElectionTimeout
	server, listed := raft.Server(raft.ID)
	leaderless := snap.replica != nil && raft.Leader == ""
	stranded := l.stranded.observe(leaderless && snap.ban == nil && !snap.majorityWithout("", snap.mayReturn), 0)
	// A leader that fails while removing itself may alone hold that entry. It then neither stands for election nor
	// votes for a shorter log, and the others may need its vote. Once its stores are gone they count as stranded.
	unlisted := l.selfRemoved.observe(leaderless && !listed && snap.quorumRunning(), 0)
	state := &raftfsm.State{}
	if snap.raftNode != nil {
		state = snap.raftNode.State()
	}
	behind := snap.newest.after(position{raft.Group, state.Index})
	stalled := l.stalled.observe(behind && raft.Leader != "" && raft.Failure == nil, state.Applied)
	expired := l.findExpired(snap)
	erase := func(why string) action {
		return action{"erase the Raft stores", func(*snapshot) error { return l.stores.erase(why) }}
	}
	groupSuperseded := snap.seedsTried && raft.Group != snap.newest.Group
	restoredFromBackup := snap.raftNode == l.stores.foundOnDisk && l.publisher.restored.Load()
	switch {
	case snap.raftNode == nil:
		return l.planWithoutStores(snap)
	case errors.Is(raft.Failure, raftfsm.ErrNewerFormat):
		return action{"follow the group", func(*snapshot) error { return raft.Failure }}
	case raft.Failure != nil:
		return erase(raft.Failure.Error())
	case !raft.CaughtUp && (!snap.shouldVote() || groupSuperseded):
		return erase("the group that they were joining is no longer the one to join")
	case raft.CaughtUp && snap.replica == nil: // Another group outranks this one.
		return action{"merge with the other group of full repositories", l.mergeIntoNewest}
	case stranded > max(strandedElections*election, strandedProbes*l.settings.ProbeInterval):
		return action{"replace a group that has lost its voters", func(snap *snapshot) error { return l.stores.startNextEpoch(snap) }}
	case unlisted > strandedElections*election:
		return erase("they hold this voter's own removal, which may keep the others from electing a leader")
	case !snap.shouldVote():
		return l.planLeave(snap)
	case raft.ID.Instance() != l.config.Instance:
		return action{"take this instance's own place among the full repositories", l.replaceMisnamed}
	case stalled > stalledElections*election:
		return erase("the replica has stopped making progress")
	case restoredFromBackup && len(snap.replicaPeers) > 0:
		return erase("they were restored from a backup, and may have forgotten votes")
	case snap.raftNode == l.tracker.inputs.staleNode.Load():
		return action{"replace a group that was restored from an old copy", l.stores.replaceStale}
	case raft.Leading():
		return l.planAsLeader(snap, expired)
	case len(snap.replicaPeers) > 0 && (!server.Voting || raft.Leader == ""):
		return action{"join the group of full repositories", l.join}
	}
	return action{}
}

func (l *raftLoop) planWithoutStores(snap *snapshot) action {
	switch {
	case !snap.shouldVote() || !snap.seedsTried:
	case len(snap.replicaPeers) == 0 && l.config.standby: // Only the active instance starts a group.
	case len(snap.replicaPeers) == 0:
		return action{"start a group of full repositories", l.stores.startGroup}
	case l.publisher.accepted(snap): // The leader adds only those that the directory lists as full.
		return action{"create Raft stores", l.stores.createEmpty}
	}
	return action{}
}

// planLeave waits until a demotion or withdrawal has been committed. A banned member or a standby publishes nothing.
func (l *raftLoop) planLeave(snap *snapshot) action {
	done := l.publisher.progress()
	mustPublish := snap.ban == nil && !l.config.standby
	published := done.generation >= snap.declared.generation && done.err == nil && !l.publisher.lastPublication.Load().held()
	if mustPublish && !published {
		return action{}
	}
	return action{"leave the group of full repositories", l.leave}
}

// leave gives up the vote of a member that was demoted, has withdrawn or is banned. The member keeps voting until the
// group has removed it, since the others may need its vote to commit that removal.
func (l *raftLoop) leave(snap *snapshot) error {
	otherVoters := snap.majorityWithout(snap.raft.ID, func(raftfsm.VoterID) bool { return true })
	successor := slices.ContainsFunc(fullsOf(snap.replica), func(full listing) bool { return snap.peers[full.QMID].Up })
	if otherVoters || successor {
		if _, err := l.client.submit(l.tasks.Context(), snap, request{Leave: snap.raft.ID}); err != nil {
			return err
		}
	}
	return l.stores.erase("this queue manager is no longer a full repository")
}

// join enters the group without a vote, catches up, and then asks for a vote.
func (l *raftLoop) join(snap *snapshot) error {
	outcome, err := l.client.submit(l.tasks.Context(), snap, request{Join: &raftfsm.Server{ID: snap.raft.ID}})
	if isRefusal(err) {
		l.publisher.recheck()
	}
	if err != nil {
		return err
	}
	caughtUp := func(now *snapshot) bool { return now.raft.Leader != "" && snap.raftNode.State().Index >= outcome.Index }
	if !l.tracker.waitAtMost(l.tasks.Context(), l.settings.RequestTimeout, caughtUp) {
		return fmt.Errorf("the replica has not caught up; check that the leader can reach %s", snap.address)
	}
	if !snap.raft.CaughtUp {
		if err := snap.raftNode.MarkCaughtUp(); err != nil {
			return err
		}
	}
	_, err = l.client.submit(l.tasks.Context(), snap, request{Join: &raftfsm.Server{ID: snap.raft.ID, Voting: true}})
	return err
}

// replaceMisnamed gives up Raft stores that were made before the queue manager was replicated, or by another instance.
func (l *raftLoop) replaceMisnamed(snap *snapshot) error {
	if len(snap.raft.Servers) == 1 {
		return l.stores.startNextEpoch(snap)
	}
	if _, err := l.client.submit(l.tasks.Context(), snap, request{Leave: snap.raft.ID}); err != nil {
		return err
	}
	return l.stores.erase("they were made under another instance's name")
}

// mergeIntoNewest gives this replica to the group that outranks it, and erases it once that group has committed it
// all. That group refuses the records of a member that it has banned.
func (l *raftLoop) mergeIntoNewest(snap *snapshot) error {
	for _, part := range splitForMerge(snap.raftNode.State()) {
		outcome, err := l.client.submit(l.tasks.Context(), snap, request{Merge: part})
		if isRefusal(err) {
			return l.stores.erase(err.Error())
		} else if err != nil {
			return err
		}
		l.tasks.Go(func(context.Context) { l.tracker.broadcast(noticeOf(snap.newest.Group, outcome)) })
	}
	return l.stores.erase("group " + snap.newest.Group.String() + " outranks theirs, and has their records")
}

// splitForMerge cuts a directory into parts that each fit a request. The bans go last, after the objects that they keep.
func splitForMerge(state *raftfsm.State) (parts []*raftfsm.Merge) {
	part, size := &raftfsm.Merge{Owners: map[string]*raftfsm.Owner{}}, 0
	for _, qmid := range slices.Sorted(maps.Keys(state.Owners)) {
		length := len(encode(state.Owners[qmid]))
		if size > 0 && size+length > maxOwnBytes {
			parts = append(parts, part)
			part, size = &raftfsm.Merge{Owners: map[string]*raftfsm.Owner{}}, 0
		}
		part.Owners[qmid] = state.Owners[qmid]
		size += length
	}
	part.Bans = state.Bans
	return append(parts, part)
}
