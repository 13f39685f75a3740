package amqp

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/session"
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
	browser        *session.Browser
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
	hasSettled    bool               // The peer has given an outcome on this link.
	lastSent      time.Time          // When its latest delivery began.
	countAtFlow   uint32             // The deliveryCount when the last flow came.
	interrupt     context.CancelFunc // Ends the take that is waiting.
	suspectState
}

func newConsumerLink(l *link, a *amqpcodec.Attach, defaultOutcome amqpcodec.DeliveryState) *consumerLink {
	return &consumerLink{
		link: l, presettled: a.SenderSettleMode == amqpcodec.SenderSettled, maxMessageSize: a.MaxMessageSize, defaultOutcome: defaultOutcome,
		stopped: make(chan struct{}), closed: make(chan struct{}), wakeUp: wake.NewSignal(), interrupt: func() {}, suspectState: suspectState{window: 1},
	}
}

// holds reports whether the link's ready messages are still on their queue, and held for it.
func (s *consumerLink) holds() bool { return s.input != nil && !s.presettled }

// wake makes the goroutine look at the link again. The caller holds the lock.
func (s *consumerLink) wake() {
	if s.detached || s.draining || s.credit == 0 {
		s.interrupt()
	}
	s.wakeUp.Notify()
}

// flow applies the peer's credit and drain request. The caller holds the lock.
func (s *consumerLink) flow(f *amqpcodec.Flow) {
	if _, acquires := f.Properties.Lookup("txn-id"); acquires {
		s.fail(errorf(amqpcodec.CondNotImplemented, "transactional acquisition is not supported: accept the messages in the transaction instead"))
		return
	}
	if f.LinkCredit.Set {
		inFlight := s.deliveryCount - f.DeliveryCount.Or(0)
		s.credit = f.LinkCredit.Value - min(inFlight, f.LinkCredit.Value)
	}
	s.draining, s.countAtFlow = f.Drain, s.deliveryCount
	s.flows++
	s.releaseBeyondCredit()
	s.queueForSending()
	s.wake()
	if f.Echo {
		s.sendFlow()
	}
}

func (s *consumerLink) sendFlow() {
	s.amqpSession.sendFlow(amqpcodec.Flow{
		Handle: amqpcodec.Some(s.handle), DeliveryCount: amqpcodec.Some(s.deliveryCount), LinkCredit: amqpcodec.Some(s.credit), Drain: s.draining,
	})
}

// releaseBeyondCredit releases what was taken on credit that has since been withdrawn. The caller holds the lock.
func (s *consumerLink) releaseBeyondCredit() {
	keep := int(min(s.credit, math.MaxInt32-1))
	if s.partial != nil {
		keep++
	}
	if s.holds() && len(s.ready) > keep {
		qmgr.ReleaseUnseen(s.ready[keep:])
		s.ready = s.ready[:keep]
		s.stopWaiting()
	}
}

// useUpCredit ends a drain, by counting the remaining credit as delivered.
func (s *consumerLink) useUpCredit() {
	s.deliveryCount += s.credit
	s.credit = 0
}

func (s *consumerLink) run() {
	defer close(s.stopped)
	if failed := s.takeUntilDetached(); failed {
		s.closeHandles()
	}
}

// closeHandles must be called after the link's messages are back on their queue, or the next exclusive consumer
// would get later ones first.
func (s *consumerLink) closeHandles() {
	if s.input != nil {
		s.input.Close()
	}
	if s.browser != nil {
		s.browser.Close()
	}
	if s.subscription != nil {
		s.subscription.Close()
	}
	close(s.closed)
}

// takeUntilDetached takes messages whenever the link has credit and none ready. It reports whether Ferry detached the link.
func (s *consumerLink) takeUntilDetached() (failed bool) {
	c := s.conn
	ctx, cancel := context.WithCancel(context.Background())
	defer func() { cancel() }()
	c.mu.Lock()
	defer c.mu.Unlock()
	for !s.detached {
		s.answerDrain()
		if s.draining && s.credit == 0 && s.partial == nil {
			s.sendFlow()
			s.draining = false
		}
		if len(s.ready) > 0 || s.credit == 0 || !s.amqpSession.mayTake(s) {
			c.mu.Unlock()
			<-s.wakeUp
			c.mu.Lock()
			continue
		}
		if ctx.Err() != nil {
			ctx, cancel = context.WithCancel(context.Background())
		}
		s.interrupt = cancel
		want, flows := queue.Want{Max: int(min(s.credit, maxTakeMessages)), MaxBytes: maxTakeBytes, Wait: queue.Forever}, s.flows
		if s.draining {
			want.Wait = 0
		}
		c.mu.Unlock()
		taken, err := s.take(ctx, want)
		c.mu.Lock()
		s.addReady(taken, err)
		if len(taken) == 0 && err == nil && want.Wait == 0 && s.amqpSession.peerWindow > 0 && flows == s.flows && !s.detached {
			s.useUpCredit() // The drain has found the queue empty.
		}
	}
	return s.failed
}

