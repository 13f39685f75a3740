package amqpmap

import (
	"bytes"
	"math"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	keyDelivery        = "x-opt-delivery-" // A prefix.
	keyDeliveryTime    = keyDelivery + "time"
	keyDeliveryDelay   = keyDelivery + "delay"
	keyTopic           = "x-opt-topic"
	keyRetained        = "x-opt-retained"
	keyDestinationType = "x-opt-jms-dest"
	keyJMSType         = "x-opt-jms-msg-type"
	keyIdempotency     = "x-opt-idempotency-key"
	keyReplyType       = "x-opt-jms-reply-to"
	keyLegacyReplyType = "x-opt-reply-type"
	keyDeadLetter      = "x-opt-dead-letter-" // A prefix.
)

// The values of keyReplyType and keyDestinationType.
const (
	jmsQueue          = 0
	jmsTopic          = 1
	jmsTemporaryTopic = 3
)

// annotations holds the message annotations that mean something to Ferry.
type annotations struct {
	deliveryTime, deliveryDelay, replyType amqpcodec.Value
}

func (a *annotations) read(section amqpcodec.Section) {
	for key, value := range section.Value().Pairs() {
		switch name, _ := key.Text(); string(name) {
		case keyDeliveryTime:
			a.deliveryTime = value
		case keyDeliveryDelay:
			a.deliveryDelay = value
		case keyReplyType:
			a.replyType = value
		case keyLegacyReplyType:
			if a.replyType.IsNull() {
				a.replyType = value
			}
		}
	}
}

func (a *annotations) repliesToTopic() bool {
	if legacy, ok := a.replyType.Text(); ok {
		return bytes.Contains(legacy, []byte("topic"))
	}
	kind, _ := integer(a.replyType)
	return kind == jmsTopic || kind == jmsTemporaryTopic
}

// deliverAt returns the delivery time. It refuses a value that it cannot read, since the message would come early.
func (a *annotations) deliverAt() (time.Time, error) {
	key, value := keyDeliveryTime, a.deliveryTime
	if value.IsNull() {
		key, value = keyDeliveryDelay, a.deliveryDelay
	}
	if value.IsNull() {
		return time.Time{}, nil
	}
	n, ok := milliseconds(value)
	if !ok {
		return time.Time{}, reason.Errorf(reason.DescriptorError,
			"the annotation %s is of type %s: give it a number of milliseconds", key, value.Kind())
	}
	if key == keyDeliveryDelay && n > 0 {
		n += time.Now().UnixMilli()
	}
	return timeOf(n), nil
}

// milliseconds reads a timestamp or any number, and keeps it between zero and maxTime.
func milliseconds(v amqpcodec.Value) (int64, bool) {
	if v.Kind() == amqpcodec.KindTimestamp {
		t, _ := v.Simple()
		return min(max(int64(t), 0), maxTime), true
	}
	if f, ok := v.Float(); ok && !math.IsNaN(f) {
		return int64(min(max(f, 0), maxTime)), true
	}
	n, ok := integer(v)
	return min(max(n, 0), maxTime), ok
}

// integer reads an integer of any type. It caps a ulong at the largest long.
func integer(v amqpcodec.Value) (int64, bool) {
	if n, ok := v.Uint(); ok {
		return int64(min(n, math.MaxInt64)), true
	}
	return v.Int()
}

// extractIdempotencyKey returns the idempotency key, and removes it from the content. Otherwise a consumer that sent the
// message on would have it dropped as a repeat.
func extractIdempotencyKey(sections *amqpcodec.Sections, m *message.Message) ([]byte, error) {
	value, found := sections.DeliveryAnnotations.Lookup(keyIdempotency)
	if own := sections.MessageAnnotations; bytes.Contains(own, []byte(keyIdempotency)) {
		content, pairs := amqpcodec.BeginMap(amqpcodec.AppendDescriptor(make([]byte, 0, len(m.Content)), amqpcodec.DescMessageAnnotations))
		for key, other := range own.Value().Pairs() {
			if name, _ := key.Text(); string(name) != keyIdempotency {
				content = other.Append(key.Append(content))
			} else if !found {
				value, found = other, true
			}
		}
		m.Content = append(pairs.End(content), m.Content[len(own):]...)
	}
	key, isText := value.Text()
	if found && (!isText || len(key) == 0) {
		return nil, reason.Errorf(reason.OptionsError, "the annotation %s must be a string that is not empty", keyIdempotency)
	}
	return key, nil
}

