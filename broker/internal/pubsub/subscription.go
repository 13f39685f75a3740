package pubsub

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

const (
	durablePrefix    = "SYSTEM.MANAGED.DURABLE."
	nonDurablePrefix = "SYSTEM.MANAGED.NDURABLE."
)

// Options are the properties of a subscription that are not attributes of its definition. A durable one's are stored.
type Options struct {
	Pattern topic.Pattern    `json:"pattern"` // It includes the topic string that TOPICOBJ had at the time.
	Created time.Time        `json:"created"`
	API     bool             `json:"api,omitempty"`     // An application made the subscription, not an administrator.
	Shared  bool             `json:"shared,omitempty"`  // Several handles may be open at once.
	NoLocal string           `json:"noLocal,omitempty"` // The publisher whose publications it does not get, if any.
	NewOnly bool             `json:"newOnly,omitempty"` // It does not get what was retained before it was made.
	RFH     *RFHRegistration `json:"queued,omitempty"`  // Set if the queued interface made it.
	// Subscriber is set if a user who is no administrator has chosen its topic and its DEST queue.
	Subscriber *auth.Subscriber `json:"subscriber,omitempty"`
}

// Subscription is one version of a subscription. Altering it makes a new version, which takes over its activity.
type Subscription struct {
	Definition object.Definition
	Options
	Durable bool
	*activity

	target       qmgr.FanoutTarget
	queue        object.Definition // Of its managed queue, as that was made. It is zero after a restart.
	prefix       string            // The pattern's topic string, up to any wildcard.
	selector     queue.Selector
	correlID     message.ID
	priority     message.Priority
	setsPriority bool // The priority replaces the publisher's.
	onRequest    bool
	serial       uint64 // See SubscriptionIndex.serial.
	expiry       *time.Timer
	// starting keeps later publications from overtaking the retained ones that a new subscription gets.
	starting    sync.WaitGroup
	retainedErr atomic.Pointer[error]
	verdict     atomic.Pointer[verdict] // See checkSubscriber.
}

// activity is the state that all versions of one subscription share.
type activity struct {
	handles  atomic.Int32 // It changes under SubscriptionManager.changing.
	ended    atomic.Bool
	messages atomic.Uint64
	lastPut  atomic.Int64 // Unix milliseconds.
	blocked  BlockedSince

	missedEvents uint64 // Since the last event that it got. Only PublishEvents uses it.
}

func newSubscription(def object.Definition, options Options, durable bool) (s *Subscription, err error) {
	s = &Subscription{Definition: def, Options: options, Durable: durable, activity: new(activity), onRequest: object.OnRequestOnly.Of(def)}
	s.prefix, _ = options.Pattern.Fixed()
	s.target.Address = route.Address{Queue: object.Destination.Of(def), QMgr: object.DestinationQMgr.Of(def)}
	if s.Managed() {
		digest := sha256.Sum256([]byte(def.Name()))
		s.target.Address = route.Address{Queue: (durablePrefix + base32.StdEncoding.EncodeToString(digest[:]))[:object.MaxNameLength]}
	}
	_, _ = hex.Decode(s.correlID[:], []byte(object.DestinationCorrelID.Of(def))) // It was checked when it was set.
	if word := object.PublicationPriority.Of(def); word != "ASPUB" {
		s.setsPriority, s.priority = true, message.PriorityAsQueue
		if n, err := strconv.Atoi(word); err == nil {
			s.priority = message.Priority(n)
		}
	}
	s.selector, _, err = amqpmap.Select(object.Selector.Of(def))
	return s, err
}

func (s *Subscription) Name() string { return s.Definition.Name() }

// ID differs even from that of an earlier subscription with the same name.
func (s *Subscription) ID() message.ID {
	digest := sha256.Sum256(strconv.AppendInt([]byte(s.Name()), s.Created.UnixNano(), 10))
	return message.ID(digest[:len(message.ID{})])
}

