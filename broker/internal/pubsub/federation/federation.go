// Package federation carries publish/subscribe between queue managers: across a cluster, and along a hierarchy.
//
// Everything is a message to the partner's SYSTEM.INTER.QMGR.PUBS (protocol.go). It is put and got in one unit of work
// with its cause or its effects, so channels make it arrive exactly once. Each queue manager works out which patterns
// it wants (demand.go) and tells its partners (announcer.go). They record those as proxy subscriptions
// (inbox.go, proxies.go), and send it only the publications that match (forward.go, multicast.go).
//
// A partner is a member of one of this queue manager's clusters, or its parent or child. An interest is one pattern that
// is wanted, and a notice is a control message, which carries interests or changes the hierarchy.
//
// The partners form a tree, which prevents duplicates (hierarchy.go, cluster_topics.go). Where several queue managers
// of one hierarchy are in a cluster, only the first by name, the bridge, exchanges publications with that cluster.
package federation

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

type Config struct {
	QMgr     *qmgr.Manager
	Engine   *pubsub.Engine
	Clusters *cluster.Manager
	Keys     map[string][]byte // By cluster, for multicast.
	Secured  bool              // Channels use TLS, so multicast, which is not encrypted, is used only with a key.
	Logger   hclog.Logger
}

// sharedState is the state that the forwarder, the announcer and the inbox all work on. Each store has its own lock.
type sharedState struct {
	Config
	Hierarchy *Hierarchy
	Views     *ClusterViews
	Proxies   *ProxyTable
	Multicast *MulticastGroups
	tasks     *taskList
}

// Federation joins the parts, and runs their loops. It is safe for concurrent use.
type Federation struct {
	sharedState
	forwarder *forwarder
	loops     *background.Group
}

// Open recovers what the partners want, and has the engine forward publications to them.
func Open(config Config) (*Federation, error) {
	waitingCopies, err := waiting.Open(waiting.Config{QMgr: config.QMgr, Logger: config.Logger, Name: "partners", Table: table.WaitingOfPartners})
	if err != nil {
		return nil, err
	}
	tasks := newTaskList()
	proxies, proxiesErr := openProxyTable(config.QMgr, waitingCopies)
	hierarchy, hierarchyErr := openHierarchy(config.QMgr, config.Logger, proxies, tasks)
	views, viewsErr := openClusterViews(config.QMgr, config.Clusters, config.Engine.Tree, hierarchy, tasks)
	if err := errors.Join(proxiesErr, hierarchyErr, viewsErr); err != nil {
		return nil, err
	}
	groups := &MulticastGroups{config: config, views: views}
	groups.state.Store(new(groupState))
	all := sharedState{Config: config, Hierarchy: hierarchy, Views: views, Proxies: proxies, Multicast: groups, tasks: tasks}
	f := &Federation{sharedState: all, forwarder: &forwarder{all, waitingCopies}, loops: background.Start()}
	config.Engine.UseRemote(f.forwarder)
	return f, nil
}

func (f *Federation) Start() {
	announcer := &announcer{
		sharedState: f.sharedState, forwarder: f.forwarder,
		announced: make(map[partnerID]*announcement), absentSince: make(map[partnerID]time.Time), members: make(map[string][]repository.Peer),
	}
	inbox := &inbox{
		sharedState: f.sharedState, forwarder: f.forwarder,
		unit: f.QMgr.BeginFor(unitOwner), uncommittedStamps: make(map[string]int64), retrier: qmgr.NewDeadLetterRetrier(f.QMgr, object.InterQMgrQueue),
	}
	f.loops.Go(announcer.run)
	f.loops.Go(inbox.run)
	f.loops.Go(inbox.retrier.Run)
	f.loops.Go(func(ctx context.Context) { f.forwarder.waiting.Serve(ctx, f.forwarder.deliverer) })
	f.loops.Go(func(ctx context.Context) { f.Engine.Waiting.Run(ctx, f.Clusters) })
}

func (f *Federation) Close() {
	f.loops.Stop()
	for _, group := range f.Multicast.state.Load().joined {
		group.Close()
	}
}

func (f *Federation) Waiting() []waiting.Status {
	return append(f.forwarder.waiting.Statuses(), f.Engine.Waiting.Queues.Statuses()...)
}

// Refresh carries out REFRESH QMGR TYPE(PROXYSUB): it tells every partner all that is wanted here, and asks the same
// of each. It also asks a parent that has refused the link again.
func (f *Federation) Refresh() {
	f.tasks.add(func(t *tasks) { t.refresh, t.reloadMembers = true, true })
}

// Unsubscribe tells a cluster's members that nothing is wanted of them, until resume is called. They keep publications
// for a member that merely disappears, so one that leaves for good must say so while its channels work.
func (f *Federation) Unsubscribe(ctx context.Context, cluster string) (resume func()) {
	announced := make(chan struct{})
	f.tasks.add(func(t *tasks) {
		f.tasks.leaving[cluster] = true
		t.done = append(t.done, announced)
	})
	select {
	case <-announced:
	case <-ctx.Done():
	}
	return func() { f.tasks.add(func(*tasks) { delete(f.tasks.leaving, cluster) }) }
}
