package amqpcodec

import "bytes"

// MaxTxnIDLen is the most bytes that a transaction's id may have.
const MaxTxnIDLen = 32

// The capabilities of a transaction coordinator.
const (
	LocalTransactions   = "amqp:local-transactions"
	MultiTxnsPerSession = "amqp:multi-txns-per-ssn"
	MultiSessionsPerTxn = "amqp:multi-ssns-per-txn"
)

// Coordinator is the target of a link that controls transactions.
type Coordinator struct{ Capabilities []string }

func (c *Coordinator) Decode(v Value) error {
	r := readFields(v, DescCoordinator)
	c.Capabilities = r.symbols("capabilities")
	return r.err
}

func (c *Coordinator) Append(dst []byte) []byte {
	return writeFields(dst, DescCoordinator).symbols(c.Capabilities).end()
}

// Declare begins a transaction. It travels in a message's amqp-value section.
type Declare struct {
	GlobalID Value // Null for a local transaction.
}

func (d *Declare) Decode(v Value) error {
	r := readFields(v, DescDeclare)
	d.GlobalID = r.next().Clone()
	return r.err
}

// Append encodes the request, without the section around it.
func (d *Declare) Append(dst []byte) []byte {
	return writeFields(dst, DescDeclare).value(d.GlobalID).end()
}

// Discharge commits a transaction, or rolls it back if Fail is set. It travels as Declare does.
type Discharge struct {
	TxnID []byte
	Fail  bool
}

func (d *Discharge) Decode(v Value) error {
	r := readFields(v, DescDischarge)
	d.TxnID = bytes.Clone(r.txnID())
	d.Fail = r.flag("fail")
	return r.err
}

// Append encodes the request, without the section around it. Fail has no default, so it is always stated.
func (d *Discharge) Append(dst []byte) []byte {
	w := writeFields(dst, DescDischarge)
	return w.put(AppendBinary(w.buf, d.TxnID)).boolean(Some(d.Fail)).end()
}

func (r *fieldReader) txnID() []byte {
	id := r.require("txn-id").bytes("txn-id", KindBinary)
	if len(id) > MaxTxnIDLen {
		r.invalid("txn-id", "may have at most 32 bytes")
	}
	return id
}
