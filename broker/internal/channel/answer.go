package channel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

var (
	errClosing = errors.New("the queue manager is stopping")
	errStopped = errors.New("the channel was stopped")
)

// answer serves one call, from its hello to its goodbye.
func (m *Manager) answer(conn *portmux.Conn) {
	defer conn.Close()
	if !m.awaitReady(m.ctx) || !m.track() {
		return
	}
	defer m.running.Done()
	l := newLine(conn)
	detach := context.AfterFunc(m.ctx, l.interrupt)
	defer detach()
	from := conn.RemoteAddr().String()
	greeting, err := readJSON[hello](l, frameHello)
	if err != nil {
		level := hclog.Warn
		if errors.Is(err, errHungUp) { // A caller drops the calls that it no longer needs once one is answered.
			level = hclog.Debug
		}
		m.logger.Log(level, "a call ended before its hello", "from", from, "error", err)
		l.part(goodbye{Cause: err.Error()})
		return
	}
	switch err = m.authorize(greeting, l); {
	case err != nil:
	case greeting.Purpose == toSend:
		err = m.answerSender(greeting, l)
	case greeting.Purpose == toPing:
		err = m.answerPing(greeting, l)
	case greeting.Purpose == toRequest:
		detach() // A server channel ends its own connection, after the batches in flight.
		err = m.answerRequest(greeting, l)
	default:
		err = fmt.Errorf("protocol error: a call to %.20q", greeting.Purpose)
	}
	if err == nil {
		return
	}
	// A caller that retries is refused for the same cause again and again.
	callBack := errors.Is(err, errCallBack)
	if cause := err.Error(); !callBack && !m.refusals.Contains(cause) {
		m.refusals.Add(cause, struct{}{})
		m.logger.Warn("channel refused", "channel", fmt.Sprintf("%.48s", greeting.Channel), "partner", fmt.Sprintf("%.48s", greeting.QMgr), "from", from, "error", err)
	}
	l.part(goodbye{Cause: err.Error(), Reason: reason.Of(err), CallBack: callBack})
}

// answerSender returns an error only if it refuses the call.
func (m *Manager) answerSender(greeting hello, l *line) error {
	r, err := m.admit(greeting, l)
	if err != nil {
		return err
	}
	m.refusals.Purge()
	if requests(r.def) {
		// A partner that can call does its own retrying.
		m.requester(r.def.Name()).ask(wishRest)
	}
	l.part(r.serve(greeting))
	return nil
}

// track counts a goroutine that Close waits for, unless Close has begun.
func (m *Manager) track() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return false
	}
	m.running.Add(1)
	return true
}

// admit makes the caller its stream's only receiver. An older one has ended, with all its commits, by then.
func (m *Manager) admit(greeting hello, l *line) (*receiver, error) {
	def, err := m.calledChannel(greeting)
	if err != nil {
		return nil, err
	}
	r := newReceiver(m, def, greeting, l)
	for {
		m.mu.Lock()
		older := m.receivers[r.id]
		if older == nil {
			m.receivers[r.id] = r
		}
		m.mu.Unlock()
		if older == nil {
			break
		}
		older.end(errors.New("the sender has called again"))
		<-older.over
	}
	// A stop that came between the check and the listing has missed this receiver.
	if err := m.refusesInbound(def); err != nil {
		r.end(err)
	}
	return r, nil
}

func (m *Manager) calledChannel(greeting hello) (object.Definition, error) {
	self := m.qm.Name()
	if err := greeting.checkCaller(); err != nil {
		return object.Definition{}, err
	}
	if err := object.ValidateName(object.QLocal, greeting.XmitQ); err != nil {
		return object.Definition{}, fmt.Errorf("protocol error: %w", err)
	}
	def, found := m.qm.Definition(object.Channels, greeting.Channel)
	wanted := object.Receiver
	if greeting.Cluster != "" {
		wanted = object.ClusterReceiver
	} else if requests(def) {
		wanted = object.Requester
	}
	switch clusters := def.Clusters(m.qm); {
	case greeting.To != "" && greeting.To != self:
		return def, fmt.Errorf("this is %s, not %s: correct the CONNAME of that member's CLUSRCVR", self, object.Quote(greeting.To))
	case !found:
		return def, reason.Errorf(reason.UnknownChannelName, "%s has no channel %s: define a %s of that name there, or correct the name or the CONNAME%s",
			self, object.Quote(greeting.Channel), wanted, object.Hint(greeting.Channel, m.channelNames(receives)))
	case object.ChannelType.Of(def) != wanted || def.IsTemplate():
		return def, fmt.Errorf("on %s, channel %s is a %s, and this sender needs a %s: correct it, or the CONNAME",
			self, def.Name(), object.ChannelType.Of(def), wanted)
	case len(clusters) > 0 && !slices.Contains(clusters, greeting.Cluster):
		return def, fmt.Errorf("on %s, channel %s is in cluster %s, not %s", self, def.Name(), strings.Join(clusters, " and "), object.Quote(greeting.Cluster))
	}
	return def, m.refusesInbound(def)
}

func (m *Manager) channelNames(wanted func(object.Definition) bool) []string {
	var names []string
	for _, def := range m.qm.Definitions(object.Channels) {
		if wanted(def) {
			names = append(names, def.Name())
		}
	}
	return names
}

func (m *Manager) refusesInbound(def object.Definition) error {
	if m.orders.of(def.Name()).Stopped {
		return fmt.Errorf("channel %[1]s is stopped on %[2]s: START CHANNEL('%[1]s') there", def.Name(), m.qm.Name())
	}
	if m.barredBySuspension(def) {
		return fmt.Errorf("%s is suspended by force: RESUME QMGR CLUSTER('%s') there", m.qm.Name(), def.Clusters(m.qm)[0])
	}
	return nil
}

// barredBySuspension leaves a channel that several clusters share open for as long as one of them needs it.
func (m *Manager) barredBySuspension(def object.Definition) bool {
	clusters := def.Clusters(m.qm)
	return len(clusters) > 0 && !slices.ContainsFunc(clusters, func(cluster string) bool { return !m.clusters.InboundStopped(cluster) })
}

func (m *Manager) receiversWhere(wanted func(*receiver) bool) []*receiver {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var found []*receiver
	for _, r := range m.receivers {
		if wanted(r) {
			found = append(found, r)
		}
	}
	return found
}

func (m *Manager) endReceivers(ctx context.Context, cause error, wanted func(*receiver) bool) error {
	ending := m.receiversWhere(wanted)
	for _, r := range ending {
		r.end(cause)
	}
	for _, r := range ending {
		select {
		case <-r.over:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
