package repository

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/raftfsm"
)

// snapshot is everything that this member knows at one moment. It is immutable once the tracker has made it.
// It has nothing to do with Raft's snapshots.
type snapshot struct {
	qmid    string
	own     *ownRecords  // nil before the first declaration
	address string       // where the others reach this process; "" unless the queue manager is a member
	ban     *raftfsm.Ban // nil unless this member was removed by force
	self    gossipState  // what this process says of itself

	pool      *pool           // nil while this process is not in gossip
	processes []peer          // all the other processes in gossip, standbys included
	peers     map[string]peer // one for each other member, by QMID; it is up only if its active instance is
	// seedsTried reports that every seed has been tried since the seeds or the pool last changed.
	seedsTried bool
	// seedsTriedOnce reports that the seeds, and the members that were known before, have been tried since the start.
	seedsTriedOnce bool

	node *raftfsm.Node // nil unless this process has Raft stores
	raft raftfsm.Status
	// replica is nil unless the node has caught up once and no live group outranks its own.
	replica    *raftfsm.State
	exclusions exclusions // of the replica
	// established reports that the replica is the cluster's, and not that of a newcomer that has yet to meet the others.
	established   bool
	awaited       memberNames // the members whose records the replica has lost
	pendingOwners []string    // the QMIDs of the running members with changes that the replica lacks, in order

	newest  position // the highest group with a live replica, and the highest index among its replicas
	sources []peer   // the other processes with a replica of that group, best first
	merging bool     // another group is alive, and has yet to merge with the newest
}

// readGossip fills in processes and peers. Of a member's processes, an active one is preferred to a standby.
func (s *snapshot) readGossip() {
	if s.pool != nil {
		s.processes = s.pool.Peers()
	}
	s.peers = map[string]peer{}
	for _, p := range s.processes {
		p.Up = p.Up && !p.State.Standby
		best, seen := s.peers[p.Member]
		if p.Member != s.qmid && (!seen || !best.Up && (p.Up || best.State.Standby)) {
			s.peers[p.Member] = p
		}
	}
}

func (s *snapshot) readRaft() {
	if s.node == nil {
		return
	}
	s.raft = s.node.Status()
	s.self.Voter = s.raft.ID.Suffix()
	if s.raft.CaughtUp && s.raft.Failure == nil {
		s.replica = s.node.State()
		s.self.At = position{s.raft.Group, s.replica.Index}
	}
}

// rankGroups fills in newest, sources and merging. It drops the replica if another group outranks the own one.
func (s *snapshot) rankGroups() {
	s.newest = s.self.At
	for _, p := range s.processes {
		if at := p.State.At; p.Up && (at.Group.Outranks(s.newest.Group) || at.covers(s.newest)) {
			s.newest = at
		}
	}
	if s.self.At.Group != s.newest.Group {
		s.replica = nil
	}
	for _, p := range s.processes {
		switch {
		case !p.Up || p.State.At == position{}:
		case p.State.At.Group == s.newest.Group:
			s.sources = append(s.sources, p)
		case !s.isBanned(p.Member): // A banned member's records would not be merged.
			s.merging = true
		}
	}
	// The best source has the highest index, and then is sure. Equals stay in random order, which spreads the load.
	rank := func(p peer) uint64 {
		if p.State.Sure {
			return 2*p.State.At.Index + 1
		}
		return 2 * p.State.At.Index
	}
	rand.Shuffle(len(s.sources), func(i, j int) { s.sources[i], s.sources[j] = s.sources[j], s.sources[i] })
	slices.SortStableFunc(s.sources, func(a, b peer) int { return cmp.Compare(rank(b), rank(a)) })
}

func (s *snapshot) findPendingOwners() (qmids []string) {
	if s.self.Pending {
		qmids = append(qmids, s.qmid)
	}
	for qmid, p := range s.peers {
		if p.Up && p.State.Pending && !s.isBanned(qmid) {
			qmids = append(qmids, qmid)
		}
	}
	slices.Sort(qmids)
	return qmids
}

func (s *snapshot) isBanned(qmid string) bool {
	return s.replica != nil && s.replica.OwnerStatus(qmid).Ban != nil
}

func (s *snapshot) sameAnswers(other *snapshot) bool {
	sameRecords := s.own == other.own || s.own != nil && other.own != nil && s.own.digest == other.own.digest
	return sameRecords && s.ban == other.ban && s.self == other.self && s.seedsTriedOnce == other.seedsTriedOnce &&
		(s.replica == nil) == (other.replica == nil) && s.established == other.established && s.sure() == other.sure() &&
		(len(s.sources) == 0) == (len(other.sources) == 0) && s.anySourceSure() == other.anySourceSure() &&
		maps.EqualFunc(s.peers, other.peers, func(a, b peer) bool {
			return a.Up == b.Up && a.State.Suspended == b.State.Suspended && a.State.Draining == b.State.Draining
		})
}

// upToDate reports that the replica has the latest records of each running member that it lists.
func (s *snapshot) upToDate() bool {
	return s.established && s.raft.Leader != "" && len(s.pendingOwners) == 0
}

// sure reports that the own replica may say that a name does not exist.
func (s *snapshot) sure() bool { return s.self.Sure && s.self.At.covers(s.newest) }

// anySourceSure reports that another full repository may say that a name does not exist.
func (s *snapshot) anySourceSure() bool {
	return slices.ContainsFunc(s.sources, func(p peer) bool { return p.State.Sure })
}

// whyUnsure says why the replica cannot rule a name out, as a sentence without its subject.
func (s *snapshot) whyUnsure() string {
	switch {
	case !s.established:
		return "has not yet met the others"
	case len(s.awaited) > 0:
		return fmt.Sprintf("has not heard from %.200s since the directory was lost", strings.Join(s.awaited.sorted(), ", "))
	case s.raft.Leader == "":
		return "has no quorum, so a new definition may be waiting at its owner"
	}
	return "is still catching up with the members"
}

// noDirectory reports that no replica is in reach, here or elsewhere.
func (s *snapshot) noDirectory() bool { return s.replica == nil && len(s.sources) == 0 }

// joined reports that this queue manager is a member, and is not banned.
func (s *snapshot) joined() bool { return s.own.isMember() && s.ban == nil }

func (s *snapshot) shouldVote() bool { return s.joined() && s.own.full }

// forming reports that the directory is likely to come within reach by itself in a moment.
func (s *snapshot) forming() bool {
	electing := s.replica != nil && s.raft.Leader == "" && s.majority("", s.isRunning)
	return s.joined() && (!s.seedsTried || s.merging || electing || s.shouldVote() && s.replica == nil)
}

func (s *snapshot) liveness(qmid string) Liveness {
	p, seen := s.peers[qmid]
	switch {
	case p.Up || qmid == s.qmid:
		return Up
	case seen:
		return Down
	}
	return LivenessUnknown
}
