package httpapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

const ccsidUTF8 = 1208

// messageJSON is the JSON form of client.Message. It is a type of its own because the server must refuse unknown
// fields, which the client's decoder must ignore.
type messageJSON struct {
	Text   *string `json:"text,omitempty"`
	Base64 *[]byte `json:"base64,omitempty"`
	client.Descriptor
}

// toMessage builds the message that a put describes.
func (j *messageJSON) toMessage() (*message.Message, error) {
	var body message.Body
	switch {
	case (j.Text == nil) == (j.Base64 == nil):
		return nil, web.BadRequest(`give the body as either "text" or "base64"`)
	case j.Text != nil && j.AMQPBody:
		return nil, web.BadRequest(`give an AMQP body as "base64"`)
	case j.Text != nil:
		body = message.TextBody(*j.Text)
	case j.AMQPBody:
		body = message.Body{Kind: message.BodyOther, Bytes: *j.Base64}
	case j.Format == message.FormatString && cmp.Or(j.CCSID, ccsidUTF8) == ccsidUTF8:
		body = message.Body{Kind: message.BodyText, Bytes: *j.Base64}
	default:
		body = message.BinaryBody(*j.Base64)
	}
	return rest.NewMessage(j.Descriptor, body)
}

func toJSON(m *message.Message) messageJSON {
	j := descriptorToJSON(m)
	j.setBody(m.Content.Body())
	if properties := m.Content.Properties(); len(properties) > 0 {
		j.Properties = make(client.Properties, len(properties))
		for _, p := range properties {
			j.Properties[p.Name] = client.Property{Type: p.Value.TypeName(), Value: p.Value.String()}
		}
	}
	return j
}

func (j *messageJSON) setBody(body message.Body) {
	if body.Kind == message.BodyText {
		j.Text = new(string(body.Bytes))
		return
	}
	if body.Bytes == nil {
		body.Bytes = []byte{}
	}
	j.Base64, j.AMQPBody = &body.Bytes, body.Kind == message.BodyOther
}

// descriptorToJSON leaves out the body and the properties.
func descriptorToJSON(m *message.Message) messageJSON {
	j := messageJSON{Descriptor: client.Descriptor{
		MessageID: client.ID(m.MessageID), MessageIDText: m.Content.MessageIDText(),
		CorrelationID: client.ID(m.CorrelationID), CorrelationText: cmp.Or(m.Content.CorrelationText(), m.FullCorrelationID),
		Format: m.Format, ContentType: m.Content.ContentType(),
		Persistence: client.NonPersistent, Priority: new(int(m.Priority)), Type: int32(m.Type),
		ExpiresAt: jsonTime(m.Expires), DeliverAt: jsonTime(m.DeliverAt),
		ReplyToQueue: m.ReplyToQueue, ReplyToQMgr: m.ReplyToQMgr, BackoutCount: m.BackoutCount, Redelivered: m.Redelivered,
		Report: uint32(m.Report), Feedback: m.Feedback, Encoding: m.Encoding, CCSID: m.CCSID,
		UserID: m.UserID, AccountingToken: m.AccountingToken, ApplIdentityData: m.ApplIdentityData,
		PutApplType: m.PutApplType, PutApplName: m.PutApplName, PutTime: jsonTime(m.PutTime), ApplOriginData: m.ApplOriginData,
		GroupID: client.ID(m.GroupID), SequenceNumber: m.SequenceNumber, Offset: m.Offset,
		Flags: uint32(m.Flags), OriginalLength: m.OriginalLength,
		TypeName: mqtext.Types[m.Type], ReportOptions: mqtext.Report(m.Report),
	}}
	if m.Persistence == message.Persistent {
		j.Persistence = client.Persistent
	}
	j.FeedbackName, j.FeedbackMeaning = mqtext.Feedback(m.Feedback)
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

// jsonTime keeps a time within the years that JSON can write. Otherwise one such message would fail a whole get.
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

// rawHeaders describes a message whose body is the whole body of the answer.
func rawHeaders(m *message.Message) (http.Header, error) {
	header, contentType := http.Header{}, "application/octet-stream"
	if m.Content.Body().Kind == message.BodyText {
		contentType = rest.PlainText
	}
	rest.SetHeader(header, "Content-Type", cmp.Or(m.Content.ContentType(), contentType))
	rest.SetHeader(header, "Ferry-Message-Id", m.MessageID.String())
	if !m.CorrelationID.IsZero() {
		rest.SetHeader(header, "Ferry-Correlation-Id", m.CorrelationID.String())
	}
	if m.Publication != nil {
		rest.SetHeader(header, "Ferry-Topic", m.Publication.Topic)
	}
	rest.SetHeader(header, "Ferry-Reply-To-Queue", m.ReplyToQueue)
	rest.SetHeader(header, "Ferry-Reply-To-Qmgr", m.ReplyToQMgr)
	return header, rest.CompleteHeaders(m, header)
}
