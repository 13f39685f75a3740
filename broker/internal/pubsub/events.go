package pubsub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// The topics under topic.EventsRoot get publications only from PublishEvents, and nothing on them is retained or forwarded.
// Package auth decides who may subscribe.

var errEventTopic = reason.Errorf(reason.NotAuthorized, "only the queue manager publishes on %s and below it: use another topic", topic.EventsRoot)

var errEventsOverrun = errors.New("events came faster than they could be stored")

// missedProperty counts the events that a subscription has missed just before the one that has it.
const missedProperty = "missed"

// A reader may change nothing else, so these bound the storage that its subscriptions take.
const (
	maxReadersSubscriptions = 16
	maxReadersDepth         = 10_000
)

func (s *Subscription) isForEvents() bool { return topic.IsEvent(s.prefix) }

// IsEventQueue implements qmgr.Publisher.
func (d *Dispatcher) IsEventQueue(name string) bool {
	s := d.index.ByManagedQueue(name)
	return s != nil && s.isForEvents()
}

// limitReader returns the model for the queue of a new subscription, or refuses a reader who has too many.
func (m *SubscriptionManager) limitReader(ctx context.Context, s *Subscription, model object.Definition) (object.Definition, error) {
	if !s.isForEvents() || auth.From(ctx).IsAdmin() {
		return model, nil
	}
	owner := object.SubUser.Of(s.Definition)
	owned := slices.DeleteFunc(m.index.all(), func(other *Subscription) bool {
		return !other.isForEvents() || object.SubUser.Of(other.Definition) != owner
	})
	if len(owned) >= maxReadersSubscriptions {
		return model, reason.Errorf(reason.NotAuthorized,
			"user %s has %d subscriptions to events, and a reader may make no more: delete one, or let an administrator define this one", object.Quote(owner), len(owned))
	}
	return object.MaxDepth.With(model, min(object.MaxDepth.Of(model), maxReadersDepth)), nil
}

// checkKeepsEventsApart refuses to give a subscription's managed queue to events, or to take it from them. Others could read the
// events that are there, or what others have put there would pass for events.
func checkKeepsEventsApart(old, s *Subscription) error {
	if old.Managed() && old.isForEvents() != s.isForEvents() {
		return reason.Errorf(reason.TopicStringError,
			"the subscription %s has a managed queue, so it cannot change between events and other topics: delete it, and define it again", object.Quote(old.Name()))
	}
	return nil
}

// Event is a publication of the queue manager's own.
type Event struct {
	Topic string
	Parts message.Parts
}

// PublishEvents commits the copies of some events. A copy that its subscriber cannot take or may not have is dropped, whatever
// the topic's attributes say: keeping it anywhere else could cause further events, or show it to others. skipped counts the events
// before these that will never be published. It returns the number of copies lost, with a cause. Calls must not overlap.
func (d *Dispatcher) PublishEvents(ctx context.Context, events []Event, skipped uint64) (lost uint64, cause error) {
	lose := func(s *Subscription, count uint64, err error) {
		s.missedEvents += count
		lost, cause = lost+count, fmt.Errorf("subscription %s: %w", object.Quote(s.Name()), err)
	}
	if skipped > 0 {
		for _, s := range d.index.all() {
			if s.isForEvents() {
				lose(s, skipped, errEventsOverrun)
			}
		}
	}
	type copied struct {
		to     *Subscription
		missed uint64
	}
	var copies []copied
	unit := d.qm.BeginForEvents()
	for _, e := range events {
		p, subscribers := d.eventSubscribers(e)
		if p != nil {
			d.watches.show(unit, p)
		}
		for _, s := range subscribers {
			if err := d.putEvent(ctx, unit, s, p, e.Parts); err == nil {
				copies, s.missedEvents = append(copies, copied{s, s.missedEvents}), 0
			} else if s.isGone(err) {
				go d.expire(s)
			} else {
				lose(s, 1, err)
			}
		}
	}
	err := unit.Commit()
	for _, c := range copies {
		if err != nil {
			c.to.missedEvents += c.missed
			lose(c.to, 1, err)
			continue
		}
		c.to.lastPut.Store(time.Now().UnixMilli())
		c.to.messages.Add(1)
	}
	d.missed.Add(lost)
	return lost, cause
}

func (d *Dispatcher) eventSubscribers(e Event) (*Publication, []*Subscription) {
	p := &Publication{Source: Source{QMgr: d.qm.Name()}, Settings: d.tree.Settings(e.Topic)}
	subscribers, _ := d.index.match(nil, e.Topic)
	if subscribers = slices.DeleteFunc(subscribers, p.Settings.blocks); len(subscribers) == 0 && len(d.watches.all()) == 0 {
		return nil, nil
	}
	content, err := e.Parts.Encode()
	if err != nil {
		d.logger.Error("cannot encode an event", "topic", e.Topic, "error", err)
		return nil, nil
	}
	// ReportDiscard keeps a copy off the dead-letter queue if it fails later, as on another queue manager.
	p.Message = &message.Message{Content: content, Publication: &message.Publication{Topic: e.Topic}}
	p.Message.Report, p.Message.Format, p.Message.PutApplName = message.ReportDiscard, message.FormatString, d.qm.Name()
	d.qm.FillDescriptor(&p.Message.Descriptor)
	if p.Settings.lifetime > 0 {
		p.Message.Expires = time.Now().Add(p.Settings.lifetime)
	}
	return p, slices.DeleteFunc(subscribers, func(s *Subscription) bool { return !s.accepts(p, d.tree) })
}

func (d *Dispatcher) putEvent(ctx context.Context, unit *qmgr.Unit, s *Subscription, p *Publication, parts message.Parts) (err error) {
	if v := d.checkSubscriber(s); v != nil && v.refusal != nil {
		return v.refusal
	}
	m := p.plainCopy(false)
	if s.Durable {
		m.Persistence = message.Persistent
	}
	if s.missedEvents > 0 {
		parts.Properties = append(slices.Clip(parts.Properties), message.Property{Name: missedProperty, Value: message.LongValue(int64(s.missedEvents))})
		if m.Content, err = parts.Encode(); err != nil {
			return err
		}
	}
	return PutOne(ctx, unit, &s.target, s.adapt(m, p.Settings.Stream))
}
