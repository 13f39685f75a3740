package amqpmap

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func selects(t *testing.T, m *message.Message, conditions ...string) {
	t.Helper()
	for _, text := range conditions {
		accepts, _, err := Select(text)
		qmgrtest.Must(t, err)
		opposite, _, err := Select("NOT (" + text + ")")
		qmgrtest.Must(t, err)
		if !accepts(m) || opposite(m) {
			t.Errorf("%s is not true", text)
		}
	}
}

func TestIdentifiersOfAnAMQPMessage(t *testing.T) {
	selects(t, inbound(t, newOrigin(t), &amqp.Message{Value: "text"}),
		"JMSPriority = 4", "JMSDeliveryMode = 'NON_PERSISTENT'", "JMSMessageID IS NULL", "JMSCorrelationID IS NULL", "JMSType IS NULL",
		"JMSTimestamp = 0", "JMSExpiration = 0", "JMSDeliveryTime = 0", "NOT JMSRedelivered", "JMSXDeliveryCount = 1",
		"JMSXGroupID IS NULL", "JMSXGroupSeq IS NULL", "JMSXUserID IS NULL", "JMS_IBM_Format IS NULL", "region IS NULL")
	selects(t, inbound(t, new(Origin), &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 7, TTL: time.Hour},
		Properties: &amqp.MessageProperties{
			Subject: new("car"), UserID: []byte("ann"), GroupID: new("g"), GroupSequence: new(uint32(2)), CreationTime: new(time.UnixMilli(15)),
		},
		ApplicationProperties: map[string]any{
			"s": "x", "sym": amqp.Symbol("y"), "b": true, "i8": int8(-1), "u16": uint16(9), "i32": int32(math.MaxInt32),
			"u32": uint32(math.MaxUint32), "u64": uint64(math.MaxUint64), "f": float32(1.1), "d": 1.1, "t": time.UnixMilli(5),
			"bin": []byte("x"), "none": nil, "JMS_IBM_Feedback": int32(260),
		},
	}),
		"JMSPriority = 7", "JMSDeliveryMode = 'PERSISTENT'", "JMSType = 'car'", "JMSTimestamp = 15", "JMSDeliveryTime = 15",
		"JMSExpiration > 1e12", "JMSXUserID = 'ann'", "JMSXGroupID = 'g'", "JMSXGroupSeq = 2", "JMS_IBM_Feedback = 260",
		"s = 'x'", "sym = 'y'", "b", "i8 + u16 = 8", "i32 + 1 < 0", "u32 = 4294967295", "u64 > 1e19", "f = 1.1f AND f <> d AND d = 1.1",
		"t = 5", "bin IS NOT NULL AND NOT bin = 'x'", "none IS NULL")
}

func TestIdentifiersOfAnotherMessage(t *testing.T) {
	zeros := strings.Repeat("00", 23)
	selects(t, described(),
		"JMSMessageID = 'ID:AMQP_BINARY:AB"+zeros+"'", "JMSCorrelationID = 'ID:AMQP_BINARY:02"+zeros+"'", "JMSMessageID <> JMSCorrelationID",
		"JMSXGroupID = 'ID:03"+zeros+"'", "JMSXGroupSeq = 7", "JMSXUserID = 'bob'", "JMSRedelivered", "JMSXDeliveryCount = 3",
		"JMSTimestamp = 1000", "JMSDeliveryTime = 2000", "JMSExpiration = 9000", "region = 'north'", "JMS_IBM_Format = 'MQSTR'",
		"JMS_IBM_Encoding = 273", "JMS_IBM_Report_COA = 0x700", "JMS_IBM_Report_COD IS NULL", "JMS_IBM_Last_Msg_In_Group")
}

