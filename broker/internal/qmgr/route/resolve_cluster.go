package route

import (
	"slices"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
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
		r.toChosenInstance(chosen, name)
	}
	return err
}

// wasHandedOver reports a message that another member has sent to a shared queue which this one does not host. The sender may
// have chosen this member before its instance was handed over, so the message goes on to another.
func (r *resolution) wasHandedOver(name string) bool {
	shared, knows := r.clusters().(interface{ IsShared(queue string) bool })
	return r.request.FromCluster && knows && shared.IsShared(name)
}

// offeredElsewhere resolves a name that is addressed to this queue manager, which does not have it. An application here
// may consume from such a queue (CLWLGET), and so have named it for its replies.
func (r *resolution) offeredElsewhere(name string) error {
	if r.request.Move != (Move{}) {
		return r.unknownQueue(name)
	}
	candidates, err := r.clusters().Instances(r.ctx, name)
	switch {
	case slices.ContainsFunc(withoutLocal(candidates), func(c Candidate) bool { return c.Offered }):
		return r.clusterQueue(name)
	case err != nil && (r.request.FromCluster || r.request.Forwarded):
		return err
	}
	return r.unknownQueue(name)
}

// toChosenInstance ends the route on the way to a queue instance that the workload algorithm has chosen.
func (r *resolution) toChosenInstance(chosen *Candidate, name string) {
	r.route.Addressing = message.ToQueue
	r.viaBacklog(chosen, Address{Queue: name, QMgr: chosen.QMgr}, r.staysUnbound(chosen))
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
	likelyLocal := preferLocal && object.Put.Of(def) && !r.request.LocalFull && !r.request.Move.leavesInstance()
	switch {
	case !likelyLocal || r.request.Explain != nil:
		candidates, _ = r.clusters().Instances(r.ctx, name)
	case r.seeksGroupHome(def):
		candidates = r.instancesForGroup(name)
		// If each member preferred its own instance, a group with producers on two would have two consumers.
		preferLocal = object.ClusterUseQueue.Of(def) == object.UseQueueLocal ||
			!slices.ContainsFunc(candidates, func(c Candidate) bool { return !c.Local && reachesConsumer(c) })
	default:
		candidates = r.clusters().KnownInstances(name)
	}
	key := balancerKey{name: name, policy: policy{preferLocal: preferLocal}}
	if r.request.Move.leavesInstance() && slices.ContainsFunc(candidates, r.unfitForMove) {
		anyDirect := slices.ContainsFunc(withoutLocal(candidates), func(c Candidate) bool { return !c.Indirect })
		candidates, key.fitForMove = slices.DeleteFunc(slices.Clone(candidates), r.unfitForMove), true
		if anyDirect && len(candidates) < 2 {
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
	r.toChosenInstance(chosen, name)
	return nil
}

// unfitForMove reports a queue instance that might send a moved message back, or whose MAXMSGL is too small for it.
func (r *resolution) unfitForMove(c Candidate) bool {
	tooLong := c.MaxLength > 0 && r.request.Length > c.MaxLength
	return !c.Local && (c.Indirect || tooLong)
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
		key.onlyQMgr = from.QMgr
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return c.QMgr != key.onlyQMgr })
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
