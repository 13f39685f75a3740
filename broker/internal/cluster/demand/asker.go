package demand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
)

// stallLimit is how long a host may take to deliver what was accepted, before the other hosts are asked in its place.
const stallLimit = 5 * time.Second

// asker keeps one demand open at each of some hosts, and shares one credit among them. It is safe for concurrent use.
type asker struct {
	manager *Manager
	request request
	ctx     context.Context // It ends with close.
	cancel  context.CancelFunc

	mu        sync.Mutex
	links     []*link
	credit    credit
	refused   refusedList
	settledAt time.Time // When a host last reported that messages had arrived.
	want      want      // Its Max is not used.
	interrupt func()    // It is called when a waiting get has reason to look again.
}

// link is the demand at one host. The asker's lock guards it.
type link struct {
	host peer.Member
	stop context.CancelFunc
	call *peer.Call // It is nil while the demand is not open.
	// failure is why the last call has ended, until the host admits another.
	failure  error
	admitted bool
	asked    want // What stands at the host.
	hadNone  int  // The last round in which the host had no message.
	told     int  // How many of the refused messages the host has heard of.

	inFlight int
	stalled  bool
	stall    *time.Timer
}

func (m *Manager) newAsker(r request) *asker {
	r.QMgrMaxLength = m.config.QMgr.Catalog.Settings().MaxLength
	a := &asker{manager: m, request: r, want: want{Round: 1}, interrupt: func() {}}
	a.ctx, a.cancel = context.WithCancel(m.tasks.Context())
	return a
}

// close does not leave the ends of the calls to the links' goroutines, so that a host learns of them before a later demand.
func (a *asker) close() {
	a.cancel()
	a.setHosts(nil)
}

func (a *asker) setHosts(hosts []Host) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.links = slices.DeleteFunc(a.links, func(l *link) bool {
		gone := !slices.ContainsFunc(hosts, func(h Host) bool { return h.Member == l.host })
		if gone {
			l.stop()
			a.endCall(l)
		}
		return gone
	})
	for _, h := range hosts {
		if a.ctx.Err() != nil || slices.ContainsFunc(a.links, func(l *link) bool { return l.host == h.Member }) {
			continue
		}
		ctx, stop := context.WithCancel(a.ctx)
		l := &link{host: h.Member, stop: stop}
		if h.Down { // It is called all the same, but no get waits for it.
			l.failure = errors.New("it is down")
		}
		a.links = append(a.links, l)
		a.manager.tasks.Go(func(context.Context) { keepCalling(ctx, func() { a.failed(l, a.call(ctx, l)) }) })
	}
	a.changed()
}

// call opens the demand at a host, and serves it until it ends.
func (a *asker) call(ctx context.Context, l *link) error {
	call, err := a.manager.config.Peers.Open(ctx, l.host, demandCall)
	if err != nil {
		return err
	}
	defer call.Close()
	_ = call.Send(a.request) // Receive reports the end of the call.
	a.mu.Lock()
	l.call = call
	a.mu.Unlock()
	for {
		var got answer
		if err := cmp.Or(call.Receive(ctx, &got), ctx.Err()); err != nil {
			return err
		}
		a.answered(l, got)
	}
}

func (a *asker) failed(l *link, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.request.Following && isRefusal(err) && (l.failure == nil || l.failure.Error() != err.Error()) {
		a.manager.config.Logger.Info("consumers here cannot draw the messages that wait on another queue instance", "queue", a.request.Queue, "host", l.host.Name, "cause", err)
	}
	l.failure = err
	a.endCall(l)
	a.changed()
}

// endCall gives up on what the host has yet to deliver. The caller holds mu.
func (a *asker) endCall(l *link) {
	if l.call != nil {
		l.call.Close()
	}
	a.settle(l, l.inFlight)
	l.call, l.admitted, l.asked, l.hadNone, l.told = nil, false, want{}, 0, 0
}

