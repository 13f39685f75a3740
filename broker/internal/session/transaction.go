package session

import (
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const maxTransactions = 4096

// ErrTooManyTransactions refuses a transaction over the limit. IBM MQ has no reason code for it.
var ErrTooManyTransactions = fmt.Errorf("a connection may have %d transactions open: end some", maxTransactions)

// Transaction is a unit of work that belongs to a connection, and counts against that connection's limits.
type Transaction struct {
	Unit    *qmgr.Unit
	session *Session
	bytes   int // Of the messages that were put in it.
}

// BeginTransaction returns a transaction. The caller calls End, and then commits or backs out its unit.
func (s *Session) BeginTransaction() (Transaction, error) {
	if err := s.Err(); err != nil {
		return Transaction{}, err
	}
	if s.transactions >= maxTransactions {
		return Transaction{}, ErrTooManyTransactions
	}
	s.transactions++
	return Transaction{Unit: s.qm.Begin(), session: s}, nil
}

// Reserve comes before each put. It bounds the memory that the connection's open transactions hold together.
func (t *Transaction) Reserve(bytes int) error {
	if t.session.transactionBytes+bytes > qmgr.MaxUnitBytes {
		return reason.Errorf(reason.SyncpointLimitReached, "the connection's open transactions would hold over %d MiB: commit", qmgr.MaxUnitBytes>>20)
	}
	t.bytes += bytes
	t.session.transactionBytes += bytes
	return nil
}

// CheckCommit refuses a commit that would be over MAXUMSGS with the gets that have yet to join the unit.
func (t *Transaction) CheckCommit(gets int) error {
	if limit := object.MaxUncommitted.Of(t.session.qm.Catalog.QMgrDefinition()); t.Unit.Len()+gets > limit {
		return reason.Errorf(reason.SyncpointLimitReached, "it holds over MAXUMSGS(%d) messages: commit more often, or raise the limit", limit)
	}
	return nil
}

// End takes the transaction off its connection's totals.
func (t *Transaction) End() {
	t.session.transactions--
	t.session.transactionBytes -= t.bytes
}
