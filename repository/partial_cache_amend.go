package repository

import "slices"

// The quorum may be lost before the survivor has applied the last commit, which a cache may have from another replica.
// Every result is then older than the cache until the quorum returns. The survivor's uncommitted records are newer all
// the same, so the cache takes those from such a result, and keeps the rest of what it has.
//
// While some replica may still have a quorum, the cache only doubts what it has, and so asks again.

// supersedes reports that the result has an owner's records ahead of their commit, and no older than the cache has them.
func (result *queryResult) supersedes(qmid string) bool {
	_, uncommitted := result.Uncommitted[qmid]
	return uncommitted && result.Awaited[qmid] == ""
}

func (result *queryResult) amendListings(cached, fresh []listing) []listing {
	return splice(cached, fresh, func(l listing) bool { return result.supersedes(l.QMID) })
}

func (result *queryResult) amendExclusions(cached exclusions) exclusions {
	fresh := result.Exclusions
	return exclusions{
		Clashes:   splice(cached.Clashes, fresh.Clashes, func(c clash) bool { return result.supersedes(c.First.QMID) || result.supersedes(c.Second.QMID) }),
		Removed:   splice(cached.Removed, fresh.Removed, func(r forcedRemoval) bool { return result.supersedes(r.QMID) }),
		Withdrawn: splice(cached.Withdrawn, fresh.Withdrawn, func(w withdrawal) bool { return slices.Contains(fresh.Vacant, w.Name) }),
		Vacant:    fresh.Vacant,
	}
}

// splice returns the values of fresh that match, and then those of cached that do not.
func splice[T any](cached, fresh []T, matches func(T) bool) []T {
	taken := slices.DeleteFunc(slices.Clone(fresh), func(value T) bool { return !matches(value) })
	return append(taken, slices.DeleteFunc(slices.Clone(cached), matches)...)
}

// amendEntry takes in a result that is older than a name's entry, and reports whether the entry changed.
func (c *cache) amendEntry(name, askedDigest string, result queryResult) (changed bool) {
	old := c.entries[name]
	fresh, differs := result.Entries[name]
	switch {
	case !result.noQuorum:
		old.doubtful = old.doubtful || differs && len(result.Uncommitted) > 0
		return false
	case !differs:
		old.doubtful = old.doubtful && old.Digest != askedDigest
		return false
	}
	old.doubtful = false
	listings := result.amendListings(old.Listings, fresh.Listings)
	if slices.EqualFunc(listings, old.Listings, listing.equal) {
		return false
	}
	// With no digest, the entry is asked for in full.
	c.put(name, &cachedEntry{entry: entry{Listings: listings}, Origin: old.Origin, Confirmed: old.Confirmed, checkedAt: old.checkedAt, provisional: true})
	return true
}

// amendSummary is amendEntry for the summary.
func (c *cache) amendSummary(result queryResult) (changed bool) {
	if result.Withheld || result.Asker.Version.Compare(c.ownStatus.Version) > 0 {
		c.ownStatus = result.Asker
	}
	if result.Withheld || !result.noQuorum {
		c.summaryDoubtful = c.summaryDoubtful || len(result.Uncommitted) > 0
		return false
	}
	return c.applySummary(queryResult{
		At: c.summaryAt, Established: result.Established, Asker: c.ownStatus,
		Fulls: result.amendListings(c.fulls, result.Fulls), Exclusions: result.amendExclusions(c.exclusions),
	})
}
