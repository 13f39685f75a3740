package federation

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/repository"
)

const (
	retryPause = time.Second
	// recheckInterval is how often the announcer looks for changes that nothing has signalled, such as a member that is gone.
	recheckInterval = 30 * time.Second
	// maxNoticeBytes keeps a notice well within any channel's MAXMSGL.
	maxNoticeBytes = 64 << 10
)

// announcer is the loop that tells each partner what is wanted of it. It remembers what it has announced only in
// memory, so after a start it first tells each partner everything.
type announcer struct {
	sharedState
	forwarder *forwarder

	announced   map[partnerID]*announcement
	members     map[string][]repository.Peer // A cache, by cluster.
	absentSince map[partnerID]time.Time      // For members that want something, and are missing from their cluster.
	parentAsked bool                         // The parent has been asked for the link since the start.
}

// announcement is all that one partner has been told, in notices that are committed.
type announcement struct {
	qmid       string
	generation string
	interests  map[interest]bool
	groups     []string
	path       []string // Only a child is told one.
}

func (a *announcer) run(ctx context.Context) {
	var clustersChanged <-chan struct{}
	for rechecked := time.Now(); ctx.Err() == nil; {
		began, due, engineChanged := time.Now(), a.tasks.take(), a.Engine.Changes.Next()
		previous := clustersChanged
		clustersChanged = a.Clusters.Changes.Next() // It is a new channel if there has been a change.
		recheck := began.Sub(rechecked) >= recheckInterval
		if recheck {
			rechecked = began
		}
		if due.reloadMembers || recheck || clustersChanged != previous {
			clear(a.members)
		}
		next := recheckInterval
		if !a.round(ctx, due, recheck) {
			next = retryPause
		}
		for _, done := range due.done {
			close(done)
		}
		// A round reads every subscription. Resting for as long as it took bounds its share of a processor.
		wake.Sleep(ctx, min(time.Since(began), retryPause))
		select {
		case <-ctx.Done():
		case <-a.tasks.wake:
		case <-engineChanged:
		case <-clustersChanged:
		case <-time.After(next):
		}
	}
}

// round reports whether it has left nothing undone.
func (a *announcer) round(ctx context.Context, due tasks, recheck bool) bool {
	done := errors.Join(a.Hierarchy.followParent(due.refresh || !a.parentAsked), a.Views.Advertise()) == nil
	done = a.Views.Update(ctx) && done
	a.Multicast.update()
	a.sendReplies(ctx, due.replies)
	maps.DeleteFunc(a.announced, func(l partnerID, _ *announcement) bool { return due.refresh || due.resync[l] })
	a.tasks.mu.RLock()
	d := &demand{self: a.QMgr.Name(), place: a.Hierarchy.place.Load(), views: a.Views.current(), leaving: maps.Clone(a.tasks.leaving)}
	a.tasks.mu.RUnlock()
	d.own, d.partners = sync.OnceValue(a.Engine.Interests), a.Proxies.snapshot()
	done = a.announceToHierarchy(ctx, d, due) && done
	done = a.announceToClusters(ctx, d, due) && done
	a.dropAbsent(ctx, d)
	retained := a.Engine.Retained
	if d.shrank || recheck {
		_ = retained.Purge(d.unwanted(retained.All())) // The next recheck tries again.
	}
	unit := a.QMgr.BeginFor(unitOwner)
	for _, text := range due.lateRetained {
		if r := retained.OnTopic(text); r != nil {
			_ = a.forwarder.catchUp(ctx, unit, []*pubsub.Retained{r}, nil) // Only a full disk or waiting queue fails it.
		}
	}
	return unit.Commit() == nil && done
}

// sendReplies tries each reply once. If one is lost, the other side's next notice causes another.
func (a *announcer) sendReplies(ctx context.Context, replies map[string]notice) {
	unit := a.QMgr.BeginFor(unitOwner)
	for name, n := range replies {
		if err := a.putNotice(ctx, unit, partnerID{QMgr: name}, n); err != nil {
			a.Logger.Warn("cannot answer a queue manager about the hierarchy", "qmgr", name, "answer", string(n.Kind), "why", n.Why, "error", err)
		}
	}
	_ = unit.Commit()
}

