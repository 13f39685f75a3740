// Package federation carries publish/subscribe between queue managers: across a cluster, and along a hierarchy.
//
// Everything is a message to the partner's SYSTEM.INTER.QMGR.PUBS, put and got in a unit of work with what causes it
// or follows from it, so channels make it arrive exactly once. Each queue manager tells its partners which patterns
// it wants, and sends a publication only to those that want it.
//
// The partners form a tree, which is what prevents duplicates. Where several queue managers of one hierarchy are in
// a cluster, only the first by name, the bridge, exchanges publications with that cluster.
package federation

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/multicast"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// Config is what the mesh is built on.
type Config struct {
	QMgr     *qmgr.Manager
	Engine   *pubsub.Engine
	Clusters *cluster.Manager
	Keys     map[string][]byte // By cluster, for multicast.
	Secured  bool              // Channels use TLS, so multicast, which is not encrypted, needs a key to show that it is meant.
	Logger   hclog.Logger
}

// Mesh is safe for concurrent use.
type Mesh struct {
	Config
	self      string
	interests table.Table[storedInterest]
	families  table.Table[family]
	viewTable table.Table[view]
	waiting   *waiting.Set

	wake    chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup

	// relating orders changes to the family, and viewing those to the views. Each is held across a commit.
	relating, viewing sync.Mutex
	rerouted          time.Time // When some topic's routers last changed. viewing guards it.

	mu       sync.RWMutex
	peers    map[link]*peer
	index    topic.Tree[proxy]
	version  uint64 // Grows with each new interest.
	family   family
	views    map[string]view
	groups   map[groupKey]*multicast.Group
	chores   chores
	leaving  map[string]bool     // The clusters that are about to be left.
	partners map[link]bool       // Those that the herald keeps up to date.
	trouble  map[link]string     // Why it could not be told.
	silent   map[groupKey]string // Why a group could not be joined.
}

// Open recovers what the partners want, and forwards publications to them from now on.
func Open(config Config) (*Mesh, error) {
	tables := config.QMgr.Tables()
	m := &Mesh{
		Config: config, self: config.QMgr.Name(), wake: make(chan struct{}, 1), stop: func() {},
		interests: table.Open[storedInterest](tables, table.ProxySubscriptions),
		families:  table.Open[family](tables, table.Hierarchy),
		viewTable: table.Open[view](tables, table.ClusterTopics),
		peers:     make(map[link]*peer), partners: make(map[link]bool), trouble: make(map[link]string), leaving: make(map[string]bool),
	}
	var familyErr, viewErr, waitingErr error
	m.waiting, waitingErr = waiting.Open(waiting.Config{QMgr: m.QMgr, Logger: m.Logger, Name: "partners", Table: table.WaitingOfPartners, Deliverer: m.deliverWaiting})
	m.family, _, familyErr = m.families.Get("")
	m.views, viewErr = m.viewTable.All()
	if err := errors.Join(familyErr, viewErr, waitingErr, m.loadInterests()); err != nil {
		return nil, err
	}
	m.Engine.UseClusterTopics(topicsOf(m.views))
	m.Engine.UseRemote(m)
	m.QMgr.Guard(func(_, after object.Definition) error {
		if object.Parent.Of(after) == m.self {
			return reason.Errorf(reason.AttributeValueError, "%s cannot be its own PARENT", m.self)
		}
		return nil
	})
	m.Clusters.OnChange(func() { m.note(func(c *chores) { c.rosters = true }) })
	m.Clusters.BeforeLeave(m.unsubscribeFrom)
	return m, nil
}

// Start begins to exchange messages with the partners.
func (m *Mesh) Start() {
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	m.running.Go(func() { newHerald(m).run(ctx) })
	m.running.Go(func() { (&inbox{Mesh: m}).run(ctx) })
	m.running.Go(func() { m.waiting.Run(ctx) })
	m.running.Go(func() { m.Engine.DeliverWaiting(ctx, m.Clusters) })
}

// Close returns once nothing runs.
func (m *Mesh) Close() {
	m.stop()
	m.running.Wait()
	for _, group := range m.groups {
		group.Close()
	}
}

// Changed has the partners told of whatever has changed.
func (m *Mesh) Changed() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// chores are what the herald is to do besides comparing what is wanted with what it has told.
type chores struct {
	rosters bool              // The clusters' members may have changed.
	refresh bool              // Tell every partner everything, and ask the same.
	resync  map[link]bool     // Tell these everything.
	owed    map[string]notice // Answers to queue managers that are no partners, by name.
	// raced has retained publications that were put before an interest came, and committed after it.
	raced    []string
	whenDone []chan struct{} // Closed after the round.
}

func (m *Mesh) note(change func(*chores)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.chores.resync == nil {
		m.chores.resync, m.chores.owed = make(map[link]bool), make(map[string]notice)
	}
	change(&m.chores)
	m.Changed()
}

// Refresh tells every partner all that is wanted here, and asks the same of each. It also asks a parent again.
func (m *Mesh) Refresh() { m.note(func(c *chores) { c.refresh, c.rosters = true, true }) }
