package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// maxPrepared bounds the names whose candidates are kept. They can all be made again.
const maxPrepared = 100_000

// directory is the clusters as name resolution sees them.
type directory struct{ *Manager }

// shelf keeps, by name, the candidates that were last made, even once the name is gone.
type shelf struct {
	prepared sync.Map
	count    atomic.Int64
}

func (s *shelf) lastPrepared(name string) *prepared {
	kept, _ := s.prepared.Load(name)
	p, _ := kept.(*prepared)
	return p
}

func (s *shelf) last(name string) []route.Candidate {
	if p := s.lastPrepared(name); p != nil {
		return p.candidates
	}
	return nil
}

// prepared is candidates, with all that they were made from.
type prepared struct {
	answers    []clusterAnswer
	health     uint64
	candidates []route.Candidate
	left       atomic.Int64 // When a queue was found to be gone, in Unix nanoseconds.
}

type clusterAnswer struct {
	cluster string
	repository.Answer
}

// same counts on a repository to give the very same slices for as long as nothing changes.
func (a clusterAnswer) same(b clusterAnswer) bool {
	return sameSlice(a.Instances, b.Instances) && sameSlice(a.Members, b.Members)
}

func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func (d *directory) Instances(ctx context.Context, name string) ([]route.Candidate, error) {
	return d.ask(ctx, name, &d.queues, d.queueCandidates)
}

func (d *directory) QMgrs(ctx context.Context, name string) ([]route.Candidate, error) {
	return d.ask(ctx, name, &d.qmgrs, d.qmgrCandidates)
}

func (d *directory) KnownInstances(name string) []route.Candidate {
	answers := make([]clusterAnswer, 0, 4)
	for _, ms := range d.all() {
		if !ms.connected.Load() {
			continue
		}
		if answer, known := ms.repository.Cached(name); known {
			answers = append(answers, clusterAnswer{ms.name, answer})
		} else {
			d.prefetcher.fetch(ms.repository, name)
		}
	}
	return d.prepare(name, answers, &d.queues, d.queueCandidates)
}

type candidateMaker func([]clusterAnswer) []route.Candidate

// ask fails only if nothing is found and some cluster could not say.
func (d *directory) ask(ctx context.Context, name string, from *shelf, build candidateMaker) ([]route.Candidate, error) {
	var unanswered error
	answers := make([]clusterAnswer, 0, 4)
	for _, ms := range d.all() {
		if !ms.connected.Load() {
			continue
		}
		answer, err := ms.repository.Lookup(ctx, name)
		if err != nil {
			unanswered = reason.Errorf(reason.ClusterResolutionError,
				"%s is not defined here, and cluster %s cannot be asked for it (%v): see ferry status", object.Quote(name), ms.name, err)
		}
		answers = append(answers, clusterAnswer{ms.name, answer})
	}
	if found := d.prepare(name, answers, from, build); len(found) > 0 {
		return found, nil
	}
	return nil, unanswered
}

func (d *directory) prepare(name string, answers []clusterAnswer, on *shelf, build candidateMaker) []route.Candidate {
	health := d.Channels.HealthChanges()
	kept, known := on.prepared.Load(name)
	if p, _ := kept.(*prepared); known && p.health == health && slices.EqualFunc(p.answers, answers, clusterAnswer.same) {
		return p.candidates
	}
	p := &prepared{answers: slices.Clone(answers), health: health}
	p.candidates = build(p.answers)
	if len(p.candidates) == 0 {
		return nil
	}
	if !known && on.count.Add(1) > maxPrepared {
		on.prepared.Clear()
		on.count.Store(0)
	}
	on.prepared.Store(name, p)
	return p.candidates
}

func (d *directory) queueCandidates(answers []clusterAnswer) []route.Candidate {
	return d.instanceCandidates(answers, repository.LocalQueue, repository.AliasQueue, repository.RemoteQueue)
}

// qmgrCandidates binds a handle to one channel of a member, which keeps its messages in order.
func (d *directory) qmgrCandidates(answers []clusterAnswer) (found []route.Candidate) {
	for _, answer := range answers {
		for _, member := range answer.Members {
			found = d.addWays(found, answer.cluster, member, &repository.Object{Bind: repository.BindOnOpen})
		}
	}
	if len(found) > 0 {
		return found
	}
	return d.instanceCandidates(answers, repository.QueueManagerAlias)
}

func (d *directory) instanceCandidates(answers []clusterAnswer, kinds ...repository.Kind) (found []route.Candidate) {
	for _, answer := range answers {
		for _, instance := range answer.Instances {
			if slices.Contains(kinds, instance.Kind) {
				found = d.addWays(found, answer.cluster, instance.Member, &instance.Object)
			}
		}
	}
	// A member that drains in one cluster empties the queue, by whichever cluster it is reached.
	for _, c := range found {
		for i := 0; c.Draining && i < len(found); i++ {
			found[i].Draining = found[i].Draining || found[i].QMgr == c.QMgr
		}
	}
	return found
}

var consumers = map[repository.Consumers]route.Consumers{
	repository.ConsumersPresent: route.ConsumersPresent, repository.ConsumersAbsent: route.ConsumersAbsent,
}

// addWays adds a candidate for each of a member's cluster receivers. A local instance needs none, and comes first.
func (d *directory) addWays(found []route.Candidate, cluster string, member *repository.Member, o *repository.Object) []route.Candidate {
	for _, r := range member.Receivers {
		c := route.Candidate{
			QMgr: member.Name, Cluster: cluster, Channel: r.Channel, Local: member.Self,
			Suspended: member.Suspended, Draining: member.Draining, Health: route.Ready,
			PutInhibited: o.PutInhibited, BindOnOpen: o.Bind == repository.BindOnOpen, BindOnGroup: o.Bind == repository.BindOnGroup,
			Rank: o.Rank, Priority: o.Priority, Consumers: consumers[o.Consumers],
			Indirect: o.Kind == repository.RemoteQueue, MaxLength: o.MaxMessageLength,
			Defaults:    route.Defaults{Priority: message.Priority(min(max(o.DefaultPriority, 0), 9)), Persistent: o.DefaultPersistent},
			ChannelRank: r.Rank, ChannelPriority: r.Priority, NetPriority: r.NetPriority, Weight: r.Weight,
		}
		if !c.Local {
			c.Health = d.Channels.Health(r.Channel)
			if member.Liveness == repository.Down {
				c.Health = min(c.Health, route.Failing)
			}
		}
		// One turn for a way that several clusters offer, or that a member shares with the one that it replaced.
		same := slices.IndexFunc(found, func(other route.Candidate) bool {
			return other.Local == c.Local && (c.Local || other.Channel == c.Channel)
		})
		switch {
		case same < 0 && c.Local:
			found = slices.Insert(found, 0, c)
		case same < 0:
			found = append(found, c)
		case c.Health > found[same].Health:
			found[same] = c
		default:
			found[same].Suspended = found[same].Suspended && c.Suspended
			found[same].Draining = found[same].Draining || c.Draining
		}
	}
	return found
}
