package repository

import (
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// This file handles recovery after the directory was lost or restored. The new Raft group has only the records of the
// members that have published since. So it keeps a placeholder for each other member that it learns of: from a full
// repository's stored state, which is in every backup, or from a member's cache. A member with a placeholder is
// "awaited". While any member is awaited, the group never answers that a name does not exist.
//
// A placeholder is an owner with a name and the zero version. Every version of the state machine therefore merges it,
// replaces it at the first publication, and removes it by force or by expiry.

// memberNames maps QMIDs to names.
type memberNames map[string]string

func isPlaceholder(owner *raftfsm.Owner) bool { return owner.Version == raftfsm.Version{} }

func placeholdersFor(members memberNames) *raftfsm.Merge {
	merge := &raftfsm.Merge{Owners: map[string]*raftfsm.Owner{}}
	for qmid, name := range members {
		merge.Owners[qmid] = &raftfsm.Owner{Name: name, LastPublished: time.Now().UTC()}
	}
	return merge
}

func awaitedIn(state *raftfsm.State) memberNames {
	awaited := memberNames{}
	for qmid, owner := range state.Owners {
		if isPlaceholder(owner) {
			awaited[qmid] = owner.Name
		}
	}
	return awaited.withoutRecreated(state)
}

// unknownTo returns the members of which the directory has nothing: no records, tombstone, ban or placeholder.
func (members memberNames) unknownTo(state *raftfsm.State) memberNames {
	unknown := memberNames{}
	for qmid, name := range members {
		known := state.Owners[qmid] != nil || state.IsBanned(qmid, 0)
		if !known && max(len(qmid), len(name)) <= maxIdentifier {
			unknown[qmid] = name
		}
	}
	return unknown.withoutRecreated(state)
}

// withoutRecreated deletes the members whose names now belong to members of the directory.
func (members memberNames) withoutRecreated(state *raftfsm.State) memberNames {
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

func (members memberNames) sorted() []string { return slices.Sorted(maps.Values(members)) }

// memberList is a group's members, as a full repository keeps them in its stored state.
type memberList struct {
	Group   raftfsm.Group `json:"group"`
	Members memberNames   `json:"members"`
}

// memberRecorder keeps the stored memberList equal to the replica's members. It runs on the publisher's goroutine,
// which is the only writer of the stored state.
type memberRecorder struct {
	*env
	ownState *ownStateStore
	client   *client
	recorded position // the replica's position when the list was last stored
	backoff  backoff
}

func (m *memberRecorder) step(snap *snapshot) time.Duration {
	if wait := m.backoff.remaining(snap.self.ReplicaAt); wait > 0 {
		return wait
	}
	if err := m.record(snap); err != nil {
		m.log.Debug("cannot record the cluster's members", "error", err)
		return m.backoff.attempted(m.settings.RetryInterval)
	}
	return idle
}

// record stores the list. If the stored list is from another group, it first adds placeholders for the members on it.
func (m *memberRecorder) record(snap *snapshot) error {
	state := m.ownState.read()
	switch {
	case snap.raftNode == nil && !snap.shouldVote() && snap.anyPeerAuthoritative(): // Only a full repository needs the list.
		state.KnownMembers = nil
	case snap.replica == nil || snap.self.ReplicaAt == m.recorded:
		return nil
	default:
		if state.KnownMembers != nil && state.KnownMembers.Group != snap.raft.Group {
			if unknown := state.KnownMembers.Members.unknownTo(snap.replica); len(unknown) > 0 {
				_, err := m.client.submit(m.tasks.Context(), snap, request{Merge: placeholdersFor(unknown)})
				return err
			}
		}
		state.KnownMembers = &memberList{snap.raft.Group, memberNames{}}
		maps.Copy(state.KnownMembers.Members, snap.awaited)
		for _, member := range membersOf(snap.replica) {
			state.KnownMembers.Members[member.QMID] = member.Name
		}
	}
	if err := m.ownState.write(state); err != nil {
		return err
	}
	m.recorded = snap.self.ReplicaAt
	return nil
}
