package repository

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// maxAbsent bounds the names that are remembered as not existing. Those that exist are bounded by the cluster.
const maxAbsent = 1024

// cachedEntry is one name that this member has used. Without listings, it says that the name does not exist.
type cachedEntry struct {
	entry
	Origin    raftfsm.Group `json:"origin"`    // the group that the listings came from
	Confirmed time.Time     `json:"confirmed"` // when, by the runClock, a full repository last confirmed them
	// checkedAt is where the directory was when the entry was last checked. It is not saved: a restart checks everything.
	checkedAt   position
	provisional bool // that check was made by a replica that was not authoritative
	doubtful    bool // it may have changed since, even at that position
}

// cache is what a partial repository remembers of the directory. It does no I/O, and the view does its locking.
// partial_cache_expiry.go refreshes and expires its entries.
type cache struct {
	entries map[string]*cachedEntry
	absent  int // counts the entries without listings

	// The summary, which is fulls and exclusions, comes with every reply. A notice can show that it still holds.
	fulls              []listing
	exclusions         exclusions
	summaryAt          position
	summaryProvisional bool // it last came from a replica that was not authoritative
	summaryDoubtful    bool
	// ownStatus is what the directory had of this member, by the last reply.
	ownStatus   raftfsm.OwnerStatus
	ownStatusAt position

	// ahead has the versions of the owners whose records came uncommitted, by QMID. It is replaced, never modified.
	ahead map[string]raftfsm.Version
	// caughtUp has those of them that a replica has since had committed, which another replica may still lack.
	caughtUp map[string]commitSeen

	newestNotice position // the newest position in any notice
	edits        uint64   // counts the changes that are worth saving
}

func (c *cache) put(name string, e *cachedEntry) {
	c.drop(name)
	if len(e.Listings) > 0 {
		c.edits++
	} else {
		c.absent++
		if c.absent > maxAbsent {
			// Forgetting half at a time keeps the cost of a flood of unknown names constant for each.
			c.dropIf(func(old *cachedEntry) bool { return len(old.Listings) == 0 && c.absent > maxAbsent/2 })
		}
	}
	c.entries[name] = e
}

func (c *cache) drop(name string) {
	switch e := c.entries[name]; {
	case e == nil:
	case len(e.Listings) == 0:
		c.absent--
	default:
		c.edits++
	}
	delete(c.entries, name)
}

func (c *cache) dropIf(unwanted func(*cachedEntry) bool) (dropped bool) {
	for name, e := range c.entries {
		if unwanted(e) {
			c.drop(name)
			dropped = true
		}
	}
	return dropped
}

// dropSuperseded drops what a ban or the own replica makes obsolete, and reports whether that included any entry.
func (c *cache) dropSuperseded(snap *snapshot) (dropped bool) {
	if snap.authoritative() && (c.fulls != nil || c.ahead != nil) {
		c.fulls, c.exclusions, c.summaryAt, c.ahead = nil, exclusions{}, position{}, nil
		c.edits++
	}
	c.noteUncommitted(snap.uncommitted) // A full repository without a quorum asks the others for the names that it lacks.
	switch {
	case snap.authoritative() || snap.ban != nil:
		return c.dropIf(func(*cachedEntry) bool { return true })
	case snap.upToDate() && snap.self.ReplicaAt.covers(snap.newest):
		// The replica is right about all but the members that it awaits.
		return c.dropIf(func(e *cachedEntry) bool { return len(e.Listings) > 0 && len(snap.awaited.filter(e.Listings)) == 0 })
	}
	return false
}

// target returns the newest position that is known of the newest group. Entries should have been checked at it.
func (c *cache) target(snap *snapshot) position {
	target := snap.newest
	for _, known := range []position{c.newestNotice, c.summaryAt} {
		if known.covers(target) {
			target = known
		}
	}
	return target
}

// applyNotice advances, with no request, whatever the notice shows to be unchanged.
func (c *cache) applyNotice(n notice) {
	if !c.newestNotice.covers(n.At) {
		c.newestNotice = n.At
	}
	if n.Owner != "" {
		c.doubtAll()
		return
	}
	if len(n.Names) == 0 {
		return
	}
	before := position{n.At.Group, n.From}
	for name, e := range c.entries {
		if e.checkedAt == before && !slices.Contains(n.Names, name) {
			e.checkedAt = n.At
		}
	}
	if c.summaryAt == before {
		c.summaryAt = n.At
	}
}

func (c *cache) doubtAll() {
	for _, e := range c.entries {
		e.doubtful = true
	}
	c.summaryDoubtful = true
}

// applyResult takes in the result of a query, and reports whether any answer changed, or a member became known.
func (c *cache) applyResult(q *query, result queryResult, now time.Time) (changed bool) {
	if c.summaryAt.after(result.At) {
		changed = c.amendSummary(result)
	} else {
		changed = c.applySummary(result)
	}
	if result.Withheld {
		return changed
	}
	for name, askedDigest := range q.Names {
		old := c.entries[name]
		fresh, differs := result.Entries[name]
		var awaited []listing
		if old != nil {
			awaited = result.Awaited.filter(old.Listings)
		}
		switch {
		case old != nil && old.checkedAt.after(result.At):
			changed = c.amendEntry(name, askedDigest, result) || changed
		case differs && len(awaited) > 0:
			// With its old origin and no digest, the entry is asked for in full until those members have published.
			merged := entry{Listings: slices.Concat(fresh.Listings, awaited)}
			c.put(name, &cachedEntry{entry: merged, Origin: old.Origin, Confirmed: now, checkedAt: result.At, provisional: true})
			changed = true
		case !differs && (old == nil || old.Digest != askedDigest): // The entry has changed since the query; it is asked for again.
		case !differs:
			old.checkedAt, old.provisional, old.Origin, old.Confirmed = result.At, !result.Authoritative, result.At.Group, now
			old.doubtful = false
		case len(fresh.Listings) > 0 || result.Authoritative:
			c.put(name, &cachedEntry{entry: fresh, Origin: result.At.Group, Confirmed: now, checkedAt: result.At, provisional: !result.Authoritative})
			namesMember := slices.ContainsFunc(fresh.Listings, func(l listing) bool { return l.Name == name })
			changed = changed || old != nil || namesMember
		case old != nil && old.Origin != result.At.Group && !result.Established:
			// The replica is that of a new full repository that has not met the others, so the entry from another group stays.
			old.checkedAt, old.provisional, old.doubtful = result.At, true, false
		case old != nil:
			c.drop(name)
			changed = true
		}
	}
	return changed
}

func (c *cache) applySummary(result queryResult) (changed bool) {
	edits := c.edits
	fulls := slices.Concat(result.Fulls, result.Awaited.filter(c.fulls))
	if !slices.Equal(encode(c.fulls), encode(fulls)) {
		c.edits++
	}
	// A replica that is not authoritative may be that of a new full repository, which has yet to learn of the exclusions.
	credible := result.Authoritative || result.Established || len(result.Exclusions.Clashes)+len(result.Exclusions.Removed) > 0
	if credible && !slices.Equal(encode(c.exclusions), encode(result.Exclusions)) {
		c.exclusions = result.Exclusions
		c.edits++
	}
	c.fulls, c.summaryAt, c.summaryProvisional, c.summaryDoubtful = fulls, result.At, !result.Authoritative, false
	c.ownStatus, c.ownStatusAt = result.Asker, result.At
	return c.edits != edits
}

// filter returns the listings that belong to these members.
func (members memberNames) filter(listings []listing) []listing {
	return slices.DeleteFunc(slices.Clone(listings), func(l listing) bool { return members[l.QMID] == "" })
}
