package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	// A JSON put may have batchAllowance bytes and twice the queue manager's MAXMSGL, which covers base64.
	batchAllowance = 16 << 20
	// maxExpiry is IBM MQ's.
	maxExpiry = 99_999_999_900 * time.Millisecond
)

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
		return nil, badRequest(`a batch has no field but "messages": move the others into each message`)
	case len(given) > client.MaxBatch:
		return nil, refuse(http.StatusRequestEntityTooLarge, "a batch holds at most %d messages: split it", client.MaxBatch)
	case len(given) == 0 || slices.Contains(given, nil):
		return nil, badRequest(`"messages" must list one message or more, and no null`)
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

func (s *Server) maxMessageLength() int {
	return object.MaxMsgLength.Of(s.config.QMgr.QMgrDefinition())
}

func (s *Server) putJSON(x *exchange) error {
	limit := batchAllowance + 2*s.maxMessageLength()
	data, err := x.body(limit, reason.Errorf(reason.MessageTooBigForQMgr,
		"the request is longer than %d bytes: send fewer messages at once, or raise MAXMSGL on the queue manager and the queue", limit))
	if err != nil {
		return err
	}
	var body putBody
	if err := decodeStrictly(data, &body); err != nil {
		return err
	}
	messages, err := body.messages()
	if err != nil {
		return err
	}
	return s.put(x, messages)
}

// rawBody reads a body that is one message's.
func (s *Server) rawBody(x *exchange) ([]byte, error) {
	limit := s.maxMessageLength()
	return x.body(limit, reason.Errorf(reason.MessageTooBigForQMgr,
		"the message is longer than %d bytes: raise MAXMSGL on the queue manager and the queue", limit))
}

func (s *Server) putRaw(x *exchange) error {
	q := x.query
	d := client.Descriptor{
		ContentType:     x.r.Header.Get("Content-Type"),
		Persistence:     client.Persistence(q.text("persistence")),
		CorrelationID:   client.ID(q.id("correlation_id")),
		CorrelationText: q.text("correlation_text"),
		ReplyToQueue:    q.text("reply_to_queue"),
		ReplyToQMgr:     q.text("reply_to_qmgr"),
	}
	if priority := q.number("priority", -1, 0, int(message.MaxPriority)); priority >= 0 {
		d.Priority = &priority
	}
	data, err := s.rawBody(x)
	if err = cmp.Or(q.err, err); err != nil {
		return err
	}
	if d.ContentType == "application/x-www-form-urlencoded" { // What curl says when it was told nothing.
		d.ContentType = ""
	}
	body := message.BinaryBody(data)
	if d.ContentType == "" && utf8.Valid(data) {
		body.Kind = message.BodyText
	}
	m, err := newMessage(d, body)
	if err != nil {
		return err
	}
	return s.put(x, []*message.Message{m})
}

func (s *Server) put(x *exchange, messages []*message.Message) error {
	q := x.query
	to, err := addressOf(x, messages)
	batch, refusal := batchOf(x, to, messages)
	batch.Bind = q.flag("bind")
	expiry := q.duration("expiry", time.Millisecond, maxExpiry)
	if err = cmp.Or(q.err, err, refusal); err != nil {
		return err
	}
	for _, m := range messages {
		s.requests.correlate(m)
		if expiry > 0 && m.Expires.IsZero() {
			m.Expires = time.Now().Add(expiry)
		}
	}

	s.awaitRoom(x.ctx, batch)
	var result client.PutResult
	switch key := x.r.Header.Get("Idempotency-Key"); {
	case key == "" && x.r.Header.Values("Idempotency-Key") != nil:
		err = badRequest("the header Idempotency-Key is empty: give it a value, or leave it out")
	case !inWork(q):
		result.Repeated, err = s.config.QMgr.PutOnce(x.ctx, key, batch)
	case key != "":
		err = badRequest("a put in a unit of work takes no Idempotency-Key: if its answer is lost, back the unit out")
	default:
		err = s.putInWork(x, batch)
	}
	if err != nil {
		return err
	}
	for _, m := range messages {
		result.MessageIDs = append(result.MessageIDs, client.ID(m.MessageID))
	}
	if result.Repeated {
		return x.reply(http.StatusOK, result)
	}
	return x.reply(http.StatusCreated, result)
}

// batchOf gives the messages their user, and the request's trace context.
func batchOf(x *exchange, to route.Address, messages []*message.Message) (qmgr.Batch, error) {
	batch := qmgr.Batch{To: to, Messages: messages, Sender: x.user.User(), Trace: message.TraceContext(x.r.Header.Get(message.TraceParent), strings.Join(x.r.Header.Values(message.TraceState), ","))}
	for _, m := range messages {
		if err := x.user.Stamp(to, m); err != nil {
			return batch, err
		}
	}
	return batch, nil
}

// resolve opens a queue as a put would, and puts nothing.
func (s *Server) resolve(x *exchange) error {
	out, err := s.config.QMgr.OpenOutput(x.ctx, route.Address{Queue: x.r.PathValue("queue"), QMgr: x.query.text("qmgr")})
	if err != nil {
		return err
	}
	out.Close()
	return x.replyEmpty(http.StatusNoContent)
}
