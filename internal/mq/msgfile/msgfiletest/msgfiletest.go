// Package msgfiletest makes random messages, for tests that every field is kept.
package msgfiletest

import (
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

type source struct{ *rand.Rand }

func pick[T any](r source, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r source) flag() bool { return r.IntN(2) == 0 }

func (r source) number() int32 { return pick(r, 0, 1, -1, math.MaxInt32, math.MinInt32, r.Int32()) }

func (r source) bytes(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

// text has up to that many characters, of the kinds that JSON and line ends make awkward.
func (r source) text(most int) string {
	var text strings.Builder
	for range r.IntN(most + 1) {
		text.WriteString(pick(r, "a", " ", `"`, `\`, "\n", "\r", "\x00", "\x7f", "<", "é", "\u2028", "\ufffd", "😀"))
	}
	return text.String()
}

// field has at most four bytes, which need not be UTF-8.
func (r source) field() string { return pick(r, "", r.text(1), string(r.bytes(4))) }

func (r source) id() (id message.ID) {
	if r.flag() {
		copy(id[:], r.bytes(len(id)))
	}
	return id
}

func (r source) future() time.Time {
	return pick(r, time.Time{}, time.UnixMilli(1<<42+r.Int64N(1<<40)), time.UnixMilli(math.MaxInt64/4))
}

// Message returns a message as a queue could hold it, which has not expired.
func Message(random *rand.Rand) *message.Message {
	r := source{random}
	m := &message.Message{
		Descriptor: r.descriptor(), Content: r.content(), Verbatim: r.flag(), FullCorrelationID: r.field(),
		Addressing: pick(r, message.ToQueue, message.ToQMgr),
	}
	if r.flag() {
		m.Publication = &message.Publication{Topic: "t/" + r.text(4), Retain: r.flag(), Retained: r.flag(), Local: r.flag(), Forwarding: r.field(), Republished: r.IntN(9)}
	}
	if r.IntN(4) == 0 {
		m.DeadLetter = &message.DeadLetter{Reason: reason.QueueFull, Cause: r.field(), Queue: r.field(), QMgr: r.field(), PutApplName: r.field(), PutTime: r.future()}
	}
	if r.IntN(4) == 0 {
		past := message.History{Backouts: m.BackoutCount, Redelivered: m.Redelivered}
		m.Transmission = &message.Transmission{Queue: "FAR", QMgr: r.field(), Unbound: r.flag(), Hops: r.IntN(9), History: past}
		m.BackoutCount, m.Redelivered, m.Moves, m.Relocated = 0, false, r.IntN(3), r.flag()
		m.Drawn = pick(r, nil, &message.Drawn{Host: "HOST", BackoutLimit: r.IntN(9)})
	}
	return m
}

func (r source) descriptor() message.Descriptor {
	d := message.Descriptor{
		Type: pick(r, message.TypeRequest, message.TypeReply, message.TypeDatagram, 70000), Report: message.Report(r.Uint32()), Feedback: r.number(),
		Expires: r.future(), DeliverAt: r.future(), Encoding: r.number(), CCSID: r.number(), Format: r.field(),
		Priority: message.Priority(r.IntN(10)), Persistence: pick(r, message.Persistent, message.NotPersistent),
		MessageID: message.ID(r.bytes(24)), CorrelationID: r.id(), BackoutCount: pick(r, 0, r.IntN(4000)),
		ReplyToQueue: "R" + r.field(), ReplyToQMgr: "M" + r.field(),
		UserID: r.field(), AccountingToken: pick(r, nil, r.bytes(32)), ApplIdentityData: r.field(), PutApplType: r.number(), PutApplName: r.field(),
		PutTime: time.UnixMilli(pick(r, 0, -1<<50, r.Int64N(1<<41))), ApplOriginData: r.field(),
		GroupID: r.id(), SequenceNumber: r.number(), Offset: r.number(), Flags: message.Flags(r.Uint32()), OriginalLength: r.number(),
	}
	d.Redelivered = d.BackoutCount > 0 || r.flag()
	return d
}

// content has properties in any order, and encodings that are valid but longer than those that Ferry writes.
func (r source) content() message.Content {
	parts := message.Parts{
		Body: message.Body{Kind: message.BodyOther}, ContentType: pick(r, "", "application/json", "image/png"), CorrelationText: r.text(3),
	}
	for _, i := range r.Perm(5)[:r.IntN(4)] {
		typed := [][2]string{{"string", r.text(5)}, {"long", "-9223372036854775808"}, {"double", "NaN"}, {"bytes", "00ff"}, {"null", ""}}[i]
		property, err := message.ParseProperty(typed[0], typed[0], typed[1])
		if err != nil {
			panic(err)
		}
		parts.Properties = append(parts.Properties, property)
	}
	head, err := parts.Encode()
	if err != nil {
		panic(err)
	}
	section := func(kind amqpcodec.Descriptor, value []byte) string {
		return string(append(amqpcodec.AppendDescriptor(nil, kind), value...))
	}
	size := pick(r, 0, 3, 255, 256, 257, 600)
	annotation := []byte("\xc1\x06\x02\xa3\x01x\x54\x07")
	data := section(amqpcodec.DescData, amqpcodec.AppendBinary(nil, pick(r, r.bytes(size), []byte(r.text(size)))))
	body := pick(r, "", data, data, data+data,
		section(amqpcodec.DescValue, amqpcodec.AppendString(nil, r.text(size))),
		section(amqpcodec.DescValue, amqpcodec.AppendBinary(nil, r.bytes(size))),
		section(amqpcodec.DescValue, []byte("\xb1\x00\x00\x00\x02hi")),
		section(amqpcodec.DescValue, amqpcodec.AppendLong(nil, r.Int64())),
		section(amqpcodec.DescSequence, []byte{0x45}))
	return message.Content(pick(r, "", section(amqpcodec.DescMessageAnnotations, annotation)) + string(head) + body + pick(r, "", "", section(amqpcodec.DescFooter, annotation)))
}
