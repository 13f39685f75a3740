package pubsub

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Request is an application's subscription, which has a managed queue.
type Request struct {
	Name     string // A non-durable one needs none.
	Pattern  topic.Pattern
	Selector string
	Expiry   time.Duration // Zero is never.
	Durable  bool
	Shared   bool
	NoLocal  string
	NewOnly  bool
	// Replace deletes an idle subscription of that name that differs, with its messages, as JMS demands.
	Replace bool
}

// Handle keeps a subscription open. A non-durable one ends with its last handle.
type Handle struct {
	*Subscription
	Close func()
}

func (r Request) definition() (def object.Definition, err error) {
	if r.Name == "" && !r.Durable && !r.Shared {
		r.Name = "AMQ." + rand.Text()
	}
	if err := errors.Join(object.ValidateName(object.Sub, r.Name), r.Pattern.Check()); err != nil {
		return def, err
	}
	def = object.DestinationClass.With(object.New(object.Sub, r.Name), object.Managed)
	if err := checkOwnName(def); err != nil {
		return def, err
	}
	def = object.TopicString.With(def, r.Pattern.Text)
	if r.Pattern.ByChar {
		def = object.WildcardScheme.With(def, "CHAR")
	}
	if r.Expiry > 0 {
		def = object.Expiry.With(def, int(min(max(r.Expiry/(time.Second/10), 1), 999_999_999)))
	}
	// A definition holds one line, and a selector means the same in one.
	return def.Set(object.Selector.Keyword(), strings.NewReplacer("\n", " ", "\r", " ", "\f", " ").Replace(r.Selector))
}

func checkOwnName(def object.Definition) error {
	if def.IsTemplate() {
		return reason.Errorf(reason.SubAlreadyExists, "%s holds the defaults of subscriptions: use another name", def.Name())
	}
	return nil
}

// Subscribe opens a subscription, and first makes it unless it exists.
func (e *Engine) Subscribe(ctx context.Context, r Request) (*Handle, error) {
	def, err := r.definition()
	if err != nil {
		return nil, err
	}
	wanted, err := newSubscription(owned(ctx, def), Terms{r.Pattern, time.Now(), true, r.Shared, r.NoLocal, r.NewOnly, nil}, r.Durable)
	if err == nil {
		err = permitMaking(ctx, wanted)
	}
	if err != nil {
		return nil, err
	}
	e.changing.Lock()
	defer e.changing.Unlock()
	switch old := e.Subscription(def.Name()); {
	case old == nil:
	case old.serves(wanted):
		return e.open(ctx, old)
	case old.Permit(ctx, auth.Control) != nil:
		return nil, reason.Errorf(reason.SubAlreadyExists, "another user has a subscription named %s: use another name", object.Quote(old.Name()))
	case old.Handles() > 0 || old.Shared != wanted.Shared && r.Replace:
		return nil, reason.Errorf(reason.SubscriptionInUse,
			"the subscription %s is in use with another topic, selector or sharing: use another name, or unsubscribe first", object.Quote(old.Name()))
	case !r.Replace || !old.API:
		return nil, reason.Errorf(reason.SubAlreadyExists,
			"the subscription %s exists, for %s, and differs in topic, selector, sharing or durability: ask for the same, or delete it", object.Quote(old.Name()), object.Quote(old.Pattern.Text))
	default:
		_, unfit := e.modelFor(wanted)
		if err := errors.Join(e.admits(wanted), e.checkEnabled(), unfit); err != nil {
			return nil, err
		}
		if err := e.end(old); err != nil {
			return nil, err
		}
	}
	if err := e.install(ctx, nil, wanted); err != nil {
		return nil, err
	}
	return e.open(ctx, wanted)
}

func (s *Subscription) serves(wanted *Subscription) bool {
	return s.Pattern == wanted.Pattern && object.Selector.Of(s.Definition) == object.Selector.Of(wanted.Definition) &&
		s.Durable == wanted.Durable && s.Managed() && (!s.API || s.Shared == wanted.Shared && s.NoLocal == wanted.NoLocal)
}

// Resume opens a subscription that exists.
func (e *Engine) Resume(ctx context.Context, name string) (*Handle, error) {
	e.changing.Lock()
	defer e.changing.Unlock()
	s, err := e.Find(name)
	if err != nil {
		return nil, err
	}
	return e.open(ctx, s)
}

// Find is [Engine.Subscription] with an error for a name that none has.
func (e *Engine) Find(name string) (*Subscription, error) {
	if s := e.Subscription(name); s != nil {
		return s, nil
	}
	return nil, reason.Errorf(reason.NoSubscription, "queue manager %s has no subscription %s; names are case-sensitive", e.qm.Name(), object.Quote(name))
}

