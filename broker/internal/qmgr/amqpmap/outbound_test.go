package amqpmap

import (
	"bytes"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// described is a message that did not come by AMQP, with every field that Outbound shows.
func described() *message.Message {
	encoding, _ := message.ParseProperty("JMS_IBM_Encoding", "int", "273")
	content, _ := message.NewContent(message.TextBody("héllo"), []message.Property{
		{Name: "region", Value: message.StringValue("north")}, encoding,
	})
	return &message.Message{
		Content: content,
		Descriptor: message.Descriptor{
			Type: message.TypeReport, Report: 0x8000740, Feedback: 259, Encoding: 546, CCSID: 1208, Format: "MQSTR",
			Priority: 0, Persistence: message.Persistent, BackoutCount: 2, MessageID: message.ID{0xab}, CorrelationID: message.ID{2},
			ReplyToQueue: "R", ReplyToQMgr: "QM2", UserID: "bob", GroupID: message.ID{3}, SequenceNumber: 7, Flags: 0x18,
			PutTime: time.UnixMilli(1000), DeliverAt: time.UnixMilli(2000), Expires: time.UnixMilli(9000),
		},
		DeadLetter: &message.DeadLetter{
			Reason: reason.QueueFull, Cause: "full", Queue: "Q", QMgr: "QM3", PutApplName: "channel A.B", PutTime: time.UnixMilli(3000),
		},
	}
}

func TestTheBareMessageLeavesAsItCame(t *testing.T) {
	sent := qpidMessage()
	sent.DeliveryAnnotations, sent.Footer = amqp.Annotations{"hop": 1}, amqp.Annotations{"sum": 2}
	sent.Annotations[keyDeadLetter+"queue"] = "of an earlier failure"
	payload := encode(t, sent)
	sections, _ := amqpcodec.SplitMessage(payload)
	var m message.Message
	envelope, err := newOrigin(t).Inbound(t.Context(), payload, &m)
	qmgrtest.Must(t, err)
	same(t, string(envelope.To), "ORDERS")

	head, rest := Outbound([]byte("frame"), stored(t, &m), time.Now())
	same(t, string(head), "frame\x00\x53\x70\xc0\x05\x04\x41\x40\x40\x41") // Durable, and first-acquirer.
	same(t, rest, payload[sections.HopLen():])

	m.DeadLetter = &message.DeadLetter{Reason: reason.QueueFull, Cause: "bad \xff"}
	_, rest = Outbound(nil, &m, time.Now())
	if bare := payload[sections.HopLen()+len(sections.MessageAnnotations):]; len(rest) != len(bare) || &rest[0] != &bare[0] {
		t.Error("the rest is not a view of the bare message")
	}
	same(t, decode(t, &m, time.Now()).Annotations, amqp.Annotations{
		"x-opt-jms-msg-type": int8(3), "x-opt-jms-dest": int8(0), "x-opt-dead-letter-reason": int32(2053), "x-opt-dead-letter-cause": "bad \uFFFD",
	})
}

func TestOutboundFillsInFromTheDescriptor(t *testing.T) {
	m := described()
	got := decode(t, m, time.UnixMilli(4000))
	same(t, got, &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 0, TTL: 5 * time.Second, DeliveryCount: 2},
		Annotations: amqp.Annotations{
			"x-opt-delivery-time": int64(2000), "x-opt-jms-reply-to": int8(0),
			"x-opt-dead-letter-reason": int32(2053), "x-opt-dead-letter-cause": "full", "x-opt-dead-letter-queue": "Q",
			"x-opt-dead-letter-qmgr": "QM3", "x-opt-dead-letter-application": "channel A.B", "x-opt-dead-letter-time": time.UnixMilli(3000),
		},
		Properties: &amqp.MessageProperties{
			MessageID: m.MessageID[:], CorrelationID: m.CorrelationID[:], UserID: []byte("bob"), ReplyTo: new("R@QM2"),
			CreationTime: new(m.PutTime), AbsoluteExpiryTime: new(m.Expires),
			GroupID: new("ID:" + m.GroupID.String()), GroupSequence: new(uint32(7)),
		},
		ApplicationProperties: map[string]any{
			"region": "north", "JMS_IBM_Encoding": int32(273), "JMS_IBM_Format": "MQSTR", "JMS_IBM_MsgType": int32(4),
			"JMS_IBM_Feedback": int32(259), "JMS_IBM_Character_Set": int32(1208), "JMS_IBM_Last_Msg_In_Group": true,
			"JMS_IBM_Report_COA": int32(0x700), "JMS_IBM_Report_Pass_Correl_ID": int32(0x40), "JMS_IBM_Report_Discard_Msg": int32(0x8000000),
		},
		Value: "héllo",
	})
	if _, rest := Outbound(nil, m, time.Now()); !bytes.HasSuffix(rest, []byte("héllo")) {
		t.Error("the body was copied")
	}

	// A client that sends the message on gives it the same descriptor.
	got.Header.TTL = 0
	want := m.Descriptor
	want.BackoutCount, want.Encoding, want.UserID, want.PutApplType = 0, 273, "", 37
	same(t, inbound(t, new(Origin), got).Descriptor, want)
}

func TestEmptyContentLeavesWithABody(t *testing.T) {
	got := decode(t, new(message.Message), time.Now())
	if len(got.Data) != 1 || len(got.Data[0]) != 0 || got.ApplicationProperties != nil {
		t.Errorf("got %+v", got)
	}
}

func TestAReplyCarriesTheSendersOwnID(t *testing.T) {
	for _, own := range []any{qpidID, "short", "ID:AMQP_ULONG:1", uint64(0), amqp.UUID{1, 15: 2}, []byte{1}, make([]byte, 30)} {
		request := inbound(t, new(Origin), &amqp.Message{Properties: &amqp.MessageProperties{MessageID: own}})
		text := request.Content.MessageIDText()
		byText, err := message.Parts{CorrelationText: text}.Encode()
		qmgrtest.Must(t, err)
		for _, reply := range []*message.Message{{Content: byText}, {FullCorrelationID: text}} {
			reply.CorrelationID = request.MessageID
			same(t, decode(t, stored(t, reply), time.Now()).Properties.CorrelationID, own)
		}
	}
}
