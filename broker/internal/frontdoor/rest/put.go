package rest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	// MaxExpiry is IBM MQ's limit.
	MaxExpiry          = 99_999_999_900 * time.Millisecond
	MaxCorrelationText = 256
	maxDeadLetterText  = 4096
)

// ReadMessageBody reads a request's body that is the body of one message.
func ReadMessageBody(x *web.Exchange) ([]byte, error) {
	limit := x.Session.MaxMessageLength()
	return x.Body(limit, reason.Errorf(reason.MessageTooBigForQMgr,
		"the message is longer than %d bytes: raise MAXMSGL on the queue manager and the queue", limit))
}

// NewBatch adds the request's trace context to the messages of a put.
func NewBatch(x *web.Exchange, to route.Address, messages []*message.Message) qmgr.Batch {
	header := x.Request.Header
	trace := message.TraceContext(header.Get(message.TraceParent), strings.Join(header.Values(message.TraceState), ","))
	return qmgr.Batch{To: to, Messages: messages, Trace: trace}
}

// NewMessage builds and checks the message that a request describes.
func NewMessage(d client.Descriptor, body message.Body) (*message.Message, error) {
	if d.Transmission != nil {
		return nil, reason.Errorf(reason.TransmissionHeaderError,
			`only the queue manager sets "transmission": leave it out, and name the destination with ?qmgr=`)
	}
	if d.BodyLength != nil {
		return nil, web.BadRequest(`a message with "body_length" is only a preview: read the whole message, and put that`)
	}
	descriptor, err := toDescriptor(d)
	if err != nil {
		return nil, err
	}
	parts := message.Parts{Body: body, ContentType: d.ContentType, CorrelationText: d.CorrelationText}
	for _, name := range slices.Sorted(maps.Keys(d.Properties)) {
		property, err := message.ParseProperty(name, d.Properties[name].Type, d.Properties[name].Value)
		if err != nil {
			return nil, err
		}
		parts.Properties = append(parts.Properties, property)
	}
	content, err := parts.Encode()
	if err != nil {
		return nil, err
	}
	if descriptor.Format == "" && content.Body().Kind == message.BodyText {
		descriptor.Format = message.FormatString
	}
	m := &message.Message{Descriptor: descriptor, Content: content}
	if h := d.DeadLetter; h != nil {
		m.DeadLetter = &message.DeadLetter{
			Reason: reason.Code(h.Reason), Cause: h.Cause, Queue: h.Queue, QMgr: h.QMgr, PutApplName: h.PutApplName, PutTime: h.PutTime,
		}
		if len(h.Cause)+len(h.Queue)+len(h.QMgr)+len(h.PutApplName) > maxDeadLetterText {
			return nil, reason.Errorf(reason.DescriptorError, `"dead_letter" holds more than %d bytes of text: shorten it`, maxDeadLetterText)
		}
	}
	return m, m.Check()
}

var persistences = map[client.Persistence]message.Persistence{
	client.Persistent:         message.Persistent,
	client.NonPersistent:      message.NotPersistent,
	client.PersistenceAsQueue: message.PersistenceAsQueue,
}

func toDescriptor(d client.Descriptor) (message.Descriptor, error) {
	persistence, known := persistences[cmp.Or(d.Persistence, client.Persistent)]
	if !known {
		return message.Descriptor{}, reason.Errorf(reason.DescriptorError,
			"the persistence is persistent, non_persistent or as_queue, not %s", object.Quote(string(d.Persistence)))
	}
	priority := message.PriorityAsQueue
	if d.Priority != nil {
		if *d.Priority < 0 || *d.Priority > int(message.MaxPriority) {
			return message.Descriptor{}, reason.Errorf(reason.PriorityError, "priority %d is not between 0 and %d", *d.Priority, message.MaxPriority)
		}
		priority = message.Priority(*d.Priority)
	}
	correlationID, err := CorrelationIDOf(d)
	if err != nil {
		return message.Descriptor{}, err
	}
	return message.Descriptor{
		Type: message.Type(d.Type), Report: message.Report(d.Report), Feedback: d.Feedback,
		Expires: d.ExpiresAt, DeliverAt: d.DeliverAt,
		Encoding: d.Encoding, CCSID: d.CCSID, Format: d.Format,
		Priority: priority, Persistence: persistence,
		MessageID:     message.ID(d.MessageID),
		CorrelationID: correlationID,
		ReplyToQueue:  d.ReplyToQueue, ReplyToQMgr: d.ReplyToQMgr,
		UserID: d.UserID, AccountingToken: d.AccountingToken, ApplIdentityData: d.ApplIdentityData,
		PutApplType: d.PutApplType, PutApplName: d.PutApplName, PutTime: d.PutTime, ApplOriginData: d.ApplOriginData,
		GroupID: message.ID(d.GroupID), SequenceNumber: d.SequenceNumber, Offset: d.Offset,
		Flags: message.Flags(d.Flags), OriginalLength: d.OriginalLength,
	}, nil
}

// CorrelationIDOf refuses an id and a text that disagree, since a get by the one would miss a message that shows the other.
func CorrelationIDOf(d client.Descriptor) (message.ID, error) {
	given, derived := message.ID(d.CorrelationID), message.IDOfText([]byte(d.CorrelationText))
	switch {
	case len(d.CorrelationText) > MaxCorrelationText:
		return given, reason.Errorf(reason.DescriptorError,
			"the correlation text has %d bytes: shorten it to %d", len(d.CorrelationText), MaxCorrelationText)
	case !given.IsZero() && !derived.IsZero() && given != derived:
		return given, reason.Errorf(reason.DescriptorError, "the correlation text stands for the id %s, not %s: leave one out", derived, given)
	}
	return cmp.Or(given, derived), nil
}
