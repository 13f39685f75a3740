package through

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// linger is how long a message may lie on a holding queue, with nobody taking it, before it is handed back. An application
	// that gets again after a backout, or reconnects, finds its messages in their order meanwhile.
	linger    = 2 * time.Second
	lookEvery = linger / 4
	// busyLinger replaces linger while the consumer for which the messages were read ahead is only busy, and no other waits.
	// A hand-back would then serve nobody, and would put them behind their host's later messages.
	busyLinger = time.Minute
	// idleLife is how long an empty holding queue outlasts its last consumer, which spares a series of gets its creation.
	idleLife = time.Minute
	// maxWatched bounds the messages of one holding queue whose time is counted. Those behind them have their turn later.
	maxWatched = 1 << 16
)

// holding is the task that hands back the messages of one holding queue, and deletes the queue in the end.
type holding struct {
	queue string // The cluster queue.
	local *queue.Queue
	stop  context.CancelFunc

	// The manager's lock guards these.
	stuck    error     // Why the last hand-back left messages.
	lastLeft time.Time // When a consumer last closed.
}

func (m *Manager) startHolding(name string) {
	local, err := m.qm.Catalog.LocalQueue(catalog.HoldingName(name))
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil || m.holdings[name] != nil {
		return
	}
	ctx, stop := context.WithCancel(m.tasks.Context())
	h := &holding{queue: name, local: local.Queue, stop: stop}
	m.holdings[name] = h
	m.tasks.Go(func(context.Context) { m.tend(ctx, h) })
}

func (m *Manager) stopHolding(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if h := m.holdings[name]; h != nil {
		h.stop()
		delete(m.holdings, name)
	}
}

// tend looks at a holding queue only while that has messages.
func (m *Manager) tend(ctx context.Context, h *holding) {
	arrivals := h.local.NewScanner()
	defer arrivals.Close()
	var lying lyingTimes
	for ctx.Err() == nil {
		if h.local.Status().Depth > 0 {
			due := lying.overdue(h.local.Unheld(maxWatched), time.Now())
			m.noteStuck(h, m.handBack(ctx, h, m.withoutReadAhead(ctx, h, due, lying)))
			wake.Sleep(ctx, lookEvery)
			continue
		}
		lying = nil
		m.noteStuck(h, nil)
		select {
		case <-ctx.Done():
		case <-arrivals.Changed():
			wake.Sleep(ctx, lookEvery) // A busy consumer must not wake this task for each message.
		case <-time.After(idleLife):
			if status := h.local.Status(); status.Inputs == 0 && time.Since(status.LastInputClosed) >= idleLife {
				_ = m.qm.Catalog.Delete(object.Queues, catalog.HoldingName(h.queue), false) // It refuses if the queue is in use again.
			}
		}
	}
}

// lyingTimes records since when each message has been found unheld at every look.
type lyingTimes map[queue.Unheld]time.Time

// overdue records a look, and returns the messages that have lain for the whole of linger, in order.
func (l *lyingTimes) overdue(found []queue.Unheld, now time.Time) (due []queue.Unheld) {
	next := make(lyingTimes, len(found))
	for _, unheld := range found {
		since := cmp.Or((*l)[unheld], now)
		next[unheld] = since
		if now.Sub(since) >= linger {
			due = append(due, unheld)
		}
	}
	*l = next
	return due
}

// withoutReadAhead leaves out the overdue messages to which busyLinger applies.
func (m *Manager) withoutReadAhead(ctx context.Context, h *holding, due []queue.Unheld, lying lyingTimes) []queue.Unheld {
	if len(due) == 0 {
		return nil
	}
	after, present := m.readAheadSince(h)
	if !present || m.isAwaited(ctx, h.queue) {
		return due
	}
	return slices.DeleteFunc(due, func(u queue.Unheld) bool {
		return u.Backouts == 0 && lying[u].After(after) && time.Since(lying[u]) < busyLinger
	})
}

// readAheadSince reports whether a connected consumer draws to the holding queue. If each has a filter, then only the messages
// that came after the returned time are sure to be for one of them, and not for a consumer that has gone.
func (m *Manager) readAheadSince(h *holding) (after time.Time, present bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for d := range m.draws {
		if c := d.consumer; d.queue == h.queue && c.Connected && d.ended.Err() == nil {
			if c.Selector == nil && c.Match == (queue.Match{}) {
				return time.Time{}, true
			}
			present = true
		}
	}
	return h.lastLeft.Add(linger), present
}

// isAwaited reports whether a consumer waits on any instance of a cluster queue, or a drain waits for its messages.
func (m *Manager) isAwaited(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, linger)
	defer cancel()
	depths, err := m.Depths(ctx, name, true)
	return err != nil || slices.ContainsFunc(m.clusters.Names(), m.clusters.Draining) ||
		slices.ContainsFunc(depths.Instances, func(i InstanceCount) bool { return i.Awaited })
}

func (m *Manager) handBack(ctx context.Context, h *holding, due []queue.Unheld) error {
	if len(due) == 0 {
		return nil
	}
	hosts, err := m.clusters.Demand.Hosts(ctx, h.queue)
	if len(hosts) == 0 && m.instance(h.queue) == nil {
		return cmp.Or(err, reason.Errorf(reason.UnknownObjectName, "no member hosts the queue: define it on one, or get the messages as an administrator"))
	}
	to := qmgr.HandBack{Queue: h.queue}
	for _, host := range hosts {
		switch {
		case host.Down:
			to.Down = append(to.Down, host.Name)
		case host.Draining:
			to.Draining = append(to.Draining, host.Name)
		default:
			to.Ready = append(to.Ready, host.Name)
		}
	}
	if len(to.Ready)+len(to.Draining) == 0 && m.instance(h.queue) == nil {
		return errNoHost
	}
	if err = m.qm.HandBack(ctx, to, due); errors.Is(err, route.ErrNoBetter) {
		return errNoHost
	}
	return err
}

var errNoHost = errors.New("their host is down or has no such queue, and no other queue instance can take them: start one, or get them here")

func (m *Manager) noteStuck(h *holding, cause error) {
	m.mu.Lock()
	before := h.stuck
	h.stuck = cause
	m.mu.Unlock()
	if cause != nil && before == nil && m.tasks.Context().Err() == nil {
		m.logger.Warn("messages that no consumer has taken cannot be handed back yet", "queue", h.queue, "error", cause)
	}
}

// Held describes a holding queue that has messages.
type Held struct {
	Queue   string // The cluster queue.
	Holding string // The holding queue's own name.
	qmgr.QueueStatus
	Stuck error // Why some of them cannot be handed back, if that is so.
}

// Held lists the holding queues that have messages, in order of name.
func (m *Manager) Held() (all []Held) {
	m.mu.Lock()
	for name, h := range m.holdings {
		all = append(all, Held{Queue: name, Holding: catalog.HoldingName(name), Stuck: h.stuck})
	}
	m.mu.Unlock()
	for i := range all {
		all[i].QueueStatus, _ = m.qm.QueueStatus(all[i].Holding)
	}
	slices.SortFunc(all, func(a, b Held) int { return cmp.Compare(a.Queue, b.Queue) })
	return slices.DeleteFunc(all, func(h Held) bool { return h.Depth == 0 })
}
