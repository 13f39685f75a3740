package amqp

import (
	"errors"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	// producerCredit bounds a link's messages that are on the wire or wait for the disk.
	producerCredit = qmgr.MaxUnanswered
	// maxAssembling bounds the messages of one connection that have not arrived whole.
	maxAssembling = 2 * message.MaxContentSize
	// maxSectionBytes is what a message may take on the wire beyond MAXMSGL.
	maxSectionBytes = 128 << 10
)

// producerLink is a link on which the peer sends: to a queue or topic, to the address in each message (an anonymous
// relay), or to the transaction coordinator.
type producerLink struct {
	*link
	output       *session.Output // Nil for an anonymous relay.
	coordinator  bool
	settleSecond bool

	// Only the reader uses these.
	arriving    incomingDelivery
	sendIDGroup string // The name under which its send ids are remembered. It is blank if it has none.

	// The connection's lock guards these.
	deliveryCount uint32
	limit         uint32 // The delivery count at which credit runs out.
	unanswered    uint32
	lastSend      send // Only the reader changes it, and so reads it without the lock.
}

// incomingDelivery is a delivery whose first transfer has come.
type incomingDelivery struct {
	open    bool
	answer  pendingAnswer
	format  uint32
	txnID   []byte
	txn     *transaction // Nil if there is no txnID, or it is unknown.
	size    int
	payload []byte // Dropped once it is too large.
}

// takeCredit takes a credit for a delivery's first transfer. The caller holds the lock.
func (r *producerLink) takeCredit() bool {
	if r.arriving.open {
		return true
	}
	if r.deliveryCount == r.limit {
		r.fail(amqpcodec.CondTransferLimitExceeded.Errorf("a message came without credit"))
		return false
	}
	r.deliveryCount++
	r.unanswered++
	return true
}

// grantCredit tops the credit up, once enough has been answered to be worth a frame. The caller holds the lock.
func (r *producerLink) grantCredit() {
	if due := r.deliveryCount - r.unanswered + producerCredit; due-r.limit >= producerCredit/4 && !r.detached && r.withdrawn == nil && !r.isStopped() {
		r.limit = due
		r.sendFlow()
	}
}

// failIfWithdrawn waits for the answers to the puts that are being committed, which the sender would otherwise repeat.
// The caller holds the lock.
func (r *producerLink) failIfWithdrawn() {
	if r.withdrawn != nil && r.unanswered == 0 {
		r.fail(r.withdrawn)
	}
}

func (r *producerLink) sendFlow() {
	r.amqpSession.sendFlow(amqpcodec.Flow{
		Handle: amqpcodec.Some(r.handle), DeliveryCount: amqpcodec.Some(r.deliveryCount), LinkCredit: amqpcodec.Some(r.limit - r.deliveryCount),
		Drain: r.isStopped(),
	})
}

// flow takes account of a sender that has advanced its count without sending. The caller holds the lock.
func (r *producerLink) flow(f *amqpcodec.Flow) {
	if skipped := f.DeliveryCount.Or(r.deliveryCount) - r.deliveryCount; skipped <= r.limit-r.deliveryCount {
		r.deliveryCount += skipped
		r.grantCredit()
	}
	if f.Echo {
		r.sendFlow()
	}
}

// transfer takes one frame of a delivery, and delivers the message when it is whole.
func (r *producerLink) transfer(t *amqpcodec.Transfer, payload []byte) error {
	a, c := &r.arriving, r.conn
	if !a.open {
		if !t.DeliveryID.Set {
			return amqpcodec.CondInvalidField.Errorf("the first transfer of a delivery must have a delivery-id")
		}
		*a = incomingDelivery{open: true, format: t.MessageFormat.Value, answer: pendingAnswer{link: r, id: t.DeliveryID.Value, settleSecond: r.settleSecond}}
	} else if t.DeliveryID.Or(a.answer.id) != a.answer.id {
		return amqpcodec.CondInvalidField.Errorf("delivery %d began before delivery %d had ended", t.DeliveryID.Value, a.answer.id)
	}
	a.answer.settled = a.answer.settled || t.Settled || t.Aborted || t.Resume
	if t.ReceiverSettleMode.Or(amqpcodec.ReceiverSecond) == amqpcodec.ReceiverFirst {
		a.answer.settleSecond = false
	}
	if t.State.TxnID != nil && a.txnID == nil {
		a.txnID = append([]byte{}, t.State.TxnID...)
		a.txn = c.transactions.find(a.txnID)
		if a.txn != nil {
			a.txn.unfinished++
		}
	}
	a.size += len(payload)
	if t.More || a.size > len(payload) {
		payload = r.assemble(payload)
		if c.assembling > maxAssembling {
			return amqpcodec.CondResourceLimitExceeded.Errorf("over %d MiB of messages are unfinished: finish some before you begin more", maxAssembling>>20)
		}
	} else {
		payload = c.pipeline.copyPayload(payload, a.txnID != nil)
	}
	if t.More && !t.Aborted {
		return nil
	}
	whole := *a
	r.resetArriving()
	if whole.txn != nil {
		whole.txn.unfinished--
	}
	// Ferry keeps no state of earlier links, and the specification has it ignore what they resume.
	if t.Aborted || t.Resume {
		c.answer(whole.answer, amqpcodec.DeliveryState{})
		return nil
	}
	return r.deliver(&whole, payload)
}

