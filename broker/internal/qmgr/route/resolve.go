package route

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// maxSteps bounds the definitions that one resolution passes through, and so ends a loop among them.
const maxSteps = 8

// Resolver turns addresses into routes. It is safe for concurrent use.
type Resolver struct {
	self      string
	catalog   Catalog
	directory atomic.Pointer[Directory]
	topics    atomic.Pointer[Topics]

	groupHomes *lru.Cache[groupKey, string] // The channel.
	groupWaits sync.Map                     // By queue, when instancesForGroup last waited.

	mu        sync.RWMutex
	balancers map[balancerKey]*balancer
}

// NewResolver returns the resolver of the queue manager named self, which is in no cluster until UseDirectory.
func NewResolver(self string, catalog Catalog) *Resolver {
	r := &Resolver{self: self, catalog: catalog, balancers: make(map[balancerKey]*balancer)}
	r.groupHomes, _ = lru.New[groupKey, string](maxGroupHomes) // It fails only on a size below one.
	r.UseDirectory(NoClusters{})
	return r
}

// UseDirectory is a setter because of a cycle: the clusters are built on the queue manager that resolves through them.
func (r *Resolver) UseDirectory(directory Directory) { r.directory.Store(&directory) }

// UseTopics is a setter because the topic tree, too, is built on the queue manager.
func (r *Resolver) UseTopics(topics Topics) { r.topics.Store(&topics) }

func (r *Resolver) Resolve(ctx context.Context, request Request) (Route, error) {
	request.DryRun = request.DryRun || request.Explain != nil
	walk := resolution{Resolver: r, ctx: ctx, request: request}
	if request.QMgr == "" || !request.Forwarded {
		walk.route.Addressing = addressing(request.Address)
	}
	err := walk.address(request.Address)
	return walk.route, err
}

func addressing(to Address) message.Addressing {
	if to.QMgr == "" {
		return message.ToQueue
	}
	return message.ToQMgr
}

// resolution is one walk through the definitions.
type resolution struct {
	*Resolver
	ctx         context.Context
	request     Request
	route       Route
	hasDefaults bool
	steps       int
}

// address resolves the queue manager's name first, and then the queue's if the queue manager is this one.
func (r *resolution) address(to Address) error {
	r.steps++
	if r.steps > maxSteps {
		return reason.Errorf(reason.RemoteQueueNameError, "the definitions that %s leads through form a loop, at %s", r.request.Address, to)
	}
	if to.Topic != "" {
		return r.topic(to.Topic)
	}
	if to.QMgr == "" || to.QMgr == r.self {
		return r.queueName(to)
	}
	// A message in a backlog stays in the cluster until its member is removed, even if a local object has that name.
	if r.request.Move.FromChannel != "" {
		found, err := r.clusterQMgr(to)
		if found || err != nil {
			return err
		}
		if !r.request.Move.MemberRemoved {
			return ErrNoBetter
		}
	}
	def, found := r.catalog.Definition(object.Queues, to.QMgr)
	switch {
	case !found:
		return r.otherQMgr(to)
	case def.Type() == object.QRemote && object.RemoteName.Of(def) == "":
		return r.remoteDefinition(def, to.Queue)
	}
	return r.transmit(to, to.QMgr, reason.UnknownXmitQueue)
}

func (r *resolution) queueName(to Address) error {
	def, found := r.catalog.Definition(object.Queues, to.Queue)
	switch {
	case !found && (to.QMgr == "" || r.wasHandedOver(to.Queue)):
		return r.clusterQueue(to.Queue)
	case !found:
		return r.offeredElsewhere(to.Queue)
	case r.request.Move.FromFull && def.Type() != object.QLocal && def.Clustered():
		return r.clusterQueue(to.Queue)
	case def.Type() == object.QAlias:
		return r.alias(def)
	case def.Type() == object.QRemote && object.RemoteName.Of(def) == "":
		return reason.Errorf(reason.RemoteQueueNameError,
			"%s has no RNAME, so it is an alias for a queue manager: name it as the queue manager, or give it an RNAME", def)
	case def.Type() == object.QRemote:
		return r.remoteDefinition(def, object.RemoteName.Of(def))
	case def.Type() != object.QLocal:
		return reason.Errorf(reason.OptionNotValidForType, "%s holds no messages: make a dynamic queue from it, and put to that", def)
	case to.QMgr == "" && def.Clustered():
		return r.hostedClusterQueue(def)
	}
	return r.localQueue(def)
}

func (r *resolution) unknownQueue(name string) error {
	return reason.Errorf(reason.UnknownObjectName, "queue manager %s has no queue %s: define it, and mind that names are case-sensitive",
		r.self, object.Quote(name))
}

// passThrough applies the attributes of one definition on the route: its defaults, CAPEXPRY and PUT.
func (r *resolution) passThrough(def object.Definition) error {
	r.offerDefaults(Defaults{message.Priority(object.DefPriority.Of(def)), object.DefPersistent.Of(def)})
	r.limitLifetime(def.Lifetime())
	if !object.Put.Of(def) && !r.ignoresInhibits() {
		return reason.Errorf(reason.PutInhibited, "puts to %s on %s are disabled: ALTER it with PUT(ENABLED)", def, r.self)
	}
	return nil
}

// ignoresInhibits reports whether the request asks only if a route exists, and not if a put would be allowed now.
func (r *resolution) ignoresInhibits() bool { return r.request.DryRun && r.request.Explain == nil }

