package repository

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// wholeQMID matches a QMID as queue managers make them, and captures the name in it.
var wholeQMID = regexp.MustCompile(`^(.{1,48})_\d{4}-\d\d-\d\d_\d\d\.\d\d\.\d\d_[A-Z2-7]{8}$`)

// ForceRemove is RESET CLUSTER ACTION(FORCEREMOVE). It takes a member and its queue instances out of every replica and
// cache, and bans it until REFRESH CLUSTER is run there.
// It returns once the live members have been told. If the group has no quorum, this full repository serves the ban until
// it can be committed or, if the member is one of the group's servers, starts a group of the next epoch without it.
// Finding out that there is no quorum can take twice RequestTimeout.
// Once begun it runs to its end, or to Close, whatever becomes of ctx: each step has a limit of its own, and a
// shorter one would make a lost quorum look like a slow one at every attempt.
func (r *Repository) ForceRemove(ctx context.Context, removal Removal) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	ctx = r.tasks.Context()
	r.tracker.waitAtMost(ctx, r.settings.RequestTimeout, func(snap *snapshot) bool { return !snap.shouldVote() || snap.replica != nil })
	snap := r.tracker.current()
	if !snap.shouldVote() || snap.replica == nil {
		return fmt.Errorf("%w of cluster %s; run the command on one", ErrNotFull, r.config.Cluster)
	}
	qmid, err := removal.findIn(snap.replica, r.config)
	parts := wholeQMID.FindStringSubmatch(removal.QMID)
	if errors.Is(err, ErrUnknownMember) && parts != nil && !snap.isBanned(removal.QMID) {
		// The member has expired, or was lost with a directory. Messages may still wait for it, so it is banned.
		bans := map[string]raftfsm.Ban{removal.QMID: {Incarnation: 1, By: r.config.Name, At: time.Now().UTC(), Name: parts[1]}}
		return r.ban(snap, removal.QMID, request{Merge: &raftfsm.Merge{Bans: bans}})
	} else if err != nil {
		return err
	}
	incarnation := max(1, snap.replica.Owners[qmid].Version.Incarnation) // A placeholder has none.
	remove := &raftfsm.Remove{QMID: qmid, Incarnation: incarnation, By: r.config.Name, KeepObjects: removal.KeepObjects}
	return r.ban(snap, qmid, request{Remove: remove})
}

// ban carries out a request that bans a member, with a quorum or without, and tells the live members.
func (r *Repository) ban(snap *snapshot, qmid string, req request) error {
	ctx, isServer := r.tasks.Context(), req.Remove != nil && hasServerOf(snap.raft.Servers, qmid)
	var change *notice
	err := ErrNoQuorum
	if isServer || snap.mayCommit() {
		r.tracker.awaitCommitOf(ctx, qmid)
		var outcome raftfsm.Outcome
		outcome, err = r.client.submit(ctx, snap, req)
		change = noticeOf(snap.newest.Group, outcome)
	}
	switch {
	case !errors.Is(err, ErrNoQuorum) || ctx.Err() != nil:
	case isServer:
		change, err = r.raft.removeWithoutQuorum(req.Remove)
	default:
		req.Group = snap.newest.Group
		change, err = r.holdBan(qmid, req)
	}
	if err == nil {
		r.tracker.broadcast(change)
	}
	return err
}

// holdBan has this replica, and the others that it can reach, serve a ban ahead of Raft.
func (r *Repository) holdBan(qmid string, req request) (*notice, error) {
	if _, err := r.overlay.hold(r.client.fromSelf(req)); err != nil {
		return nil, err
	}
	snap := r.tracker.current()
	var calls sync.WaitGroup
	for _, full := range snap.replicaPeers {
		if snap.overlay != nil {
			calls.Go(func() { _ = r.client.share(snap, full) }) // The overlayLoop tries again.
		}
	}
	calls.Wait()
	return &notice{At: snap.self.ReplicaAt, Owner: qmid, Version: snap.versionOf(qmid)}, nil
}

// findIn returns the QMID that a removal means. A present member is preferred to what is left of a former one: its
// kept objects, its tombstone or its placeholder.
func (removal Removal) findIn(state *raftfsm.State, config Config) (string, error) {
	if (removal.Name == "") == (removal.QMID == "") {
		return "", errors.New("name the member to remove by QMNAME or by QMID, not both")
	}
	var found, former, allNames []string
	for qmid, owner := range state.Owners {
		hasName := removal.Name != "" && owner.Name == removal.Name
		matches := qmid == removal.QMID || hasName
		if owner.Member != nil {
			allNames = append(allNames, owner.Name)
		}
		if matches && owner.Member != nil {
			found = append(found, qmid)
		} else if matches {
			former = append(former, qmid)
		}
	}
	if len(found) == 0 {
		found = former
	}
	slices.Sort(found)
	slices.Sort(allNames)
	switch {
	case len(found) == 0:
		return "", fmt.Errorf("%w: cluster %s has no %s; its members are %.500s", ErrUnknownMember, config.Cluster, removal.Name+removal.QMID, strings.Join(allNames, ", "))
	case len(found) > 1:
		return "", fmt.Errorf("%w: %s; give one QMID of %s", ErrAmbiguousMember, removal.Name, strings.Join(found, ", "))
	case found[0] == config.QMID:
		return "", fmt.Errorf("%s cannot remove itself by force; run the command on another full repository", config.Name)
	}
	return found[0], nil
}

// removeWithoutQuorum removes a lost voter by starting a Raft group of the next epoch without it.
func (l *raftLoop) removeWithoutQuorum(remove *raftfsm.Remove) (*notice, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	snap := l.tracker.current()
	if snap.replica == nil {
		return nil, fmt.Errorf("%w: it is merging with another group; try again", ErrNotFull)
	}
	if err := l.stores.startNextEpoch(snap, raftfsm.Command{At: time.Now().UTC(), Remove: remove}); err != nil {
		return nil, err
	}
	return &notice{At: l.tracker.current().self.ReplicaAt}, nil
}
