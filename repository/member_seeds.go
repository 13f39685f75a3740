package repository

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/raftfsm"
)

// seedTable has the results of the contactLoop's rounds, for the other parts to read. Its maps are by Seed.key.
type seedTable struct {
	requests atomic.Uint64 // counts the calls of requestRound

	mu       sync.Mutex
	finished round // the last round that has ended
	results  map[string]seedResult
	// reached has the group that this member was in when it last reached each seed. It is replaced, never modified.
	reached map[string]raftfsm.Group
}

func (s Seed) key() string { return fmt.Sprintf("%s %s", s.Channel, s.Addresses) }

// round has the conditions in which a round of contacts began.
type round struct {
	pool     *pool
	seedsKey string
	requests uint64
}

type seedResult struct {
	helloReply
	err  error
	pool *pool
}

// connected reports that the seed needs no further attempt for now.
func (r seedResult) connected(snap *snapshot) bool {
	return r.QMID != "" && r.pool == snap.pool && (snap.pool == nil || snap.liveness(r.QMID) == Up)
}

// requestRound asks for a round without delay. The caller wakes the loops.
func (t *seedTable) requestRound() (ticket uint64) { return t.requests.Add(1) }

func (t *seedTable) roundEnded(ticket uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.finished.requests >= ticket
}

// endRound forgets the results of all but the given seeds. It reports whether the round differs from the last.
func (t *seedTable) endRound(r round, seeds []Seed) (differs bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.results, func(key string, _ seedResult) bool {
		return !slices.ContainsFunc(seeds, func(seed Seed) bool { return seed.key() == key })
	})
	differs, t.finished = t.finished != r, r
	return differs
}

// allTried reports that a round has ended with the snapshot's seeds and pool.
func (t *seedTable) allTried(snap *snapshot) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return snap.own != nil && t.finished.seedsKey == snap.own.seedsKey && t.finished.pool == snap.pool && snap.own.isMember() == (snap.pool != nil)
}

// recordReached records each seed that has been reached since this member entered its group, and reports whether all have.
func (t *seedTable) recordReached(snap *snapshot) (all bool) {
	if snap.own == nil || snap.node == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	reached, all := map[string]raftfsm.Group{}, true
	for _, seed := range snap.own.seeds {
		if key := seed.key(); t.reached[key] == snap.raft.Group || snap.pool != nil && t.results[key].connected(snap) {
			reached[key] = snap.raft.Group
		} else {
			all = false
		}
	}
	t.reached = reached
	return all
}

func (t *seedTable) reachedSeeds() map[string]raftfsm.Group {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reached
}

func (t *seedTable) result(seed Seed) seedResult {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.results[seed.key()]
}

func (t *seedTable) swapResult(seed Seed, result seedResult) (before seedResult) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before, t.results[seed.key()] = t.results[seed.key()], result
	return before
}
