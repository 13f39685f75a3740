package repository

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Status describes the repository now. It makes no network call.
func (r *Repository) Status() Status {
	w := r.world.Load()
	at := r.view.position()
	s := Status{
		Cluster: r.config.Cluster, Role: NotMember, Group: at.Group.ID, Epoch: at.Group.Epoch, Index: at.Index,
		Unpublished: r.publisher.unpublished(w), Cache: r.view.describeCache(),
		UDPBlocked: w.pool != nil && w.pool.UDPBlocked(),
	}
	if w.own.member() {
		s.Role, s.Address, s.Suspended, s.Draining = Partial, r.ownAddress(w.own), w.own.Suspended, w.own.Draining
		if w.own.full {
			s.Role = Full
		}
	}
	if w.ban != nil {
		s.Banned = r.banError(w.ban).Error()
	}
	if w.node != nil {
		s.Raft = r.raftStatus(w)
	}
	if w.own == nil {
		return s
	}
	advice := r.advisor(w)
	for _, seed := range w.own.seeds {
		result := r.contacts.result(seed)
		status := SeedStatus{Channel: seed.Channel, Addresses: slices.Clone(seed.Addresses), QMID: result.QMID, Name: result.Name}
		if result.err != nil {
			status.Error = result.err.Error()
		}
		advice.annotate(&status)
		s.Seeds = append(s.Seeds, status)
	}
	s.Warnings = slices.Concat(advice.warnings(), r.memberWarnings(w, s, advice), groupWarnings(w, s, advice),
		[]string{r.herald.trouble.String(), r.steward.trouble.String(), r.archivist.trouble.String(), r.sentry.warning()})
	s.Warnings = slices.DeleteFunc(s.Warnings, func(warning string) bool { return warning == "" })
	return s
}

