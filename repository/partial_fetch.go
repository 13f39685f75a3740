package repository

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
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
	inFlight singleflight.Group          // by name
	stream   atomic.Pointer[watchStream] // from the watchLoop; nil while there is none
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
// The cache takes in every result, since an old one is better than none. The watched full repository comes first.
func (f *fetcher) ask(snap *snapshot, q *query) error {
	ctx, cancel := context.WithTimeout(f.tasks.Context(), f.settings.RequestTimeout)
	defer cancel()
	// One silent full repository must leave time for another.
	perPeer := f.settings.RequestTimeout / time.Duration(min(2, max(1, len(snap.replicaPeers))))
	err, final := f.noRepositoryError(snap), false
	q.Blocked = snap.admissions.blockedQMIDs()
	stream, others := f.stream.Load(), snap.replicaPeers
	if stream != nil {
		result, failure := stream.ask(ctx, q, perPeer)
		if final, err = f.judge(q, result, failure); final {
			return err
		}
		others = slices.DeleteFunc(slices.Clone(others), func(p peer) bool { return p.Run == stream.source.Run && stream.ctx.Err() == nil })
	}
	for i := 0; i < len(others) && !final; i++ {
		result, failure := f.askOnce(ctx, others[i], q, perPeer)
		final, err = f.judge(q, result, failure)
	}
	// A stream that has opened meanwhile may have said that it is ready without these names.
	if opened := f.stream.Load(); opened != nil && opened != stream {
		_, _ = opened.ask(ctx, q, perPeer) // After a failure, the watchLoop registers them.
	}
	return err
}

// askOnce asks on a connection of its own.
func (f *fetcher) askOnce(ctx context.Context, full peer, q *query, limit time.Duration) (queryResult, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answer, err := f.client.call(ctx, full.Address, f.client.fromSelf(request{Query: q}))
	if err == nil {
		answer.Result.earlierRelease = !full.State.Watches
		f.tracker.notify(f.view.applyResult(q, &answer.Result))
	}
	return answer.Result, err
}

// judge returns the error for the outcome of a query, and reports whether another full repository could do no better.
func (f *fetcher) judge(q *query, result queryResult, failure error) (final bool, err error) {
	switch {
	case failure != nil:
		return false, fmt.Errorf("%w for cluster %s: %w", ErrNoRepository, f.config.Cluster, failure)
	case result.Withheld && result.Asker.Ban != nil:
		return true, fmt.Errorf("%w: %w", ErrNoRepository, f.banError(result.Asker.Ban))
	case result.Authoritative && result.At.covers(q.Seen):
		return true, nil
	}
	return false, f.cannotAnswerError(cmp.Or(result.WhyNotAuthoritative, "those that are reachable are still catching up, or have not met the others"))
}
