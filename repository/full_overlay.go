package repository

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// A full repository whose group has no quorum still takes the members' changes, and serves them over what Raft has
// committed. This file decides what it serves; full_overlay_store.go takes, keeps and commits the changes.

// stalledQuorum is how many election time-outs the running voters are given to elect a leader. After that they are
// taken to be cut off from each other.
const stalledQuorum = 4

// overlay is the owners' sets and the bans that a full repository serves ahead of Raft. It is immutable, and nil if empty.
//
// It has the form of the Merge command that will commit it. So the state machine's own rules decide what is served, and the
// commit changes nothing that readers see: not even the dates that settle a clash of names.
type overlay raftfsm.Merge

// over returns the directory to serve.
func (o *overlay) over(committed *raftfsm.State) *raftfsm.State {
	if o == nil {
		return committed
	}
	served, _ := committed.Preview(raftfsm.Command{Merge: (*raftfsm.Merge)(o)})
	return served
}

// plus returns the overlay with whatever more has that is newer, and o itself if there is nothing.
func (o *overlay) plus(more *overlay) *overlay {
	if more == nil {
		return o
	}
	sum, grew := &overlay{Owners: map[string]*raftfsm.Owner{}, Bans: map[string]raftfsm.Ban{}}, false
	if o != nil {
		maps.Copy(sum.Owners, o.Owners)
		maps.Copy(sum.Bans, o.Bans)
	}
	for qmid, owner := range more.Owners {
		if old := sum.Owners[qmid]; old == nil || owner.Version.Compare(old.Version) > 0 {
			sum.Owners[qmid], grew = owner, true
		}
	}
	for qmid, ban := range more.Bans {
		old, had := sum.Bans[qmid]
		takesObjects := ban.Incarnation == old.Incarnation && old.KeepObjects && !ban.KeepObjects
		if !had || ban.Incarnation > old.Incarnation || takesObjects {
			sum.Bans[qmid], grew = ban, true
		}
	}
	if !grew {
		return o
	}
	return sum
}

// beyond returns the part of the overlay that a commit would add to a directory, and o itself if that is all of it.
// The leader takes no ban on one of its servers from a Merge, so those are left out too.
func (o *overlay) beyond(committed *raftfsm.State, servers []raftfsm.Server) *overlay {
	if o == nil {
		return nil
	}
	rest := &overlay{Owners: maps.Clone(o.Owners), Bans: maps.Clone(o.Bans)}
	maps.DeleteFunc(rest.Owners, func(qmid string, owner *raftfsm.Owner) bool {
		return owner == nil || committed.IsBanned(qmid, owner.Version.Incarnation) || owner.Version.Compare(committed.OwnerStatus(qmid).Version) <= 0
	})
	maps.DeleteFunc(rest.Bans, func(qmid string, ban raftfsm.Ban) bool {
		refreshed := committed.OwnerStatus(qmid).Version.Incarnation > ban.Incarnation
		applied := committed.IsBanned(qmid, ban.Incarnation) && (ban.KeepObjects || committed.Owners[qmid] == nil)
		return refreshed || applied || hasServerOf(servers, qmid)
	})
	switch len(rest.Owners) + len(rest.Bans) {
	case 0:
		return nil
	case len(o.Owners) + len(o.Bans):
		return o
	}
	return rest
}

// parts cuts the overlay into commands that each fit a request.
func (o *overlay) parts() []*raftfsm.Merge {
	return splitForMerge(&raftfsm.State{Owners: o.Owners, Bans: o.Bans})
}

func hasServerOf(servers []raftfsm.Server, qmid string) bool {
	return slices.ContainsFunc(servers, func(server raftfsm.Server) bool { return server.ID.QMID() == qmid })
}

// readOverlay puts the stored overlay over the replica, which until now is the committed directory.
func (s *snapshot) readOverlay(stored *overlay, old *snapshot) {
	s.committed, s.overlay = s.replica, stored
	if s.committed != nil {
		s.overlay = stored.beyond(s.committed, s.raft.Servers)
	}
	switch {
	case s.overlay == nil:
		return
	case s.committed == old.committed && s.overlay == old.overlay:
		s.replica, s.uncommitted = old.replica, old.uncommitted
	case s.committed != nil:
		s.replica, s.uncommitted = s.overlay.over(s.committed), map[string]raftfsm.Version{}
		for qmid := range s.overlay.Owners {
			s.uncommitted[qmid] = s.versionOf(qmid)
		}
		for qmid := range s.overlay.Bans {
			s.uncommitted[qmid] = s.versionOf(qmid)
		}
	}
	// The owners may be down. This keeps every replica that lacks their changes from denying a name.
	s.self.Pending = true
}

// versionOf returns how new the replica is on an owner, or zero if it has nothing. A ban counts as the last version of
// the incarnation that it covers.
func (s *snapshot) versionOf(qmid string) raftfsm.Version {
	if s.replica == nil {
		return raftfsm.Version{}
	}
	status := s.replica.OwnerStatus(qmid)
	if status.Ban != nil {
		return raftfsm.Version{Incarnation: status.Ban.Incarnation, Counter: math.MaxUint64}
	}
	return status.Version
}

// vacantNames returns exclusions.Vacant. An older ban or tombstone does not count, because its name may have been taken
// since through a full repository that this one has not heard from.
func (s *snapshot) vacantNames() (names []string) {
	for qmid := range s.uncommitted {
		name := s.replica.Bans[qmid].Name
		if owner := s.replica.Owners[qmid]; owner != nil {
			name = owner.Name
		}
		if len(s.awaited) == 0 && len(listingsOf(s.replica, name)) == 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// readQuorum fills in electionEnds and NoQuorum.
func (s *snapshot) readQuorum(old *snapshot, electionTimeout time.Duration) {
	if s.replica == nil || s.raft.Leader != "" {
		return
	}
	s.electionEnds = old.electionEnds
	if s.electionEnds.IsZero() {
		s.electionEnds = time.Now().Add(stalledQuorum * electionTimeout)
	}
	s.self.NoQuorum = s.seedsTriedOnce && !s.quorumRunning() || !time.Now().Before(s.electionEnds)
}

// timeElection is the step of a loop that makes a new snapshot when an election has taken too long.
func (t *tracker) timeElection(snap *snapshot) time.Duration {
	if snap.electionEnds.IsZero() || snap.self.NoQuorum {
		return idle
	}
	if wait := time.Until(snap.electionEnds); wait > 0 {
		return wait
	}
	t.refresh()
	return 0
}

// mayCommit reports that some reachable replica has not said that it lacks a quorum.
func (s *snapshot) mayCommit() bool {
	return s.replica != nil && !s.self.NoQuorum || slices.ContainsFunc(s.replicaPeers, func(p peer) bool { return !p.State.NoQuorum })
}