func (a *asker) answered(l *link, got answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case l.call == nil: // The host has just been dropped.
	case !l.admitted:
		l.admitted, l.failure = true, nil
		a.changed()
	case got.Offer > 0:
		a.replyTo(l, got)
	case got.None:
		l.hadNone = got.Round
		a.interrupt()
	case got.Settled > 0:
		a.settledAt = time.Now()
		a.settle(l, min(got.Settled, l.inFlight))
		a.ask()
		if a.want.Probe || a.credit.outstanding > a.credit.inFlight() {
			a.interrupt()
		}
	}
}

// replyTo accepts what is still wanted of an offer. The caller holds mu.
func (a *asker) replyTo(l *link, offer answer) {
	now, reply := time.Now(), ask{Replies: true}
	if offer.Round == a.want.Round && !l.stalled {
		reply.Accept = a.credit.accept(now, offer, a.stalled())
	}
	if l.inFlight == 0 && reply.Accept > 0 {
		a.expectProgress(l)
	}
	l.inFlight += reply.Accept
	l.asked = a.wantOf(l, now)
	reply.want = l.asked
	reply.TurnedDown, l.told = a.refused.after(l.told), a.refused.count
	_ = l.call.Send(reply) // The link's goroutine learns of the end of the call.
	if a.gathers() {
		a.interrupt()
	}
}

// gathers reports whether a get waits for all that was accepted, since it will not come back for the rest. The caller holds mu.
func (a *asker) gathers() bool { return a.want.WholeGroup || !a.credit.readAhead && a.credit.need > 1 }

// settle records that messages are not on their way any more. The caller holds mu.
func (a *asker) settle(l *link, count int) {
	l.inFlight, l.stalled = l.inFlight-count, false
	a.credit.settled += count
	if a.request.Following { // No get tells this asker what it has taken.
		a.credit.took(time.Now(), count)
	}
	if l.inFlight > 0 {
		a.expectProgress(l)
	} else if l.stall != nil {
		l.stall.Stop()
	}
}

func (a *asker) expectProgress(l *link) {
	if l.stall != nil {
		l.stall.Reset(stallLimit)
		return
	}
	l.stall = time.AfterFunc(stallLimit, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		l.stalled = l.inFlight > 0
		a.changed()
	})
}

// stalled counts the messages on the links that have stalled. The caller holds mu.
func (a *asker) stalled() (count int) {
	for _, l := range a.links {
		if l.stalled {
			count += l.inFlight
		}
	}
	return count
}

// changed is for whatever may change the wants or the outcome of a get. The caller holds mu.
func (a *asker) changed() {
	a.ask()
	a.interrupt()
}

func (a *asker) wantOf(l *link, now time.Time) want {
	w := a.want
	if !l.stalled {
		w.Max = min(a.credit.available(now, a.stalled()), maxBatch)
	}
	return w
}

// ask brings the wants at the hosts up to date. One that is somewhat too low or too high may stand, since the reply to each
// offer is exact. The caller holds mu.
func (a *asker) ask() {
	now := time.Now()
	finished := a.credit.target(now) == 0
	for _, l := range a.links {
		if !l.admitted {
			continue
		}
		w := a.wantOf(l, now)
		if w.Max > 2*l.asked.Max || w.Max > 0 && (w.Round != l.asked.Round || w.Busy != l.asked.Busy) || finished && l.asked.Max > 0 {
			l.asked = w
			_ = l.call.Send(ask{want: w}) // The link's goroutine learns of the end of the call.
		}
	}
}

// trouble returns why the host cannot be asked at present, or nil.
func (l *link) trouble() error {
	switch {
	case l.failure != nil:
		return fmt.Errorf("%s: %w", l.host.Name, l.failure)
	case l.stalled:
		return fmt.Errorf("%s: its channel has not delivered the messages that it has handed over: see DISPLAY CHSTATUS there", l.host.Name)
	}
	return nil
}
