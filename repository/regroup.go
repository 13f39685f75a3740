package repository

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// ForceRemove takes a member and its instances out of every replica and cache, and bans it until it is refreshed.
// It returns once the live members have been told. If the group has no quorum and the member is one of its voters,
// this full repository starts a group of the next epoch without it; finding that out can take twice RequestTimeout.
// Once begun it runs to its end, or to Close, whatever becomes of ctx: each step has a limit of its own, and a
// shorter one would make a lost quorum look like a slow one at every attempt.
func (r *Repository) ForceRemove(ctx context.Context, removal Removal) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return r.forceRemove(r.tasks.ctx, removal)
}

func (r *Repository) forceRemove(ctx context.Context, removal Removal) error {
	r.awaitFor(ctx, r.settings.RequestTimeout, func(w *world) bool { return !w.wantsVote() || w.replica != nil })
	w := r.world.Load()
	if !w.wantsVote() || w.replica == nil {
		return fmt.Errorf("%w of cluster %s; run the command on one", ErrNotFull, r.config.Cluster)
	}
	qmid, err := r.identify(w.replica, removal)
	if parts := wholeQMID.FindStringSubmatch(removal.QMID); errors.Is(err, ErrUnknownMember) && parts != nil && !w.replica.Bars(removal.QMID, 0) {
		return r.banUnlisted(ctx, w, removal.QMID, parts[1])
	}
	if err != nil {
		return err
	}
	incarnation := max(1, w.replica.Owners[qmid].Version.Incarnation) // A placeholder has none.
	remove := &raftfsm.Remove{QMID: qmid, Incarnation: incarnation, By: r.config.Name, KeepObjects: removal.KeepObjects}
	outcome, err := r.submit(ctx, w, request{Remove: remove})
	change := noticeOf(w.newest.Group, outcome)
	if errors.Is(err, ErrNoQuorum) && ctx.Err() == nil {
		if !slices.ContainsFunc(w.voter.Servers, func(s raftfsm.Server) bool { return s.Voting && s.ID.QMID() == qmid }) {
			return fmt.Errorf("%w; bring a full repository back, or first remove the lost one by force, and then check whether this member is still listed", err)
		}
		change, err = r.steward.carryOnWithout(remove)
	}
	if err != nil {
		return err
	}
	if change != nil {
		r.broadcast(ctx, *change)
	}
	return nil
}

// wholeQMID matches a QMID as queue managers make them, and finds the name in it.
var wholeQMID = regexp.MustCompile(`^(.{1,48})_\d{4}-\d\d-\d\d_\d\d\.\d\d\.\d\d_[A-Z2-7]{8}$`)

// banUnlisted removes a member that has expired, or was lost with a directory. Messages may still wait for it.
func (r *Repository) banUnlisted(ctx context.Context, w *world, qmid, name string) error {
	ban := raftfsm.Ban{Incarnation: 1, By: r.config.Name, At: time.Now().UTC(), Name: name}
	outcome, err := r.submit(ctx, w, request{Merge: &raftfsm.Merge{Bans: map[string]raftfsm.Ban{qmid: ban}}})
	if change := noticeOf(w.newest.Group, outcome); change != nil {
		r.broadcast(ctx, *change)
	}
	return err
}

// identify returns the QMID that a removal means. A name means a member before it means what is left of one: its
// kept objects, its tombstone or its placeholder.
func (r *Repository) identify(state *raftfsm.State, removal Removal) (string, error) {
	if (removal.Name == "") == (removal.QMID == "") {
		return "", errors.New("name the member to remove by QMNAME or by QMID, not both")
	}
	var members, remains, names []string
	for qmid, owner := range state.Owners {
		matches := qmid == removal.QMID || removal.Name != "" && owner.Name == removal.Name
		if owner.Member != nil {
			names = append(names, owner.Name)
		}
		if matches && owner.Member != nil {
			members = append(members, qmid)
		} else if matches {
			remains = append(remains, qmid)
		}
	}
	if len(members) == 0 {
		members = remains
	}
	slices.Sort(members)
	slices.Sort(names)
	switch {
	case len(members) == 0:
		return "", fmt.Errorf("%w: cluster %s has no %s; its members are %.500s", ErrUnknownMember, r.config.Cluster, removal.Name+removal.QMID, strings.Join(names, ", "))
	case len(members) > 1:
		return "", fmt.Errorf("%w: %s; give one QMID of %s", ErrAmbiguousMember, removal.Name, strings.Join(members, ", "))
	case members[0] == r.config.QMID:
		return "", fmt.Errorf("%s cannot remove itself by force; run the command on another full repository", r.config.Name)
	}
	return members[0], nil
}

