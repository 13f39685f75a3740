package repository

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// A group that takes the place of a lost one has the records of those members only that have published since. So it
// keeps a placeholder for each other member that it has heard of: from a full repository's ledger, which is in every
// backup, or from a member's cache. While it has one, the member is awaited, and the group denies no name.
//
// A placeholder is an owner with a name and the zero version. Every version of the state machine therefore merges it,
// replaces it at the first publication, and removes it by force or by expiry.

// memberNames maps QMIDs to names.
type memberNames map[string]string

func isPlaceholder(owner *raftfsm.Owner) bool { return owner.Version == raftfsm.Version{} }

func placeholdersFor(members memberNames) *raftfsm.Merge {
	merge := &raftfsm.Merge{Owners: map[string]*raftfsm.Owner{}}
	for qmid, name := range members {
		merge.Owners[qmid] = &raftfsm.Owner{Name: name, Heard: time.Now().UTC()}
	}
	return merge
}

// withoutReplaced deletes those whose names are now borne by members of the directory.
func (members memberNames) withoutReplaced(state *raftfsm.State) memberNames {
	if len(members) == 0 {
		return nil
	}
	taken := map[string]bool{}
	for _, owner := range state.Owners {
		taken[owner.Name] = taken[owner.Name] || owner.Member != nil
	}
	maps.DeleteFunc(members, func(_, name string) bool { return taken[name] })
	return members
}

func awaitedIn(state *raftfsm.State) memberNames {
	awaited := memberNames{}
	for qmid, owner := range state.Owners {
		if isPlaceholder(owner) {
			awaited[qmid] = owner.Name
		}
	}
	return awaited.withoutReplaced(state)
}

// unknownTo returns those of which the directory has nothing: no records, tombstone, ban or placeholder.
func (members memberNames) unknownTo(state *raftfsm.State) memberNames {
	unknown := memberNames{}
	for qmid, name := range members {
		if state.Owners[qmid] == nil && !state.Bars(qmid, 0) && len(qmid) <= maxIdentifier && len(name) <= maxIdentifier {
			unknown[qmid] = name
		}
	}
	return unknown.withoutReplaced(state)
}

func (members memberNames) sorted() []string { return slices.Sorted(maps.Values(members)) }

// expect gives the newest group placeholders for the members.
func (r *Repository) expect(ctx context.Context, w *world, members memberNames) error {
	if len(members) == 0 {
		return nil
	}
	_, err := r.submit(ctx, w, request{Merge: placeholdersFor(members)})
	return err
}

// memberList is a group's members, as a full repository keeps them in its ledger.
type memberList struct {
	Group   raftfsm.Group `json:"group"`
	Members memberNames   `json:"members"`
}

// recordMembers keeps the ledger's list level with the replica. One from another group is first given to this one.
func (p *publisher) recordMembers(w *world) error {
	r, a := p.r, p.r.ledger.read()
	switch {
	case w.node == nil && !w.wantsVote() && w.anySure():
		a.Listed = nil
	case w.replica == nil || w.presence.At == p.recorded:
		return nil
	default:
		if a.Listed != nil && a.Listed.Group != w.voter.Group {
			if unknown := a.Listed.Members.unknownTo(w.replica); len(unknown) > 0 {
				return r.expect(r.tasks.ctx, w, unknown)
			}
		}
		a.Listed = &memberList{w.voter.Group, memberNames{}}
		maps.Copy(a.Listed.Members, w.awaited)
		for _, member := range rosterOf(w.replica) {
			a.Listed.Members[member.QMID] = member.Name
		}
	}
	if err := r.ledger.write(a); err != nil {
		return err
	}
	p.recorded = w.presence.At
	return nil
}

// found starts a group, which awaits the members that this one knows of from before.
func (s *steward) found(*world) error {
	r, group, a := s.r, raftfsm.NewGroup(1), s.r.ledger.read()
	members := memberNames{}
	maps.Copy(members, cmp.Or(a.Listed, &memberList{}).Members)
	for qmid, l := range r.view.knownMembers() {
		members[qmid] = l.Name
	}
	r.log.Info("no other full repository is in reach; starting a group", "group", group.String(), "awaiting", len(members))
	var commands []raftfsm.Command
	if len(members) > 0 {
		commands = append(commands, raftfsm.Command{Merge: placeholdersFor(members)})
	}
	if a.Published != "" {
		s.gatherMembers()
	}
	return s.replace(func(config raftfsm.Config) (*raftfsm.Node, error) { return raftfsm.Found(config, group, commands...) })
}

// gatheringRetries is how many retry intervals the running members are given to find a group that replaces a lost
// one. Its list of them may be old.
const gatheringRetries = 3

// gatherMembers keeps the replica from denying names for that long.
func (s *steward) gatherMembers() {
	r := s.r
	s.gathering.Add(1)
	r.tasks.start(func() {
		if sleep(r.tasks.ctx, gatheringRetries*r.settings.RetryInterval) {
			s.gathering.Add(-1)
			r.gather()
		}
	})
}

// noteSeen looks for proof that a lone voter's stores are an old copy: a member has seen more of the log than there is.
func (s *steward) noteSeen(w *world, seen position) {
	if len(w.voter.Servers) != 1 || !w.voter.Leading() || seen.Group != w.voter.Group || w.presence.At.covers(seen) {
		return
	}
	if _, last, _ := w.node.Progress(); seen.Index > last {
		s.outdated.Store(w.node)
		s.r.gather()
	}
}

// renew leaves a group whose indexes would be used twice. Owners then publish again, and caches are checked.
func (s *steward) renew(w *world) error {
	s.r.log.Warn("the Raft stores are older than what the members have seen, as after a restore")
	s.gatherMembers()
	return s.nextEpoch(w)
}
