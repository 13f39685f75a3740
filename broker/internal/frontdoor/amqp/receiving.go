package amqp

import (
	"errors"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	// producerCredit bounds a link's messages that are on the wire or wait for the disk.
	producerCredit = qmgr.MaxUnanswered
	// maxAssembling bounds the messages of one connection that have not arrived whole.
	maxAssembling = 2 * message.MaxContentSize
)

// receiving is a link on which the peer sends: to a queue, to wherever each message says, or to the coordinator.
type receiving struct {
	*link
	output       *qmgr.Output // Nil for an anonymous relay.
	to           route.Address
	publishes    bool
	coordinator  bool
	settleSecond bool

	// Only the reader uses these.
	arriving arrival
	idsName  string // Under which its send ids are remembered; blank if it has none.

	// The connection's lock guards these.
	deliveryCount uint32
	limit         uint32 // The delivery count at which credit runs out.
	unanswered    uint32
}

// arrival is a delivery whose first transfer has come.
type arrival struct {
	open    bool
	receipt receipt
	format  uint32
	txnID   []byte
	txn     *transaction // Nil if there is no txnID, or it is unknown.
	size    int
	payload []byte // Dropped once it is too large.
}

// admit takes a credit for a delivery's first transfer. The caller holds the lock.
func (r *receiving) admit() bool {
	if r.arriving.open {
		return true
	}
	if r.deliveryCount == r.limit {
		r.fail(errorf(amqpcodec.CondTransferLimitExceeded, "a message came without credit"))
		return false
	}
	r.deliveryCount++
	r.unanswered++
	return true
}

// grant tops the credit up, once enough has been answered to be worth a frame. The caller holds the lock.
func (r *receiving) grant() {
	if due := r.deliveryCount - r.unanswered + producerCredit; due-r.limit >= producerCredit/4 && !r.detached {
		r.limit = due
		r.announce()
	}
}

func (r *receiving) announce() {
	r.session.sendFlow(amqpcodec.Flow{
		Handle: amqpcodec.Some(r.handle), DeliveryCount: amqpcodec.Some(r.deliveryCount), LinkCredit: amqpcodec.Some(r.limit - r.deliveryCount),
	})
}

// flow follows a sender that has advanced its count without sending. The caller holds the lock.
func (r *receiving) flow(f *amqpcodec.Flow) {
	if skipped := f.DeliveryCount.Or(r.deliveryCount) - r.deliveryCount; skipped <= r.limit-r.deliveryCount {
		r.deliveryCount += skipped
		r.grant()
	}
	if f.Echo {
		r.announce()
	}
}

func (r *receiving) transfer(t *amqpcodec.Transfer, payload []byte) error {
	a, c := &r.arriving, r.session.connection
	if !a.open {
		if !t.DeliveryID.Set {
			return errorf(amqpcodec.CondInvalidField, "the first transfer of a delivery must have a delivery-id")
		}
		*a = arrival{open: true, format: t.MessageFormat.Value, receipt: receipt{link: r, id: t.DeliveryID.Value, settleSecond: r.settleSecond}}
	} else if t.DeliveryID.Or(a.receipt.id) != a.receipt.id {
		return errorf(amqpcodec.CondInvalidField, "delivery %d began before delivery %d had ended", t.DeliveryID.Value, a.receipt.id)
	}
	a.receipt.settled = a.receipt.settled || t.Settled || t.Aborted || t.Resume
	if t.ReceiverSettleMode.Or(amqpcodec.ReceiverSecond) == amqpcodec.ReceiverFirst {
		a.receipt.settleSecond = false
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
			return errorf(amqpcodec.CondResourceLimitExceeded, "over %d MiB of messages are unfinished: finish some before you begin more", maxAssembling>>20)
		}
	} else {
		payload = c.work.keep(payload, a.txnID != nil)
	}
	if t.More && !t.Aborted {
		return nil
	}
	whole := *a
	r.forgetArrival()
	if whole.txn != nil {
		whole.txn.unfinished--
	}
	// Ferry keeps no state of earlier links, and the specification has it ignore what they resume.
	if t.Aborted || t.Resume {
		c.answer(whole.receipt, amqpcodec.DeliveryState{})
		return nil
	}
	return r.deliver(&whole, payload)
}

func (r *receiving) assemble(part []byte) []byte {
	a, c := &r.arriving, r.session.connection
	c.assembling -= len(a.payload)
	a.payload = append(a.payload, part...)
	if a.size > len(a.payload) || a.size > maxPayload(c.server.QMgr) {
		a.payload = nil
	}
	c.assembling += len(a.payload)
	return a.payload
}

func (r *receiving) forgetArrival() {
	r.session.assembling -= len(r.arriving.payload)
	r.arriving = arrival{}
}

func (r *receiving) deliver(a *arrival, payload []byte) error {
	c := r.session.connection
	switch {
	case r.coordinator:
		return c.transactions.control(a.receipt, payload)
	case a.txnID == nil:
		err := r.put(a, payload)
		if err == nil {
			c.work.await(a.receipt, a.size)
			return nil
		}
		return r.refuse(a, err)
	case c.transactions.find(a.txnID) == nil || a.txn == nil:
		a.txnID = nil
		return r.refuse(a, errUnknownTransaction)
	}
	err := c.transactions.reserve(a.txn, a.size)
	if err == nil {
		err = r.put(a, payload)
	}
	if err != nil {
		// A client does not wait for the outcome of a transacted send, so the commit must tell it.
		a.txn.doom(err)
		return r.refuse(a, err)
	}
	c.answer(a.receipt, amqpcodec.DeliveryState{Type: amqpcodec.DescAccepted, TxnID: a.txnID})
	return nil
}

// refuse rejects a delivery. Bytes that are no AMQP message end the connection, as a malformed frame does.
func (r *receiving) refuse(a *arrival, cause error) error {
	c := r.session.connection
	state := amqpcodec.Rejected(fitted(toAMQP(cause), c.peerFrameSize))
	state.TxnID = a.txnID
	c.answer(a.receipt, state)
	if malformed, ok := errors.AsType[*amqpcodec.Error](cause); ok && errors.Is(cause, reason.FormatError) {
		return malformed
	}
	return nil
}

func (r *receiving) close() {
	r.forgetArrival()
	if r.output != nil {
		r.output.Close()
	}
	if r.coordinator {
		r.session.transactions.abandon(r)
	}
}

// receipt is what it takes to answer one delivery.
type receipt struct {
	link         *receiving
	id           uint32
	settled      bool // By the sender, which wants no answer.
	settleSecond bool
}

func (c *connection) answer(r receipt, state amqpcodec.DeliveryState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	answerAll([]receipt{r}, state)
}

// answerAll gives deliveries one outcome, a run of them in one frame, and renews their credit.
// A sender that wants no answer learns of a refusal by losing its link. The caller holds the lock.
func answerAll(receipts []receipt, state amqpcodec.DeliveryState) {
	for len(receipts) > 0 {
		first, n := receipts[0], 1
		for next := first; n < len(receipts); n++ {
			next.id++
			if receipts[n] != next {
				break
			}
		}
		receipts = receipts[n:]
		r := first.link
		switch {
		case !first.settled:
			r.session.sendFrame(&amqpcodec.Disposition{
				Role: amqpcodec.RoleReceiver, First: first.id, Last: amqpcodec.Optional[uint32]{Value: first.id + uint32(n-1), Set: n > 1},
				Settled: !first.settleSecond, State: state,
			})
		case state.Type == amqpcodec.DescRejected:
			r.fail(state.Rejection())
		}
		r.unanswered -= uint32(n)
		r.grant()
	}
}
