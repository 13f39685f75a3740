package ferrytest

import (
	"errors"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/testwait"
)

// Churn passes large messages through the queue CHURN until done is true. That makes the journal reclaim its files.
func (n *Node) Churn(done func() bool) {
	n.tb.Helper()
	check := func(err error) {
		if err != nil {
			n.tb.Fatal(err)
		}
	}
	n.MQSC("DEF QL(CHURN) REPLACE")
	ctx := n.tb.Context()
	connection, err := amqp.Dial(ctx, n.AMQPURL(), nil)
	check(err)
	defer connection.Close()
	session, err := connection.NewSession(ctx, nil)
	check(err)
	sender, err := session.NewSender(ctx, "CHURN", nil)
	check(err)
	large := &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Data: [][]byte{make([]byte, 4_000_000)}}
	testwait.Until(n.tb, func() error {
		if done() {
			return nil
		}
		check(sender.Send(ctx, large, nil))
		_, err := n.Client().MQSC(ctx, "CLEAR QL(CHURN)")
		check(err)
		return errors.New("the churn has not had its effect")
	})
}
