package demand

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/wake"
)

// This file is the host's side of following. Idle consumers ask nothing of a queue instance until that says that it has a
// surplus: messages that its own consumers leave. So a cluster in which every instance keeps up has no streams for this.

const (
	// patience is how long a message waits for a local consumer, or a queue instance for its first consumer or the next.
	patience = 5 * time.Second
	// headStart lets the idle consumers of the cluster draw first, before those that are busy.
	headStart = 2 * time.Second
	// A queue with messages is looked at every surplusPoll, and has a surplus one look before its messages may leave.
	surplusPoll = time.Second
	// surplusLinger is how often a surplus is checked. One that has gone costs the other members only their open demands.
	surplusLinger = 30 * time.Second
	// A demand looks for messages that have waited long enough less often the longer it has found none. A search for a group
	// reads them all.
	quickestDraw, slowestDraw, groupDraw = 10 * time.Millisecond, time.Second, 2 * time.Second
	// maxGroup bounds the messages that are added to an offer to keep their groups together.
	maxGroup = 1000
)

// holdings is what decides whether the messages of a queue instance may follow consumers.
type holdings struct {
	available  int
	oldest     time.Duration // For how long a message has been there.
	unattended time.Duration // For how long no consumer has.
	keepsAll   bool          // The queue is triggered, or a consumer has it to itself.
}

func (m *Manager) holdingsOf(q *queue.Queue) holdings {
	status := q.Status()
	h := holdings{available: status.AtLeast[0] - status.UncommittedGets, oldest: status.OldestAge, keepsAll: q.Settings().Triggered || q.OpenExclusively()}
	if status.Inputs == 0 {
		h.unattended = min(time.Since(status.LastInputClosed), time.Since(m.config.QMgr.Started()))
	}
	return h
}

// waitedFor reports whether some message has lacked a consumer for so long.
func (h holdings) waitedFor(limit time.Duration) bool {
	return h.available > 0 && !h.keepsAll && max(h.oldest, h.unattended) >= limit
}

// takeWaiting takes messages for another queue instance. It pauses if none has waited long enough.
func (h *hosted) takeWaiting(ctx context.Context) (taken []qmgr.Delivery, err error) {
	local, err := h.manager.config.QMgr.Catalog.LocalQueue(h.base)
	if err != nil {
		return nil, err
	}
	held, options := h.manager.holdingsOf(local.Queue), h.takeOptions()
	if held.keepsAll { // The demand ends, so that it gives up its groups.
		return nil, fmt.Errorf("%s is triggered, or open for exclusive input", h.base)
	}
	mayDraw := held.waitedFor(patience) && (!h.want.Busy || held.unattended >= patience+headStart)
	switch {
	case !mayDraw:
		options.ArrivedBefore = 1 // That leaves the messages which are set aside for the demand, as the owner of their group.
	case held.unattended < patience:
		options.ArrivedBefore = time.Now().Add(-patience).Unix()
	}
	if mayDraw || h.request.KeepsGroups && !options.WholeGroup {
		taken, err = h.input.Take(ctx, options)
	}
	if len(taken) > 0 && h.movesGroupsWhole() && !options.WholeGroup {
		taken, err = h.withTheirGroups(ctx, taken), nil
	}
	switch {
	case len(taken) > 0:
		local.Queue.NoteLeaving(taken)
	case err != nil:
	case options.WholeGroup:
		wake.Sleep(ctx, groupDraw)
	default:
		wake.Sleep(ctx, min(max(time.Since(h.lastHandover)/4, quickestDraw), slowestDraw))
	}
	return taken, err
}

// mayFollow narrows the selector of a demand, which may be nil, to the messages that may move to the asker's queue instance.
func (r *request) mayFollow(selector queue.Selector) queue.Selector {
	refused := make(map[message.ID]bool)
	for id := range slices.Chunk(r.Refused, len(message.ID{})) {
		if len(id) == len(message.ID{}) {
			refused[message.ID(id)] = true
		}
	}
	return func(m *message.Message) bool {
		return !m.Addressed() && !refused[m.MessageID] && (selector == nil || selector(m))
	}
}

// movesGroupsWhole is false if the demand owns its groups, whose later messages then wait for it.
func (h *hosted) movesGroupsWhole() bool { return h.request.Following && !h.request.KeepsGroups }

