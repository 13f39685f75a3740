package through

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/demand"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Consumer describes an application's handle.
type Consumer struct {
	Name string // The name that it opens, which may be that of a local alias.
	qmgr.InputOptions
	Application, User string
	// Connected says that the handle belongs to a lasting connection. Such a consumer reads ahead, and waits out a time in
	// which no host can be asked. A single request is told of that, so that it can try another member.
	Connected bool
}

// Input is a consumer's handle on a cluster queue. It reads the local queue instance while there is one, and otherwise draws
// from the hosts. One goroutine uses it at a time, but any may call Exclude and Through.
type Input struct {
	manager  *Manager
	consumer Consumer
	queue    string // The cluster queue.
	source   atomic.Pointer[source]
}

type source struct {
	local *qmgr.Input // On the local queue instance or, if there is a draw, on the holding queue.
	draw  *draw
}

// draw is a consumer's demand on the hosts.
type draw struct {
	queue    string
	consumer *Consumer
	demand   *demand.Consumer // Nil while this member drains: the drain could not end while messages keep coming.
	ended    context.Context  // It ends when the consumer has to open its queue again.
	end      context.CancelFunc
}

// Continue takes over an open handle on the local instance of a cluster queue, so that it outlasts that instance.
func (m *Manager) Continue(c Consumer, local *qmgr.Input) *Input {
	in := &Input{manager: m, consumer: c, queue: local.Instance()}
	in.source.Store(&source{local: local})
	return in
}

// Open opens a cluster queue that has no instance here. If no member has one, the error is unknown.
func (m *Manager) Open(ctx context.Context, c Consumer, unknown error) (*Input, error) {
	in := &Input{manager: m, consumer: c, queue: m.qm.BaseName(c.Name)}
	opened, err := in.open(ctx, unknown)
	if err != nil {
		return nil, err
	}
	in.source.Store(opened)
	return in, nil
}

func (in *Input) open(ctx context.Context, unknown error) (_ *source, err error) {
	m, c := in.manager, in.consumer
	s := &source{draw: m.newDraw(in.queue, &in.consumer)} // It comes first, so that no change after the checks below is missed.
	if instance := m.instance(in.queue); instance != nil {
		m.closeSource(s)
		local, err := m.qm.OpenLocal(c.Name, instance, c.InputOptions)
		return &source{local: local}, err
	}
	defer func() {
		if err != nil {
			m.closeSource(s)
		}
	}()
	hosts, err := m.otherHosts(ctx, in.queue, unknown)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(hosts, isOffered) {
		return nil, m.notOffered(in.queue, hosts)
	}
	if !m.qm.SupportsWaitingQueues() { // The same release would not hand back what is on a holding queue.
		return nil, reason.Errorf(reason.ClusterResolutionError,
			"%s cannot draw messages of cluster queue %s while one of its instances may run an older Ferry: upgrade them all, or use another member", m.qm.Name(), in.queue)
	}
	if slices.ContainsFunc(hosts, func(h demand.Host) bool { return !m.clusters.Draining(h.Cluster) }) {
		s.draw.demand, err = m.clusters.Demand.Open(ctx, demand.Spec{
			Queue: in.queue, Selector: c.SelectorText, Match: c.Match, Exclusive: c.Exclusive, Application: c.Application, User: c.User, ReadAhead: c.Connected,
		})
		if err != nil {
			return nil, err
		}
	} else if c.Exclusive {
		return nil, in.drainingError()
	}
	s.local, err = m.qm.OpenHolding(c.Name, in.queue, c.InputOptions)
	if err == nil && s.draw.demand != nil {
		s.local.SkipRefused(s.draw.demand.HasRefused)
	}
	return s, err
}

// instance returns nil if the cluster queue has no instance here.
func (m *Manager) instance(queue string) *catalog.Object {
	if local := m.qm.Catalog.Find(object.Queues, queue); local != nil && isInstance(local.Definition) {
		return local
	}
	return nil
}

func (in *Input) drainingError() error {
	return reason.Errorf(reason.QMgrQuiescing, "%s is draining, and so draws no more messages of cluster queue %s: use another member", in.manager.qm.Name(), in.queue)
}

func (m *Manager) newDraw(queue string, c *Consumer) *draw {
	d := &draw{queue: queue, consumer: c}
	d.ended, d.end = context.WithCancel(context.Background())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.draws[d] = struct{}{}
	return d
}

func (m *Manager) endDraws(affected func(*draw) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for d := range m.draws {
		if affected(d) {
			d.end()
		}
	}
}

