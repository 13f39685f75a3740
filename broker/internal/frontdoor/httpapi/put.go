package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// batchAllowance is what a JSON put may have besides twice the queue manager's MAXMSGL, which covers base64.
const batchAllowance = 16 << 20

// putHandlers serve puts to queues, and publications.
type putHandlers struct{ idTexts *rest.IDTexts }

// producers admits those who may put to the request's address. The session checks that too, but only after the body is read.
func producers(x *web.Exchange) error {
	to := addressOf(x)
	if to.Queue == "" && to.Topic == "" {
		return checkTopic(x.Query)
	}
	return x.Principal().CheckAddress(to)
}

// addressOf returns where a put goes: to the queue in its path, or to the topic in its query.
func addressOf(x *web.Exchange) route.Address {
	return route.Address{Queue: x.Path("queue"), QMgr: x.Query.Text("qmgr"), Topic: x.Query.Text("topic")}
}

// putBody is one message, or a batch.
type putBody struct {
	messageJSON
	// The decoder skips what does not fit an array, so a body of millions of messages costs no memory.
	Messages *[client.MaxBatch + 1]*messageJSON `json:"messages"`
}

func (b *putBody) messages() ([]*message.Message, error) {
	if b.Messages == nil {
		m, err := b.toMessage()
		return []*message.Message{m}, err
	}
	given := b.Messages[:]
	for len(given) > 0 && given[len(given)-1] == nil {
		given = given[:len(given)-1]
	}
	switch {
	case !reflect.ValueOf(b.messageJSON).IsZero():
		return nil, web.BadRequest(`a batch has no field but "messages": move the others into each message`)
	case len(given) > client.MaxBatch:
		return nil, web.Refuse(http.StatusRequestEntityTooLarge, "a batch holds at most %d messages: split it", client.MaxBatch)
	case len(given) == 0 || slices.Contains(given, nil):
		return nil, web.BadRequest(`"messages" must list one message or more, and no null`)
	}
	messages := make([]*message.Message, len(given))
	for i, j := range given {
		var err error
		if messages[i], err = j.toMessage(); err != nil && len(given) > 1 {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		} else if err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// readPutBody reads the body of a JSON put, on a queue manager with that MAXMSGL.
func readPutBody(x *web.Exchange, maxMessageLength int) ([]byte, error) {
	limit := batchAllowance + 2*maxMessageLength
	return x.Body(limit, reason.Errorf(reason.MessageTooBigForQMgr,
		"the request is longer than %d bytes: send fewer messages at once, or raise MAXMSGL on the queue manager and the queue", limit))
}

func (h putHandlers) putJSON(x *web.Exchange) error {
	data, err := readPutBody(x, x.Session.MaxMessageLength())
	if err != nil {
		return err
	}
	var body putBody
	if err := web.DecodeJSON(data, &body); err != nil {
		return err
	}
	messages, err := body.messages()
	if err != nil {
		return err
	}
	return h.put(x, messages)
}

// putRaw takes the request's body as the body of one message, and its descriptor from the query.
func (h putHandlers) putRaw(x *web.Exchange) error {
	q := x.Query
	d := client.Descriptor{
		ContentType:     x.Request.Header.Get("Content-Type"),
		Persistence:     client.Persistence(q.Text("persistence")),
		CorrelationID:   client.ID(q.ID("correlation_id")),
		CorrelationText: q.Text("correlation_text"),
		ReplyToQueue:    q.Text("reply_to_queue"),
		ReplyToQMgr:     q.Text("reply_to_qmgr"),
	}
	if priority := q.Number("priority", -1, 0, int(message.MaxPriority)); priority >= 0 {
		d.Priority = &priority
	}
	data, err := rest.ReadMessageBody(x)
	if err = cmp.Or(q.Err, err); err != nil {
		return err
	}
	if d.ContentType == "application/x-www-form-urlencoded" { // This is curl's default, not the sender's choice.
		d.ContentType = ""
	}
	body := message.BinaryBody(data)
	if d.ContentType == "" && utf8.Valid(data) {
		body.Kind = message.BodyText
	}
	m, err := rest.NewMessage(d, body)
	if err != nil {
		return err
	}
	return h.put(x, []*message.Message{m})
}

func (h putHandlers) put(x *web.Exchange, messages []*message.Message) error {
	batch, err := h.readBatch(x, messages)
	if err != nil {
		return err
	}
	var result client.PutResult
	unit, err := unitOf(x.Query)
	switch key := x.Request.Header.Get("Idempotency-Key"); {
	case key == "" && x.Request.Header.Values("Idempotency-Key") != nil:
		err = web.BadRequest("the header Idempotency-Key is empty: give it a value, or leave it out")
	case x.WasRelayed && !unit.IsZero():
		err = web.BadRequest("a put in a unit of work is not relayed: give qmgr instead, or send it to the queue manager's own HTTP address")
	case unit.IsZero():
		result.Repeated, err = x.Session.PutBatch(batch, key)
	case key != "":
		err = web.BadRequest("a put in a unit of work takes no Idempotency-Key: if its answer is lost, back the unit out")
	case err == nil:
		err = x.Session.PutBatchIn(unit, batch)
	}
	if err != nil {
		return err
	}
	for _, m := range messages {
		result.MessageIDs = append(result.MessageIDs, client.ID(m.MessageID))
	}
	if result.Repeated {
		return x.ReplyOK(result)
	}
	return x.Reply(http.StatusCreated, result)
}

// readBatch applies the query's options to the messages.
func (h putHandlers) readBatch(x *web.Exchange, messages []*message.Message) (batch qmgr.Batch, err error) {
	q := x.Query
	batch = rest.NewBatch(x, addressOf(x), messages)
	var publication *message.Publication
	if batch.To.Queue == "" {
		publication = &message.Publication{Retain: q.Flag("retain"), Local: q.Flag("local")}
		err = checkTopic(q)
	}
	batch.Bind = q.Flag("bind")
	expiry, delay := q.Duration("expiry", time.Millisecond, rest.MaxExpiry), q.Duration("delay", time.Millisecond, rest.MaxExpiry)
	for _, m := range messages {
		m.Publication = publication
		h.idTexts.Correlate(m)
		if expiry > 0 && m.Expires.IsZero() {
			m.Expires = time.Now().Add(expiry)
		}
		if delay > 0 && m.DeliverAt.IsZero() {
			m.DeliverAt = time.Now().Add(delay)
		}
	}
	return batch, cmp.Or(q.Err, err)
}

func resolve(x *web.Exchange) error { return x.ReplyDone(x.Session.Resolve(addressOf(x))) }
