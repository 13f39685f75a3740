package channel

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// controlState is what START, STOP and RESET CHANNEL have asked of one channel. It lasts across restarts.
type controlState struct {
	Started bool         `json:"started,omitempty"` // A SDR, SVR or RQSTR calls only if it is set; other kinds run unless stopped.
	Stopped bool         `json:"stopped,omitempty"`
	Reset   pendingReset `json:"pendingReset,omitzero"`
}

type controlTable struct {
	table    table.Table[controlState]
	changing sync.Mutex
}

// of ignores errors, because Open has already decoded every record.
func (t *controlTable) of(channel string) controlState {
	control, _, _ := t.table.Get(channel)
	return control
}

func (t *controlTable) change(channel string, edit func(*controlState)) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	before := t.of(channel)
	after := before
	edit(&after)
	switch after {
	case before:
		return nil
	case controlState{}:
		return t.table.Erase(channel)
	}
	return t.table.Save(channel, after)
}

func (t *controlTable) startUnlessStopped(name string) error {
	return t.change(name, func(c *controlState) { c.Started = c.Started || !c.Stopped })
}

// find returns a channel's sender, or nil for a receiving channel. A cluster sender needs no definition.
func (m *Manager) find(name string) (*sender, error) {
	def, defined := m.qm.Catalog.Definition(object.Channels, name)
	if err := m.CheckControl(name, def); err != nil || defined && receives(def) {
		return nil, err
	}
	if !defined && !m.hasBacklog(name) {
		if err := m.qm.Catalog.EnsureBacklog(name); err != nil {
			return nil, err
		}
	}
	return m.sender(name), nil
}

// CheckControl refuses a name that is not that of a channel between queue managers. def is its definition, or zero.
func (m *Manager) CheckControl(name string, def object.Definition) error {
	switch defined := def.Type() != ""; {
	case defined && receives(def):
		return nil
	case def.ServesClients():
		return reason.Errorf(reason.ObjectTypeError, "%s is for applications: name a channel between queue managers", def)
	case defined && !sends(def):
		return reason.Errorf(reason.ObjectTypeError, "%s is a pattern, or of a kind that does not run", def)
	case defined, m.hasBacklog(name):
		return nil
	}
	if _, err := m.clusters.Partner(name); err != nil {
		return reason.Errorf(reason.ChannelNotFound, "queue manager %s has no channel %s: define it", m.qm.Name(), object.Quote(name))
	}
	return nil
}

