package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/cluster/presence"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// maxCachedNames bounds a candidateCache, whose entries can all be made again.
const maxCachedNames = 100_000

// directory is the clusters as name resolution sees them: it implements route.Directory.
type directory struct {
	clusters      *memberships
	channels      *channel.Manager
	presence      *presence.Tracker
	queues, qmgrs candidateCache
	prefetches    chan prefetch
}

// candidateCache keeps the candidates that were last made for each name, even once the name has left the cluster.
type candidateCache struct {
	entries sync.Map
	count   atomic.Int64
}

// get returns nil if the name has never had a candidate.
func (c *candidateCache) get(name string) *cachedCandidates {
	value, _ := c.entries.Load(name)
	entry, _ := value.(*cachedCandidates)
	return entry
}

type cachedCandidates struct {
	answers       []clusterAnswer
	healthChanges uint64
	consumers     presence.View
	candidates    []route.Candidate
	departed      atomic.Int64 // When the queue was found to have left the cluster, in Unix nanoseconds.
}

type clusterAnswer struct {
	cluster string
	repository.Answer
}

// same relies on a repository to return the very same slices for as long as nothing changes.
func (a clusterAnswer) same(b clusterAnswer) bool {
	return sameSlice(a.Instances, b.Instances) && sameSlice(a.Members, b.Members)
}

func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func (d *directory) Instances(ctx context.Context, name string) ([]route.Candidate, error) {
	found, err := d.lookUp(ctx, name, &d.queues, d.queueCandidates)
	found.consumers.Use()
	found.consumers.AwaitReports(ctx)
	if !found.consumers.Current() {
		found = d.candidates(name, found.answers, &d.queues, d.queueCandidates)
	}
	return found.candidates, err
}

func (d *directory) QMgrs(ctx context.Context, name string) ([]route.Candidate, error) {
	found, err := d.lookUp(ctx, name, &d.qmgrs, d.qmgrCandidates)
	return found.candidates, err
}

func (d *directory) KnownInstances(name string) []route.Candidate {
	answers := make([]clusterAnswer, 0, 4)
	for _, ms := range d.clusters.all() {
		if !ms.connected.Load() {
			continue
		}
		if answer, known := d.cachedAnswer(ms, name); known {
			answers = append(answers, clusterAnswer{ms.name, answer})
		}
	}
	found := d.candidates(name, answers, &d.queues, d.queueCandidates)
	// The caller prefers the local instance, so the other hosts' consumers matter only while that has none.
	if all := found.candidates; len(all) > 0 && (!all[0].Local || all[0].Consumers != route.ConsumersPresent) {
		found.consumers.Use()
	}
	return found.candidates
}

// cachedAnswer never waits. If the answer is not known, it has the name looked up in the background.
func (d *directory) cachedAnswer(ms *membership, name string) (repository.Answer, bool) {
	answer, known := ms.repository.Cached(name)
	if !known {
		d.prefetch(ms, name)
	}
	return answer, known
}

// maxPrefetches is large because every queue with waiting messages asks for its name at once after a restart, and each round of
// asking again visits them all.
const maxPrefetches = 4096

type prefetch struct {
	from *repository.Repository
	name string
}

// prefetch may drop the request, since whoever needs the name asks again.
func (d *directory) prefetch(ms *membership, name string) {
	select {
	case d.prefetches <- prefetch{ms.repository, name}:
	default:
	}
}

func (d *directory) runPrefetches(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case p := <-d.prefetches:
			_, _ = p.from.Lookup(ctx, p.name)
		}
	}
}

// candidateBuilder fills in an entry from its answers.
type candidateBuilder func(name string, entry *cachedCandidates)

var noCandidates = new(cachedCandidates)

// lookUp fails only if nothing is found and some cluster could not be asked, or has the name at a blocked member.
func (d *directory) lookUp(ctx context.Context, name string, cache *candidateCache, build candidateBuilder) (*cachedCandidates, error) {
	var unanswered error
	answers := make([]clusterAnswer, 0, 4)
	for _, ms := range d.clusters.all() {
		if !ms.connected.Load() {
			continue
		}
		answer, err := ms.repository.Lookup(ctx, name)
		if err != nil {
			unanswered = reason.Errorf(reason.ClusterResolutionError,
				"%s is not defined here, and cannot be looked up: %v; see ferry status", object.Quote(name), err)
		}
		answers = append(answers, clusterAnswer{ms.name, answer})
	}
	if found := d.candidates(name, answers, cache, build); found != noCandidates {
		return found, nil
	}
	for _, answer := range answers {
		if len(answer.Withheld) > 0 {
			return noCandidates, newBlockedError(name, answer.Withheld[0])
		}
	}
	return noCandidates, unanswered
}

// candidates calls build only if the answers, the health of some channel or the consumers have changed since the last call.
func (d *directory) candidates(name string, answers []clusterAnswer, cache *candidateCache, build candidateBuilder) *cachedCandidates {
	healthChanges, old := d.channels.HealthChanges(), cache.get(name)
	if old != nil && old.healthChanges == healthChanges && old.consumers.Current() && slices.EqualFunc(old.answers, answers, clusterAnswer.same) {
		return old
	}
	entry := &cachedCandidates{answers: slices.Clone(answers), healthChanges: healthChanges}
	build(name, entry)
	if len(entry.candidates) == 0 {
		return noCandidates
	}
	if old == nil && cache.count.Add(1) > maxCachedNames {
		cache.entries.Clear()
		cache.count.Store(0)
	}
	cache.entries.Store(name, entry)
	return entry
}

