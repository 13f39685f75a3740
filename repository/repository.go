package repository

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// Repository is safe for concurrent use. It says nothing to the cluster before the first Declare.
// Its methods hand the queue manager's calls to the parts, none of which refers back to it.
type Repository struct {
	*env
	ownState *ownStateStore
	view     *view
	seeds    *seedTable
	tracker  *tracker

	admitter *admitter
	checks   *checkLoop
	client   *client
	fetcher  *fetcher

	guard       *duplicateGuard
	contacts    *contactLoop
	publisher   *publisher
	gossip      *gossipLoop
	raft        *raftLoop
	overlay     *overlayStore
	overlayLoop *overlayLoop
	cacheWriter *cacheWriter
	shared      *sharedKeeper

	declaring   sync.Mutex // serialises Declare and Refresh, and guards the next two
	declaration Declaration
	runsAt      string      // the address of its CONNAME at which this member has found itself, unless that was the first
	gateChanged atomic.Bool // since the last Flush
	stopServing func()
	removeGate  func()
	closing     sync.Once
}

// Close leaves gossip, so that the others see this member down at once, and stops. A voter stays a voter.
// Close must not be called from a callback.
func (r *Repository) Close() (err error) {
	r.closing.Do(func() {
		r.stopServing()
		r.tasks.Cancel()
		r.gossip.close()
		r.tasks.Stop()
		err = errors.Join(r.raft.close(), r.cacheWriter.write())
		r.removeGate()
	})
	return err
}

// Declare replaces all that this queue manager says about itself. Its own look-ups reflect that on return; the
// difference is published in the background until the group has it. The lists within d must not
// be modified afterwards.
func (r *Repository) Declare(d Declaration) {
	r.declaring.Lock()
	r.declaration = d
	r.storeDeclaration()
	r.declaring.Unlock()
	r.seeds.requestRound()
	r.tracker.refresh()
}

// Flush returns nil once the full repositories serve the last declaration, and the live members have been told and have
// acted on it. If they have a quorum, it is committed too.
// When that cannot happen now it says why without waiting, after telling the live members of a suspension all the
// same. The declaration is published later either way.
func (r *Repository) Flush(ctx context.Context) error {
	own := r.tracker.inputs.declared.Load()
	if own == nil {
		return nil
	}
	if r.gateChanged.Swap(false) {
		r.tracker.announceReport(ctx)
	}
	var done publishProgress
	if err := r.tracker.wait(ctx, func(*snapshot) bool {
		done = r.publisher.progress()
		return done.generation >= own.generation && r.gossip.announced.Load() >= own.generation
	}); err != nil {
		return err
	}
	return done.err
}

// Refresh takes a new incarnation, which ends a ban, and then publishes this member's records and asks for every
// cached name again. Cached names stay in use meanwhile. Flush waits for the publication.
// It also forgets the blocks of the full repositories that are down.
func (r *Repository) Refresh() {
	r.declaring.Lock()
	if own := r.tracker.inputs.declared.Load(); own != nil {
		renewed := *own
		renewed.generation++
		renewed.refreshes++
		r.tracker.inputs.declared.Store(&renewed)
	}
	r.declaring.Unlock()
	r.view.markUnchecked()
	snap := r.tracker.current()
	r.admitter.dropReports(func(qmid string) bool { return !snap.peers[qmid].Up })
	r.seeds.requestRound()
	r.tracker.refresh()
}
