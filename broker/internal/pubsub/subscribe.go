package pubsub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/wake"
)

type SubscriptionManager struct {
	*shared
	retained *RetainedStore
	waiting  *waiting.Set
	changes  *wake.Broadcast
	table    table.Table[Options]

	changing sync.Mutex // It orders changes to subscriptions, and is the engine's only lock that is held across a commit.
	closed   bool
}

// Request describes the subscription that an application asks for. Such a subscription has a managed queue.
type Request struct {
	Name     string // It may be empty unless Durable or Shared is set.
	Pattern  topic.Pattern
	Selector string
	Expiry   time.Duration // Zero means never.
	Durable  bool
	Shared   bool
	NoLocal  string
	NewOnly  bool
	// Replace deletes an idle subscription of that name that differs, with its messages, as JMS demands.
	Replace bool
}

// Handle keeps a subscription open. A non-durable subscription ends when its last handle closes.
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
	if err := refuseTemplate(def); err != nil {
		return def, err
	}
	def = object.TopicString.With(def, r.Pattern.Text)
	if r.Pattern.ByChar {
		def = object.WildcardScheme.With(def, "CHAR")
	}
	if r.Expiry > 0 {
		def = WithExpiry(def, r.Expiry)
	}
	// An attribute holds one line, and line breaks mean nothing in a selector.
	return def.Set(object.Selector.Keyword(), strings.NewReplacer("\n", " ", "\r", " ", "\f", " ").Replace(r.Selector))
}

// WithExpiry sets a subscription's EXPIRY to the nearest value that the attribute allows.
func WithExpiry(def object.Definition, after time.Duration) object.Definition {
	return object.Expiry.With(def, int(min(max(after/(time.Second/10), 1), 999_999_999)))
}

func refuseTemplate(def object.Definition) error {
	if def.IsTemplate() {
		return reason.Errorf(reason.SubAlreadyExists, "%s holds the defaults of subscriptions: use another name", def.Name())
	}
	return nil
}

// Subscribe opens a subscription for an application, and first creates it unless it exists.
func (m *SubscriptionManager) Subscribe(ctx context.Context, r Request) (*Handle, error) {
	def, err := r.definition()
	if err != nil {
		return nil, err
	}
	options := Options{Pattern: r.Pattern, Created: time.Now(), API: true, Shared: r.Shared, NoLocal: r.NoLocal, NewOnly: r.NewOnly}
	wanted, err := newAuthorized(ctx, def, options, r.Durable)
	if err != nil {
		return nil, err
	}
	m.changing.Lock()
	defer m.changing.Unlock()
	switch old := m.index.ByName(def.Name()); {
	case old == nil:
	case old.satisfies(wanted):
		return m.open(ctx, old)
	case old.Authorize(ctx, auth.Control) != nil || old.checkFixedUser(auth.From(ctx)) != nil:
		return nil, reason.Errorf(reason.SubAlreadyExists, "another user has a subscription named %s: use another name", object.Quote(old.Name()))
	case old.Handles() > 0 || old.Shared != wanted.Shared && r.Replace:
		return nil, reason.Errorf(reason.SubscriptionInUse,
			"the subscription %s is in use with another topic, selector or sharing: use another name, or unsubscribe first", object.Quote(old.Name()))
	case !r.Replace || !old.API:
		return nil, reason.Errorf(reason.SubAlreadyExists,
			"the subscription %s exists, for %s, and differs in topic, selector, sharing or durability: ask for the same, or delete it", object.Quote(old.Name()), object.Quote(old.Pattern.Text))
	default: // The old subscription is deleted only if the new one can be made.
		_, modelErr := m.tree.modelQueue(wanted)
		if err := errors.Join(m.tree.checkSubscribable(wanted), m.tree.checkEnabled(), modelErr); err != nil {
			return nil, err
		}
		if err := m.remove(old); err != nil {
			return nil, err
		}
	}
	if err := m.install(ctx, nil, wanted); err != nil {
		return nil, err
	}
	return m.open(ctx, wanted)
}

// satisfies reports whether an application that asks for wanted can be given s.
func (s *Subscription) satisfies(wanted *Subscription) bool {
	sameOptions := s.Shared == wanted.Shared && s.NoLocal == wanted.NoLocal
	return s.Pattern == wanted.Pattern && object.Selector.Of(s.Definition) == object.Selector.Of(wanted.Definition) &&
		s.Durable == wanted.Durable && s.Managed() && (!s.API || sameOptions)
}

func (m *SubscriptionManager) Resume(ctx context.Context, name string) (*Handle, error) {
	m.changing.Lock()
	defer m.changing.Unlock()
	s, err := m.index.Find(name)
	if err != nil {
		return nil, err
	}
	return m.open(ctx, s)
}

