package route

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// clusterQueue resolves a name that has no local definition.
func (r *resolution) clusterQueue(name string) error {
	candidates, err := r.workload.clusters().Instances(r.ctx, name)
	if err != nil {
		return err
	}
	// A local candidate here is of a queue that is being deleted.
	candidates = withoutLocal(candidates)
	if len(candidates) == 0 {
		return r.unknownQueue(name)
	}
	r.step(func() string { return describeInstances(name, candidates) })
	chosen, err := r.choose(rotaKey{name: name}, candidates)
	if err == nil {
		r.viaBacklog(chosen, Address{Queue: name, QMgr: chosen.QMgr}, !r.binds(chosen))
	}
	return err
}

// hostedClusterQueue resolves a cluster queue that has an instance here. That one serves if no other is known.
func (r *resolution) hostedClusterQueue(def object.Definition) error {
	name, use := def.Name(), object.ClusterUseQueue.Of(def)
	if use == object.UseQueueQMgr {
		use = object.ClusterUseQueue.Of(r.catalog.QMgrDefinition())
	}
	preferLocal := use == object.UseQueueLocal || r.request.FromCluster
	r.route.Clustered = true
	var candidates []Candidate
	if preferLocal && object.Put.Of(def) && !r.request.Move.leavesInstance() && r.request.Explain == nil {
		candidates = r.workload.clusters().KnownInstances(name)
	} else {
		candidates, _ = r.workload.clusters().Instances(r.ctx, name)
	}
	key := rotaKey{name: name, policy: Policy{PreferLocal: preferLocal}}
	if r.request.Move.leavesInstance() && slices.ContainsFunc(candidates, r.unfit) {
		direct := slices.ContainsFunc(withoutLocal(candidates), func(c Candidate) bool { return !c.Indirect })
		candidates, key.within = slices.DeleteFunc(slices.Clone(candidates), r.unfit), "those fit for a move"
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
	r.viaBacklog(chosen, Address{Queue: name, QMgr: chosen.QMgr}, !r.binds(chosen))
	return nil
}

// unfit is true of an instance that a moved message might come back from, or that would make a dead letter of it.
func (r *resolution) unfit(c Candidate) bool {
	return !c.Local && (c.Indirect || c.MaxLength > 0 && r.request.Length > c.MaxLength)
}

// clusterQMgr routes to a member, or to a clustered alias, by name.
func (r *resolution) clusterQMgr(to Address) (found bool, err error) {
	candidates, err := r.workload.clusters().QMgrs(r.ctx, to.QMgr)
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
	key := rotaKey{name: to.QMgr, ofQMgr: true}
	// A message that is bound to one host of an alias can change only its channel.
	if from := onChannel(candidates, r.request.Move.FromChannel); from != nil && from.BindOnOpen {
		key.within = from.QMgr
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return c.QMgr != key.within })
	}
	chosen, err := r.choose(key, candidates)
	if err == nil {
		r.viaBacklog(chosen, to, false)
	}
	return true, err
}

func hasLocal(candidates []Candidate) bool {
	// The directory puts the local one first.
	return len(candidates) > 0 && candidates[0].Local
}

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

func (r *resolution) choose(key rotaKey, candidates []Candidate) (*Candidate, error) {
	r.route.Clustered = true
	move := r.request.Move
	if r.request.Trial && move == (Move{}) && r.request.Explain == nil {
		return &candidates[0], nil
	}
	key.policy.MostRecent = object.ClusterMaxChannels.Of(r.catalog.QMgrDefinition())
	key.policy.OnlyServing, key.policy.LeaveLocal = move.FromUnserved, move.FromDraining
	turns := r.workload.rota(key)
	usable := candidates
	if move != (Move{}) {
		usable = turns.eligible(candidates)
		if !move.improvedBy(usable) {
			return nil, ErrNoBetter
		}
	}
	if bound := r.boundTo(candidates, usable); bound != nil {
		return r.keepBinding(key.name, bound)
	}
	var chosen *Candidate
	switch {
	case r.request.Trial:
		chosen = r.explainChoice(turns, candidates)
	case (move.leavesInstance() || move.Handed) && usable[0].BindOnOpen:
		chosen = r.heir(key.name, usable)
	default:
		chosen = turns.next(candidates)
	}
	if chosen == nil {
		return nil, reason.Errorf(reason.ClusterPutInhibited,
			"puts are disabled on every instance of %s that its rank allows: ALTER one with PUT(ENABLED)", key.name)
	}
	r.bind(chosen)
	return chosen, nil
}

// heir chooses the same instance each time, after a restart too, so that messages that were bound together move together.
func (r *resolution) heir(name string, usable []Candidate) *Candidate {
	score := func(c Candidate) uint32 { return crc32.ChecksumIEEE([]byte(c.Channel + " " + r.self + " " + name)) }
	return new(slices.MaxFunc(usable, func(a, b Candidate) int { return cmp.Compare(score(a), score(b)) }))
}

// improvedBy reports whether any of the eligible candidates is better than where the message is.
func (m Move) improvedBy(eligible []Candidate) bool {
	return len(eligible) > 0 && !slices.ContainsFunc(eligible, func(c Candidate) bool {
		return c.Health != Ready || c.Channel == m.FromChannel || m.leavesInstance() && (c.Local || c.Draining) || m.FromUnserved && !c.serving()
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
	if c != nil && c.Draining && slices.ContainsFunc(usable, func(other Candidate) bool { return other.replacesDraining() }) {
		return nil
	}
	return c
}

func (r *resolution) binds(c *Candidate) bool {
	return c.BindOnOpen || r.request.Grouped && (c.BindOnGroup || r.request.Move.leavesInstance())
}

func (r *resolution) bind(c *Candidate) {
	if c.BindOnOpen {
		r.route.Binding = c.Channel
	}
	if r.request.Grouped && (c.BindOnGroup || r.request.Move.leavesInstance()) {
		r.route.GroupBinding = c.Channel
	}
}

func (r *resolution) keepBinding(name string, bound *Candidate) (*Candidate, error) {
	if bound.PutInhibited {
		return nil, reason.Errorf(reason.PutInhibited,
			"puts to %s on %s, to which this handle or group is bound, are disabled: open the queue again, or start another group", name, bound.QMgr)
	}
	r.bind(bound)
	return bound, nil
}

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

// NoClusters is the Directory of a queue manager that is in no cluster or, with Err set, that has yet to join its own.
type NoClusters struct{ Err error }

// Instances finds none.
func (n NoClusters) Instances(context.Context, string) ([]Candidate, error) { return nil, n.Err }

// KnownInstances finds none.
func (NoClusters) KnownInstances(string) []Candidate { return nil }

// QMgrs finds none.
func (n NoClusters) QMgrs(context.Context, string) ([]Candidate, error) { return nil, n.Err }
