package pubsub

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// install stores a subscription and then lets it get publications, in place of old, which may be nil.
// The caller holds changing.
func (m *SubscriptionManager) install(ctx context.Context, old, s *Subscription) error {
	newTopic := old == nil || old.Pattern != s.Pattern
	if newTopic {
		if err := errors.Join(m.tree.checkSubscribable(s), m.tree.checkEnabled()); err != nil {
			return err
		}
	}
	if old == nil && s.Managed() {
		if err := m.createQueue(ctx, s); err != nil {
			return err
		}
	}
	if s.Durable {
		if err := m.store(old, s); err != nil {
			if old == nil && s.Managed() {
				m.qm.Catalog.DeleteManaged(s.Destination().Queue)
			}
			return err
		}
	}
	s.starting.Add(1)
	retained := m.activate(old, s, newTopic && !s.NewOnly && !s.onRequest)
	m.retained.deliver(ctx, s, retained)
	s.starting.Done()
	m.changes.Notify()
	if authority := m.tree.authority.Load(); authority != nil && s.Managed() && s.isForEvents() {
		authority.Changed() // Grants have ceased to count for its queue.
	}
	return nil
}

// store commits the definition and the options together.
func (m *SubscriptionManager) store(old, s *Subscription) error {
	var entry journal.Entry
	m.table.Set(&entry, s.Name(), s.Options)
	if old == nil || old.Name() == s.Name() {
		return m.qm.Catalog.DefineWith(s.Definition, &entry)
	}
	m.table.Delete(&entry, old.Name())
	return m.qm.Catalog.RenameWith(old.Definition, s.Definition, &entry)
}

// activate puts s in the index in place of old. If asked, it returns what is retained for s at that same moment.
func (m *SubscriptionManager) activate(old, s *Subscription, withRetained bool) []*Retained {
	if expires := s.Expires(); !expires.IsZero() {
		s.expiry = time.AfterFunc(time.Until(expires), func() { m.expire(s) })
	}
	m.index.mu.Lock()
	defer m.index.mu.Unlock()
	if old != nil {
		old.stopExpiry()
		m.index.remove(old)
		s.serial = old.serial
	}
	m.index.add(s)
	if !withRetained {
		return nil
	}
	m.index.serial++
	s.serial = m.index.serial
	return m.retained.matching(s.Pattern)
}

func (t *TopicTree) modelQueue(s *Subscription) (object.Definition, error) {
	key := object.TopicDurableModel
	if !s.Durable {
		key = object.TopicNonDurableModel
	}
	modelName := key.Of(t.Settings(s.prefix).Definition)
	model, _ := t.defs.Definition(object.Queues, modelName)
	if model.Type() != object.QModel {
		return model, reason.Errorf(reason.UnknownObjectName, "the %s of the topic, %s, is no model queue: DEFINE QMODEL('%[2]s')", key.Keyword(), modelName)
	}
	return model, nil
}

func (m *SubscriptionManager) createQueue(ctx context.Context, s *Subscription) error {
	model, err := m.tree.modelQueue(s)
	if err == nil {
		model, err = m.limitReader(ctx, s, model)
	}
	if err != nil {
		return err
	}
	name, lifetime := s.Destination().Queue, object.PermanentDynamic
	if !s.Durable {
		name, lifetime = nonDurablePrefix+"*", object.TemporaryDynamic
	}
	s.target.Address.Queue, err = m.qm.Catalog.CreateShared(model, name, lifetime, object.SubUser.Of(s.Definition))
	s.queue, _ = m.qm.Catalog.Definition(object.Queues, s.target.Address.Queue)
	return err
}

// expire deletes a subscription whose time is up or whose temporary queue is gone, unless it has been altered since.
func (m *SubscriptionManager) expire(s *Subscription) {
	m.changing.Lock()
	defer m.changing.Unlock()
	if m.closed || m.index.ByName(s.Name()) != s {
		return
	}
	if err := m.remove(s); err != nil {
		m.logger.Warn("cannot delete an expired subscription, and will try again", "subscription", s.Name(), "error", err)
		s.stopExpiry()
		s.expiry = time.AfterFunc(time.Minute, func() { m.expire(s) })
	} else if s.Durable {
		m.logger.Info("deleted an expired subscription", "subscription", s.Name())
	}
}

// remove deletes the definition first. If a crash follows, load deletes the managed queue. The caller holds changing.
func (m *SubscriptionManager) remove(s *Subscription) error {
	if s.Durable {
		var entry journal.Entry
		m.table.Delete(&entry, s.Name())
		if err := m.qm.Catalog.DeleteWith(object.Subs, s.Name(), &entry); err != nil {
			return err
		}
	}
	s.ended.Store(true)
	s.stopExpiry()
	if s.Managed() { // The queue goes first, since the index tells who may read it.
		m.qm.Catalog.DeleteManaged(s.Destination().Queue)
	}
	m.index.mu.Lock()
	m.index.remove(s)
	m.index.mu.Unlock()
	m.changes.Notify()
	return nil
}

// load recovers the durable subscriptions, and deletes the managed queues that belong to none.
func (m *SubscriptionManager) load() error {
	m.changing.Lock()
	defer m.changing.Unlock()
	all, err := m.table.All()
	if err != nil {
		return err
	}
	inUse := make(map[string]bool)
	for name, options := range all {
		def, _ := m.qm.Catalog.Definition(object.Subs, name)
		s, err := newSubscription(def, options, true)
		if err != nil {
			return err
		}
		m.activate(nil, s, false)
		inUse[s.Destination().Queue] = true
	}
	for _, def := range m.qm.Catalog.Definitions(object.Queues) {
		if strings.HasPrefix(def.Name(), durablePrefix) && object.DefType.Of(def) == object.PermanentDynamic && !inUse[def.Name()] {
			m.qm.Catalog.DeleteManaged(def.Name())
		}
	}
	return nil
}

func (m *SubscriptionManager) close() {
	m.changing.Lock()
	defer m.changing.Unlock()
	m.closed = true
	for _, s := range m.index.all() {
		s.stopExpiry()
	}
}
