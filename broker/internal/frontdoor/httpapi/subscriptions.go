package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// streamBeat is the longest silence on a stream, by which each side finds that the other has gone.
const streamBeat = 15 * time.Second

func (s *Server) describeSubscription(sub *pubsub.Subscription) client.Subscription {
	count, _ := sub.Messages()
	described := client.Subscription{
		Name: sub.Name(), Topic: sub.Pattern.Text, ByChar: sub.Pattern.ByChar, Selector: object.Selector.Of(sub.Definition),
		Durable: sub.Durable, Shared: sub.Shared, Queue: sub.Destination().Queue, QMgr: sub.Destination().QMgr,
		Consumers: sub.Handles(), Messages: count, ExpiresAt: sub.Expires().UTC(),
	}
	if described.QMgr == "" || described.QMgr == s.config.QMgr.Name() {
		status, _ := s.config.QMgr.QueueStatus(described.Queue)
		described.Depth = status.Depth
	}
	return described
}

func (s *Server) listSubscriptions(x *exchange) error {
	all := []client.Subscription{}
	for _, sub := range s.engine().Subscriptions() {
		if mqsc.Match(cmp.Or(x.query.text("name"), "*"), sub.Name()) {
			all = append(all, s.describeSubscription(sub))
		}
	}
	return x.reply(http.StatusOK, map[string][]client.Subscription{"subscriptions": all})
}

func (s *Server) showSubscription(x *exchange) error {
	sub, err := s.engine().Find(x.r.PathValue("name"))
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, s.describeSubscription(sub))
}

func (s *Server) openSubscription(x *exchange) (*pubsub.Handle, error) {
	q := x.query
	r := pubsub.Request{
		Name: q.text("name"), Selector: q.text("selector"), Expiry: q.duration("expiry", time.Millisecond, maxExpiry),
		Durable: q.flag("durable"), Shared: q.flag("shared"), NewOnly: q.flag("new_only"),
	}
	var err error
	switch {
	case q.err != nil:
		return nil, q.err
	case r.Name != "" && !q.values.Has("topic"):
		return s.engine().Resume(x.ctx, r.Name)
	case r.Name == "" && (r.Durable || r.Shared):
		return nil, badRequest("a durable or shared subscription needs a name")
	}
	if r.Pattern, err = patternOf(x); err != nil {
		return nil, err
	}
	return s.engine().Subscribe(x.ctx, r)
}

// subscribe leases a non-durable subscription. A durable one lasts anyway.
func (s *Server) subscribe(x *exchange) error {
	timeout := cmp.Or(x.query.duration("timeout", minTimeout, maxTimeout), defaultTimeout)
	handle, err := s.openSubscription(x)
	if err != nil {
		return err
	}
	described := s.describeSubscription(handle.Subscription)
	if handle.Durable {
		handle.Close()
		described.Consumers--
	} else if described.Lease, err = s.sessions.add(leaseKind, &session{timeout: timeout, leased: &leased{queue: described.Queue, close: handle.Close}}); err != nil {
		handle.Close()
		return err
	}
	return x.reply(http.StatusOK, described)
}

func (s *Server) setSubscription(x *exchange) error {
	spec := admin.Spec{Type: object.Sub, Name: x.r.PathValue("name")}
	if err := x.decode(&spec.Attributes); err != nil {
		return err
	}
	change, err := s.config.Admin.Ensure(x.ctx, spec)
	if err != nil {
		return err
	}
	described := client.Subscription{Name: spec.Name}
	if sub := s.engine().Subscription(spec.Name); sub != nil {
		described = s.describeSubscription(sub)
	}
	described.Warnings = change.Warnings
	return x.reply(statusOfChange(change), described)
}

func (s *Server) unsubscribe(x *exchange) error {
	if err := s.engine().Delete(x.ctx, x.r.PathValue("name")); err != nil {
		return err
	}
	return x.replyEmpty(http.StatusNoContent)
}

// stream writes a line of JSON for each batch of publications, and ends with one for the error that stops it.
func (s *Server) stream(x *exchange) error {
	want, holdFor := sizeOf(x.query, 100), x.query.duration("hold", minTimeout, maxTimeout)
	handle, err := s.openSubscription(x)
	if err != nil {
		return err
	}
	defer handle.Close()
	if to := handle.Destination(); to.QMgr != "" && to.QMgr != s.config.QMgr.Name() {
		return badRequest("the subscription's publications go to %s: get them there", to)
	}
	t := taking{queue: handle.Destination().Queue, want: want, room: &x.answerRoom}
	if t.input, err = s.config.QMgr.OpenInput(t.queue, qmgr.InputOptions{}); err != nil {
		return err
	}
	defer t.input.Close()
	if handle.Durable { // Nothing leaves a durable subscription unacknowledged.
		holdFor = cmp.Or(holdFor, defaultTimeout)
	}
	x.w.Header().Set("Content-Type", "application/x-ndjson")
	t.want.Wait = streamBeat
	for err = x.writeLine(messagesJSON{Messages: []messageJSON{}}); err == nil; {
		err = s.streamBatch(x, t, holdFor, handle.Shared)
		x.answerRoom.resize(0)
	}
	_ = x.writeLine(map[string]client.Error{"error": describe(x.cause(err))})
	return nil
}

// streamBatch returns once a held batch is acknowledged or released, which keeps the publications in order.
func (s *Server) streamBatch(x *exchange, t taking, holdFor time.Duration, shared bool) (err error) {
	var deliveries []qmgr.Delivery
	line := messagesJSON{Messages: []messageJSON{}}
	if holdFor > 0 {
		deliveries, line.Hold, err = s.sessions.hold(x.ctx, t, holdFor)
	} else {
		deliveries, err = take(x.ctx, s.config.QMgr, t)
	}
	if err != nil {
		return err
	}
	for _, delivery := range deliveries {
		line.Messages = append(line.Messages, toJSON(delivery.Message))
	}
	held, receipt := s.sessions.lookUp(line.Hold), s.expectReceipt(x)
	if held == nil {
		err = x.writeLine(line)
		switch {
		case holdFor > 0 || len(deliveries) == 0:
		// Only a shared subscription outlives the connection, and so has a use for what did not arrive.
		case err == nil && (!shared || receipt.await(false)):
			s.removeSent(holdsOf(deliveries), true)
		default:
			s.releaseLost(holdsOf(deliveries), receipt)
		}
		return err
	}
	_, err = receipt.sendHeld(x.w, held.unit, func() error { return x.writeLine(line) })
	x.answerRoom.resize(0)
	if err == nil {
		select {
		case <-held.undoing.Done():
		case <-x.ctx.Done():
			err = x.ctx.Err()
		}
	}
	// This waits for an end that is under way, and does nothing after one.
	_ = s.sessions.backout(holdKind, line.Hold, ending{lost: s.running.Err() == nil})
	return err
}

func (x *exchange) writeLine(value any) error {
	control := http.NewResponseController(x.w)
	_ = control.SetWriteDeadline(time.Now().Add(transferTime))
	encoder := json.NewEncoder(x.w)
	encoder.SetEscapeHTML(false)
	return cmp.Or(encoder.Encode(value), control.Flush())
}
