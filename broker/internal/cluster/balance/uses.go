package balance

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// Use is a queue or topic that a connection has put to or consumed from.
type Use struct {
	route.Address
	Input   bool `json:",omitempty"`
	Grouped bool `json:",omitempty"` // It has put a message that is in a group.
	// ReplyTo says that it has put a request whose replies will be addressed to this queue on this member.
	ReplyTo bool `json:",omitempty"`
	// Addressed says that it has consumed a message that was addressed to a named queue manager.
	Addressed bool `json:",omitempty"`
}

// State is what decides whether a connection can move.
type State struct {
	Consumes bool // It has had a consumer.
	// Uses includes what it has closed again, since many applications open a queue for each message.
	Uses []Use
	// Handles are the addresses of its open handles that have put.
	Handles []route.Address
	// Obstacle is set if the door knows of something that ties it to this member.
	Obstacle *Obstacle
}

// Covers reports whether a member that can serve s can also serve a later state.
func (s State) Covers(later State) bool {
	return later.Obstacle == nil && isSubset(later.Uses, s.Uses) && isSubset(later.Handles, s.Handles)
}

func isSubset[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}

// Reason is an obstacle's kind, as IMMREASN shows it.
type Reason string

const (
	NotListed     Reason = "NOTRECONN" // No cluster lists its application.
	Moving        Reason = "MOVING"
	InTransaction Reason = "INTRANS" // It did not come to rest in time.
	AwaitsReply   Reason = "REPLY"   // It has a temporary queue or topic, or its replies come to this member.
	UsesLocal     Reason = "LOCAL"
	NoTarget      Reason = "NOTARGET"  // No other member can serve it.
	Unreached     Reason = "UNREACHED" // It did not arrive where it was sent.
)

// Obstacle says why a connection cannot move. Its text is a clause about the connection, such as "it has a browser".
type Obstacle struct {
	Reason Reason
	Text   string
}

func (o *Obstacle) Error() string { return o.Text }

func Obstaclef(reason Reason, format string, args ...any) *Obstacle {
	return &Obstacle{reason, fmt.Sprintf(format, args...)}
}

// definitions returns the local definition of a name, and that of its base if it is an alias. Either may be zero.
func (b *Balancer) definitions(name string) (first, base object.Definition) {
	first, _ = b.QMgr.Catalog.Definition(object.Queues, name)
	if first.Type() != object.QAlias {
		return first, first
	}
	if object.TargetType.Of(first) != string(object.Topic) {
		base, _ = b.QMgr.Catalog.Definition(object.Queues, object.Target.Of(first))
	}
	return first, base
}

// local says why an address means something here that it does not mean on the cluster's other members. It is nil otherwise.
func (b *Balancer) local(cluster string, u Use) *Obstacle {
	inCluster := func(def object.Definition) bool { return slices.Contains(def.Clusters(b.QMgr.Catalog), cluster) }
	first, base := b.definitions(u.Queue)
	switch {
	case u.Topic != "" && !b.IsClusterTopic(u.Topic):
		return Obstaclef(UsesLocal, "it publishes on %q, which is not a cluster topic", u.Topic)
	case u.Topic != "" || u.QMgr != "" && !u.Input:
	case first.Type() == object.QAlias && object.TargetType.Of(first) == string(object.Topic) && !inCluster(first),
		base.Type() != "" && !inCluster(base) && !inCluster(first):
		return Obstaclef(UsesLocal, "it uses %s, which is not in cluster %s", u.Queue, cluster)
	case u.Input && base.Type() == object.QLocal && (!object.Share.Of(base) || object.DefShareOption.Of(base) == object.InputExclusive):
		return Obstaclef(UsesLocal, "it has %s open for exclusive input", u.Queue)
	}
	return nil
}

