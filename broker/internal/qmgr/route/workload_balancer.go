package route

import (
	"cmp"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// This file chooses among the instances of a cluster queue. A message goes where its handle or group is bound. Failing
// that, the workload algorithm narrows down the candidates, and a weighted round robin picks one of the rest.

// choose picks the candidate that the message is bound to or, failing that, the one that the workload algorithm gives.
func (r *resolution) choose(key balancerKey, candidates []Candidate) (*Candidate, error) {
	r.route.Clustered = true
	if r.request.Candidates != nil {
		*r.request.Candidates = candidates
	}
	move := r.request.Move
	if r.ignoresInhibits() && move == (Move{}) {
		return &candidates[0], nil
	}
	key.policy.mostRecent = object.ClusterMaxChannels.Of(r.catalog.QMgrDefinition())
	key.policy.localDraining = move.FromDraining
	key.policy.localFull = r.request.LocalFull || move.FromFull
	balancer := r.balancer(key)
	usable := candidates
	if move != (Move{}) {
		usable = balancer.eligible(candidates)
		if !move.improvedBy(usable) || slices.ContainsFunc(usable, key.policy.isFull) {
			return nil, ErrNoBetter
		}
	}
	chosen := r.boundTo(candidates, usable)
	switch {
	case chosen != nil && chosen.PutInhibited:
		return nil, reason.Errorf(reason.PutInhibited,
			"puts to %s on %s, to which this handle or group is bound, are disabled: open the queue again, or start another group", key.name, chosen.QMgr)
	case chosen != nil:
	case r.request.DryRun:
		chosen = r.explainChoice(balancer, candidates)
	case (move.leavesInstance() || move.InTransit) && usable[0].BindOnOpen:
		chosen = r.stableChoice(key.name, usable)
	default:
		chosen = r.nextOrHome(key, balancer, candidates)
	}
	if chosen == nil {
		return nil, reason.Errorf(reason.ClusterPutInhibited,
			"puts are disabled on every instance of %s that its rank allows: ALTER one with PUT(ENABLED)", key.name)
	}
	if chosen.BindOnOpen {
		r.route.Binding = chosen.Channel
	}
	if r.bindsGroup(chosen) {
		r.route.GroupBinding = chosen.Channel
	}
	return chosen, nil
}

// nextOrHome returns the candidate for a message that is not bound, or nil if none is eligible.
func (r *resolution) nextOrHome(key balancerKey, b *balancer, candidates []Candidate) *Candidate {
	if !r.request.Group.IsZero() {
		if eligible := b.eligible(candidates); slices.ContainsFunc(eligible, keepsGroupsTogether) {
			return r.groupHome(key, candidates, eligible)
		}
	}
	return b.next(candidates)
}

// stableChoice picks the same candidate each time, after a restart too, so that messages that were bound together move together.
func (r *resolution) stableChoice(name string, usable []Candidate) *Candidate {
	score := func(c Candidate) uint32 { return crc32.ChecksumIEEE([]byte(c.Channel + " " + r.self + " " + name)) }
	return new(slices.MaxFunc(usable, func(a, b Candidate) int { return cmp.Compare(score(a), score(b)) }))
}

// improvedBy reports whether there are eligible candidates, and each is better than where the message is.
func (m Move) improvedBy(eligible []Candidate) bool {
	return len(eligible) > 0 && !slices.ContainsFunc(eligible, func(c Candidate) bool {
		staysOrMovesAgain := m.leavesInstance() && (c.Local || c.Draining)
		return c.Health != Ready || c.Channel == m.FromChannel || staysOrMovesAgain
	})
}

// boundTo returns the candidate that an earlier message has chosen for this one. A group stays together wherever it
// went, unless it is being moved from there. A handle leaves a member that drains.
func (r *resolution) boundTo(candidates, usable []Candidate) *Candidate {
	move := r.request.Move
	if c := onChannel(candidates, r.request.GroupBinding); c != nil {
		leavesLocal := c.Local && move.leavesInstance()
		if c.Channel != move.FromChannel && !leavesLocal {
			return c
		}
	}
	c := onChannel(usable, r.request.Binding)
	if c != nil && c.Draining && slices.ContainsFunc(usable, canReplaceDraining) {
		return nil
	}
	return c
}

func (r *resolution) bindsGroup(c *Candidate) bool {
	return !r.request.Group.IsZero() && (c.BindOnGroup || r.request.Move.leavesInstance())
}

func (r *resolution) staysUnbound(c *Candidate) bool { return !c.BindOnOpen && !r.bindsGroup(c) }

// balancerKey gives each name its own round robin, so that puts that alternate between two queues still spread evenly.
type balancerKey struct {
	name   string
	ofQMgr bool // The name is a queue manager's.
	policy policy
	// These narrow down the name's candidates for a message that is being moved.
	fitForMove bool   // Those that unfitForMove reports are left out.
	onlyQMgr   string // If it is set, only the channels to this member take part.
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
