package amqpmap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	applTypeAMQP = 37 // IBM's MQAT_AMQP.
	ccsidUTF8    = 1208
	// maxTime, the end of the year 9999 in milliseconds, bounds a sender's times and delays.
	maxTime = 253_402_300_799_999
)

// Origin describes the connection that messages come from.
type Origin struct {
	QMgr              *qmgr.Manager
	User, Application string
	// UseMessageUserID lets a message's own user-id replace User, so that the caller can check the authority to use it.
	UseMessageUserID bool
	// JMS says that the client is a JMS library.
	JMS bool
}

// Envelope is what a payload says about how it was sent. It is not stored, and its fields share the payload's memory.
type Envelope struct {
	To    []byte // The `to` field of the properties.
	Key   []byte // The idempotency key.
	Bare  []byte // AMQP's bare message, as it was sent: everything from the properties on.
	HasID bool   // The sender gave it a message id.
	// RepliesHere says that the sender named only a reply-to queue, and that this queue manager's name was added.
	RepliesHere bool
}

// Inbound validates payload and overwrites *m. The content shares payload's memory unless it had to be rewritten. A malformed
// message gives a reason.FormatError that wraps the codec's *amqpcodec.Error. Any other error is about a well-formed message
// that asks for something impossible.
func (o *Origin) Inbound(ctx context.Context, payload []byte, m *message.Message) (sent Envelope, err error) {
	sections, err := amqpcodec.ParseMessage(payload)
	if err != nil {
		return sent, malformedError{err}
	}
	*m = message.Message{Content: payload[sections.HopLen():], Verbatim: true}
	m.Type = message.TypeDatagram
	m.UserID, m.PutApplType, m.PutApplName = o.User, applTypeAMQP, o.Application
	if len(m.PutApplName) > message.MaxApplNameLength {
		m.PutApplName = strings.ToValidUTF8(m.PutApplName[:message.MaxApplNameLength], "")
	}

	var properties amqpcodec.Properties
	var annotated annotations
	if sections.Properties != nil {
		_ = properties.Decode(sections.Properties) // ParseMessage has checked it.
		readProperties(&properties, &m.Descriptor)
		if o.UseMessageUserID && len(properties.UserID) > 0 && string(properties.UserID) != o.User {
			m.UserID = string(properties.UserID)
		}
	}
	o.readHeader(&sections, &m.Descriptor)
	sent = Envelope{To: properties.To, Bare: m.Content[len(sections.MessageAnnotations):], HasID: !properties.MessageID.IsNull()}
	if sent.Key, err = extractIdempotencyKey(&sections, m); err != nil {
		return sent, err
	}
	// Every JMS message has annotations, and a search of their bytes is much quicker than decoding them.
	if len(properties.ReplyTo) > 0 || bytes.Contains(sections.MessageAnnotations, []byte(keyDelivery)) {
		annotated.read(sections.MessageAnnotations)
		if m.DeliverAt, err = annotated.deliverAt(); err != nil {
			return sent, err
		}
	}
	if message.IsText(sections.Body, properties.ContentType) {
		m.Format, m.CCSID = message.FormatString, ccsidUTF8
	}
	if len(properties.ReplyTo) > 0 && !annotated.repliesToTopic() {
		rewritten, err := o.readReplyTo(ctx, string(properties.ReplyTo), m)
		if err != nil {
			return sent, err
		}
		sent.RepliesHere = rewritten && m.ReplyToQMgr == o.QMgr.Name()
	}
	if o.JMS && o.UseMessageUserID && sections.ApplicationProperties != nil {
		// A JMS library clears user-id in a message that it forwards, but leaves an earlier sender's JMSXUserID property.
		m.Content = m.Content.WithoutSenderProperties()
	}
	return sent, readIBMProperties(sections.ApplicationProperties, &m.Descriptor)
}