// appendAnnotations appends a message's own annotations, and those that Ferry adds.
func appendAnnotations(dst []byte, own amqpcodec.Section, m *message.Message) []byte {
	addTime := !m.Verbatim && !m.DeliverAt.IsZero()
	// Without this, Qpid JMS takes the reply-to for a destination of the kind that the message came from.
	addReplyType := !m.Verbatim && m.ReplyToQueue != ""
	published := isPublication(m)
	if !addTime && !addReplyType && !published && m.DeadLetter == nil {
		return append(dst, own...)
	}
	dst, pairs := amqpcodec.BeginMap(amqpcodec.AppendDescriptor(dst, amqpcodec.DescMessageAnnotations))
	for key, value := range own.Value().Pairs() {
		name, _ := key.Text()
		replaced := addTime && string(name) == keyDeliveryTime || addReplyType && string(name) == keyReplyType ||
			published && (string(name) == keyTopic || string(name) == keyRetained) ||
			m.DeadLetter != nil && bytes.HasPrefix(name, []byte(keyDeadLetter))
		if !replaced {
			dst = value.Append(key.Append(dst))
		}
	}
	if addTime {
		dst = amqpcodec.AppendLong(amqpcodec.AppendSymbol(dst, keyDeliveryTime), m.DeliverAt.UnixMilli())
	}
	if addReplyType {
		dst = amqpcodec.AppendByte(amqpcodec.AppendSymbol(dst, keyReplyType), jmsQueue)
	}
	if published {
		dst = appendPublication(dst, m)
	}
	if m.DeadLetter != nil {
		dst = appendDeadLetter(dst, m.DeadLetter)
	}
	return pairs.End(dst)
}

func appendDeadLetter(dst []byte, h *message.DeadLetter) []byte {
	dst = amqpcodec.AppendInt(amqpcodec.AppendSymbol(dst, keyDeadLetter+"reason"), int32(h.Reason))
	for _, field := range [...]struct{ key, text string }{
		{keyDeadLetter + "cause", h.Cause},
		{keyDeadLetter + "queue", h.Queue},
		{keyDeadLetter + "qmgr", h.QMgr},
		{keyDeadLetter + "application", h.PutApplName},
	} {
		if field.text != "" {
			dst = amqpcodec.AppendString(amqpcodec.AppendSymbol(dst, field.key), validText(field.text))
		}
	}
	if !h.PutTime.IsZero() {
		dst = amqpcodec.AppendTimestamp(amqpcodec.AppendSymbol(dst, keyDeadLetter+"time"), amqpcodec.Timestamp(h.PutTime.UnixMilli()))
	}
	return dst
}

// validText replaces invalid UTF-8 from a descriptor, which would make a message that no client can decode.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func isPublication(m *message.Message) bool { return m.Publication != nil && m.Publication.Topic != "" }

// appendPublication adds the topic to a subscriber's copy, whose `to` field may differ from it and cannot be changed.
func appendPublication(dst []byte, m *message.Message) []byte {
	dst = amqpcodec.AppendString(amqpcodec.AppendSymbol(dst, keyTopic), m.Publication.Topic)
	if m.Publication.Retained {
		dst = amqpcodec.AppendBool(amqpcodec.AppendSymbol(dst, keyRetained), true)
	}
	if !m.Verbatim {
		dst = amqpcodec.AppendByte(amqpcodec.AppendSymbol(dst, keyDestinationType), jmsTopic)
	}
	return dst
}
