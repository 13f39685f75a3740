package repository

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// wholeQMID matches a QMID as queue managers make them, and captures the name in it.
var wholeQMID = regexp.MustCompile(`^(.{1,48})_\d{4}-\d\d-\d\d_\d\d\.\d\d\.\d\d_[A-Z2-7]{8}$`)

// ForceRemove is RESET CLUSTER ACTION(FORCEREMOVE). It takes a member and its queue instances out of every replica and
// cache, and bans it until REFRESH CLUSTER is run there.
// It returns once the live members have been told. If the group has no quorum and the member is one of its voters,
// this full repository starts a group of the next epoch without it; finding that out can take twice RequestTimeout.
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
		outcome, err := r.client.submit(ctx, snap, request{Merge: &raftfsm.Merge{Bans: bans}})
		r.tracker.broadcast(noticeOf(snap.newest.Group, outcome))
		return err
	} else if err != nil {
		return err
	}
	incarnation := max(1, snap.replica.Owners[qmid].Version.Incarnation) // A placeholder has none.
	remove := &raftfsm.Remove{QMID: qmid, Incarnation: incarnation, By: r.config.Name, KeepObjects: removal.KeepObjects}
	outcome, err := r.client.submit(ctx, snap, request{Remove: remove})
	change := noticeOf(snap.newest.Group, outcome)
	if errors.Is(err, ErrNoQuorum) && ctx.Err() == nil {
		if !slices.ContainsFunc(snap.raft.Servers, func(s raftfsm.Server) bool { return s.Voting && s.ID.QMID() == qmid }) {
			return fmt.Errorf("%w; bring a full repository back, or first remove the lost one by force, and then check whether this member is still listed", err)
		}
		change, err = r.raft.removeWithoutQuorum(remove)
	}
	if err == nil {
		r.tracker.broadcast(change)
	}
	return err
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
