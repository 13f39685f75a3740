package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// receiver is one connection of a receiving channel. It puts on one goroutine, and gives receipts on another.
type receiver struct {
	putter
	id          streamID
	partner     string
	compression compression
	packer      *packer
	line        *line
	gauge       gauge

	ctx  context.Context
	end  context.CancelCauseFunc
	over chan struct{} // Closed once it will commit nothing more.

	at         checkpoint // As it will be when the commits under way are done.
	numbering  numbering
	commits    chan commit
	probes     chan struct{} // Each asks for a heartbeat at once.
	unfinished atomic.Int32
	lastWaits  atomic.Bool // The last message went to a waiting queue.
	// stuckOn is the error with which the stream's last connection ended over a message, until this one commits any.
	stuckOn string
}

// commit is a unit of work under way, and the receipt that it earns.
type commit struct {
	receipt  receipt
	complete bool
	sequence uint64
	outcome  chan error
}

func newReceiver(m *Manager, def object.Definition, greeting hello, l *line) *receiver {
	r := &receiver{
		putter: putter{
			manager: m, def: def, terms: m.termsOf(def).agree(greeting.Terms),
			logger: m.logger.With("channel", def.Name(), "partner", greeting.QMgr),
		},
		id:          streamID{def.Name(), greeting.XmitQ, greeting.QMID},
		partner:     greeting.QMgr,
		compression: greeting.Offer.agree(offerOf(def)),
		probes:      make(chan struct{}, 1),
		line:        l,
		over:        make(chan struct{}),
		commits:     make(chan commit, window),
	}
	r.packer = newPacker(r.compression)
	r.ctx, r.end = context.WithCancelCause(context.Background())
	r.gauge.status = Status{
		Name: def.Name(), Type: object.ChannelType.Of(def), Cluster: greeting.Cluster, State: Binding,
		ConnName: l.partnerAddress(), User: l.user.Owner(),
	}
	if peer := l.conn.Peer; peer != nil {
		r.gauge.status.Certificate = peer.Subject.String()
	}
	return r
}

// serve runs a receiver that was admitted, and returns its last words.
func (r *receiver) serve(greeting hello) goodbye {
	defer func() {
		r.manager.mu.Lock()
		delete(r.manager.receivers, r.id)
		r.manager.mu.Unlock()
		close(r.over)
	}()
	defer context.AfterFunc(r.manager.ctx, func() { r.end(errClosing) })()
	interrupted := make(chan struct{})
	context.AfterFunc(r.ctx, func() { r.line.interrupt(); close(interrupted) })

	final := make(chan bool, 1)
	err := r.welcome(greeting)
	go func() { final <- r.giveReceipts() }()
	for err == nil && r.ctx.Err() == nil {
		err = r.receiveBatch()
	}
	r.end(err)
	<-interrupted
	close(r.commits)

	cause := context.Cause(r.ctx)
	if _, asked := errors.AsType[farewell](cause); asked || errors.Is(cause, errClosing) {
		r.logger.Info("channel ended", "cause", cause)
	} else if cause.Error() != r.stuckOn {
		r.logger.Warn("channel ended", "error", cause)
	}
	return goodbye{Cause: cause.Error(), Final: <-final}
}

func (r *receiver) welcome(greeting hello) (err error) {
	m := r.manager
	if r.at, _, err = m.ledger.received.Get(r.id.key()); err != nil {
		return err
	}
	// The sender will act on the checkpoint. Only a commit proves that no other instance has moved it since.
	if m.replicated {
		err = m.ledger.received.Save(r.id.key(), r.at)
	}
	if err := cmp.Or(err, context.Cause(r.ctx)); err != nil {
		return err
	}
	order := m.orders.of(r.id.Channel).Reset
	answer := welcome{QMgr: m.qm.Name(), QMID: m.qm.QMID(), Checkpoint: r.at, Terms: r.terms, Compression: r.compression, Reset: order}
	if err := sendJSON(r.line, frameWelcome, answer); err != nil {
		return err
	}
	if r.numbering, err = readJSON[numbering](r.line, frameBegin); err != nil {
		return err
	}
	r.line.watch(r.terms)
	r.gauge.connected(greeting.QMgr, greeting.QMID, r.terms, r.compression, r.lastNumber(r.at))
	r.stuckOn, _ = m.stuck.Get(r.id)
	if r.stuckOn == "" {
		r.logger.Info("channel is running")
	}
	return m.finishReset(r.id.Channel, order)
}

func (r *receiver) lastNumber(at checkpoint) uint64 {
	return r.numbering.of(at.Sequence, r.terms.SequenceWrap)
}

// giveReceipts waits for every commit, and reports whether the receipts that it wrote tell the whole truth.
func (r *receiver) giveReceipts() (whole bool) {
	var beats <-chan time.Time
	if interval := r.terms.heartbeat(); interval > 0 {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		beats = ticker.C
	}
	whole = true
	var payload []byte
	for {
		select {
		case <-beats:
			r.line.write(frameHeartbeat)
		case <-r.probes:
			r.line.write(frameHeartbeat)
		case c, open := <-r.commits:
			if !open {
				return whole
			}
			if err := <-c.outcome; err != nil || !whole {
				whole = false
				r.end(err)
				continue
			}
			if c.complete {
				r.gauge.countBatch(c.receipt.count, c.sequence)
			}
			payload = c.receipt.append(payload[:0])
			r.line.write(frameReceipt, payload)
		}
		if err := r.line.flush(); err != nil {
			r.end(err)
		}
	}
}

