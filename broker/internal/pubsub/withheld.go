package pubsub

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// A subscription with a DEST queue works while nobody has it open, so its user's authority is checked at each
// publication. While the user lacks it, the copies are withheld on a waiting queue. They follow, in order, when the
// authority returns, so a right that was withdrawn by mistake loses nothing. A managed queue needs none of this, since
// its owner cannot read it without the right to the topic.

// verdict is the result of checkSubscriber for one generation of the authority.
type verdict struct {
	generation uint64
	refusal    error
	key        waiting.Key // Of the subscription's withheld copies.
}

// checkSubscriber returns nil for a subscription that needs no check.
func (c *shared) checkSubscriber(s *Subscription) *verdict {
	authority := c.tree.authority.Load()
	if authority == nil || s.Managed() {
		return nil
	}
	generation := authority.Generation()
	v := s.verdict.Load()
	if v == nil || v.generation != generation {
		v = &verdict{generation, s.authorizeSubscriber(authority), s.withheldKey()}
		s.verdict.Store(v)
	}
	return v
}

// authorizeSubscriber repeats the checks that the subscription's maker passed. If an administrator made it, or an older
// release, a SUBUSER who is known to be an application's user needs the right to the topic.
func (s *Subscription) authorizeSubscriber(authority *auth.Authority) error {
	from, name := "subscription "+s.Name(), object.SubUser.Of(s.Definition)
	switch {
	case s.Subscriber != nil:
		p, err := authority.PrincipalOf(*s.Subscriber, from)
		if err == nil {
			err = p.CheckTopic(auth.Subscribe, s.prefix)
		}
		if err != nil {
			return err
		}
		return p.CheckAddress(s.Destination())
	case authority.HasUser(name) || s.API && authority.HasUsers():
		return authority.PrincipalFor(name, from).CheckTopic(auth.Subscribe, s.prefix)
	}
	return nil
}

const withheldSource = "withheld from "

// withheldKey includes the topic, so that a user cannot release the copies by giving the name to another subscription.
func (s *Subscription) withheldKey() waiting.Key {
	return waiting.Key{Target: subscriptionTarget + s.Name(), Source: fmt.Sprintf("%s%t %s", withheldSource, s.Pattern.ByChar, s.Pattern.Text)}
}

func isWithheld(key waiting.Key) bool { return strings.HasPrefix(key.Source, withheldSource) }

// withhold puts a copy on the waiting queue, unless the subscriber may miss it.
func (d *Dispatcher) withhold(ctx context.Context, fanout *qmgr.Fanout, s *Subscription, v *verdict, p *Publication, m *message.Message) (bool, error) {
	if p.Message.Persistence != message.Persistent && !p.mustReach(s) {
		d.CountMissed()
		return false, nil
	}
	to := s.Destination()
	if _, found := d.qm.Catalog.Definition(object.Queues, to.Queue); !found && s.isGone(reason.QueueDeleted) {
		return false, d.handleRefusal(ctx, fanout, s, p, m, reason.QueueDeleted)
	}
	err := d.waiting.Add(ctx, fanout.Unit(), v.key, m, message.Transmission{Queue: to.Queue, QMgr: to.QMgr})
	if err != nil && !p.MayWait {
		return false, d.handleRefusal(ctx, fanout, s, p, m, err)
	}
	return err == nil, err
}

// checkKeepsWithheld refuses to give a subscription another name or topic while it has withheld copies, which would be lost.
func (m *SubscriptionManager) checkKeepsWithheld(old, s *Subscription) error {
	if old.withheldKey() == s.withheldKey() || !m.waiting.Holds(old.withheldKey()) {
		return nil
	}
	return reason.Errorf(reason.SubscriptionInUse,
		"the subscription %s keeps its name and topic while publications are withheld for it: let its user have them first, or delete it", object.Quote(old.Name()))
}

// withheldDeliverer treats the copies as any others that wait, once the subscriber has the authority again. They are deleted
// with their subscription.
func (w *WaitingCopies) withheldDeliverer(key waiting.Key, clusters waiting.Withdrawals) waiting.Deliver {
	var deliver waiting.Deliver
	var deliversTo waiting.Key
	return func(ctx context.Context, unit *qmgr.Unit, m *message.Message, refused *waiting.Refusal) error {
		s := w.index.ByName(strings.TrimPrefix(key.Target, subscriptionTarget))
		if s == nil || s.withheldKey() != key {
			return nil
		}
		if v := w.checkSubscriber(s); v != nil && v.refusal != nil {
			return fmt.Errorf("its publications are withheld until its user has the authority again, or it is deleted: %w", v.refusal)
		}
		to := s.waitingKey()
		if w.Queues.Holds(to) {
			return errors.New("earlier publications for the subscription are waiting")
		}
		if to != deliversTo {
			deliver, deliversTo = w.deliverer(to, clusters), to
		}
		return deliver(ctx, unit, m, refused)
	}
}
