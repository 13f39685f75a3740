package channel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// State is a channel's state, spelt as DISPLAY CHSTATUS shows it.
type State string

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

// Status describes one channel instance. A receiving channel has an instance for each sender that is connected.
type Status struct {
	Name        string
	Type        object.ChannelKind
	State       State
	Cluster     string
	ConnName    string
	Partner     string // The queue manager at the other end, once known.
	PartnerQMID string
	XmitQ       string
	XmitQDepth  int // It includes the messages that are held back.
	XmitQTime   queue.WaitTimes
	User        string // For a receiving channel, the user whose authority its puts need.

	// These are set only while it is connected or, for Substate, connecting.
	Substate     Substate
	Security     certs.Security
	LocalAddress string
	Application  string // The name of an application that is the instance.

	// These count from Started, the start of the last connection.
	Started     time.Time
	Messages    uint64
	Batches     uint64
	Bytes       uint64 // The size of the messages, after any compression.
	LastMessage time.Time

	Sequence  uint64 // The number of the last message committed; fast non-persistent batches are not numbered.
	InDoubt   int    // Messages that the next handshake, or RESOLVE CHANNEL, settles.
	BatchSize int    // As negotiated with the partner.
	Heartbeat time.Duration
	// These are also negotiated, and empty before the first connection.
	MessageCompression string
	HeaderCompression  string
	NonPersistentSpeed object.Speed

	ShortRetriesLeft int
	LongRetriesLeft  int
	NextRetry        time.Time
	LastError        string
	// Waits lists the targets that take no messages at present. LastError describes them, unless it has a failure to describe.
	Waits []Wait
}

// Wait is a target for which a channel's messages have to wait.
type Wait struct {
	Target string
	Queue  string // The waiting queue. It is blank if no message waits at this end.
	Depth  int
	Cause  string
}

func (s *Status) setWaits(waits []Wait) {
	s.Waits = waits
	if s.LastError != "" || len(waits) == 0 {
		return
	}
	first := waits[max(slices.IndexFunc(waits, func(w Wait) bool { return w.Queue != "" }), 0)]
	s.LastError = fmt.Sprintf("%s holds %s for %s: %s", first.Queue, mqtext.Count(first.Depth, "message"), first.Target, first.Cause)
	if first.Queue == "" {
		s.LastError = fmt.Sprintf("%s takes no messages at present: %s", first.Target, first.Cause)
	}
	others := make(map[string]bool)
	for _, w := range waits {
		others[w.Target] = true
	}
	delete(others, first.Target)
	if len(others) > 0 {
		names := slices.Sorted(maps.Keys(others))
		s.LastError += fmt.Sprintf("; messages also wait for %s, such as %s: see DISPLAY QLOCAL(SYSTEM.WAITING.*) CURDEPTH DESCR",
			mqtext.Count(len(names), "other target"), strings.Join(names[:min(len(names), 5)], ", "))
	}
}

// Receives reports whether messages come in through the channel.
func (s Status) Receives() bool {
	return s.Type == object.Receiver || s.Type == object.Requester || s.Type == object.ClusterReceiver
}

// liveStatus is a Status that one channel instance updates while others read it.
type liveStatus struct {
	mu      sync.Mutex
	current Status
	doing   liveSubstate
	carried int64 // Messages since the last takeCarried.
}

func (ls *liveStatus) update(change func(*Status)) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	change(&ls.current)
}

func (ls *liveStatus) read() Status {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	status := ls.current
	status.Substate = ls.doing.read()
	return status
}

func (ls *liveStatus) setState(state State, cause error) {
	ls.update(func(s *Status) {
		s.State, s.LastError = state, ""
		if cause != nil {
			s.LastError = cause.Error()
		}
	})
}

