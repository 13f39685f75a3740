package httpapi

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// subscriptionHandlers make, show and delete subscriptions, and list their topics.
type subscriptionHandlers struct{ *Config }

func (h subscriptionHandlers) describe(sub *pubsub.Subscription) client.Subscription {
	count, _ := sub.Messages()
	described := client.Subscription{
		Name: sub.Name(), Topic: sub.Pattern.Text, ByChar: sub.Pattern.ByChar, Selector: object.Selector.Of(sub.Definition),
		Durable: sub.Durable, Shared: sub.Shared, Queue: sub.Destination().Queue, QMgr: sub.Destination().QMgr,
		Consumers: sub.Handles(), Messages: count, ExpiresAt: sub.Expires().UTC(),
	}
	if described.QMgr == "" || described.QMgr == h.QMgr.Name() {
		status, _ := h.QMgr.QueueStatus(described.Queue)
		described.Depth = status.Depth
	}
	return described
}

func (h subscriptionHandlers) list(x *web.Exchange) error {
	all := []client.Subscription{}
	for _, sub := range h.Topics.Engine.Index.All() {
		if mqsc.Match(cmp.Or(x.Query.Text("name"), "*"), sub.Name()) {
			all = append(all, h.describe(sub))
		}
	}
	return x.ReplyOK(map[string][]client.Subscription{"subscriptions": all})
}

func (h subscriptionHandlers) show(x *web.Exchange) error {
	sub, err := h.Topics.Engine.Index.Find(x.Path("name"))
	if err != nil {
		return err
	}
	return x.ReplyOK(h.describe(sub))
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
	described := h.describe(sub.Subscription)
	if sub.Durable {
		sub.Close()
		described.Consumers--
	} else if described.Lease, err = sub.Lease(timeout); err != nil {
		return err
	}
	return x.ReplyOK(described)
}

func (h subscriptionHandlers) set(x *web.Exchange) error {
	name := x.Path("name")
	change, err := h.ensureObject(x, object.Sub, name)
	if err != nil {
		return err
	}
	described := client.Subscription{Name: name}
	if sub := h.Topics.Engine.Index.ByName(name); sub != nil {
		described = h.describe(sub)
	}
	described.Warnings = change.Warnings
	return x.Reply(statusOfChange(change), described)
}

func unsubscribe(x *web.Exchange) error { return x.ReplyDone(x.Session.Unsubscribe(x.Path("name"))) }
