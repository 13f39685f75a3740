package amqp

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/wake"
)

// A link takes at most this much at a time, so that consumers with much credit still share a backlog.
const (
	maxTakeMessages = 128
	maxTakeBytes    = 256 << 10
)

// consumerLink is a link on which the peer receives. Its goroutine takes messages as credit allows, and its AMQP
// session transmits them.
type consumerLink struct {
	*link
	input          *session.Input // Nil for a browser.
	browser        browser
	subscription   *session.Subscription // Nil unless the input is its queue.
	presettled     bool
	maxMessageSize uint64
	defaultOutcome amqpcodec.DeliveryState
	stopped        chan struct{} // Its goroutine has ended.
	closed         chan struct{} // Its handles are closed.
	wakeUp         wake.Signal

	// The connection's lock guards these.
	deliveryCount uint32
	credit        uint32
	draining      bool   // The peer has asked for a drain, and has not been told that it is done.
	flows         uint64 // Counts flow frames, so that the goroutine can tell whether one came during a take.
	ready         []qmgr.Delivery
	partial       *outgoing // The first of ready, once its first transfer has gone.
	queued        bool      // It is in its AMQP session's sendQueue.
	isPaused      bool      // It is among its AMQP session's paused links.
	unsettled     int
	metTooLong    bool               // The next message is over the channel's MAXMSGL, and it takes nothing until unsettled is zero.
	hasSettled    bool               // The peer has given an outcome on this link.
	gotAddressed  bool               // It has been sent a message that was addressed to a named queue manager.
	lastSent      time.Time          // When its latest delivery began.
	countAtFlow   uint32             // The deliveryCount when the last flow came.
	interrupt     context.CancelFunc // Ends the take that is waiting.
	suspectState
	pace
}

func newConsumerLink(l *link, a *amqpcodec.Attach, defaultOutcome amqpcodec.DeliveryState) *consumerLink {
	return &consumerLink{
		link: l, presettled: a.SenderSettleMode == amqpcodec.SenderSettled, maxMessageSize: a.MaxMessageSize, defaultOutcome: defaultOutcome,
		stopped: make(chan struct{}), closed: make(chan struct{}), wakeUp: wake.NewSignal(), interrupt: func() {}, suspectState: suspectState{window: 1},
	}
}

// holdsUntilSettled reports whether the link's messages stay held on their queue until the peer settles them. A browser
// sends copies, and a presettled link removes its messages first.
func (l *consumerLink) holdsUntilSettled() bool { return l.input != nil && !l.presettled }

// wake makes the goroutine look at the link again. The caller holds the lock.
func (l *consumerLink) wake() {
	if l.detached || l.draining || l.credit == 0 {
		l.interrupt()
	}
	l.wakeUp.Notify()
}

// flow applies the peer's credit and drain request. The caller holds the lock.
func (l *consumerLink) flow(f *amqpcodec.Flow) {
	if _, acquires := f.Properties.Lookup("txn-id"); acquires {
		l.fail(amqpcodec.CondNotImplemented.Errorf("transactional acquisition is not supported: accept the messages in the transaction instead"))
		return
	}
	if f.LinkCredit.Set {
		inFlight := l.deliveryCount - f.DeliveryCount.Or(0)
		l.credit = f.LinkCredit.Value - min(inFlight, f.LinkCredit.Value)
	}
	l.draining, l.countAtFlow = f.Drain, l.deliveryCount
	l.flows++
	l.releaseBeyondCredit()
	l.queueForSending()
	l.wake()
	if f.Echo {
		l.sendFlow()
	}
}

func (l *consumerLink) sendFlow() {
	l.amqpSession.sendFlow(amqpcodec.Flow{
		Handle: amqpcodec.Some(l.handle), DeliveryCount: amqpcodec.Some(l.deliveryCount), LinkCredit: amqpcodec.Some(l.credit), Drain: l.draining,
	})
}

// releaseBeyondCredit releases what was taken on credit that has since been withdrawn. The caller holds the lock.
func (l *consumerLink) releaseBeyondCredit() {
	keep := int(min(l.credit, math.MaxInt32-1))
	if l.partial != nil {
		keep++
	}
	if l.holdsUntilSettled() && len(l.ready) > keep {
		qmgr.ReleaseUnseen(l.ready[keep:])
		l.ready = l.ready[:keep]
		l.stopWaiting()
	}
}

// useUpCredit ends a drain, by counting the remaining credit as delivered.
func (l *consumerLink) useUpCredit() {
	l.deliveryCount += l.credit
	l.credit = 0
}

func (l *consumerLink) run() {
	defer close(l.stopped)
	if failed := l.takeUntilDetached(); failed {
		l.closeHandles()
	}
}

// closeHandles must be called after the link's messages are back on their queue, or the next exclusive consumer
// would get later ones first.
func (l *consumerLink) closeHandles() {
	l.opened.Close()
	if l.subscription != nil {
		l.subscription.Close()
	}
	close(l.closed)
}

