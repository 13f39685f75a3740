package pubsub

import (
	"cmp"
	"context"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// TopicString, ObjectsAbove and ManagedQueueTopic make the engine an auth.Topics.
func (e *Engine) TopicString(name string) (string, bool) { return e.Tree.TopicString(name) }

// ObjectsAbove names the topic objects at and above a topic string, nearest first.
func (e *Engine) ObjectsAbove(text string) (names []string) {
	for t := e.Tree.current(); ; text = topic.Parent(text) {
		s := t.settings(text)
		text = s.Root
		if text == "" {
			return append(names, object.BaseTopic)
		}
		if name := s.Definition.Name(); name != "" {
			names = append(names, name)
		}
	}
}

// ManagedQueueTopic returns the topic string, up to any wildcard, of the subscription that has this managed queue.
func (e *Engine) ManagedQueueTopic(queue string) (text string, found bool) {
	if s := e.Index.ByManagedQueue(queue); s != nil {
		return s.prefix, true
	}
	return "", false
}

// newAuthorized returns a subscription that is not installed yet. The caller needs the right to subscribe to the topic
// and, unless the queue is managed, to put to the queue. It becomes the SUBUSER, but an administrator may name any owner.
func newAuthorized(ctx context.Context, def object.Definition, options Options, durable bool) (*Subscription, error) {
	p := auth.From(ctx)
	if !p.IsAdmin() {
		def = object.SubUser.With(def, p.Owner())
		if object.DestinationClass.Of(def) != object.Managed {
			options.Subscriber = p.Subscriber()
		}
	}
	s, err := newSubscription(def, options, durable)
	if err != nil {
		return nil, err
	}
	if s.Managed() {
		return s, p.CheckTopic(auth.Subscribe, s.prefix)
	}
	return s, cmp.Or(p.CheckTopic(auth.Subscribe, s.prefix), p.CheckAddress(s.Destination()))
}

// Authorize requires that the caller owns the subscription, or has one of the given rights to its topic.
func (s *Subscription) Authorize(ctx context.Context, rights auth.Rights) error {
	return s.authorize(auth.From(ctx), rights)
}

func (s *Subscription) authorize(p *auth.Principal, rights auth.Rights) error {
	if p.IsAdmin() || p != nil && object.SubUser.Of(s.Definition) == p.Name {
		return nil
	}
	return p.CheckTopic(rights, s.prefix)
}

// checkFixedUser applies VARUSER(FIXED) to a user who would open the subscription, or take it over.
func (s *Subscription) checkFixedUser(p *auth.Principal) error {
	if object.VariableUser.Of(s.Definition) != "FIXED" || p.IsAdmin() || object.SubUser.Of(s.Definition) == p.Owner() {
		return nil
	}
	return reason.Errorf(reason.NotAuthorized, "the subscription %s has VARUSER(FIXED), so only its SUBUSER may use it: alter it to VARUSER(ANY)", object.Quote(s.Name()))
}

// AuthorizeOpen checks the right to subscribe even for the owner, since it may have been revoked.
func (s *Subscription) AuthorizeOpen(p *auth.Principal) error {
	unlessOwner := auth.Resume
	if s.Shared {
		unlessOwner = auth.Subscribe
	}
	if err := cmp.Or(s.authorize(p, unlessOwner), s.checkFixedUser(p)); err != nil {
		return err
	}
	if err := p.CheckTopic(auth.Subscribe|auth.Resume, s.prefix); err != nil || s.Managed() {
		return err
	}
	return p.Check(auth.Get, auth.Queue, s.Destination().Queue)
}