func (m *SubscriptionManager) open(ctx context.Context, s *Subscription) (*Handle, error) {
	if err := s.AuthorizeOpen(auth.From(ctx)); err != nil {
		return nil, err
	}
	if s.Handles() > 0 && s.API && !s.Shared {
		return nil, reason.Errorf(reason.SubscriptionInUse, "the subscription %s has a consumer, and is not shared: close that one first", object.Quote(s.Name()))
	}
	s.handles.Add(1)
	return &Handle{s, sync.OnceFunc(func() {
		m.changing.Lock()
		defer m.changing.Unlock()
		if s.handles.Add(-1) == 0 && !s.Durable && !s.ended.Load() {
			_ = m.remove(s) // It fails only for a durable subscription.
		}
	})}, nil
}

// Define creates or alters a durable subscription for an administrator. A managed one keeps its queue.
func (m *SubscriptionManager) Define(ctx context.Context, def object.Definition) error {
	if def.IsTemplate() {
		return m.qm.Catalog.Define(def)
	}
	m.changing.Lock()
	defer m.changing.Unlock()
	old := m.index.ByName(def.Name())
	options, err := m.tree.optionsFor(old, def)
	if err != nil {
		return err
	}
	return m.defineDurable(ctx, old, def, options)
}

// optionsFor returns the options of an administrator's subscription. old may be nil.
func (t *TopicTree) optionsFor(old *Subscription, def object.Definition) (_ Options, err error) {
	options := Options{Created: time.Now()}
	if old != nil {
		options = old.Options
	}
	if old == nil || !sameTopics(old.Definition, def) {
		if options.Pattern, err = t.patternOf(def); err != nil {
			return options, err
		}
	}
	if old != nil && (!sameTopics(old.Definition, def) || !sameRecipient(old.Definition, def)) {
		options.Subscriber = nil // The choice is the caller's, and not that of the user who made the subscription.
	}
	return options, nil
}

func sameRecipient(a, b object.Definition) bool {
	return object.SubUser.Of(a) == object.SubUser.Of(b) && object.Destination.Of(a) == object.Destination.Of(b) &&
		object.DestinationQMgr.Of(a) == object.DestinationQMgr.Of(b)
}

func sameTopics(a, b object.Definition) bool {
	return object.TopicObject.Of(a) == object.TopicObject.Of(b) && object.TopicString.Of(a) == object.TopicString.Of(b) &&
		object.WildcardScheme.Of(a) == object.WildcardScheme.Of(b)
}

func (t *TopicTree) patternOf(def object.Definition) (topic.Pattern, error) {
	pattern := topic.Pattern{Text: object.TopicString.Of(def), ByChar: object.WildcardScheme.Of(def) == "CHAR"}
	if name := object.TopicObject.Of(def); name != "" {
		root, found := t.TopicString(name)
		if !found {
			return pattern, reason.Errorf(reason.UnknownObjectName, "the TOPICOBJ %s is no topic here or in a cluster: define it first", object.Quote(name))
		}
		pattern = pattern.Under(root)
	}
	return pattern, pattern.Check()
}

// Register creates or alters a subscription for the queued interface. If oldName differs, it renames that subscription.
func (m *SubscriptionManager) Register(ctx context.Context, def object.Definition, options Options, oldName string) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	if err := refuseTemplate(def); err != nil {
		return err
	}
	options.API = true
	return m.defineDurable(ctx, cmp.Or(m.index.ByName(def.Name()), m.index.ByName(oldName)), def, options)
}

// defineDurable installs a durable subscription in place of old, which may be nil.
func (m *SubscriptionManager) defineDurable(ctx context.Context, old *Subscription, def object.Definition, options Options) error {
	s, err := m.durableInPlaceOf(ctx, old, def, options)
	if err != nil {
		return err
	}
	return m.install(ctx, old, s)
}

// durableInPlaceOf makes the subscription, and changes nothing.
func (m *SubscriptionManager) durableInPlaceOf(ctx context.Context, old *Subscription, def object.Definition, options Options) (*Subscription, error) {
	s, err := newAuthorized(ctx, def, options, true)
	if err == nil && old != nil {
		err = cmp.Or(old.Authorize(ctx, auth.Control), old.checkFixedUser(auth.From(ctx)), m.checkKeepsWithheld(old, s), m.checkExpiry(ctx, old, s),
			checkKeepsEventsApart(old, s))
	}
	switch {
	case err != nil:
		return nil, err
	case old == nil:
	case !old.Durable:
		return nil, reason.Errorf(reason.SubAlreadyExists, "an application has a non-durable subscription named %s: use another name", object.Quote(def.Name()))
	case old.Managed() != s.Managed():
		return nil, reason.Errorf(reason.AttributeValueError, "the DESTCLAS of %s cannot change: delete it, and define it again", def)
	default:
		s.activity = old.activity
	}
	return s, nil
}

// Delete removes a subscription that no application has open, with its managed queue and the messages there.
func (m *SubscriptionManager) Delete(ctx context.Context, name string) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	s, err := m.index.Find(name)
	if err != nil {
		return err
	}
	if err := m.checkDelete(ctx, s); err != nil {
		return err
	}
	if keepsPublications(ctx) {
		if err := m.closeIfEmpty(s); err != nil {
			return err
		}
	}
	return m.remove(s)
}
