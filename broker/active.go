package broker

import (
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/channel/listener"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/ops/events"
	"github.com/ferrymq/ferry/broker/internal/ops/history"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/pubsub/rfhcommands"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/trigger"
	"github.com/ferrymq/ferry/broker/internal/trigger/service"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/program/launch"
)

// activeQMgr is the queue manager and every part that is built on it. It lasts as long as the process or, if the
// queue manager is replicated, as long as this instance is the active one.
type activeQMgr struct {
	qm          *qmgr.Manager
	topics      *pubsub.Engine
	events      *events.Service
	history     *history.Recorder
	auth        *auth.Authority
	channels    *channel.Manager
	clusters    *cluster.Manager
	through     *through.Manager
	federation  *federation.Federation
	shared      *shared.Service
	balancer    *balance.Balancer
	listeners   *listener.Manager
	services    *service.Manager
	admin       *admin.Service
	triggers    *trigger.Engine
	resource    *xa.ResourceManager
	coordinator *xa.Coordinator
	connections session.Connections
	sessions    *session.Manager

	applied atomic.Pointer[appliedFile] // Nil without a file, or with an outdated one.
	closers closers
}

// activate builds the parts on qm. Closing the result closes qm too, and so does a failure.
func (b *Broker) activate(qm *qmgr.Manager) (*activeQMgr, error) {
	b.file.mu.Lock()
	defer b.file.mu.Unlock()
	a := &activeQMgr{qm: qm, closers: closers{qm.Close}}
	if err := a.start(b); err != nil {
		return nil, errors.Join(err, a.closers.closeAll())
	}
	b.active.Store(a)
	a.closers.add(func() { b.active.Store(nil) })
	b.settings.Logger.Info("queue manager is running", b.logFields((*boundDoor).loggedAddress, "name", qm.Name())...)
	return a, nil
}

// start has three stages, so that no message and no client meets a definition that the file is about to change.
// The parts close in the reverse of the order in which they start.
func (a *activeQMgr) start(b *Broker) error {
	launcher, fileApplied := b.newLauncher(), make(chan struct{})
	if err := a.openParts(b, launcher, fileApplied); err != nil {
		return err
	}
	if err := b.applyFileAtStart(a); err != nil {
		return err
	}
	for _, warning := range a.qm.Catalog.RefusedValues() {
		b.settings.Logger.Warn(warning)
	}
	close(fileApplied)
	return a.startWork(b, launcher)
}