func (a *announcer) announceToHierarchy(ctx context.Context, d *demand, due tasks) bool {
	p, done := d.place, true
	parent := partnerID{QMgr: p.Parent}
	// The parent is asked again at each start, in case it has lost its data or this child's name.
	a.parentAsked = a.parentAsked && !due.refresh && (p.State != Starting || !due.resync[parent])
	if !a.parentAsked && p.Parent != "" && p.State != Refused {
		done = a.send(ctx, parent, notice{Kind: noticeJoin})
	}
	a.parentAsked = done
	neighbours := p.neighbours()
	maps.DeleteFunc(a.announced, func(l partnerID, _ *announcement) bool { return l.Cluster == "" && !slices.Contains(neighbours, l) })
	for _, l := range neighbours {
		now := &announcement{interests: d.ofNeighbour(l)}
		if slices.Contains(p.Children, l.QMgr) {
			now.path = p.path(d.self)
		}
		done = a.announce(ctx, d, l, now, due.refresh) && done
	}
	return done
}

func (a *announcer) announceToClusters(ctx context.Context, d *demand, due tasks) bool {
	done, present := true, make(map[partnerID]bool)
	for _, name := range a.Clusters.Connected() {
		a.tasks.mu.RLock()
		partners := maps.Clone(a.tasks.keptInformed)
		a.tasks.mu.RUnlock()
		maps.DeleteFunc(partners, func(l partnerID, _ bool) bool { return l.Cluster != name })
		wanted, groups := d.ofCluster(name), a.Multicast.addressesIn(name)
		if wanted.empty() && !due.refresh && len(partners) == 0 {
			continue
		}
		if a.members[name] == nil {
			a.members[name], _ = a.Clusters.Roster(ctx, name) // It fails only for a cluster that has been left.
		}
		for _, member := range a.members[name] {
			l := partnerID{name, member.Name}
			if member.Name == d.self || present[l] {
				continue
			}
			now := &announcement{qmid: member.QMID, interests: wanted.ofMember(member.Name, d.self), groups: groups}
			present[l] = true
			if len(now.interests) > 0 || partners[l] || due.refresh && len(d.views[name].Topics) > 0 {
				done = a.announce(ctx, d, l, now, due.refresh) && done
			}
		}
	}
	gone := func(l partnerID) bool { return l.Cluster != "" && !present[l] }
	maps.DeleteFunc(a.announced, func(l partnerID, _ *announcement) bool { return gone(l) })
	a.tasks.mu.Lock()
	defer a.tasks.mu.Unlock()
	maps.DeleteFunc(a.tasks.keptInformed, func(l partnerID, _ bool) bool { return gone(l) })
	maps.DeleteFunc(a.tasks.sendErrors, func(l partnerID, _ string) bool { return gone(l) })
	return done
}

// announce sends a partner what it has not been told yet. With ask, it also asks for the partner's whole set.
func (a *announcer) announce(ctx context.Context, d *demand, to partnerID, now *announcement, ask bool) bool {
	notices := now.noticesSince(a.announced[to], ask)
	d.shrank = d.shrank || slices.ContainsFunc(notices, func(n notice) bool { return n.Remove != nil })
	sent := len(notices) == 0 || a.send(ctx, to, notices...)
	if sent {
		a.announced[to] = now
	}
	return sent
}

// noticesSince returns the notices that take a partner from before, which may be nil, to now. It sets now's generation.
func (now *announcement) noticesSince(before *announcement, ask bool) (notices []notice) {
	whole := before == nil || before.qmid != now.qmid || !slices.Equal(before.groups, now.groups)
	if whole {
		before = &announcement{generation: rand.Text()[:12]}
	}
	now.generation = before.generation
	if now.path != nil && whole {
		notices = append(notices, notice{Kind: noticeWelcome, Path: now.path})
	} else if now.path != nil && !slices.Equal(now.path, before.path) {
		notices = append(notices, notice{Kind: noticePath, Path: now.path})
	}
	changes := differences(before.interests, now.interests)
	if whole {
		changes = append(changes, notice{Sweep: true, WantsResync: ask})
	}
	for _, n := range changes {
		n.Kind, n.Generation, n.Groups = noticeInterests, now.generation, now.groups
		notices = append(notices, n)
	}
	return notices
}

// differences puts the additions first, so that a pattern that replaces another leaves no gap.
func differences(before, now map[interest]bool) (notices []notice) {
	size := 0
	noticeWithRoom := func(i interest) *notice {
		size += len(i.Text) + 32
		if notices == nil || size > maxNoticeBytes {
			notices, size = append(notices, notice{}), 0
		}
		return &notices[len(notices)-1]
	}
	for i := range now {
		if !before[i] {
			n := noticeWithRoom(i)
			n.Add = append(n.Add, i)
		}
	}
	for i := range before {
		if !now[i] {
			n := noticeWithRoom(i)
			n.Remove = append(n.Remove, i)
		}
	}
	return notices
}

