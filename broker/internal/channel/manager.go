package channel

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// Clusters is what channels need to know of the clusters. No method blocks.
type Clusters interface {
	// Partner returns the member that has the cluster receiver of that name, or says why none is known.
	Partner(channel string) (Partner, error)
	// InboundStopped reports whether this queue manager is suspended from the cluster by force.
	InboundStopped(cluster string) bool
	// CheckSender fails if a full repository keeps a queue manager out of the clusters of a cluster receiver.
	CheckSender(clusters []string, name, qmid string) error
	// Prefetch looks a member up in the background, since a partial repository knows only those that it has asked for.
	Prefetch(name string)
	// WasRemoved reports whether an operator has removed by force the member with that QMID or, if that is blank, that channel.
	WasRemoved(qmid, channel string) bool
	// HasLeft reports that no channel of this queue manager is in the cluster or, if that is blank, in any.
	HasLeft(cluster string) bool
	waiting.Withdrawals
}

// Partner is the far end of a cluster sender.
type Partner struct {
	Name      string `json:"name"`
	QMID      string `json:"qmid"`
	Suspended bool   `json:"-"`
	Down      bool   `json:"-"` // As gossip sees it.
	// Sender is the channel as the partner's cluster receiver defines it.
	Sender object.Definition `json:"sender"`
}

func (p Partner) equal(other Partner) bool {
	return p.QMID == other.QMID && p.Suspended == other.Suspended && p.Down == other.Down && p.Sender.Equal(other.Sender)
}

// Mux is the port between queue managers, a [portmux.Mux].
type Mux interface {
	Dial(ctx context.Context, address string, p portmux.Preamble) (*portmux.Conn, error)
	Handle(portmux.Service) (remove func(), err error)
}

type Config struct {
	QMgr   *qmgr.Manager
	Mux    Mux
	Auth   *auth.Authority // May be nil if no channel is to connect.
	Logger hclog.Logger    // May be nil.
	// Discardable, unless nil, picks the messages that are discarded, not dead-lettered, once either end has left the cluster.
	Discardable func(*message.Message) bool
	// Ready, unless nil, keeps every channel from connecting until it is closed. Commands work meanwhile.
	Ready <-chan struct{}
	// Replicated says that another instance may take over, which the partners must soon notice.
	Replicated bool
}

// Manager runs a queue manager's channels, and carries out the commands for them. It is safe for concurrent use.
type Manager struct {
	qm         *qmgr.Manager
	auth       *auth.Authority
	logger     hclog.Logger
	config     Config
	grace      time.Duration // How long a message waits for an unknown cluster name to become known.
	quiesce    time.Duration // How long a sender that is stopping waits for acks before it leaves its batches in doubt.
	offersFlow bool          // Tests clear it, to stand for a release without flow control.
	clusters   Clusters
	dialer     dialer
	lookups    nameLookup
	receivers  receiverSet
	clients    clientSet
	stuck      *lru.Cache[sequenceID, string] // For each sequence that keeps failing on one message, the error that was logged.
	waiting    *waiting.Set                   // What has arrived, and its target cannot take yet.
	heldBack   *waiting.Set                   // What a receiver has asked its sender to keep. A key's source is the transmission queue.
	sequences  *sequenceStore
	controls   controlTable
	partners   table.Table[Partner] // Each cluster sender's last, to settle batches in doubt after that member's removal.

	healthChanges atomic.Uint64

	tasks       *background.Group
	stopServing func()

	mu         sync.RWMutex
	senders    map[string]*sender
	requesters map[string]*requester
}

// Open recovers the channels' state. Call it before anything gets from a transmission queue, and then Run.
func Open(config Config) (*Manager, error) {
	if config.Auth == nil {
		config.Auth = auth.ForStandby(auth.Config{Logger: hclog.NewNullLogger()})
	}
	m := &Manager{
		qm: config.QMgr, auth: config.Auth, logger: cmp.Or(config.Logger, hclog.NewNullLogger()), config: config,
		grace: 5 * time.Second, quiesce: 5 * time.Second, offersFlow: true,
		dialer:      dialer{config.Mux, config.Auth},
		lookups:     nameLookup{qm: config.QMgr},
		receivers:   receiverSet{bySequence: make(map[sequenceID]*receiver)},
		clients:     clientSet{instances: make(map[*Instance]struct{}), doors: make(map[string]*doorClients)},
		controls:    controlTable{table: table.Open[controlState](config.QMgr.Tables(), table.ChannelRequests)},
		partners:    table.Open[Partner](config.QMgr.Tables(), table.ChannelPartners),
		tasks:       background.Start(),
		stopServing: func() {},
		senders:     make(map[string]*sender),
		requesters:  make(map[string]*requester),
	}
	m.stuck, _ = lru.New[sequenceID, string](1024) // It fails only on a size below one.
	control, err := m.controls.table.All()
	if err != nil {
		return nil, err
	}
	for name := range control {
		m.forgetIfGone(name)
	}
	if m.sequences, err = openSequenceStore(m.qm); err != nil {
		return nil, err
	}
	if m.waiting, err = waiting.Open(waiting.Config{QMgr: m.qm, Logger: m.logger, Name: "channels", Table: table.WaitingOfChannels}); err != nil {
		return nil, err
	}
	m.heldBack, err = waiting.Open(waiting.Config{QMgr: m.qm, Logger: m.logger, Name: "senders", Table: table.WaitingOfSenders, Adjust: m.likeXmitQ})
	if err != nil {
		return nil, err
	}
	m.qm.UseTransmissionLimit(m.limitHeldBack)
	return m, nil
}