// openParts builds what commands act on. No channel connects until fileApplied is closed.
func (a *activeQMgr) openParts(b *Broker, launcher *launch.Launcher, fileApplied <-chan struct{}) error {
	s, replicated := b.settings, b.standby != nil

	endRun, lastRunFailed, err := recordRun(a.qm, replicated, s.Logger)
	if err != nil {
		return err
	}
	a.closers.addErr(endRun)

	if a.topics, err = pubsub.Open(a.qm, b.logger("pubsub")); err != nil {
		return err
	}
	a.closers.add(a.topics.Close)
	a.events = events.New(a.qm, a.topics, lastRunFailed, b.logger("events"))
	a.closers.add(a.events.Close)

	authConfig := b.authConfig()
	authConfig.QMgr, authConfig.Topics = a.qm, a.topics
	if a.auth, err = auth.Open(authConfig); err != nil {
		return err
	}
	a.closers.add(a.auth.CloseProviders)
	a.topics.UseAuthority(a.auth)

	a.channels, err = channel.Open(channel.Config{
		QMgr: a.qm, Mux: b.mux, Auth: a.auth, Ready: fileApplied, Replicated: replicated, Discardable: federation.IsNotice,
		Logger: b.logger("channel"),
	})
	if err != nil {
		return err
	}
	if a.clusters, err = cluster.Open(cluster.Config{QMgr: a.qm, Channels: a.channels, Auth: a.auth, Ready: fileApplied, Site: b.clusterSite()}); err != nil {
		return err
	}
	a.closers.addErr(a.closeChannelsAndClusters)
	a.through = through.Start(a.clusters, b.logger("cluster"))
	a.closers.add(a.through.Close)

	a.federation, err = federation.Open(federation.Config{
		QMgr: a.qm, Engine: a.topics, Clusters: a.clusters, Keys: s.ClusterKeys, Secured: b.certs != nil, Logger: b.logger("pubsub"),
	})
	if err != nil {
		return err
	}

	a.listeners, err = listener.Open(listener.Config{QMgr: a.qm, Mux: b.mux, Insecure: s.Insecure || b.certs != nil, Logger: b.logger("listener")})
	if err != nil {
		return err
	}
	a.closers.addErr(a.listeners.Close)

	dataDir, err := filepath.Abs(s.DataDir)
	if err != nil {
		return err
	}
	a.closers.add(launcher.Close) // A script may start a service, and the start may then fail.
	a.services = service.New(service.Config{QMgr: a.qm, DataDir: dataDir, Launcher: launcher, Allowed: s.Allowed, Logger: b.logger("service")})

	a.shared = a.newShared(b)
	a.balancer = newBalancer(b, a)
	a.admin = admin.New(admin.Config{
		QMgr: a.qm, Channels: a.channels, Clusters: a.clusters, Topics: a.federation, Listeners: a.listeners, Services: a.services,
		Auth: a.auth, Connections: &a.connections, Through: a.through, Shared: a.shared, Balancer: a.balancer, Node: b.describeNode(), Logger: b.logger("admin"),
	})
	return nil
}

// startWork starts what moves messages, and then lets clients in.
func (a *activeQMgr) startWork(b *Broker, launcher *launch.Launcher) (err error) {
	a.history = history.New(a.qm, a.channels.TakeTraffic)
	a.closers.run(a.history.Run)
	a.events.Start(a.clusters)
	a.federation.Start()
	a.closers.add(a.federation.Close)
	a.shared.Start()
	a.closers.add(a.shared.Close)
	a.closers.add(rfhcommands.Start(a.qm, a.topics, a.auth, b.logger("pubsub")))

	a.triggers = trigger.Start(trigger.Config{QMgr: a.qm, Channels: a.channels, Logger: b.logger("trigger")})
	a.closers.add(a.triggers.Close)

	if a.resource, err = xa.OpenResourceManager(a.qm); err != nil {
		return err
	}
	a.closers.add(a.resource.Close)
	if a.coordinator, err = xa.OpenCoordinator(a.qm, b.settings.Databases, session.UnitOutcomes(a.qm), b.logger("xa")); err != nil {
		return err
	}
	a.closers.add(a.coordinator.Close)

	a.sessions = session.NewManager(session.Config{
		QMgr: a.qm, Auth: a.auth, Topics: a.topics, Resource: a.resource, Coordinator: a.coordinator, Connections: &a.connections,
		Channels: a.channels, Through: a.through, Logger: b.logger("session"),
	})
	a.closers.add(a.sessions.Close)
	a.balancer.Start()
	a.closers.add(a.balancer.Close)
	if err := b.doors.serve(a); err != nil {
		return err
	}
	a.closers.add(func() {
		// A replicated queue manager's clients follow its next active instance, and one that has failed can settle nothing.
		if b.replica == nil && b.failed.Err() == nil {
			a.balancer.Leave()
		}
	})

	// Programs come last, so that they can reach the queue manager from their start until their end.
	a.closers.add(launcher.Close)
	a.closers.add(a.services.StopWithQMgr)
	a.services.StartWithQMgr()
	a.closers.run(a.builtInPrograms(b.settings, launcher)...)
	a.closers.add(a.events.Stopping)
	return nil
}

// closeChannelsAndClusters does both at once, so that the other members learn that this one is leaving while its
// channels finish their batches.
func (a *activeQMgr) closeChannelsAndClusters() error {
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(a.channels.Close)
	return a.clusters.Close()
}
