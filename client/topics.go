package client

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// PublishOptions are the options of a publication.
type PublishOptions struct {
	// Retain keeps the last message for later subscribers.
	Retain bool
	// Local keeps the messages from being sent to other queue managers.
	Local bool
	// Expiry, Delay and IdempotencyKey are as in [PutOptions].
	Expiry         time.Duration
	Delay          time.Duration
	IdempotencyKey string
}

// Publish publishes all of the messages, or none.
func (c *Client) Publish(ctx context.Context, topic string, options PublishOptions, messages ...Message) (PutResult, error) {
	return call[PutResult](ctx, c, publishRequest(topic, options, messages))
}

func publishRequest(topic string, options PublishOptions, messages []Message) request {
	r := putRequest("", PutOptions{Expiry: options.Expiry, Delay: options.Delay, IdempotencyKey: options.IdempotencyKey}, messages)
	r.path = "/v1/publish"
	r.query["topic"] = topic
	r.query["retain"] = options.Retain
	r.query["local"] = options.Local
	return r
}

// Pattern selects topics. A level that is just # stands for any number of levels, and + for one.
type Pattern struct {
	Topic string
	// ByChar selects the other wildcards: * for any run of characters and ? for one. A % before either escapes it.
	ByChar bool
}

func (p Pattern) query() query {
	return query{"topic": p.Topic, "by_char": p.ByChar}
}

// SubscribeOptions are the options of a subscription.
type SubscribeOptions struct {
	// Name is required for a subscription that is durable or shared.
	Name string
	// Durable makes the subscription last until [Client.Unsubscribe].
	Durable bool
	// Shared lets several subscribers with the same Name divide the publications between them.
	Shared bool
	// NewOnly leaves out the retained publications.
	NewOnly  bool
	Selector string
	// Expiry deletes it, with its messages, that long after it was made.
	Expiry time.Duration
	// Timeout is the time-out of a non-durable subscription's lease. Unset means 30 seconds.
	Timeout time.Duration
}

