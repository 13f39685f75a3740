package amqp

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

var errUnknownTransaction = errorf(amqpcodec.CondUnknownTransaction, "the transaction was never declared on this connection, or has ended")

// transaction is a local transaction: a unit of work with its puts, and the outcomes that wait for its commit.
type transaction struct {
	owner      *receiving // The coordinator link that declared it, with which it ends.
	unit       *qmgr.Unit
	verdicts   []verdict
	size       int   // Of the messages sent in it.
	unfinished int   // Those of them that have not arrived whole.
	doomed     error // Why it can only roll back.
}

func (t *transaction) doom(cause error) {
	if t.doomed == nil {
		t.doomed = cause
	}
}

// transactions are those open on a connection. Only its reader uses them.
type transactions struct {
	connection *connection
	open       map[uint64]*transaction
	declared   uint64
	size       int // Of all that are open.
}

func (ts *transactions) find(id []byte) *transaction {
	if len(id) != 8 {
		return nil
	}
	return ts.open[binary.BigEndian.Uint64(id)]
}

// reserve bounds the memory that a connection's open transactions hold between them.
func (ts *transactions) reserve(t *transaction, size int) error {
	if ts.size+size > qmgr.MaxUnitBytes {
		return reason.Errorf(reason.SyncpointLimitReached, "the connection's open transactions would hold over %d MiB: commit", qmgr.MaxUnitBytes>>20)
	}
	t.size, ts.size = t.size+size, ts.size+size
	return nil
}

func (ts *transactions) remove(id uint64) {
	ts.size -= ts.open[id].size
	delete(ts.open, id)
}

// control serves a message to the coordinator.
func (ts *transactions) control(r receipt, payload []byte) error {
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
		ts.connection.answer(r, amqpcodec.Rejected(errorf(amqpcodec.CondDecodeError, "the coordinator takes only declare and discharge")))
	}
	return nil
}

func (ts *transactions) declare(owner *receiving, declare *amqpcodec.Declare) amqpcodec.DeliveryState {
	if !declare.GlobalID.IsNull() {
		return amqpcodec.Rejected(errorf(amqpcodec.CondNotImplemented, "only local transactions are supported: leave global-id out"))
	}
	if len(ts.open) >= maxTransactions {
		return amqpcodec.Rejected(errorf(amqpcodec.CondResourceLimitExceeded, "a connection may have %d transactions open: end some", maxTransactions))
	}
	if ts.open == nil {
		ts.open = make(map[uint64]*transaction)
	}
	ts.declared++
	ts.open[ts.declared] = &transaction{owner: owner, unit: ts.connection.server.QMgr.Begin()}
	return amqpcodec.DeliveryState{Type: amqpcodec.DescDeclared, DeclaredID: binary.BigEndian.AppendUint64(nil, ts.declared)}
}

func (ts *transactions) discharge(r receipt, discharge *amqpcodec.Discharge) {
	c := ts.connection
	t := ts.find(discharge.TxnID)
	if t == nil {
		c.answer(r, amqpcodec.Rejected(errUnknownTransaction))
		return
	}
	ts.remove(binary.BigEndian.Uint64(discharge.TxnID))
	if t.unfinished > 0 {
		t.doom(errorf(amqpcodec.CondIllegalState, "one of its messages had not arrived whole"))
	}
	if limit := object.MaxUncommitted.Of(c.server.QMgr.QMgrDefinition()); t.unit.Len()+len(t.verdicts) > limit {
		t.doom(reason.Errorf(reason.SyncpointLimitReached, "it holds over MAXUMSGS(%d) messages: commit more often, or raise the limit", limit))
	}
	if !discharge.Fail && t.doomed == nil {
		ts.commit(t, r)
		return
	}
	left := ts.rollBack(t, nil)
	c.mu.Lock()
	// A commit that came too late for one of its messages says nothing against the others.
	how := linkClosed
	if !discharge.Fail && errors.Is(t.doomed, errReturned) {
		how = endedByFerry
	}
	for _, v := range t.verdicts {
		if v.listed && discharge.Fail {
			v.hold = v.hold.Failed() // Should the consumer leave without another outcome.
		}
	}
	c.work.returned = returnAbandoned(c.work.returned, left, how)
	c.mu.Unlock()
	c.work.release()
	if discharge.Fail {
		c.answer(r, amqpcodec.DeliveryState{Type: amqpcodec.DescAccepted})
	} else {
		c.answer(r, c.rolledBack(t.doomed))
	}
}

func (c *connection) rolledBack(cause error) amqpcodec.DeliveryState {
	refusal := *toAMQP(fmt.Errorf("the transaction was rolled back: %w", cause))
	refusal.Condition = c.rollbackCondition(refusal.Condition)
	return amqpcodec.Rejected(fitted(&refusal, c.peerFrameSize))
}

func (ts *transactions) commit(t *transaction, r receipt) {
	c := ts.connection
	c.work.submit()
	var echoes []echo
	c.mu.Lock()
	for _, v := range t.verdicts {
		v.decided()
		if s := v.link.session; v.listed {
			s.forget(v.id, v.sent)
			echoes = append(echoes, echo{s, amqpcodec.Disposition{Role: amqpcodec.RoleSender, First: v.id, Settled: true, State: amqpcodec.DeliveryState{Type: v.outcome}}})
		}
	}
	c.mu.Unlock()
	size := t.unit.Size()
	for i := range t.verdicts {
		c.work.carryOut(&t.verdicts[i], t.unit)
	}
	c.work.release()
	c.work.commit(t.unit, size, false, func(err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.work.ended(size, err) {
			return
		}
		state := amqpcodec.DeliveryState{Type: amqpcodec.DescAccepted}
		if err != nil {
			state = c.rolledBack(err)
		}
		for i := range echoes {
			if err != nil {
				echoes[i].disposition.State = amqpcodec.DeliveryState{Type: amqpcodec.DescModified, DeliveryFailed: true}
			}
			echoes[i].session.sendFrame(&echoes[i].disposition)
		}
		answerAll([]receipt{r}, state)
	})
}

// rollBack leaves with the peer the messages that it has not settled, as the specification asks, and appends
// the others to left.
func (ts *transactions) rollBack(t *transaction, left []abandonment) []abandonment {
	t.unit.Backout()
	c := ts.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range t.verdicts {
		v.txn = nil
		if !v.listed {
			left = append(left, abandonment{sent: v.sent, inTransaction: true})
		}
	}
	return left
}

func (ts *transactions) abandon(owner *receiving) {
	for id, t := range ts.open {
		if t.owner == owner {
			ts.remove(id)
			ts.connection.work.abandoned = ts.rollBack(t, ts.connection.work.abandoned)
		}
	}
}
