package pubsub

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// retainProperty asks that a publication be retained, as it does in IBM MQ's JMS classes.
const retainProperty = "JMS_IBM_Retain"

// maxRounds ends a loop of subscriptions whose queues lead to topics on other queue managers.
const maxRounds = 4

// Source says where and when a publication was made.
type Source struct {
	QMgr  string `json:"qmgr"`
	Stamp int64  `json:"stamp,omitempty"` // Unix nanoseconds. Only a retained publication has one.
}

type Publication struct {
	Message  *message.Message // Its Publication field is set.
	Source   Source
	Settings *Settings // Dispatch sets it.
	// CatchUp marks a retained publication that another queue manager sends for subscriptions made after it.
	CatchUp bool
	// MayWait sends a copy that a subscriber must get, and cannot, to a waiting queue. Otherwise the publication fails.
	MayWait bool
	// ToTopicHost says that the sending member took this queue manager for a topic host.
	ToTopicHost bool
}

func (p *Publication) Topic() string { return p.Message.Publication.Topic }

// IsGlobal reports whether the publication's scope lets it go to other queue managers.
func (p *Publication) IsGlobal() bool { return !p.Message.Publication.Local && !p.Settings.localScope }

// mustReach applies PMSGDLV or NPMSGDLV.
func (p *Publication) mustReach(s *Subscription) bool {
	delivery := p.Settings.nonPersistent
	if p.Message.Persistence == message.Persistent {
		delivery = p.Settings.persistent
	}
	return delivery == "ALL" || delivery == "ALLDUR" && s.Durable
}

// plainCopy returns the message as subscribers see it, unless their subscriptions change it.
func (p *Publication) plainCopy(retained bool) *message.Message {
	m := *p.Message
	m.Publication = &message.Publication{Topic: p.Topic(), Retained: retained, Republished: p.Message.Publication.Republished}
	return &m
}

// covers reports whether a subscription gets the publications on a topic that its pattern matches, whatever they hold.
func (s *Subscription) covers(settings *Settings) bool {
	return !settings.blocks(s) && (s.RFH == nil || s.RFH.Stream == settings.Stream.Name)
}

// accepts reports whether a subscription gets a publication that its pattern matches.
func (s *Subscription) accepts(p *Publication, tree *TopicTree) bool {
	switch {
	case !s.covers(p.Settings),
		s.NoLocal != "" && s.NoLocal == p.Message.Publication.Publisher,
		p.Source.QMgr != tree.qm.Name() && s.hasLocalScope(tree):
		return false
	}
	return s.selector == nil || s.selector(p.Message)
}

func (s *Subscription) takesPlainCopy() bool {
	return s.RFH == nil && !s.setsPriority && s.correlID.IsZero()
}

// adapt applies the subscription's PUBPRTY, DESTCORL and MQRFH header to a plain copy.
func (s *Subscription) adapt(plain *message.Message, stream Stream) *message.Message {
	if s.takesPlainCopy() {
		return plain
	}
	m := *plain
	if s.setsPriority {
		m.Priority = s.priority
	}
	if !s.correlID.IsZero() {
		m.CorrelationID = s.correlID
	}
	if s.RFH != nil {
		s.RFH.wrap(&m, stream)
	}
	return &m
}

// isGone reports whether a put failed because the subscription has ended, or its temporary queue has been deleted.
func (s *Subscription) isGone(cause error) bool {
	if s.ended.Load() {
		return true
	}
	temporary := s.RFH != nil && s.RFH.Temporary
	return temporary && (errors.Is(cause, reason.UnknownObjectName) || errors.Is(cause, reason.QueueDeleted))
}

type Dispatcher struct {
	*shared
	retained *RetainedStore
	watches  *Watches
	waiting  *waiting.Set
	expire   func(*Subscription)
}

// Publish adds an application's publication to the unit.
func (d *Dispatcher) Publish(ctx context.Context, unit *qmgr.Unit, text string, m *message.Message) error {
	if topic.IsEvent(text) {
		return errEventTopic
	}
	header := message.Publication{Topic: text}
	if asked := m.Publication; asked != nil {
		header.Retain, header.Local, header.Publisher = asked.Retain, asked.Local, asked.Publisher
		header.Republished = asked.NextRepublished()
	}
	if header.Republished > maxRounds {
		return reason.Errorf(reason.OptionNotValidForType,
			"the publication has been published again %d times, so subscriptions form a loop: find one whose queue is an alias of a topic or a stream", maxRounds)
	}
	if value, found := m.Content.Property(retainProperty); found && (value.String() == "1" || value.String() == "true") {
		header.Retain = true
	}
	m.Publication = &header
	m.Report &^= message.ReportsWanted | message.ReportData // One publication must not call for a report from each subscriber.
	p := Publication{Message: m, Source: Source{QMgr: d.qm.Name()}, MayWait: waiting.IsAllowed(ctx)}
	if header.Retain {
		p.Source.Stamp = max(time.Now().UnixNano(), d.retained.latestStamp(text)+1) // Another queue manager's clock may be ahead.
	}
	return d.Dispatch(ctx, unit, &p)
}

