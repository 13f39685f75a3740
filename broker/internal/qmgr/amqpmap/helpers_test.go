package amqpmap

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/message"
)

const qpidID = "ID:5c1f0e6a-8f0b-4d0e-9a55-0d1c2b3a4f5e:1:1:1-1"

func newOrigin(tb testing.TB, definitions ...string) *Origin {
	return &Origin{QMgr: qmgrtest.New(tb, "QM1", definitions...).Manager, User: "ann", Application: "billing"}
}

// encode and decode use go-amqp's codec, as a client would.
func encode(tb testing.TB, m *amqp.Message) []byte {
	tb.Helper()
	payload, err := m.MarshalBinary()
	qmgrtest.Must(tb, err)
	return payload
}

func decode(tb testing.TB, m *message.Message, now time.Time) *amqp.Message {
	tb.Helper()
	var got amqp.Message
	qmgrtest.Must(tb, got.UnmarshalBinary(outbound(m, now)))
	return &got
}

func outbound(m *message.Message, now time.Time) []byte {
	head, rest := Outbound(nil, m, now)
	return append(head, rest...)
}

// inbound returns the message as a queue would give it back.
func inbound(tb testing.TB, o *Origin, sent *amqp.Message) *message.Message {
	tb.Helper()
	m := message.Message{DeadLetter: new(message.DeadLetter)} // To be overwritten.
	_, err := o.Inbound(tb.Context(), encode(tb, sent), &m)
	if m.Priority == message.PriorityAsQueueOrNormal {
		m.Priority = message.NormalPriority // As a put would.
	}
	qmgrtest.Must(tb, err)
	return stored(tb, &m)
}

func stored(tb testing.TB, m *message.Message) *message.Message {
	tb.Helper()
	loaded, err := message.Decode(append(m.AppendHeader(nil), m.Content...))
	qmgrtest.Must(tb, err)
	return loaded
}

func same[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		shown, _ := json.Marshal([]T{got, want})
		tb.Errorf("got  %+v\nwant %+v\n%s", got, want, shown)
	}
}

// qpidMessage is what Qpid JMS sends for a persistent BytesMessage.
func qpidMessage() *amqp.Message {
	return &amqp.Message{
		Header:      &amqp.MessageHeader{Durable: true, Priority: 4},
		Annotations: amqp.Annotations{"x-opt-jms-msg-type": int8(3), "x-opt-jms-dest": int8(0)},
		Properties: &amqp.MessageProperties{
			MessageID: qpidID, To: new("ORDERS"), CreationTime: new(time.UnixMilli(1500)), ContentType: new("application/octet-stream"),
		},
		ApplicationProperties: map[string]any{"region": "north", "lines": int32(2)},
		Data:                  [][]byte{make([]byte, 1024)},
	}
}
