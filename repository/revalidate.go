package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// revalidator keeps the cache level with the directory, and ages it.
type revalidator struct {
	r       *Repository
	backoff backoff[revalidation]
	overdue trouble
	// loneRun is the run of the only source, when that was last asked.
	loneRun string
}

// revalidation names the circumstances of an attempt.
type revalidation struct {
	wanted  position
	sources int
	sure    bool
}

func (v *revalidator) step(w *world) time.Duration {
	r := v.r
	tick := min(idle, r.settings.CacheRefresh/20)
	if r.view.expire() {
		r.log.Warn("dropped cached names that no full repository has confirmed", "for", r.settings.CacheExpiry)
		r.callbacks.post(true)
	}
	q, due, overdue := r.view.outdated()
	// A lone full repository that has restarted may have been restored, which only the position in a query shows it.
	restarted := w.ban == nil && len(w.sources) == 1 && w.sources[0].State.Sure && w.sources[0].Run != v.loneRun
	due = due || restarted && w.replica == nil
	var unconfirmed error
	if overdue && len(w.sources) == 0 && w.seedsTried {
		unconfirmed = fmt.Errorf("they are older than %v, and will be dropped at %v", r.settings.CacheRefresh, r.settings.CacheExpiry)
	}
	v.overdue.set(r.log, "using cached names that no full repository confirms", unconfirmed)
	if !due || len(w.sources) == 0 {
		v.backoff = backoff[revalidation]{}
		return tick
	}
	if wait := v.backoff.remaining(revalidation{q.Seen, len(w.sources), w.anySure()}); wait > 0 {
		return wait
	}
	if err := r.ask(r.tasks.ctx, w, q); err != nil {
		r.log.Debug("cannot revalidate the cache", "error", err)
	} else if restarted {
		v.loneRun = w.sources[0].Run
	}
	return v.backoff.attempted(r.settings.RetryInterval)
}

// ask puts a query to one source after another, until a reply is both sure and as new as anything heard of.
// The cache takes in every reply, since an old one is better than none.
func (r *Repository) ask(ctx context.Context, w *world, q *query) error {
	ctx, cancel := context.WithTimeout(ctx, r.settings.RequestTimeout)
	defer cancel()
	// One silent source must leave time for another.
	share := r.settings.RequestTimeout / time.Duration(min(2, max(1, len(w.sources))))
	err := r.nobodyToAsk(w)
	for _, source := range w.sources {
		one, cancel := context.WithTimeout(ctx, share)
		answer, failure := r.call(one, source.Address, r.signed(request{Query: q}))
		cancel()
		if failure != nil {
			err = fmt.Errorf("cluster %s: %w: %w", r.config.Cluster, ErrNoRepository, failure)
			continue
		}
		found := answer.Findings
		r.callbacks.post(r.view.absorb(q, found))
		r.changed.fire()
		reason := errors.New(cmp.Or(found.Unsure, "those in reach are still catching up, or have not met the others"))
		switch {
		case found.Withheld && found.Standing.Ban != nil:
			return fmt.Errorf("%w: %w", ErrNoRepository, r.banError(found.Standing.Ban))
		case found.Sure && found.At.covers(q.Seen):
			return nil
		}
		err = fmt.Errorf("cluster %s: %w: %w", r.config.Cluster, ErrNoRepository, reason)
	}
	return err
}

// The view's part in keeping the cache follows.

// outdated returns a query for the entries that need checking, whether one should be sent, and whether any entry is
// past CacheRefresh.
func (v *view) outdated() (q *query, due, overdue bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	w := v.world
	q = &query{Seen: v.cache.wanted(w), Names: map[string]string{}, Inherited: memberNames{}}
	sure, cutoff := w.anySure(), v.clock.now().Add(-v.settings.CacheRefresh)
	for name, e := range v.cache.entries {
		old := e.Confirmed.Before(cutoff)
		overdue = overdue || old && len(e.Listings) > 0
		if (old || !e.at.covers(q.Seen) || e.provisional && sure) && len(q.Names) < maxNames {
			q.Names[name] = e.Digest
			q.inherit(e)
		}
	}
	rosterDue := !v.cache.rosterAt.covers(q.Seen) || v.cache.rosterProvisional && sure
	return q, w.ban == nil && (len(q.Names) > 0 || w.replica == nil && rosterDue), overdue
}

// queryFor returns a query for one name.
func (v *view) queryFor(name string) *query {
	v.mu.RLock()
	defer v.mu.RUnlock()
	q := &query{Seen: v.cache.wanted(v.world), Names: map[string]string{name: ""}, Inherited: memberNames{}}
	q.inherit(v.cache.entries[name])
	return q
}

func (v *view) absorb(q *query, f findings) (changed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	changed = v.cache.absorb(q, f, v.clock.now())
	if changed {
		v.forget()
	}
	return changed
}

func (v *view) notice(n notice) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cache.notice(n)
}

// covers reports that all of the cache has been checked at a position or later.
func (v *view) covers(at position) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, e := range v.cache.entries {
		if !e.at.covers(at) {
			return false
		}
	}
	return v.cache.rosterAt.covers(at)
}

// doubt makes everything due for a check.
func (v *view) doubt() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, e := range v.cache.entries {
		e.at, e.Digest = position{}, ""
	}
	v.cache.rosterAt = position{}
}

// expire drops the entries past CacheExpiry, and reports whether any of them listed something.
func (v *view) expire() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	edits, cutoff := v.cache.edits, v.clock.now().Add(-v.settings.CacheExpiry)
	if v.cache.dropIf(func(e *cached) bool { return e.Confirmed.Before(cutoff) }) {
		v.forget()
	}
	return v.cache.edits != edits
}

func (v *view) edits() uint64 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.cache.edits
}

func (v *view) export() cacheFile {
	v.mu.RLock()
	defer v.mu.RUnlock()
	file := cacheFile{Entries: map[string]cached{}, Fulls: v.cache.fulls, Disputes: v.cache.disputes, Clock: v.clock.now()}
	for name, e := range v.cache.entries {
		if len(e.Listings) > 0 {
			file.Entries[name] = *e
		}
	}
	return file
}
