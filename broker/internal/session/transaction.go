package session

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const maxTransactions = 4096

// ErrTooManyTransactions refuses a transaction over the limit. IBM MQ has no reason code for it.
var ErrTooManyTransactions = fmt.Errorf("a connection may have %d transactions open: end some", maxTransactions)

var errTransactionEnded = reason.Errorf(reason.BackedOut, "the transaction has ended: begin another")

// Transaction is a unit of work that belongs to one connection, counts against that connection's limits, and ends with
// it. The unit of work that Begin opens differs in having an id and a time-out, and no connection. Each wraps a
// qmgr.Unit, which is only the set of changes that commit together.
type Transaction struct {
	session    *Session
	unit       *qmgr.Unit // Nil once it has ended.
	putBytes   int        // Of its messages' contents.
	reserved   int        // Its share of the connection's transactionBytes, which is at least putBytes.
	puts, gets int64      // Its share of the connection's uncommitted counts.
}

func (s *Session) BeginTransaction() (Transaction, error) {
	if err := s.Err(); err != nil {
		return Transaction{}, err
	}
	if len(s.transactions) >= maxTransactions {
		return Transaction{}, ErrTooManyTransactions
	}
	if s.transactions == nil {
		s.transactions = map[*qmgr.Unit]struct{}{}
	}
	unit := s.qm.Begin()
	unit.ActAs(s.Actor())
	s.transactions[unit] = struct{}{}
	return Transaction{session: s, unit: unit}, nil
}

// Reserve bounds the memory that the connection's open transactions hold together. A put reserves what it lacks, so a
// door calls this only to refuse a message before it decodes it.
func (t *Transaction) Reserve(bytes int) error {
	if t.unit == nil {
		return errTransactionEnded
	}
	if t.session.transactionBytes+bytes > qmgr.MaxUnitBytes {
		return reason.Errorf(reason.SyncpointLimitReached, "the connection's open transactions would hold over %d MiB: commit", qmgr.MaxUnitBytes>>20)
	}
	t.reserved += bytes
	t.session.transactionBytes += bytes
	return nil
}

// Put is Output.Put in the transaction.
func (t *Transaction) Put(out *Output, m *message.Message) error {
	if err := t.countPut(m); err != nil {
		return err
	}
	err := out.Put(t.unit, m)
	if err == nil {
		t.note(1, 0)
	}
	return err
}

// PutOnce is Output.PutOnce in the transaction.
func (t *Transaction) PutOnce(out *Output, m *message.Message, key qmgr.PutKey) (busy <-chan struct{}, err error) {
	if err := t.countPut(m); err != nil {
		return nil, err
	}
	key.InTransaction = true
	busy, err = out.PutOnce(t.unit, m, key)
	if busy != nil {
		t.putBytes -= len(m.Content) // The next try counts it again.
	} else if err == nil {
		t.note(1, 0)
	}
	return busy, err
}

func (t *Transaction) countPut(m *message.Message) error {
	err := t.Reserve(max(t.putBytes+len(m.Content)-t.reserved, 0))
	if err == nil {
		t.putBytes += len(m.Content)
	}
	return err
}

// Consume gives the transaction a taken message to remove. After an error the caller still holds it.
func (t *Transaction) Consume(delivery qmgr.Delivery) error {
	if !t.isOpen() {
		return errTransactionEnded
	}
	err := t.unit.Consume(delivery)
	if err == nil {
		t.note(0, 1)
	}
	return err
}

// NoteGets shows, in DISPLAY CONN, gets that the door will add at the commit.
func (t *Transaction) NoteGets(count int) {
	if t.unit != nil {
		t.note(0, int64(count))
	}
}

func (t *Transaction) note(puts, gets int64) {
	t.puts, t.gets = t.puts+puts, t.gets+gets
	if c := t.session.connection; c != nil {
		c.uncommitted.add(puts, gets)
	}
}

// EndForCommit ends the transaction, and returns its unit. The caller adds the given number of gets to that, and commits
// it. If they would take it over MAXUMSGS, the transaction stays open for Backout.
func (t *Transaction) EndForCommit(gets int) (*qmgr.Unit, error) {
	if !t.isOpen() {
		return nil, errTransactionEnded
	}
	if limit := object.MaxUncommitted.Of(t.session.qm.Catalog.QMgrDefinition()); t.unit.Len()+gets > limit {
		return nil, reason.Errorf(reason.SyncpointLimitReached, "it holds over MAXUMSGS(%d) messages: commit more often, or raise the limit", limit)
	}
	return t.end(), nil
}

// Backout counts nothing against the consumed messages. It does nothing after the transaction's end, so it can be deferred.
func (t *Transaction) Backout() {
	if t.isOpen() {
		t.end().Backout()
	}
}

func (t *Transaction) isOpen() bool {
	if t.unit == nil {
		return false
	}
	_, open := t.session.transactions[t.unit] // Session.Close may have ended it.
	return open
}

func (t *Transaction) end() *qmgr.Unit {
	unit := t.unit
	t.unit = nil
	delete(t.session.transactions, unit)
	t.session.transactionBytes -= t.reserved
	t.note(-t.puts, -t.gets)
	return unit
}

// uncommitted counts the puts and gets of a connection's transactions, for readers on other goroutines.
type uncommitted struct {
	puts, gets atomic.Int64
	since      atomic.Int64 // In Unix nanoseconds. It is zero while both counts are.
}

func (u *uncommitted) add(puts, gets int64) {
	if u.puts.Add(puts)+u.gets.Add(gets) == 0 {
		u.since.Store(0)
	} else if u.since.Load() == 0 {
		u.since.Store(time.Now().UnixNano())
	}
}

func (u *uncommitted) status() UnitStatus {
	since := u.since.Load()
	if since == 0 {
		return UnitStatus{}
	}
	return UnitStatus{State: UnitActive, Since: time.Unix(0, since), Puts: int(u.puts.Load()), Gets: int(u.gets.Load())}
}