// The texts are those of Qpid JMS's AmqpMessageIdHelper.
func TestTheIndexFindsEveryKindOfID(t *testing.T) {
	cases := []struct {
		id                   any
		message, correlation string
	}{
		{qpidID, qpidID, qpidID},
		{qpidID + "2", qpidID + "2", qpidID + "2"},
		{"order 7", "ID:AMQP_NO_PREFIX:order 7", "order 7"},
		{"", "ID:AMQP_NO_PREFIX:", ""},
		{"ID:AMQP_ULONG:42", "ID:AMQP_STRING:ID:AMQP_ULONG:42", "ID:AMQP_STRING:ID:AMQP_ULONG:42"},
		{uint64(42), "ID:AMQP_ULONG:42", "ID:AMQP_ULONG:42"},
		{[]byte{0xab, 1}, "ID:AMQP_BINARY:AB01", "ID:AMQP_BINARY:AB01"},
		{amqp.UUID{0xab, 15: 1}, "ID:AMQP_UUID:ab000000-0000-0000-0000-000000000001", "ID:AMQP_UUID:ab000000-0000-0000-0000-000000000001"},
	}
	rig := qmgrtest.New(t, "QM1", "QLOCAL Q")
	for _, c := range cases {
		sent := &amqp.Message{Properties: &amqp.MessageProperties{MessageID: c.id, CorrelationID: c.id}, Value: c.message}
		rig.Put("Q", inbound(t, new(Origin), sent))
	}
	for _, c := range cases {
		for _, text := range []string{"JMSMessageID = '" + c.message + "'", "JMSPriority = 4 AND ('" + c.correlation + "' = JMSCorrelationID)"} {
			accepts, match, err := Select(text)
			qmgrtest.Must(t, err)
			found, err := rig.Browse("Q", 0, queue.Want{Match: match, Max: 10}, accepts)
			if err != nil || len(found) != 1 || qmgrtest.Body(found[0].Message) != c.message || (match == queue.Match{}) != (c.id == "") {
				t.Errorf("%s finds %d messages by %v, %v", text, len(found), match, err)
			}
		}
	}
}

func TestBlankAndBadSelectors(t *testing.T) {
	if accepts, _, err := Select(" "); accepts != nil || err != nil {
		t.Errorf("blank text gives a selector, or %v", err)
	}
	if _, _, err := Select("a ="); !errors.Is(err, reason.SelectorSyntaxError) {
		t.Errorf("got %v", err)
	}
}

func TestSelectingAllocatesNothing(t *testing.T) {
	accepts, _, err := Select("JMSMessageID LIKE 'ID:%' AND region = 'north' AND (JMS_IBM_Format = 'MQSTR' OR lines = 2)")
	qmgrtest.Must(t, err)
	for _, m := range []*message.Message{described(), inbound(t, new(Origin), qpidMessage())} {
		// The average is rounded down, which allows for the pool that the race detector empties now and then.
		same(t, testing.AllocsPerRun(200, func() {
			if !accepts(m) {
				t.Fatal("no match")
			}
		}), 0)
	}
}

func TestAnIDOfOnlyBytesEqualsEachTextThatStandsForThem(t *testing.T) {
	id := message.IDOfText([]byte("42"))
	spelt := "ID:" + id.String()
	with := func(correlation any) *message.Message {
		return inbound(t, new(Origin), &amqp.Message{Properties: &amqp.MessageProperties{CorrelationID: correlation}, Value: ""})
	}
	bare := &message.Message{Descriptor: message.Descriptor{MessageID: id, CorrelationID: id}}
	for _, m := range []*message.Message{bare, with(id[:]), with(spelt)} {
		selects(t, m, "JMSCorrelationID = '42'", "JMSCorrelationID IN ('7', '"+spelt+"')", "JMSCorrelationID = 'ID:AMQP_ULONG:42'", "JMSCorrelationID <> '43'")
	}
	selects(t, with(uint64(42)), "JMSCorrelationID <> '42'", "JMSCorrelationID = '"+spelt+"'")
	selects(t, bare, "JMSMessageID = '"+spelt+"'")
	same(t, bare.FullCorrelationID, "")

	accepts, _, err := SelectForConsumer("JMSCorrelationID = '42'")
	qmgrtest.Must(t, err)
	same(t, accepts(bare), true)
	same(t, bare.FullCorrelationID, "42")
}
