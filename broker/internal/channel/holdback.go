package channel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// A sender moves the messages of a refused target from the transmission queue to a waiting queue, so that it reads each of them
// only once meanwhile, and they take no other target's room. Two rules keep a target's messages in order, whatever crashes:
//   - While its waiting queue has a message that is not in flight, the target's messages on the transmission queue join it.
//   - Its waiting queue gets the first such message only when no batch is in flight, since a batch can come back.

const (
	// holdbackPoll is how often a sender that holds messages back looks for another queue instance with room.
	holdbackPoll = 250 * time.Millisecond
	// tooLongPoll is how often it looks whether a message that it cannot carry has been removed, or has expired.
	tooLongPoll = 2 * time.Second
	// holdbackBatch is how many more messages than a batch are taken while all are held back. They share a sync.
	holdbackBatch = 2000
	// maxRerouteDepth keeps rerouting just ahead of the other channel, whose instance may be about to fill too.
	maxRerouteDepth = 1024
)

// holdback is a connection's state of flow control. Only the sending goroutine uses it, apart from inbox.
type holdback struct {
	targets map[target]*heldTarget // Those that are refused, or have messages on a waiting queue.
	run     int                    // How many batches in a row have come from waiting queues.
	extra   int                    // How many more messages than a batch to take from the transmission queue.
	// untilRefusal ends when a refusal comes, so that it interrupts the wait for a message.
	untilRefusal context.Context
	inbox        refusalInbox
}

type heldTarget struct {
	delay
	key     waiting.Key
	hold    bool
	tooLong error // A moved message that this connection cannot carry is first, and the rest wait behind it.
	// nextSend is the earliest time to send from its waiting queue.
	nextSend time.Time
	// leaving says that its messages are being rerouted. If they are not, nextReroute is when to try again.
	leaving     bool
	nextReroute time.Time
}

// refusalInbox passes refusals from the goroutine that reads to the one that sends.
type refusalInbox struct {
	mu        sync.Mutex
	current   map[target]heldTarget // What the receiver has said of each target that it refuses.
	interrupt context.CancelFunc
}

func (in *refusalInbox) add(payload []byte) error {
	var r refusal
	if err := json.Unmarshal(payload, &r); err != nil {
		return err
	}
	said := heldTarget{delay: delay{cause: quotePartner(r.Cause)}, hold: r.Hold}
	if r.IdleFor > 0 {
		said.lastGet = time.Now().Add(-r.IdleFor)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.current, r.target)
	if len(in.current) >= maxRefusals || len(payload) > maxRefusalFrame {
		return errors.New("the partner's refusals are too many or too long")
	}
	if r.Cause != "" {
		in.current[r.target] = said
	}
	in.interrupt()
	return nil
}

// startHoldback must follow the handshake, which may return messages to waiting queues.
func (c *senderConnection) startHoldback() {
	h := &c.holdback
	h.targets, h.untilRefusal = make(map[target]*heldTarget), endedContext
	h.run = window // The transmission queue is read first, so that its GET(DISABLED) stops every message.
	h.inbox.current, h.inbox.interrupt = make(map[target]heldTarget), func() {}
	if c.params.Flow {
		c.conn.onRefusal = h.inbox.add
	}
	for _, left := range c.manager.heldBack.From(c.plan.xmitq) {
		// The receiver repeats its refusals first. If the sender did not wait for them, each connection would add to what waits there.
		c.track(targetOfKey(left.Key)).nextSend = time.Now().Add(holdbackPoll)
	}
}

func (c *senderConnection) track(t target) *heldTarget {
	if c.holdback.targets[t] == nil {
		c.holdback.targets[t] = &heldTarget{key: t.key(c.plan.xmitq, "")}
	}
	return c.holdback.targets[t]
}

func hasUnsent(queue waiting.Status) bool { return queue.Depth > queue.Taken }