// closeSource may be repeated.
func (m *Manager) closeSource(s *source) {
	if s.local != nil {
		s.local.Close()
	}
	if s.draw == nil {
		return
	}
	m.mu.Lock()
	_, open := m.draws[s.draw]
	delete(m.draws, s.draw)
	if h := m.holdings[s.draw.queue]; h != nil {
		h.lastLeft = time.Now()
	}
	m.mu.Unlock()
	s.draw.end()
	if open && s.draw.demand != nil {
		s.draw.demand.Close()
	}
}

// Through reports whether the consumer draws its messages from other members.
func (in *Input) Through() bool { return in.source.Load().draw != nil }

// Reselect replaces the handle's selector, between takes. The hosts from which a handle draws keep the one that it opened with.
func (in *Input) Reselect(selection queue.Selection) error {
	switch s, c := in.source.Load(), &in.consumer; {
	case selection.Text == c.SelectorText:
	case s.draw != nil:
		return reason.Errorf(reason.OptionsError,
			"%s has no instance of queue %s, so the selector cannot change while the queue is open: give it when you take the lease", in.manager.qm.Name(), in.queue)
	default:
		s.local.Reselect(selection)
		c.Match, c.Selector, c.SelectorText = selection.Match, selection.Selector, selection.Text
	}
	return nil
}

// Exclude keeps a held message from this handle after its release, and after it has been handed back.
func (in *Input) Exclude(hold queue.Hold) {
	s := in.source.Load()
	s.local.Exclude(hold)
	if s.draw == nil || s.draw.demand == nil {
		return
	}
	if m, err := hold.Load(); err == nil { // A message that cannot be read is not handed back.
		s.draw.demand.Refuse(m.MessageID)
	}
}

// Close gives up the handle. Deliveries that it took stay with their owner.
func (in *Input) Close() { in.manager.closeSource(in.source.Load()) }

// Take returns the first messages that match, or none if the wait runs out.
func (in *Input) Take(ctx context.Context, options qmgr.TakeOptions) ([]qmgr.Delivery, error) {
	var until time.Time
	if options.Wait > 0 && options.Wait != queue.Forever {
		until = time.Now().Add(options.Wait)
	}
	for {
		s := in.source.Load()
		taken, outdated, err := in.takeFrom(ctx, s, options)
		if !outdated || len(taken) > 0 || ctx.Err() != nil {
			return taken, err
		}
		in.manager.closeSource(s)
		in.manager.qm.Catalog.AwaitChange() // A queue refuses gets a moment before its definition goes.
		next, err := in.open(ctx, reason.Errorf(reason.QueueDeleted, "queue %s was deleted", in.queue))
		if err != nil {
			return nil, err
		}
		in.source.Store(next)
		if !until.IsZero() {
			options.Wait = max(time.Until(until), 0)
		}
	}
}

// takeFrom also reports whether the source has to be opened again.
func (in *Input) takeFrom(ctx context.Context, s *source, options qmgr.TakeOptions) (taken []qmgr.Delivery, outdated bool, err error) {
	if s.draw == nil {
		taken, err = in.takeLocal(ctx, s.local, options)
		return taken, errors.Is(err, reason.QueueDeleted), err
	}
	if s.draw.ended.Err() != nil {
		return nil, true, ctx.Err()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.draw.ended, cancel)()
	taken, err = in.takeDrawn(ctx, s, options)
	return taken, s.draw.ended.Err() != nil, err
}

// takeLocal finds no message only if none of the queue instance's own lies untaken on another member.
func (in *Input) takeLocal(ctx context.Context, local *qmgr.Input, options qmgr.TakeOptions) ([]qmgr.Delivery, error) {
	taken, err := local.Take(ctx, options)
	if len(taken) > 0 || err != nil || options.Wait >= demand.ShortWait || !in.manager.clusters.Demand.Recall(ctx, in.queue, in.consumer.InputOptions, options) {
		return taken, err
	}
	options.Wait = 0
	return local.Take(ctx, options)
}

func (in *Input) takeDrawn(ctx context.Context, s *source, options qmgr.TakeOptions) ([]qmgr.Delivery, error) {
	connected := in.consumer.Connected
	if s.draw.demand != nil {
		taken, err := s.draw.demand.Take(ctx, s.local.Take, options)
		if incomplete, ok := errors.AsType[*demand.IncompleteError](err); ok && (connected || incomplete.Answered) {
			return taken, nil
		}
		return taken, err
	}
	if connected {
		return s.local.Take(ctx, options)
	}
	options.Wait = 0
	if taken, err := s.local.Take(ctx, options); len(taken) > 0 || err != nil {
		return taken, err
	}
	return nil, in.drainingError()
}
