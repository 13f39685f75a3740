package repository

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// advisor writes the warnings about name clashes and removed members for ferry status and the log, each with its remedy.
type advisor struct {
	exclusions
	snap    *snapshot
	cluster string
	known   map[string]listing // the listed members by QMID, this one included
}

func newAdvisor(snap *snapshot, view *view) advisor {
	a := advisor{snap: snap, cluster: view.config.Cluster}
	if !snap.joined() {
		return a
	}
	a.exclusions, a.known = view.exclusions(), view.allMembers()
	if snap.replica != nil && isFull(snap.replica, snap.qmid) {
		a.known[snap.qmid] = newListing(snap.qmid, snap.replica.Owners[snap.qmid])
	}
	a.Clashes = slices.Concat(a.Clashes, a.unlistedReplacements())
	slices.SortStableFunc(a.Clashes, compareClashes)
	a.Clashes = slices.CompactFunc(a.Clashes, func(x, y clash) bool { return compareClashes(x, y) == 0 })
	return a
}

// unlistedReplacements finds re-created members in gossip, since the loss of a voter may keep them out of the directory.
func (a advisor) unlistedReplacements() (found []clash) {
	snap := a.snap
	running := map[string][]Peer{snap.self.Name: {{QMID: snap.qmid, Name: snap.self.Name, Address: snap.declared.address()}}}
	for qmid, p := range snap.peers {
		if p.Up && !a.wasRemoved(qmid) {
			running[p.State.Name] = append(running[p.State.Name], Peer{QMID: qmid, Name: p.State.Name, Address: p.Address})
		}
	}
	for qmid, l := range a.known {
		tookNameLater := slices.ContainsFunc(a.Clashes, func(c clash) bool { return c.SameName && c.Second.QMID == qmid })
		if snap.liveness(qmid) == Up || a.wasRemoved(qmid) || tookNameLater {
			continue
		}
		for _, newcomer := range running[l.Name] {
			if c := (clash{First: l.claimant(), Second: newcomer, SameName: true}); snap.isReplacement(c) {
				found = append(found, c)
			}
		}
	}
	return found
}

func (a advisor) replaced(qmid string) bool {
	return slices.ContainsFunc(a.Clashes, func(c clash) bool { return c.First.QMID == qmid && a.snap.isReplacement(c) })
}

func (a advisor) voterReplaced() bool {
	return slices.ContainsFunc(a.Clashes, func(c clash) bool { return a.known[c.First.QMID].Full && a.snap.isReplacement(c) })
}

func (a advisor) warnings() (warnings []string) {
	for _, c := range a.Clashes {
		warnings = append(warnings, a.explain(c))
	}
	return warnings
}

func (a advisor) explain(c clash) string {
	first, second := c.First, c.Second
	remove := fmt.Sprintf("RESET CLUSTER(%s) ACTION(FORCEREMOVE) QMID('%s') on %s", quoteForMQSC(a.cluster), first.QMID, a.whereToRemove(c))
	switch {
	case a.snap.isReplacement(c):
		return fmt.Sprintf("%s was re-created: it runs at %s with the new QMID %s, and the cluster still lists the old one. Unless the old one will return, run %s; the new one then joins by itself",
			first.Name, second.Address, second.QMID, remove)
	case c.SameName:
		return fmt.Sprintf("two queue managers are named %s: QMID %s at %s was first, so QMID %s at %s is kept out of routing. Create the second again under another name and remove its QMID by force or, if it replaces the first, run %s",
			first.Name, first.QMID, first.Address, second.QMID, second.Address, remove)
	}
	return fmt.Sprintf("%s at %s has CLUSRCVR %s, which %s at %s had first, so nothing is routed to %[1]s by that name. Give %[1]s's channel a name of its own or, if it replaces %[4]s, run %[6]s",
		second.Name, second.Address, strings.Join(c.Channels, " and "), first.Name, first.Address, remove)
}

// whereToRemove names a full repository that has no part in a clash, and is up if any is.
func (a advisor) whereToRemove(c clash) string {
	name := "a full repository"
	for _, qmid := range slices.Sorted(maps.Keys(a.known)) {
		switch l := a.known[qmid]; {
		case !l.Full || l.Name == c.First.Name || qmid == c.Second.QMID:
		case a.snap.liveness(qmid) == Up:
			return l.Name
		default:
			name = l.Name + " (start it first)"
		}
	}
	return name
}

// annotate sets Removed and Error if a seed leads to a member that was removed by force.
func (a advisor) annotate(seed *SeedStatus) {
	for _, removal := range a.Removed {
		if slices.Contains(removal.Channels, seed.Channel) && (seed.QMID == "" || seed.QMID == removal.QMID) {
			seed.Removed = true
			seed.Error = fmt.Sprintf("%s was removed by force: DELETE CHANNEL(%s) here, or run REFRESH CLUSTER(%s) there",
				removal.Name, quoteForMQSC(seed.Channel), quoteForMQSC(a.cluster))
			return
		}
	}
}

// quoteForMQSC quotes a name that MQSC would otherwise fold to upper case.
func quoteForMQSC(name string) string {
	if name == strings.ToUpper(name) {
		return name
	}
	return "'" + name + "'"
}

// warningLog is the loop that logs each clash and each removal once, when this member learns of it.
type warningLog struct {
	*env
	view     *view
	warnings []string
	removals []forcedRemoval
}

func (l *warningLog) step(snap *snapshot) time.Duration {
	advice := newAdvisor(snap, l.view)
	warnings := advice.warnings()
	for _, warning := range warnings {
		if !slices.Contains(l.warnings, warning) && l.tasks.Context().Err() == nil {
			l.log.Warn(warning)
		}
	}
	l.warnings = warnings
	for _, removal := range advice.Removed {
		if !slices.ContainsFunc(l.removals, func(logged forcedRemoval) bool { return logged.QMID == removal.QMID && logged.At.Equal(removal.At) }) {
			l.log.Warn("a member was removed by force", "name", removal.Name, "qmid", removal.QMID, "by", removal.By, "at", removal.At)
			l.removals = append(l.removals, removal)
		}
	}
	return idle
}
