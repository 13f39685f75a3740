package httpapi

import (
	"errors"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// subscriptionHandlers make subscriptions for applications, and list their topics.
type subscriptionHandlers struct{ *Config }

// describeSubscription names the queues behind the subscription's own only to a caller who may run DISPLAY SBSTATUS.
func describeSubscription(x *web.Exchange, sub *pubsub.Subscription, d pubsub.Delivery) client.Subscription {
	count, last := sub.Messages()
	described := client.Subscription{
		Name: sub.Name(), Topic: sub.Pattern.Text, ByChar: sub.Pattern.ByChar, Selector: object.Selector.Of(sub.Definition),
		Durable: sub.Durable, Shared: sub.Shared, Queue: sub.Destination().Queue, QMgr: sub.Destination().QMgr,
		Depth: d.Status.Depth, Consumers: d.Consumers, Messages: count, ExpiresAt: sub.Expires().UTC(),
		ID: strings.ToUpper(sub.ID().String()), Type: "ADMIN", Created: sub.Created.UTC(), LastMessage: last.UTC(),
	}
	if sub.API {
		described.Type = "API"
	}
	if !d.IsHere() {
		described.Depth = d.InTransit + d.HeldBack
	}
	if p := x.Principal(); sub.Managed() || p.CanDisplayAll() || p.Has(auth.Display, auth.QMgr, "") {
		described.Delivery = &client.SubscriptionDelivery{
			Type: string(d.Type), Queue: d.To.Queue, QMgr: d.To.QMgr, TransmissionQueue: d.TransmissionQueue, InTransit: d.InTransit, HeldBack: d.HeldBack,
		}
		if d.Problem != nil {
			described.Delivery.Problem = d.Problem.Error()
		}
	}
	return described
}

// openSubscription resumes a subscription if the query gives only its name, and otherwise subscribes to the topic.
func openSubscription(x *web.Exchange) (*session.Subscription, error) {
	q := x.Query
	r := pubsub.Request{
		Name: q.Text("name"), Selector: q.Text("selector"), Expiry: q.Duration("expiry", time.Millisecond, rest.MaxExpiry),
		Durable: q.Flag("durable"), Shared: q.Flag("shared"), NewOnly: q.Flag("new_only"),
	}
	var err error
	switch {
	case q.Err != nil:
		return nil, q.Err
	case r.Name != "" && !q.Has("topic"):
		return x.Session.Resume(r.Name)
	case r.Name == "" && (r.Durable || r.Shared):
		return nil, web.BadRequest("a durable or shared subscription needs a name")
	}
	if r.Pattern, err = patternOf(q); err != nil {
		return nil, err
	}
	return x.Session.Subscribe(r)
}

// subscribe leases a non-durable subscription. A durable one lasts without a lease.
func (h subscriptionHandlers) subscribe(x *web.Exchange) error {
	timeout := timeoutOf(x.Query)
	sub, err := openSubscription(x)
	if err != nil {
		return err
	}
	var lease string
	if sub.Durable {
		sub.Close()
	} else if lease, err = sub.Lease(timeout); err != nil {
		return err
	}
	described := describeSubscription(x, sub.Subscription, h.Topics.Engine.Survey(x.Context())(sub.Subscription))
	described.Lease = lease
	return x.ReplyOK(described)
}

// subscriptionView has the subscriptions, durable or not. Their SYSTEM default object can be read and changed, and is not listed.
type subscriptionView struct {
	defined
	deliveryOf func(*pubsub.Subscription) pubsub.Delivery
	search     *topicSearch
	matches    map[string]string // By name, why the search has found each.
}

func viewSubscriptions(d defined) (view, error) {
	search, err := topicSearchOf(d.x.Query, d.Topics.Engine.Tree)
	return subscriptionView{d, d.Topics.Engine.Survey(d.x.Context()), search, map[string]string{}}, err
}

func (v subscriptionView) all() (defs []object.Definition) {
	var reached map[*pubsub.Subscription]bool
	if v.search != nil && v.search.topic != "" {
		reached = v.Topics.Engine.Reached(v.search.topic)
	}
	for _, sub := range v.Topics.Engine.Index.All() {
		if v.search != nil {
			v.matches[sub.Name()] = v.search.match(sub.Name(), sub.Pattern, reached[sub])
		}
		if v.search == nil || v.matches[sub.Name()] != "" {
			defs = append(defs, sub.Definition)
		}
	}
	return defs
}

func (v subscriptionView) find(name string) (object.Definition, error) {
	sub, err := v.Topics.Engine.Index.Find(name)
	if err == nil {
		return sub.Definition, nil
	}
	if def, _ := v.defined.find(name); def.IsTemplate() {
		return def, nil
	}
	return object.Definition{}, err
}

func (v subscriptionView) describe(def object.Definition) listing.Row {
	if sub := v.Topics.Engine.Index.ByName(def.Name()); sub != nil {
		described := describeSubscription(v.x, sub, v.deliveryOf(sub))
		described.Match = v.matches[def.Name()]
		return rowOf(def, &described)
	}
	return rowOf(def, &client.Subscription{Name: def.Name()})
}

// prepare refuses a change to a field that only follows from the attributes, since that change would be lost.
func (v subscriptionView) prepare(doc document, _ *admin.Update) error {
	sub := v.Topics.Engine.Index.ByName(doc.Name)
	if sub == nil || sub.Authorize(v.x.Context(), auth.Control) != nil {
		return nil
	}
	for _, f := range []struct{ field, current, attribute string }{
		{"topic", sub.Pattern.Text, "topic_string"}, {"selector", object.Selector.Of(sub.Definition), "selector"},
		{"queue", sub.Destination().Queue, "destination"}, {"qmgr", sub.Destination().QMgr, "destination_queue_manager"},
	} {
		if given := doc.text(f.field); given != "" && given != f.current && given != strings.Join(doc.attributes[f.attribute], "") {
			return web.BadRequest("a subscription's %s follows from its attributes: change %s in those", f.field, f.attribute)
		}
	}
	return nil
}

// whyNotDeleted gives the reasons that an application gets when it unsubscribes.
func (v subscriptionView) whyNotDeleted(name string, err error) error {
	if !errors.Is(err, reason.UnknownObjectName) {
		return err
	}
	if _, err := v.Topics.Engine.Index.Find(name); err != nil {
		return err
	}
	return reason.Errorf(reason.SubscriptionInUse, "the subscription %s is not durable, and ends with its consumer: close that", object.Quote(name))
}
