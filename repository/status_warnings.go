package repository

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// warnings are the lines that ferry status shows for one cluster. Each names a problem and its remedy.
type warnings []string

func (w *warnings) add(format string, args ...any) { *w = append(*w, fmt.Sprintf(format, args...)) }

func (r *Repository) warnings(snap *snapshot, s Status, advice advisor) []string {
	w := slices.Concat(warnings(advice.warnings()), r.memberWarnings(snap, s, advice))
	if snap.joined() {
		w.addGroup(snap, s)
		if snap.replica != nil {
			w.addVoters(s, advice)
		}
		w.addUncommitted(snap, r.publisher.uncommitted())
	}
	w.addBlocks(s, advice.known, r.admitter.refusalsMet())
	w = append(w, r.gossip.lastError.String(), r.raft.lastError.String(), r.overlayLoop.lastError.String(), r.cacheWriter.lastError.String(), r.guard.warning())
	w = append(w, r.sharedWarnings(snap)...)
	return slices.DeleteFunc(w, func(line string) bool { return line == "" })
}

func (r *Repository) memberWarnings(snap *snapshot, s Status, advice advisor) warnings {
	w := warnings{s.Banned}
	switch {
	case snap.declared.isMember():
		w = append(w, r.contacts.addressError.String())
	case len(snap.declared.Receivers) > 0:
		w.add("CLUSRCVR %s has no address; set its CONNAME to where the others reach this queue manager", snap.declared.Receivers[0].Channel)
	default:
		w.add("this queue manager is not a member of cluster %s until it has a CLUSRCVR channel there; define one", s.Cluster)
	}
	for _, seed := range s.Seeds {
		name := cmp.Or(seed.Channel, strings.Join(seed.Addresses, ","))
		if seed.Error != "" {
			w.add("seed %s: %s", name, seed.Error)
		} else if seed.QMID == snap.qmid && len(s.Seeds) == 1 && len(snap.peers) == 0 {
			w.add("seed %s leads back to this queue manager; name another member", name)
		}
	}
	if err := r.publisher.progress().err; s.Unpublished > 0 && err != nil && snap.ban == nil {
		outlook := ", and will be published by themselves"
		if errors.Is(err, ErrNoQuorum) && advice.voterReplaced() {
			outlook = " until the old QMID of the re-created full repository is removed"
		}
		w.add("unpublished changes (%d) wait here%s: %v", s.Unpublished, outlook, err)
	}
	if s.UDPBlocked {
		w.add("no member answers over UDP, so failures are noticed more slowly; open UDP port %d, and the others', in the firewall", r.config.Mux.Addr().Port)
	}
	if overdue := slices.DeleteFunc(slices.Clone(s.Cache), func(e CacheEntry) bool { return !e.Overdue }); len(overdue) > 0 {
		w.add("cached names (%d, such as %s) have gone unconfirmed for over %v and will be dropped at %v; bring a full repository back",
			len(overdue), overdue[0].Name, r.settings.CacheRefresh, r.settings.CacheExpiry)
	}
	return w
}

func (w *warnings) addGroup(snap *snapshot, s Status) {
	// The winning group delays nobody while it has a leader, and the other may be a dead member that still seems up.
	winsWithoutLeader := snap.merging && snap.replica != nil && snap.raft.Leader == ""
	outranked := snap.raft.CaughtUp && snap.raft.Group != snap.newest.Group
	switch {
	case winsWithoutLeader || outranked:
		w.add("two groups of full repositories have met, and merge as soon as group %s has a quorum", snap.newest.Group)
	case snap.noDirectory():
		w.add("no full repository is reachable: cached names still route, and others give reason 2189; start one, or correct the CLUSSDR channels")
	case snap.replica != nil && !snap.established && snap.seedsTriedOnce:
		w.add("this full repository stands alone and has never reached some of its seeds, so unknown names give reason 2189; start those queue managers, or delete their CLUSSDR channels")
	}
	if names := snap.awaited.sorted(); len(names) > 0 {
		w.add("the directory was lost or restored, and has not heard from %.200s since, so unknown names give reason 2189. Start each, or if one is gone for good run RESET CLUSTER(%s) ACTION(FORCEREMOVE) QMNAME(%s)",
			strings.Join(names, ", "), quoteForMQSC(s.Cluster), quoteForMQSC(names[0]))
	}
}

func (w *warnings) addVoters(s Status, advice advisor) {
	var voters int
	var away, replaced, blocked []string
	var firstAway string
	for _, voter := range s.Raft.Voters {
		if voter.Voting {
			voters++
			switch {
			case advice.replaced(voter.QMID):
				replaced = append(replaced, voter.Name)
			case advice.snap.admissions.blocks(voter.QMID):
				blocked = append(blocked, voter.Name)
			case voter.Liveness != Up:
				away = append(away, strings.TrimSuffix(voter.Name+"/"+voter.Instance, "/"))
				firstAway = cmp.Or(firstAway, voter.Name)
			}
		}
	}
	switch {
	case !s.Raft.Quorum && len(replaced) > 0:
		w.add("the full repositories have no quorum until the old QMID of %s is removed: "+withoutQuorum,
			strings.Join(replaced, " or "))
	case !s.Raft.Quorum && len(blocked) > 0:
		w.add("the full repositories have no quorum while %s is blocked: "+withoutQuorum+". Admit it again, or remove it by force",
			strings.Join(slices.Compact(blocked), " or "))
	case !s.Raft.Quorum && len(away) > 0:
		w.add("the full repositories have no quorum without %s: "+withoutQuorum+". Start it, or if it is lost for good run RESET CLUSTER(%s) ACTION(FORCEREMOVE) QMNAME(%s)",
			strings.Join(away, " or "), quoteForMQSC(s.Cluster), quoteForMQSC(firstAway))
	case !s.Raft.Quorum:
		w.add("the full repositories have no leader: " + withoutQuorum + ". If this lasts, check that each can reach the others")
	case len(away) > 0:
		w.add("full repository %s is down", strings.Join(away, ", "))
	}
	switch voters {
	case 1:
		w.add("the cluster has one full repository, and cannot learn or look up new names while it is down; make three with ALTER QMGR REPOS(%s)", s.Cluster)
	case 2:
		w.add("with two full repositories, shared definitions cannot change and unknown names give reason 2189 whenever either is down; make a third with ALTER QMGR REPOS(%s)", s.Cluster)
	}
}
