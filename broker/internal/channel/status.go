package channel

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// State is a channel's state, spelt as DISPLAY CHSTATUS shows it.
type State string

// The states of a channel.
const (
	Inactive   State = "INACTIVE" // Not started, or waiting for a message before it connects.
	Binding    State = "BINDING"
	Requesting State = "REQUESTING" // A requester is calling, or waits to be called back.
	Running    State = "RUNNING"
	Paused     State = "PAUSED" // The last message that a receiver has read cannot be put yet.
	Stopping   State = "STOPPING"
	Retrying   State = "RETRYING"
	Stopped    State = "STOPPED"
)

// Status describes one instance of a channel. A receiver has an instance for each sender that is connected.
type Status struct {
	Name        string
	Type        object.ChannelKind
	State       State
	Cluster     string
	ConnName    string
	Partner     string // The queue manager at the other end, once known.
	PartnerQMID string
	XmitQ       string
	XmitQDepth  int
	// Of a channel that receives: whom it puts as, and the subject of the caller's certificate.
	User, Certificate string

	// These count from Started, the start of the last connection.
	Started     time.Time
	Messages    uint64
	Batches     uint64
	Bytes       uint64 // Of messages, after any compression.
	LastMessage time.Time

	Sequence  uint64 // The number of the last message committed; fast non-persistent batches are not numbered.
	InDoubt   int    // Messages that the next handshake, or RESOLVE CHANNEL, settles.
	BatchSize int    // As agreed with the partner.
	Heartbeat time.Duration
	// These too are as agreed, and empty before the first connection.
	MessageCompression Compression
	HeaderCompression  Compression
	NonPersistentSpeed object.Speed

	ShortRetriesLeft int
	LongRetriesLeft  int
	NextRetry        time.Time
	LastError        string
}

// Receives reports whether messages come in through the channel.
func (s Status) Receives() bool {
	return s.Type == object.Receiver || s.Type == object.Requester || s.Type == object.ClusterReceiver
}

// gauge is a status that one instance writes and anybody reads.
type gauge struct {
	mu     sync.Mutex
	status Status
}

func (g *gauge) update(change func(*Status)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.status)
}

func (g *gauge) read() Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.status
}

func (g *gauge) setState(state State, cause error) {
	g.update(func(s *Status) {
		s.State, s.LastError = state, ""
		if cause != nil {
			s.LastError = cause.Error()
		}
	})
}

func (g *gauge) connected(partner, qmid string, agreed terms, compressed compression, sequence uint64) {
	speed := object.SpeedNormal
	if agreed.Fast {
		speed = object.SpeedFast
	}
	g.update(func(s *Status) {
		*s = Status{
			Name: s.Name, Type: s.Type, Cluster: s.Cluster, ConnName: s.ConnName, XmitQ: s.XmitQ, User: s.User, Certificate: s.Certificate,
			ShortRetriesLeft: s.ShortRetriesLeft, LongRetriesLeft: s.LongRetriesLeft,
			State: Running, Partner: partner, PartnerQMID: qmid, Started: time.Now(),
			Sequence: sequence, BatchSize: agreed.BatchSize, Heartbeat: agreed.heartbeat(),
			MessageCompression: compressed.Messages, HeaderCompression: compressed.Headers, NonPersistentSpeed: speed,
		}
	})
}

func (g *gauge) countBatch(messages int, sequence uint64) {
	g.update(func(s *Status) {
		s.Messages += uint64(messages)
		s.Batches++
		s.Sequence, s.LastMessage = sequence, time.Now()
	})
}

func (g *gauge) countBytes(size int) { g.update(func(s *Status) { s.Bytes += uint64(size) }) }

// Statuses lists, by name, the channels that are active, stopped or in doubt, or have run since the start.
func (m *Manager) Statuses() []Status {
	var all []Status
	for _, s := range m.allSenders() {
		status := s.gauge.read()
		status.InDoubt = m.ledger.inDoubt(s.name)
		if status.Type == "" || status.State == Inactive && status.Started.IsZero() && status.InDoubt == 0 && status.LastError == "" {
			continue
		}
		if xmitq, found := m.qm.QueueStatus(status.XmitQ); found {
			status.XmitQDepth = xmitq.Depth
		}
		all = append(all, status)
	}
	waits := m.describeWaiting()
	for _, r := range m.receiversWhere(func(*receiver) bool { return true }) {
		all = append(all, r.status(waits[r.id.Channel]))
	}
	for _, def := range m.qm.Definitions(object.Channels) {
		listed := func(s Status) bool { return s.Name == def.Name() }
		if receives(def) && !slices.ContainsFunc(all, listed) {
			status := m.uncalledStatus(def)
			status.LastError = cmp.Or(status.LastError, waits[def.Name()])
			if status.State != Inactive || !status.Started.IsZero() || waits[def.Name()] != "" {
				all = append(all, status)
			}
		}
	}
	for i, status := range all {
		if next := m.orders.of(status.Name).Reset.Next; next > 0 && status.State != Running && status.State != Paused {
			all[i].Sequence = uint64(next - 1)
		}
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Partner, b.Partner)) })
	return all
}

// status adds what is said of the channel's waiting messages, if anything.
func (r *receiver) status(waits string) Status {
	status := r.gauge.read()
	if status.State == Running && waits != "" {
		status.LastError = waits
		if r.lastWaits.Load() {
			status.State = Paused
		}
	}
	return status
}

// uncalledStatus describes a receiving channel that has no connection.
func (m *Manager) uncalledStatus(def object.Definition) Status {
	status := Status{Name: def.Name(), Type: object.ChannelType.Of(def), Cluster: object.Cluster.Of(def), State: Inactive}
	if requests(def) {
		status = m.requester(def.Name()).gauge.read()
	}
	if m.refusesInbound(def) != nil {
		status.State = Stopped
	}
	return status
}