// obstacle returns what ties a connection to this member, or nil. It may ask a full repository.
func (b *Balancer) obstacle(ctx context.Context, cluster string, s State) *Obstacle {
	if s.Obstacle != nil {
		return s.Obstacle
	}
	for _, u := range s.Uses {
		if o := b.local(cluster, u); o != nil {
			return o
		}
		if u.ReplyTo && !b.hasOneOfferedInstance(ctx, cluster, u.Queue) {
			return Obstaclef(AwaitsReply, "the replies to its requests are addressed to this member's instance of %s", u.Queue)
		}
		if u.Grouped && u.Topic == "" && u.QMgr == "" && b.binds(ctx, cluster, u.Queue, repository.BindOnGroup) {
			return Obstaclef(UsesLocal, "it has put groups to %s, which has DEFBIND(GROUP)", u.Queue)
		}
	}
	for _, to := range s.Handles {
		if to.QMgr != "" {
			return Obstaclef(UsesLocal, "its handle to %s keeps its messages in order", to)
		} else if to.Topic == "" && b.binds(ctx, cluster, to.Queue, repository.BindOnOpen) {
			return Obstaclef(UsesLocal, "its handle to %s is bound, by DEFBIND(OPEN)", to)
		}
	}
	return nil
}

// binds reports whether puts to a name may have that DEFBIND. If the cluster cannot be asked, they may.
func (b *Balancer) binds(ctx context.Context, cluster, name string, bind repository.Bind) bool {
	if first, _ := b.definitions(name); first.Type() != "" {
		return repository.Bind(object.DefBind.Of(first)) == bind
	}
	instances, err := b.Clusters.InstancesIn(ctx, cluster, name)
	return err != nil || slices.ContainsFunc(instances, func(in repository.Instance) bool { return in.Bind == bind })
}

// hasOneOfferedInstance reports whether a consumer on any member gets all of a queue's messages, even addressed ones.
func (b *Balancer) hasOneOfferedInstance(ctx context.Context, cluster, name string) bool {
	instances, err := b.Clusters.InstancesIn(ctx, cluster, name)
	return err == nil && len(instances) == 1 && instances[0].Offered
}

// anchors returns the instances on this member from which a connection consumes messages that do not follow their consumers.
func (b *Balancer) anchors(s State) (queues []string) {
	for _, u := range s.Uses {
		if _, base := b.definitions(u.Queue); u.Input && base.Type() == object.QLocal && (u.Addressed || !base.FollowsConsumers()) {
			queues = append(queues, base.Name())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(queues)))
}

// checkOffer says why this member could not serve a connection. It may ask a full repository.
func (b *Balancer) checkOffer(ctx context.Context, cluster string, o offer) error {
	if b.clusterOf(o.Client.Application) != cluster {
		return fmt.Errorf("it does not balance %q in cluster %s", o.Client.Application, cluster)
	}
	user, err := b.Auth.WouldAdmit(b.Door, o.Client.Login)
	if err != nil {
		return err
	}
	if err := b.Channels.CheckRoom(b.Door, o.Client.Login.Address); err != nil {
		return err
	}
	for _, u := range o.Uses {
		if b.local(cluster, u) != nil {
			return fmt.Errorf("its own %s is not in the cluster, or is for exclusive input", u.Address)
		} else if u.ReplyTo {
			continue
		} else if u.Input {
			err = b.checkInput(ctx, cluster, user, u.Queue)
		} else if err = user.CheckAddress(u.Address); err == nil {
			_, err = b.QMgr.Resolve(ctx, route.Request{Address: u.Address, DryRun: true})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Balancer) checkInput(ctx context.Context, cluster string, user *auth.Principal, name string) error {
	if err := user.CheckRead(auth.Get, name); err != nil {
		return err
	}
	first, base := b.definitions(name)
	switch {
	case base.Type() == object.QRemote:
		return fmt.Errorf("its %s is a remote queue", name)
	case first.Type() != "" && !object.Get.Of(first) || base.Type() != "" && !object.Get.Of(base):
		return fmt.Errorf("its %s has GET(DISABLED)", name)
	case base.Type() != "":
		return nil
	case first.Type() == object.QAlias:
		name = object.Target.Of(first)
	}
	instances, err := b.Clusters.InstancesIn(ctx, cluster, name)
	if err == nil && !slices.ContainsFunc(instances, func(in repository.Instance) bool { return in.Offered }) {
		return fmt.Errorf("it has no instance of %s, and no host offers that queue to other members", name)
	}
	return err
}
