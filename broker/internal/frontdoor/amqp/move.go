package amqp

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
)

// A move has two stages. First the consumers get no more messages, until they have settled and committed all that they
// have. They may need to send in order to do so, so only then are the producers asked to give up their credit. The
// connection ends at the first moment after that at which every transaction is empty.

const (
	moveTick = 20 * time.Millisecond
	// maxHolds is how often a move stops the deliveries of all the links, to find them at rest together.
	maxHolds = 3
	// feedDelay is how long a consumer makes no progress before it is taken to wait for the rest of a batch.
	// It then gets a message whenever it has been quiet for feedInterval.
	feedDelay    = time.Second
	feedInterval = 50 * time.Millisecond
	// drainGrace is how long a producer has to answer a drain, if it can move without doing so.
	drainGrace = time.Second

	// A transacted producer that has paused for minPause is expected to do so again after its next commit. One that has sent
	// nothing for longPause is taken to be idle.
	minPause  = 300 * time.Millisecond
	longPause = 2 * time.Second
)

var errEnded = errors.New("the connection has ended")

type move struct {
	*connection
	balance.Order
	ctx       context.Context
	stoppedAt time.Time // When the producers were asked to stop.
}

// Move holds up no link that has nothing to finish for longer than the order's patience.
func (c *connection) Move(ctx context.Context, order balance.Order) error {
	m := &move{connection: c, Order: order, ctx: ctx}
	defer m.carryOn()
	if err := m.settleConsumers(); err != nil {
		return err
	}
	if err := m.awaitPause(); err != nil {
		return err
	}
	return m.leave()
}

// poll calls done until it returns true, or the time has run out. It reports which.
func (m *move) poll(limit time.Duration, done func() bool) (bool, error) {
	ticker := time.NewTicker(moveTick)
	defer ticker.Stop()
	for deadline := time.Now().Add(limit); !done(); {
		if time.Now().After(deadline) {
			return false, nil
		}
		select {
		case <-ticker.C:
		case <-m.ended:
			return false, errEnded
		case <-m.ctx.Done():
			return false, m.ctx.Err()
		}
	}
	return true, nil
}

// eachConsumer visits the links whose messages stay on their queues until they are settled. The caller holds the lock.
func (c *connection) eachConsumer(visit func(*consumerLink)) {
	for l := range c.openLinks {
		if l.consumer != nil && l.consumer.holdsUntilSettled() {
			visit(l.consumer)
		}
	}
}

// consumersAtRest also stops the deliveries of any link that is new. The caller holds the lock.
func (c *connection) consumersAtRest() bool {
	atRest := c.holding == 0
	c.eachConsumer(func(l *consumerLink) {
		if !l.held || l.allowance > 0 && c.holding == 0 {
			l.hold(true)
		}
		atRest = atRest && len(l.ready) == 0
	})
	return atRest
}

// progress follows the consumers whose deliveries are stopped, from one look to the next.
type progress struct {
	settled, finished int       // The sums of their counts at the last look.
	activeAt          time.Time // When either last changed.
	advancedAt        time.Time // The same, leaving out messages that were fed.
	fed               bool
	fedInVain         bool // Work was finished while a message that was fed remained, so the consumer was only slow.
}

func (p *progress) update(settled, finished int, now time.Time) {
	if settled != p.settled || finished != p.finished {
		p.activeAt = now
	}
	if settled != p.settled && !p.fed || finished != p.finished {
		p.advancedAt, p.fedInVain = now, p.fed
	}
	p.settled, p.finished = settled, finished
}

func (p *progress) waitsForBatch(now time.Time) bool {
	return !p.fedInVain && now.Sub(p.advancedAt) > feedDelay && now.Sub(p.activeAt) > feedInterval
}

// settleConsumers goes on for as long as the consumers make progress. When that takes long, the links that have finished
// get messages again until the others have too.
func (m *move) settleConsumers() error {
	p := progress{advancedAt: time.Now()}
	for range maxHolds {
		atRest, err := m.poll(m.Patience, func() bool {
			m.mu.Lock()
			defer m.mu.Unlock()
			if m.consumersAtRest() {
				return true
			}
			m.help(&p)
			return false
		})
		if atRest || err != nil {
			return err
		}
		for finished := false; !finished; {
			if time.Since(p.advancedAt) > m.Patience-feedDelay {
				return m.stalled("kept messages unacknowledged or uncommitted")
			}
			if finished, err = m.poll(m.Patience, func() bool { return m.finishBusyLinks(&p) }); err != nil {
				return err
			}
		}
	}
	return balance.Obstaclef(balance.InTransaction, "its consumers were never all at rest together")
}

// finishBusyLinks lets each link go on once it has finished, unless it is the last, and reports whether all have.
func (m *move) finishBusyLinks(p *progress) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	busy := false
	m.eachConsumer(func(l *consumerLink) { busy = busy || l.held && l.holding > 0 })
	m.eachConsumer(func(l *consumerLink) {
		if busy && l.held && l.holding == 0 {
			l.hold(false)
		}
	})
	if busy {
		m.help(p)
	}
	return !busy
}

