package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

var (
	errClosing = errors.New("the queue manager is stopping")
	errStopped = errors.New("the channel was stopped")
)

// responder serves the calls that other queue managers make: to send, to request or to ping.
type responder struct {
	manager  *Manager
	refusals *lru.Cache[string, struct{}] // The causes of refusal that have been logged since a call was last admitted.
}

// accept serves one call, unless the manager is closing. Close waits for the goodbye, but not for the socket to close.
func (rs *responder) accept(socket *portmux.Conn) {
	defer socket.Close()
	m, done := rs.manager, make(chan struct{})
	serve := func(ctx context.Context) {
		defer close(done)
		rs.answer(ctx, socket)
	}
	if m.awaitReady(m.tasks.Context()) && m.tasks.Go(serve) {
		<-done
	}
}

// answer serves one call, from its hello to its goodbye.
func (rs *responder) answer(ctx context.Context, socket *portmux.Conn) {
	m := rs.manager
	conn := newFrameConn(socket)
	detach := context.AfterFunc(ctx, conn.interrupt)
	defer detach()
	from := socket.RemoteAddr().String()
	greeting, err := readJSON[hello](conn, frameHello)
	if err != nil {
		level := hclog.Warn
		if errors.Is(err, errHungUp) { // A caller that dials several times drops the other connections once one is answered.
			level = hclog.Debug
		}
		m.logger.Log(level, "a call ended before its hello", "from", from, "error", err)
		conn.sayGoodbye(goodbye{Cause: err.Error()})
		return
	}
	switch err = rs.authorize(greeting, conn); {
	case err != nil:
	case greeting.Purpose == toSend:
		err = rs.answerSender(greeting, conn)
	case greeting.Purpose == toPing:
		err = rs.answerPing(greeting, conn)
	case greeting.Purpose == toRequest:
		detach() // A server channel ends its own connection, after the batches in flight.
		err = rs.answerRequest(greeting, conn)
	default:
		err = fmt.Errorf("protocol error: a call to %.20q", greeting.Purpose)
	}
	if err == nil {
		return
	}
	// A caller that retries is refused for the same cause each time, so each cause is logged once.
	callBack := errors.Is(err, errCallBack)
	if cause := err.Error(); !callBack && !rs.refusals.Contains(cause) {
		rs.refusals.Add(cause, struct{}{})
		m.logger.Warn("channel refused", "channel", fmt.Sprintf("%.48s", greeting.Channel), "partner", fmt.Sprintf("%.48s", greeting.QMgr), "from", from, "error", err)
	}
	conn.sayGoodbye(goodbye{Cause: err.Error(), Reason: reason.Of(err), CallBack: callBack})
}

// authorize must come before any answer that would tell a caller which channels exist.
func (rs *responder) authorize(greeting hello, conn *frameConn) (err error) {
	if err := cmp.Or(greeting.checkCaller(), conn.checkIdentity(greeting.QMgr, greeting.QMID), object.ValidateName(object.Channel, greeting.Channel)); err != nil {
		return err
	}
	conn.attempt, conn.called, conn.checkedAt = conn.callerInfo(greeting.Channel, greeting.QMgr), true, rs.manager.auth.Generation()
	def, _ := rs.manager.qm.Catalog.Definition(object.Channels, greeting.Channel)
	if conn.user, err = rs.manager.auth.AdmitChannel(def, conn.attempt); err != nil {
		return err
	}
	return rs.manager.checkMember(def, greeting)
}

// checkMember applies the full repositories' blocks to the caller of a cluster receiver.
func (m *Manager) checkMember(def object.Definition, greeting hello) error {
	if object.ChannelType.Of(def) != object.ClusterReceiver {
		return nil
	}
	return m.clusters.CheckSender(def.Clusters(m.qm.Catalog), greeting.QMgr, greeting.QMID)
}

// answerSender returns an error only if it refuses the call.
func (rs *responder) answerSender(greeting hello, conn *frameConn) error {
	r, err := rs.manager.admit(greeting, conn)
	if err != nil {
		return err
	}
	rs.refusals.Purge()
	if isRequester(r.def) {
		// A partner that can call does its own retrying, so the requester stops calling.
		rs.manager.requester(r.def.Name()).ask(requestIdle)
	}
	conn.sayGoodbye(r.serve())
	return nil
}

