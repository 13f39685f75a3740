package pubsub

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// retainProperty asks, as it does of IBM MQ's JMS classes, that a publication be retained.
const retainProperty = "JMS_IBM_Retain"

// maxRounds ends a loop of subscriptions whose queues lead to topics on other queue managers.
const maxRounds = 4

// Source says where and when a publication was made.
type Source struct {
	QMgr  string `json:"qmgr"`
	Stamp int64  `json:"stamp,omitempty"` // Unix nanoseconds, of one that is retained.
}

// Publication is a message on its way through the engine.
type Publication struct {
	Message *message.Message // Its Publication is set.
	Source  Source
	// CatchUp marks a retained publication that another queue manager sends for subscribers that came after it.
	CatchUp bool
	// Lenient lets a copy wait that a subscriber must get and cannot, where it would fail the whole.
	Lenient bool
	// ForHost says that its sender took this queue manager for a topic host.
	ForHost bool
	// Settings is set by the engine.
	Settings *Settings
}

// Topic returns its topic.
func (p *Publication) Topic() string { return p.Message.Publication.Topic }

// Publish adds an application's publication to the unit.
func (e *Engine) Publish(ctx context.Context, unit *qmgr.Unit, text string, m *message.Message) error {
	header := message.Publication{Topic: text}
	if asked := m.Publication; asked != nil {
		header.Retain, header.Local, header.Publisher = asked.Retain, asked.Local, asked.Publisher
		header.Rounds = asked.NextRound()
	}
	if header.Rounds > maxRounds {
		return reason.Errorf(reason.OptionNotValidForType,
			"the publication has been published again %d times, so subscriptions form a loop: find one whose queue is an alias of a topic or a stream", maxRounds)
	}
	if value, found := m.Content.Property(retainProperty); found && (value.String() == "1" || value.String() == "true") {
		header.Retain = true
	}
	m.Publication = &header
	m.Report &^= message.ReportsWanted | message.ReportData // One publication must not call for a report from each subscriber.
	p := Publication{Message: m, Source: Source{QMgr: e.qm.Name()}, Lenient: ctx.Value(lenientKey{}) != nil}
	if header.Retain {
		p.Source.Stamp = max(time.Now().UnixNano(), e.latestStamp(text)+1) // Another's clock may be ahead.
	}
	return e.Receive(ctx, unit, &p)
}

// Receive adds a publication's copies to the unit: for the subscribers here, and for other queue managers.
// After an error it has added none.
func (e *Engine) Receive(ctx context.Context, unit *qmgr.Unit, p *Publication) error {
	p.Settings = e.Settings(p.Topic())
	retains := p.Message.Publication.Retain
	if retains && p.Source.QMgr != e.qm.Name() {
		// Priorities reorder what is on its way.
		retains = e.latestStamp(p.Topic()) < p.Source.Stamp && e.checkRoomToRetain(p) == nil
	} else if retains {
		if err := e.checkRoomToRetain(p); err != nil {
			return err
		}
	}
	if p.CatchUp && !retains { // The subscribers here may have had it.
		return nil
	}
	var room [8]*Subscription
	subscribers, serial := e.match(room[:0], p.Topic())
	var afterCommit func()
	err := unit.Spread(func(spread *qmgr.Spread) (err error) {
		if err = e.copyTo(ctx, spread, p, subscribers); err != nil {
			return err
		}
		if remote := e.remote.Load(); remote != nil && p.Travels() {
			afterCommit, err = (*remote).Forward(ctx, spread, p)
		}
		return err
	})
	if err != nil {
		return err
	}
	e.published.Add(1)
	if retains {
		e.retain(unit, p, serial)
	}
	if afterCommit != nil {
		unit.AfterCommit(afterCommit)
	}
	return nil
}

// Travels reports whether its scope lets it go to other queue managers.
func (p *Publication) Travels() bool { return !p.Message.Publication.Local && !p.Settings.staysHere }

func (e *Engine) match(subscribers []*Subscription, topic string) (_ []*Subscription, serial uint64) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	e.index.Match(topic, func(s *Subscription) {
		if !s.onRequest {
			subscribers = append(subscribers, s)
		}
	})
	return subscribers, e.serial
}

