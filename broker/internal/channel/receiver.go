package channel

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// receiver is one connection of a receiving channel. It puts messages on one goroutine, and sends acks on another.
type receiver struct {
	deliverer
	id          sequenceID
	greeting    hello
	logger      hclog.Logger
	compression compression
	packer      *packer
	conn        *frameConn
	status      liveStatus
	refusals    refusals
	events      reporter

	ctx  context.Context
	end  context.CancelCauseFunc
	done chan struct{} // Closed once it will commit nothing more.

	checkpoint checkpoint // The checkpoint, as it will be when the pending commits are done.
	numbering  numbering
	commits    chan pendingCommit
	probes     wake.Signal  // Asks for a heartbeat at once.
	unfinished atomic.Int32 // Counts the pending commits.
	lastWaits  atomic.Bool  // The last message went to a waiting queue.
	// stuckOn is the error of the message that ended the sequence's last connection. The first commit clears it.
	stuckOn string
}

// pendingCommit is a unit of work that is being committed, and the ack to send once it is.
type pendingCommit struct {
	ack      batchAck
	complete bool
	sequence uint64
	outcome  chan error
}

func newReceiver(m *Manager, def object.Definition, greeting hello, conn *frameConn) *receiver {
	r := &receiver{
		deliverer:   deliverer{manager: m, def: def, params: m.parametersOf(def).negotiate(greeting.Params)},
		id:          sequenceID{def.Name(), greeting.XmitQ, greeting.QMID},
		greeting:    greeting,
		logger:      m.logger.With("channel", def.Name(), "partner", greeting.QMgr),
		compression: greeting.Offer.negotiate(offerOf(def)),
		probes:      wake.NewSignal(),
		conn:        conn,
		done:        make(chan struct{}),
		commits:     make(chan pendingCommit, window),
	}
	r.packer = newPacker(r.compression)
	ctx := context.Background()
	if m.qm.SupportsWaitingQueues() {
		ctx = waiting.Allow(ctx)
	}
	r.ctx, r.end = context.WithCancelCause(ctx)
	r.refusals = refusals{byTarget: make(map[target]*refusedTarget), added: wake.NewSignal()}
	r.status.current = Status{
		Name: def.Name(), Type: object.ChannelType.Of(def), Cluster: greeting.Cluster, State: Binding,
		ConnName: conn.partnerAddress(), User: conn.user.Owner(), Security: conn.socket.Security,
	}
	r.status.doing.set(Resynchronizing)
	return r
}

// serve runs a receiver that was admitted, and returns the goodbye to send.
func (r *receiver) serve() goodbye {
	defer r.status.disconnected()
	defer r.manager.receivers.remove(r)
	defer context.AfterFunc(r.manager.tasks.Context(), func() { r.end(errClosing) })()
	interrupted := make(chan struct{})
	context.AfterFunc(r.ctx, func() { r.conn.interrupt(); close(interrupted) })

	final := make(chan bool, 1)
	err := r.handshake()
	go func() { final <- r.sendAcks() }()
	var watching sync.WaitGroup
	if err == nil && r.params.Flow {
		watching.Go(r.watchRefused)
	}
	for err == nil && r.ctx.Err() == nil {
		err = r.receiveBatch()
	}
	r.end(err)
	<-interrupted
	watching.Wait()
	close(r.commits)

	cause := context.Cause(r.ctx)
	r.reportEnd(cause)
	if _, asked := errors.AsType[remoteCloseError](cause); asked || errors.Is(cause, errClosing) {
		r.logger.Info("channel ended", "cause", cause)
	} else if cause.Error() != r.stuckOn {
		r.logger.Warn("channel ended", "error", cause)
	}
	return goodbye{Cause: cause.Error(), Final: <-final}
}

func (r *receiver) lastNumber(at checkpoint) uint64 {
	return r.numbering.of(at.Sequence, r.params.SequenceWrap)
}

