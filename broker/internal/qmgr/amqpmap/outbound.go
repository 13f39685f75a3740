package amqpmap

import (
	"encoding/hex"
	"math"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// Outbound returns the AMQP message in two parts: head, which is appended to dst, and rest, which has the body and shares the
// memory of m.Content.
func Outbound(dst []byte, m *message.Message, now time.Time) (head, rest []byte) {
	dst = appendHeader(dst, &m.Descriptor, now)
	if m.Verbatim && m.DeadLetter == nil && !isPublication(m) {
		return dst, m.Content
	}
	sections, _ := amqpcodec.SplitMessage(m.Content) // Content is checked before it is stored.
	dst = appendAnnotations(dst, sections.MessageAnnotations, m)
	rest = m.Content[sections.HopLen()+len(sections.MessageAnnotations):]
	if m.Verbatim {
		return dst, rest
	}

	var buffer [256]byte
	properties := completeProperties(sections.Properties, m, buffer[:0])
	dst = appendApplicationProperties(properties.Append(dst), sections.ApplicationProperties, &m.Descriptor)
	rest = rest[len(sections.Properties)+len(sections.ApplicationProperties):]
	if len(rest) == len(sections.Footer) { // AMQP requires a body.
		dst = amqpcodec.AppendBinary(amqpcodec.AppendDescriptor(dst, amqpcodec.DescData), "")
	}
	return dst, rest
}

func appendHeader(dst []byte, d *message.Descriptor, now time.Time) []byte {
	header := amqpcodec.Header{
		Durable:       d.Persistence == message.Persistent,
		FirstAcquirer: d.DeliveryCount() == 0,
		DeliveryCount: uint32(d.DeliveryCount()),
	}
	if d.Priority != amqpcodec.DefaultPriority && d.Priority >= 0 {
		header.Priority = amqpcodec.Some(uint8(d.Priority))
	}
	// A ttl of zero would mean none. One that does not fit is left to the absolute expiry time.
	if !d.Expires.IsZero() {
		if left := d.Expires.UnixMilli() - now.UnixMilli(); left <= math.MaxUint32 {
			header.TTL = amqpcodec.Some(uint32(max(left, 1)))
		}
	}
	return header.Append(dst)
}

// completeProperties decodes the section, and fills in from the descriptor what it lacks. The added values are kept in buffer,
// as far as they fit.
func completeProperties(section amqpcodec.Section, m *message.Message, buffer []byte) amqpcodec.Properties {
	d := &m.Descriptor
	var p amqpcodec.Properties
	_ = p.Decode(section) // Content is checked before it is stored.
	if p.MessageID.IsNull() && !d.MessageID.IsZero() {
		buffer = amqpcodec.AppendBinary(buffer[len(buffer):], d.MessageID[:])
		p.MessageID = amqpcodec.ValueOf(buffer)
	}
	if p.CorrelationID.IsNull() && m.FullCorrelationID != "" {
		p.CorrelationID = message.AMQPID([]byte(validText(m.FullCorrelationID)))
	}
	if p.CorrelationID.IsNull() && !d.CorrelationID.IsZero() {
		buffer = amqpcodec.AppendBinary(buffer[len(buffer):], d.CorrelationID[:])
		p.CorrelationID = amqpcodec.ValueOf(buffer)
	}
	if p.GroupID == nil && !d.GroupID.IsZero() {
		buffer = hex.AppendEncode(append(buffer[len(buffer):], "ID:"...), d.GroupID[:])
		p.GroupID = buffer
	}
	if p.ReplyTo == nil && d.ReplyToQueue != "" {
		buffer = append(buffer[len(buffer):], validText(d.ReplyToQueue)...)
		if d.ReplyToQMgr != "" {
			buffer = append(append(buffer, '@'), validText(d.ReplyToQMgr)...)
		}
		p.ReplyTo = buffer
	}
	if p.To == nil && isPublication(m) {
		buffer = append(buffer[len(buffer):], m.Publication.Topic...)
		p.To = buffer
	}
	if p.UserID == nil && d.UserID != "" {
		p.UserID = append(buffer[len(buffer):], d.UserID...) //nolint:gocritic // The last use of buffer.
	}
	if !p.CreationTime.Set && !d.PutTime.IsZero() {
		p.CreationTime = amqpcodec.Some(amqpcodec.Timestamp(d.PutTime.UnixMilli()))
	}
	if !p.AbsoluteExpiryTime.Set && !d.Expires.IsZero() {
		p.AbsoluteExpiryTime = amqpcodec.Some(amqpcodec.Timestamp(d.Expires.UnixMilli()))
	}
	if !p.GroupSequence.Set && d.SequenceNumber != 0 {
		p.GroupSequence = amqpcodec.Some(uint32(d.SequenceNumber))
	}
	return p
}