// copyTo puts the plain copies first, and so in a row, which stores their body once.
func (e *Engine) copyTo(ctx context.Context, spread *qmgr.Spread, p *Publication, subscribers []*Subscription) error {
	if len(subscribers) == 0 {
		return nil
	}
	plain, now := p.copy(p.CatchUp), time.Now().UnixMilli()
	took := make([]*Subscription, 0, len(subscribers))
	for _, plainOnes := range [...]bool{true, false} {
		for _, s := range subscribers {
			if s.plain() != plainOnes || !e.wants(s, p) || p.CatchUp && s.NewOnly {
				continue
			}
			if opening := s.opening.Load(); opening != nil {
				<-*opening
			}
			added, err := e.putCopy(ctx, spread, s, p, s.shape(plain, p.Settings.Stream))
			if err != nil {
				return err
			}
			if added {
				took = append(took, s)
			}
		}
	}
	e.delivered.Add(uint64(len(took)))
	for _, s := range took {
		s.full.End()
		s.last.Store(now)
		s.messages.Add(1)
	}
	return nil
}

func (p *Publication) copy(retained bool) *message.Message {
	m := *p.Message
	m.Publication = &message.Publication{Topic: p.Topic(), Retained: retained, Rounds: p.Message.Publication.Rounds}
	return &m
}

func (e *Engine) wants(s *Subscription, p *Publication) bool {
	switch {
	case !topic.Within(s.fixed, p.Settings.barrier),
		s.NoLocal != "" && s.NoLocal == p.Message.Publication.Publisher,
		s.Queued != nil && s.Queued.Stream != p.Settings.Stream.Name,
		p.Source.QMgr != e.qm.Name() && e.staysHere(s):
		return false
	}
	return s.selector == nil || s.selector(p.Message)
}

func (s *Subscription) shape(plain *message.Message, stream Stream) *message.Message {
	if s.plain() {
		return plain
	}
	m := *plain
	if s.reranks {
		m.Priority = s.priority
	}
	if !s.correlID.IsZero() {
		m.CorrelationID = s.correlID
	}
	if s.Queued != nil {
		s.Queued.wrap(&m, stream)
	}
	return &m
}

// mustReach applies PMSGDLV or NPMSGDLV.
func (p *Publication) mustReach(s *Subscription) bool {
	delivery := p.Settings.nonPersistent
	if p.Message.Persistence == message.Persistent {
		delivery = p.Settings.persistent
	}
	return delivery == "ALL" || delivery == "ALLDUR" && s.Durable
}

// isGone reports that a put has failed because the subscription, or the temporary queue that it lasts as long as, is gone.
func (s *Subscription) isGone(cause error) bool {
	return s.ended.Load() || s.Queued != nil && s.Queued.Temporary && (errors.Is(cause, reason.UnknownObjectName) || errors.Is(cause, reason.QueueDeleted))
}

// miss deals with a copy that a subscriber could not take, and that does not wait. An error fails the whole publication.
func (e *Engine) miss(ctx context.Context, spread *qmgr.Spread, s *Subscription, p *Publication, m *message.Message, cause error) error {
	persistent, required := p.Message.Persistence == message.Persistent, p.mustReach(s)
	switch {
	case s.ended.Load():
		return nil
	case s.isGone(cause):
		go e.expire(s)
		return nil
	case ctx.Err() != nil || errors.Is(cause, reason.SyncpointLimitReached) || required && errors.Is(cause, reason.ClusterResolutionError):
		return cause
	case required:
		return s.full.Refuse("subscription %s must get the publication and cannot, so no subscriber gets it: %v", object.Quote(s.Name()), cause)
	case (persistent || s.Durable) && object.TopicUseDLQ.Of(p.Settings.Definition) == "YES":
		err := spread.DeadLetter(ctx, qmgr.Letter{Message: m, To: s.Destination(), Cause: cause, By: "a subscription"})
		if err == nil {
			return nil
		}
	}
	e.Missed()
	return nil
}

// Missed counts a copy that was dropped.
func (e *Engine) Missed() { e.missed.Add(1) }
