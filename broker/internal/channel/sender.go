package channel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/wake"
)

// sender decides when one sending channel connects. Its goroutine runs one attempt after another. Each attempt makes a plan,
// and then either waits or runs one connection.
type sender struct {
	attemptLoop
	health     atomic.Int32                     // A route.Health.
	connection atomic.Pointer[frameConn]        // Set from the handshake until the connection ends.
	delayed    atomic.Pointer[map[target]delay] // The targets whose messages its connection cannot send at once. The map is never changed.
	ended      chan struct{}                    // Closed once the goroutine has returned.

	// Only the sender's own goroutine uses these.
	settled  bool // Its last connection left nothing in doubt, so any message still in doubt waits for RESOLVE.
	stuck    bool // Its last connection failed on a message, and delivered none.
	rerouter rerouter

	partner Partner // The current plan's. It is guarded by attemptLoop.mu.
}

func newSender(m *Manager, name string) *sender {
	s := &sender{attemptLoop: attemptLoop{manager: m, name: name, logger: m.logger.With("channel", name)}, ended: make(chan struct{})}
	s.status.current = Status{Name: name, State: Inactive}
	s.rerouter.sender = s
	s.health.Store(int32(route.Ready))
	if m.controls.of(name).Stopped {
		s.setHealth(route.Stopped)
	}
	return s
}

func (s *sender) run(ctx context.Context) {
	defer close(s.ended)
	defer s.rerouter.stop()
	s.loop(ctx, s.showIdle, func(a *attempt, call *requesterCall) {
		if call != nil {
			call.done <- s.serveRequester(a, call)
		} else if s.manager.awaitReady(a.waiting) {
			s.runAttempt(a)
		}
	})
}

func (s *sender) runAttempt(a *attempt) {
	p := s.manager.plan(s.name)
	s.publishPlan(&p)
	s.rerouter.notePlan(&p)
	control := s.manager.controls.of(s.name)
	switch {
	case p.def.Type() == "":
		s.clearFailure()
		s.idle = false
		s.status.update(func(status *Status) { *status = Status{Name: s.name, State: Inactive} })
		s.setHealth(route.Ready)
		s.manager.dropSender(s)
	case control.Stopped || s.gaveUp:
		s.enter(Stopped, route.Stopped)
		s.waitAndReroute(a.waiting, &p, time.Time{})
	case !p.calls(control):
		s.enter(Inactive, route.Stopped)
		<-a.waiting.Done()
	case time.Now().Before(s.nextTry):
		s.enter(Retrying, route.Failing)
		s.waitAndReroute(a.waiting, &p, s.nextTry)
	case s.mayIdle(&p, control) && !s.awaitMessage(a.waiting, &p): // The wait was interrupted.
	default:
		if p.partner.Suspended || p.partner.Down {
			s.rerouter.pass(a.sending, &p)
		}
		s.connect(a, &p, nil)
	}
}

