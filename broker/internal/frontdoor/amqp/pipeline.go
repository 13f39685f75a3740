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
	// maxCommittingBytes is how much of one connection's puts may wait for the disk before Ferry stops reading from it.
	maxCommittingBytes = 4 << 20
)

// pipeline turns what a connection's frames ask for, outside transactions, into few units of work, and keeps
// several of those committing at once. Only the reader calls it.
type pipeline struct {
	connection *connection
	message    message.Message // Scratch space.
	puts       *batch
	removals   *batch             // These are kept apart from the puts, since a full disk refuses only puts.
	toRelease  []queue.Hold       // These go back to their queues together.
	abandoned  []abandonedMessage // Left by the links that are closing.
	outcomes   []outcome          // Scratch space.

	// The connection's lock guards these.
	committing      int
	committingBytes int
}

// batch is one unit of work, and the deliveries to answer when it has committed.
type batch struct {
	connection    *connection
	unit          *qmgr.Unit
	server        *Server // The pool is shared, and the unit works only on this server's queue manager.
	arena         []byte  // Holds the payloads until the journal has copied them.
	size          int
	answers       []pendingAnswer
	confirmations []confirmation
	done          func(error)
}

// confirmation settles deliveries that the peer gave an outcome and left unsettled.
type confirmation struct {
	amqpSession *amqpSession
	disposition amqpcodec.Disposition
}

var batches sync.Pool

func (p *pipeline) newBatch() *batch {
	b, _ := batches.Get().(*batch)
	if c := p.connection; b == nil || b.server != c.server {
		b = &batch{unit: c.session.NewBatchUnit(), server: c.server}
		b.done = b.finish
	}
	b.connection = p.connection
	b.unit.ActAs(p.connection.session.Actor())
	return b
}

func (p *pipeline) putUnit() *qmgr.Unit {
	if p.puts == nil {
		p.puts = p.newBatch()
	}
	return p.puts.unit
}

func (p *pipeline) removalBatch() *batch {
	if p.removals == nil {
		p.removals = p.newBatch()
	}
	return p.removals
}

// copyPayload copies a payload out of the read buffer. Unless it must outlast the batch, it goes into the batch's arena.
func (p *pipeline) copyPayload(payload []byte, outlastsBatch bool) []byte {
	if outlastsBatch {
		return bytes.Clone(payload)
	}
	p.putUnit()
	b := p.puts
	if len(b.arena)+len(payload) > cap(b.arena) {
		b.arena = make([]byte, 0, max(2*cap(b.arena), len(payload)))
	}
	b.arena = append(b.arena, payload...)
	return b.arena[len(b.arena)-len(payload):]
}

func (p *pipeline) answerAfterCommit(r pendingAnswer, size int) {
	p.puts.answers = append(p.puts.answers, r)
	p.puts.size += size
}

func (p *pipeline) full() bool {
	return p.puts != nil && (max(p.puts.size, len(p.puts.arena)) >= maxBatchBytes || len(p.puts.answers) >= maxBatchMessages)
}

// release returns to their queues, all together, the messages that the peer has released, so that they keep their order.
func (p *pipeline) release() {
	queue.ReleaseAll(p.toRelease)
	p.toRelease = nil
}

// submit starts committing all that has been asked for so far.
func (p *pipeline) submit() {
	p.release()
	if b := p.removals; b != nil {
		p.removals = nil
		// If nobody waits for them they can share a later sync. A crash before it only brings them again.
		b.unit.Entry().Deferrable = len(b.confirmations) == 0
		p.commit(b.unit, 0, len(b.confirmations) > 0, b.done)
	}
	if b := p.puts; b != nil {
		p.puts = nil
		p.message = message.Message{}
		p.commit(b.unit, b.size, false, b.done)
	}
}

// commit submits a unit that puts size bytes. If last is set, it completes after all that are under way.
// The function done must call commitEnded.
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

// commitEnded reports whether the outcome is known. If it is not, the connection ends without an answer.
// The caller holds the lock.
func (p *pipeline) commitEnded(size int, err error) bool {
	p.committing--
	p.committingBytes -= size
	p.connection.progress.Broadcast()
	if errors.Is(err, reason.OutcomePending) {
		p.connection.abort(amqpcodec.CondInternalError.Errorf("%v", err))
		return false
	}
	return true
}

// finish answers the batch's deliveries after its commit, and returns the batch to the pool.
func (b *batch) finish(err error) {
	c := b.connection
	c.mu.Lock()
	switch known := c.pipeline.commitEnded(b.size, err); {
	case !known:
	case err != nil:
		answerAll(b.answers, amqpcodec.Rejected(truncated(toAMQP(err), c.peerFrameSize)))
		if len(b.confirmations) > 0 {
			c.abort(toAMQP(err))
		}
	default:
		answerAll(b.answers, amqpcodec.DeliveryState{Type: amqpcodec.DescAccepted})
		for i := range b.confirmations {
			b.confirmations[i].amqpSession.sendFrame(&b.confirmations[i].disposition)
		}
	}
	c.mu.Unlock()
	clear(b.answers)
	b.arena, b.answers = b.arena[:0], b.answers[:0]
	b.connection, b.size, b.confirmations = nil, 0, nil
	batches.Put(b)
}

// wait returns when all that has been asked for is on disk and answered.
func (p *pipeline) wait() {
	p.submit()
	c := p.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	for p.committing > 0 {
		c.progress.Wait()
	}
}