func (e *Engine) open(ctx context.Context, s *Subscription) (*Handle, error) {
	if err := permitOpening(ctx, s); err != nil {
		return nil, err
	}
	if s.Handles() > 0 && s.API && !s.Shared {
		return nil, reason.Errorf(reason.SubscriptionInUse, "the subscription %s has a consumer, and is not shared: close that one first", object.Quote(s.Name()))
	}
	s.handles.Add(1)
	return &Handle{s, sync.OnceFunc(func() {
		e.changing.Lock()
		defer e.changing.Unlock()
		if s.handles.Add(-1) == 0 && !s.Durable && !s.ended.Load() {
			_ = e.end(s) // Only storing can fail.
		}
	})}, nil
}

// Define makes or changes a durable subscription for an administrator. A managed one keeps its queue.
func (e *Engine) Define(ctx context.Context, def object.Definition) error {
	if def.IsTemplate() {
		return e.qm.Define(def)
	}
	e.changing.Lock()
	defer e.changing.Unlock()
	old, terms := e.Subscription(def.Name()), Terms{Created: time.Now()}
	if old != nil {
		terms = old.Terms
	}
	var err error
	if old == nil || !sameTopics(old.Definition, def) {
		if terms.Pattern, err = e.patternOf(def); err != nil {
			return err
		}
	}
	return e.redefine(ctx, old, def, terms)
}

func sameTopics(a, b object.Definition) bool {
	return object.TopicObject.Of(a) == object.TopicObject.Of(b) && object.TopicString.Of(a) == object.TopicString.Of(b) &&
		object.WildcardScheme.Of(a) == object.WildcardScheme.Of(b)
}

func (e *Engine) patternOf(def object.Definition) (topic.Pattern, error) {
	pattern := topic.Pattern{Text: object.TopicString.Of(def), ByChar: object.WildcardScheme.Of(def) == "CHAR"}
	if name := object.TopicObject.Of(def); name != "" {
		root, found := e.TopicString(name)
		if !found {
			return pattern, reason.Errorf(reason.UnknownObjectName, "the TOPICOBJ %s is no topic here or in a cluster: define it first", object.Quote(name))
		}
		pattern = pattern.Under(root)
	}
	return pattern, pattern.Check()
}

func (e *Engine) redefine(ctx context.Context, old *Subscription, def object.Definition, terms Terms) error {
	s, err := newSubscription(owned(ctx, def), terms, true)
	if err == nil {
		err = permitMaking(ctx, s)
	}
	if err == nil && old != nil {
		err = old.Permit(ctx, auth.Control)
	}
	switch {
	case err != nil:
		return err
	case old == nil:
	case !old.Durable:
		return reason.Errorf(reason.SubAlreadyExists, "an application has a non-durable subscription named %s: use another name", object.Quote(def.Name()))
	case old.Managed() != s.Managed():
		return reason.Errorf(reason.AttributeValueError, "the DESTCLAS of %s cannot change: delete it, and define it again", def)
	default:
		s.life = old.life
	}
	return e.install(ctx, old, s)
}

func (e *Engine) admits(s *Subscription) error {
	switch def := e.Settings(s.fixed).Definition; {
	case object.TopicSubscribe.Of(def) == "DISABLED":
		return reason.Errorf(reason.SubInhibited, "subscribing to %s is disabled: ALTER the topic at or above it that has SUB(DISABLED)", object.Quote(s.Pattern.Text))
	case s.Durable && topic.Within(s.fixed, topic.TemporaryRoot):
		return reason.Errorf(reason.DurabilityNotAllowed, "a temporary topic takes no durable subscriptions: use another topic")
	case s.Durable && object.TopicDurable.Of(def) == "NO":
		return reason.Errorf(reason.DurabilityNotAllowed,
			"%s takes no durable subscriptions: ALTER the topic at or above it that has DURSUB(NO)", object.Quote(s.Pattern.Text))
	}
	return nil
}

// install stores a subscription and then makes it get publications, in place of old, which may be nil.
func (e *Engine) install(ctx context.Context, old, s *Subscription) error {
	fresh := old == nil || old.Pattern != s.Pattern
	if fresh {
		if err := errors.Join(e.admits(s), e.checkEnabled()); err != nil {
			return err
		}
	}
	if old == nil && s.Managed() {
		if err := e.makeQueue(s); err != nil {
			return err
		}
	}
	if s.Durable {
		if err := e.store(old, s); err != nil {
			if old == nil {
				e.dropQueue(s)
			}
			return err
		}
	}
	opened := make(chan struct{})
	s.opening.Store(&opened)
	first := e.activate(old, s, fresh && !s.NewOnly && !s.onRequest)
	e.deliverRetained(ctx, s, first)
	s.opening.Store(nil)
	close(opened)
	e.changed()
	return nil
}

func (e *Engine) store(old, s *Subscription) error {
	var entry journal.Entry
	e.terms.Set(&entry, s.Name(), s.Terms)
	if old == nil || old.Name() == s.Name() {
		return e.qm.DefineWith(s.Definition, &entry)
	}
	e.terms.Delete(&entry, old.Name())
	return e.qm.RenameWith(old.Definition, s.Definition, &entry)
}

