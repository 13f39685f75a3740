package repository

import (
	"fmt"
	"time"
)

// revalidator is the loop that refreshes and expires a partial repository's cache. It asks for an entry again when the
// directory has changed or the entry is older than CacheRefresh, and drops one that nobody confirms within CacheExpiry.
type revalidator struct {
	*fetcher
	backoff backoff
	overdue lastError
	loneRun string // identifies the process of the only full repository, when that was last asked
}

func (r *revalidator) step(snap *snapshot) time.Duration {
	if r.view.expireCache() {
		r.log.Warn("dropped cached names that no full repository has confirmed", "for", r.settings.CacheExpiry)
		r.tracker.notify(true)
	}
	q, due, overdue := r.view.outdatedEntries()
	// A lone full repository that has restarted may have been restored. It finds out only from the position in a query.
	lone := len(snap.replicaPeers) == 1 && snap.replicaPeers[0].State.Authoritative
	restarted := lone && snap.ban == nil && snap.replicaPeers[0].Run != r.loneRun
	if restarted && snap.replica == nil {
		due = true
	}
	var unconfirmed error
	if overdue && len(snap.replicaPeers) == 0 && snap.seedsTried {
		unconfirmed = fmt.Errorf("they are older than %v, and will be dropped at %v", r.settings.CacheRefresh, r.settings.CacheExpiry)
	}
	r.overdue.set(r.log, "using cached names that no full repository confirms", unconfirmed)
	if !due || len(snap.replicaPeers) == 0 {
		r.backoff = backoff{}
		return min(idle, r.settings.CacheRefresh/20)
	}
	if wait := r.backoff.remaining(q.Seen, len(snap.replicaPeers), snap.anyPeerAuthoritative()); wait > 0 {
		return wait
	}
	if err := r.ask(snap, q); err != nil {
		r.log.Debug("cannot revalidate the cache", "error", err)
	} else if restarted {
		r.loneRun = snap.replicaPeers[0].Run
	}
	return r.backoff.attempted(r.settings.RetryInterval)
}

// expireCache drops the entries past CacheExpiry, and reports whether any of them listed something.
func (v *view) expireCache() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	edits, cutoff := v.cache.edits, v.clock.now().Add(-v.settings.CacheExpiry)
	if v.cache.dropIf(func(e *cachedEntry) bool { return e.Confirmed.Before(cutoff) }) {
		v.dropAnswers()
	}
	return v.cache.edits != edits
}

// outdatedEntries returns a query for the entries that need checking, whether one should be sent, and whether any entry is
// past CacheRefresh.
func (v *view) outdatedEntries() (q *query, due, overdue bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	q = v.newQuery()
	canConfirm, cutoff := v.snap.anyPeerAuthoritative(), v.clock.now().Add(-v.settings.CacheRefresh)
	for name, e := range v.cache.entries {
		old := e.Confirmed.Before(cutoff)
		if old && len(e.Listings) > 0 {
			overdue = true
		}
		confirmable := e.provisional && canConfirm
		needsCheck := old || !e.checkedAt.covers(q.Seen) || confirmable || e.doubtful
		if needsCheck && len(q.Names) < maxNames {
			q.Names[name] = e.Digest
			q.addInherited(e)
		}
	}
	summaryConfirmable := v.cache.summaryProvisional && canConfirm
	summaryDue := v.snap.replica == nil && (!v.cache.summaryAt.covers(q.Seen) || summaryConfirmable || v.cache.summaryDoubtful)
	return q, v.snap.ban == nil && (len(q.Names) > 0 || summaryDue), overdue
}

// runClock advances only while the repository is open, and by the monotonic clock. Whatever expires is timed by it,
// so that neither a wall clock that jumps nor a long stop makes anything old. The cache file carries it over a restart.
type runClock struct{ base, started time.Time }

func resumeClock(file cacheFile) runClock {
	c := runClock{base: file.Clock, started: time.Now()}
	for _, e := range file.Entries {
		if e.Confirmed.After(c.base) {
			c.base = e.Confirmed
		}
	}
	if c.base.IsZero() {
		c.base = c.started.UTC()
	}
	return c
}

func (c runClock) now() time.Time { return c.base.Add(time.Since(c.started)) }
