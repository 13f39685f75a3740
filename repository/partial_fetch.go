package repository

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
)

// fetcher fills the cache by asking the full repositories. A full repository that is not sure of a name uses it too.
type fetcher struct {
	*env
	tracker  *tracker
	seeds    *seedTable
	view     *view
	client   *client
	inFlight singleflight.Group // by name
}

// fetch handles a cache miss. If the first attempt fails, it has the seeds tried, gives a cluster that is forming a
// moment, and makes one more.
func (f *fetcher) fetch(name string) (Answer, error) {
	snap := f.tracker.current()
	answer, err := f.attempt(snap, name)
	if err == nil || !snap.joined() {
		return answer, err
	}
	ticket := f.seeds.requestRound()
	f.tracker.changed.Notify()
	f.tracker.waitAtMost(f.tasks.Context(), 2*f.settings.ElectionTimeout, func(now *snapshot) bool {
		_, known := f.view.answer(name)
		return known || f.seeds.roundEnded(ticket) && !now.forming()
	})
	if now := f.tracker.current(); !now.sameAnswers(snap) || now.newest != snap.newest {
		return f.attempt(now, name)
	}
	return answer, err
}

// attempt asks for a name. It asks again, a few times, if a notice makes the reply outdated before it is used.
func (f *fetcher) attempt(snap *snapshot, name string) (Answer, error) {
	if snap.ban != nil {
		return Answer{}, f.noRepositoryError(snap)
	}
	const tries = 5
	var err error
	for try := 0; ; try++ {
		q := f.view.queryFor(name)
		answer, ok := f.view.answer(name)
		switch {
		case ok && (try == 0 || try == tries || err != nil || f.view.checkedAt(name, q.Seen)):
			return answer, nil
		case err != nil:
			return Answer{}, err
		case try == tries:
			return Answer{}, f.cannotAnswer("the directory is changing too fast to rule the name out")
		}
		var uncommitted []listing
		if snap.replica != nil {
			uncommitted = f.client.askOwners(f.tasks.Context(), snap, []string{name})[name]
		}
		if len(uncommitted) > 0 {
			f.view.putUncommitted(name, uncommitted, snap.self.At)
		} else {
			err = f.ask(snap, q)
		}
		snap = f.tracker.current()
	}
}

// ask puts a query to one source after another, until a result is both sure and as new as q.Seen.
// The cache takes in every result, since an old one is better than none.
func (f *fetcher) ask(snap *snapshot, q *query) error {
	ctx, cancel := context.WithTimeout(f.tasks.Context(), f.settings.RequestTimeout)
	defer cancel()
	// One silent source must leave time for another.
	perSource := f.settings.RequestTimeout / time.Duration(min(2, max(1, len(snap.sources))))
	err := f.noRepositoryError(snap)
	for _, source := range snap.sources {
		callCtx, cancel := context.WithTimeout(ctx, perSource)
		answer, failure := f.client.call(callCtx, source.Address, f.client.fromSelf(request{Query: q}))
		cancel()
		if failure != nil {
			err = fmt.Errorf("cluster %s: %w: %w", f.config.Cluster, ErrNoRepository, failure)
			continue
		}
		result := answer.Result
		f.tracker.notify(f.view.applyResult(q, result))
		switch {
		case result.Withheld && result.Asker.Ban != nil:
			return fmt.Errorf("%w: %w", ErrNoRepository, f.banError(result.Asker.Ban))
		case result.Sure && result.At.covers(q.Seen):
			return nil
		}
		err = f.cannotAnswer(cmp.Or(result.Unsure, "those in reach are still catching up, or have not met the others"))
	}
	return err
}

// revalidator is the loop that keeps the cache up to date with the directory, and expires its entries.
type revalidator struct {
	*fetcher
	backoff backoff
	overdue lastError
	loneRun string // the run of the only source, when that was last asked
}

func (r *revalidator) step(snap *snapshot) time.Duration {
	if r.view.expire() {
		r.log.Warn("dropped cached names that no full repository has confirmed", "for", r.settings.CacheExpiry)
		r.tracker.notify(true)
	}
	q, due, overdue := r.view.outdated()
	// A lone full repository that has restarted may have been restored. It finds out only from the position in a query.
	restarted := snap.ban == nil && len(snap.sources) == 1 && snap.sources[0].State.Sure && snap.sources[0].Run != r.loneRun
	due = due || restarted && snap.replica == nil
	var unconfirmed error
	if overdue && len(snap.sources) == 0 && snap.seedsTried {
		unconfirmed = fmt.Errorf("they are older than %v, and will be dropped at %v", r.settings.CacheRefresh, r.settings.CacheExpiry)
	}
	r.overdue.set(r.log, "using cached names that no full repository confirms", unconfirmed)
	if !due || len(snap.sources) == 0 {
		r.backoff = backoff{}
		return min(idle, r.settings.CacheRefresh/20)
	}
	if wait := r.backoff.remaining(q.Seen, len(snap.sources), snap.anySourceSure()); wait > 0 {
		return wait
	}
	if err := r.ask(snap, q); err != nil {
		r.log.Debug("cannot revalidate the cache", "error", err)
	} else if restarted {
		r.loneRun = snap.sources[0].Run
	}
	return r.backoff.attempted(r.settings.RetryInterval)
}
