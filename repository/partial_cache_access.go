package repository

import (
	"cmp"
	"maps"
	"slices"
)

// The cache has no lock of its own. The other parts read and update it through these methods, which take the view's lock.

func (v *view) queryFor(name string) *query {
	v.mu.RLock()
	defer v.mu.RUnlock()
	q := v.newQuery()
	q.Names[name] = ""
	q.addInherited(v.cache.entries[name])
	return q
}

// newQuery returns a query for no names. It needs the lock.
func (v *view) newQuery() *query {
	ahead := slices.AppendSeq(slices.Collect(maps.Keys(v.cache.ahead)), maps.Keys(v.cache.caughtUp))
	return &query{Seen: v.cache.target(v.snap), Names: map[string]string{}, Inherited: memberNames{}, Ahead: ahead}
}

// addInherited names in the query the members that an entry, which may be nil, has from another group.
func (q *query) addInherited(e *cachedEntry) {
	if e == nil || e.Origin == q.Seen.Group {
		return
	}
	for _, l := range e.Listings {
		if len(q.Inherited) < maxNames {
			q.Inherited[l.QMID] = l.Name
		}
	}
}

func (v *view) applyResult(q *query, result *queryResult) (changed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cache.discount(result, v.snap)
	changed = v.cache.applyResult(q, *result, v.clock.now())
	if changed {
		v.dropAnswers()
	}
	return changed
}

func (v *view) applyNotice(n notice) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cache.applyNotice(n)
}

// checkedAt reports that nothing older than a position is cached under a name.
func (v *view) checkedAt(name string, at position) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	e := v.cache.entries[name]
	return e == nil || e.checkedAt.covers(at)
}

// allCheckedAt reports that all of the cache has been checked at a position or later.
func (v *view) allCheckedAt(at position) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, e := range v.cache.entries {
		if !e.checkedAt.covers(at) || e.doubtful {
			return false
		}
	}
	return v.cache.summaryAt.covers(at) && !v.cache.summaryDoubtful
}

// markUnchecked makes the revalidator ask for everything again.
func (v *view) markUnchecked() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, e := range v.cache.entries {
		e.checkedAt, e.Digest = position{}, ""
	}
	v.cache.summaryAt, v.cache.ahead, v.cache.caughtUp = position{}, nil, nil
}

func (v *view) cacheEdits() uint64 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.cache.edits
}

// exportCache returns the cache's part of the file. Names that do not exist are left out.
func (v *view) exportCache() cacheFile {
	v.mu.RLock()
	defer v.mu.RUnlock()
	file := cacheFile{Entries: map[string]cachedEntry{}, Fulls: v.cache.fulls, Exclusions: v.cache.exclusions, Ahead: v.cache.ahead, Clock: v.clock.now()}
	for name, e := range v.cache.entries {
		if len(e.Listings) > 0 {
			file.Entries[name] = *e
		}
	}
	return file
}

func (v *view) describeCache() (entries []CacheEntry) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for name, e := range v.cache.entries {
		described := CacheEntry{Name: name, Age: v.clock.now().Sub(e.Confirmed)}
		described.Overdue = described.Age > v.settings.CacheRefresh && len(e.Listings) > 0
		for _, l := range e.Listings {
			if l.Object != nil {
				described.Instances++
			}
			if l.Name == name {
				described.Members++
			}
		}
		entries = append(entries, described)
	}
	slices.SortFunc(entries, func(a, b CacheEntry) int { return cmp.Compare(a.Name, b.Name) })
	return entries
}