// publishPlan makes the plan visible to checkPartner and in the status.
func (s *sender) publishPlan(p *plan) {
	s.mu.Lock()
	s.partner = p.partner
	if p.unknown != nil {
		s.partner = Partner{}
	}
	s.mu.Unlock()
	s.status.update(func(status *Status) {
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
	if state == Running && !s.stuck || state == Inactive { // A stuck channel will soon fail again, so its rerouter keeps its place.
		s.rerouter.stop()
	}
	s.status.setState(state, s.failure)
	if s.setHealth(health) && health == route.Ready {
		// The backlogs of the other members may now have somewhere to go.
		for _, other := range s.manager.allSenders() {
			if other != s && other.health.Load() != int32(route.Ready) {
				other.replan()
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

// mayIdle reports whether the sender may wait for a message before it connects. One that has failed keeps trying instead, so
// that routing learns of the recovery.
func (s *sender) mayIdle(p *plan, control controlState) bool {
	if s.manager.sequences.inDoubt(s.name) > 0 && !s.settled {
		return false
	}
	onDemand := !p.eager && !control.Started
	if (s.idle || onDemand) && s.failure == nil {
		return true
	}
	return p.unknown != nil && !p.eager && s.isDrained(p.xmitq)
}

func (s *sender) isDrained(xmitq string) bool { return s.manager.Backlog(xmitq) == 0 }

// awaitMessage waits for a message, and reports whether to connect. If the queue cannot be read, connecting will report why.
func (s *sender) awaitMessage(ctx context.Context, p *plan) bool {
	if slices.ContainsFunc(s.manager.heldBack.From(p.xmitq), hasUnsent) {
		return true
	}
	s.failure = nil
	s.enter(Inactive, route.Ready)
	input, err := s.manager.qm.OpenInputFor(s.agent(p), p.xmitq, qmgr.InputOptions{})
	if err != nil {
		return true
	}
	defer input.Close()
	first, _ := input.Take(ctx, qmgr.TakeOptions{Want: queue.Want{Wait: queue.Forever}, Unseen: true})
	qmgr.Release(first)
	return ctx.Err() == nil
}

// agent describes the channel as the reader of its transmission queue.
func (s *sender) agent(p *plan) qmgr.Agent {
	return qmgr.Agent{
		Application: "channel " + s.name, Description: "Ferry Channel", Channel: s.name, Address: object.ConnName.Of(p.def),
		HowToStop: fmt.Sprintf("it is a channel, which would connect again: STOP CHANNEL('%s')", s.name),
	}
}

// waitAndReroute waits until the given time, if any. Meanwhile a cluster sender reroutes its backlog to other members.
func (s *sender) waitAndReroute(ctx context.Context, p *plan, until time.Time) {
	if p.clustered() {
		// The deadline does not interrupt the first pass, which would only have to start again.
		s.rerouter.pass(ctx, p)
	}
	if !until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, until)
		defer cancel()
	}
	for p.clustered() && wake.Sleep(ctx, rerouteInterval) {
		s.rerouter.pass(ctx, p)
	}
	<-ctx.Done()
}

func (s *sender) connect(a *attempt, p *plan, call *requesterCall) {
	if s.failure == nil {
		s.enter(Binding, route.Ready)
	}
	c := senderConnection{sender: s, plan: p, requesterCall: call}
	err := c.run(a)
	if c.established() {
		s.satisfyRequests(a)
	}
	if c.worked() {
		s.retries = retrySchedule{}
	}
	s.idle = errors.Is(err, errIdle)
	s.settled = c.sequenceState != nil && c.sequenceState.messagesInDoubt() == 0
	s.stuck = c.established() && !c.worked() && !isNetworkError(err)
	if s.idle || a.sending.Err() != nil {
		s.events.ended(s.manager.qm.Events, s.status.read(), s.endCause())
		s.failure, s.stuck = nil, false
		s.status.setState(Inactive, nil)
		return
	}
	s.scheduleRetry(p, err, c.established() || isNetworkError(err))
}

// scheduleRetry schedules the next try, or gives up. wantExtra is false if the partner has refused the channel itself: that
// takes an administrator to fix, so extra tries would not help.
func (s *sender) scheduleRetry(p *plan, err error, wantExtra bool) {
	now := time.Now()
	same := s.failure != nil && s.failure.Error() == err.Error()
	repeated := same || s.retries.isExtra(now)
	s.failure = err
	_, gap := errors.AsType[*gapError](err)
	if !gap && !p.calls(s.manager.controls.of(s.name)) {
		if !repeated {
			s.logger.Info("channel ended, and waits for a requester", "cause", err)
		}
		s.reportEndOfCall(err)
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
		s.gaveUp, s.failure = true, fmt.Errorf("no retries are left, so START CHANNEL('%s') once this is fixed: %w", s.name, err)
		s.logger.Error("channel stopped", "error", s.failure)
	default:
		s.nextTry = next
		if !repeated {
			s.logger.Warn("channel is retrying", "error", err)
		}
	}
	s.reportFailure()
}

func (s *sender) stop(ctx context.Context, force bool) error {
	if s.manager.controls.of(s.name).Stopped {
		s.setHealth(route.Stopped)
	}
	return s.endAttempt(ctx, force)
}

func (s *sender) showIdle() {
	if s.manager.controls.of(s.name).Stopped {
		s.status.setState(Stopped, nil)
	} else {
		s.status.setState(Inactive, nil)
	}
}

// checkPartner reacts to a change in the cluster. It retries at once if the member has moved, resumed or just become known.
// It ends the connection if the member is gone, down or newly suspended, so that the backlog is rerouted.
func (s *sender) checkPartner() {
	if kind := s.status.read().Type; kind == object.Sender || kind == object.Server {
		return
	}
	now, _ := s.manager.clusters.Partner(s.name)
	s.mu.Lock()
	before, a := s.partner, s.current
	s.partner.Suspended, s.partner.Down = now.Suspended, now.Down
	s.mu.Unlock()
	hadPartner := before.QMID != "" && a != nil
	wentDown, wasSuspended := now.Down && !before.Down, now.Suspended && !before.Suspended
	switch {
	case hadPartner && now.QMID != before.QMID:
		s.retryNow()
		a.quiesce()
	case hadPartner && (wentDown || wasSuspended) && !s.isDrained(route.BacklogName(s.name)):
		s.retryNow()
		a.quiesce()
		if now.Down {
			a.abort()
		}
	case !now.equal(before):
		s.retryNow()
	case s.health.Load() != int32(route.Ready):
		s.replan()
	}
}
