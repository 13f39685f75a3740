package httpapi

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqwords"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const ccsidUTF8 = 1208

// messageJSON is client.Message's wire form. That type's own decoder must let unknown fields pass; this one must not.
type messageJSON struct {
	Text   *string `json:"text,omitempty"`
	Base64 *[]byte `json:"base64,omitempty"`
	client.Descriptor
}

func (j *messageJSON) toMessage() (*message.Message, error) {
	var body message.Body
	switch {
	case (j.Text == nil) == (j.Base64 == nil):
		return nil, badRequest(`give the body as either "text" or "base64"`)
	case j.Text != nil && j.AMQPBody:
		return nil, badRequest(`give an AMQP body as "base64"`)
	case j.Text != nil:
		body = message.TextBody(*j.Text)
	case j.AMQPBody:
		body = message.Body{Kind: message.BodyOther, Bytes: *j.Base64}
	case j.Format == message.FormatString && cmp.Or(j.CCSID, ccsidUTF8) == ccsidUTF8:
		body = message.Body{Kind: message.BodyText, Bytes: *j.Base64}
	default:
		body = message.BinaryBody(*j.Base64)
	}
	return newMessage(j.Descriptor, body)
}

func newMessage(d client.Descriptor, body message.Body) (*message.Message, error) {
	if d.Transmission != nil {
		return nil, reason.Errorf(reason.TransmissionHeaderError,
			`only the queue manager sets "transmission": leave it out, and name the destination with ?qmgr=`)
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
		if len(h.Cause)+len(h.Queue)+len(h.QMgr)+len(h.PutApplName) > maxHeaderText {
			return nil, reason.Errorf(reason.DescriptorError, `"dead_letter" holds more than %d bytes of text: shorten it`, maxHeaderText)
		}
	}
	return m, m.Check()
}

const (
	maxHeaderText      = 4096
	maxCorrelationText = 256
)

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
	correlationID, err := correlationIDOf(d)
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

// correlationIDOf refuses two forms that disagree, since a get by the one would miss what shows the other.
func correlationIDOf(d client.Descriptor) (message.ID, error) {
	given, derived := message.ID(d.CorrelationID), message.IDOfText([]byte(d.CorrelationText))
	switch {
	case len(d.CorrelationText) > maxCorrelationText:
		return given, reason.Errorf(reason.DescriptorError,
			"the correlation text has %d bytes: shorten it to %d", len(d.CorrelationText), maxCorrelationText)
	case !given.IsZero() && !derived.IsZero() && given != derived:
		return given, reason.Errorf(reason.DescriptorError, "the correlation text stands for the id %s, not %s: leave one out", derived, given)
	}
	return cmp.Or(given, derived), nil
}

func toJSON(m *message.Message) messageJSON {
	j := messageJSON{Descriptor: client.Descriptor{
		MessageID: client.ID(m.MessageID), MessageIDText: m.Content.MessageIDText(),
		CorrelationID: client.ID(m.CorrelationID), CorrelationText: cmp.Or(m.Content.CorrelationText(), m.Answers),
		Format: m.Format, ContentType: m.Content.ContentType(),
		Persistence: persistenceOf(m), Priority: new(int(m.Priority)), Type: int32(m.Type),
		ExpiresAt: jsonTime(m.Expires), DeliverAt: jsonTime(m.DeliverAt),
		ReplyToQueue: m.ReplyToQueue, ReplyToQMgr: m.ReplyToQMgr, BackoutCount: m.BackoutCount, Redelivered: m.Redelivered,
		Report: uint32(m.Report), Feedback: m.Feedback, Encoding: m.Encoding, CCSID: m.CCSID,
		UserID: m.UserID, AccountingToken: m.AccountingToken, ApplIdentityData: m.ApplIdentityData,
		PutApplType: m.PutApplType, PutApplName: m.PutApplName, PutTime: jsonTime(m.PutTime), ApplOriginData: m.ApplOriginData,
		GroupID: client.ID(m.GroupID), SequenceNumber: m.SequenceNumber, Offset: m.Offset,
		Flags: uint32(m.Flags), OriginalLength: m.OriginalLength,
		TypeName: mqwords.Types[m.Type], ReportOptions: mqwords.Report(m.Report),
	}}
	j.FeedbackName, j.FeedbackMeaning = mqwords.Feedback(m.Feedback)
	if body := m.Content.Body(); body.Kind == message.BodyText {
		j.Text = new(string(body.Bytes))
	} else {
		if body.Bytes == nil {
			body.Bytes = []byte{}
		}
		j.Base64, j.AMQPBody = &body.Bytes, body.Kind == message.BodyOther
	}
	if properties := m.Content.Properties(); len(properties) > 0 {
		j.Properties = make(client.Properties, len(properties))
		for _, p := range properties {
			j.Properties[p.Name] = client.Property{Type: p.Value.TypeName(), Value: p.Value.String()}
		}
	}
	if p := m.Publication; p != nil {
		j.Topic, j.Retained = p.Topic, p.Retained
	}
	if h := m.Transmission; h != nil {
		j.Transmission = &client.Transmission{Queue: h.Queue, QMgr: h.QMgr, Unbound: h.Unbound, Hops: h.Hops}
	}
	if h := m.DeadLetter; h != nil {
		j.DeadLetter = &client.DeadLetter{
			Reason: int(h.Reason), ReasonName: h.Reason.Name(), Meaning: h.Reason.Meaning(), Cause: h.Cause,
			Queue: h.Queue, QMgr: h.QMgr, PutApplName: h.PutApplName, PutTime: jsonTime(h.PutTime),
		}
	}
	return j
}

func persistenceOf(m *message.Message) client.Persistence {
	if m.Persistence == message.Persistent {
		return client.Persistent
	}
	return client.NonPersistent
}

// jsonTime keeps a time within the years that JSON can write: one that failed to encode would fail its whole get.
func jsonTime(t time.Time) time.Time {
	t = t.UTC()
	switch {
	case t.Year() > 9999:
		return time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
	case t.Year() < 1:
		return time.Time{}
	}
	return t
}
