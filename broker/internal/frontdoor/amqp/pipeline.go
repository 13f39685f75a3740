package amqp

import (
	"bytes"
	"errors"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	// A batch is submitted at these sizes, even if more frames are there to read.
	maxBatchBytes    = 256 << 10
	maxBatchMessages = 512
	// maxCommittingBytes is how much of one connection's may wait for the disk before it is no longer read.
	maxCommittingBytes = 4 << 20
)

// pipeline turns what a connection's frames ask for, outside transactions, into few units of work, and keeps
// several of those committing at once. Only the reader calls it.
type pipeline struct {
	connection *connection
	message    message.Message // Scratch space.
	puts       *batch
	removals   *batch // Apart from the puts, since a full disk refuses only those.
	returned   []queue.Hold
	abandoned  []abandonment // By the links that are closing.
	verdicts   []verdict     // Scratch space.

	// The connection's lock guards these.
	committing      int
	committingBytes int
}

// batch is one unit of work, and who waits to hear of it.
type batch struct {
	connection *connection
	unit       *qmgr.Unit
	manager    *qmgr.Manager
	arena      []byte // Holds the payloads until the journal has copied them.
	size       int
	receipts   []receipt
	echoes     []echo
	done       func(error)
}

// echo settles deliveries that the peer gave an outcome and left unsettled.
type echo struct {
	session     *session
	disposition amqpcodec.Disposition
}

var batches sync.Pool

func (p *pipeline) newBatch() *batch {
	b, _ := batches.Get().(*batch)
	if qm := p.connection.server.QMgr; b == nil || b.manager != qm {
		b = &batch{unit: qm.BeginUnlimited(), manager: qm}
		b.done = b.finish
	}
	b.connection = p.connection
	return b
}

func (p *pipeline) putting() *qmgr.Unit {
	if p.puts == nil {
		p.puts = p.newBatch()
	}
	return p.puts.unit
}

func (p *pipeline) removing() *batch {
	if p.removals == nil {
		p.removals = p.newBatch()
	}
	return p.removals
}

// keep copies a payload out of the read buffer: for as long as the batch lasts, or for good.
func (p *pipeline) keep(payload []byte, forGood bool) []byte {
	if forGood {
		return bytes.Clone(payload)
	}
	p.putting()
	b := p.puts
	if len(b.arena)+len(payload) > cap(b.arena) {
		b.arena = make([]byte, 0, max(2*cap(b.arena), len(payload)))
	}
	b.arena = append(b.arena, payload...)
	return b.arena[len(b.arena)-len(payload):]
}

// await answers a put once its batch is on disk.
func (p *pipeline) await(r receipt, size int) {
	p.puts.receipts = append(p.puts.receipts, r)
	p.puts.size += size
}

func (p *pipeline) full() bool {
	return p.puts != nil && (max(p.puts.size, len(p.puts.arena)) >= maxBatchBytes || len(p.puts.receipts) >= maxBatchMessages)
}

// release returns together the messages that the peer has given back, so that they keep their order.
func (p *pipeline) release() {
	queue.ReleaseAll(p.returned)
	p.returned = nil
}

// submit starts committing all that has been asked for so far.
func (p *pipeline) submit() {
	p.release()
	if b := p.removals; b != nil {
		p.removals = nil
		// If nobody waits for them they can share a later sync. A crash before it only brings them again.
		b.unit.Entry().Unhurried = len(b.echoes) == 0
		p.commit(b.unit, 0, len(b.echoes) > 0, b.done)
	}
	if b := p.puts; b != nil {
		p.puts = nil
		p.message = message.Message{}
		p.commit(b.unit, b.size, false, b.done)
	}
}

// commit submits a unit that puts size bytes. If last, it ends after all that are under way.
// Done must call ended.
func (p *pipeline) commit(unit *qmgr.Unit, size int, last bool, done func(error)) {
	p.connection.mu.Lock()
	follows := size > 0 && p.committingBytes > 0 || last && p.committing > 0
	p.committing++
	p.committingBytes += size
	p.connection.mu.Unlock()
	if err := unit.Submit(follows, done); err != nil {
		done(err)
	}
}

// ended reports whether the outcome can be told. If it cannot, the connection ends instead. The caller holds the lock.
func (p *pipeline) ended(size int, err error) bool {
	p.committing--
	p.committingBytes -= size
	p.connection.relieved.Broadcast()
	if errors.Is(err, reason.OutcomePending) {
		p.connection.abort(errorf(amqpcodec.CondInternalError, "%v", err))
		return false
	}
	return true
}

func (b *batch) finish(err error) {
	c := b.connection
	c.mu.Lock()
	switch known := c.work.ended(b.size, err); {
	case !known:
	case err != nil:
		answerAll(b.receipts, amqpcodec.Rejected(fitted(toAMQP(err), c.peerFrameSize)))
		if len(b.echoes) > 0 {
			c.abort(toAMQP(err))
		}
	default:
		answerAll(b.receipts, amqpcodec.DeliveryState{Type: amqpcodec.DescAccepted})
		for i := range b.echoes {
			b.echoes[i].session.sendFrame(&b.echoes[i].disposition)
		}
	}
	c.mu.Unlock()
	clear(b.receipts)
	b.connection, b.size, b.arena, b.receipts, b.echoes = nil, 0, b.arena[:0], b.receipts[:0], nil
	batches.Put(b)
}

// settle returns when all that has been asked for is on disk and answered.
func (p *pipeline) settle() {
	p.submit()
	c := p.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	for p.committing > 0 {
		c.relieved.Wait()
	}
}
