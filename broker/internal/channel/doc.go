// Package channel moves messages between queue managers. A persistent message leaves its transmission queue only when
// the receiver has committed it, and arrives once, whatever crashes.
//
// The sender records each batch in its journal before sending it. The receiver commits a batch only if it follows the
// receiver's checkpoint, and commits the new checkpoint with the messages. So that checkpoint is always the last one that
// was confirmed to the sender, or lies within a recorded batch. The handshake, which first ends any older connection,
// tells the sender which; until then the recorded batches are in doubt.
//
// A frame is a 4-byte big-endian length, a kind, and a payload of that length:
//
//	sender                         receiver
//	hello                 ->
//	                      <-       welcome, or goodbye
//	begin                 ->                            the batches in doubt are settled
//	batch, message...     ->                            up to `window` batches ahead of their acks
//	                      <-       refusal              a target takes no messages, or has room again
//	                      <-       ack
//	heartbeat, goodbye    <->      heartbeat, goodbye
//
// Flow control has no part in the checkpoints. A receiver commits every message that it is sent: to its target or, if that has
// no room, to a waiting queue. It then refuses the target, before the ack, so at most one window of batches follows. The sender
// moves the target's further messages to a waiting queue of its own, and sends from there when the receiver's has emptied.
//
// A requester calls with a hello of its own. A server channel answers that with the hello above. A sender channel answers
// it with a goodbye, and then calls back. A ping is a hello, a welcome, and an echo each way.
//
// The files:
//   - manager, control, ping and status are what the rest of the queue manager uses.
//   - clients applies SVRCONN and AMQP channels to applications, and review ends connections that a new rule blocks.
//   - protocol, frameconn, handshake, compress and compress_frames are what both ends of a connection share.
//   - sender decides when to connect, with plan, attempt and retry. dial, sender_connection and sender_batches send.
//   - indoubt, indoubt_store and sequence keep the batches in doubt, the checkpoints and the sequence numbers.
//   - refusals is the receiver's part of flow control, and holdback the sender's. delays shows its state to routing and to puts.
//   - reroute moves the backlog of a cluster sender whose member cannot be reached.
//   - responder accepts calls, receiver commits batches, and deliver puts each message. A message that cannot be put goes
//     through unknown_names, waiting or deadletter.
//   - requester and server are the two ends of a channel that is started from the receiving side.
package channel
