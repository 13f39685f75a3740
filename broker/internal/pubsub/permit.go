package pubsub

import (
	"cmp"
	"context"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// ObjectsAbove names the topic objects at and above a topic string, nearest first.
func (e *Engine) ObjectsAbove(text string) (names []string) {
	for t := e.topics.current(); ; text = topic.Parent(text) {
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

// Feeding gives the part before any wildcard of the subscription whose managed queue has that name.
func (e *Engine) Feeding(queue string) (text string, found bool) {
	if s := e.Owner(queue); s != nil {
		return s.fixed, true
	}
	return "", false
}

// owned makes who acts a definition's owner, unless that is an administrator who has named another.
func owned(ctx context.Context, def object.Definition) object.Definition {
	if p := auth.From(ctx); !p.IsAdmin() {
		return object.SubUser.With(def, p.Owner())
	}
	return def
}

// permitMaking refuses a subscription whose publications its maker could not otherwise get, or put where they go.
func permitMaking(ctx context.Context, s *Subscription) error {
	p := auth.From(ctx)
	if s.Managed() {
		return p.CheckTopic(auth.Subscribe, s.fixed)
	}
	return cmp.Or(p.CheckTopic(auth.Subscribe, s.fixed), p.CheckAddress(s.Destination()))
}

// Permit refuses unless who acts owns the subscription, or has one of the rights to its topic.
func (s *Subscription) Permit(ctx context.Context, otherwise auth.Rights) error {
	p := auth.From(ctx)
	if p.IsAdmin() || p != nil && object.SubUser.Of(s.Definition) == p.Name {
		return nil
	}
	return p.CheckTopic(otherwise, s.fixed)
}

// permitOpening also holds an owner to the right to subscribe, which may have been taken away.
func permitOpening(ctx context.Context, s *Subscription) error {
	p, others := auth.From(ctx), auth.Resume
	if s.Shared {
		others = auth.Subscribe
	}
	if err := cmp.Or(s.Permit(ctx, others), p.CheckTopic(auth.Subscribe|auth.Resume, s.fixed)); err != nil || s.Managed() {
		return err
	}
	return p.Check(auth.Get, auth.Queue, s.Destination().Queue)
}