// admit makes a receiver for the caller. Any older receiver of the same sequence has ended, with all its commits, on return.
func (m *Manager) admit(greeting hello, conn *frameConn) (*receiver, error) {
	def, err := m.calledChannel(greeting)
	if err != nil {
		return nil, err
	}
	r := newReceiver(m, def, greeting, conn)
	m.receivers.replace(r)
	// A STOP CHANNEL or a rule that came after the first check, and before the receiver was listed, has missed it.
	if err := cmp.Or(m.checkInbound(def), m.checkMember(def, greeting)); err != nil {
		r.end(err)
	}
	if m.auth.Generation() != conn.checkedAt {
		r.review()
	}
	return r, nil
}

// calledChannel returns the receiving channel that a hello names, or the reason to refuse the call.
func (m *Manager) calledChannel(greeting hello) (object.Definition, error) {
	self := m.qm.Name()
	if err := greeting.checkCaller(); err != nil {
		return object.Definition{}, err
	}
	if err := object.ValidateName(object.QLocal, greeting.XmitQ); err != nil {
		return object.Definition{}, fmt.Errorf("protocol error: %w", err)
	}
	def, found := m.qm.Catalog.Definition(object.Channels, greeting.Channel)
	wanted := object.Receiver
	if greeting.Cluster != "" {
		wanted = object.ClusterReceiver
	} else if isRequester(def) {
		wanted = object.Requester
	}
	switch clusters := def.Clusters(m.qm.Catalog); {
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
	return def, m.checkInbound(def)
}

func (m *Manager) channelNames(wanted func(object.Definition) bool) []string {
	var names []string
	for _, def := range m.qm.Catalog.Definitions(object.Channels) {
		if wanted(def) {
			names = append(names, def.Name())
		}
	}
	return names
}

func (m *Manager) checkInbound(def object.Definition) error {
	if m.controls.of(def.Name()).Stopped {
		return fmt.Errorf("channel %[1]s is stopped on %[2]s: START CHANNEL('%[1]s') there", def.Name(), m.qm.Name())
	}
	if m.barredBySuspension(def) {
		return fmt.Errorf("%s is suspended by force: RESUME QMGR CLUSTER('%s') there", m.qm.Name(), def.Clusters(m.qm.Catalog)[0])
	}
	return nil
}

// barredBySuspension reports whether all of a channel's clusters are suspended by force. Until then one of them needs it.
func (m *Manager) barredBySuspension(def object.Definition) bool {
	clusters := def.Clusters(m.qm.Catalog)
	return len(clusters) > 0 && !slices.ContainsFunc(clusters, func(cluster string) bool { return !m.clusters.InboundStopped(cluster) })
}

// receiverSet lists the receivers that are connected. A sequence has at most one.
type receiverSet struct {
	mu         sync.RWMutex
	bySequence map[sequenceID]*receiver
	carried    map[receiverName]int64 // Messages since the last takeCarried, as far as they have been collected.
}

// replace lists r, after ending any older receiver of its sequence and waiting for that one's commits.
func (set *receiverSet) replace(r *receiver) {
	for {
		set.mu.Lock()
		older := set.bySequence[r.id]
		set.bySequence[r.id] = cmp.Or(older, r)
		set.mu.Unlock()
		if older == nil {
			return
		}
		older.end(errors.New("the sender has called again"))
		<-older.done
	}
}

func (set *receiverSet) remove(r *receiver) {
	set.mu.Lock()
	delete(set.bySequence, r.id)
	set.collectCarried(r)
	set.mu.Unlock()
	close(r.done)
}

func (set *receiverSet) all() []*receiver {
	set.mu.RLock()
	defer set.mu.RUnlock()
	return slices.Collect(maps.Values(set.bySequence))
}

func (set *receiverSet) of(channel string) []*receiver {
	return slices.DeleteFunc(set.all(), func(r *receiver) bool { return r.id.Channel != channel })
}

// endReceivers returns when they have all ended.
func endReceivers(ctx context.Context, receivers []*receiver, cause error) error {
	for _, r := range receivers {
		r.end(cause)
	}
	for _, r := range receivers {
		select {
		case <-r.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
