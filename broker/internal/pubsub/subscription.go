package pubsub

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

const (
	durablePrefix    = "SYSTEM.MANAGED.DURABLE."
	nonDurablePrefix = "SYSTEM.MANAGED.NDURABLE."
)

// Terms are what a subscription has besides its definition. A durable one's are stored.
type Terms struct {
	Pattern topic.Pattern `json:"pattern"` // With TOPICOBJ as it was resolved.
	Created time.Time     `json:"created"`
	API     bool          `json:"api,omitempty"` // An application made it, not an administrator.
	// Shared admits several handles at once.
	Shared bool `json:"shared,omitempty"`
	// NoLocal is the publisher whose publications it does not get, if any.
	NoLocal string `json:"noLocal,omitempty"`
	// NewOnly leaves out the publications that were retained before.
	NewOnly bool          `json:"newOnly,omitempty"`
	Queued  *Registration `json:"queued,omitempty"`
}

// Subscription is one version of a subscription: a change makes another, which shares its life.
type Subscription struct {
	Definition object.Definition
	Terms
	Durable bool
	*life

	target    qmgr.Target
	fixed     string
	selector  queue.Selector
	correlID  message.ID
	priority  message.Priority
	reranks   bool // The priority replaces the publisher's.
	onRequest bool
	serial    uint64
	expiry    *time.Timer
	// opening is set, and then closed, while the retained publications that come first are being put.
	opening atomic.Pointer[chan struct{}]
	// shortfall is why it did not get all of those.
	shortfall atomic.Pointer[error]
}

type life struct {
	handles  atomic.Int32 // It changes under Engine.changing.
	ended    atomic.Bool
	messages atomic.Uint64
	last     atomic.Int64 // Unix milliseconds.
	full     Blockage
}

func newSubscription(def object.Definition, terms Terms, durable bool) (*Subscription, error) {
	s := &Subscription{Definition: def, Terms: terms, Durable: durable, life: new(life), onRequest: object.OnRequestOnly.Of(def)}
	s.fixed, _ = terms.Pattern.Fixed()
	s.target.Address = route.Address{Queue: object.Destination.Of(def), QMgr: object.DestinationQMgr.Of(def)}
	if s.Managed() {
		s.target.Address = route.Address{Queue: managedName(def.Name())}
	}
	_, _ = hex.Decode(s.correlID[:], []byte(object.DestinationCorrelID.Of(def))) // Checked when it was set.
	if word := object.PublicationPriority.Of(def); word != "ASPUB" {
		s.reranks, s.priority = true, message.PriorityAsQueue
		if n, err := strconv.Atoi(word); err == nil {
			s.priority = message.Priority(n)
		}
	}
	var err error
	s.selector, _, err = amqpmap.Select(object.Selector.Of(def))
	return s, err
}

func managedName(subscription string) string {
	digest := sha256.Sum256([]byte(subscription))
	return (durablePrefix + base32.StdEncoding.EncodeToString(digest[:]))[:object.MaxNameLength]
}

// Name returns the subscription's name.
func (s *Subscription) Name() string { return s.Definition.Name() }

// ID tells it from any other, of the same name too.
func (s *Subscription) ID() message.ID {
	digest := sha256.Sum256(strconv.AppendInt([]byte(s.Name()), s.Created.UnixNano(), 10))
	return message.ID(digest[:len(message.ID{})])
}

// Managed reports whether its queue comes and goes with it.
func (s *Subscription) Managed() bool {
	return object.DestinationClass.Of(s.Definition) == object.Managed
}

// Destination is the queue that gets its publications.
func (s *Subscription) Destination() route.Address { return s.target.Address }

// Expires is zero if it never does.
func (s *Subscription) Expires() time.Time {
	if !object.Expiry.IsNumber(s.Definition) {
		return time.Time{}
	}
	return s.Created.Add(time.Duration(object.Expiry.Of(s.Definition)) * (time.Second / 10))
}

// Handles counts the applications that have it open.
func (s *Subscription) Handles() int { return int(s.handles.Load()) }

// Messages counts the copies put since the start, and gives the time of the last.
func (s *Subscription) Messages() (count uint64, last time.Time) {
	count = s.messages.Load()
	if count > 0 {
		last = time.UnixMilli(s.last.Load())
	}
	return count, last
}

// Shortfall is why its queue did not take all the retained publications, or nil.
func (s *Subscription) Shortfall() error {
	if cause := s.shortfall.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (s *Subscription) stopExpiry() {
	if s.expiry != nil {
		s.expiry.Stop()
	}
}

// plain reports whether its copy is the publication as it is.
func (s *Subscription) plain() bool { return s.Queued == nil && !s.reranks && s.correlID.IsZero() }

func (e *Engine) staysHere(s *Subscription) bool {
	return object.SubscribeScope.Of(s.Definition) == "QMGR" || object.SubscribeScope.Of(e.Settings(s.fixed).Definition) == "QMGR"
}

// Subscription finds one by name, or returns nil.
func (e *Engine) Subscription(name string) *Subscription {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.byName[name]
}

// SubscriptionsTo lists those with that very pattern.
func (e *Engine) SubscriptionsTo(pattern topic.Pattern) []*Subscription {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.DeleteFunc(e.index.Values(pattern), func(s *Subscription) bool { return s.Pattern != pattern })
}

func (e *Engine) unsorted() []*Subscription {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.Collect(maps.Values(e.byName))
}

// Subscriptions lists them all, in order of name.
func (e *Engine) Subscriptions() []*Subscription {
	all := e.unsorted()
	slices.SortFunc(all, func(a, b *Subscription) int { return strings.Compare(a.Name(), b.Name()) })
	return all
}

// Interests gives the patterns for which other queue managers should send publications here.
func (e *Engine) Interests() map[topic.Pattern]bool {
	wanted := make(map[topic.Pattern]bool)
	for _, forced := range e.topics.current().forced {
		wanted[forced] = true
	}
	for _, s := range e.unsorted() {
		if !e.staysHere(s) {
			wanted[s.Pattern] = true
		}
	}
	return wanted
}