// applyRefusals brings the targets up to date. It returns a context that ends with ctx, or at the next refusal.
func (c *senderConnection) applyRefusals(ctx context.Context) context.Context {
	h := &c.holdback
	if h.untilRefusal.Err() != nil {
		h.inbox.mu.Lock()
		h.untilRefusal, h.inbox.interrupt = context.WithCancel(ctx)
		for t := range h.inbox.current {
			c.track(t)
		}
		for t, held := range h.targets {
			said := h.inbox.current[t]
			held.delay, held.hold = said.delay, said.hold
		}
		h.inbox.mu.Unlock()
	}
	if len(h.targets) == 0 {
		return h.untilRefusal
	}
	delays := make(map[target]delay, len(h.targets))
	for t, held := range h.targets {
		switch queue := c.manager.heldBack.Find(held.key); {
		case held.cause == "" && queue.Depth == 0:
			delete(h.targets, t)
		case held.tooLong != nil && hasUnsent(queue):
			delays[t] = delay{cause: held.tooLong.Error()}
		case held.cause != "" || hasUnsent(queue):
			delays[t], held.tooLong = held.delay, nil
		}
	}
	c.publishDelays(delays)
	return h.untilRefusal
}

// whyMovedIsUnsendable returns an error for a message that this connection cannot carry, and that must not become a dead letter.
func (c *senderConnection) whyMovedIsUnsendable(m *message.Message) error {
	if !isMoved(m) {
		return nil
	}
	return c.whyUnsendable(m)
}

// holdBack moves the messages that have to wait to their waiting queues, and returns up to a batch of the others.
func (c *senderConnection) holdBack(ctx context.Context, taken []qmgr.Delivery) ([]qmgr.Delivery, error) {
	h := &c.holdback
	for _, delivery := range taken {
		if err := c.whyMovedIsUnsendable(delivery.Message); err != nil {
			c.track(targetOf(delivery.Message.Transmission)).tooLong = err
		}
	}
	kept, err := taken, error(nil)
	if len(h.targets) > 0 {
		kept, err = c.moveToWaitingQueues(ctx, taken)
	}
	h.extra = 0
	if len(kept) == 0 && len(taken) > 0 {
		h.extra = holdbackBatch
	}
	size := min(len(kept), c.batchSize())
	qmgr.Release(kept[size:])
	return kept[:size], err
}

// moveToWaitingQueues returns the messages that may be sent. It has moved or released the others.
func (c *senderConnection) moveToWaitingQueues(ctx context.Context, taken []qmgr.Delivery) (kept []qmgr.Delivery, err error) {
	unit, set := c.manager.qm.BeginFor("channel "+c.name), c.manager.heldBack
	sentAnyway := make(map[*heldTarget]bool)
	var failure error
	for i, delivery := range taken {
		m := delivery.Message
		var held *heldTarget
		if m.Transmission != nil {
			held = c.holdback.targets[targetOf(m.Transmission)]
		}
		if held == nil || sentAnyway[held] {
			kept = append(kept, delivery)
			continue
		}
		first := !hasUnsent(set.Find(held.key))
		if first && !held.mustWait() {
			kept, sentAnyway[held] = append(kept, delivery), true
			continue
		}
		if first {
			c.rerouter.stop() // If it has kept its place since the last connection, it does not know this waiting queue.
			failure = c.awaitAcks(ctx)
		}
		if failure == nil {
			failure = set.Add(ctx, unit, held.key, m, *m.Transmission)
		}
		if first && errors.Is(failure, waiting.ErrCannotWait) { // The receiver keeps them instead, or pauses.
			kept, sentAnyway[held], failure = append(kept, delivery), true, nil
			continue
		}
		if failure != nil {
			qmgr.Release(taken[i:])
			break
		}
		unit.Discard(delivery.Hold)
	}
	if failure = cmp.Or(unit.Commit(), failure); failure == nil {
		return kept, nil
	}
	// Sending from the waiting queues is what makes room there, and on the disk, so the connection goes on.
	if errors.Is(failure, waiting.ErrCannotWait) || errors.Is(failure, reason.SpaceNotAvailable) {
		if len(kept) == 0 {
			wake.Sleep(c.holdback.untilRefusal, holdbackPoll)
		}
		return kept, nil
	}
	qmgr.Release(kept)
	return nil, failure
}