// activate returns, if asked, the retained publications that no later publication has overtaken.
func (e *Engine) activate(old, s *Subscription, withRetained bool) []*Retained {
	if expires := s.Expires(); !expires.IsZero() {
		s.expiry = time.AfterFunc(time.Until(expires), func() { e.expire(s) })
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if old != nil {
		old.stopExpiry()
		e.index.Remove(old.Pattern, old)
		delete(e.byName, old.Name())
		s.serial = old.serial
	}
	e.index.Add(s.Pattern, s)
	if s.Managed() {
		e.byQueue[s.Destination().Queue] = s
	}
	e.byName[s.Name()] = s
	if !withRetained {
		return nil
	}
	e.serial++
	s.serial = e.serial
	return e.retained.matching(s.Pattern)
}

func (e *Engine) modelFor(s *Subscription) (object.Definition, error) {
	key := object.TopicDurableModel
	if !s.Durable {
		key = object.TopicNonDurableModel
	}
	modelName := key.Of(e.Settings(s.fixed).Definition)
	model, _ := e.qm.Definition(object.Queues, modelName)
	if model.Type() != object.QModel {
		return model, reason.Errorf(reason.UnknownObjectName, "the %s of the topic, %s, is no model queue: DEFINE QMODEL('%[2]s')", key.Keyword(), modelName)
	}
	return model, nil
}

func (e *Engine) makeQueue(s *Subscription) error {
	model, err := e.modelFor(s)
	if err != nil {
		return err
	}
	name, lifetime := s.target.Address.Queue, object.PermanentDynamic
	if !s.Durable {
		name, lifetime = nonDurablePrefix+"*", object.TemporaryDynamic
	}
	s.target.Address.Queue, err = e.qm.CreateShared(model, name, lifetime, object.SubUser.Of(s.Definition))
	return err
}

func (e *Engine) dropQueue(s *Subscription) {
	if s.Managed() {
		e.qm.DeleteManaged(s.target.Address.Queue)
	}
}

// Delete removes a subscription that no application has open, with its managed queue and the messages there.
func (e *Engine) Delete(ctx context.Context, name string) error {
	e.changing.Lock()
	defer e.changing.Unlock()
	s, err := e.Find(name)
	if err == nil {
		err = s.Permit(ctx, auth.Control)
	}
	if err != nil {
		return err
	}
	if s.Handles() > 0 {
		return reason.Errorf(reason.SubscriptionInUse, "the subscription %s has a consumer: close that first", object.Quote(name))
	}
	return e.end(s)
}

func (e *Engine) expire(s *Subscription) {
	e.changing.Lock()
	defer e.changing.Unlock()
	if e.closed || e.Subscription(s.Name()) != s {
		return
	}
	if err := e.end(s); err != nil {
		e.logger.Warn("cannot delete an expired subscription, and will try again", "subscription", s.Name(), "error", err)
		s.stopExpiry()
		s.expiry = time.AfterFunc(time.Minute, func() { e.expire(s) })
	} else if s.Durable {
		e.logger.Info("deleted an expired subscription", "subscription", s.Name())
	}
}

// end deletes the definition first. If a crash follows, the next start removes what is left.
func (e *Engine) end(s *Subscription) error {
	if s.Durable {
		var entry journal.Entry
		e.terms.Delete(&entry, s.Name())
		if err := e.qm.DeleteWith(object.Subs, s.Name(), &entry); err != nil {
			return err
		}
	}
	s.ended.Store(true)
	s.stopExpiry()
	e.mu.Lock()
	e.index.Remove(s.Pattern, s)
	delete(e.byName, s.Name())
	if s.Managed() {
		delete(e.byQueue, s.Destination().Queue)
	}
	e.mu.Unlock()
	e.dropQueue(s)
	e.changed()
	return nil
}

func (e *Engine) loadSubscriptions() error {
	e.changing.Lock()
	defer e.changing.Unlock()
	all, err := e.terms.All()
	if err != nil {
		return err
	}
	owned := make(map[string]bool)
	for name, terms := range all {
		def, _ := e.qm.Definition(object.Subs, name)
		s, err := newSubscription(def, terms, true)
		if err != nil {
			return err
		}
		e.activate(nil, s, false)
		owned[s.target.Address.Queue] = true
	}
	for _, def := range e.qm.Definitions(object.Queues) {
		if strings.HasPrefix(def.Name(), durablePrefix) && object.DefType.Of(def) == object.PermanentDynamic && !owned[def.Name()] {
			e.qm.DeleteManaged(def.Name())
		}
	}
	return nil
}

// Owner returns the subscription whose managed queue has that name, or nil.
func (e *Engine) Owner(queue string) *Subscription {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.byQueue[queue]
}
