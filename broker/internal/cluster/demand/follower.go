package demand

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// followerPoll finds what no signal tells of: room on the queue, and the end of a suspension.
	followerPoll = 500 * time.Millisecond
	// triggeredDepth is how many messages a triggered queue draws for its application, unless TRIGDPTH is more.
	triggeredDepth = 256
)

// follower asks for messages on behalf of the idle consumers of one queue instance. It lasts while another queue instance
// has a surplus. Consumers that wait for the same messages share a demand.
type follower struct {
	manager *Manager
	name    string
	changed wake.Signal

	surpluses map[string]int // The open calls, by their callers' QMIDs. The manager's lock guards it.

	// Only the follower's goroutine uses these.
	sources []Host
	askers  map[drawKey]*drawer
}

type drawKey struct {
	queue.Filter
	triggered bool
	maxLength int
}

type drawer struct {
	*asker
	lastNeeded time.Time
}

// followingQueue returns the named queue instance if CLWLCONS is in effect for it, and otherwise nil.
func (m *Manager) followingQueue(name string) *catalog.Object {
	if local := m.config.QMgr.Catalog.Find(object.Queues, name); local != nil && local.Queue != nil && local.Definition.FollowsConsumers() {
		return local
	}
	return nil
}

// serveSurplus has the local consumers draw from the caller for as long as the call lasts.
func (m *Manager) serveSurplus(ctx context.Context, from peer.Caller, call *peer.Call) error {
	var s surplus
	if err := call.Receive(ctx, &s); err != nil {
		return err
	}
	// The messages will come as the puts of that member's channel, and a refused one would become a dead letter.
	admit := func() error {
		_, err := m.Admit(from, s.Queue, auth.Put)
		return err
	}
	changed := m.config.Auth.NextChange()
	if err := admit(); err != nil {
		return err
	}
	defer m.addSurplus(s.Queue, from.QMID)()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
		wake.Sleep(ctx, followerPoll) // A script may change thousands of definitions.
		changed = m.config.Auth.NextChange()
		if err := admit(); err != nil {
			return err
		}
	}
}

func (m *Manager) addSurplus(name, qmid string) (remove func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.followers[name]
	if f == nil {
		f = &follower{manager: m, name: name, changed: wake.NewSignal(), surpluses: make(map[string]int), askers: make(map[drawKey]*drawer)}
		m.followers[name] = f
		m.tasks.Go(f.run)
	}
	f.surpluses[qmid]++
	f.changed.Notify()
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		f.surpluses[qmid]--
		if f.surpluses[qmid] == 0 {
			delete(f.surpluses, qmid)
		}
		f.changed.Notify()
	}
}

func (f *follower) run(ctx context.Context) {
	var hosts atomic.Pointer[[]Host]
	hosts.Store(new([]Host))
	defer f.manager.hosts.subscribe(f.name, func(now []Host) {
		hosts.Store(&now)
		f.changed.Notify()
	})()
	for ctx.Err() == nil {
		began, local := time.Now(), f.manager.followingQueue(f.name)
		sources, finished := f.sourcesAmong(*hosts.Load(), local)
		if finished {
			break
		}
		var poll <-chan time.Time
		if f.draw(sources, local) {
			poll = time.After(followerPoll)
		}
		wake.Sleep(ctx, max(4*time.Since(began), time.Millisecond))
		select {
		case <-f.changed:
		case <-poll:
		case <-ctx.Done():
		}
	}
	for _, d := range f.askers {
		d.close()
	}
}

// sourcesAmong returns the hosts that have a surplus. If no member has, it takes the follower off the list and the queue.
func (f *follower) sourcesAmong(hosts []Host, local *catalog.Object) (sources []Host, finished bool) {
	m, signal := f.manager, &f.changed
	m.mu.Lock()
	defer m.mu.Unlock()
	if finished = len(f.surpluses) == 0; finished {
		delete(m.followers, f.name)
		signal = nil
	}
	if local != nil {
		local.Queue.WatchIdle(signal)
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return f.surpluses[h.QMID] == 0 }), finished
}

// draw brings the demands up to date, and reports whether they need to be looked at again without a signal.
func (f *follower) draw(sources []Host, local *catalog.Object) (poll bool) {
	needs, room := f.needs(local)
	sources = slices.DeleteFunc(sources, func(h Host) bool { return len(needs) > 0 && f.manager.config.Clusters.Suspended(h.Cluster) })
	for key := range needs {
		if f.askers[key] == nil {
			f.askers[key] = f.newDrawer(key)
			f.askers[key].setHosts(f.sources)
		}
		f.askers[key].lastNeeded = time.Now()
	}
	newSources := len(needs) > 0 && !slices.Equal(sources, f.sources)
	maps.DeleteFunc(f.askers, func(key drawKey, d *drawer) bool {
		if time.Since(d.lastNeeded) > patience {
			d.close()
			return true
		}
		d.setNeed(needs[key], room)
		if newSources {
			d.setHosts(sources)
		}
		return false
	})
	if newSources {
		f.sources = sources
	}
	return len(f.askers) > 0 || local != nil && local.Queue.Settings().Triggered
}

// needs returns for how many messages consumers wait, by what they wait for, and for how many the queue has room.
func (f *follower) needs(local *catalog.Object) (needs map[drawKey]int, room int) {
	if local == nil || !object.Put.Of(local.Definition) || !object.Get.Of(local.Definition) {
		return nil, 0
	}
	status, settings := local.Queue.Status(), local.Queue.Settings()
	if status.FullAt == "" {
		room = settings.MaxDepth - status.Depth
	}
	needs = make(map[drawKey]int)
	idle := local.Queue.Idle()
	for filter, count := range idle {
		needs[drawKey{Filter: filter, maxLength: local.MaxLength}] = count
	}
	// A consumer that is only busy keeps its demand, and so the groups that it owns at the hosts.
	for _, filter := range local.Queue.GroupKeepers() {
		if key := (drawKey{Filter: filter, maxLength: local.MaxLength}); f.askers[key] != nil {
			needs[key] = idle[filter]
		}
	}
	if lacking := max(triggeredDepth, object.TriggerDepth.Of(local.Definition)) - status.Depth; settings.Triggered && lacking > 0 {
		needs[drawKey{triggered: true, maxLength: local.MaxLength}] = lacking
	}
	return needs, room
}

func (f *follower) newDrawer(key drawKey) *drawer {
	a := f.manager.newAsker(request{
		Queue: f.name, Selector: key.Selector, Match: key.Match, KeepsGroups: key.KeepsGroups,
		Following: true, MaxLength: key.maxLength, Triggered: key.triggered,
	})
	a.want.WholeGroup, a.want.MaxBytes = key.WholeGroup, maxBatchBytes
	return &drawer{asker: a}
}

// setNeed reads ahead only while a consumer is idle, so that the pace at which messages arrive is that at which they are consumed.
func (d *drawer) setNeed(need, room int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.credit.need, d.credit.ceiling = min(need, room), room
	d.credit.readAhead = d.credit.need > 0 && !d.request.Triggered && !d.want.WholeGroup
	if d.want.WholeGroup {
		d.credit.need = min(d.credit.need, 1)
	}
	d.ask()
}
