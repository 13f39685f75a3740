package repository

import (
	"context"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/raftfsm"
)

// submitter takes changes to the Raft leader. full_leader.go has what the leader does with them.
type submitter struct {
	*env
	tracker *tracker
	client  *client
}

// submit takes a change of this member's to the newest group, through any of its replicas.
func (s *submitter) submit(ctx context.Context, snap *snapshot, req request) (outcome raftfsm.Outcome, err error) {
	req = s.client.fromSelf(req)
	req.Group = snap.newest.Group
	if snap.noDirectory() {
		return outcome, s.noRepositoryError(snap)
	}
	if snap.replica != nil && (snap.raft.Leader != "" || len(snap.sources) == 0) {
		ctx, cancel := context.WithTimeout(ctx, s.settings.RequestTimeout)
		defer cancel()
		if outcome, err = s.toLeader(ctx, req); err == nil || isRefusal(err) {
			return outcome, err
		}
	}
	for _, source := range snap.sources {
		var answer reply
		if answer, err = s.client.call(ctx, source.Address, req); err == nil || isRefusal(err) {
			return answer.Outcome, err
		}
	}
	return raftfsm.Outcome{}, fmt.Errorf("cluster %s: %w: %w", s.config.Cluster, ErrNoQuorum, err)
}

// toLeader runs on a full repository. It applies a change if this node leads, and otherwise forwards it, once.
// It waits for an election only if enough voters are running to hold one.
func (s *submitter) toLeader(ctx context.Context, req request) (raftfsm.Outcome, error) {
	deadline := time.Now().Add(4 * s.settings.ElectionTimeout)
	for {
		snap := s.tracker.current()
		var answer reply
		err := fmt.Errorf("%s knows of no leader", s.config.Name)
		switch {
		case snap.node == nil || snap.raft.Group != req.Group:
			return raftfsm.Outcome{}, fmt.Errorf("%s is not in Raft group %s", s.config.Name, req.Group)
		case s.config.DiskHung():
			return raftfsm.Outcome{}, fmt.Errorf("the disk of %s does not answer", s.config.Name)
		case snap.raft.Leading():
			answer.Outcome, err = applyAsLeader(ctx, snap, req)
		case snap.raft.Leader != "" && !req.Forwarded:
			forwarded := req
			forwarded.Forwarded = true
			answer, err = s.client.call(ctx, snap.addressOf(snap.raft.Leader), forwarded)
		}
		final := err == nil || isRefusal(err) || req.Forwarded || !snap.majority("", snap.isRunning) || time.Now().After(deadline)
		if final || !wake.Sleep(ctx, s.settings.ElectionTimeout/20) {
			return answer.Outcome, err
		}
	}
}
