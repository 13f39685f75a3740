package channel

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// deliverer puts the messages that have arrived on a channel, by that channel's rules. One goroutine uses it.
type deliverer struct {
	manager                   *Manager
	def                       object.Definition
	params                    parameters
	gracePeriods, withdrawals gracePeriods  // For unknown names, and for those whose host has withdrawn from the cluster.
	resolved                  route.Address // The last address that was resolved without waiting.
}

// arrival is the request that routes a message which has come by that channel.
func arrival(channel object.Definition, to route.Address) route.Request {
	return route.Request{Address: to, FromCluster: object.ChannelType.Of(channel) == object.ClusterReceiver}
}

// put adds the message to the unit, or returns why its target does not take it.
func (d *deliverer) put(ctx context.Context, unit *qmgr.Unit, m *message.Message) error {
	to, onward := addressOf(m), m.Transmission
	err := d.forward(ctx, unit, arrival(d.def, to), m)
	// The sender chose this queue instance from what it knew then. Another may be able to take the message now.
	if (onward.Unbound || m.Moves > 0) && (errors.Is(err, reason.PutInhibited) || errors.Is(err, reason.UnknownObjectName)) {
		again := d.forward(ctx, unit, route.Request{Address: route.Address{Queue: onward.Queue}}, m)
		if again == nil || errors.Is(again, reason.ClusterResolutionError) {
			err = again
		}
	}
	switch {
	case err == nil:
		d.gracePeriods.forget(to)
		d.withdrawals.forget(to)
	case errors.Is(err, reason.ClusterResolutionError): // Time in which no repository can answer does not count towards a grace period.
		d.gracePeriods.forget(to)
		d.withdrawals.restart(to)
	}
	return err
}

func (d *deliverer) forward(ctx context.Context, unit *qmgr.Unit, request route.Request, m *message.Message) error {
	if request.Address != d.resolved && m.Drawn == nil { // A drawn message is put without resolving its name.
		if err := d.manager.lookups.check(ctx, request); err != nil {
			return err
		}
		d.resolved = request.Address
	}
	err := unit.Forward(ctx, request, m)
	if err != nil {
		d.resolved = route.Address{}
	}
	return err
}

// overflowPatience is how long an instance must have taken nothing before a message that has already been passed on is passed
// on again. Otherwise messages would go to and fro between two full instances whenever a consumer got one.
const overflowPatience = time.Second

// overflow passes a message that this queue instance does not take to one that has room. An unbound message goes at once. A
// bound one that was moved here goes after the message retries, so that those which were moved together stay together if they can.
// lastChance says that the message is about to become a dead letter.
func (d *deliverer) overflow(ctx context.Context, unit *qmgr.Unit, m *message.Message, lastChance bool) bool {
	var patience time.Duration
	switch {
	case !m.Transmission.Unbound && (m.Moves == 0 || m.Drawn != nil || m.Addressed()):
		return false
	case !m.Transmission.Unbound:
		patience = min(d.retryTime(), time.Minute)
	case m.Transmission.Hops > 1 && !lastChance:
		patience = overflowPatience
	}
	if d.gracePeriods.allow(addressOf(m), patience) {
		return false
	}
	// Its route has reached a queue, so it is no loop, and its count of hops starts again.
	passed, onward := *m, *m.Transmission
	passed.Transmission, onward.Hops = &onward, 1
	request := route.Request{Address: route.Address{Queue: onward.Queue}, Move: route.Move{FromFull: true}, Length: m.Content.Length()}
	return d.forward(ctx, unit, request, &passed) == nil
}

// check refuses a message that is in a routing loop, or that the channel's user may not put. With PUTAUT(CTX), the message's
// own user must be allowed too, unless a consumer has drawn the message: that user's put ended at the queue's host.
func (d *deliverer) check(user *auth.Principal, m *message.Message) error {
	to := addressOf(m)
	if m.Transmission.Hops > maxHops {
		return reason.Errorf(reason.UnknownRemoteQMgr, "the message has crossed %d channels, so the routes to %s form a loop: correct them", maxHops, to)
	}
	if err := user.CheckArrival(to, m); err != nil || object.PutAuthority.Of(d.def) != "CTX" || m.Drawn != nil {
		return err
	}
	return d.manager.auth.PrincipalFor(cmp.Or(m.UserID, "nobody"), "channel "+d.def.Name()).CheckArrival(to, m)
}

func addressOf(m *message.Message) route.Address {
	return route.Address{Queue: m.Transmission.Queue, QMgr: m.Transmission.QMgr}
}
