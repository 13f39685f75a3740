package amqp

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// put adds a message to its transaction, or else to the connection's batch.
func (r *producerLink) put(a *incomingDelivery, payload []byte) error {
	pipeline := &r.conn.pipeline
	for {
		busy, err := r.tryPut(a, payload)
		if busy == nil {
			return err
		}
		// The batch is submitted before the wait, since it may hold a key that the other connection waits for.
		// The payload may be in the batch's memory, so it is copied first.
		payload = bytes.Clone(payload)
		pipeline.submit()
		<-busy
	}
}

// tryPut does nothing if the message is a repeat. If its original is still being committed, busy closes when that is over.
func (r *producerLink) tryPut(a *incomingDelivery, payload []byte) (busy <-chan struct{}, err error) {
	c := r.conn
	if len(payload) < a.size {
		return nil, reason.Errorf(reason.MessageTooBigForQMgr, "the message has %d bytes, which is over the queue manager's MAXMSGL: raise it with ALTER QMGR", a.size)
	}
	if a.format != 0 {
		return nil, amqpcodec.CondNotImplemented.Errorf("message-format %d is not known: send standard messages", a.format)
	}
	m := &c.pipeline.message
	sent, err := c.origin.Inbound(c.server.running.Context(), payload, m)
	if err != nil {
		return nil, err
	}
	var out session.Output
	if r.output != nil {
		out = *r.output
	} else if out, err = c.relayOutput(sent.To, m); err != nil {
		return nil, err
	}
	noted := send{
		use:        balance.Use{Address: out.To, Grouped: m.Flags&(message.FlagInGroup|message.FlagLastInGroup) != 0},
		transacted: a.txn != nil, presettled: a.answer.settled,
	}
	if sent.RepliesHere {
		noted.replyQueue = m.ReplyToQueue
	}
	r.noteSend(noted)
	if out.To.Topic != "" {
		m.Publication = &c.publication
	}
	var key qmgr.PutKey
	switch {
	case sent.Key != nil:
		if key, err = c.session.IdempotencyKey(string(sent.Key), digest(out.To, sent.Bare)); err != nil {
			return nil, err
		}
	case c.origin.JMS && sent.HasID && a.txn == nil && !a.answer.settled && m.Persistence == message.Persistent:
		key = r.sendID(out.To, m, payload) // Qpid JMS may repeat such a send after a failover.
	case a.txn != nil:
		return nil, a.txn.Put(&out, m)
	default:
		return nil, out.Put(c.pipeline.putUnit(), m)
	}
	if a.txn != nil {
		return a.txn.PutOnce(&out, m, key)
	}
	return out.PutOnce(c.pipeline.putUnit(), m, key)
}

// relayOutput finds where a message on an anonymous relay goes, by its own address.
func (c *connection) relayOutput(address []byte, m *message.Message) (session.Output, error) {
	if len(address) == 0 {
		return session.Output{}, reason.Errorf(reason.ObjectNameError, "the link has no address, so each message needs a `to`")
	}
	to, err := amqpmap.Destination(string(address), m)
	if err != nil {
		return session.Output{}, err
	}
	return c.session.OutputTo(to)
}

func appendAddress(dst []byte, to route.Address) []byte {
	return wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(dst, to.Queue), to.QMgr), to.Topic)
}

// digest identifies a message for its idempotency key. It leaves out the header and the annotations, in which a repeat may differ.
func digest(to route.Address, bare []byte) []byte {
	hash := sha256.New()
	hash.Write(appendAddress(nil, to))
	hash.Write(bare)
	return hash.Sum(nil)[:16]
}

// sendID names a send by its user, container, target, id and content. The content's hash can be a quick one, since it
// only tells apart one sender's messages with one id.
func (r *producerLink) sendID(to route.Address, m *message.Message, payload []byte) qmgr.PutKey {
	c := r.conn
	if c.sendIDToken == nil {
		c.sendIDToken = make([]byte, 6)
		_, _ = rand.Read(c.sendIDToken) // It never fails.
	}
	if r.sendIDGroup == "" {
		r.sendIDGroup = rand.Text()[:12]
	}
	var buffer [256]byte
	fields := appendAddress(wire.AppendBytes(wire.AppendBytes(buffer[:0], c.client.user), c.client.container), to)
	fingerprint := sha256.Sum256(binary.LittleEndian.AppendUint64(append(fields, m.MessageID[:]...), xxhash.Sum64(payload)))
	return c.session.SendID(string(fingerprint[:16]), c.sendIDToken, r.sendIDGroup)
}

// forgetSendIDs is for a link that its sender has closed, and so will send nothing again.
func (r *producerLink) forgetSendIDs() {
	if r.sendIDGroup != "" {
		r.conn.session.ForgetSendIDs(r.sendIDGroup)
	}
}