func (r *Repository) raftStatus(w *world) *RaftStatus {
	voter, state := w.node.Status(), w.node.State()
	nameOf := func(qmid string) string {
		if owner := state.Owners[qmid]; owner != nil {
			return owner.Name
		}
		if qmid == w.qmid {
			return r.config.Name
		}
		return qmid
	}
	s := &RaftStatus{State: "follower", Leader: nameOf(voter.Leader.QMID()), Quorum: voter.Leader != "", CaughtUp: voter.CaughtUp}
	if voter.Leading() {
		s.State = "leader"
	} else if voter.Candidate {
		s.State = "candidate"
	}
	s.Term, s.LastIndex, s.SnapshotIndex = w.node.Progress()
	for _, server := range voter.Servers {
		qmid := server.ID.QMID()
		v := Voter{ID: string(server.ID), QMID: qmid, Name: nameOf(qmid), Instance: server.ID.Instance(), Voting: server.Voting, Liveness: w.liveness(qmid)}
		if w.running(server.ID) {
			v.Liveness = Up
		} else if v.Instance != "" {
			v.Liveness = Down
		}
		s.Voters = append(s.Voters, v)
	}
	slices.SortFunc(s.Voters, func(a, b Voter) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return s
}

func (r *Repository) memberWarnings(w *world, s Status, advice advisor) []string {
	warnings := []string{s.Banned}
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	switch {
	case w.own.member():
		warnings = append(warnings, r.contacts.misaddressed.String())
	case len(w.own.Receivers) > 0:
		warn("CLUSRCVR %s has no address; set its CONNAME to where the others reach this queue manager", w.own.Receivers[0].Channel)
	default:
		warn("this queue manager is not a member of cluster %s until it has a CLUSRCVR channel there; define one", s.Cluster)
	}
	for _, seed := range s.Seeds {
		name := cmp.Or(seed.Channel, strings.Join(seed.Addresses, ","))
		if seed.Error != "" {
			warn("seed %s: %s", name, seed.Error)
		} else if seed.QMID == w.qmid && len(s.Seeds) == 1 && len(w.peers) == 0 {
			warn("seed %s leads back to this queue manager; name another member", name)
		}
	}
	if err := r.publisher.progress().err; s.Unpublished > 0 && err != nil && w.ban == nil {
		outlook := ", and will be published by themselves"
		if errors.Is(err, ErrNoQuorum) && advice.voterReplaced() {
			outlook = " until the old QMID of the re-created full repository is removed"
		}
		warn("unpublished changes (%d) wait here%s: %v", s.Unpublished, outlook, err)
	}
	if s.UDPBlocked {
		warn("no member answers over UDP, so failures are noticed more slowly; open UDP port %d, and the others', in the firewall", r.config.Mux.Addr().Port)
	}
	if overdue := slices.DeleteFunc(slices.Clone(s.Cache), func(e CacheEntry) bool { return !e.Overdue }); len(overdue) > 0 {
		warn("cached names (%d, such as %s) have gone unconfirmed for over %v and will be dropped at %v; bring a full repository back",
			len(overdue), overdue[0].Name, r.settings.CacheRefresh, r.settings.CacheExpiry)
	}
	return warnings
}

func groupWarnings(w *world, s Status, advice advisor) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	switch {
	case !w.own.member() || w.ban != nil:
		return nil
	// A winner with a leader holds nobody up, and its rival may be a dead member that gossip has yet to miss.
	case w.rivals && w.replica != nil && w.voter.Leader == "", w.voter.CaughtUp && w.voter.Group != w.newest.Group:
		warn("two groups of full repositories have met, and merge as soon as group %s has a quorum", w.newest.Group)
	case w.replica == nil && len(w.sources) == 0:
		warn("no full repository is in reach: cached names still route, and others give reason 2189; start one, or correct the CLUSSDR channels")
	case w.replica != nil && !w.informed && w.lookedAround:
		warn("this full repository stands alone and has never reached some of its seeds, so unknown names give reason 2189; start those queue managers, or delete their CLUSSDR channels")
	}
	if names := w.awaited.sorted(); len(names) > 0 {
		warn("the directory was lost or restored, and has not heard from %.200s since, so unknown names give reason 2189. Start each, or if one is gone for good run RESET CLUSTER(%s) ACTION(FORCEREMOVE) QMNAME(%s)",
			strings.Join(names, ", "), asTyped(s.Cluster), asTyped(names[0]))
	}
	if w.replica == nil || s.Raft == nil {
		return warnings
	}
	return append(warnings, voterWarnings(s, advice)...)
}

func voterWarnings(s Status, advice advisor) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	var voters int
	var away, replaced []string
	var lost string
	for _, voter := range s.Raft.Voters {
		if voter.Voting {
			voters++
			if advice.replaced(voter.QMID) {
				replaced = append(replaced, voter.Name)
			} else if voter.Liveness != Up {
				away, lost = append(away, strings.TrimSuffix(voter.Name+"/"+voter.Instance, "/")), cmp.Or(lost, voter.Name)
			}
		}
	}
	switch {
	case !s.Raft.Quorum && len(replaced) > 0:
		warn("the full repositories have no quorum until the old QMID of %s is removed: messages and look-ups go on, and changes wait at their owners",
			strings.Join(replaced, " or "))
	case !s.Raft.Quorum && len(away) > 0:
		warn("the full repositories have no quorum without %s: messages and look-ups go on, and changes wait at their owners. Start it, or if it is lost for good run RESET CLUSTER(%s) ACTION(FORCEREMOVE) QMNAME(%s)",
			strings.Join(away, " or "), asTyped(s.Cluster), asTyped(lost))
	case !s.Raft.Quorum:
		warn("the full repositories have no leader; if this lasts, check that each can reach the others")
	case len(away) > 0:
		warn("full repository %s is down", strings.Join(away, ", "))
	}
	switch voters {
	case 1:
		warn("the cluster has one full repository, and cannot learn or look up new names while it is down; make three with ALTER QMGR REPOS(%s)", s.Cluster)
	case 2:
		warn("with two full repositories, changes wait whenever either is down; make a third with ALTER QMGR REPOS(%s)", s.Cluster)
	}
	return warnings
}