// Subscription describes a subscription. Get its publications from Queue, like any other messages.
type Subscription struct {
	Name      string    `json:"name"`
	Topic     string    `json:"topic"`
	ByChar    bool      `json:"by_char,omitempty"`
	Selector  string    `json:"selector,omitempty"`
	Durable   bool      `json:"durable"`
	Shared    bool      `json:"shared"`
	Queue     string    `json:"queue"`
	QMgr      string    `json:"qmgr,omitempty"`
	Depth     int       `json:"depth"`     // That of the queue to which Queue leads or, if that is not here, the messages that wait to go there.
	Consumers int       `json:"consumers"` // Those on this queue manager, whether they have opened the subscription or its queue.
	Messages  uint64    `json:"messages"`  // Since the queue manager started.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// ID is MQSC's SUBID. Type is API for a subscription that an application has made, and otherwise ADMIN.
	ID          string    `json:"id,omitempty" mqsc:"SUBID"`
	Type        string    `json:"type,omitempty" mqsc:"SUBTYPE"`
	Created     time.Time `json:"created,omitzero" mqsc:"CRDATE"`
	Altered     time.Time `json:"altered,omitzero" mqsc:"ALTDATE"`
	LastMessage time.Time `json:"last_message,omitzero"`
	// Delivery says where the publications go, and so what Depth counts. It needs the right to display the queue manager.
	Delivery *SubscriptionDelivery `json:"delivery,omitempty"`
	// Match says why [ListOptions.About] has found it: publication, pattern, name or topic.
	Match string `json:"match,omitempty"`
	// Attributes are the definition, from which Topic, Selector, Queue and QMgr follow. A change must be made to them.
	Attributes Attributes `json:"attributes,omitempty"`
	// InFile is set if the node's configuration file defines it, or sets any of its attributes.
	InFile bool `json:"in_file,omitempty"`
	// ETag names this version of the definition. See [ChangeOptions].
	ETag string `json:"etag,omitempty"`
	// Lease is set in the answer that opens a non-durable subscription.
	Lease    string   `json:"lease,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// SubscriptionDelivery is where a subscription's publications go, after any aliases and remote queue definitions.
type SubscriptionDelivery struct {
	// Type is LOCAL, CLUSTER for a queue with an instance here and others elsewhere, REMOTE, or NONE.
	Type  string `json:"type"`
	Queue string `json:"queue"`
	QMgr  string `json:"qmgr,omitempty"`
	// InTransit counts all messages on the transmission queues that lead there. TransmissionQueue is the deepest of those.
	InTransit         int    `json:"in_transit"`
	TransmissionQueue string `json:"transmission_queue,omitempty"`
	// HeldBack counts the subscription's publications that are on waiting queues.
	HeldBack int `json:"held_back"`
	// Problem says why the type is NONE.
	Problem string `json:"problem,omitempty"`
}

// Subscribe makes a subscription, unless the same one exists. With a name and no topic, it finds an existing one. A
// non-durable subscription lasts as long as the lease; for a durable one the lease is nil.
func (c *Client) Subscribe(ctx context.Context, pattern Pattern, options SubscribeOptions) (Subscription, *Lease, error) {
	q := pattern.query()
	q["name"] = options.Name
	q["durable"] = options.Durable
	q["shared"] = options.Shared
	q["new_only"] = options.NewOnly
	q["selector"] = options.Selector
	q["expiry"] = options.Expiry
	q["timeout"] = options.Timeout
	s, err := call[Subscription](ctx, c, request{method: http.MethodPost, path: "/v1/subscriptions", query: q, repeatable: options.Durable})
	if s.Lease == "" {
		return s, nil, err
	}
	return s, &Lease{c, s.Lease}, err
}

// Unsubscribe deletes a durable subscription, with the messages on its managed queue.
func (c *Client) Unsubscribe(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/subscriptions/" + segment(name)})
}

// Subscription describes the subscription with that name, without opening it.
func (c *Client) Subscription(ctx context.Context, name string) (Subscription, error) {
	return call[Subscription](ctx, c, request{method: http.MethodGet, path: "/v1/subscriptions/" + segment(name)})
}

// Subscriptions lists the subscriptions whose names match a pattern, which may end in *. Empty means all.
func (c *Client) Subscriptions(ctx context.Context, pattern string) ([]Subscription, error) {
	return list[Subscription](ctx, c, "/v1/subscriptions", "subscriptions", pattern)
}

// Topic describes a node of the topic tree.
type Topic struct {
	Topic string `json:"topic"`
	// Object names the topic object that is defined at it, if any.
	Object        string `json:"object,omitempty"`
	Cluster       string `json:"cluster,omitempty"`
	Retained      bool   `json:"retained"`
	Subscriptions int    `json:"subscriptions"`
	Publishers    int    `json:"publishers"` // Those registered through the queued interface.
	// RetainedAt and RetainedBytes are the put time and the length of the retained publication.
	RetainedAt    time.Time `json:"retained_at,omitzero"`
	RetainedBytes int       `json:"retained_bytes,omitempty"`
}

// Topics lists the topics at or below which something is defined, retained or subscribed. The zero pattern matches all.
func (c *Client) Topics(ctx context.Context, pattern Pattern) ([]Topic, error) {
	answer, err := call[struct{ Topics []Topic }](ctx, c, request{method: http.MethodGet, path: "/v1/topics", query: pattern.query()})
	return answer.Topics, err
}

// Retained reads a page of the retained publications on this queue manager, in order of topic.
func (c *Client) Retained(ctx context.Context, pattern Pattern, cursor string) (Page, error) {
	q := pattern.query()
	q["cursor"] = cursor
	return call[Page](ctx, c, request{method: http.MethodGet, path: "/v1/retained", query: q})
}

// DeleteRetained deletes retained publications: here and, unless local is set, on the other queue managers.
func (c *Client) DeleteRetained(ctx context.Context, pattern Pattern, local bool) error {
	q := pattern.query()
	q["local"] = local
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/retained", query: q})
}

// DeleteOneRetained deletes the retained publication that [Client.Retained] has returned, here and on the other queue
// managers. It fails if that has been replaced since.
func (c *Client) DeleteOneRetained(ctx context.Context, m Message) error {
	if m.StoredID == "" {
		return fmt.Errorf("%w, or the message is no retained publication: it has no stored id", ErrTooOld)
	}
	q := Pattern{Topic: strings.NewReplacer("*", "%*", "?", "%?", "%", "%%").Replace(m.Topic), ByChar: true}.query()
	q["stored_id"] = m.StoredID
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/retained", query: q})
}

// Watched is what a watch has seen since a cursor.
type Watched struct {
	Messages []Message `json:"messages"`
	// Skipped counts the publications that the watch had no room for.
	Skipped int `json:"skipped"`
	// Interrupted says that the watch had ended and has begun again, so an unknown number of publications are missing.
	Interrupted bool   `json:"interrupted"`
	Cursor      string `json:"cursor"`
}

// Watch returns at once, with the latest publications after the cursor. A blank cursor means from now. Unlike a subscriber, a
// watch may miss publications, and never holds up a publisher. It ends when it has not been read for 90 seconds.
func (c *Client) Watch(ctx context.Context, pattern Pattern, selector, cursor string) (Watched, error) {
	q := pattern.query()
	q["selector"] = selector
	q["cursor"] = cursor
	return call[Watched](ctx, c, request{method: http.MethodPost, path: "/v1/watch", query: q, repeatable: true})
}
