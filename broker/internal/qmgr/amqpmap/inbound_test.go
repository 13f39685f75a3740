package amqpmap

import (
	"bytes"
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

func id(text string) (padded message.ID) {
	copy(padded[:], text)
	return padded
}

func TestInboundFillsTheDescriptor(t *testing.T) {
	o := newOrigin(t)
	same(t, inbound(t, o, amqp.NewMessage([]byte("plain"))).Descriptor, message.Descriptor{
		Type: message.TypeDatagram, Priority: 4, Persistence: message.PersistenceAsQueue, UserID: "ann", PutApplType: 37, PutApplName: "billing",
	})
	same(t, inbound(t, o, &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 200, DeliveryCount: 5},
		Properties: &amqp.MessageProperties{
			MessageID: "m1", CorrelationID: []byte("c1"), UserID: []byte("not ann"), ReplyTo: new("R@QM2"), GroupID: new("g1"),
			GroupSequence: new(uint32(3)), CreationTime: new(time.UnixMilli(1500)), AbsoluteExpiryTime: new(time.UnixMilli(2500)),
		},
		ApplicationProperties: map[string]any{
			"JMS_IBM_Report_COA": int32(0x300), "JMS_IBM_Report_Exception": int64(0x1000000), "JMS_IBM_Report_PAN": uint8(1),
			"JMS_IBM_Feedback": "259", "JMS_IBM_Format": "OWN     ", "JMS_IBM_MsgType": int32(2), "JMS_IBM_Encoding": nil,
			"JMS_IBM_Character_Set": int32(819), "JMS_IBM_Last_Msg_In_Group": true, "JMS_IBM_Other": 1.5,
		},
		Value: "text",
	}).Descriptor, message.Descriptor{
		Type: message.TypeReply, Report: 0x1000301, Feedback: 259, Format: "OWN", CCSID: 819, Priority: 9, Persistence: message.Persistent,
		MessageID: id("m1"), CorrelationID: id("c1"), GroupID: id("g1"), SequenceNumber: 3, Flags: 0x18,
		PutTime: time.UnixMilli(1500), Expires: time.UnixMilli(2500), ReplyToQueue: "R", ReplyToQMgr: "QM2",
		UserID: "ann", PutApplType: 37, PutApplName: "billing",
	})
}

func TestALongApplicationNameFailsNoPut(t *testing.T) {
	m := inbound(t, &Origin{Application: strings.Repeat("€", 100)}, amqp.NewMessage(nil))
	qmgrtest.Must(t, m.Check())
	same(t, m.PutApplName, strings.Repeat("€", 85))
}

func TestTextBodies(t *testing.T) {
	data := func(contentType string, sections ...[]byte) *amqp.Message {
		return &amqp.Message{Properties: &amqp.MessageProperties{ContentType: &contentType}, Data: sections}
	}
	for sent, text := range map[*amqp.Message]bool{
		{Value: "é"}: true, {Value: []byte("a")}: false, {Value: map[string]any{}}: false, {Sequence: [][]any{{"a"}}}: false,
		data("Application/JSON", []byte("{}")):                        true,
		data("text/plain; charset=UTF-8", []byte{0xc3}, []byte{0xa9}): true,
		data("text/plain; charset=latin1", []byte("a")):               false,
		data("text/plain", []byte{0xff}):                              false,
		data("application/octet-stream", []byte("a")):                 false,
	} {
		m := inbound(t, new(Origin), sent)
		if (m.Format == "MQSTR") != text || (m.CCSID == 1208) != text || (m.Content.Body().Kind == message.BodyText) != text {
			t.Errorf("% x has the format %q and a %s body", m.Content, m.Format, m.Content.Body().Kind)
		}
	}
}

func TestTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.UnixMilli(time.Now().UnixMilli())
		later := now.Add(time.Minute)
		m := inbound(t, new(Origin), &amqp.Message{
			Header: &amqp.MessageHeader{TTL: time.Minute}, Properties: &amqp.MessageProperties{AbsoluteExpiryTime: new(time.UnixMilli(1))},
		})
		same(t, m.Expires, later)
		same(t, decode(t, m, now.Add(time.Second)).Header.TTL, 59*time.Second)
		same(t, decode(t, m, now.Add(time.Hour)).Header.TTL, time.Millisecond)
		same(t, decode(t, m, now.AddDate(0, 0, -50)).Header.TTL, 0)

		for _, c := range []struct {
			key   string
			value any
			want  time.Time
		}{
			{keyDeliveryTime, later.UnixMilli(), later}, {keyDeliveryTime, later, later}, {keyDeliveryTime, int64(0), time.Time{}},
			{keyDeliveryDelay, uint32(60000), later}, {keyDeliveryDelay, 6e4, later}, {keyDeliveryDelay, int32(-5), time.Time{}},
			{keyDeliveryDelay, uint64(math.MaxUint64), time.UnixMilli(maxTime)},
		} {
			same(t, inbound(t, new(Origin), &amqp.Message{Annotations: amqp.Annotations{c.key: c.value}}).DeliverAt, c.want)
		}
	})
}

func TestInboundRefusals(t *testing.T) {
	var m message.Message
	whole := encode(t, qpidMessage())
	_, err := new(Origin).Inbound(t.Context(), whole[:len(whole)-1], &m)
	codec, _ := errors.AsType[*amqpcodec.Error](err)
	if _, ok := errors.AsType[*reason.Error](err); !ok || reason.Of(err) != reason.FormatError || codec == nil {
		t.Errorf("a cut message gives %v", err)
	}
	_, err = new(Origin).Inbound(t.Context(), encode(t, &amqp.Message{Annotations: amqp.Annotations{keyDeliveryDelay: "soon"}}), &m)
	same(t, reason.Of(err), reason.DescriptorError)
	for name, value := range map[string]any{
		"JMS_IBM_Feedback": "x", "JMS_IBM_MsgType": int64(1 << 40), "JMS_IBM_Format": 1, "JMS_IBM_Report_COA": 1, "JMS_IBM_Last_Msg_In_Group": 1,
	} {
		_, err := new(Origin).Inbound(t.Context(), encode(t, &amqp.Message{ApplicationProperties: map[string]any{name: value}}), &m)
		if !errors.Is(err, reason.PropertyTypeError) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s = %v gives %v", name, value, err)
		}
	}
}

// cluster has FAR on QM2, and answers for SLOW only when the caller gives up.
type cluster struct{ route.Directory }

func (cluster) Instances(ctx context.Context, name string) ([]route.Candidate, error) {
	switch name {
	case "FAR":
		return []route.Candidate{{QMgr: "QM2", Channel: "TO.QM2"}}, nil
	case "SLOW":
		<-ctx.Done()
		return nil, reason.ClusterResolutionError
	}
	return nil, nil
}

func TestReplyToGainsItsQueueManager(t *testing.T) {
	o := newOrigin(t, "QLOCAL R", "QREMOTE BACK RNAME=HOME RQMNAME=GATE")
	o.QMgr.UseDirectory(cluster{})
	for _, c := range []struct {
		sent, delivered, described string
		annotations                amqp.Annotations
	}{
		{"R", "R@QM1", "R@QM1", nil},
		{"R", "R@QM1", "R@QM1", amqp.Annotations{keyReplyType: int8(2)}},
		{"/queues/R", "R@QM1", "R@QM1", nil},
		{"queue:///R?targetClient=1", "queue://QM1/R?targetClient=1", "R@QM1", nil},
		{"UNDEFINED", "UNDEFINED@QM1", "UNDEFINED@QM1", nil},
		{"BACK", "HOME@GATE", "HOME@GATE", nil},
		{"R@QM9", "R@QM9", "R@QM9", nil},
		{"queue://QM9/R", "queue://QM9/R", "R@QM9", nil},
		{"FAR", "FAR", "FAR@QM2", nil},
		{"SLOW", "SLOW", "SLOW", nil},
		{"no queue!", "no queue!", "", nil},
		{"R", "R", "", amqp.Annotations{keyReplyType: int8(1)}},
		{"R", "R", "", amqp.Annotations{keyLegacyReplyType: "temporary,topic"}},
	} {
		sent := &amqp.Message{Annotations: c.annotations, Properties: qpidMessage().Properties, Value: "body"}
		sent.Properties.ReplyTo = &c.sent
		m := inbound(t, o, sent)
		same(t, route.Address{Queue: m.ReplyToQueue, QMgr: m.ReplyToQMgr}.String(), c.described)
		same(t, m.Type == message.TypeRequest, c.described != "")
		sent.Properties.ReplyTo = &c.delivered
		var want amqp.Message
		qmgrtest.Must(t, want.UnmarshalBinary(encode(t, sent)))
		got := decode(t, m, time.Now())
		got.Header = nil
		same(t, got, &want)
	}
}

