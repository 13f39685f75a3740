package repository

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/gossip"
	"github.com/ferrymq/ferry/raftfsm"
)

// position is a point in one group's directory.
type position struct {
	Group raftfsm.Group `json:"group"`
	Index uint64        `json:"index"`
}

// covers reports that p is in the same group as other, and no older.
func (p position) covers(other position) bool {
	return p.Group == other.Group && p.Index >= other.Index
}

// presence is what gossip says of each member.
type presence struct {
	Name      string `json:"name,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
	Draining  bool   `json:"draining,omitempty"`
	Standby   bool   `json:"standby,omitempty"`
	// Held is set while the member has changes that no group can take.
	Held bool `json:"held,omitempty"`
	// Voter is the suffix of the member's voter id, while it has Raft stores.
	Voter string `json:"voter,omitempty"`
	// At is set while its replica answers look-ups, and Sure while it may also say that a name does not exist.
	At   position `json:"at,omitzero"`
	Sure bool     `json:"sure,omitempty"`
}

type (
	pool = gossip.Pool[presence, notice]
	peer = gossip.Peer[presence]
)

// world is all that is known at one moment. It is immutable.
type world struct {
	qmid string
	// own is nil before the first declaration.
	own  *ownSet
	ban  *raftfsm.Ban
	pool *pool
	// processes are all the others in gossip. peers has one for each other member, which is up only if it is active.
	processes []peer
	peers     map[string]peer
	// seedsTried reports that every seed has had its turn since the seeds or the pool last changed.
	seedsTried bool
	// lookedAround reports that they have had one since the start, and with them the members that were known before.
	lookedAround bool

	node  *raftfsm.Node
	voter raftfsm.Status
	// replica is nil unless the node has caught up once and no live group outranks its own.
	replica  *raftfsm.State
	disputes disputes // of the replica
	presence presence
	// informed reports that the replica is the cluster's, and not that of a newcomer that has yet to meet the others.
	informed bool
	// awaited are the members whose records the replica lacks, and waiting the QMIDs of those with changes that it lacks.
	awaited memberNames
	waiting []string

	// newest is the highest group with a live replica, and the highest index among those.
	newest position
	// sources are the other members with such a replica, best first.
	sources []peer
	// rivals reports that another group is alive, and has yet to merge with the newest.
	rivals bool
}

// gather makes a new world, and wakes the loops. Call it after changing anything that a world holds.
func (r *Repository) gather() {
	r.gathering.Lock()
	defer r.gathering.Unlock()
	w := &world{
		qmid: r.config.QMID, own: r.own.Load(), ban: r.ledger.read().Ban,
		pool: r.herald.pool.Load(), node: r.steward.node.Load(), peers: map[string]peer{},
	}
	w.seedsTried = r.contacts.tried(w)
	w.lookedAround = w.seedsTried || r.world.Load().lookedAround
	if w.pool != nil {
		w.processes = w.pool.Peers()
	}
	for _, p := range w.processes {
		p.Up = p.Up && !p.State.Standby
		if best, heard := w.peers[p.Member]; p.Member != w.qmid && (!heard || !best.Up && (p.Up || best.State.Standby)) {
			w.peers[p.Member] = p
		}
	}
	w.presence.Name, w.presence.Standby, w.presence.Held = r.config.Name, r.config.standby, r.publisher.held.Load()
	if w.own != nil {
		w.presence.Suspended, w.presence.Draining = w.own.Suspended, w.own.Draining
	}
	if w.node != nil {
		w.voter = w.node.Status()
		w.presence.Voter = w.voter.ID.Suffix()
		if w.voter.CaughtUp && w.voter.Failure == nil {
			w.replica = w.node.State()
			w.presence.At = position{w.voter.Group, w.replica.Index}
		}
	}
	w.rankGroups()
	if old := r.world.Load(); w.replica == old.replica {
		w.disputes, w.awaited = old.disputes, old.awaited
	} else if w.replica != nil {
		w.disputes, w.awaited = disputesOf(w.replica), awaitedIn(w.replica)
	}
	// A group that has never had company may be a newcomer's own, with the real one behind a seed.
	established := len(w.voter.Servers) > 1 || w.voter.Group.Epoch > 1 || r.contacts.reachedAll(w)
	// A replica that has just started cannot yet know how much it missed.
	w.informed = w.replica != nil && !w.rivals && established && w.lookedAround
	w.waiting = w.waitingMembers()
	w.presence.Sure = w.current() && len(w.awaited) == 0 && r.steward.gathering.Load() == 0 && r.steward.outdated.Load() != w.node

	// The pool and the view come first: whoever sees the new world may count on both.
	if w.pool != nil {
		if err := w.pool.Set(w.presence); err != nil {
			r.log.Error("cannot gossip this member's state", "error", err)
		}
	}
	visible := r.view.adopt(w)
	r.callbacks.post(visible, r.compare(r.world.Swap(w), w)...)
	r.changed.fire()
}

func (w *world) rankGroups() {
	w.newest = w.presence.At
	for _, p := range w.processes {
		if at := p.State.At; p.Up && (at.Group.Outranks(w.newest.Group) || at.covers(w.newest)) {
			w.newest = at
		}
	}
	if w.presence.At.Group != w.newest.Group {
		w.replica = nil
	}
	for _, p := range w.processes {
		switch {
		case !p.Up || p.State.At == position{}:
		case p.State.At.Group == w.newest.Group:
			w.sources = append(w.sources, p)
		case !w.disowns(p.Member):
			w.rivals = true
		}
	}
	// Equals stay in random order, which spreads the load.
	rand.Shuffle(len(w.sources), func(i, j int) { w.sources[i], w.sources[j] = w.sources[j], w.sources[i] })
	slices.SortStableFunc(w.sources, func(a, b peer) int {
		return cmp.Or(cmp.Compare(b.State.At.Index, a.State.At.Index), compareBool(b.State.Sure, a.State.Sure))
	})
}

// disowns reports that the replica bans a member, whose records would then not be merged.
func (w *world) disowns(qmid string) bool {
	return w.replica != nil && w.replica.Standing(qmid).Ban != nil
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// compare logs the events between two worlds, and returns the members that came up.
func (r *Repository) compare(old, w *world) (returned []string) {
	for qmid, p := range w.peers {
		switch before := old.peers[qmid]; {
		case p.Up && (!before.Up || before.Run != p.Run):
			r.log.Info("member is up", "qmid", qmid, "address", p.Address)
			returned = append(returned, qmid)
		case !p.Up && before.Up:
			r.log.Info("member is down", "qmid", qmid, "left", p.Left)
		}
	}
	if leader := w.voter.Leader; leader != old.voter.Leader && w.node == old.node {
		if leader != "" {
			r.log.Info("the full repositories have a leader", "qmid", leader.QMID())
		} else if r.tasks.ctx.Err() == nil {
			r.log.Warn("the full repositories have no leader; look-ups go on, and changes wait")
		}
	}
	return returned
}

// looksLike reports that both worlds give the same answers.
func (w *world) looksLike(other *world) bool {
	return (w.own == other.own || w.own != nil && other.own != nil && w.own.digest == other.own.digest) &&
		w.ban == other.ban && w.lookedAround == other.lookedAround && w.presence == other.presence && w.certain() == other.certain() &&
		w.informed == other.informed &&
		(w.replica == nil) == (other.replica == nil) && w.anySure() == other.anySure() &&
		(len(w.sources) == 0) == (len(other.sources) == 0) &&
		maps.EqualFunc(w.peers, other.peers, func(a, b peer) bool {
			return a.Up == b.Up && a.State.Suspended == b.State.Suspended && a.State.Draining == b.State.Draining
		})
}

// current reports that the replica has the latest records of each running member that it lists.
func (w *world) current() bool { return w.informed && w.voter.Leader != "" && len(w.waiting) == 0 }

// whyUnsure says why the replica cannot rule a name out.
func (w *world) whyUnsure() string {
	switch {
	case !w.informed:
		return "has not yet met the others"
	case len(w.awaited) > 0:
		return fmt.Sprintf("has not heard from %.200s since the directory was lost", strings.Join(w.awaited.sorted(), ", "))
	case w.voter.Leader == "":
		return "has no quorum, so a new definition may be waiting at its owner"
	}
	return "is still catching up with the members"
}

// certain reports that the own replica may say that a name does not exist.
func (w *world) certain() bool { return w.presence.Sure && w.presence.At.covers(w.newest) }

// anySure reports that a source may say so.
func (w *world) anySure() bool {
	return slices.ContainsFunc(w.sources, func(p peer) bool { return p.State.Sure })
}

// wantsVote reports that this member ought to be a voter.
func (w *world) wantsVote() bool { return w.own.member() && w.own.full && w.ban == nil }

// forming reports that a way to the directory is likely to open by itself in a moment.
func (w *world) forming() bool {
	electing := w.replica != nil && w.voter.Leader == "" && w.majority("", w.running)
	return w.own.member() && w.ban == nil && (!w.seedsTried || w.rivals || electing || w.wantsVote() && w.replica == nil)
}

func (w *world) liveness(qmid string) Liveness {
	p, heard := w.peers[qmid]
	switch {
	case p.Up || qmid == w.qmid:
		return Up
	case heard:
		return Down
	}
	return Unheard
}

// running reports that gossip sees the very stores that a voter id names.
func (w *world) running(id raftfsm.VoterID) bool {
	p, _ := w.keeper(id)
	return id == w.voter.ID || p.Up && p.State.Voter == id.Suffix()
}

// majority reports whether the voters for which counts is true outnumber the rest, leaving one out if it is named.
func (w *world) majority(without raftfsm.VoterID, counts func(raftfsm.VoterID) bool) bool {
	lead := 0
	for _, server := range w.voter.Servers {
		switch {
		case !server.Voting || server.ID == without:
		case counts(server.ID):
			lead++
		default:
			lead--
		}
	}
	return lead > 0
}

// addressOf prefers gossip's word, which needs no quorum to change.
func (w *world) addressOf(id raftfsm.VoterID) string {
	if p, heard := w.keeper(id); heard {
		return p.Address
	}
	d, _ := w.detailsOf(id.QMID())
	if id.QMID() == w.qmid && w.own != nil {
		d = w.own.details
	}
	return cmp.Or(d.Instances[id.Instance()], d.address())
}
