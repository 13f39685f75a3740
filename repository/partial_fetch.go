package repository

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
)

// fetcher fills the cache by asking the full repositories. A full repository uses it too while it is not authoritative.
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
	requestNumber := f.seeds.requestRound()
	f.tracker.changed.Notify()
	f.tracker.waitAtMost(f.tasks.Context(), 2*f.settings.ElectionTimeout, func(now *snapshot) bool {
		_, known := f.view.answer(name)
		settled := f.seeds.roundEnded(requestNumber) && !now.forming()
		return known || settled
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
		cannotRetry := try == tries || err != nil
		switch {
		case ok && (try == 0 || cannotRetry || f.view.checkedAt(name, q.Seen)):
			return answer, nil
		case err != nil:
			return Answer{}, err
		case try == tries:
			return Answer{}, f.cannotAnswerError("the directory is changing too fast to confirm that the name does not exist")
		}
		err = f.ask(snap, q)
		snap = f.tracker.current()
	}
}

// ask sends a query to one full repository after another, until a result is both authoritative and as new as q.Seen.
// The cache takes in every result, since an old one is better than none.
func (f *fetcher) ask(snap *snapshot, q *query) error {
	ctx, cancel := context.WithTimeout(f.tasks.Context(), f.settings.RequestTimeout)
	defer cancel()
	// One silent full repository must leave time for another.
	perPeer := f.settings.RequestTimeout / time.Duration(min(2, max(1, len(snap.replicaPeers))))
	err := f.noRepositoryError(snap)
	q.Blocked = snap.admissions.blockedQMIDs()
	for _, full := range snap.replicaPeers {
		callCtx, cancel := context.WithTimeout(ctx, perPeer)
		answer, failure := f.client.call(callCtx, full.Address, f.client.fromSelf(request{Query: q}))
		cancel()
		if failure != nil {
			err = fmt.Errorf("%w for cluster %s: %w", ErrNoRepository, f.config.Cluster, failure)
			continue
		}
		result := answer.Result
		f.tracker.notify(f.view.applyResult(q, result))
		switch {
		case result.Withheld && result.Asker.Ban != nil:
			return fmt.Errorf("%w: %w", ErrNoRepository, f.banError(result.Asker.Ban))
		case result.Authoritative && result.At.covers(q.Seen):
			return nil
		}
		err = f.cannotAnswerError(cmp.Or(result.WhyNotAuthoritative, "those that are reachable are still catching up, or have not met the others"))
	}
	return err
}
