package federation

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

const retryPause = time.Second

const (
	// patrol is how often the herald looks for what no notice has told it, such as a member that is gone.
	patrol = 30 * time.Second
	// noticeBytes keeps a notice well within any channel's MAXMSGL.
	noticeBytes = 64 << 10
)

// herald brings what each partner has been told into line with what is so. It keeps that in memory, and so begins
// with each partner by telling it everything.
type herald struct {
	*Mesh
	told    map[link]*told
	rosters map[string][]repository.Peer
	absent  map[link]time.Time // Since when a member that wants something has been missing from its cluster.
	asked   bool               // The parent has been asked since the start.
}

// told is replaced once the notices that differ from it are committed.
type told struct {
	qmid       string
	generation string
	wants      map[interest]bool
	groups     []string
	path       []string // Of a child.
}

func newHerald(m *Mesh) *herald {
	return &herald{Mesh: m, told: make(map[link]*told), absent: make(map[link]time.Time)}
}

func (h *herald) run(ctx context.Context) {
	patrolled := time.Now()
	for ctx.Err() == nil {
		began := time.Now()
		h.mu.Lock()
		due := h.chores
		h.chores = chores{}
		h.mu.Unlock()
		patrolling := time.Since(patrolled) >= patrol
		if patrolling {
			patrolled = began
		}
		if due.rosters || patrolling {
			h.rosters = nil
		}
		next := patrol
		if !h.round(ctx, due, patrolling) {
			next = retryPause
		}
		for _, done := range due.whenDone {
			close(done)
		}
		// A round reads every subscription. Resting for as long bounds its share of a processor.
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Since(began), retryPause)):
		}
		select {
		case <-ctx.Done():
		case <-h.wake:
		case <-time.After(next):
		}
	}
}

// round reports whether it has left nothing undone.
func (h *herald) round(ctx context.Context, due chores, patrolling bool) bool {
	done := errors.Join(h.followParent(due.refresh || !h.asked), h.Advertise()) == nil
	done = h.Look(ctx) && done
	h.joinGroups()
	h.payDebts(ctx, due.owed)
	if due.refresh {
		clear(h.told)
	}
	for l := range due.resync {
		delete(h.told, l)
	}
	d := h.demand()
	done = h.tellFamily(ctx, d, due) && done
	done = h.tellClusters(ctx, d, due) && done
	h.dropAbsent(ctx, d)
	if d.withdrew || patrolling {
		_ = h.Engine.Forget(d.unwanted(h.Engine.AllRetained())) // The next patrol tries again.
	}
	unit := h.QMgr.BeginFor("publish/subscribe")
	for _, text := range due.raced {
		if r := h.Engine.RetainedOn(text); r != nil {
			_ = h.catchUp(ctx, unit, []*pubsub.Retained{r}, nil) // Only a full disk or waiting queue fails it.
		}
	}
	return unit.Commit() == nil && done
}

// payDebts tries each answer once. If it is lost, the other side's next notice calls for another.
func (h *herald) payDebts(ctx context.Context, owed map[string]notice) {
	unit := h.QMgr.BeginFor("publish/subscribe")
	for name, n := range owed {
		if err := h.send(ctx, unit, link{QMgr: name}, n); err != nil {
			h.Logger.Warn("cannot answer a queue manager about the hierarchy", "qmgr", name, "answer", string(n.Kind), "why", n.Why, "error", err)
		}
	}
	_ = unit.Commit()
}

func (h *herald) tellFamily(ctx context.Context, d *demand, due chores) bool {
	f, done := d.family, true
	parent := link{QMgr: f.Parent}
	// A parent that has lost its data, or its child's name, learns it again at the child's start.
	h.asked = h.asked && !due.refresh && (f.State != Starting || !due.resync[parent])
	if !h.asked && f.Parent != "" && f.State != Refused {
		done = h.tell(parent, func(unit *qmgr.Unit) error { return h.send(ctx, unit, parent, notice{Kind: join}) })
	}
	h.asked = done
	neighbours := f.neighbours()
	maps.DeleteFunc(h.told, func(l link, _ *told) bool { return l.Cluster == "" && !slices.Contains(neighbours, l) })
	for _, l := range neighbours {
		now := &told{wants: d.ofNeighbour(l)}
		if slices.Contains(f.Children, l.QMgr) {
			now.path = f.path(h.self)
		}
		done = h.update(ctx, d, l, now, due.refresh) && done
	}
	return done
}

