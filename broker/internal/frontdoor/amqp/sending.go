package amqp

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// A link takes at most this much at a time, so that consumers with much credit still share a backlog.
const (
	maxTakeMessages = 128
	maxTakeBytes    = 256 << 10
)

// sending is a link on which the peer receives. Its goroutine takes messages as credit allows, and the session
// transmits them.
type sending struct {
	*link
	from           route.Address
	input          *qmgr.Input // Nil for a browser.
	browser        *queue.Browser
	subscription   *pubsub.Handle // Nil unless the input is its queue.
	presettled     bool
	maxMessageSize uint64
	defaultOutcome amqpcodec.DeliveryState
	stopped        chan struct{} // Its goroutine has ended.
	closed         chan struct{} // Its handles are closed.
	woken          chan struct{}

	// The connection's lock guards these.
	deliveryCount uint32
	credit        uint32
	draining      bool   // The peer has asked for a drain, and has not been told that it is done.
	flows         uint64 // Counts them, so that the goroutine can tell whether one came while it took.
	ready         []qmgr.Delivery
	partial       *outgoing // The first of ready, once its first transfer has gone.
	hasTurn       bool
	idle          bool // It is among the session's idlers.
	unsettled     int
	hasSettled    bool               // The peer has given an outcome on this link.
	lastSent      time.Time          // When its latest delivery began.
	countAtFlow   uint32             // The deliveryCount when the last flow came.
	interrupt     context.CancelFunc // Ends the take that is waiting.
	isolation
}

func newSending(l *link, a *amqpcodec.Attach, defaultOutcome amqpcodec.DeliveryState) *sending {
	return &sending{
		link: l, presettled: a.SenderSettleMode == amqpcodec.SenderSettled, maxMessageSize: a.MaxMessageSize, defaultOutcome: defaultOutcome,
		stopped: make(chan struct{}), closed: make(chan struct{}), woken: make(chan struct{}, 1), interrupt: func() {}, isolation: isolation{window: 1},
	}
}

// holds reports whether the link's ready messages are still on their queue, and held for it.
func (s *sending) holds() bool { return s.input != nil && !s.presettled }

// wake makes the goroutine look at the link again. The caller holds the lock.
func (s *sending) wake() {
	if s.detached || s.draining || s.credit == 0 {
		s.interrupt()
	}
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// flow is called with the lock held.
func (s *sending) flow(f *amqpcodec.Flow) {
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
	s.trim()
	s.claimTurn()
	s.wake()
	if f.Echo {
		s.announce()
	}
}

func (s *sending) announce() {
	s.session.sendFlow(amqpcodec.Flow{
		Handle: amqpcodec.Some(s.handle), DeliveryCount: amqpcodec.Some(s.deliveryCount), LinkCredit: amqpcodec.Some(s.credit), Drain: s.draining,
	})
}

// trim gives back what was taken on credit that has since been withdrawn. The caller holds the lock.
func (s *sending) trim() {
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

func (s *sending) run() {
	defer close(s.stopped)
	if failed := s.takeUntilDetached(); failed {
		s.closeHandles()
	}
}

// closeHandles comes once the link's messages are back on their queue, or the next exclusive consumer would get later
// ones first.
func (s *sending) closeHandles() {
	if s.input != nil {
		s.input.Close()
	}
	if s.subscription != nil {
		s.subscription.Close()
	}
	close(s.closed)
}

func (s *sending) takeUntilDetached() (failed bool) {
	c := s.session.connection
	ctx, cancel := context.WithCancel(context.Background())
	defer func() { cancel() }()
	c.mu.Lock()
	defer c.mu.Unlock()
	for !s.detached {
		s.answerDrain()
		if s.draining && s.credit == 0 && s.partial == nil {
			s.announce()
			s.draining = false
		}
		if len(s.ready) > 0 || s.credit == 0 || !s.session.admits(s) {
			c.mu.Unlock()
			<-s.woken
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
		s.offer(taken, err)
		if len(taken) == 0 && err == nil && want.Wait == 0 && s.session.peerWindow > 0 && flows == s.flows && !s.detached {
			s.deliveryCount, s.credit = s.deliveryCount+s.credit, 0
		}
	}
	return s.failed
}

// offer is called with the lock held.
func (s *sending) offer(taken []qmgr.Delivery, err error) {
	s.ready = taken
	switch {
	case s.failed:
		s.releaseAll()
	case s.detached:
	case err != nil && !errors.Is(err, context.Canceled):
		s.fail(toAMQP(err))
	default:
		s.trim()
		s.claimTurn()
		s.session.transmit()
	}
}

func (s *sending) take(ctx context.Context, want queue.Want) ([]qmgr.Delivery, error) {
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
	return s.removeAhead(taken)
}

// removeAhead serves a link that wants each message at most once: its removal is on disk before it leaves.
func (s *sending) removeAhead(taken []qmgr.Delivery) (_ []qmgr.Delivery, err error) {
	// The credit may have been withdrawn while the take waited.
	s.session.mu.Lock()
	wanted := min(len(taken), int(min(s.credit, s.session.peerWindow, maxTakeMessages)))
	if s.detached {
		wanted = 0
	}
	s.session.mu.Unlock()
	qmgr.Release(taken[wanted:])
	taken = taken[:wanted]
	unit := s.session.server.QMgr.BeginUnlimited()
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

func (s *sending) checkSize(size int) error {
	if s.maxMessageSize > 0 && uint64(size) > s.maxMessageSize {
		return errorf(amqpcodec.CondMessageSizeExceeded, "the next message has %d bytes, and the link takes at most %d", size, s.maxMessageSize)
	}
	return nil
}

// surrender gives up the messages of a detached link, but for those that a transaction has. It appends the ones that
// were never sent to returned, and the others to left. The caller holds the lock.
func (s *sending) surrender(returned []queue.Hold, left []abandonment) ([]queue.Hold, []abandonment) {
	if s.holds() && s.partial != nil {
		d := &sent{link: s, hold: s.ready[0].Hold}
		d.count(+1)
		left, s.ready = append(left, abandonment{sent: d, inPart: true}), s.ready[1:]
	}
	for _, delivery := range s.ready {
		if s.holds() {
			returned = append(returned, delivery.Unseen())
		}
	}
	s.ready, s.partial = nil, nil
	for id, d := range s.session.unsettled {
		if s.unsettled == 0 {
			break
		}
		if d.link != s {
			continue
		}
		s.session.forget(id, d)
		if d.txn == nil {
			s.session.noteReturned(id)
			left = append(left, abandonment{sent: d})
		}
	}
	return returned, left
}

// releaseAll gives back at once the messages of a link that Ferry has detached. The caller holds the lock.
func (s *sending) releaseAll() {
	returned, left := s.surrender(nil, nil)
	queue.ReleaseAll(returnAbandoned(returned, left, endedByFerry))
}
