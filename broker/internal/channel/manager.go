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
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// Clusters is what channels need to know of the clusters. No method waits.
type Clusters interface {
	// Partner returns the member that has the cluster receiver of that name, or says why none is known.
	Partner(channel string) (Partner, error)
	// InboundStopped reports a suspension by force.
	InboundStopped(cluster string) bool
	MissingMembers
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

// Config is what the channels are built on.
type Config struct {
	// Discardable reports the messages that mean nothing once either end has left the cluster, and so do not
	// become dead letters then. It may be nil.
	Discardable func(*message.Message) bool
	QMgr        *qmgr.Manager
	Mux         *portmux.Mux
	Auth        *auth.Authority // May be nil.
	Logger      hclog.Logger    // May be nil.
	// Grace is how long a receiver waits for an unknown cluster name to become known; zero means 5 s.
	Grace time.Duration
	// Quiesce is how long a sender that is stopping waits for receipts before it leaves them in doubt; zero means 5 s.
	Quiesce time.Duration
	// Ready, unless nil, keeps every channel from connecting until it is closed. Commands work meanwhile.
	Ready <-chan struct{}
	// Replicated says that another instance may take over, which the partners must soon notice.
	Replicated bool
}

// Manager runs a queue manager's channels. It is safe for concurrent use.
type Manager struct {
	qm         *qmgr.Manager
	mux        *portmux.Mux
	auth       *auth.Authority
	logger     hclog.Logger
	grace      time.Duration
	quiesce    time.Duration
	ready      <-chan struct{}
	replicated bool
	clusters   Clusters
	refusals   *lru.Cache[string, struct{}] // Those logged since a call was last admitted.
	stuck      *lru.Cache[streamID, string] // The errors, logged already, that end receivers at each try of one message.
	waiting    *waiting.Set
	ledger     *ledger
	orders     orderBook
	partners   table.Table[Partner] // Each cluster sender's last, so that doubt can be settled after its removal.

	healthChanges atomic.Uint64
	slowLookup    atomic.Pointer[time.Time] // When a channel last waited in vain for a full repository.
	discardable   func(*message.Message) bool

	ctx     context.Context
	cancel  context.CancelFunc
	unserve func()
	running sync.WaitGroup

	mu         sync.RWMutex
	senders    map[string]*sender
	requesters map[string]*requester
	receivers  map[streamID]*receiver
}

// Open recovers the channels' state. Call it before anything gets from a transmission queue, and then Run.
func Open(config Config) (*Manager, error) {
	m := &Manager{
		qm: config.QMgr, mux: config.Mux, auth: config.Auth, logger: config.Logger, grace: config.Grace, ready: config.Ready, replicated: config.Replicated,
		discardable: config.Discardable,
		quiesce:     cmp.Or(config.Quiesce, 5*time.Second),
		partners:    table.Open[Partner](config.QMgr.Tables(), table.ChannelPartners),
		unserve:     func() {},
		senders:     make(map[string]*sender),
		requesters:  make(map[string]*requester),
		receivers:   make(map[streamID]*receiver),
	}
	if m.logger == nil {
		m.logger = hclog.NewNullLogger()
	}
	if m.discardable == nil {
		m.discardable = func(*message.Message) bool { return false }
	}
	if m.grace == 0 {
		m.grace = 5 * time.Second
	}
	m.refusals, _ = lru.New[string, struct{}](64) // It fails only on a size below one.
	m.stuck, _ = lru.New[streamID, string](1024)
	m.orders.table = table.Open[orders](m.qm.Tables(), table.ChannelRequests)
	given, err := m.orders.table.All()
	if err != nil {
		return nil, err
	}
	for name := range given {
		m.forgetIfGone(name)
	}
	if m.ledger, err = openLedger(m.qm); err != nil {
		return nil, err
	}
	if m.waiting, err = waiting.Open(waiting.Config{QMgr: m.qm, Logger: m.logger, Name: "channels", Table: table.WaitingOfChannels, Deliverer: m.deliverWaiting}); err != nil {
		return nil, err
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m, nil
}

// Run starts the senders, and answers calls.
func (m *Manager) Run(clusters Clusters) error {
	m.clusters = clusters
	unserve, err := m.mux.Handle(portmux.Service{Protocol: portmux.Channel, Serve: m.answer})
	if err != nil {
		return err
	}
	m.unserve = unserve
	m.running.Go(func() {
		if m.awaitReady(m.ctx) {
			m.waiting.Run(m.ctx)
		}
	})
	m.qm.Guard(m.checkChange)
	m.qm.Watch(m.definitionChanged)
	for _, def := range slices.Concat(m.qm.Definitions(object.Channels), m.qm.Definitions(object.Queues)) {
		if name, ok := senderOf(def); ok {
			m.sender(name)
		} else if requests(def) {
			m.requester(name)
		}
	}
	return nil
}

// awaitReady reports whether channels may connect. It is false if ctx ends first.
func (m *Manager) awaitReady(ctx context.Context) bool {
	if m.ready == nil {
		return true
	}
	select {
	case <-m.ready:
		return true
	case <-ctx.Done():
		return false
	}
}

// Close lets the batches in flight finish, briefly, and ends every channel.
func (m *Manager) Close() {
	m.unserve()
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.running.Wait()
}

// senderOf names the sender that a definition calls for, if any.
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
		m.sender(name).nudge()
	} else if receives(before) {
		m.forgetIfGone(before.Name())
	}
	if requests(after) {
		m.requester(after.Name()).retryNow()
	} else if requests(before) {
		m.requester(before.Name()).retryNow()
	}
	if object.Usage.Of(before) == object.UsageXmitQ || object.Usage.Of(after) == object.UsageXmitQ {
		for _, s := range m.allSenders() {
			if xmitq := s.gauge.read().XmitQ; xmitq == after.Name() {
				s.retryNow()
			}
		}
	}
}