func (ls *liveStatus) connected(conn *frameConn, partner, qmid string, agreed parameters, compressed compression, sequence uint64) {
	speed := object.SpeedNormal
	if agreed.Fast {
		speed = object.SpeedFast
	}
	ls.update(func(s *Status) {
		*s = Status{
			Name: s.Name, Type: s.Type, Cluster: s.Cluster, ConnName: s.ConnName, XmitQ: s.XmitQ, User: s.User,
			Security: conn.socket.Security, LocalAddress: object.FormatConnName(conn.socket.LocalAddr().String()),
			ShortRetriesLeft: s.ShortRetriesLeft, LongRetriesLeft: s.LongRetriesLeft,
			State: Running, Partner: partner, PartnerQMID: qmid, Started: time.Now(),
			Sequence: sequence, BatchSize: agreed.BatchSize, Heartbeat: agreed.heartbeat(),
			MessageCompression: compressed.Messages, HeaderCompression: compressed.Headers, NonPersistentSpeed: speed,
		}
	})
}

// disconnected clears what only a connection has.
func (ls *liveStatus) disconnected() {
	ls.doing.clear()
	ls.update(func(s *Status) { s.Security, s.LocalAddress = certs.Security{}, "" })
}

func (ls *liveStatus) countBatch(messages int, sequence uint64) {
	ls.update(func(s *Status) {
		s.Messages += uint64(messages)
		ls.carried += int64(messages)
		s.Batches++
		s.Sequence, s.LastMessage = sequence, time.Now()
	})
}

func (ls *liveStatus) countBytes(size int) { ls.update(func(s *Status) { s.Bytes += uint64(size) }) }

// Statuses lists, by name, the channels that are active, stopped or in doubt, or have run since the start. It leaves
// the connections of applications to ClientStatuses.
func (m *Manager) Statuses() []Status {
	all := m.stoppedDoors()
	for _, s := range m.allSenders() {
		status := s.status.read()
		status.InDoubt = m.sequences.inDoubt(s.name)
		neverRan := status.State == Inactive && status.Started.IsZero() && status.InDoubt == 0 && status.LastError == ""
		if status.Type == "" || neverRan {
			continue
		}
		xmitq, _ := m.qm.QueueStatus(status.XmitQ)
		status.XmitQDepth, status.XmitQTime = m.Backlog(status.XmitQ), xmitq.Waits
		status.setWaits(s.waits(status.XmitQ))
		all = append(all, status)
	}
	waits := make(map[string][]Wait)
	for _, w := range m.waiting.Statuses() {
		waits[w.Source] = append(waits[w.Source], Wait{w.Target, w.Queue, w.Depth, w.Cause.Error()})
	}
	for _, r := range m.receivers.all() {
		all = append(all, r.statusWithWaiting(waits[r.id.Channel]))
	}
	for _, def := range m.qm.Catalog.Definitions(object.Channels) {
		listed := func(s Status) bool { return s.Name == def.Name() }
		if receives(def) && !slices.ContainsFunc(all, listed) {
			status := m.disconnectedStatus(def)
			status.setWaits(waits[def.Name()])
			if status.State != Inactive || !status.Started.IsZero() || len(status.Waits) > 0 {
				all = append(all, status)
			}
		}
	}
	for i, status := range all {
		if next := m.controls.of(status.Name).Reset.Next; next > 0 && status.State != Running && status.State != Paused {
			all[i].Sequence = uint64(next - 1)
		}
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Partner, b.Partner)) })
	return all
}

// statusWithWaiting adds the description of the channel's waiting messages, if it has any, to the receiver's status.
func (r *receiver) statusWithWaiting(waits []Wait) Status {
	status := r.status.read()
	status.setWaits(waits)
	if status.Substate == Receiving && r.unfinished.Load() > 0 {
		status.Substate = EndingBatch
	}
	if status.State == Running && len(waits) > 0 && r.lastWaits.Load() {
		status.State = Paused
	}
	return status
}

func (m *Manager) disconnectedStatus(def object.Definition) Status {
	status := Status{Name: def.Name(), Type: object.ChannelType.Of(def), Cluster: object.Cluster.Of(def), State: Inactive}
	if isRequester(def) {
		status = m.requester(def.Name()).status.read()
	}
	if m.checkInbound(def) != nil {
		status.State = Stopped
	}
	return status
}