// readHeader must come after readProperties: a ttl overrides an absolute time, since it does not need clocks to agree.
func (o *Origin) readHeader(sections *amqpcodec.Sections, d *message.Descriptor) {
	var header amqpcodec.Header
	_ = header.Decode(sections.Header) // ParseMessage has checked it.
	// A JMS message always has a delivery mode and a priority, though its library leaves AMQP's defaults off the wire.
	isJMS := o.JMS || bytes.Contains(sections.MessageAnnotations, []byte(keyJMSType))
	if header.Durable {
		d.Persistence = message.Persistent
	} else if header.NotDurable || isJMS {
		d.Persistence = message.NotPersistent
	}
	d.Priority = message.PriorityAsQueueOrNormal
	if header.Priority.Set || isJMS {
		d.Priority = message.Priority(min(header.Priority.Or(amqpcodec.DefaultPriority), uint8(message.MaxPriority)))
	}
	if ttl := header.TTL.Value; ttl > 0 {
		d.Expires = timeOf(time.Now().UnixMilli() + int64(ttl))
	}
}

func readProperties(p *amqpcodec.Properties, d *message.Descriptor) {
	d.MessageID, d.CorrelationID = message.IDOf(p.MessageID), message.IDOf(p.CorrelationID)
	d.Expires, d.PutTime = timeOf(int64(p.AbsoluteExpiryTime.Value)), timeOf(int64(p.CreationTime.Value))
	d.SequenceNumber = int32(p.GroupSequence.Value)
	if len(p.GroupID) > 0 {
		d.GroupID, d.Flags = message.IDOfText(p.GroupID), message.FlagInGroup
	}
}

// timeOf treats zero as no time, as JMS does.
func timeOf(milliseconds int64) time.Time {
	if milliseconds <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(min(milliseconds, maxTime))
}

// malformedError is both a refusal with a reason code and the codec's error.
type malformedError struct{ codec error }

func (e malformedError) refusal() error {
	return &reason.Error{Code: reason.FormatError, Cause: fmt.Sprintf("the message is not valid AMQP 1.0: %v", e.codec)}
}

func (e malformedError) Error() string { return e.refusal().Error() }

func (e malformedError) Unwrap() []error { return []error{e.refusal(), e.codec} }

// readReplyTo makes m a request, and adds the queue manager to its reply-to address if a responder will need that.
func (o *Origin) readReplyTo(ctx context.Context, text string, m *message.Message) (rewrite bool, err error) {
	reply, err := ParseAddress(text)
	if err != nil {
		return false, nil // A reply-to that names no queue is left to the applications, unchanged.
	}
	if reply.QMgr == "" {
		reply, rewrite = o.locateReplyQueue(ctx, reply.Queue)
	}
	m.Type, m.ReplyToQueue, m.ReplyToQMgr = message.TypeRequest, reply.Queue, reply.QMgr
	if !rewrite {
		return false, nil
	}
	value := amqpcodec.AppendString(make([]byte, 0, 128), formatLike(text, reply))
	const growth = 8 // The list's header may need this many more bytes.
	content := make([]byte, 0, len(m.Content)+len(value)+growth)
	if m.Content, err = amqpcodec.AppendWithField(content, m.Content, amqpcodec.FieldReplyTo, amqpcodec.ValueOf(value)); err != nil {
		return false, malformedError{err}
	}
	return true, nil
}

// locateReplyQueue finds the queue manager of a reply-to queue, and reports whether replies must go to that one. They need not
// if the queue is, or may be, a cluster queue that only other members host.
func (o *Origin) locateReplyQueue(ctx context.Context, queue string) (reply route.Address, fixed bool) {
	if _, here := o.QMgr.Catalog.Definition(object.Queues, queue); here {
		return o.QMgr.Catalog.ReplyAddress(queue), true
	}
	// With a context that has ended, Resolve answers from the cluster's cache, and looks a miss up for the next time.
	ended, cancel := context.WithCancel(ctx)
	cancel()
	reply = route.Address{Queue: queue}
	found, err := o.QMgr.Resolve(ended, route.Request{Address: reply, DryRun: true})
	if errors.Is(err, reason.UnknownObjectName) {
		return o.QMgr.Catalog.ReplyAddress(queue), true
	}
	if err == nil && found.Onward != nil {
		reply.QMgr = found.Onward.QMgr // A responder may read the descriptor, where the name must not be blank.
	}
	return reply, false
}
