package session

import (
	"cmp"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// To publish, put to an address that has a topic. The pubsub engine checks the authority for a subscription itself,
// by the principal in the session's context, since MQSC commands make subscriptions too.

type Subscription struct {
	*pubsub.Handle
	session *Session
	own     *Handle // The session's record of it, which closes the pubsub.Handle at most once.
}

func (sub *Subscription) Close() { sub.own.Close() }

// Subscribe makes a subscription, or opens the one that has the request's name.
func (s *Session) Subscribe(r pubsub.Request) (_ *Subscription, err error) {
	r.Pattern, err = s.underRoot(r.Pattern)
	if err := cmp.Or(s.Err(), err); err != nil {
		return nil, err
	}
	return s.subscriptionOf(s.manager.config.Topics.Subscriptions.Subscribe(s.ctx, r))
}

// Resume opens a subscription that exists.
func (s *Session) Resume(name string) (*Subscription, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	return withinRoot(s.subscriptionOf(s.manager.config.Topics.Subscriptions.Resume(s.ctx, name)))
}

func (s *Session) subscriptionOf(handle *pubsub.Handle, err error) (*Subscription, error) {
	if err != nil {
		return nil, err
	}
	p, err := s.permitSubscription(handle)
	if err != nil {
		handle.Close()
		return nil, err
	}
	return &Subscription{handle, s, s.newHandle(HandleStatus{}, p, handle.Close)}, nil
}

func (s *Session) permitSubscription(handle *pubsub.Handle) (*permit, error) {
	return s.newPermit(func() error { return handle.AuthorizeOpen(s.Principal()) })
}

// OpenInput opens the subscription's queue. The right to open the subscription covers that.
func (sub *Subscription) OpenInput(options qmgr.InputOptions) (*Input, error) {
	s, name := sub.session, sub.Destination().Queue
	p, err := s.permitSubscription(sub.Handle)
	if err == nil && !sub.Managed() {
		base := s.baseQueue(name)
		err = cmp.Or(s.checkTemporary(auth.Get, base, nil), checkHolding(s.Principal(), s.qm.BaseName(name), base))
	}
	if err != nil {
		return nil, err
	}
	return s.openInput(HandleStatus{Queue: name, Subscription: sub.Name(), Topic: sub.Pattern.Text}, p, options)
}

func (s *Session) Unsubscribe(name string) error {
	if err := s.Err(); err != nil {
		return err
	}
	return s.manager.config.Topics.Subscriptions.Delete(s.ctx, name)
}

// Retained returns the retained publications that match a pattern, in the order of their topics.
func (s *Session) Retained(pattern topic.Pattern) ([]*pubsub.Retained, error) {
	pattern, err := s.underRoot(pattern)
	root, _ := pattern.Fixed()
	if err := cmp.Or(s.Err(), err, s.Principal().CheckTopic(auth.Subscribe, root)); err != nil {
		return nil, err
	}
	found := s.manager.config.Topics.Retained.Matching(pattern)
	for _, r := range found {
		if err := s.checkLength(r.Message); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// ClearRetained deletes the retained publications that match a pattern: on this queue manager only, if local is set.
func (s *Session) ClearRetained(pattern topic.Pattern, local bool) error {
	pattern, err := s.underRoot(pattern)
	if err := cmp.Or(s.Err(), err); err != nil {
		return err
	}
	_, err = s.manager.config.Topics.Retained.Clear(s.ctx, pattern, local)
	return err
}

// ClearOneRetained deletes a topic's retained publication, if that is still the one with the stored id.
func (s *Session) ClearOneRetained(text, storedID string) error {
	to, err := s.addressUnderRoot(route.Address{Topic: text})
	if err := cmp.Or(s.Err(), err); err != nil {
		return err
	}
	return s.manager.config.Topics.Retained.ClearOne(s.ctx, to.Topic, storedID)
}

// Watch returns the latest publications after the cursor. It skips those that are too long for the session's channel.
func (s *Session) Watch(pattern topic.Pattern, selector, cursor string) (pubsub.Watched, error) {
	pattern, err := s.underRoot(pattern)
	if err := cmp.Or(s.Err(), err); err != nil {
		return pubsub.Watched{}, err
	}
	watched, err := s.manager.config.Topics.Watches.Read(s.ctx, pattern, selector, cursor)
	all := watched.Messages
	watched.Messages = nil
	for _, m := range all {
		if s.checkLength(m) != nil {
			watched.Skipped++
			continue
		}
		watched.Messages = append(watched.Messages, s.withoutRoot(m))
	}
	return watched, err
}
