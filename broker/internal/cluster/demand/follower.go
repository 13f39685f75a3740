package demand

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// followerPoll finds what no signal tells of: room on the queue, and the end of a suspension.
	followerPoll = 500 * time.Millisecond
	// supplyBatch is how many messages are asked for at a time on behalf of a consumer that is not idle.
	supplyBatch = 256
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
	maxLength int
}

// need is what a drawer asks for.
type need struct {
	count int
	busy  bool // No consumer is idle. See want.Busy.
}

type drawer struct {
	*asker
	lastNeeded time.Time
	refused    map[message.ID]bool // Its request.Refused.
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
	var keepers map[queue.Filter]map[message.ID]bool
	if local != nil {
		keepers = local.Queue.GroupKeepers()
	}
	needs, room := f.needs(local, maps.Keys(keepers))
	sources = slices.DeleteFunc(sources, func(h Host) bool { return len(needs) > 0 && f.manager.config.Clusters.Suspended(h.Cluster) })
	for key := range needs {
		if d, refused := f.askers[key], keepers[key.Filter]; d == nil || !maps.Equal(d.refused, refused) {
			if d != nil {
				d.close()
			}
			f.askers[key] = f.newDrawer(key, refused)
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
	return len(f.askers) > 0 || local != nil && local.Queue.Served()
}

// needs returns for how many messages consumers wait, by what they wait for, and for how many the queue has room.
func (f *follower) needs(local *catalog.Object, keepers iter.Seq[queue.Filter]) (needs map[drawKey]need, room int) {
	if local == nil || !object.Put.Of(local.Definition) || !object.Get.Of(local.Definition) || local.Sharing.State == catalog.Leaving {
		return nil, 0
	}
	status, settings := local.Queue.Status(), local.Queue.Settings()
	if status.FullAt == "" {
		room = settings.MaxDepth - status.Depth
	}
	needs = make(map[drawKey]need)
	unfiltered, idleUnfiltered := drawKey{maxLength: local.MaxLength}, false
	// A consumer that is only busy keeps its demand, and so the groups that it owns at the hosts.
	for filter := range keepers {
		key := drawKey{filter, local.MaxLength}
		if f.askers[key] != nil {
			needs[key] = need{}
		}
		unfiltered.KeepsGroups = unfiltered.KeepsGroups || filter.TakesAny()
	}
	for filter, count := range local.Queue.Idle() {
		needs[drawKey{filter, local.MaxLength}] = need{count: count}
		// A get of whole groups may be waiting for the very part of a group that is left on another queue instance.
		idleUnfiltered = idleUnfiltered || filter.TakesAny() && !filter.WholeGroup
	}
	// Routing sends new messages to a queue that is served, whose consumer may then never be idle. It shares the demand that it
	// has when idle, which keeps the messages in order.
	if count := supplyFor(local.Definition, settings, status.Depth); count > 0 && !idleUnfiltered && local.Queue.Served() {
		needs[unfiltered] = need{count, true}
	}
	return needs, room
}

// supplyFor returns how many messages a queue asks for while its consumer is busy, or yet to be triggered. Half of MAXDEPTH is
// left for new messages. A triggered queue never gives messages away, and so takes only enough to keep its application going.
func supplyFor(def object.Definition, settings queue.Settings, depth int) int {
	if settings.Triggered {
		return max(supplyBatch, object.TriggerDepth.Of(def)) - depth
	}
	return min(supplyBatch, (settings.MaxDepth+1)/2-depth)
}

func (f *follower) newDrawer(key drawKey, refused map[message.ID]bool) *drawer {
	r := request{Queue: f.name, Selector: key.Selector, Match: key.Match, KeepsGroups: key.KeepsGroups, Following: true, MaxLength: key.maxLength}
	for id := range refused {
		r.Refused = append(r.Refused, id[:]...)
	}
	a := f.manager.newAsker(r)
	a.want.WholeGroup, a.want.MaxBytes = key.WholeGroup, maxBatchBytes
	return &drawer{asker: a, refused: refused}
}

// setNeed reads ahead only while a consumer is idle, so that the pace at which messages arrive is that at which they are consumed.
func (d *drawer) setNeed(n need, room int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.credit.need, d.credit.ceiling = min(n.count, room), room
	d.want.Busy = n.busy
	d.credit.readAhead = d.credit.need > 0 && !n.busy && !d.want.WholeGroup
	if d.want.WholeGroup {
		d.credit.need = min(d.credit.need, 1)
	}
	d.ask()
}
