package repository

import (
	"context"
	"errors"
	"sync"
	"time"
)

// overlayLoop commits the overlay as soon as there is a quorum. Until then it shares it with the other replicas that it
// can reach, so that they too serve the changes of owners that are down.
type overlayLoop struct {
	*env
	tracker   *tracker
	client    *client
	store     *overlayStore
	backoff   backoff
	lastError lastError
	shared    map[string]*overlay // what each replica was last given, by its run
}

func (l *overlayLoop) step(snap *snapshot) time.Duration {
	if l.tracker.inputs.overlay.Load() == nil {
		l.backoff, l.shared = backoff{}, nil
		return idle
	}
	if wait := l.backoff.remaining(snap.overlay == nil, snap.newest.Group, snap.raft.Leader, snap.mayCommit(), len(snap.replicaPeers)); wait > 0 {
		return wait
	}
	var done *overlay
	switch {
	case snap.overlay == nil:
	case snap.ban != nil: // The group takes nothing from a removed member.
		done = snap.overlay
	case snap.mayCommit() && l.commit(snap):
		if snap.replica == nil { // A replica serves the overlay until it has applied the commit itself.
			done = snap.overlay
		}
	case snap.replica != nil:
		l.share(snap)
	}
	l.lastError.set(l.log, "cannot forget the changes that have been committed", l.store.prune(done))
	return l.backoff.attempted(l.settings.RetryInterval)
}

func (l *overlayLoop) commit(snap *snapshot) (committed bool) {
	for _, part := range snap.overlay.parts() {
		outcome, err := l.client.submit(l.tasks.Context(), snap, request{Merge: part})
		if err != nil {
			l.log.Debug("cannot commit the changes that were made without a quorum", "error", err)
			return false
		}
		l.tasks.Go(func(context.Context) { l.tracker.broadcast(noticeOf(snap.newest.Group, outcome)) })
	}
	l.log.Info("committed the changes that were made without a quorum", "members", len(snap.overlay.Owners), "removals", len(snap.overlay.Bans))
	return true
}

func (l *overlayLoop) share(snap *snapshot) {
	failures := make([]error, len(snap.replicaPeers))
	var calls sync.WaitGroup
	for i, full := range snap.replicaPeers {
		if l.shared[full.Run] != snap.overlay {
			calls.Go(func() { failures[i] = l.client.share(snap, full) })
		}
	}
	calls.Wait()
	l.shared = map[string]*overlay{}
	for i, full := range snap.replicaPeers {
		if failures[i] == nil {
			l.shared[full.Run] = snap.overlay
		}
	}
	if err := errors.Join(failures...); err != nil {
		l.log.Debug("cannot share the changes that were made without a quorum", "error", err)
	}
}

// share asks another replica to serve the overlay of a snapshot too.
func (c *client) share(snap *snapshot, full peer) error {
	for _, part := range snap.overlay.parts() {
		if _, err := c.call(c.tasks.Context(), full.Address, c.fromSelf(request{Hold: true, Group: snap.newest.Group, Merge: part})); err != nil {
			return err
		}
	}
	return nil
}