// withTheirGroups adds the rest of each message's group, so that a move does not leave parts of a group on two queue instances.
func (h *hosted) withTheirGroups(ctx context.Context, taken []qmgr.Delivery) []qmgr.Delivery {
	rest := queue.Want{Match: h.request.Match, Max: maxGroup, MaxBytes: qmgr.MaxUnitBytes / 4}
	for i, count := 0, len(taken); i < count && rest.Max > 0 && rest.MaxBytes > 0; i++ {
		group := taken[i].Message.GroupID
		if group.IsZero() || slices.ContainsFunc(taken[:i], func(d qmgr.Delivery) bool { return d.Message.GroupID == group }) {
			continue
		}
		rest.GroupID = group
		more, _ := h.input.Take(context.WithoutCancel(ctx), qmgr.TakeOptions{Want: rest, Unseen: true}) // The next take reports a failure.
		for _, delivery := range more {
			rest.Max, rest.MaxBytes = rest.Max-1, rest.MaxBytes-len(delivery.Message.Content)
		}
		taken = append(taken, more...)
	}
	return taken
}

// surplusWatch is the watch over one queue instance. It has a goroutine only while the queue has messages.
type surplusWatch struct {
	manager *Manager
	name    string
	queue   *queue.Queue
	ctx     context.Context
	stop    context.CancelFunc
}

func (m *Manager) watchSurpluses() {
	catalog := m.config.QMgr.Catalog
	catalog.Watch(func(before, after object.Definition) {
		for _, def := range []object.Definition{before, after} {
			if def.Type() == object.QLocal && def.FollowsConsumers() {
				m.definitionChanged(def.Name())
			}
		}
	})
	for _, def := range catalog.Definitions(object.Queues) {
		if def.FollowsConsumers() {
			m.definitionChanged(def.Name())
		}
	}
}

// definitionChanged starts or stops the watch over a queue.
func (m *Manager) definitionChanged(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.followers[name]; f != nil {
		f.changed.Notify()
	}
	local, w := m.followingQueue(name), m.watches[name]
	if w != nil && (local == nil || local.Queue != w.queue) {
		w.stop()
		delete(m.watches, name)
	}
	if local != nil && m.watches[name] == nil {
		w = &surplusWatch{manager: m, name: name, queue: local.Queue}
		w.ctx, w.stop = context.WithCancel(m.tasks.Context())
		m.watches[name] = w
		w.awaitMessage()
	}
}

func (w *surplusWatch) awaitMessage() {
	w.queue.AfterArrival(func() { w.manager.tasks.Go(func(context.Context) { w.run() }) })
}

func (w *surplusWatch) run() {
	hasSurplus := func() bool { return w.manager.holdingsOf(w.queue).waitedFor(patience - surplusPoll) }
	for w.ctx.Err() == nil {
		if hasSurplus() {
			stop := w.announce()
			// The end of the surplus ends the demands, whose groups would then pass to other consumers.
			for wake.Sleep(w.ctx, surplusLinger) && (hasSurplus() || w.queue.LendsGroups()) {
			}
			stop()
		}
		if wake.Sleep(w.ctx, surplusPoll) && w.queue.Status().Depth == 0 {
			w.manager.mu.Lock()
			defer w.manager.mu.Unlock()
			if w.ctx.Err() == nil { // Otherwise a later watch may have the queue.
				w.awaitMessage()
			}
			return
		}
	}
}

// announce keeps a call open to each other queue instance that follows consumers, until stop.
func (w *surplusWatch) announce() (stop func()) {
	ctx, cancel := context.WithCancel(w.ctx)
	calls := make(map[peer.Member]context.CancelFunc)
	unsubscribe := w.manager.hosts.subscribe(w.name, func(hosts []Host) {
		for member, hangUp := range calls {
			if !slices.ContainsFunc(hosts, func(h Host) bool { return h.Member == member && h.Follows }) {
				hangUp()
				delete(calls, member)
			}
		}
		for _, h := range hosts {
			if h.Follows && calls[h.Member] == nil {
				var calling context.Context
				calling, calls[h.Member] = context.WithCancel(ctx)
				w.manager.tasks.Go(func(context.Context) { keepCalling(calling, func() { w.tell(calling, h.Member) }) })
			}
		}
	})
	return func() {
		unsubscribe()
		cancel()
	}
}

// tell returns when the call has ended. A member that refuses it also refuses this one's channel, which reports the cause.
func (w *surplusWatch) tell(ctx context.Context, to peer.Member) {
	_ = w.manager.config.Peers.Ask(ctx, to, surplusCall, surplus{w.name}, new(struct{}))
}