func (h *herald) tellClusters(ctx context.Context, d *demand, due chores) bool {
	done, present := true, make(map[link]bool)
	for _, cluster := range h.Clusters.Connected() {
		wanted, groups, partners := d.ofCluster(cluster), h.groupsIn(cluster), h.partnersIn(cluster)
		if wanted.empty() && !due.refresh && len(partners) == 0 {
			continue
		}
		for _, member := range h.roster(ctx, cluster) {
			l := link{cluster, member.Name}
			if member.Name == h.self || present[l] {
				continue
			}
			now := &told{qmid: member.QMID, wants: wanted.of(member.Name, h.self), groups: groups}
			present[l] = true
			if len(now.wants) > 0 || partners[l] || due.refresh && len(d.views[cluster].Topics) > 0 {
				done = h.update(ctx, d, l, now, due.refresh) && done
			}
		}
	}
	maps.DeleteFunc(h.told, func(l link, _ *told) bool { return l.Cluster != "" && !present[l] })
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.partners {
		if l.Cluster != "" && !present[l] {
			delete(h.partners, l)
			delete(h.trouble, l)
		}
	}
	return done
}

// partnersIn gives the members that are kept up to date even while nothing is wanted of them.
func (h *herald) partnersIn(cluster string) map[link]bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	partners := maps.Clone(h.partners)
	maps.DeleteFunc(partners, func(l link, _ bool) bool { return l.Cluster != cluster })
	return partners
}

func (h *herald) roster(ctx context.Context, cluster string) []repository.Peer {
	if h.rosters == nil {
		h.rosters = make(map[string][]repository.Peer)
	}
	if h.rosters[cluster] == nil {
		h.rosters[cluster], _ = h.Clusters.Roster(ctx, cluster) // It fails only for a cluster that has been left.
	}
	return h.rosters[cluster]
}

// update sends a partner the difference between what it has been told and now.
func (h *herald) update(ctx context.Context, d *demand, to link, now *told, ask bool) bool {
	var notices []notice
	before := h.told[to]
	whole := before == nil || before.qmid != now.qmid || !slices.Equal(before.groups, now.groups)
	if whole {
		before = &told{generation: rand.Text()[:12]}
	}
	now.generation = before.generation
	if now.path != nil && whole {
		notices = append(notices, notice{Kind: welcome, Path: now.path})
	} else if now.path != nil && !slices.Equal(now.path, before.path) {
		notices = append(notices, notice{Kind: newPath, Path: now.path})
	}
	changes := differences(before.wants, now.wants)
	if whole {
		changes = append(changes, notice{Sweep: true, Ask: ask})
	}
	for _, n := range changes {
		n.Kind, n.Generation, n.Groups = wants, now.generation, now.groups
		notices, d.withdrew = append(notices, n), d.withdrew || n.Remove != nil
	}
	sent := len(notices) == 0 || h.tell(to, func(unit *qmgr.Unit) error {
		for _, n := range notices {
			if err := h.send(ctx, unit, to, n); err != nil {
				return err
			}
		}
		return nil
	})
	if sent {
		h.told[to] = now
	}
	return sent
}

// differences puts the additions first, so that a pattern that replaces another leaves no gap.
func differences(before, now map[interest]bool) (notices []notice) {
	size := 0
	room := func(i interest) *notice {
		size += len(i.Text) + 32
		if notices == nil || size > noticeBytes {
			notices, size = append(notices, notice{}), 0
		}
		return &notices[len(notices)-1]
	}
	for i := range now {
		if !before[i] {
			n := room(i)
			n.Add = append(n.Add, i)
		}
	}
	for i := range before {
		if !now[i] {
			n := room(i)
			n.Remove = append(n.Remove, i)
		}
	}
	return notices
}

// tell commits what add puts for one partner, and keeps the cause of a failure for display.
func (h *herald) tell(to link, add func(*qmgr.Unit) error) bool {
	unit := h.QMgr.BeginFor("publish/subscribe")
	defer unit.Backout()
	err := add(unit)
	if err == nil {
		err = unit.Commit()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.partners[to] = true
	if err == nil {
		delete(h.trouble, to)
		return true
	}
	// A member that gossip knows may not be in the directory yet.
	if h.trouble[to] != err.Error() && !errors.Is(err, context.Canceled) && (to.Cluster == "" || !errors.Is(err, reason.UnknownRemoteQMgr)) {
		h.Logger.Warn("cannot tell a queue manager about subscriptions, and will try again", "qmgr", to.QMgr, "error", err)
	}
	h.trouble[to] = err.Error()
	return false
}

// dropAbsent forgets what is wanted by members that have been gone for a whole patrol, and in clusters that are left.
// For a member that has withdrawn, that patrol begins once it has had the time to return.
func (h *herald) dropAbsent(ctx context.Context, d *demand) {
	unit, connected := h.QMgr.BeginUnlimited(), h.Clusters.Connected()
	for l := range d.theirs {
		switch since, known := h.absent[l]; {
		case l.Cluster == "" || slices.Contains(connected, l.Cluster) && !h.Clusters.Lacks(ctx, l.Cluster, l.QMgr):
			delete(h.absent, l)
		case !known || h.Clusters.JustWithdrew(l.Cluster, l.QMgr):
			h.absent[l] = time.Now()
		case time.Since(since) >= patrol:
			h.forget(unit, l)
			delete(h.absent, l)
			h.Changed()
		}
	}
	_ = unit.Commit() // If it fails, the next start finds them absent again.
}