// carryOnWithout starts the next epoch with a removal applied.
func (s *steward) carryOnWithout(remove *raftfsm.Remove) (*notice, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.r.world.Load()
	if w.replica == nil {
		return nil, fmt.Errorf("%w: it is merging with another group; try again", ErrNotFull)
	}
	if err := s.nextEpoch(w, raftfsm.Command{At: time.Now().UTC(), Remove: remove}); err != nil {
		return nil, err
	}
	return &notice{At: s.r.world.Load().presence.At}, nil
}

// nextEpoch starts, from this replica, a group that outranks the present one. Other survivors then merge into it,
// and owners make good whatever the replica lacked.
func (s *steward) nextEpoch(w *world, commands ...raftfsm.Command) error {
	group := raftfsm.NewGroup(w.voter.Group.Epoch + 1)
	s.r.log.Warn("the group cannot go on, as after the loss of its quorum for good; starting the next epoch", "group", group.String())
	return s.replace(func(config raftfsm.Config) (*raftfsm.Node, error) {
		state := w.node.State()
		founding := raftfsm.Command{Merge: &raftfsm.Merge{Owners: state.Owners, Bans: state.Bans}}
		return raftfsm.Found(config, group, append([]raftfsm.Command{founding}, commands...)...)
	})
}

// handOver gives this replica to the group that outranks it, and erases it once that group has committed it all.
// A member that the winner has banned is not listened to.
func (s *steward) handOver(w *world) error {
	r := s.r
	for _, part := range split(w.node.State()) {
		outcome, err := r.submit(r.tasks.ctx, w, request{Merge: part})
		if isRefusal(err) {
			return s.erase(err.Error())
		}
		if err != nil {
			return err
		}
		if change := noticeOf(w.newest.Group, outcome); change != nil {
			r.tasks.start(func() { r.broadcast(r.tasks.ctx, *change) })
		}
	}
	return s.erase("group " + w.newest.Group.String() + " outranks theirs, and has their records")
}

// split cuts a directory into parts that each fit a request. The bans go last, so that objects they keep come first.
func split(state *raftfsm.State) []*raftfsm.Merge {
	part, size := &raftfsm.Merge{Owners: map[string]*raftfsm.Owner{}}, 0
	parts := []*raftfsm.Merge{part}
	for _, qmid := range slices.Sorted(maps.Keys(state.Owners)) {
		length := len(encode(state.Owners[qmid]))
		if size > 0 && size+length > maxOwnBytes {
			part, size = &raftfsm.Merge{Owners: map[string]*raftfsm.Owner{}}, 0
			parts = append(parts, part)
		}
		part.Owners[qmid] = state.Owners[qmid]
		size += length
	}
	part.Bans = state.Bans
	return parts
}

// planHousekeeping is the leader's own work: servers that are no longer full repositories, and silent members.
func (s *steward) planHousekeeping(w *world, silent []string) (string, func(*world) error) {
	if len(w.unwanted()) > 0 {
		return "remove a former full repository from the group", s.prune
	}
	if len(silent) > 0 {
		return "remove a silent member", func(w *world) error { return s.expire(w, silent[0]) }
	}
	return "", nil
}

// unwanted returns the other servers whose queue managers the directory does not call full, or whose instances are no more.
func (w *world) unwanted() (ids []raftfsm.VoterID) {
	for _, server := range w.voter.Servers {
		if server.ID != w.voter.ID && (!isFull(w.replica, server.ID.QMID()) || w.isOrphan(server.ID)) {
			ids = append(ids, server.ID)
		}
	}
	return ids
}

func (s *steward) prune(w *world) error {
	ctx, cancel := context.WithTimeout(s.r.tasks.ctx, s.r.settings.RequestTimeout)
	defer cancel()
	if err := w.node.Barrier(ctx); err != nil {
		return err
	}
	// The configuration is read first: a server is added only after its record, which is then sure to be seen.
	fresh := *w
	fresh.voter = w.node.Status()
	fresh.replica = w.node.State()
	var err error
	for _, id := range fresh.unwanted() {
		if err = dismiss(ctx, &fresh, id); err == nil {
			return nil
		}
	}
	return err
}
