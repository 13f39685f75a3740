package repository

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// snapshot is everything that this member knows at one moment. It is immutable once the tracker has made it.
// It has nothing to do with Raft's snapshots.
type snapshot struct {
	qmid     string
	declared *ownRecords  // what this queue manager has declared; nil before the first Declare
	address  string       // where the others reach this process; "" unless the queue manager is a member
	ban      *raftfsm.Ban // nil unless this member was removed by force
	self     gossipState  // what this process says of itself in gossip

	shared     *SharedSet
	admissions *admissions
	report     *blockReport // whom the own rules block; nil without a replica

	gossipPool *gossipPool     // nil while this process is not in gossip
	processes  []peer          // all the other processes in gossip, standbys included
	peers      map[string]peer // one for each other member, by QMID; it is up only if its active instance is
	// seedsTried reports that every seed has been tried since the seeds or the pool last changed.
	seedsTried bool
	// seedsTriedOnce reports that the seeds, and the members that were known before, have been tried since the start.
	seedsTriedOnce bool

	raftNode *raftfsm.Node // nil unless this process has Raft stores
	raft     raftfsm.Status
	// committed is nil unless the node has caught up once and no live group outranks its own.
	committed    *raftfsm.State
	overlay      *overlay                   // the stored changes that committed lacks
	uncommitted  map[string]raftfsm.Version // versionOf each owner that the overlay changes, by QMID
	electionEnds time.Time                  // while there is no leader, when the election counts as failed
	// replica is the directory that is served: committed, with the overlay over it. It has the index of committed.
	replica    *raftfsm.State
	exclusions exclusions // of the replica
	// established reports that the replica is the cluster's, and not that of a new full repository that stands alone.
	established bool
	awaited     memberNames // the members whose records the replica has lost
	anyPending  bool        // a running member has changes that are not committed

	newest       position // the highest group with a live replica, and the highest index among its replicas
	replicaPeers []peer   // the other processes with a replica of that group, best first
	merging      bool     // another group is alive, and has yet to merge with the newest
}

// readGossip fills in processes and peers. Of a member's processes, an active one is preferred to a standby.
func (s *snapshot) readGossip() {
	if s.gossipPool != nil {
		s.processes = s.gossipPool.Peers()
	}
	s.peers = map[string]peer{}
	for _, p := range s.processes {
		p.Up = p.Up && !p.State.Standby
		best, seen := s.peers[p.Member]
		better := !best.Up && (p.Up || best.State.Standby)
		if p.Member != s.qmid && (!seen || better) {
			s.peers[p.Member] = p
		}
	}
}

func (s *snapshot) readRaft() {
	if s.raftNode == nil {
		return
	}
	s.raft = s.raftNode.Status()
	s.self.Voter = s.raft.ID.Suffix()
	if s.raft.CaughtUp && s.raft.Failure == nil {
		s.replica = s.raftNode.State()
		s.self.ReplicaAt = position{s.raft.Group, s.replica.Index}
	}
}

// rankGroups fills in newest, replicaPeers and merging. It drops the replica if another group outranks the own one.
func (s *snapshot) rankGroups() {
	s.newest = s.self.ReplicaAt
	for _, p := range s.processes {
		if at := p.State.ReplicaAt; p.Up && (at.Group.Outranks(s.newest.Group) || at.covers(s.newest)) {
			s.newest = at
		}
	}
	if s.self.ReplicaAt.Group != s.newest.Group {
		s.replica = nil
	}
	for _, p := range s.processes {
		switch {
		case !p.Up || p.State.ReplicaAt == position{}:
		case p.State.ReplicaAt.Group == s.newest.Group:
			s.replicaPeers = append(s.replicaPeers, p)
		case !s.isBanned(p.Member): // A banned member's records would not be merged.
			s.merging = true
		}
	}
	// The best peer has the highest index, and then is authoritative. Equals stay in random order, which spreads the load.
	rank := func(p peer) uint64 {
		if p.State.Authoritative {
			return 2*p.State.ReplicaAt.Index + 1
		}
		return 2 * p.State.ReplicaAt.Index
	}
	rand.Shuffle(len(s.replicaPeers), func(i, j int) { s.replicaPeers[i], s.replicaPeers[j] = s.replicaPeers[j], s.replicaPeers[i] })
	slices.SortStableFunc(s.replicaPeers, func(a, b peer) int { return cmp.Compare(rank(b), rank(a)) })
}