// mustWait reports whether the target's messages belong on its waiting queue. Unbound ones are rerouted from there.
func (t *heldTarget) mustWait() bool {
	return t.hold || t.tooLong != nil || t.key.Unbound && t.cause != ""
}

// takeHeldBack takes a batch from the waiting queue of some target that the receiver accepts, if there is one.
func (c *senderConnection) takeHeldBack(ctx context.Context) (waitingQueue string, taken []qmgr.Delivery, err error) {
	for _, held := range c.holdback.targets { // The order of a map varies, so no target is always last.
		if held.hold || held.leaving || time.Now().Before(held.nextSend) {
			continue
		}
		held.tooLong = nil
		waitingQueue, taken, err = c.takeFrom(held, func(input *qmgr.Input) ([]qmgr.Delivery, error) { return c.takeBatch(ctx, input, 0, 0) })
		if at := slices.IndexFunc(taken, func(d qmgr.Delivery) bool { return c.whyMovedIsUnsendable(d.Message) != nil }); at >= 0 {
			held.tooLong, held.nextSend = c.whyUnsendable(taken[at].Message), time.Now().Add(tooLongPoll)
			qmgr.Release(taken[at:])
			taken = taken[:at]
		}
		if len(taken) > 0 || err != nil {
			return waitingQueue, taken, err
		}
	}
	return "", nil, nil
}

// takeFrom calls take with the target's waiting queue, if that has messages to give.
func (c *senderConnection) takeFrom(held *heldTarget, take func(*qmgr.Input) ([]qmgr.Delivery, error)) (waitingQueue string, taken []qmgr.Delivery, err error) {
	source := c.manager.heldBack.Find(held.key)
	if !hasUnsent(source) {
		return "", nil, nil
	}
	input, err := c.manager.qm.OpenInput(source.Queue, qmgr.InputOptions{Uncounted: true})
	if err == nil {
		defer input.Close()
		taken, err = take(input)
	}
	// What an administrator does to one waiting queue must not end the channel.
	if errors.Is(err, reason.UnknownObjectName) || errors.Is(err, reason.QueueDeleted) || errors.Is(err, reason.GetInhibited) {
		err = nil
	}
	return source.Queue, taken, err
}

// rerouteHeldBack gives some of each refused target's unbound messages to queue instances that have room. It reports whether more
// can go at once.
func (c *senderConnection) rerouteHeldBack(ctx context.Context) (more bool) {
	for t, held := range c.holdback.targets {
		refused := held.cause != "" || held.tooLong != nil
		held.leaving = held.leaving && refused
		if !t.Unbound || !refused || !c.plan.clustered() || time.Now().Before(held.nextReroute) {
			continue
		}
		request := route.Request{Address: route.Address{Queue: t.Queue}, Move: route.Move{FromChannel: c.name}, DryRun: true}
		next, err := c.manager.qm.Resolve(endedContext, request)
		backlog, _ := c.manager.qm.QueueStatus(next.Queue)
		behind := err == nil && next.Backlog && backlog.Depth >= maxRerouteDepth
		request.DryRun = false
		moved := err == nil && !behind && c.rerouteSome(ctx, held, request)
		held.leaving, more = moved || behind, more || moved
		if !moved {
			held.nextReroute = time.Now().Add(holdbackPoll / 2)
		}
	}
	return more
}

func (c *senderConnection) rerouteSome(ctx context.Context, held *heldTarget, request route.Request) (moved bool) {
	_, taken, _ := c.takeFrom(held, func(input *qmgr.Input) ([]qmgr.Delivery, error) {
		return input.Take(ctx, qmgr.TakeOptions{Want: queue.Want{Max: rerouteBatch, MaxBytes: maxBatchBytes}, Unseen: true})
	})
	unit := c.manager.qm.BeginFor("rerouting")
	for len(taken) > 0 && unit.Forward(ctx, request, taken[0].Message) == nil {
		unit.Discard(taken[0].Hold)
		taken, moved = taken[1:], true
	}
	defer qmgr.Release(taken)
	return moved && unit.Commit() == nil
}
