package repository

import (
	"context"
	"errors"
	"maps"

	"github.com/ferrymq/ferry/raftfsm"
)

// This file has what only the Raft leader does: it applies the members' changes, and adds and removes voters.

// applyAsLeader checks a request that changes the directory or the voters, and commits it.
func applyAsLeader(ctx context.Context, snap *snapshot, req request) (raftfsm.Outcome, error) {
	if req.Publish != nil {
		if err := preparePublish(req); err != nil {
			return raftfsm.Outcome{}, err
		}
		return snap.raftNode.Apply(ctx, raftfsm.Command{Publish: req.Publish})
	}
	if req.Share != nil {
		return shareAsLeader(ctx, snap, req)
	}
	snap, err := afterBarrier(ctx, snap) // The other requests depend on what the directory holds.
	if err != nil {
		return raftfsm.Outcome{}, err
	}
	unchanged := raftfsm.Outcome{From: snap.replica.Index, Index: snap.replica.Index}
	switch {
	case req.Leave != "":
		return unchanged, removeServer(ctx, snap, req.Leave)
	case snap.replica.IsBanned(req.From, req.Incarnation):
		return unchanged, refusedError(req.From + " was removed from the cluster by force")
	case req.Join != nil:
		return unchanged, addServer(ctx, snap, *req.Join)
	case req.Remove != nil:
		return snap.raftNode.Apply(ctx, raftfsm.Command{Remove: req.Remove})
	case req.Merge != nil:
		// A group that merges into this one may have banned this group's voters. Those bans are dropped.
		merge := raftfsm.Merge{Owners: req.Merge.Owners, Bans: maps.Clone(req.Merge.Bans)}
		for _, server := range snap.raft.Servers {
			delete(merge.Bans, server.ID.QMID())
		}
		return snap.raftNode.Apply(ctx, raftfsm.Command{Merge: &merge})
	}
	return unchanged, refusedError(snap.self.Name + " does not know that request; upgrade it")
}

// preparePublish checks a request to publish, and fills in what the sender is not trusted with.
func preparePublish(req request) error {
	if req.Publish.QMID != req.From || req.Publish.Digest == "" {
		return refusedError("a member publishes only its own records, with their digest")
	}
	// Clashes are found by these names, so a member must not have a receiver that it leaves out of them.
	req.Publish.Channels = decode[memberRecord](req.Publish.Member).channels()
	return nil
}

// afterBarrier returns a copy of snap with all that is committed, since a new leader's replica may be behind its log.
func afterBarrier(ctx context.Context, snap *snapshot) (*snapshot, error) {
	if err := snap.raftNode.Barrier(ctx); err != nil {
		return nil, err
	}
	// The servers are read first. One is added only after its record, so the replica then has the record of each.
	fresh := *snap
	fresh.raft = snap.raftNode.Status()
	fresh.committed = snap.raftNode.State()
	fresh.replica = fresh.committed
	return &fresh, nil
}

// addServer adds a server to the group, in place of any earlier stores of the same queue manager and instance.
func addServer(ctx context.Context, snap *snapshot, join raftfsm.Server) error {
	qmid := join.ID.QMID()
	if !isFull(snap.replica, qmid) {
		return refusedError(qmid + " is not a full repository in the directory")
	}
	replaces := func(id raftfsm.VoterID) bool {
		return id != join.ID && id.QMID() == qmid && id.Instance() == join.ID.Instance()
	}
	if replaces(snap.raft.ID) {
		return refusedError("another queue manager with QMID " + qmid + " leads the group; stop the copy")
	}
	if server, listed := snap.raft.Server(join.ID); listed && (server.Voting || !join.Voting) {
		return nil
	}
	for _, server := range snap.raft.Servers {
		if replaces(server.ID) {
			if err := snap.raftNode.Remove(ctx, server.ID); err != nil {
				return err
			}
		}
	}
	return snap.raftNode.Add(ctx, join)
}

// removeServer takes a server out of the group, unless that would cost the group its quorum.
func removeServer(ctx context.Context, snap *snapshot, id raftfsm.VoterID) error {
	if _, listed := snap.raft.Server(id); !listed {
		return nil
	}
	if !snap.majorityWithout(id, snap.isRunning) {
		return errors.New("the other full repositories would have no quorum without this voter")
	}
	return snap.raftNode.Remove(ctx, id)
}

// planAsLeader picks the leader's next action, if there is one. expired comes from findExpired.
func (l *raftLoop) planAsLeader(snap *snapshot, expired []string) action {
	switch {
	case len(snap.obsoleteServers()) > 0:
		return action{"remove a former full repository from the group", l.removeObsoleteServer}
	case len(expired) > 0:
		return action{"remove a silent member", func(snap *snapshot) error { return l.expire(snap, expired[0]) }}
	}
	return action{}
}

// removeObsoleteServer removes the first former full repository that the group can do without.
func (l *raftLoop) removeObsoleteServer(snap *snapshot) error {
	ctx, cancel := context.WithTimeout(l.tasks.Context(), l.settings.RequestTimeout)
	defer cancel()
	snap, err := afterBarrier(ctx, snap)
	if err != nil {
		return err
	}
	for _, id := range snap.obsoleteServers() {
		if err = removeServer(ctx, snap, id); err == nil {
			break
		}
	}
	return err
}