// send commits notices for one partner in one unit, and reports whether it could.
func (a *announcer) send(ctx context.Context, to partnerID, notices ...notice) bool {
	unit := a.QMgr.BeginFor(unitOwner)
	defer unit.Backout()
	var err error
	for i := 0; i < len(notices) && err == nil; i++ {
		err = a.putNotice(ctx, unit, to, notices[i])
	}
	if err == nil {
		err = unit.Commit()
	}
	// A member that gossip knows may not be in the directory yet, which is not worth a warning.
	if newError := a.tasks.recordSend(to, err); newError && !errors.Is(err, context.Canceled) && !to.isGone(err) {
		a.Logger.Warn("cannot tell a queue manager about subscriptions, and will try again", "qmgr", to.QMgr, "error", err)
	}
	return err == nil
}

// putNotice gives all notices one priority, which keeps them in order.
func (a *announcer) putNotice(ctx context.Context, unit *qmgr.Unit, to partnerID, n notice) error {
	body, _ := json.Marshal(n) // It holds nothing that can fail.
	out := newMessage(a.QMgr, message.MaxPriority, "", header{Kind: kindNotice, From: partnerID{to.Cluster, a.QMgr.Name()}}, body)
	return pubsub.PutOne(ctx, unit, a.Proxies.partner(to).target, out)
}

// dropAbsent removes the proxy subscriptions of members that have been missing, or whose cluster this one has left, for
// a whole recheckInterval. For a member that has withdrawn, the interval begins once it has had the time to return.
func (a *announcer) dropAbsent(ctx context.Context, d *demand) {
	unit, connected := a.QMgr.BeginUnlimited(), a.Clusters.Connected()
	for l := range d.partners {
		switch since, known := a.absentSince[l]; {
		case l.Cluster == "" || slices.Contains(connected, l.Cluster) && !a.Clusters.LacksMember(ctx, l.Cluster, l.QMgr):
			delete(a.absentSince, l)
		case !known || a.Clusters.JustWithdrew(l.Cluster, l.QMgr):
			a.absentSince[l] = time.Now()
		case time.Since(since) >= recheckInterval:
			a.Proxies.removeAll(unit, l)
			delete(a.absentSince, l)
			a.tasks.wake.Notify()
		}
	}
	_ = unit.Commit() // If it fails, the next start finds them absent again.
}

// tasks are what the announcer is to do in its next round, besides comparing what is wanted with what it has announced.
type tasks struct {
	reloadMembers bool               // The clusters' members may have changed.
	refresh       bool               // Tell every partner everything, and ask the same of each.
	resync        map[partnerID]bool // Tell these partners everything.
	replies       map[string]notice  // Notices for queue managers that are not partners, by name.
	lateRetained  []string           // Topics whose retained publication was put before a new interest, and committed after it.
	done          []chan struct{}    // These are closed after the round.
}

func newTasks() tasks {
	return tasks{resync: make(map[partnerID]bool), replies: make(map[string]notice)}
}

// taskList is the state that the announcer shares with the other parts.
type taskList struct {
	wake wake.Signal

	mu           sync.RWMutex
	pending      tasks
	leaving      map[string]bool      // The clusters that this member is about to leave.
	keptInformed map[partnerID]bool   // The partners that are kept up to date even while nothing is wanted of them.
	sendErrors   map[partnerID]string // Why the last notice to a partner could not be sent.
}

func newTaskList() *taskList {
	return &taskList{wake: wake.NewSignal(), pending: newTasks(), leaving: map[string]bool{}, keptInformed: map[partnerID]bool{}, sendErrors: map[partnerID]string{}}
}

// add calls change with mu held, and wakes the announcer.
func (l *taskList) add(change func(*tasks)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.pending)
	l.wake.Notify()
}

func (l *taskList) take() (due tasks) {
	l.mu.Lock()
	defer l.mu.Unlock()
	due, l.pending = l.pending, newTasks()
	return due
}

// recordSend records the outcome of sending notices to a partner, and reports whether it is an error not seen before.
func (l *taskList) recordSend(to partnerID, err error) (newError bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keptInformed[to] = true
	previous := l.sendErrors[to]
	if err == nil {
		delete(l.sendErrors, to)
		return false
	}
	l.sendErrors[to] = err.Error()
	return previous != err.Error()
}
