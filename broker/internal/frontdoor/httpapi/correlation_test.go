package httpapi

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// request puts to Q what an AMQP client would, asking for a reply on R.
func (n *node) request(id any) {
	n.t.Helper()
	sent := amqp.Message{Properties: &amqp.MessageProperties{MessageID: id, ReplyTo: new("R")}, Value: "question"}
	origin, m := amqpmap.Origin{QMgr: n.config.QMgr}, new(message.Message)
	ok(origin.Inbound(n.t.Context(), ok(sent.MarshalBinary())(n.t), m))(n.t)
	ok(origin.QMgr.PutOnce(n.t.Context(), "", qmgr.Batch{To: route.Address{Queue: "Q"}, Messages: []*message.Message{m}}))(n.t)
}

// hasReply checks that R holds one message, which an AMQP client would see with this correlation id.
func (n *node) hasReply(id any) {
	n.t.Helper()
	found := ok(n.config.QMgr.Browse("R", 0, queue.Want{Max: 2}, nil))(n.t)
	if len(found) != 1 {
		n.t.Fatalf("there are %d replies", len(found))
	}
	var got amqp.Message
	head, rest := amqpmap.Outbound(nil, found[0].Message, time.Now())
	n.must(got.UnmarshalBinary(append(head, rest...)))
	if got.Properties.CorrelationID != id {
		n.t.Errorf("the reply correlates to %v, want %v", got.Properties.CorrelationID, id)
	}
	n.run("CLEAR QLOCAL(R)")
}

func TestRepliesCorrelateToTheSendersOwnID(t *testing.T) {
	n := withQueue(t, "DEFINE QLOCAL(R)")
	const jms, replies = "ID:5c1f0e6a-8f0b-4d0e-9a55-0d1c2b3a4f5e:1:1:1-1", "POST /v1/queues/R/messages"

	n.request(jms)
	got := ok(n.Get(t.Context(), "Q", client.GetOptions{}))(t)[0]
	reply := `{"text": "answer", "correlation_id": "` + got.MessageID.String() + `"}`
	n.curl(replies, reply, "Idempotency-Key: k").is(201)
	n.restart()
	n.curl(replies, reply, "Idempotency-Key: k").is(200, `"repeated":true`)
	n.hasReply(jms)

	n.request(amqp.UUID{1})
	text := ok(n.Get(t.Context(), "Q", client.GetOptions{}))(t)[0].MessageIDText
	n.restart()
	n.curl(replies, `{"text": "answer", "correlation_text": "`+text+`"}`).is(201)
	n.hasReply(amqp.UUID{1})

	n.request(uint64(7))
	id := n.curl("DELETE"+ibmV3, "").is(200, "question").has(ibmReplyTo, "R@QM1").header.Get(ibmMessageID)
	n.curl("POST /ibmmq/rest/v3/messaging/qmgr/QM1/queue/R/message", "answer", ibmText, ibmCorrelationID+": "+id).is(201)
	n.hasReply(uint64(7))

	n.request("browsed")
	n.curl(replies+"/raw?correlation_id="+n.browse("Q")[0].MessageID.String(), "answer").is(201)
	n.hasReply("browsed")

	n.curl(replies, `{"text": "", "correlation_text": "other", "correlation_id": "`+got.MessageID.String()+`"}`).is(400, "leave one out")
}