func TestAPlainMessageCostsNoAllocation(t *testing.T) {
	o, ctx, buffer := newOrigin(t), t.Context(), make([]byte, 0, 1024)
	for _, sent := range []*amqp.Message{
		qpidMessage(), {Value: "text"},
		{Properties: &amqp.MessageProperties{MessageID: amqp.UUID{1}, CorrelationID: uint64(7), ContentType: new("application/json")}},
	} {
		payload := encode(t, sent)
		var m message.Message
		same(t, testing.AllocsPerRun(20, func() {
			if _, err := o.Inbound(ctx, payload, &m); err != nil {
				t.Fatal(err)
			}
			Outbound(buffer, &m, time.Time{})
		}), 0)
	}
	m := described()
	same(t, testing.AllocsPerRun(20, func() { Outbound(buffer, m, time.Time{}) }), 0)
}

func FuzzInboundOutbound(f *testing.F) {
	o := newOrigin(f, "QLOCAL R")
	f.Add(encode(f, &amqp.Message{DeliveryAnnotations: amqp.Annotations{"hop": 1}, Footer: amqp.Annotations{"sum": 2}, Value: "a"}))
	f.Add(outbound(described(), time.Time{}))
	f.Add(encode(f, &amqp.Message{Properties: &amqp.MessageProperties{MessageID: "ID:AMQP_ULONG:7", ReplyTo: new("queue:///R")}}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		var m message.Message
		if _, err := o.Inbound(t.Context(), payload, &m); err != nil {
			if reason.Of(err) == reason.Unexpected {
				t.Fatal(err)
			}
			return
		}
		sent, _ := amqpcodec.SplitMessage(payload)
		if m.ReplyToQueue == "" && !bytes.Equal(m.Content, payload[sent.HopLen():]) {
			t.Fatalf("the content became % x", m.Content)
		}
		if id := m.Content.MessageIDText(); id != "" {
			same(t, message.IDOfText([]byte(id)), m.MessageID)
		}
		bare := m.Content[len(sent.MessageAnnotations):]
		for _, edit := range []func(){func() {}, func() { m.DeadLetter = described().DeadLetter }, func() { m.Verbatim = false }} {
			edit()
			out := outbound(&m, time.Now())
			got, err := amqpcodec.ParseMessage(out)
			qmgrtest.Must(t, err)
			if m.Verbatim && !bytes.Equal(out[got.HopLen()+len(got.MessageAnnotations):], bare) || !bytes.HasSuffix(got.Body.Raw, sent.Body.Raw) {
				t.Fatalf("it left as % x", out)
			}
		}
	})
}

func BenchmarkInboundOutbound(b *testing.B) {
	plain := amqp.NewMessage(make([]byte, 1024))
	plain.Header = &amqp.MessageHeader{Durable: true, Priority: 4}
	request := qpidMessage()
	request.Properties.ReplyTo = new("R")
	o, ctx, buffer := newOrigin(b, "QLOCAL R"), b.Context(), make([]byte, 0, 1024)
	for name, sent := range map[string]*amqp.Message{"plain": plain, "jms": qpidMessage(), "request": request} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			payload := encode(b, sent)
			var m message.Message
			for b.Loop() {
				if _, err := o.Inbound(ctx, payload, &m); err != nil {
					b.Fatal(err)
				}
				Outbound(buffer, &m, time.Time{})
			}
		})
	}
}