// takeUntilDetached takes messages whenever the link has credit and none ready. It reports whether Ferry detached the link.
func (l *consumerLink) takeUntilDetached() (failed bool) {
	c := l.conn
	ctx, cancel := context.WithCancel(context.Background())
	defer func() { cancel() }()
	c.mu.Lock()
	defer c.mu.Unlock()
	for !l.detached {
		// A presettled link has removed the messages that are ready, and so sends them first.
		if removed := l.presettled && l.input != nil && len(l.ready) > 0; l.withdrawn != nil && !removed {
			l.fail(l.withdrawn)
			break
		}
		l.answerDrain()
		if l.draining && l.metTooLong {
			l.useUpCredit()
		}
		limit := l.takeLimit()
		if l.draining && l.credit == 0 && l.partial == nil {
			l.sendFlow()
			l.draining = false
		}
		if limit == 0 || l.metTooLong || !l.amqpSession.mayTake(l) {
			c.mu.Unlock()
			<-l.wakeUp
			c.mu.Lock()
			continue
		}
		if ctx.Err() != nil {
			ctx, cancel = context.WithCancel(context.Background())
		}
		l.interrupt = cancel
		want, flows := queue.Want{Max: limit, MaxBytes: maxTakeBytes, Wait: queue.Forever}, l.flows
		if l.draining {
			want.Wait = 0
		}
		c.mu.Unlock()
		taken, err := l.take(ctx, want)
		c.mu.Lock()
		l.addReady(taken, err)
		if len(taken) == 0 && err == nil && want.Wait == 0 && l.amqpSession.peerWindow > 0 && flows == l.flows && !l.detached {
			l.useUpCredit() // The drain has found the queue empty.
		}
	}
	return l.failed
}

// addReady handles the result of a take. The caller holds the lock.
func (l *consumerLink) addReady(taken []qmgr.Delivery, err error) {
	l.ready = l.allowed(taken)
	switch {
	case l.failed:
		l.releaseAll()
	case l.detached:
	case err != nil && l.conn.session.Err() != nil:
		l.stopTraffic() // The connection is about to end, and its close frame says why.
	case errors.Is(err, reason.MessageTooBigForChannel) && l.unsettled > 0:
		// A detach would take back the earlier messages, which every new link would then deliver again.
		l.metTooLong = true
	case err != nil && !errors.Is(err, context.Canceled):
		l.fail(toAMQP(err))
	default:
		l.releaseBeyondCredit()
		l.queueForSending()
		l.amqpSession.transmit()
	}
}

func (l *consumerLink) take(ctx context.Context, want queue.Want) ([]qmgr.Delivery, error) {
	if l.browser != nil {
		return l.browser(ctx, want)
	}
	taken, err := l.input.Take(ctx, qmgr.TakeOptions{Want: want, Unseen: l.presettled})
	if !l.presettled || len(taken) == 0 {
		return taken, err
	}
	return l.removeBeforeSending(taken)
}

// removeBeforeSending serves a link that wants each message at most once: its removal is on disk before it leaves.
func (l *consumerLink) removeBeforeSending(taken []qmgr.Delivery) (_ []qmgr.Delivery, err error) {
	// The credit may have been withdrawn while the take waited.
	l.conn.mu.Lock()
	wanted := min(len(taken), int(min(l.credit, l.amqpSession.peerWindow, maxTakeMessages)))
	if l.detached {
		wanted = 0
	}
	l.conn.mu.Unlock()
	qmgr.Release(taken[wanted:])
	taken = taken[:wanted]
	unit := l.conn.session.NewBatchUnit()
	for i, delivery := range taken {
		if err = l.checkSize(len(delivery.Message.Content)); err != nil {
			qmgr.Release(taken[i:])
			taken = taken[:i]
			if i > 0 {
				err = nil
			}
			break
		}
		unit.RemoveDelivered(delivery.Hold)
	}
	if err := errors.Join(err, unit.Commit()); err != nil {
		return nil, err
	}
	return taken, nil
}

func (l *consumerLink) checkSize(size int) error {
	if l.maxMessageSize > 0 && uint64(size) > l.maxMessageSize {
		return amqpcodec.CondMessageSizeExceeded.Errorf("the next message has %d bytes, and the link takes at most %d", size, l.maxMessageSize)
	}
	return nil
}

// collectMessages takes the messages off a detached link, except for those that a transaction has. It appends the ones that
// were never sent to toRelease, and the others to abandoned. The caller holds the lock.
func (l *consumerLink) collectMessages(toRelease []queue.Hold, abandoned []abandonedMessage) ([]queue.Hold, []abandonedMessage) {
	if l.holdsUntilSettled() && l.partial != nil {
		d := &sentMessage{link: l, hold: l.ready[0].Hold}
		d.count(+1)
		abandoned = append(abandoned, abandonedMessage{sentMessage: d, inPart: true})
		l.ready = l.ready[1:]
	}
	for _, delivery := range l.ready {
		if l.holdsUntilSettled() {
			toRelease = append(toRelease, delivery.Unseen())
		}
	}
	l.ready, l.partial = nil, nil
	for id, d := range l.amqpSession.unsettled {
		if l.unsettled == 0 {
			break
		}
		if d.link != l {
			continue
		}
		l.amqpSession.removeUnsettled(id, d)
		if d.txn == nil {
			l.amqpSession.noteReturned(id)
			abandoned = append(abandoned, abandonedMessage{sentMessage: d})
		}
	}
	return toRelease, abandoned
}

// releaseAll releases at once the messages of a link that Ferry has detached. The caller holds the lock.
func (l *consumerLink) releaseAll() {
	toRelease, abandoned := l.collectMessages(nil, nil)
	queue.ReleaseAll(appendAbandoned(toRelease, abandoned, endedByFerry))
}
