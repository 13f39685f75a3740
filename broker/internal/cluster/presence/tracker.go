// Package presence tells routing which instances of a cluster queue have a consumer.
//
// A member that routes to a queue asks its hosts directly (link.go), and they report each change (reporter.go), so consumers
// that come and go cost the repository nothing. Only names that are in use are watched. What is learned is a hint: a message
// that reaches an instance without a consumer is moved by package demand.
package presence

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// idleTime is the least time for which a name is watched after its last use. The most is twice that.
	idleTime = time.Minute
	// firstReportWait is how long the first use of a name waits for its hosts, so that a burst of puts does not go astray.
	firstReportWait = 200 * time.Millisecond
)

// Tracker is both ends of one queue manager's reports. It is safe for concurrent use.
type Tracker struct {
	qm       *qmgr.Manager
	peers    *peer.Streams
	tasks    *background.Group
	reported wake.Broadcast

	// mu is taken under a queue's lock, so nothing may call a queue while it holds mu.
	mu        sync.Mutex
	queues    map[string]*Queue
	links     map[peer.Member]*link
	reporters map[*reporter]bool
	sweeping  bool
}

// Queue is what is known of the consumers of one cluster queue.
type Queue struct {
	tracker *Tracker
	name    string
	version atomic.Uint64
	used    atomic.Bool // Since the last sweep.
	awaited atomic.Bool // The first reports have come, or have been waited for in vain.

	// The tracker's lock guards these.
	hosts   []peer.Member
	watched bool                       // The hosts are being asked.
	reports map[string]route.Consumers // By QMID.
}

func Start(qm *qmgr.Manager, peers *peer.Streams) *Tracker {
	t := &Tracker{
		qm: qm, peers: peers, tasks: background.Start(),
		queues: make(map[string]*Queue), links: make(map[peer.Member]*link), reporters: make(map[*reporter]bool),
	}
	peers.Handle(callKind, t.serve)
	qm.WatchServed(t.localChanged)
	qm.Catalog.Watch(func(_, after object.Definition) {
		if after.Type() == object.QLocal {
			t.localChanged(after.Name())
		}
	})
	return t
}

func (t *Tracker) Close() { t.tasks.Stop() }

func (t *Tracker) localChanged(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q := t.queues[name]; q != nil {
		q.version.Add(1)
	}
	for r := range t.reporters {
		r.noteChange(name)
	}
}

// View is a Queue's state at one moment. The zero View knows nothing, and stays current.
type View struct {
	queue   *Queue
	version uint64
	reports map[string]route.Consumers
}

// Track returns what is known of the named queue, whose other instances are on hosts. They are not asked before View.Use.
func (t *Tracker) Track(name string, hosts []peer.Member) View {
	t.mu.Lock()
	q := t.queues[name]
	if q == nil {
		q = &Queue{tracker: t, name: name, reports: make(map[string]route.Consumers)}
		t.queues[name] = q
	}
	if q.watched {
		q.changeLinks(q.hosts, hosts)
	}
	if !slices.Equal(q.hosts, hosts) {
		q.hosts = hosts
		q.version.Add(1) // If two calls race, the one whose hosts have lost must call again.
	}
	if !t.sweeping {
		t.sweeping = t.tasks.Go(t.sweep)
	}
	view := View{q, q.version.Load(), maps.Clone(q.reports)}
	t.mu.Unlock()
	if local, err := t.qm.Catalog.LocalQueue(name); err == nil {
		view.reports[t.qm.QMID()] = consumersOf(local.Queue.Served())
	}
	return view
}

func consumersOf(served bool) route.Consumers {
	if served {
		return route.ConsumersPresent
	}
	return route.ConsumersAbsent
}

// On says whether the instance of the member with that QMID has consumers.
func (v View) On(qmid string) route.Consumers { return v.reports[qmid] }

// Current reports whether Track would still give the same.
func (v View) Current() bool { return v.queue == nil || v.queue.version.Load() == v.version }

// Use has the queue's hosts watched for a while longer.
func (v View) Use() {
	q := v.queue
	if q == nil || q.used.Load() {
		return
	}
	t := q.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	q.used.Store(true)
	if !q.watched && t.queues[q.name] == q {
		q.watched = true
		q.changeLinks(nil, q.hosts)
	}
}

// AwaitReports follows Use, and waits briefly for the hosts' first reports. A host that is late is not waited for again until it
// has reported.
func (v View) AwaitReports(ctx context.Context) {
	if v.queue == nil || v.queue.awaited.Load() {
		return
	}
	t, timeout := v.queue.tracker, time.After(firstReportWait)
	for late := false; ; {
		reported := t.reported.Next()
		if !v.queue.expectsReports(late) {
			v.queue.awaited.Store(true)
			return
		}
		select {
		case <-reported:
		case <-timeout:
			late = true
		case <-ctx.Done():
			return
		}
	}
}

// expectsReports reports whether a host that answers promptly has yet to. With late, it gives up on those hosts.
func (q *Queue) expectsReports(late bool) (expects bool) {
	t := q.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, host := range q.hosts {
		if l := t.links[host]; q.watched && l != nil && !l.silent && q.reports[host.QMID] == route.ConsumersUnknown {
			l.silent, expects = late, !late
		}
	}
	return expects
}

// changeLinks moves the watch from one set of hosts to another. The caller holds the tracker's lock.
func (q *Queue) changeLinks(before, after []peer.Member) {
	for _, host := range before {
		if !slices.Contains(after, host) {
			q.tracker.links[host].forget(q)
		}
	}
	for _, host := range after {
		if !slices.Contains(before, host) {
			q.tracker.linkTo(host).watch(q)
		}
	}
}

// sweep forgets the names that are not in use, for as long as any is tracked.
func (t *Tracker) sweep(ctx context.Context) {
	for wake.Sleep(ctx, idleTime) && t.forgetUnused() {
	}
}

func (t *Tracker) forgetUnused() (anyLeft bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, q := range t.queues {
		if q.used.Swap(false) {
			continue
		}
		if q.watched {
			q.changeLinks(q.hosts, nil)
		}
		delete(t.queues, name)
		q.version.Add(1)
	}
	t.sweeping = len(t.queues) > 0
	return t.sweeping
}
