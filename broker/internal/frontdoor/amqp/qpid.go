package amqp

import "github.com/ferrymq/ferry/internal/transport/amqpcodec"

// isQpidJMS sets a connection's origin.JMS. Qpid JMS would mislead its applications if it were served exactly as the
// specification says, so such a connection differs in these ways:
//
//   - A message's header is complete even where it leaves out the defaults (amqpmap).
//   - Its JMSXUserID is the user-id field, which it sets or clears at each send. A property of that name can only be left
//     over from a message that it forwards, and so is removed, not refused (amqpmap).
//   - After a failover, and unknown to its application, it repeats the sends that had no answer, so those are
//     recognised (put.go). It gives every send a new id, even of a message that it forwards.
//   - Before it closes a link or a session in good order, it gives an outcome to all that its application has seen, so
//     what it leaves was only prefetched (link_end.go). That is not so of a connection, which it also closes after its
//     own failures.
//   - It reports the standard condition of a rollback as a transaction in doubt, and any other as a rollback, so it
//     gets the condition of the rollback's cause (transaction.go).
func isQpidJMS(peer *amqpcodec.Open) bool {
	product, _ := peer.Properties.Lookup("product")
	name, _ := product.Text()
	return string(name) == "QpidJMS"
}
