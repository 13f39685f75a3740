package channel

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// orders are what operators have told one channel. They last across restarts.
type orders struct {
	Started bool  `json:"started,omitempty"` // A SDR, SVR or RQSTR calls only then; the others run unless stopped.
	Stopped bool  `json:"stopped,omitempty"`
	Reset   reset `json:"pendingReset,omitzero"`
}

type orderBook struct {
	table    table.Table[orders]
	changing sync.Mutex
}

// of reads a record that Open has already read once without fault.
func (b *orderBook) of(channel string) orders {
	given, _, _ := b.table.Get(channel)
	return given
}

func (b *orderBook) change(channel string, edit func(*orders)) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	before := b.of(channel)
	after := before
	edit(&after)
	switch after {
	case before:
		return nil
	case orders{}:
		return b.table.Erase(channel)
	}
	return b.table.Save(channel, after)
}

// runsAs reports whether a definition is a channel of one of those kinds, and not a pattern for them.
func runsAs(def object.Definition, kinds ...object.ChannelKind) bool {
	return slices.Contains(kinds, object.ChannelType.Of(def)) && !def.IsTemplate()
}

func requests(def object.Definition) bool { return runsAs(def, object.Requester) }

func receives(def object.Definition) bool {
	return runsAs(def, object.Receiver, object.Requester, object.ClusterReceiver)
}

func ownsXmitQ(def object.Definition) bool { return runsAs(def, object.Sender, object.Server) }

func sends(def object.Definition) bool { return ownsXmitQ(def) || runsAs(def, object.ClusterSender) }

// find returns a channel's sender, or nil for a receiving channel. A cluster sender needs no definition.
func (m *Manager) find(name string) (*sender, error) {
	def, defined := m.qm.Definition(object.Channels, name)
	switch {
	case defined && receives(def):
		return nil, nil
	case defined && !sends(def):
		return nil, reason.Errorf(reason.ObjectTypeError, "%s is a pattern, or of a kind that does not run", def)
	case defined, m.hasBacklog(name):
		return m.sender(name), nil
	}
	if _, err := m.clusters.Partner(name); err == nil {
		if err := m.qm.EnsureBacklog(name); err != nil {
			return nil, err
		}
		return m.sender(name), nil
	}
	return nil, reason.Errorf(reason.ChannelNotFound, "queue manager %s has no channel %s: define it", m.qm.Name(), object.Quote(name))
}

func (m *Manager) hasBacklog(channel string) bool {
	def, found := m.qm.Definition(object.Queues, route.BacklogName(channel))
	if found {
		_, found = route.BacklogChannel(def)
	}
	return found
}

// Start lets a channel run, now and after restarts. One that is retrying tries at once.
// It is ChannelInUse if the channel is running already, and of a kind that calls.
func (m *Manager) Start(name string) error {
	s, err := m.find(name)
	if err != nil {
		return err
	}
	q := m.findRequester(name)
	if s != nil && s.gauge.read().State == Running || q != nil && m.isCalled(name) {
		return reason.Errorf(reason.ChannelInUse, "channel %s is running already", name)
	}
	if err := m.orders.change(name, func(o *orders) { o.Started, o.Stopped = true, false }); err != nil {
		return err
	}
	if s != nil {
		s.restart()
	} else if q != nil {
		q.restart()
	}
	return nil
}

// findRequester returns nil for a channel of another kind.
func (m *Manager) findRequester(name string) *requester {
	if def, _ := m.qm.Definition(object.Channels, name); requests(def) {
		return m.requester(name)
	}
	return nil
}

// Orders reports whether a channel has ever been started, and whether it is now told to stay stopped.
func (m *Manager) Orders(name string) (started, stopped bool) {
	given := m.orders.of(name)
	return given.Started, given.Stopped
}

// StopOptions say how a channel stops.
type StopOptions struct {
	// Force does not wait for the receipts of the batches in flight, and so may leave them in doubt.
	Force bool
	// Inactive ends only the connection: the channel connects again when it has a message, or is called.
	Inactive bool
}

// Stop ends a channel's connections, and returns when they have ended. It lasts until Start, across restarts.
// It is ChannelNotActive if the channel is stopped already.
func (m *Manager) Stop(ctx context.Context, name string, options StopOptions) error {
	s, err := m.find(name)
	if err != nil {
		return err
	}
	if m.orders.of(name).Stopped && !options.Inactive && (s == nil || s.gauge.read().State == Stopped) {
		return reason.Errorf(reason.ChannelNotActive, "channel %s is stopped already", name)
	}
	q := m.findRequester(name)
	// A requester has no message to wait for, so it stays inactive until it is started or called.
	if err := m.orders.change(name, func(o *orders) {
		o.Stopped, o.Started = !options.Inactive, o.Started && (q == nil || !options.Inactive)
	}); err != nil {
		return err
	}
	if s != nil {
		return s.stop(ctx, options.Force)
	}
	if q != nil {
		if err := q.endTurn(ctx, options.Force); err != nil {
			return err
		}
	}
	return m.endReceivers(ctx, errStopped, func(r *receiver) bool { return r.id.Channel == name })
}

// StopInbound ends the connections that a suspension by force bars.
func (m *Manager) StopInbound(ctx context.Context) error {
	return m.endReceivers(ctx, errors.New("the queue manager was suspended by force"), func(r *receiver) bool { return m.barredBySuspension(r.def) })
}

func (m *Manager) isCalled(name string) bool {
	return len(m.receiversWhere(func(r *receiver) bool { return r.id.Channel == name })) > 0
}

// Resolve settles a sender's messages in doubt by the operator's word: commit removes them as delivered, and
// otherwise they are sent again. It is needed only when the partner is gone for good.
func (m *Manager) Resolve(name string, commit bool) error {
	s, err := m.find(name)
	if err != nil {
		return err
	}
	if s == nil {
		return reason.Errorf(reason.ObjectTypeError, "channel %s receives, so it is never in doubt: resolve it at the sending end", name)
	}
	for _, stream := range m.ledger.acquireInDoubt(name) {
		if err == nil {
			err = stream.resolve(commit)
		}
		m.ledger.release(stream)
	}
	s.nudge()
	return err
}

// checkChange keeps a sender on its transmission queue while that holds messages in doubt.
func (m *Manager) checkChange(before, after object.Definition) error {
	if sends(before) && object.XmitQ.Of(before) != object.XmitQ.Of(after) {
		if count := m.ledger.inDoubt(before.Name()); count > 0 {
			return reason.Errorf(reason.ChannelInDoubt,
				"channel %s has %d messages in doubt, so its XMITQ cannot change: let it connect, or RESOLVE it", before.Name(), count)
		}
	}
	return nil
}

// CheckDelete refuses the deletion of a channel that is active or in doubt.
// A cluster sender's definition can always go: the sender runs without one.
func (m *Manager) CheckDelete(name string) error {
	def, _ := m.qm.Definition(object.Channels, name)
	active := m.isCalled(name)
	if ownsXmitQ(def) {
		if count := m.ledger.inDoubt(name); count > 0 {
			return reason.Errorf(reason.ChannelInDoubt, "channel %s has %d messages in doubt: let it connect, or RESOLVE it", name, count)
		}
		state := m.sender(name).gauge.read().State
		active = state != Inactive && state != Stopped
	} else if requests(def) {
		active = active || m.requester(name).gauge.read().State != Inactive
	}
	if active {
		return reason.Errorf(reason.ChannelInUse, "channel %[1]s is active: STOP CHANNEL('%[1]s') first", name)
	}
	return nil
}
