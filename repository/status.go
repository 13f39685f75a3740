package repository

import (
	"cmp"
	"slices"
	"time"
)

type Role string

const (
	NotMember Role = "none" // it has no cluster-receiver channel
	Partial   Role = "partial"
	Full      Role = "full"
)

type Status struct {
	Cluster   string
	Role      Role
	Address   string
	Suspended bool
	Draining  bool
	// Group, Epoch and Index say which Raft group's directory this member holds or caches, and up to which change.
	Group string
	Epoch uint64
	Index uint64
	// Raft is nil unless this member runs Raft.
	Raft *RaftStatus
	// Unpublished counts the member's own records that the group is not known to have.
	Unpublished int
	Seeds       []SeedStatus
	// Banned, unless empty, says who removed this member by force, when, and how it can return.
	Banned string
	// Blocked are the other queue managers that a rule keeps out, in order of name.
	Blocked    []Block
	UDPBlocked bool
	Cache      []CacheEntry
	// Connections counts, by protocol, those that this member has made and accepted in the cluster. Channels are not among them.
	Connections map[string]uint64
	// Warnings describe every problem, those above included, each with its remedy.
	Warnings []string
}

type RaftStatus struct {
	// State is "leader", "follower" or "candidate".
	State string
	// Leader is the name of the leading queue manager, if there is one.
	Leader        string
	Voters        []Voter
	Term          uint64
	LastIndex     uint64
	SnapshotIndex uint64
	// Quorum reports that the group has a leader, and so can take changes.
	Quorum bool
	// CaughtUp reports that the replica has caught up once, and answers look-ups.
	CaughtUp bool
}

type Voter struct {
	ID       string
	QMID     string
	Name     string
	Instance string
	// Voting is false while the server catches up.
	Voting   bool
	Liveness Liveness
}

// SeedStatus is the outcome of the last attempt on a seed. Before the first, QMID and Error are both empty.
type SeedStatus struct {
	Seed
	QMID  string
	Name  string
	Error string
	// Removed reports that the seed's member was removed by force. Error then says what to do.
	Removed bool
}

// CacheEntry describes one name that a partial repository remembers.
type CacheEntry struct {
	Name string
	// Instances (of a queue) and Members are both zero for a name that is known not to exist.
	Instances int
	Members   int
	// Age is the time since a full repository confirmed the entry.
	Age time.Duration
	// Overdue reports that the entry is past CacheRefresh and nobody has confirmed it.
	Overdue bool
}

// Status describes the repository at this moment. It makes no network call.
func (r *Repository) Status() Status {
	snap := r.tracker.current()
	at := r.view.position()
	s := Status{
		Cluster: r.config.Cluster, Role: NotMember, Group: at.Group.ID, Epoch: at.Group.Epoch, Index: at.Index,
		Unpublished: r.publisher.unpublished(snap), Cache: r.view.describeCache(), Blocked: r.blockedMembers(snap),
		Connections: r.admitter.streamCounts(),
		// A member that blocks this one drops its datagrams, which says nothing of a firewall.
		UDPBlocked: snap.gossipPool != nil && snap.gossipPool.UDPBlocked() && len(r.admitter.refusalsMet()) == 0,
	}
	if snap.declared.isMember() {
		s.Role, s.Address, s.Suspended, s.Draining = Partial, snap.address, snap.declared.Suspended, snap.declared.Draining
		if snap.declared.full {
			s.Role = Full
		}
	}
	if snap.ban != nil {
		s.Banned = r.banError(snap.ban).Error()
	}
	if snap.raftNode != nil {
		s.Raft = snap.raftStatus()
	}
	if snap.declared == nil {
		return s
	}
	advice := newAdvisor(snap, r.view)
	for _, seed := range snap.declared.seeds {
		result := r.seeds.result(seed)
		status := SeedStatus{Seed: seed, QMID: result.QMID, Name: result.Name}
		if result.err != nil {
			status.Error = result.err.Error()
		}
		advice.annotate(&status)
		s.Seeds = append(s.Seeds, status)
	}
	s.Warnings = r.warnings(snap, s, advice)
	return s
}

func (s *snapshot) raftStatus() *RaftStatus {
	raft, state := s.raftNode.Status(), s.raftNode.State()
	nameOf := func(qmid string) string {
		if owner := state.Owners[qmid]; owner != nil {
			return owner.Name
		}
		if qmid == s.qmid {
			return s.self.Name
		}
		return qmid
	}
	status := &RaftStatus{State: "follower", Leader: nameOf(raft.Leader.QMID()), Quorum: raft.Leader != "", CaughtUp: raft.CaughtUp}
	if raft.Leading() {
		status.State = "leader"
	} else if raft.Candidate {
		status.State = "candidate"
	}
	status.Term, status.LastIndex, status.SnapshotIndex = s.raftNode.Progress()
	for _, server := range raft.Servers {
		qmid := server.ID.QMID()
		v := Voter{ID: string(server.ID), QMID: qmid, Name: nameOf(qmid), Instance: server.ID.Instance(), Voting: server.Voting, Liveness: s.liveness(qmid)}
		if s.isRunning(server.ID) {
			v.Liveness = Up
		} else if v.Instance != "" {
			v.Liveness = Down
		}
		status.Voters = append(status.Voters, v)
	}
	slices.SortFunc(status.Voters, func(a, b Voter) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return status
}
