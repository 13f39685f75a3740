package channel

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// sender decides when one sending channel connects. Its goroutine goes from turn to turn; in each it makes a
// plan, and then waits or runs one connection.
type sender struct {
	turns
	manager *Manager
	name    string
	logger  hclog.Logger
	gauge   gauge
	health  atomic.Int32  // A route.Health.
	ended   chan struct{} // Closed once the goroutine has returned.

	// Only the goroutine uses these.
	exit    context.CancelFunc
	retries retries
	nextTry time.Time
	failure error // Why it is retrying or has given up.
	gaveUp  bool
	resting bool // It has no need to connect before it has a message.
	settled bool // Its last connection left no doubt, so any that there is waits for RESOLVE.
	stuck   bool // Its last connection ended over a message, and moved none.
	mover   mover

	partner Partner // Of the current plan. It is guarded by mu.
}

func newSender(m *Manager, name string) *sender {
	s := &sender{manager: m, name: name, logger: m.logger.With("channel", name), ended: make(chan struct{})}
	s.gauge.status = Status{Name: name, State: Inactive}
	s.mover.sender = s
	s.health.Store(int32(route.Ready))
	if m.orders.of(name).Stopped {
		s.setHealth(route.Stopped)
	}
	return s
}

func (s *sender) run(ctx context.Context) {
	defer close(s.ended)
	defer s.mover.stop()
	ctx, s.exit = context.WithCancel(ctx)
	defer s.exit()
	s.eachTurn(ctx, s.showRest, func(t *turn, asked wishes) {
		s.grant(asked)
		if asked.visit != nil {
			asked.visit.over <- s.serve(t, asked.visit)
		} else if s.manager.awaitReady(t.waiting) {
			s.takeTurn(t)
		}
	})
}

func (s *sender) grant(asked wishes) {
	_, gap := errors.AsType[*gapError](s.failure)
	if asked.restart || asked.rest || asked.retry && !gap {
		s.retries, s.nextTry, s.failure, s.gaveUp = retries{}, time.Time{}, nil, false
	}
	s.resting = asked.rest || s.resting && !asked.restart
}

func (s *sender) takeTurn(t *turn) {
	p := s.manager.plan(s.name)
	s.announce(&p)
	s.mover.notePlan(&p)
	given := s.manager.orders.of(s.name)
	switch {
	case p.def.Type() == "":
		s.retries, s.nextTry, s.failure, s.gaveUp, s.resting = retries{}, time.Time{}, nil, false, false
		s.gauge.update(func(status *Status) { *status = Status{Name: s.name, State: Inactive} })
		s.setHealth(route.Ready)
		if s.manager.dropSender(s.name) {
			s.exit()
		}
	case given.Stopped || s.gaveUp:
		s.enter(Stopped, route.Stopped)
		s.standBy(t.waiting, &p, time.Time{})
	case !p.calls(given):
		s.enter(Inactive, route.Stopped)
		<-t.waiting.Done()
	case time.Now().Before(s.nextTry):
		s.enter(Retrying, route.Failing)
		s.standBy(t.waiting, &p, s.nextTry)
	case s.mayRest(&p, given) && !s.awaitMessage(t.waiting, &p):
	default:
		if p.partner.Suspended || p.partner.Down {
			s.mover.pass(t.sending, &p)
		}
		s.connect(t, &p, nil)
	}
}

func (s *sender) announce(p *plan) {
	s.mu.Lock()
	s.partner = p.partner
	if p.unknown != nil {
		s.partner = Partner{}
	}
	s.mu.Unlock()
	s.gauge.update(func(status *Status) {
		status.Type, status.XmitQ = object.ChannelType.Of(p.def), p.xmitq
		status.Cluster, status.ConnName = object.Cluster.Of(p.def), object.ConnName.Of(p.def)
		status.ShortRetriesLeft, status.LongRetriesLeft = s.retries.left(p.def)
		status.NextRetry = s.nextTry
		if p.clustered() {
			status.Partner, status.PartnerQMID = p.partner.Name, p.partner.QMID
		}
	})
}

func (s *sender) enter(state State, health route.Health) {
	if state == Running && !s.stuck || state == Inactive { // A stuck channel fails again soon, and need not read its backlog anew.
		s.mover.stop()
	}
	s.gauge.setState(state, s.failure)
	if s.setHealth(health) && health == route.Ready {
		// What waits for other members may have somewhere to go now.
		for _, other := range s.manager.allSenders() {
			if other != s && other.health.Load() != int32(route.Ready) {
				other.nudge()
			}
		}
	}
}

func (s *sender) setHealth(health route.Health) (changed bool) {
	changed = s.health.Swap(int32(health)) != int32(health)
	if changed {
		s.manager.healthChanges.Add(1)
	}
	return changed
}

