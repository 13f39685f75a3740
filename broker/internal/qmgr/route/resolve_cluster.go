package route

import (
	"cmp"
	"hash/crc32"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func (r *resolution) clusters() Directory { return *r.directory.Load() }

// clusterQueue resolves a name that has no local definition.
func (r *resolution) clusterQueue(name string) error {
	candidates, err := r.clusters().Instances(r.ctx, name)
	if err != nil {
		return err
	}
	// The directory can still list a local queue that is being deleted.
	candidates = withoutLocal(candidates)
	if len(candidates) == 0 {
		return r.unknownQueue(name)
	}
	r.step(func() string { return describeInstances(name, candidates) })
	chosen, err := r.choose(balancerKey{name: name}, candidates)
	if err == nil {
		r.viaBacklog(chosen, Address{Queue: name, QMgr: chosen.QMgr}, r.staysUnbound(chosen))
	}
	return err
}

// hostedClusterQueue resolves a cluster queue that has a queue instance here, which is used if no other is known.
func (r *resolution) hostedClusterQueue(def object.Definition) error {
	name, use := def.Name(), object.ClusterUseQueue.Of(def)
	if use == object.UseQueueQMgr {
		use = object.ClusterUseQueue.Of(r.catalog.QMgrDefinition())
	}
	preferLocal := use == object.UseQueueLocal || r.request.FromCluster
	r.route.Clustered = true
	var candidates []Candidate
	// A put that is likely to stay here does not wait for the cluster to answer.
	if preferLocal && object.Put.Of(def) && !r.request.Move.leavesInstance() && r.request.Explain == nil {
		candidates = r.clusters().KnownInstances(name)
	} else {
		candidates, _ = r.clusters().Instances(r.ctx, name)
	}
	key := balancerKey{name: name, policy: policy{preferLocal: preferLocal}}
	if r.request.Move.leavesInstance() && slices.ContainsFunc(candidates, r.unfitForMove) {
		direct := slices.ContainsFunc(withoutLocal(candidates), func(c Candidate) bool { return !c.Indirect })
		candidates, key.subset = slices.DeleteFunc(slices.Clone(candidates), r.unfitForMove), "those fit for a move"
		if direct && len(candidates) < 2 {
			return ErrTooLong
		}
	}
	if len(candidates) < 2 || !hasLocal(candidates) {
		if r.request.Move.leavesInstance() {
			return ErrNoBetter
		}
		return r.localQueue(def)
	}
	r.step(func() string { return describeInstances(name, candidates) + ", with an instance here" })
	chosen, err := r.choose(key, candidates)
	switch {
	case err != nil:
		return err
	case chosen.Local:
		return r.localQueue(def)
	}
	r.viaBacklog(chosen, Address{Queue: name, QMgr: chosen.QMgr}, r.staysUnbound(chosen))
	return nil
}

// unfitForMove reports a queue instance that might send a moved message back, or is too small for it.
func (r *resolution) unfitForMove(c Candidate) bool {
	return !c.Local && (c.Indirect || c.MaxLength > 0 && r.request.Length > c.MaxLength)
}

// clusterQMgr routes to a member, or to a clustered alias, by name.
func (r *resolution) clusterQMgr(to Address) (found bool, err error) {
	candidates, err := r.clusters().QMgrs(r.ctx, to.QMgr)
	candidates = withoutLocal(candidates)
	if len(candidates) == 0 {
		return false, err
	}
	r.step(func() string {
		if candidates[0].QMgr == to.QMgr {
			return to.QMgr + " is a member of cluster " + candidates[0].Cluster
		}
		return to.QMgr + " is a queue-manager alias in cluster " + candidates[0].Cluster
	})
	key := balancerKey{name: to.QMgr, ofQMgr: true}
	// A message that is bound to one host of an alias can change only its channel.
	if from := onChannel(candidates, r.request.Move.FromChannel); from != nil && from.BindOnOpen {
		key.subset = from.QMgr
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return c.QMgr != key.subset })
	}
	chosen, err := r.choose(key, candidates)
	if err == nil {
		r.viaBacklog(chosen, to, false)
	}
	return true, err
}

