package amqp

import "github.com/ferrymq/ferry/internal/transport/amqpcodec"

// Qpid JMS would mislead its applications in a few places if it were served to the letter of the specification.

func isQpidJMS(peer *amqpcodec.Open) bool {
	product, _ := peer.Properties.Lookup("product")
	name, _ := product.Text()
	return string(name) == "QpidJMS"
}

// rollbackCondition is the condition of a commit that was rolled back. Qpid JMS reports the standard one as a
// transaction in doubt, and any other as a rollback.
func (c *connection) rollbackCondition(cause amqpcodec.Condition) amqpcodec.Condition {
	if c.qpidJMS {
		return cause
	}
	return amqpcodec.CondTransactionRollback
}

// settlesWhatItSaw reports whether a peer that closes in good order first gives an outcome to all that its application
// has had. What it leaves was only prefetched. That holds for a link or a session; Qpid JMS closes a connection after
// its own failures too.
func (c *connection) settlesWhatItSaw() bool { return c.qpidJMS }

// sendsAgain reports whether the peer, after a failover and unknown to its application, repeats the sends that had no
// answer. Qpid JMS gives every send a new id, also of a message that it forwards.
func (c *connection) sendsAgain() bool { return c.qpidJMS }
