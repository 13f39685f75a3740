// Package cluster joins a queue manager to the clusters that its definitions name, with one repository for each
// (membership.go).
//
// Outwards, it declares the definitions to the repositories (declare.go, receiver.go, topics.go), and gives them the
// rules for who is admitted (gate.go). Inwards, it turns
// their answers into routes (directory.go), cluster senders (partner.go), reports (status.go) and reasons for a message
// to wait (withdrawn.go). It also carries out an operator's commands (commands.go, leave.go), moves messages to other
// queue instances (handover.go), and votes while this process is a standby (standby.go).
// peers.go connects it to the packages that call other members directly.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster/demand"
	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/cluster/presence"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/repository"
)

type Config struct {
	QMgr     *qmgr.Manager
	Channels *channel.Manager
	Auth     *auth.Authority // Without one, every queue manager is admitted.
	// Ready, unless nil, keeps the streams of other members out until it is closed.
	Ready <-chan struct{}
	Site
}

// Site is the part of the configuration that belongs to the process, whether it is active or a standby.
type Site struct {
	// Instance and Instances are those of the replication block, if there is one.
	Instance  string
	Instances map[string]string

	Mux *portmux.Mux
	Dir string
	// Advertise ("host:port") completes a cluster receiver's CONNAME that lacks a host. Unset, it is the bound address.
	Advertise string
	// Seeds gives, by cluster, addresses ("host:port") of members to join through, besides the cluster senders.
	// They may include this queue manager's own.
	Seeds    map[string][]string
	Settings repository.Settings
	Logger   hclog.Logger // May be nil.
	// OnCopy is called if this process turns out to be a copy of a running member, and so must stop. It may be nil.
	OnCopy   func(error)
	DiskHung func() bool
}

// Manager is a queue manager's part in all its clusters. It is safe for concurrent use.
type Manager struct {
	Config
	// Changes is notified whenever the clusters, or what their repositories know, may have changed.
	Changes wake.Broadcast
	// Peers calls other members, and Demand brings their messages to the consumers here.
	Peers  *peer.Streams
	Demand *demand.Manager
	// SharedChanges is notified whenever a cluster's shared records have changed.
	SharedChanges wake.Broadcast
	// SightingChanges is notified whenever Sightings may have changed.
	SightingChanges wake.Broadcast

	ownStates   table.Table[[]byte] // These tables are keyed by cluster.
	suspensions table.Table[suspension]
	ownTopics   table.Table[encodedTopics]
	knownTopics table.Table[map[string]encodedTopics] // Each member's, as last known.

	clusters  memberships
	directory directory
	mover     mover
	tasks     *background.Group

	batch     sync.Mutex // It is held for a whole Batch, and is taken before the catalog's lock and declaring.
	declaring sync.Mutex
	closed    bool
	postponed postponement
	batching  bool // Declarations wait for the end of Batch.
}

// Open joins the clusters, connects them to the queue manager's routing, and runs its channels.
func Open(config Config) (*Manager, error) {
	config.Logger = cmp.Or(config.Logger, hclog.NewNullLogger())
	config.Advertise = cmp.Or(config.Advertise, config.Mux.Addr().String())
	tables := config.QMgr.Tables()
	m := &Manager{
		Config:      config,
		ownStates:   table.Open[[]byte](tables, table.ClusterOwnState),
		suspensions: table.Open[suspension](tables, table.ClusterSuspensions),
		ownTopics:   table.Open[encodedTopics](tables, table.ClusterNotes),
		knownTopics: table.Open[map[string]encodedTopics](tables, table.ClusterNotesSeen),
		mover:       mover{qm: config.QMgr, wake: wake.NewSignal(), handovers: make(map[string]*qmgr.Mover)},
	}
	m.clusters.list.Store(new([]*membership))
	m.directory = directory{clusters: &m.clusters, channels: config.Channels, prefetches: make(chan prefetch, maxPrefetches)}
	m.tasks = background.Start(m.directory.runPrefetches)
	m.startPeers()
	m.directory.presence = presence.Start(m.QMgr, m.Peers)
	if err := m.joinAll(); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	m.QMgr.UseDirectory(&m.directory)
	m.QMgr.Catalog.Watch(m.definitionChanged)
	if err := m.Channels.Run(m); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	m.tasks.Go(func(ctx context.Context) { m.mover.run(ctx, m.drainedQueues) })
	if m.Auth != nil {
		m.tasks.Go(m.followRules)
	}
	return m, nil
}

// Close leaves gossip, so that the other members stop choosing this one at once, and stops the repositories.
func (m *Manager) Close() error {
	m.declaring.Lock()
	m.closed = true
	m.declaring.Unlock()
	m.tasks.Stop()
	m.directory.presence.Close()
	m.Peers.Close()
	m.Demand.Close()
	// The repositories close in parallel, so that one whose disk hangs keeps no other in gossip.
	all := m.clusters.all()
	failures := make([]error, len(all))
	var closing sync.WaitGroup
	for i, ms := range all {
		if ms.repository != nil {
			closing.Go(func() { failures[i] = ms.repository.Close() })
		}
	}
	closing.Wait()
	return errors.Join(failures...)
}
