package amqp

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

var errUnknownTransaction = amqpcodec.CondUnknownTransaction.Errorf("the transaction was never declared on this connection, or has ended")

// transaction is a local transaction: a unit of work with its puts, and the outcomes that wait for its commit.
type transaction struct {
	session.Transaction
	owner         *producerLink // The coordinator link that declared it, with which it ends.
	outcomes      []outcome
	hasSends      bool
	unfinished    int   // Messages that were sent in it and have not arrived whole.
	rollbackCause error // Why it can only roll back.
}

// markRollbackOnly keeps the first cause that is not nil.
func (t *transaction) markRollbackOnly(cause error) { t.rollbackCause = cmp.Or(t.rollbackCause, cause) }

func (t *transaction) noteSend(c *connection) {
	if !t.hasSends && len(t.outcomes) == 0 {
		c.transactions.unprompted++
	}
	t.hasSends = true
}

func (t *transaction) isEmpty() bool {
	return !t.hasSends && len(t.outcomes) == 0 && t.unfinished == 0 && t.rollbackCause == nil
}

// transactions are those open on a connection. Only its reader uses them.
type transactions struct {
	connection *connection
	open       map[uint64]*transaction
	declared   uint64
	// unprompted counts those that began with a send, and so at a time that the application chose.
	unprompted uint64
}

func (ts *transactions) allEmpty() bool {
	for _, t := range ts.open {
		if !t.isEmpty() {
			return false
		}
	}
	return true
}

func (ts *transactions) find(id []byte) *transaction {
	if len(id) != 8 {
		return nil
	}
	return ts.open[binary.BigEndian.Uint64(id)]
}

// control serves a message to the coordinator.
func (ts *transactions) control(r pendingAnswer, payload []byte) error {
	sections, err := amqpcodec.ParseMessage(payload)
	if err != nil {
		return err
	}
	request := amqpcodec.Section(sections.Body.Raw).Value()
	switch kind, _ := request.Descriptor(); kind {
	case amqpcodec.DescDeclare:
		var declare amqpcodec.Declare
		if err := declare.Decode(request); err != nil {
			return err
		}
		ts.connection.answer(r, ts.declare(r.link, &declare))
	case amqpcodec.DescDischarge:
		var discharge amqpcodec.Discharge
		if err := discharge.Decode(request); err != nil {
			return err
		}
		ts.discharge(r, &discharge)
	default:
		ts.connection.answer(r, amqpcodec.Rejected(amqpcodec.CondDecodeError.Errorf("the coordinator takes only declare and discharge")))
	}
	return nil
}

func (ts *transactions) declare(owner *producerLink, declare *amqpcodec.Declare) amqpcodec.DeliveryState {
	if !declare.GlobalID.IsNull() {
		return amqpcodec.Rejected(amqpcodec.CondNotImplemented.Errorf("only local transactions are supported: leave global-id out"))
	}
	begun, err := ts.connection.session.BeginTransaction()
	if errors.Is(err, session.ErrTooManyTransactions) {
		err = amqpcodec.CondResourceLimitExceeded.Errorf("%v", err)
	}
	if err != nil {
		return amqpcodec.Rejected(toAMQP(err))
	}
	ts.declared++
	ts.open[ts.declared] = &transaction{Transaction: begun, owner: owner}
	return amqpcodec.DeliveryState{Type: amqpcodec.DescDeclared, DeclaredID: binary.BigEndian.AppendUint64(nil, ts.declared)}
}

