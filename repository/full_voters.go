package repository

import (
	"cmp"

	"github.com/ferrymq/ferry/raftfsm"
)

// This file has what a snapshot can tell about the voters of its Raft group, by comparing Raft's list of
// servers with the processes in gossip. A voter id names a queue manager, one of its instances, and one set of Raft stores.

// processOf returns the process in gossip that has a voter's stores or, failing that, runs as the voter's instance.
func (s *snapshot) processOf(id raftfsm.VoterID) (process peer, found bool) {
	for _, p := range s.processes {
		if p.Member == id.QMID() && p.Up && p.State.Voter == id.Suffix() {
			return p, true
		} else if p.Member == id.QMID() && p.Instance == id.Instance() {
			process, found = p, true
		}
	}
	return process, found
}

// isRunning reports that a live process has exactly the Raft stores that a voter id names.
func (s *snapshot) isRunning(id raftfsm.VoterID) bool {
	p, _ := s.processOf(id)
	return id == s.raft.ID || p.Up && p.State.Voter == id.Suffix()
}

// mayReturn is false for a voter whose stores are known to be gone, or that is both banned and down.
func (s *snapshot) mayReturn(id raftfsm.VoterID) bool {
	p, _ := s.processOf(id)
	isThisProcess := id.QMID() == s.qmid && id.Instance() == s.raft.ID.Instance()
	if p.Up || isThisProcess || s.isOrphan(id) {
		return s.isRunning(id)
	}
	return !s.isBanned(id.QMID())
}

// quorumRunning reports that enough voters are running to elect a leader.
func (s *snapshot) quorumRunning() bool { return s.majorityWithout("", s.isRunning) }

// majorityWithout reports whether counts is true of most voters, leaving one voter out unless leftOut is "".
func (s *snapshot) majorityWithout(leftOut raftfsm.VoterID, counts func(raftfsm.VoterID) bool) bool {
	margin := 0
	for _, server := range s.raft.Servers {
		switch {
		case !server.Voting || server.ID == leftOut:
		case counts(server.ID):
			margin++
		default:
			margin--
		}
	}
	return margin > 0
}

// addressOf returns a voter's address. It prefers the one in gossip, which needs no quorum to change.
func (s *snapshot) addressOf(id raftfsm.VoterID) string {
	if p, found := s.processOf(id); found {
		return p.Address
	}
	record, _ := s.storedRecord(id.QMID())
	if id.QMID() == s.qmid && s.declared != nil {
		record = s.declared.memberRecord
	}
	return cmp.Or(record.Instances[id.Instance()], record.address())
}

// storedRecord returns a member's record from the own Raft stores, whether or not they count as a replica.
func (s *snapshot) storedRecord(qmid string) (record memberRecord, found bool) {
	if s.raftNode != nil {
		if owner := s.raftNode.State().Owners[qmid]; owner != nil && owner.Member != nil {
			return decode[memberRecord](owner.Member.Data), true
		}
	}
	return record, false
}

// isOrphan reports that a voter's queue manager has no such instance any more. A voter from before the queue manager
// was replicated is an orphan only once it has stopped, since it gives up its own vote.
func (s *snapshot) isOrphan(id raftfsm.VoterID) bool {
	record, found := s.storedRecord(id.QMID())
	if id.QMID() == s.qmid && s.declared.isMember() {
		record, found = s.declared.memberRecord, true
	}
	_, named := record.Instances[id.Instance()]
	neverReplicated := id.Instance() == "" && len(record.Instances) == 0
	return found && !named && !neverReplicated && !s.isRunning(id)
}

// obsoleteServers returns the other servers that are orphans, or whose queue managers are not full repositories.
func (s *snapshot) obsoleteServers() (ids []raftfsm.VoterID) {
	for _, server := range s.raft.Servers {
		if server.ID != s.raft.ID && (!isFull(s.replica, server.ID.QMID()) || s.isOrphan(server.ID)) {
			ids = append(ids, server.ID)
		}
	}
	return ids
}