// assemble adds a frame's payload to a message of several frames. Of one over MAXMSGL it keeps only the size.
func (r *producerLink) assemble(part []byte) []byte {
	a, c := &r.arriving, r.conn
	c.assembling -= len(a.payload)
	a.payload = append(a.payload, part...)
	if a.size > len(a.payload) || a.size > c.session.MaxMessageLength()+maxSectionBytes {
		a.payload = nil
	}
	c.assembling += len(a.payload)
	return a.payload
}

func (r *producerLink) resetArriving() {
	r.conn.assembling -= len(r.arriving.payload)
	r.arriving = incomingDelivery{}
}

func (r *producerLink) deliver(a *incomingDelivery, payload []byte) error {
	c := r.conn
	switch {
	case r.coordinator:
		return c.transactions.control(a.answer, payload)
	case a.txnID == nil:
		err := r.put(a, payload)
		if err == nil {
			c.pipeline.answerAfterCommit(a.answer, a.size)
			return nil
		}
		return r.refuse(a, err)
	case c.transactions.find(a.txnID) == nil || a.txn == nil:
		a.txnID = nil
		return r.refuse(a, errUnknownTransaction)
	}
	a.txn.noteSend(c)
	err := a.txn.Reserve(a.size)
	if err == nil {
		err = r.put(a, payload)
	}
	if err != nil {
		// A client does not wait for the outcome of a transacted send, so the commit must tell it.
		a.txn.markRollbackOnly(err)
		return r.refuse(a, err)
	}
	c.answer(a.answer, amqpcodec.DeliveryState{Type: amqpcodec.DescAccepted, TxnID: a.txnID})
	return nil
}

// refuse rejects a delivery. Bytes that are no AMQP message end the connection, as a malformed frame does.
// If the login has ended, the delivery gets no answer, as if the connection had been lost before it.
func (r *producerLink) refuse(a *incomingDelivery, cause error) error {
	c := r.conn
	if ended := c.session.Err(); ended != nil {
		return closeErrorFor(ended)
	}
	state := amqpcodec.Rejected(truncated(toAMQP(cause), c.peerFrameSize))
	state.TxnID = a.txnID
	c.answer(a.answer, state)
	if malformed, ok := errors.AsType[*amqpcodec.Error](cause); ok && errors.Is(cause, reason.FormatError) {
		return malformed
	}
	return nil
}

func (r *producerLink) close() {
	r.resetArriving()
	r.opened.Close()
	if r.coordinator {
		r.conn.transactions.abandon(r)
	}
}

type pendingAnswer struct {
	link         *producerLink
	id           uint32
	settled      bool // By the sender, which wants no answer.
	settleSecond bool
}

func (c *connection) answer(r pendingAnswer, state amqpcodec.DeliveryState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	answerAll([]pendingAnswer{r}, state)
}

// answerAll gives deliveries one outcome, with one frame for each run of consecutive ids, and renews their credit.
// A sender that wants no answer learns of a refusal by losing its link. The caller holds the lock.
func answerAll(answers []pendingAnswer, state amqpcodec.DeliveryState) {
	for len(answers) > 0 {
		first, n := answers[0], 1
		for next := first; n < len(answers); n++ {
			next.id++
			if answers[n] != next {
				break
			}
		}
		answers = answers[n:]
		r := first.link
		switch {
		case !first.settled:
			r.amqpSession.sendFrame(&amqpcodec.Disposition{
				Role: amqpcodec.RoleReceiver, First: first.id, Last: amqpcodec.Optional[uint32]{Value: first.id + uint32(n-1), Set: n > 1},
				Settled: !first.settleSecond, State: state,
			})
		case state.Type == amqpcodec.DescRejected:
			r.fail(state.Rejection())
		}
		r.unanswered -= uint32(n)
		r.failIfWithdrawn()
		r.grantCredit()
	}
}
