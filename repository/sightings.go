package repository

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Sighting is what is known here of a member, from gossip and from the directory.
type Sighting struct {
	QMID, Name string
	Liveness   Liveness
	// Run changes when a member that is Up has restarted, or another of its instances has taken over. It is blank for this one.
	Run       string
	Suspended bool // It is known only of a member that is Up.
	Stopped   bool // It is Down, and said that it was stopping.
	// Withdrawn and Removed say that it has left the cluster, or was removed by force.
	Withdrawn, Removed bool
	// Searching is set only for this member. It has yet to try its seeds, so other members may be missing.
	Searching bool
}

// Sightings describes this member, those that it knows of, and those whose names are given by QMID, in order of name. It asks
// nobody. If this queue manager is no member, it describes only that.
func (r *Repository) Sightings(others map[string]string) []Sighting {
	snap, excluded, listed := r.tracker.current(), r.view.exclusions(), r.view.knownMembers()
	if snap.declared == nil {
		return nil
	}
	self := Sighting{
		QMID: snap.qmid, Name: r.config.Name, Liveness: Up, Suspended: snap.declared.Suspended,
		Withdrawn: !snap.declared.isMember(), Removed: snap.ban != nil, Searching: !snap.seedsTriedOnce,
	}
	all := []Sighting{self}
	if self.Withdrawn || self.Removed {
		return all
	}
	names := map[string]string{}
	maps.Copy(names, others)
	for qmid, p := range snap.peers {
		if p.Up && !snap.admissions.blocks(qmid) {
			names[qmid] = p.State.Name
		}
	}
	for qmid, l := range listed {
		names[qmid] = l.Name
	}
	delete(names, snap.qmid)
	for qmid, name := range names {
		p := snap.peers[qmid]
		_, isListed := listed[qmid]
		all = append(all, Sighting{
			QMID: qmid, Name: name, Liveness: snap.liveness(qmid), Run: fmt.Sprint(p.Run), Suspended: p.State.Suspended, Stopped: p.Left,
			Withdrawn: !isListed && slices.ContainsFunc(excluded.Withdrawn, func(left withdrawal) bool { return left.Name == name }),
			Removed:   excluded.wasRemoved(qmid),
		})
	}
	slices.SortFunc(all, func(a, b Sighting) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.QMID, b.QMID)) })
	return all
}