// forgetIfGone keeps a deleted channel's orders from a later one of the same name.
func (m *Manager) forgetIfGone(name string) {
	if _, defined := m.qm.Definition(object.Channels, name); defined || m.hasBacklog(name) {
		return
	}
	if err := m.orders.change(name, func(o *orders) { *o = orders{} }); err != nil {
		m.logger.Warn("cannot forget a deleted channel", "channel", name, "error", err)
	}
}

// sender returns a channel's sender, which runs from its first mention until it is deleted, or until Close.
func (m *Manager) sender(name string) *sender {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.senders[name]
	if s == nil {
		s = newSender(m, name)
		m.senders[name] = s
		if m.ctx.Err() == nil {
			m.running.Go(func() { s.run(m.ctx) })
		} else {
			close(s.ended)
		}
	}
	return s
}

// dropSender forgets the sender of a channel that is gone, and reports false if it is back. A definition is in
// place before its watcher asks for the sender, so either this sees it, or the watcher starts another.
func (m *Manager) dropSender(name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if def, _ := m.qm.Definition(object.Channels, name); sends(def) || m.hasBacklog(name) {
		return false
	}
	delete(m.senders, name)
	return true
}

func (m *Manager) allSenders() []*sender {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.senders))
}

// Health tells routing how a cluster sender is doing.
func (m *Manager) Health(channel string) route.Health {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if s := m.senders[channel]; s != nil {
		return route.Health(s.health.Load())
	}
	return route.Ready
}

// HealthChanges grows after each change to any result of Health.
func (m *Manager) HealthChanges() uint64 { return m.healthChanges.Load() }

// ClustersChanged makes the cluster senders look at their partners again.
func (m *Manager) ClustersChanged() {
	for _, s := range m.allSenders() {
		s.checkPartner()
	}
}

// MemberReturned makes the senders to a member that gossip has seen come back try at once.
func (m *Manager) MemberReturned(qmid string) {
	for _, s := range m.allSenders() {
		if s.gauge.read().PartnerQMID == qmid {
			s.retryNow()
		}
	}
}