func (r *resolution) limitLifetime(limit time.Duration) {
	if limit > 0 && (r.route.Lifetime == 0 || limit < r.route.Lifetime) {
		r.route.Lifetime = limit
	}
}

// offerDefaults keeps the first defaults on the route.
func (r *resolution) offerDefaults(defaults Defaults) {
	if !r.hasDefaults {
		r.route.Defaults, r.hasDefaults = defaults, true
	}
}

func (r *resolution) localQueue(def object.Definition) error {
	if object.Usage.Of(def) == object.UsageXmitQ {
		return reason.Errorf(reason.TransmissionHeaderError,
			"%s is a transmission queue, where a message needs a destination: put to a remote queue, or name the queue manager", def.Name())
	}
	r.route.Queue = def.Name()
	r.step(func() string { return "it arrives on " + def.String() })
	return r.passThrough(def)
}

func (r *resolution) alias(def object.Definition) error {
	if err := r.passThrough(def); err != nil {
		return err
	}
	if object.TargetType.Of(def) == string(object.Topic) {
		return r.topicAlias(def)
	}
	target := object.Target.Of(def)
	if base, found := r.catalog.Definition(object.Queues, target); found && (base.Type() == object.QAlias || base.Type() == object.QModel) {
		return reason.Errorf(reason.AliasBaseTypeError, "the TARGET of %s is %s: it must be a local, remote or cluster queue", def, base)
	}
	r.step(func() string { return def.String() + " stands for " + target })
	err := r.address(Address{Queue: target})
	if errors.Is(err, reason.UnknownObjectName) {
		return reason.Errorf(reason.UnknownAliasBase, "the TARGET of %s, %s, leads to no queue: define it", def, object.Quote(target))
	}
	return err
}

// remoteDefinition follows a remote queue, or a queue-manager alias, towards the given queue.
func (r *resolution) remoteDefinition(def object.Definition, queue string) error {
	if err := r.passThrough(def); err != nil {
		return err
	}
	to := Address{Queue: queue, QMgr: object.RemoteQMgr.Of(def)}
	xmitq := object.XmitQ.Of(def)
	r.route.Addressing = addressing(to)
	r.step(func() string { return describeRemote(def, to) })
	switch {
	case to.QMgr == "" || to.QMgr == r.self:
		return r.address(to)
	case xmitq != "":
		return r.transmit(to, xmitq, reason.UnknownXmitQueue)
	case to.QMgr == def.Name():
		return r.otherQMgr(to)
	}
	return r.address(to)
}

// otherQMgr finds a route to a queue manager that no local object is named after.
func (r *resolution) otherQMgr(to Address) error {
	if found, err := r.clusterQMgr(to); found || err != nil {
		return err
	}
	if fallback := object.DefXmitQ.Of(r.catalog.QMgrDefinition()); fallback != "" {
		r.step(func() string { return "nothing is named after queue manager " + to.QMgr + ", so DEFXMITQ applies" })
		return r.transmit(to, fallback, reason.UnknownDefaultXmitQueue)
	}
	return reason.Errorf(reason.UnknownRemoteQMgr,
		"%s has no route to queue manager %s: define a transmission queue or an alias of that name, or join its cluster",
		r.self, object.Quote(to.QMgr))
}

// transmit ends the route on a transmission queue.
func (r *resolution) transmit(to Address, xmitq string, ifUnknown reason.Code) error {
	def, found := r.catalog.Definition(object.Queues, xmitq)
	switch {
	case !found:
		return reason.Errorf(ifUnknown, "the transmission queue for %s does not exist: DEFINE QLOCAL('%s') USAGE(XMITQ)", to, xmitq)
	case def.Type() != object.QLocal:
		return reason.Errorf(reason.XmitQueueTypeError, "the way to %s is %s, which is not a local queue with USAGE(XMITQ)", to, def)
	case object.Usage.Of(def) != object.UsageXmitQ:
		return reason.Errorf(reason.XmitQueueUsageError, "the way to %s is %s, which is no transmission queue: ALTER it with USAGE(XMITQ)", to, def)
	}
	r.route.Queue = xmitq
	r.step(func() string { return "it waits on transmission queue " + xmitq + ", bound for " + to.String() })
	r.route.Onward = &message.Transmission{Queue: to.Queue, QMgr: to.QMgr}
	return r.passThrough(def)
}

var errNoTopics = reason.Errorf(reason.QMgrNotAvailable, "publish/subscribe has not started yet")

func (r *resolution) topicAlias(def object.Definition) error {
	topics, target := r.topics.Load(), object.Target.Of(def)
	if topics == nil {
		return errNoTopics
	}
	topic, _ := (*topics).TopicString(target)
	if topic == "" {
		return reason.Errorf(reason.UnknownAliasBase, "the TARGET of %s, %s, is no topic object with a TOPICSTR: define it", def, object.Quote(target))
	}
	r.step(func() string { return def.String() + " stands for TOPIC(" + target + ")" })
	return r.topic(topic)
}

func (r *resolution) topic(topic string) error {
	topics := r.topics.Load()
	if topics == nil {
		return errNoTopics
	}
	defaults, lifetime, refusal := (*topics).Publishing(topic)
	r.route.Topic = topic
	r.offerDefaults(defaults)
	r.limitLifetime(lifetime)
	r.step(func() string { return "it is published on " + topic })
	if r.ignoresInhibits() {
		return nil
	}
	return refusal
}