// addReady handles the result of a take. The caller holds the lock.
func (s *consumerLink) addReady(taken []qmgr.Delivery, err error) {
	s.ready = taken
	switch {
	case s.failed:
		s.releaseAll()
	case s.detached:
	case err != nil && s.conn.session.Err() != nil:
		s.stopTraffic() // The connection is about to end, and its close frame says why.
	case err != nil && !errors.Is(err, context.Canceled):
		s.fail(toAMQP(err))
	default:
		s.releaseBeyondCredit()
		s.queueForSending()
		s.amqpSession.transmit()
	}
}

func (s *consumerLink) take(ctx context.Context, want queue.Want) ([]qmgr.Delivery, error) {
	if s.browser != nil {
		found, err := s.browser.Next(ctx, want)
		copies := make([]qmgr.Delivery, len(found))
		for i := range found {
			copies[i].Message = found[i].Message
		}
		return copies, err
	}
	taken, err := s.input.Take(ctx, qmgr.TakeOptions{Want: want, Unseen: s.presettled})
	if !s.presettled || len(taken) == 0 {
		return taken, err
	}
	return s.removeBeforeSending(taken)
}

// removeBeforeSending serves a link that wants each message at most once: its removal is on disk before it leaves.
func (s *consumerLink) removeBeforeSending(taken []qmgr.Delivery) (_ []qmgr.Delivery, err error) {
	// The credit may have been withdrawn while the take waited.
	s.conn.mu.Lock()
	wanted := min(len(taken), int(min(s.credit, s.amqpSession.peerWindow, maxTakeMessages)))
	if s.detached {
		wanted = 0
	}
	s.conn.mu.Unlock()
	qmgr.Release(taken[wanted:])
	taken = taken[:wanted]
	unit := s.conn.server.qm.BeginUnlimited()
	for i, delivery := range taken {
		if err = s.checkSize(len(delivery.Message.Content)); err != nil {
			qmgr.Release(taken[i:])
			taken = taken[:i]
			if i > 0 {
				err = nil
			}
			break
		}
		unit.Deliver(delivery.Hold)
	}
	if err := errors.Join(err, unit.Commit()); err != nil {
		return nil, err
	}
	return taken, nil
}

func (s *consumerLink) checkSize(size int) error {
	if s.maxMessageSize > 0 && uint64(size) > s.maxMessageSize {
		return errorf(amqpcodec.CondMessageSizeExceeded, "the next message has %d bytes, and the link takes at most %d", size, s.maxMessageSize)
	}
	return nil
}

// collectMessages takes the messages off a detached link, except for those that a transaction has. It appends the ones that
// were never sent to returned, and the others to left. The caller holds the lock.
func (s *consumerLink) collectMessages(returned []queue.Hold, left []abandonedMessage) ([]queue.Hold, []abandonedMessage) {
	if s.holds() && s.partial != nil {
		d := &sentMessage{link: s, hold: s.ready[0].Hold}
		d.count(+1)
		left = append(left, abandonedMessage{sentMessage: d, inPart: true})
		s.ready = s.ready[1:]
	}
	for _, delivery := range s.ready {
		if s.holds() {
			returned = append(returned, delivery.Unseen())
		}
	}
	s.ready, s.partial = nil, nil
	for id, d := range s.amqpSession.unsettled {
		if s.unsettled == 0 {
			break
		}
		if d.link != s {
			continue
		}
		s.amqpSession.removeUnsettled(id, d)
		if d.txn == nil {
			s.amqpSession.noteReturned(id)
			left = append(left, abandonedMessage{sentMessage: d})
		}
	}
	return returned, left
}

// releaseAll releases at once the messages of a link that Ferry has detached. The caller holds the lock.
func (s *consumerLink) releaseAll() {
	returned, left := s.collectMessages(nil, nil)
	queue.ReleaseAll(returnAbandoned(returned, left, endedByFerry))
}