// mayRest is false for a sender that has failed, which keeps trying so that routing learns of the recovery.
func (s *sender) mayRest(p *plan, given orders) bool {
	if s.manager.ledger.inDoubt(s.name) > 0 && !s.settled {
		return false
	}
	return (s.resting || !p.eager && !given.Started) && s.failure == nil || p.unknown != nil && !p.eager && s.isDrained(p.xmitq)
}

func (s *sender) isDrained(xmitq string) bool {
	status, _ := s.manager.qm.QueueStatus(xmitq)
	return status.Depth == 0
}

// awaitMessage reports whether the channel should connect. If the queue cannot be read, connecting reports why.
func (s *sender) awaitMessage(ctx context.Context, p *plan) bool {
	s.failure = nil
	s.enter(Inactive, route.Ready)
	input, err := s.manager.qm.OpenInput(p.xmitq, qmgr.InputOptions{})
	if err != nil {
		return true
	}
	defer input.Close()
	first, _ := input.Take(ctx, qmgr.TakeOptions{Want: queue.Want{Wait: queue.Forever}, Unseen: true})
	qmgr.Release(first)
	return ctx.Err() == nil
}

// standBy waits until the given time, if any. Meanwhile a cluster sender passes its messages to other members.
func (s *sender) standBy(ctx context.Context, p *plan, until time.Time) {
	if p.clustered() {
		// A retry does not cut the first pass short: it would only start again.
		s.mover.pass(ctx, p)
	}
	if !until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, until)
		defer cancel()
	}
	if p.clustered() {
		s.mover.watch(ctx, p)
	}
	<-ctx.Done()
}

func (s *sender) connect(t *turn, p *plan, v *visit) {
	if s.failure == nil {
		s.enter(Binding, route.Ready)
	}
	c := call{sender: s, plan: p, visit: v}
	err := c.run(t)
	if c.began() {
		s.fulfil(t)
	}
	if c.proven() {
		s.retries = retries{}
	}
	s.resting = errors.Is(err, errIdle)
	s.settled = c.stream != nil && c.stream.messagesInDoubt() == 0
	s.stuck = c.began() && !c.proven() && !isNetworkError(err)
	if s.resting || t.sending.Err() != nil {
		s.failure, s.stuck = nil, false
		s.gauge.setState(Inactive, nil)
		return
	}
	s.fail(p, err, c.began() || isNetworkError(err))
}

// fail plans the next try. Extra ones are for all but a refusal of the channel itself, which takes an administrator to mend.
func (s *sender) fail(p *plan, err error, wantExtra bool) {
	now := time.Now()
	same := s.failure != nil && s.failure.Error() == err.Error()
	repeated := same || s.retries.isExtra(now)
	s.failure = err
	_, gap := errors.AsType[*gapError](err)
	if !gap && !p.calls(s.manager.orders.of(s.name)) {
		if !repeated {
			s.logger.Info("channel ended, and waits for a requester", "cause", err)
		}
		return
	}
	next, more := s.retries.after(p.def, now, wantExtra)
	switch {
	case gap:
		s.gaveUp = true
		if !same {
			s.logger.Error("channel stopped", "error", err)
		}
	case !more:
		s.gaveUp, s.failure = true, fmt.Errorf("no retries are left, so START CHANNEL('%s') once this is mended: %w", s.name, err)
		s.logger.Error("channel stopped", "error", s.failure)
	default:
		s.nextTry = next
		if !repeated {
			s.logger.Warn("channel is retrying", "error", err)
		}
	}
}

// stop ends the present turn. Its caller has stored the order that the next one obeys.
func (s *sender) stop(ctx context.Context, force bool) error {
	if s.manager.orders.of(s.name).Stopped {
		s.setHealth(route.Stopped)
	}
	return s.endTurn(ctx, force)
}

func (s *sender) showRest() {
	if s.manager.orders.of(s.name).Stopped {
		s.gauge.setState(Stopped, nil)
	} else {
		s.gauge.setState(Inactive, nil)
	}
}

// checkPartner acts on a change in the cluster. It tries at once a member that has moved, resumed or just become
// known. It ends a connection to one that is gone, lost or newly suspended, so that what waits is routed again.
func (s *sender) checkPartner() {
	if kind := s.gauge.read().Type; kind == object.Sender || kind == object.Server {
		return
	}
	now, _ := s.manager.clusters.Partner(s.name)
	s.mu.Lock()
	before, t := s.partner, s.turn
	s.partner.Suspended, s.partner.Down = now.Suspended, now.Down
	s.mu.Unlock()
	switch {
	case before.QMID != "" && now.QMID != before.QMID && t != nil:
		s.retryNow()
		t.quiesce()
	case before.QMID != "" && t != nil && (now.Down && !before.Down || now.Suspended && !before.Suspended) &&
		!s.isDrained(route.BacklogName(s.name)):
		s.retryNow()
		t.quiesce()
		if now.Down {
			t.abort()
		}
	case !now.equal(before):
		s.retryNow()
	case s.health.Load() != int32(route.Ready):
		s.nudge()
	}
}