// hasLocal relies on the directory to put the local candidate first.
func hasLocal(candidates []Candidate) bool { return len(candidates) > 0 && candidates[0].Local }

func withoutLocal(candidates []Candidate) []Candidate {
	if hasLocal(candidates) {
		return candidates[1:]
	}
	return candidates
}

func onChannel(candidates []Candidate, channel string) *Candidate {
	if channel == "" {
		return nil
	}
	for i := range candidates {
		if candidates[i].Channel == channel {
			return &candidates[i]
		}
	}
	return nil
}

// choose picks the candidate that the message is bound to or, failing that, the one that the workload algorithm gives.
func (r *resolution) choose(key balancerKey, candidates []Candidate) (*Candidate, error) {
	r.route.Clustered = true
	move := r.request.Move
	if r.ignoresInhibits() && move == (Move{}) {
		return &candidates[0], nil
	}
	key.policy.mostRecent = object.ClusterMaxChannels.Of(r.catalog.QMgrDefinition())
	key.policy.onlyServing, key.policy.leaveLocal = move.FromUnserved, move.FromDraining
	balancer := r.balancer(key)
	usable := candidates
	if move != (Move{}) {
		usable = balancer.eligible(candidates)
		if !move.improvedBy(usable) {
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
	case (move.leavesInstance() || move.Handed) && usable[0].BindOnOpen:
		chosen = r.stableChoice(key.name, usable)
	default:
		chosen = balancer.next(candidates)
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

// stableChoice picks the same candidate each time, after a restart too, so that messages that were bound together move together.
func (r *resolution) stableChoice(name string, usable []Candidate) *Candidate {
	score := func(c Candidate) uint32 { return crc32.ChecksumIEEE([]byte(c.Channel + " " + r.self + " " + name)) }
	return new(slices.MaxFunc(usable, func(a, b Candidate) int { return cmp.Compare(score(a), score(b)) }))
}

// improvedBy reports whether there are eligible candidates, and each is better than where the message is.
func (m Move) improvedBy(eligible []Candidate) bool {
	return len(eligible) > 0 && !slices.ContainsFunc(eligible, func(c Candidate) bool {
		return c.Health != Ready || c.Channel == m.FromChannel || m.leavesInstance() && (c.Local || c.Draining) || m.FromUnserved && !isServing(c)
	})
}

// boundTo returns the candidate that an earlier message has chosen for this one. A group stays together wherever it
// went, unless it is being moved from there. A handle leaves a member that drains.
func (r *resolution) boundTo(candidates, usable []Candidate) *Candidate {
	move := r.request.Move
	if c := onChannel(candidates, r.request.GroupBinding); c != nil && c.Channel != move.FromChannel && (!c.Local || !move.leavesInstance()) {
		return c
	}
	c := onChannel(usable, r.request.Binding)
	if c != nil && c.Draining && slices.ContainsFunc(usable, canReplaceDraining) {
		return nil
	}
	return c
}

func (r *resolution) bindsGroup(c *Candidate) bool {
	return r.request.Grouped && (c.BindOnGroup || r.request.Move.leavesInstance())
}

func (r *resolution) staysUnbound(c *Candidate) bool { return !c.BindOnOpen && !r.bindsGroup(c) }

// viaBacklog ends the route on the backlog of the chosen channel. An unbound message may be moved to another member.
func (r *resolution) viaBacklog(chosen *Candidate, to Address, unbound bool) {
	r.offerDefaults(chosen.Defaults)
	r.route.Queue = BacklogName(chosen.Channel)
	r.route.Backlog = true
	r.route.Member = chosen.QMgr
	r.route.Onward = &message.Transmission{Queue: to.Queue, QMgr: to.QMgr, Unbound: unbound}
	r.step(func() string {
		return "it waits on " + r.route.Queue + " for channel " + chosen.Channel + " to " + chosen.QMgr
	})
}