// Start lets a channel run, now and after restarts. A channel that is retrying tries at once. The error is ChannelInUse if a
// sending or requester channel is running already.
func (m *Manager) Start(name string) error {
	if def, _ := m.qm.Catalog.Definition(object.Channels, name); def.ServesClients() {
		return m.controls.change(name, func(c *controlState) { c.Stopped = false })
	}
	s, err := m.find(name)
	if err != nil {
		return err
	}
	q := m.findRequester(name)
	if s != nil && s.status.read().State == Running || q != nil && len(m.receivers.of(name)) > 0 {
		return reason.Errorf(reason.ChannelInUse, "channel %s is running already", name)
	}
	if err := m.controls.change(name, func(c *controlState) { c.Started, c.Stopped = true, false }); err != nil {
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
	if def, _ := m.qm.Catalog.Definition(object.Channels, name); isRequester(def) {
		return m.requester(name)
	}
	return nil
}

// ControlState reports whether a channel has ever been started, and whether STOP CHANNEL is in force for it.
func (m *Manager) ControlState(name string) (started, stopped bool) {
	if def, _ := m.qm.Catalog.Definition(object.Channels, name); m.Doors().CheckStop(def) != nil {
		return false, false // It was stopped while it governed a door.
	}
	control := m.controls.of(name)
	return control.Started, control.Stopped
}

type StopOptions struct {
	// Force does not wait for the acks of the batches in flight, and so may leave them in doubt.
	Force bool
	// Inactive ends only the connection: the channel connects again when it has a message, or is called.
	Inactive bool
}

// Stop ends a channel's connections, and returns when they have ended. The channel stays stopped until Start, across
// restarts. The error is ChannelNotActive if it is stopped already.
func (m *Manager) Stop(ctx context.Context, name string, options StopOptions) (err error) {
	defer func() {
		if err == nil {
			m.reportStopCommand(ctx, name, options)
		}
	}()
	if def, _ := m.qm.Catalog.Definition(object.Channels, name); def.ServesClients() {
		return m.stopClients(ctx, def, options)
	}
	s, err := m.find(name)
	if err != nil {
		return err
	}
	if m.controls.of(name).Stopped && !options.Inactive && (s == nil || s.status.read().State == Stopped) {
		return reason.Errorf(reason.ChannelNotActive, "channel %s is stopped already", name)
	}
	q := m.findRequester(name)
	// A requester has no message to wait for, so it stays inactive until it is started or called.
	staysStarted := q == nil || !options.Inactive
	if err := m.controls.change(name, func(c *controlState) { c.Stopped, c.Started = !options.Inactive, c.Started && staysStarted }); err != nil {
		return err
	}
	m.endClients(ctx, name, m.stopCause(name, options)) // The file may name a channel of any type for a door.
	if s != nil {
		return s.stop(ctx, options.Force)
	}
	if q != nil {
		if err := q.endAttempt(ctx, options.Force); err != nil {
			return err
		}
	}
	return endReceivers(ctx, m.receivers.of(name), errStopped)
}

// StopInbound ends the receivers whose clusters are all suspended by force.
func (m *Manager) StopInbound(ctx context.Context) error {
	barred := slices.DeleteFunc(m.receivers.all(), func(r *receiver) bool { return !m.barredBySuspension(r.def) })
	return endReceivers(ctx, barred, errors.New("the queue manager was suspended by force"))
}

// Resolve is RESOLVE CHANNEL. With commit, a sender's messages in doubt are removed as delivered; otherwise they are sent
// again. It is needed only when the partner is gone for good.
func (m *Manager) Resolve(name string, commit bool) error {
	s, err := m.find(name)
	if err != nil {
		return err
	}
	if s == nil {
		return reason.Errorf(reason.ObjectTypeError, "channel %s receives, so it is never in doubt: resolve it at the sending end", name)
	}
	for _, state := range m.sequences.acquireInDoubt(name) {
		if err == nil {
			err = state.resolve(commit)
		}
		m.sequences.release(state)
	}
	s.replan()
	return err
}

// checkChange refuses to change a sender's XMITQ while it has messages in doubt, or a transmission queue's USAGE while it has
// messages held back.
func (m *Manager) checkChange(before, after object.Definition) error {
	if object.Usage.Of(before) == object.UsageXmitQ && object.Usage.Of(after) != object.UsageXmitQ {
		return m.CheckDeleteXmitQ(before.Name())
	}
	if sends(before) && object.XmitQ.Of(before) != object.XmitQ.Of(after) {
		if count := m.sequences.inDoubt(before.Name()); count > 0 {
			return reason.Errorf(reason.ChannelInDoubt,
				"channel %s has %d messages in doubt, so its XMITQ cannot change: let it connect, or RESOLVE it", before.Name(), count)
		}
	}
	return nil
}

// CheckDelete refuses the deletion of a channel that is active, is in doubt or governs a door.
// A cluster sender's definition can always go: the sender runs without one.
func (m *Manager) CheckDelete(name string) error {
	def, _ := m.qm.Catalog.Definition(object.Channels, name)
	if err := m.Doors().CheckDelete(def); err != nil {
		return err
	}
	active := len(m.receivers.of(name)) > 0
	if ownsXmitQ(def) {
		if count := m.sequences.inDoubt(name); count > 0 {
			return reason.Errorf(reason.ChannelInDoubt, "channel %s has %d messages in doubt: let it connect, or RESOLVE it", name, count)
		}
		state := m.sender(name).status.read().State
		active = state != Inactive && state != Stopped
	} else if isRequester(def) {
		active = active || m.requester(name).status.read().State != Inactive
	}
	if active {
		return reason.Errorf(reason.ChannelInUse, "channel %[1]s is active: STOP CHANNEL('%[1]s') first", name)
	}
	return nil
}

// Trigger starts a channel as START CHANNEL does, but leaves alone one that is stopped or retrying. A blank name means the
// channel that sends from xmitq.
func (m *Manager) Trigger(channel, xmitq string) error {
	if channel == "" {
		channel = m.SenderFor(xmitq)
		if channel == "" {
			return reason.Errorf(reason.ChannelNotFound, "no channel can call a partner for transmission queue %s: define a SDR with that XMITQ", object.Quote(xmitq))
		}
	}
	s, err := m.find(channel)
	if err != nil {
		return err
	}
	if p := m.plan(channel); s == nil || !p.canCall() {
		return reason.Errorf(reason.ObjectTypeError, "channel %s cannot be triggered: name a SDR, or a SVR that has a CONNAME", channel)
	}
	if err := m.controls.startUnlessStopped(channel); err != nil {
		return err
	}
	s.replan()
	return nil
}

// SenderFor names the channel that can dial for a transmission queue, if any. It prefers a channel that is started to one that
// is not, and that to a stopped one.
func (m *Manager) SenderFor(xmitq string) string {
	best, bestRank := "", 0
	for _, s := range m.allSenders() {
		if p := m.plan(s.name); p.xmitq != xmitq || !p.canCall() {
			continue
		}
		rank := 2
		if control := m.controls.of(s.name); control.Stopped {
			rank = 1
		} else if control.Started {
			rank = 3
		}
		if rank > bestRank || rank == bestRank && s.name < best {
			best, bestRank = s.name, rank
		}
	}
	return best
}