func (d *directory) queueCandidates(name string, entry *cachedCandidates) {
	if hosts, matters := followingHosts(entry.answers); matters {
		entry.consumers = d.presence.Track(name, hosts)
	}
	entry.candidates = d.instanceCandidates(entry, repository.LocalQueue, repository.AliasQueue, repository.RemoteQueue)
}

// followingHosts returns the other members, if they are up, whose instances follow consumers. Consumers matter to routing
// only if some instance does, and there is a choice.
func followingHosts(answers []clusterAnswer) (hosts []peer.Member, matters bool) {
	instances, follows := 0, false
	for _, answer := range answers {
		for _, instance := range answer.Instances {
			instances, follows = instances+1, follows || instance.Follows
			member := instance.Member
			listed := slices.ContainsFunc(hosts, func(host peer.Member) bool { return host.QMID == member.QMID })
			if instance.Follows && !listed && !member.Self && member.Liveness != repository.Down {
				hosts = append(hosts, peer.MemberOf(answer.cluster, member))
			}
		}
	}
	return hosts, follows && instances > 1
}

// qmgrCandidates prefers members to queue-manager aliases. It binds a handle to one channel of a member, which
// keeps the handle's messages in order.
func (d *directory) qmgrCandidates(_ string, entry *cachedCandidates) {
	bound := &repository.Object{Bind: repository.BindOnOpen}
	for _, answer := range entry.answers {
		for _, member := range answer.Members {
			entry.candidates = d.addCandidates(entry.candidates, answer.cluster, member, bound, route.ConsumersUnknown)
		}
	}
	if len(entry.candidates) == 0 {
		entry.candidates = d.instanceCandidates(entry, repository.QueueManagerAlias)
	}
}

func (d *directory) instanceCandidates(entry *cachedCandidates, kinds ...repository.Kind) (found []route.Candidate) {
	for _, answer := range entry.answers {
		for _, instance := range answer.Instances {
			if slices.Contains(kinds, instance.Kind) {
				found = d.addCandidates(found, answer.cluster, instance.Member, &instance.Object, entry.consumers.On(instance.Member.QMID))
			}
		}
	}
	// A member that drains in one cluster empties the queue, so it counts as draining in the others too.
	for _, c := range found {
		for i := 0; c.Draining && i < len(found); i++ {
			found[i].Draining = found[i].Draining || found[i].QMgr == c.QMgr
		}
	}
	return found
}

// addCandidates adds a candidate for each of a member's cluster receivers. The local queue instance is added once, first.
func (d *directory) addCandidates(found []route.Candidate, cluster string, member *repository.Member, o *repository.Object, consumers route.Consumers) []route.Candidate {
	for _, r := range member.Receivers {
		c := route.Candidate{
			QMgr: member.Name, Cluster: cluster, Channel: r.Channel, Local: member.Self,
			Suspended: member.Suspended, Draining: member.Draining || o.Leaving, Health: route.Ready,
			PutInhibited: o.PutInhibited, BindOnOpen: o.Bind == repository.BindOnOpen, BindOnGroup: o.Bind == repository.BindOnGroup,
			Rank: o.Rank, Priority: o.Priority, Follows: o.Follows, Offered: o.Offered,
			Indirect: o.Kind == repository.RemoteQueue, MaxLength: o.MaxMessageLength,
			Defaults:    route.Defaults{Priority: message.Priority(min(max(o.DefaultPriority, 0), 9)), Persistent: o.DefaultPersistent},
			ChannelRank: r.Rank, ChannelPriority: r.Priority, NetPriority: r.NetPriority, Weight: r.Weight,
		}
		if o.Follows {
			c.Consumers = consumers
		}
		if !c.Local {
			c.Health = d.channels.Health(r.Channel)
			c.Full = slices.ContainsFunc(member.Receivers, func(by repository.Receiver) bool {
				return d.channels.IsFull(by.Channel, route.Address{Queue: o.Name, QMgr: member.Name})
			})
			if member.Liveness == repository.Down {
				c.Health = min(c.Health, route.Failing)
			}
		}
		// A channel counts once, even if several clusters offer it, or a member shares it with the one that it replaced.
		same := slices.IndexFunc(found, func(other route.Candidate) bool {
			return other.Local == c.Local && (c.Local || other.Channel == c.Channel)
		})
		switch {
		case same < 0 && c.Local:
			found = slices.Insert(found, 0, c)
		case same < 0:
			found = append(found, c)
		case c.Local && c.Cluster == found[same].Cluster && c.NetPriority == found[same].NetPriority:
			found[same].Weight += c.Weight // It gets a share for each receiver, as the other members do.
		case c.Health > found[same].Health:
			found[same] = c
		default:
			found[same].Suspended = found[same].Suspended && c.Suspended
			found[same].Draining = found[same].Draining || c.Draining
		}
	}
	return found
}