// help gives consumers what they wait for before they finish: the answer to a drain, or the rest of a batch, one message
// at a time. A drain waits while the connection is at rest, so that the move takes the application's request with it.
// The caller holds the lock.
func (m *move) help(p *progress) {
	var settled, finished int
	m.eachConsumer(func(l *consumerLink) {
		if l.held {
			settled, finished = settled+l.settled, finished+l.finished
		}
	})
	p.update(settled, finished, time.Now())
	feed := p.waitsForBatch(time.Now())
	m.eachConsumer(func(l *consumerLink) {
		switch {
		case !l.held || len(l.ready) > 0:
		case feed && l.holding > 0 && (l.unsettled == 0 || l.draining):
			l.allowance, p.fed, p.activeAt = 1, true, time.Now()
			l.wakeUp.Notify()
		case l.draining:
			l.useUpCredit()
			l.wake()
		}
	})
}

func (m *move) stalled(what string) error {
	return balance.Obstaclef(balance.InTransaction, "it %s for %v", what, m.Patience)
}

// awaitPause is for Qpid JMS, which fails the commit of a transaction that was begun while it reconnected. No client can
// be kept from beginning one, so a producer that begins its own is moved when it is likely to pause.
func (m *move) awaitPause() error {
	var begun uint64
	var busyAt time.Time // When a transaction last had work. A pause is counted from then.
	hasPaused, limit := false, m.Patience
	if m.Urgent {
		limit = 2 * longPause
	}
	found, err := m.poll(limit, func() bool {
		m.handling.Lock()
		defer m.handling.Unlock()
		if m.hasEnded() {
			return false
		}
		hasBegun := m.transactions.unprompted != begun
		if hasBegun {
			hasPaused = begun > 0 && time.Since(busyAt) >= minPause
			begun = m.transactions.unprompted
		}
		if hasBegun || !m.transactions.allEmpty() {
			busyAt = time.Now()
		}
		return !m.origin.JMS || begun == 0 || hasPaused || time.Since(busyAt) >= longPause
	})
	if found || err != nil || m.Urgent {
		return err
	}
	return balance.Obstaclef(balance.InTransaction, "it sends in transactions, and has not paused between two of them")
}

func (c *connection) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// isStopped reports whether a move has asked for the link's credit back. A transacted send needs no stopping, since one that
// crosses the redirect is rolled back. The caller holds the lock.
func (r *producerLink) isStopped() bool {
	return r.conn.sendsStopped && !r.coordinator && !r.lastSend.transacted && !r.amqpSession.isTransacted
}

// stopSends asks the producers to use their credit or give it up. Once they have, no message can be on its way, which
// matters because a client does not repeat a send that it never waited for. With false, it gives the credit back.
func (c *connection) stopSends(stop bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sendsStopped == stop {
		return
	}
	c.sendsStopped = stop
	for l := range c.openLinks {
		if r := l.producer; r != nil && !r.coordinator {
			r.grantCredit()
			r.sendFlow()
		}
	}
}

func (m *move) leave() error {
	m.stoppedAt = time.Now()
	m.stopSends(true)
	left, err := m.poll(m.Patience, func() bool {
		m.handling.Lock()
		defer m.handling.Unlock()
		m.leaving = m
		return m.left != nil || !m.hasEnded() && m.tryToLeave() || m.outgrown()
	})
	switch {
	case m.withdraw():
		return nil
	case err != nil:
		return err
	case left:
		return errOutgrown
	}
	return m.stalled("kept a transaction open, or its credit to send,")
}

var errOutgrown = errors.New("the connection has come to use more than its target was asked about")

func (m *move) outgrown() bool { return m.URL != "" && !m.Checked.Covers(m.State()) }

// withdraw keeps the reader from ending the connection, and reports whether it has done so already.
func (m *move) withdraw() bool {
	m.handling.Lock()
	defer m.handling.Unlock()
	m.leaving = nil
	return m.left != nil
}

// tryToLeave ends the connection if nothing is left in doubt. The caller holds handling.
func (m *move) tryToLeave() bool {
	if !m.isAtRest() || m.outgrown() {
		return false
	}
	m.pipeline.wait() // Every send and commit is answered before the close frame, however slow the disk.
	m.left = errStopping
	if m.URL != "" {
		m.left = redirectToMember(m.Member, m.URL)
	}
	m.in.interrupt(m.left)
	return true
}

func (m *move) isAtRest() bool {
	if !m.transactions.allEmpty() {
		return false
	}
	hasTransaction := make(map[*producerLink]bool)
	for _, t := range m.transactions.open {
		hasTransaction[t.owner] = true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for l := range m.openLinks {
		switch r := l.producer; {
		case r == nil:
		case r.arriving.open:
			return false
		case r.coordinator && m.origin.JMS && !hasTransaction[r]:
			// Qpid JMS declares its next transaction with each commit, and reports a rollback unless both are answered.
			return false
		case r.isStopped() && r.deliveryCount != r.limit:
			// Not every client answers a drain. One that waits for each send's outcome knows which to repeat.
			if m.origin.JMS || r.lastSend.presettled || time.Since(m.stoppedAt) < drainGrace {
				return false
			}
		}
	}
	return m.consumersAtRest()
}

// carryOn undoes a move that has failed.
func (m *move) carryOn() {
	if m.withdraw() {
		return
	}
	m.stopSends(false)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.eachConsumer(func(l *consumerLink) { l.hold(false) })
}