func (s *Subscription) Managed() bool {
	return object.DestinationClass.Of(s.Definition) == object.Managed
}

func (s *Subscription) Destination() route.Address { return s.target.Address }

// Expires returns the zero time for a subscription that never expires.
func (s *Subscription) Expires() time.Time {
	if !object.Expiry.IsNumber(s.Definition) {
		return time.Time{}
	}
	return s.Created.Add(time.Duration(object.Expiry.Of(s.Definition)) * (time.Second / 10))
}

func (s *Subscription) Handles() int { return int(s.handles.Load()) }

// Messages counts the copies put since the queue manager started, and returns the time of the last.
func (s *Subscription) Messages() (count uint64, last time.Time) {
	count = s.messages.Load()
	if count > 0 {
		last = time.UnixMilli(s.lastPut.Load())
	}
	return count, last
}

// RetainedError returns why the subscription's queue did not take all its retained publications, or nil.
func (s *Subscription) RetainedError() error {
	if cause := s.retainedErr.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (s *Subscription) stopExpiry() {
	if s.expiry != nil {
		s.expiry.Stop()
	}
}

// hasLocalScope reports whether the subscription or its topic has SUBSCOPE(QMGR), or it is for events.
func (s *Subscription) hasLocalScope(tree *TopicTree) bool {
	return s.isForEvents() || object.SubscribeScope.Of(s.Definition) == "QMGR" ||
		object.SubscribeScope.Of(tree.Settings(s.prefix).Definition) == "QMGR"
}

type SubscriptionIndex struct {
	qmgrName string

	// mu also guards the retained publications, so that a new subscription neither misses one nor gets it twice.
	// The journal's goroutine takes mu, so nothing may wait for a commit while it holds it.
	mu        sync.RWMutex
	byName    map[string]*Subscription
	byQueue   map[string]*Subscription
	byPattern topic.Tree[*Subscription]
	serial    uint64 // It numbers the subscriptions that have asked for retained publications, in order.
}

// add and remove are called with mu held.
func (x *SubscriptionIndex) add(s *Subscription) {
	x.byPattern.Add(s.Pattern, s)
	x.byName[s.Name()] = s
	if s.Managed() {
		x.byQueue[s.Destination().Queue] = s
	}
}

func (x *SubscriptionIndex) remove(s *Subscription) {
	x.byPattern.Remove(s.Pattern, s)
	delete(x.byName, s.Name())
	if s.Managed() {
		delete(x.byQueue, s.Destination().Queue)
	}
}

// match appends the subscriptions whose patterns match a topic, except those that take publications only on request.
func (x *SubscriptionIndex) match(found []*Subscription, text string) (_ []*Subscription, serial uint64) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	x.byPattern.Match(text, func(s *Subscription) {
		if !s.onRequest {
			found = append(found, s)
		}
	})
	return found, x.serial
}

func (x *SubscriptionIndex) ByName(name string) *Subscription {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byName[name]
}

func (x *SubscriptionIndex) Find(name string) (*Subscription, error) {
	if s := x.ByName(name); s != nil {
		return s, nil
	}
	return nil, reason.Errorf(reason.NoSubscription, "queue manager %s has no subscription %s; names are case-sensitive", x.qmgrName, object.Quote(name))
}

func (x *SubscriptionIndex) ByManagedQueue(name string) *Subscription {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byQueue[name]
}

func (x *SubscriptionIndex) WithPattern(pattern topic.Pattern) []*Subscription {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.DeleteFunc(x.byPattern.Values(pattern), func(s *Subscription) bool { return s.Pattern != pattern })
}

func (x *SubscriptionIndex) all() []*Subscription {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Collect(maps.Values(x.byName))
}

// All lists all subscriptions, in order of name.
func (x *SubscriptionIndex) All() []*Subscription {
	return slices.SortedFunc(slices.Values(x.all()), func(a, b *Subscription) int { return strings.Compare(a.Name(), b.Name()) })
}