// Dispatch adds all the copies of a publication, made here or elsewhere, to the unit. After an error it has added none.
func (d *Dispatcher) Dispatch(ctx context.Context, unit *qmgr.Unit, p *Publication) error {
	if topic.IsEvent(p.Topic()) { // Another queue manager has sent it. An error would hold up all else that it sends.
		d.CountMissed()
		return nil
	}
	p.Settings = d.tree.Settings(p.Topic())
	retains := p.Message.Publication.Retain
	if retains && p.Source.QMgr != d.qm.Name() {
		// A newer publication can arrive first, if it has a higher priority.
		retains = d.retained.latestStamp(p.Topic()) < p.Source.Stamp && d.retained.checkRoom(p) == nil
	} else if retains {
		if err := d.retained.checkRoom(p); err != nil {
			return err
		}
	}
	if p.CatchUp && !retains { // The subscribers here may have had it already.
		return nil
	}
	var buffer [8]*Subscription
	subscribers, serial := d.index.match(buffer[:0], p.Topic())
	var afterCommit func()
	err := unit.Fanout(func(fanout *qmgr.Fanout) (err error) {
		if err = d.putCopies(ctx, fanout, p, subscribers); err != nil {
			return err
		}
		if remote := d.remote.Load(); remote != nil && p.IsGlobal() {
			afterCommit, err = (*remote).Forward(ctx, fanout, p)
		}
		return err
	})
	if err != nil {
		return err
	}
	d.published.Add(1)
	d.watches.show(unit, p)
	if retains {
		d.retained.retain(unit, p, serial)
	}
	if afterCommit != nil {
		unit.AfterCommit(afterCommit)
	}
	return nil
}

// putCopies puts the plain copies first, because equal copies in a row share one stored body.
func (d *Dispatcher) putCopies(ctx context.Context, fanout *qmgr.Fanout, p *Publication, subscribers []*Subscription) error {
	if len(subscribers) == 0 {
		return nil
	}
	plain, now := p.plainCopy(p.CatchUp), time.Now().UnixMilli()
	served := make([]*Subscription, 0, len(subscribers))
	for _, plainPass := range [...]bool{true, false} {
		for _, s := range subscribers {
			if s.takesPlainCopy() != plainPass || !s.accepts(p, d.tree) || p.CatchUp && s.NewOnly {
				continue
			}
			s.starting.Wait()
			added, err := d.putCopy(ctx, fanout, s, p, s.adapt(plain, p.Settings.Stream))
			if err != nil {
				return err
			}
			if added {
				served = append(served, s)
			}
		}
	}
	d.delivered.Add(uint64(len(served)))
	for _, s := range served {
		s.blocked.Reset()
		s.lastPut.Store(now)
		s.messages.Add(1)
	}
	return nil
}

// putCopy adds one subscriber's copy to its queue or to its waiting queue, and reports whether it has done either.
func (d *Dispatcher) putCopy(ctx context.Context, fanout *qmgr.Fanout, s *Subscription, p *Publication, m *message.Message) (bool, error) {
	if v := d.checkSubscriber(s); v != nil {
		mayBeLost := p.Message.Persistence != message.Persistent && !p.mustReach(s)
		if v.refusal != nil || !mayBeLost && !d.waiting.Empty() && d.waiting.Holds(v.key) {
			return d.withhold(ctx, fanout, s, v, p, m)
		}
	}
	keepsOrder := p.MayWait && !d.waiting.Empty() && (p.Message.Persistence == message.Persistent || p.mustReach(s))
	if !keepsOrder || !d.waiting.Holds(s.waitingKey()) {
		err := fanout.Put(ctx, &s.target, m)
		if err == nil {
			return true, nil
		}
		// A persistent copy that may not be dead-lettered has no other place than the waiting queue.
		mustKeep := p.mustReach(s) || p.Message.Persistence == message.Persistent && d.isConfined(s, m)
		if !p.MayWait || !mustKeep || s.isGone(err) || ctx.Err() != nil {
			return false, d.handleRefusal(ctx, fanout, s, p, m, err)
		}
	}
	to := s.Destination()
	err := d.waiting.Add(ctx, fanout.Unit(), s.waitingKey(), m, message.Transmission{Queue: to.Queue, QMgr: to.QMgr})
	return err == nil, err
}

// handleRefusal drops or dead-letters a copy that a subscriber could not take, or else fails the whole publication.
func (d *Dispatcher) handleRefusal(ctx context.Context, fanout *qmgr.Fanout, s *Subscription, p *Publication, m *message.Message, cause error) error {
	persistent, required := p.Message.Persistence == message.Persistent, p.mustReach(s)
	switch {
	case s.ended.Load():
		return nil
	case s.isGone(cause):
		go d.expire(s)
		return nil
	case ctx.Err() != nil || errors.Is(cause, reason.SyncpointLimitReached) || required && errors.Is(cause, reason.ClusterResolutionError):
		return cause
	case required || persistent && d.isConfined(s, m):
		return s.blocked.Errorf("subscription %s must get the publication and cannot, so no subscriber gets it: %v", object.Quote(s.Name()), cause)
	case (persistent || s.Durable) && object.TopicUseDLQ.Of(p.Settings.Definition) == "YES":
		if fanout.Unit().DeadLetter(ctx, qmgr.Undeliverable{Message: m, To: s.Destination(), Cause: cause, By: "subscription " + s.Name()}) == nil {
			return nil
		}
	}
	d.CountMissed()
	return nil
}

// isConfined reports whether a copy for a subscription to a temporary topic must not be dead-lettered.
func (c *shared) isConfined(s *Subscription, m *message.Message) bool {
	return c.qm.IsConfined(m, s.queue, c.qm.DeadLetterQueue())
}

func (d *Dispatcher) CountMissed() { d.missed.Add(1) }
