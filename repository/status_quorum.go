package repository

import (
	"cmp"
	"slices"
	"strings"
)

// withoutQuorum ends a warning that the full repositories have no quorum.
const withoutQuorum = "messages, look-ups and the members' own changes go on, but shared definitions cannot change, and unknown names give reason 2189"

// LacksQuorum reports that this is a full repository whose group has no leader, and is not merely electing one.
func (r *Repository) LacksQuorum() bool { return r.tracker.current().self.NoQuorum }

// addUncommitted says what is in effect ahead of Raft. ownChanges reports that this member's changes are.
func (w *warnings) addUncommitted(snap *snapshot, ownChanges bool) {
	if snap.replica == nil && len(snap.replicaPeers) > 0 && !snap.mayCommit() {
		w.add("the full repositories have no quorum: %s. Run 'ferry status' on %s to see why", withoutQuorum, snap.replicaPeers[0].State.Name)
	}
	const outlook = "and will be committed when the full repositories have a quorum"
	var changed, removed []string
	for qmid := range snap.uncommitted {
		if ban, banned := snap.replica.Bans[qmid]; banned {
			removed = append(removed, cmp.Or(ban.Name, qmid))
		} else {
			changed = append(changed, snap.replica.Owners[qmid].Name)
		}
	}
	slices.Sort(changed)
	slices.Sort(removed)
	if len(changed) > 0 {
		w.add("the latest changes of %.200s are stored here and in effect, %s", strings.Join(changed, ", "), outlook)
	} else if ownChanges {
		w.add("the latest changes of this member are in effect, %s", outlook)
	}
	if len(removed) > 0 {
		w.add("the removal of %.200s by force is stored here and in effect, %s", strings.Join(removed, ", "), outlook)
	}
}