// discharge commits a transaction, or rolls it back.
func (ts *transactions) discharge(r pendingAnswer, discharge *amqpcodec.Discharge) {
	c := ts.connection
	t := ts.find(discharge.TxnID)
	if t == nil {
		c.answer(r, amqpcodec.Rejected(errUnknownTransaction))
		return
	}
	delete(ts.open, binary.BigEndian.Uint64(discharge.TxnID))
	if t.unfinished > 0 {
		t.markRollbackOnly(amqpcodec.CondIllegalState.Errorf("one of its messages had not arrived whole"))
	}
	if !discharge.Fail && t.rollbackCause == nil {
		unit, err := t.EndForCommit(len(t.outcomes))
		if err == nil {
			ts.commit(t, unit, r)
			return
		}
		t.markRollbackOnly(err)
	}
	abandoned := ts.rollBack(t, nil)
	c.mu.Lock()
	// A commit that came too late for one of its messages says nothing against the others.
	how := linkClosed
	if !discharge.Fail && errors.Is(t.rollbackCause, errReturned) {
		how = endedByFerry
	}
	for _, v := range t.outcomes {
		if v.isUnsettled && discharge.Fail {
			v.hold = v.hold.Failed() // This counts if the consumer leaves without giving another outcome.
		}
	}
	c.pipeline.toRelease = appendAbandoned(c.pipeline.toRelease, abandoned, how)
	c.mu.Unlock()
	c.pipeline.release()
	if discharge.Fail {
		c.answer(r, amqpcodec.DeliveryState{Type: amqpcodec.DescAccepted})
	} else {
		c.answer(r, c.rolledBack(t.rollbackCause))
	}
}

func (c *connection) rolledBack(cause error) amqpcodec.DeliveryState {
	refusal := *toAMQP(fmt.Errorf("the transaction was rolled back: %w", cause))
	if !c.origin.JMS { // See qpid.go.
		refusal.Condition = amqpcodec.CondTransactionRollback
	}
	return amqpcodec.Rejected(truncated(&refusal, c.peerFrameSize))
}

// commit applies the outcomes, submits the unit, and answers the discharge when that is on disk.
func (ts *transactions) commit(t *transaction, unit *qmgr.Unit, r pendingAnswer) {
	c := ts.connection
	c.pipeline.submit()
	var confirmations []confirmation
	c.mu.Lock()
	for _, v := range t.outcomes {
		v.uncount()
		if s := v.link.amqpSession; v.isUnsettled {
			s.removeUnsettled(v.id, v.sentMessage)
			confirmations = append(confirmations, confirmation{s, amqpcodec.Disposition{Role: amqpcodec.RoleSender, First: v.id, Settled: true, State: amqpcodec.DeliveryState{Type: v.kind}}})
		}
	}
	c.mu.Unlock()
	size := unit.Size()
	for i := range t.outcomes {
		c.pipeline.apply(&t.outcomes[i], unit)
	}
	c.pipeline.release()
	c.pipeline.commit(unit, size, false, func(err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.pipeline.commitEnded(size, err) {
			return
		}
		state := amqpcodec.DeliveryState{Type: amqpcodec.DescAccepted}
		if err != nil {
			state = c.rolledBack(err)
		}
		for i := range confirmations {
			if err != nil {
				confirmations[i].disposition.State = amqpcodec.DeliveryState{Type: amqpcodec.DescModified, DeliveryFailed: true}
			}
			confirmations[i].amqpSession.sendFrame(&confirmations[i].disposition)
		}
		answerAll([]pendingAnswer{r}, state)
	})
}

// rollBack leaves with the peer the messages that it has not settled, as the specification asks, and appends
// the others to abandoned.
func (ts *transactions) rollBack(t *transaction, abandoned []abandonedMessage) []abandonedMessage {
	t.Backout()
	c := ts.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range t.outcomes {
		v.txn = nil
		if !v.isUnsettled {
			abandoned = append(abandoned, abandonedMessage{sentMessage: v.sentMessage, inTransaction: true})
		}
	}
	return abandoned
}

// abandon rolls back the transactions of a coordinator link that is closing.
func (ts *transactions) abandon(owner *producerLink) {
	for id, t := range ts.open {
		if t.owner == owner {
			delete(ts.open, id)
			ts.connection.pipeline.abandoned = ts.rollBack(t, ts.connection.pipeline.abandoned)
		}
	}
}