// Run starts the senders, and answers calls. The clusters come here and not in Config because the dependency is a real
// cycle: the cluster manager routes by the channels' health, and cluster senders get their partners from it.
func (m *Manager) Run(clusters Clusters) error {
	m.clusters = clusters
	refusals, _ := lru.New[string, struct{}](64)
	stopServing, err := m.config.Mux.Handle(portmux.Service{Protocol: portmux.Channel, Serve: (&responder{m, refusals}).accept})
	if err != nil {
		return err
	}
	m.stopServing = stopServing
	m.tasks.Go(func(ctx context.Context) {
		if m.awaitReady(ctx) {
			m.waiting.Serve(waiting.Allow(ctx), m.deliverWaiting)
		}
	})
	m.tasks.Go(func(ctx context.Context) { m.heldBack.Serve(ctx, func(waiting.Key) waiting.Deliver { return nil }) })
	m.tasks.Go(m.reviewOnChanges)
	m.qm.Catalog.Guard(m.checkChange)
	m.qm.Catalog.Watch(m.definitionChanged)
	for _, def := range slices.Concat(m.qm.Catalog.Definitions(object.Channels), m.qm.Catalog.Definitions(object.Queues)) {
		if name, ok := senderOf(def); ok {
			m.sender(name)
		} else if isRequester(def) {
			m.requester(name)
		}
	}
	return nil
}

// awaitReady reports whether channels may connect. It is false if ctx ends first.
func (m *Manager) awaitReady(ctx context.Context) bool {
	if m.config.Ready == nil {
		return true
	}
	select {
	case <-m.config.Ready:
		return true
	case <-ctx.Done():
		return false
	}
}

// Close lets the batches in flight finish, briefly, and ends every channel.
func (m *Manager) Close() {
	m.stopServing()
	m.tasks.Stop()
}

// senderOf names the sender that a definition needs, if it is a sending channel or a cluster sender's backlog.
func senderOf(def object.Definition) (string, bool) {
	if sends(def) {
		return def.Name(), true
	}
	return route.BacklogChannel(def)
}

func (m *Manager) definitionChanged(before, after object.Definition) {
	if name, ok := senderOf(after); ok {
		m.sender(name).retryNow()
	} else if name, ok := senderOf(before); ok {
		m.forgetIfGone(name)
		m.sender(name).replan()
	} else if receives(before) || before.ServesClients() {
		m.forgetIfGone(before.Name())
	}
	if after.Type() == object.Channel && m.Doors().Governs(after.Name()) {
		m.reviewClients() // Its new limits hold once the command has returned.
	}
	if isRequester(before) || isRequester(after) {
		m.requester(cmp.Or(after.Name(), before.Name())).retryNow()
	}
	if object.Usage.Of(before) == object.UsageXmitQ || object.Usage.Of(after) == object.UsageXmitQ {
		for _, s := range m.allSenders() {
			if s.status.read().XmitQ == after.Name() {
				s.retryNow()
			}
		}
	}
}

// forgetIfGone erases a deleted channel's control state, so that a later channel of the same name does not inherit it.
func (m *Manager) forgetIfGone(name string) {
	if _, defined := m.qm.Catalog.Definition(object.Channels, name); defined || m.hasBacklog(name) {
		return
	}
	if err := m.controls.change(name, func(c *controlState) { *c = controlState{} }); err != nil {
		m.logger.Warn("cannot forget a deleted channel", "channel", name, "error", err)
	}
}

// sender returns a channel's sender, and starts it if need be. It runs until the channel is deleted, or until Close.
func (m *Manager) sender(name string) *sender {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.senders[name]
	if s == nil {
		s = newSender(m, name)
		m.senders[name] = s
		if !m.tasks.Go(s.run) {
			close(s.ended)
		}
	}
	return s
}

// dropSender unlists and ends the sender of a deleted channel, unless the channel has been defined again. A definition is in
// place before its watcher asks for the sender, so either this sees the definition, or the watcher starts a new sender.
func (m *Manager) dropSender(s *sender) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if def, _ := m.qm.Catalog.Definition(object.Channels, s.name); !sends(def) && !m.hasBacklog(s.name) {
		delete(m.senders, s.name)
		s.exit()
	}
}

func (m *Manager) allSenders() []*sender {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.senders))
}

// Health tells routing whether a cluster sender is ready, failing or stopped.
func (m *Manager) Health(channel string) route.Health {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if s := m.senders[channel]; s != nil {
		return route.Health(s.health.Load())
	}
	return route.Ready
}

// HealthChanges is a counter that grows after each change to any result of Health or IsFull.
func (m *Manager) HealthChanges() uint64 { return m.healthChanges.Load() }

// ClustersChanged makes the cluster senders look at their partners again, and ends the connections from blocked members.
func (m *Manager) ClustersChanged() {
	for _, r := range m.receivers.all() {
		r.reviewMember()
	}
	for _, s := range m.allSenders() {
		s.checkPartner()
	}
}

// MemberReturned makes the senders to a member retry at once. It is called when gossip sees the member come back.
func (m *Manager) MemberReturned(qmid string) {
	for _, s := range m.allSenders() {
		if s.status.read().PartnerQMID == qmid {
			s.retryNow()
		}
	}
}
