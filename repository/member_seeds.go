package repository

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/raftfsm"
)

// A seed is a manually defined cluster sender, through which this member finds the cluster. The contactLoop tries the
// seeds in rounds. This file records the results, from which a full repository learns whether it has met the others.

// seedTable holds the latest result for each seed. Its maps are keyed by Seed.key.
type seedTable struct {
	requests atomic.Uint64 // counts the calls of requestRound

	mu        sync.Mutex
	lastRound round // the last round that has ended
	results   map[string]seedResult
	// reachedInGroup has the Raft group that this member was in when it last reached each seed. It is replaced, never modified.
	reachedInGroup map[string]raftfsm.Group
}

func (s Seed) key() string { return fmt.Sprintf("%s %s", s.Channel, s.Addresses) }

// round identifies one pass over the seeds by its inputs. When any of them changes, a new round is due at once.
type round struct {
	gossipPool *gossipPool
	seedsKey   string
	requests   uint64 // seedTable.requests when the round began
}

// seedResult is the outcome of the last attempt to reach a seed.
type seedResult struct {
	helloReply                       // zero unless the seed answered
	address    string                // the one of the seed's addresses that has answered
	answers    map[string]helloReply // by what was called, which is several addresses if a name has several
	err        error
	gossipPool *gossipPool // this member's at the time; a restarted pool must join the seed again
}

// connected reports that the seed has answered and, if this member gossips, is still up. It needs no further attempt.
func (r seedResult) connected(snap *snapshot) bool {
	answered := r.QMID != "" && r.gossipPool == snap.gossipPool
	return answered && (snap.gossipPool == nil || snap.liveness(r.QMID) == Up)
}

// requestRound asks for a round without delay, and returns a number to pass to roundEnded. The caller wakes the loops.
func (t *seedTable) requestRound() (requestNumber uint64) { return t.requests.Add(1) }

func (t *seedTable) roundEnded(requestNumber uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lastRound.requests >= requestNumber
}

// endRound forgets the results of all but the given seeds. It reports whether the round differs from the last.
func (t *seedTable) endRound(r round, seeds []Seed) (differs bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.results, func(key string, _ seedResult) bool {
		return !slices.ContainsFunc(seeds, func(seed Seed) bool { return seed.key() == key })
	})
	differs, t.lastRound = t.lastRound != r, r
	return differs
}

// allTried reports that a round has ended with the snapshot's seeds and gossip pool.
func (t *seedTable) allTried(snap *snapshot) bool {
	// A member must have started to gossip, and any other queue manager must have stopped.
	gossiping := snap.gossipPool != nil
	if snap.declared == nil || snap.declared.isMember() != gossiping {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lastRound.seedsKey == snap.declared.seedsKey && t.lastRound.gossipPool == snap.gossipPool
}

// recordReached records each seed that has been reached since this member entered its Raft group, and reports whether all have.
func (t *seedTable) recordReached(snap *snapshot) (all bool) {
	if snap.declared == nil || snap.raftNode == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	reached, all := map[string]raftfsm.Group{}, true
	for _, seed := range snap.declared.seeds {
		key := seed.key()
		reachedBefore := t.reachedInGroup[key] == snap.raft.Group
		connectedNow := snap.gossipPool != nil && t.results[key].connected(snap)
		if reachedBefore || connectedNow {
			reached[key] = snap.raft.Group
		} else {
			all = false
		}
	}
	t.reachedInGroup = reached
	return all
}

func (t *seedTable) reachedSeeds() map[string]raftfsm.Group {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reachedInGroup
}

func (t *seedTable) result(seed Seed) seedResult {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.results[seed.key()]
}

func (t *seedTable) setResult(seed Seed, result seedResult) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.results[seed.key()] = result
}
