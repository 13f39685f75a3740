package repository

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/raftfsm"
)

// A position does not order records that are served before their commit, and one full repository may lack those that
// another has served. So the cache remembers the version of each owner whose records it was given uncommitted, and takes
// nothing of that owner from a replica that is behind it.

// commitSeen says that a version of an owner was committed at a position, or before.
type commitSeen struct {
	version raftfsm.Version
	at      position
}

// discount takes out of a result what is older than the cache, and remembers the uncommitted versions in it.
func (c *cache) discount(result *queryResult, snap *snapshot) {
	result.noQuorum = !snap.mayCommit()
	behind := c.ownersAheadOf(result, snap)
	if c.noteUncommitted(result.Uncommitted) {
		c.doubtEntriesAheadOf(result.At)
	}
	if len(behind) == 0 {
		return
	}
	isBehind := func(l listing) bool { return behind[l.QMID] != "" }
	for name, e := range result.Entries {
		if slices.ContainsFunc(e.Listings, isBehind) {
			result.Entries[name] = entry{Listings: slices.DeleteFunc(slices.Clone(e.Listings), isBehind)}
		}
	}
	result.Fulls = slices.DeleteFunc(slices.Clone(result.Fulls), isBehind)
	result.Authoritative = false
	result.WhyNotAuthoritative = "those that are reachable lack the latest records of " + behind.sorted()[0] + "; start that member, or remove it by force"
	maps.Copy(behind, result.Awaited)
	result.Awaited = behind
	result.Exclusions.Vacant = c.exclusions.Vacant // One of those owners may have taken a name that seems vacant.
	result.Exclusions = result.amendExclusions(c.exclusions)
}

// doubtEntriesAheadOf doubts the entries that may have listings which a replica lacks. It cannot tell of their deletion.
func (c *cache) doubtEntriesAheadOf(replicaAt position) {
	for _, e := range c.entries {
		e.doubtful = e.doubtful || e.Digest == "" || e.checkedAt.after(replicaAt)
	}
}

// noteUncommitted reports whether any version is new to the cache.
func (c *cache) noteUncommitted(versions map[string]raftfsm.Version) (news bool) {
	for qmid, version := range versions {
		if version.Compare(c.ahead[qmid]) > 0 {
			c.ahead, news = with(c.ahead, qmid, version), true
			c.edits++
		}
	}
	return news
}

// ownersAheadOf returns the owners on which a result is behind the cache. An authoritative result ends the need to remember
// an owner, unless it is behind on one that cannot have published since: a restore lowers an owner's version. An earlier release
// gives no versions, so it is believed only once the owner has nothing to commit, and no replica has either.
func (c *cache) ownersAheadOf(result *queryResult, snap *snapshot) (behind memberNames) {
	for qmid, seen := range c.caughtUp {
		if seen.at.after(result.At) && result.lacks(qmid, seen.version) {
			behind = with(behind, qmid, nameIn(qmid))
		}
	}
	for qmid, known := range c.ahead {
		_, uncommitted := result.Uncommitted[qmid]
		_, stated := result.Committed[qmid]
		older := result.lacks(qmid, known)
		published := qmid == snap.qmid || snap.peers[qmid].Up && !snap.peers[qmid].State.Pending
		caughtUp := !older || !stated || published
		if result.earlierRelease {
			caughtUp = published && snap.overlay == nil && !slices.ContainsFunc(snap.replicaPeers, func(p peer) bool { return p.State.Pending })
		}
		if result.Authoritative && !uncommitted && caughtUp {
			c.ahead = maps.Clone(c.ahead)
			delete(c.ahead, qmid)
			c.caughtUp = with(c.caughtUp, qmid, commitSeen{known, result.At})
			c.edits++
		} else if older {
			behind = with(behind, qmid, nameIn(qmid))
		}
	}
	return behind
}

// lacks reports that the result does not show its replica to have a version of an owner.
func (result *queryResult) lacks(qmid string, version raftfsm.Version) bool {
	return result.Uncommitted[qmid].Compare(version) < 0 && result.Committed[qmid].Compare(version) < 0
}

// committedVersions returns the version of each of these owners that is not served ahead of its commit.
func (s *snapshot) committedVersions(qmids []string) (versions map[string]raftfsm.Version) {
	versions = make(map[string]raftfsm.Version, len(qmids))
	for _, qmid := range qmids {
		if _, uncommitted := s.uncommitted[qmid]; !uncommitted {
			versions[qmid] = s.versionOf(qmid)
		}
	}
	return versions
}