func (r *receiver) readBatch() (batchHeader, []*message.Message, error) {
	payload, err := r.line.read(frameBatch, maxControlFrame)
	if err != nil {
		return batchHeader{}, nil, err
	}
	header, err := parseBatchHeader(payload)
	switch {
	case err != nil || header.id == "" || len(header.id) > 64 || header.count < 1 || header.count > r.terms.BatchSize:
		return header, nil, errors.New("protocol error: a batch header is malformed")
	case header.recorded && header.follows != r.at:
		return header, nil, fmt.Errorf("protocol error: a batch follows message %d, and the checkpoint is at %d", header.follows.Sequence, r.at.Sequence)
	}
	messages := make([]*message.Message, header.count)
	limit := r.terms.MaxMessageLength + maxControlFrame
	sent, size, contents := 0, 0, 0
	for i := range messages {
		if contents >= maxBatchBytes || size >= 2*maxBatchBytes {
			return header, nil, fmt.Errorf("protocol error: a batch is over %d MiB", maxBatchBytes>>20)
		}
		if payload, err = r.line.read(frameMessage, limit+maxPackingOverhead); err != nil {
			return header, nil, err
		}
		sent += len(payload)
		if payload, err = r.packer.unpack(payload, limit); err != nil {
			return header, nil, fmt.Errorf("protocol error: %w", err)
		}
		m, err := message.Decode(payload)
		if err != nil {
			return header, nil, fmt.Errorf("protocol error: %w", err)
		}
		if m.Transmission == nil || m.Persistence == message.Persistent && !header.recorded {
			return header, nil, errors.New("protocol error: a message has no destination, or is persistent in a fast batch")
		}
		messages[i], size, contents = m, size+len(payload), contents+len(m.Content)
	}
	r.gauge.countBytes(sent)
	return header, messages, nil
}

func (r *receiver) receiveBatch() error {
	header, messages, err := r.readBatch()
	if err != nil {
		return err
	}
	err = r.putBatch(header, messages)
	if err != nil && r.ctx.Err() == nil {
		r.manager.stuck.Add(r.id, err.Error())
	}
	return err
}

// putBatch commits a batch as one unit of work. But before it waits or fails over one message it commits those
// before it, which may themselves be what fills the queue.
func (r *receiver) putBatch(header batchHeader, messages []*message.Message) error {
	r.answered = route.Address{}
	part := "channel " + r.id.Channel + " from " + r.partner
	unit, submitted := r.manager.qm.BeginFor(part), 0
	submit := func(count int) error {
		if count == submitted {
			return nil
		}
		full := unit
		unit, submitted = r.manager.qm.BeginFor(part), count
		return r.submit(full, header, count)
	}
	for i, m := range messages {
		m.Transmission.Hops++
		var refused waiting.Refusal
		paused := false
		for {
			wait, err := r.try(unit, m, &refused)
			if wait == 0 && err == nil {
				break
			}
			if failed := submit(i); failed != nil || wait == 0 {
				return errors.Join(err, failed)
			}
			paused = true
			if err := r.pause(wait, err); err != nil {
				return err
			}
		}
		if paused {
			r.gauge.setState(Running, nil)
		}
	}
	return submit(len(messages))
}

func (r *receiver) submit(unit *qmgr.Unit, header batchHeader, count int) error {
	at := r.at
	if header.recorded {
		at = checkpoint{header.id, header.follows.Sequence + uint64(count)}
		r.manager.ledger.received.Set(unit.Entry(), r.id.key(), at)
	}
	c := commit{receipt{header.id, count}, count == header.count, r.lastNumber(at), make(chan error, 1)}
	follows := r.unfinished.Add(1) > 1
	if err := unit.Submit(follows, func(err error) { r.unfinished.Add(-1); c.outcome <- err }); err != nil {
		return err
	}
	if r.stuckOn != "" {
		r.stuckOn = ""
		r.manager.stuck.Remove(r.id)
		r.logger.Info("channel is running")
	}
	r.at = at
	r.commits <- c
	return nil
}

// pause reads nothing, so only a write can show it that the sender has hung up. It must not outlast the
// sender for long: an operator may RESOLVE there, and would not expect more of the batch to arrive afterwards.
func (r *receiver) pause(wait time.Duration, cause error) error {
	if r.gauge.read().State != Paused && !errors.Is(cause, reason.QueueFull) {
		r.logger.Warn("channel waits until it can put a message", "cause", cause)
	}
	r.gauge.setState(Paused, cause)
	select {
	case r.probes <- struct{}{}:
	default:
	}
	if !waitUntil(r.ctx, time.Now().Add(wait)) {
		return context.Cause(r.ctx)
	}
	return nil
}