// findPending counts standbys too, since each has an overlay of its own.
func (s *snapshot) findPending() bool {
	return s.self.Pending || slices.ContainsFunc(s.processes, func(p peer) bool { return p.Up && p.State.Pending && !s.isBanned(p.Member) })
}

func (s *snapshot) isBanned(qmid string) bool {
	return s.replica != nil && s.replica.OwnerStatus(qmid).Ban != nil
}

// sameAnswers reports that every look-up gives the same answer from both snapshots.
func (s *snapshot) sameAnswers(other *snapshot) bool {
	sameDigest := s.declared != nil && other.declared != nil && s.declared.digest == other.declared.digest
	sameRecords := s.declared == other.declared || sameDigest
	sameSelf := s.ban == other.ban && s.self == other.self && s.seedsTriedOnce == other.seedsTriedOnce && s.admissions == other.admissions
	sameReplica := (s.replica == nil) == (other.replica == nil) && s.overlay == other.overlay && s.established == other.established && s.authoritative() == other.authoritative()
	sameFulls := (len(s.replicaPeers) == 0) == (len(other.replicaPeers) == 0) && s.anyPeerAuthoritative() == other.anyPeerAuthoritative()
	return sameRecords && sameSelf && sameReplica && sameFulls &&
		maps.EqualFunc(s.peers, other.peers, func(a, b peer) bool {
			return a.Up == b.Up && a.State.Suspended == b.State.Suspended && a.State.Draining == b.State.Draining
		})
}

// upToDate reports that the replica has the latest records of each running member that it lists.
func (s *snapshot) upToDate() bool {
	return s.established && s.raft.Leader != "" && !s.anyPending
}

// authoritative reports that the own replica may say that a name does not exist.
func (s *snapshot) authoritative() bool {
	return s.self.Authoritative && s.self.ReplicaAt.covers(s.newest)
}

// anyPeerAuthoritative reports that another full repository may say that a name does not exist.
func (s *snapshot) anyPeerAuthoritative() bool {
	return slices.ContainsFunc(s.replicaPeers, func(p peer) bool { return p.State.Authoritative })
}

// whyNotAuthoritative returns the reason as a sentence without its subject.
func (s *snapshot) whyNotAuthoritative() string {
	switch {
	case !s.established:
		return "has not yet met the others"
	case len(s.awaited) > 0:
		return fmt.Sprintf("has not heard from %.200s since the directory was lost", strings.Join(s.awaited.sorted(), ", "))
	case s.raft.Leader == "":
		return "has no quorum, so another full repository may know of names that it does not"
	}
	return "is still catching up with the members"
}

// noDirectory reports that no replica is reachable, here or elsewhere.
func (s *snapshot) noDirectory() bool { return s.replica == nil && len(s.replicaPeers) == 0 }

// joined reports that this queue manager is a member, and is not banned.
func (s *snapshot) joined() bool { return s.declared.isMember() && s.ban == nil }

func (s *snapshot) shouldVote() bool { return s.joined() && s.declared.full }

// forming reports that the directory is likely to become reachable by itself in a moment.
func (s *snapshot) forming() bool {
	electing := s.replica != nil && s.raft.Leader == "" && s.quorumRunning() && !s.self.NoQuorum
	gettingReplica := s.shouldVote() && s.replica == nil
	return s.joined() && (!s.seedsTried || s.merging || electing || gettingReplica)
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