// sendAcks acknowledges each commit in turn, and sends heartbeats. It reports whether every commit was acknowledged.
func (r *receiver) sendAcks() (allAcked bool) {
	beats := time.Tick(r.params.heartbeat()) // Nil if HBINT is 0.
	allAcked = true
	var payload []byte
	for {
		select {
		case <-beats:
			r.conn.write(frameHeartbeat)
		case <-r.probes:
			r.conn.write(frameHeartbeat)
		case c, open := <-r.commits:
			if !open {
				return allAcked
			}
			if err := <-c.outcome; err != nil || !allAcked {
				allAcked = false
				r.end(err)
				continue
			}
			if c.complete {
				r.status.countBatch(c.ack.count, c.sequence)
			}
			payload = c.ack.append(payload[:0])
			r.conn.write(frameAck, payload)
		}
		if err := r.conn.flush(); err != nil {
			r.end(err)
		}
	}
}

func (r *receiver) readBatch() (batchHeader, []*message.Message, error) {
	payload, err := r.conn.read(frameBatch, maxControlFrame)
	if err != nil {
		return batchHeader{}, nil, err
	}
	header, err := parseBatchHeader(payload)
	switch {
	case err != nil || header.id == "" || len(header.id) > 64 || header.count < 1 || header.count > r.params.BatchSize:
		return header, nil, errors.New("protocol error: a batch header is malformed")
	case header.recorded && header.follows != r.checkpoint:
		return header, nil, fmt.Errorf("protocol error: a batch follows message %d, and the checkpoint is at %d", header.follows.Sequence, r.checkpoint.Sequence)
	}
	messages := make([]*message.Message, header.count)
	limit := r.params.MaxMessageLength + maxControlFrame
	sent, size, contents := 0, 0, 0
	for i := range messages {
		if contents >= maxBatchBytes || size >= 2*maxBatchBytes {
			return header, nil, fmt.Errorf("protocol error: a batch is over %d MiB", maxBatchBytes>>20)
		}
		if payload, err = r.conn.read(frameMessage, limit+maxPackingOverhead); err != nil {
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
	r.status.countBytes(sent)
	return header, messages, nil
}

func (r *receiver) receiveBatch() error {
	r.status.doing.set(Receiving)
	header, messages, err := r.readBatch()
	if err != nil {
		return err
	}
	r.status.doing.set(Putting)
	err = r.putBatch(header, messages)
	if err != nil && r.ctx.Err() == nil {
		r.manager.stuck.Add(r.id, err.Error())
	}
	return err
}

// putBatch commits a batch as one unit of work. But before it waits or fails on a message, it commits the earlier ones,
// which may themselves be what fills the queue.
func (r *receiver) putBatch(header batchHeader, messages []*message.Message) error {
	r.resolved = route.Address{}
	part := "channel " + r.id.Channel + " from " + r.greeting.QMgr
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
			wait, err := r.tryPut(unit, m, &refused)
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
			r.status.setState(Running, nil)
		}
	}
	return submit(len(messages))
}

// submit starts the commit of the first count messages of a batch, together with the new checkpoint.
func (r *receiver) submit(unit *qmgr.Unit, header batchHeader, count int) error {
	at := r.checkpoint
	if header.recorded {
		at = checkpoint{header.id, header.follows.Sequence + uint64(count)}
		r.manager.sequences.received.Set(unit.Entry(), r.id.key(), at)
	}
	c := pendingCommit{batchAck{header.id, count}, count == header.count, r.lastNumber(at), make(chan error, 1)}
	follows := r.unfinished.Add(1) > 1
	if err := unit.Submit(follows, func(err error) { r.unfinished.Add(-1); c.outcome <- err }); err != nil {
		return err
	}
	if r.stuckOn != "" {
		r.stuckOn = ""
		r.manager.stuck.Remove(r.id)
		r.logger.Info("channel is running")
		r.events.started(r.manager.qm.Events, r.status.read())
	}
	r.checkpoint = at
	r.commits <- c
	return nil
}

// pause waits before a put is retried. It reads nothing, so it sends a heartbeat to find out whether the sender has hung up.
// It must not outlast the sender for long: an operator may RESOLVE there, and would not expect more of the batch to arrive.
func (r *receiver) pause(wait time.Duration, cause error) error {
	if r.status.read().State != Paused && !errors.Is(cause, reason.QueueFull) {
		r.logger.Warn("channel waits until it can put a message", "cause", cause)
	}
	r.status.setState(Paused, cause)
	r.probes.Notify()
	if !wake.Sleep(r.ctx, wait) {
		return context.Cause(r.ctx)
	}
	return nil
}
