package repository

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// runClock advances only while the repository is open, and by the monotonic clock. Whatever expires is timed by it,
// so that neither a wall clock that jumps nor a long stop makes anything old. The cache file carries it over a restart.
type runClock struct{ base, started time.Time }

// resumeClock goes on from the latest time in the file.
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

// silence is since when, by the runClock, an owner has neither published nor been up.
type silence struct {
	// Heard is the date of its last publication. That is by some leader's clock, so it is only compared for equality.
	Heard time.Time `json:"heard"`
	Since time.Time `json:"since"`
}

// silences are what a full repository has itself seen of the owners, by QMID.
type silences struct {
	mu     sync.Mutex
	owners map[string]silence
}

// observe brings them level with a replica, and returns the owners that have been silent for longer than limit.
func (s *silences) observe(state *raftfsm.State, isUp func(qmid string) bool, now time.Time, limit time.Duration) (overdue []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	owners := map[string]silence{}
	for qmid, owner := range state.Owners {
		if isUp(qmid) {
			continue
		}
		known, found := s.owners[qmid]
		if !found || !known.Heard.Equal(owner.Heard) {
			known = silence{owner.Heard, now}
		}
		owners[qmid] = known
		if now.Sub(known.Since) > limit {
			overdue = append(overdue, qmid)
		}
	}
	s.owners = owners
	slices.Sort(overdue)
	return overdue
}

func (s *silences) export() map[string]silence {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.owners)
}

// silentOwners is kept up by every full repository, since any may come to lead.
func (s *steward) silentOwners(w *world) []string {
	// Waiting for the seeds gives those that are running the chance to be seen.
	if w.replica == nil || !w.seedsTried {
		return nil
	}
	isUp := func(qmid string) bool { return w.liveness(qmid) == Up }
	return s.silences.observe(w.replica, isUp, s.r.view.clock.now(), s.r.settings.MemberExpiry)
}

// expire forgets an owner, unless it publishes first.
func (s *steward) expire(w *world, qmid string) error {
	r := s.r
	ctx, cancel := context.WithTimeout(r.tasks.ctx, r.settings.RequestTimeout)
	defer cancel()
	expire := &raftfsm.Expire{QMIDs: []string{qmid}, Before: w.replica.Owners[qmid].Heard.Add(time.Nanosecond)}
	outcome, err := w.node.Apply(ctx, raftfsm.Command{Expire: expire})
	if change := noticeOf(w.voter.Group, outcome); change != nil {
		r.log.Info("removed a member that has been silent too long", "qmid", qmid)
		r.tasks.start(func() { r.broadcast(r.tasks.ctx, *change) })
	}
	return err
}
