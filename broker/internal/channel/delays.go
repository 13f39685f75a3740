package channel

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// delay says why a sender cannot send a target's messages at once.
type delay struct {
	cause   string    // It is blank if the target has room, and only earlier messages have yet to be sent.
	lastGet time.Time // When a message last left the target, as far as the receiver has said.
}

func (s *sender) delays() map[target]delay {
	if current := s.delayed.Load(); current != nil {
		return *current
	}
	return nil
}

func (s *sender) publishDelays(delays map[target]delay) {
	sameTargets := maps.EqualFunc(s.delays(), delays, func(delay, delay) bool { return true })
	s.delayed.Store(&delays)
	if !sameTargets {
		s.manager.healthChanges.Add(1)
	}
}

// IsFull tells routing whether a cluster sender's member refuses messages for its instance of a queue, or has yet to be sent
// those that were held back.
func (m *Manager) IsFull(channel string, instance route.Address) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	s := m.senders[channel]
	if s == nil {
		return false
	}
	delays := s.delays()
	_, bound := delays[target{instance.Queue, instance.QMgr, false}]
	_, unbound := delays[target{instance.Queue, instance.QMgr, true}]
	return bound || unbound
}

// lastGetElsewhere returns when a message last left any full instance of a queue that a sender knows of.
func (m *Manager) lastGetElsewhere(queue string) (last time.Time) {
	for _, s := range m.allSenders() {
		for t, d := range s.delays() {
			if t.Queue == queue && d.lastGet.After(last) {
				last = d.lastGet
			}
		}
	}
	return last
}

// checkTarget returns the error that a put would get at present, and when a message last left the queue that is in its way. If the
// request leads on to another queue manager, that may be the full queue there, for which this one holds messages back.
func (m *Manager) checkTarget(request route.Request) (lastGet time.Time, err error) {
	lastGet, err = m.qm.CheckRoom(endedContext, request)
	request.DryRun = true
	if to, _ := m.qm.Resolve(endedContext, request); to.Onward != nil {
		if beyond := m.lastGetElsewhere(to.Onward.Queue); beyond.After(lastGet) {
			lastGet = beyond
		}
	}
	return lastGet, err
}

// CheckDeleteXmitQ refuses to take away a transmission queue while some of its messages are held back, since no channel would
// send them. It accepts any other name.
func (m *Manager) CheckDeleteXmitQ(name string) error {
	held := m.heldBack.From(name)
	if len(held) == 0 {
		return nil
	}
	return reason.Errorf(reason.QueueNotEmpty, "transmission queue %s has %s for %s held back on %s: let its channel send them, or CLEAR QLOCAL('%[4]s')",
		name, mqtext.Count(held[0].Depth, "message"), held[0].Target, held[0].Queue)
}

// Backlog counts the messages of a transmission queue, with those that its channel holds back. It looks in the order in which
// they move, so one that moves meanwhile is counted twice rather than not at all.
func (m *Manager) Backlog(xmitq string) int {
	status, _ := m.qm.QueueStatus(xmitq)
	depth := status.Depth
	for _, held := range m.heldBack.From(xmitq) {
		depth += held.Depth
	}
	return depth
}

// HoldsBackOn reports whether a queue is one of the waiting queues that Backlog counts.
func (m *Manager) HoldsBackOn(queue string) bool { return m.heldBack.Has(queue) }

// waits lists, in order, the targets for which the sender holds messages back, and those that are refused.
func (s *sender) waits(xmitq string) (waits []Wait) {
	delays := s.delays()
	for _, held := range s.manager.heldBack.From(xmitq) {
		cause := cmp.Or(delays[targetOfKey(held.Key)].cause, "they were held back while it had no room, and the channel has yet to send them")
		waits = append(waits, Wait{held.Target, held.Queue, held.Depth, cause})
	}
	for t, d := range delays {
		name := t.address().String()
		if d.cause != "" && !slices.ContainsFunc(waits, func(w Wait) bool { return w.Target == name }) {
			waits = append(waits, Wait{Target: name, Cause: d.cause})
		}
	}
	slices.SortStableFunc(waits, func(a, b Wait) int { return cmp.Compare(a.Target, b.Target) })
	return waits
}

// limitHeldBack gives each target that is held back a share of its own, as large as the transmission queue's MAXDEPTH and
// MAXFSIZE. So a producer is stopped in the end, and those for other targets are not.
func (m *Manager) limitHeldBack(xmitq object.Definition, onward *message.Transmission) error {
	if m.heldBack.Empty() {
		return nil
	}
	held := m.heldBack.Find(targetOf(onward).key(xmitq.Name(), ""))
	var limit string
	switch maxBytes := int64(object.MaxFileSize.Of(xmitq)) << 20; {
	case held.Depth > 0 && held.Depth >= object.MaxDepth.Of(xmitq):
		limit = "MAXDEPTH"
	case maxBytes > 0 && held.Bytes >= maxBytes:
		limit = "MAXFSIZE"
	default:
		return nil
	}
	return reason.Errorf(reason.QueueFull, "%s holds %s until %s has room: get messages there, or raise the %s of %s",
		held.Queue, mqtext.Count(held.Depth, "message"), held.Target, limit, xmitq.Name())
}

// likeXmitQ makes a sender's waiting queue order and store its messages as their transmission queue does. It has no limit of its
// own, since it must take whatever the transmission queue has accepted.
func (m *Manager) likeXmitQ(key waiting.Key, def object.Definition) object.Definition {
	xmitq, _ := m.qm.Catalog.Definition(object.Queues, key.Source)
	def = object.DeliverySequence.With(def, object.DeliverySequence.Of(xmitq))
	def = object.NonPersistent.With(def, object.NonPersistent.Of(xmitq))
	if object.MaxFileSize.Of(xmitq) > 0 { // Only a queue with a MAXFSIZE counts its bytes.
		def = object.MaxFileSize.With(def, 267_386_880)
	}
	return object.MaxDepth.With(def, 999_999_999)
}
