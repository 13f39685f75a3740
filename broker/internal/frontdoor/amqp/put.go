package amqp

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// put adds a message to its transaction, or else to the connection's batch.
func (r *receiving) put(a *arrival, payload []byte) error {
	work := &r.session.work
	for {
		var unit *qmgr.Unit
		if a.txn != nil {
			unit = a.txn.unit
		} else {
			unit = work.putting()
		}
		busy, err := r.tryPut(unit, a, payload)
		if busy == nil {
			return err
		}
		// The batch may have the payload's memory, and a key that the other connection waits for.
		payload = bytes.Clone(payload)
		work.submit()
		<-busy
	}
}

// tryPut does nothing if the message is a repeat. If its original is still being committed, busy closes when that is over.
func (r *receiving) tryPut(unit *qmgr.Unit, a *arrival, payload []byte) (busy <-chan struct{}, err error) {
	c := r.session.connection
	if len(payload) < a.size {
		return nil, reason.Errorf(reason.MessageTooBigForQMgr, "the message has %d bytes, which is over the queue manager's MAXMSGL: raise it with ALTER QMGR", a.size)
	}
	if a.format != 0 {
		return nil, errorf(amqpcodec.CondNotImplemented, "message-format %d is not known: send standard messages", a.format)
	}
	m := &c.work.message
	sent, err := c.origin.Inbound(c.server.ctx, payload, m)
	if err != nil {
		return nil, err
	}
	to, err := r.address(sent.To, m)
	if err != nil {
		return nil, err
	}
	put := func() error {
		if r.output != nil {
			return unit.Put(c.server.ctx, r.output, m)
		}
		return unit.PutTo(c.server.ctx, to, m)
	}
	var key qmgr.PutKey
	switch {
	case sent.Key != nil:
		if key, err = c.server.QMgr.IdempotencyKey(c.user.User(), string(sent.Key), digest(to, sent.Bare)); err != nil {
			return nil, err
		}
		key.InTransaction = a.txn != nil
	case c.sendsAgain() && sent.HasID && a.txn == nil && !a.receipt.settled && m.Persistence == message.Persistent:
		key = r.sendID(to, m, payload)
	default:
		return nil, put()
	}
	outcome, err := unit.Once(key, put)
	return outcome.Busy, err
}

// address says where a message goes, and checks that the user may put it there.
func (r *receiving) address(own []byte, m *message.Message) (to route.Address, err error) {
	c := r.session.connection
	publishes := r.publishes
	switch {
	case r.output != nil:
		to = r.to
	case len(own) == 0:
		return to, reason.Errorf(reason.ObjectNameError, "the link has no address, so each message needs a `to`")
	default:
		if to, err = amqpmap.Destination(string(own), m); err != nil {
			return to, err
		}
		if err := c.user.CheckAddress(to); err != nil {
			return to, err
		}
		publishes = to.Topic != ""
	}
	if publishes {
		m.Publication = &c.publication
	}
	return to, c.user.Stamp(to, m)
}

func appendAddress(dst []byte, to route.Address) []byte {
	return wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(dst, to.Queue), to.QMgr), to.Topic)
}

// digest leaves out the header and the annotations, in which a repeat may differ.
func digest(to route.Address, bare []byte) []byte {
	hash := sha256.New()
	hash.Write(appendAddress(nil, to))
	hash.Write(bare)
	return hash.Sum(nil)[:16]
}

// sendID names a send by its user, container, target, id and content. The content's hash can be a quick one, since it
// only tells apart one sender's messages with one id.
func (r *receiving) sendID(to route.Address, m *message.Message, payload []byte) qmgr.PutKey {
	c := r.session.connection
	if c.token == nil {
		c.token = make([]byte, 6)
		_, _ = rand.Read(c.token) // It never fails.
	}
	if r.idsName == "" {
		r.idsName = rand.Text()[:12]
	}
	var room [256]byte
	fields := appendAddress(wire.AppendBytes(wire.AppendBytes(room[:0], c.user.User()), c.container), to)
	fingerprint := sha256.Sum256(binary.LittleEndian.AppendUint64(append(fields, m.MessageID[:]...), xxhash.Sum64(payload)))
	return c.server.QMgr.SendID(string(fingerprint[:16]), c.token, r.idsName)
}

// forgetSendIDs is for a link that its sender has closed, and so will send nothing again.
func (r *receiving) forgetSendIDs() {
	if r.idsName != "" {
		r.session.server.QMgr.ForgetSendIDs(r.idsName)
	}
}
