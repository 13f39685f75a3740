package repository

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// The Raft leader expires the members that have been silent for MemberExpiry. This file finds and removes them.

// findExpired returns the owners that have been silent for longer than MemberExpiry. Every full repository calls it,
// and so measures the silences, since any may come to lead.
func (l *raftLoop) findExpired(snap *snapshot) []string {
	// Waiting for the seeds gives the running members the chance to be seen.
	if snap.replica == nil || !snap.seedsTried {
		return nil
	}
	isUp := func(qmid string) bool { return snap.liveness(qmid) == Up }
	return l.silences.observe(snap.replica, isUp, l.clock.now(), l.settings.MemberExpiry)
}

func (l *raftLoop) expire(snap *snapshot, qmid string) error {
	ctx, cancel := context.WithTimeout(l.tasks.Context(), l.settings.RequestTimeout)
	defer cancel()
	expire := &raftfsm.Expire{QMIDs: []string{qmid}, Before: snap.replica.Owners[qmid].LastPublished.Add(time.Nanosecond)}
	outcome, err := snap.raftNode.Apply(ctx, raftfsm.Command{Expire: expire})
	if change := noticeOf(snap.raft.Group, outcome); change != nil {
		l.log.Info("removed a member that has been silent too long", "qmid", qmid)
		l.tasks.Go(func(context.Context) { l.tracker.broadcast(change) })
	}
	return err
}

// silence is a period in which an owner has neither published nor been up.
type silence struct {
	// LastPublished is by some leader's clock, so it is only compared for equality.
	LastPublished time.Time `json:"heard"`
	Since         time.Time `json:"since"` // by the runClock
}

// silenceTable has the silences that this full repository has itself observed. The cache file keeps it.
type silenceTable struct {
	mu     sync.Mutex
	owners map[string]silence // by QMID; replaced, never modified
}

// observe updates the table from a replica, and returns the owners that have been silent for longer than limit.
func (t *silenceTable) observe(state *raftfsm.State, isUp func(qmid string) bool, now time.Time, limit time.Duration) (expired []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	owners := map[string]silence{}
	for qmid, owner := range state.Owners {
		if isUp(qmid) {
			continue
		}
		known, found := t.owners[qmid]
		if !found || !known.LastPublished.Equal(owner.LastPublished) {
			known = silence{owner.LastPublished, now}
		}
		owners[qmid] = known
		if now.Sub(known.Since) > limit {
			expired = append(expired, qmid)
		}
	}
	t.owners = owners
	slices.Sort(expired)
	return expired
}

func (t *silenceTable) all() map[string]silence {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.owners
}
