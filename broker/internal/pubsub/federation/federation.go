// Package federation carries publish/subscribe between queue managers: across a cluster, and along a hierarchy.
//
// Everything is a message to the partner's SYSTEM.INTER.QMGR.PUBS (protocol.go). It is put and got in one unit of work
// with its cause or its effects, so channels make it arrive exactly once. Each queue manager works out which patterns
// it wants (demand.go) and tells its partners (announcer.go, tasks.go). They record those as proxy subscriptions
// (inbox.go, proxies.go), and send it only the publications that match (forward.go, waiting.go, multicast.go).
//
// The partners form a tree, which prevents duplicates (hierarchy.go, cluster_topics.go). Where several queue managers
// of one hierarchy are in a cluster, only the first by name, the bridge, exchanges publications with that cluster.
package federation

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// Config is what a Federation is built on.
type Config struct {
	QMgr     *qmgr.Manager
	Engine   *pubsub.Engine
	Clusters *cluster.Manager
	Keys     map[string][]byte // By cluster, for multicast.
	Secured  bool              // Channels use TLS, so multicast, which is not encrypted, is used only with a key.
	Logger   hclog.Logger
}

// Federation joins the parts, and runs their loops. It is safe for concurrent use.
type Federation struct {
	Config
	Hierarchy *Hierarchy
	Views     *ClusterViews
	Proxies   *ProxyTable
	Multicast *MulticastGroups

	forwarder *forwarder
	tasks     *taskList
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// Open recovers what the partners want, and has the engine forward publications to them.
func Open(config Config) (*Federation, error) {
	qm, tasks := config.QMgr, newTaskList()
	waitingCopies, err := waiting.Open(waiting.Config{QMgr: qm, Logger: config.Logger, Name: "partners", Table: table.WaitingOfPartners})
	if err != nil {
		return nil, err
	}
	proxies, proxiesErr := openProxyTable(qm, waitingCopies)
	hierarchy, hierarchyErr := openHierarchy(qm, config.Logger, proxies, tasks)
	views, viewsErr := openClusterViews(qm, config.Clusters, config.Engine.Tree, hierarchy, tasks)
	if err := errors.Join(proxiesErr, hierarchyErr, viewsErr); err != nil {
		return nil, err
	}
	groups := &MulticastGroups{config: config, views: views}
	groups.state.Store(new(groupState))
	forwarder := &forwarder{
		qm: qm, engine: config.Engine, clusters: config.Clusters, waiting: waitingCopies,
		proxies: proxies, hierarchy: hierarchy, views: views, groups: groups, tasks: tasks,
	}
	config.Engine.UseRemote(forwarder)
	return &Federation{
		Config: config, Hierarchy: hierarchy, Views: views, Proxies: proxies, Multicast: groups,
		forwarder: forwarder, tasks: tasks, stop: func() {},
	}, nil
}

// Start begins to exchange messages with the partners.
func (f *Federation) Start() {
	var ctx context.Context
	ctx, f.stop = context.WithCancel(context.Background())
	announcer := &announcer{
		qm: f.QMgr, engine: f.Engine, clusters: f.Clusters, logger: f.Logger,
		proxies: f.Proxies, hierarchy: f.Hierarchy, views: f.Views, groups: f.Multicast, forwarder: f.forwarder, tasks: f.tasks,
		announced: make(map[link]*announcement), absentSince: make(map[link]time.Time), rosters: make(map[string][]repository.Peer),
	}
	inbox := &inbox{
		qm: f.QMgr, engine: f.Engine, logger: f.Logger, proxies: f.Proxies, hierarchy: f.Hierarchy, forwarder: f.forwarder, tasks: f.tasks,
		unit: f.QMgr.BeginFor(unitOwner), retaining: make(map[string]int64), retrier: qmgr.NewDeadLetterRetrier(f.QMgr, object.BrokerQueue),
	}
	f.running.Go(func() { announcer.run(ctx) })
	f.running.Go(func() { inbox.run(ctx) })
	f.running.Go(func() { inbox.retrier.Run(ctx) })
	f.running.Go(func() { f.forwarder.waiting.Serve(ctx, f.forwarder.deliverer) })
	f.running.Go(func() { f.Engine.Waiting.Run(ctx, f.Clusters) })
}

// Close returns once every loop has ended.
func (f *Federation) Close() {
	f.stop()
	f.running.Wait()
	for _, group := range f.Multicast.state.Load().joined {
		group.Close()
	}
}

// Waiting lists the waiting queues of partners and of subscriptions.
func (f *Federation) Waiting() []waiting.Status {
	return append(f.forwarder.waiting.Statuses(), f.Engine.Waiting.Queues.Statuses()...)
}

// Refresh carries out REFRESH QMGR TYPE(PROXYSUB): it tells every partner all that is wanted here, and asks the same
// of each. It also asks a parent that has refused the link again.
func (f *Federation) Refresh() {
	f.tasks.add(func(t *tasks) { t.refresh, t.rereadRosters = true, true })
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
