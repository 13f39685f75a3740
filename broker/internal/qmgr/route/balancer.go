package route

import (
	"slices"
	"sync"
)

// balancerKey gives each name its own round robin, so that puts that alternate between two queues still spread evenly.
type balancerKey struct {
	name   string
	ofQMgr bool // The name is a queue manager's.
	policy policy
	subset string // If set, it identifies the part of the name's candidates that take part.
}

// balancer spreads the puts to one name. It runs the workload algorithm only when the directory's answer has changed.
type balancer struct {
	mu         sync.Mutex
	policy     policy
	candidates []Candidate // The answer that rotation was made from.
	rotation   roundRobin
}

func (r *Resolver) balancer(key balancerKey) *balancer {
	r.mu.RLock()
	found := r.balancers[key]
	r.mu.RUnlock()
	if found != nil {
		return found
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.balancers[key] == nil {
		r.balancers[key] = &balancer{policy: key.policy}
	}
	return r.balancers[key]
}

// update is called with mu held, and with at least one candidate.
func (b *balancer) update(candidates []Candidate) {
	if len(b.candidates) != len(candidates) || &b.candidates[0] != &candidates[0] {
		b.candidates = candidates
		b.rotation.use(candidates, b.policy, nil)
	}
}

// next returns the candidate for one put, or nil if none is eligible.
func (b *balancer) next(candidates []Candidate) *Candidate {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.update(candidates)
	return b.rotation.next()
}

// eligible returns the candidates that next chooses among. The caller must not change them.
func (b *balancer) eligible(candidates []Candidate) []Candidate {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.update(candidates)
	return b.rotation.eligible
}

// peek returns what next would, and changes nothing.
func (b *balancer) peek(candidates []Candidate, removed func(Candidate, Rule)) *Candidate {
	b.mu.Lock()
	rotation := b.rotation
	rotation.slots = slices.Clone(rotation.slots)
	b.mu.Unlock()
	rotation.use(candidates, b.policy, removed)
	return rotation.next()
}

// roundRobin is weighted by CLWLWGHT. It interleaves the candidates, and gives each its exact share of a full round.
type roundRobin struct {
	eligible    []Candidate // It is replaced, never changed, so that a pointer into it stays valid.
	slots       []slot      // One for each eligible candidate.
	totalWeight int
	choices     uint64
}

type slot struct {
	weight, credit int
	lastUsed       uint64 // The value of choices when it was last chosen.
}

// use applies the workload algorithm to the candidates. It starts a new round if the eligible channels or their weights
// have changed, so that a member that returns gets its share, and no burst to catch up.
func (r *roundRobin) use(candidates []Candidate, p policy, removed func(Candidate, Rule)) {
	lastUses := make(map[string]uint64, len(r.slots))
	for i, s := range r.slots {
		lastUses[r.eligible[i].Channel] = s.lastUsed
	}
	now := eligible(candidates, p, lastUses, removed)
	if !slices.EqualFunc(r.eligible, now, func(a, b Candidate) bool { return a.Channel == b.Channel && a.Weight == b.Weight }) {
		r.slots, r.totalWeight = make([]slot, len(now)), 0
		for i, c := range now {
			r.slots[i] = slot{weight: max(c.Weight, 1), lastUsed: lastUses[c.Channel]}
			r.totalWeight += r.slots[i].weight
		}
	}
	r.eligible = now
}

// next returns nil if no candidate is eligible.
func (r *roundRobin) next() *Candidate {
	if len(r.slots) == 0 {
		return nil
	}
	winner, at := &r.slots[0], 0
	for i := range r.slots {
		s := &r.slots[i]
		s.credit += s.weight
		if s.credit > winner.credit || s.credit == winner.credit && s.lastUsed < winner.lastUsed {
			winner, at = s, i
		}
	}
	r.choices++
	winner.credit -= r.totalWeight
	winner.lastUsed = r.choices
	return &r.eligible[at]
}
