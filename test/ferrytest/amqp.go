package ferrytest

import (
	"errors"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/testwait"
)

// AMQPSession opens a session on a connection of its own, without a login. The connection closes when the test ends.
func (n *Node) AMQPSession() *amqp.Session {
	n.tb.Helper()
	ctx := testwait.Context(n.tb)
	conn, err := amqp.Dial(ctx, n.AMQPURL(), nil)
	Must(n.tb, err)
	n.tb.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	Must(n.tb, err)
	return session
}

// Churn passes large messages through the queue CHURN until done is true. That makes the journal reclaim its files.
func (n *Node) Churn(done func() bool) {
	n.tb.Helper()
	n.MQSC("DEF QL(CHURN) REPLACE")
	ctx := n.tb.Context()
	sender, err := n.AMQPSession().NewSender(ctx, "CHURN", nil)
	Must(n.tb, err)
	defer sender.Close(ctx)
	large := &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Data: [][]byte{make([]byte, 4_000_000)}}
	testwait.Until(n.tb, func() error {
		if done() {
			return nil
		}
		Must(n.tb, sender.Send(ctx, large, nil))
		_, err := n.Client().MQSC(ctx, "CLEAR QL(CHURN)")
		Must(n.tb, err)
		return errors.New("the churn has not had its effect")
	})
}
