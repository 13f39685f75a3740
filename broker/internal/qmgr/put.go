package qmgr

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Put adds an application's message to the unit, and fills in its id, time and defaults. The content must stay
// unchanged until the unit ends. A refused put leaves the unit as it was.
func (u *Unit) Put(ctx context.Context, out *Output, m *message.Message) error {
	if err := m.Check(); err != nil {
		return err
	}
	request := out.request // The handle is not bound by a put that is refused.
	to, err := out.next(ctx, u, m)
	if err != nil {
		return err
	}
	u.applicationPut = true
	length := m.Content.Length()
	if err := u.manager.checkLimits(m, length, to.local); err != nil {
		return err
	}
	u.manager.fillDefaults(&m.Descriptor, to.Defaults)
	if err = u.deliverTo(ctx, to, m, length, transit{}); err != nil {
		var other destination
		if other, err = u.deliverElsewhere(ctx, to, err, request, m, transit{}); err == nil {
			request.Binding = other.Binding
		}
		out.rebind(request.Binding)
	}
	return err
}

// checkLimits applies the queue manager's MAXPROPL and MAXMSGL. If the queue, which may be nil, is too small as well, the refusal
// is left to that.
func (m *Manager) checkLimits(msg *message.Message, length int, local *catalog.Object) error {
	settings := m.Catalog.Settings()
	if limit := settings.MaxProperties; limit >= 0 && msg.Content.PropertiesLength() > limit {
		return reason.Errorf(reason.PropertiesTooBig, "the message has %d bytes of properties, and queue manager %s takes at most %d: raise it with ALTER QMGR MAXPROPL",
			msg.Content.PropertiesLength(), m.Name(), limit)
	}
	if limit := settings.MaxLength; length > limit && (local == nil || length <= local.MaxLength) {
		return reason.Errorf(reason.MessageTooBigForQMgr,
			"the message has %d bytes, and queue manager %s takes at most %d: raise it with ALTER QMGR MAXMSGL", length, m.Name(), limit)
	}
	return nil
}

func checkLength(local *catalog.Object, length int) error {
	if length > local.MaxLength {
		return reason.Errorf(reason.MessageTooBigForQueue, "the message has %d bytes, and queue %s takes at most %d: raise its MAXMSGL",
			length, local.Definition.Name(), local.MaxLength)
	}
	return nil
}

// PutTo is like Put, on a handle that is opened for this one message.
func (u *Unit) PutTo(ctx context.Context, address route.Address, m *message.Message) error {
	if err := CheckAddress(address); err != nil {
		return err
	}
	return u.Put(ctx, &Output{manager: u.manager, request: route.Request{Address: address}}, m)
}

// Forward adds a message that is already on its way: from a channel, from a backlog, or to the dead-letter queue. Its
// descriptor stays as it is, and its count of hops carries over. So does its Addressing, if the request names a queue manager.
func (u *Unit) Forward(ctx context.Context, request route.Request, m *message.Message) error {
	if m.Drawn != nil {
		return u.forwardDrawn(ctx, request, m)
	}
	request.Forwarded = true
	to, err := u.resolve(ctx, request, m)
	if err != nil {
		return err
	}
	if to.Addressing == message.AddressingUnknown && m.Addressing == message.AddressingUnknown {
		to.Addressing = to.inferAddressing(m, request.FromCluster)
	}
	var carried transit
	if m.Transmission != nil {
		carried = transit{hops: m.Transmission.Hops, past: m.Transmission.History}
	}
	if err = u.deliverTo(ctx, &to, m, m.Content.Length(), carried); err != nil {
		_, err = u.deliverElsewhere(ctx, &to, err, request, m, carried)
	}
	return err
}

// inferAddressing judges a message that is forwarded to a named queue manager, and that does not say how it was addressed:
// the queue manager has made it, or an older Ferry has sent it.
func (d *destination) inferAddressing(m *message.Message, fromCluster bool) message.Addressing {
	switch {
	case m.Transmission == nil:
		return message.ToQMgr
	case m.Transmission.Unbound:
		return message.ToQueue
	case m.Moves > 0 || d.Onward != nil || d.local == nil:
		return message.AddressingUnknown
	case fromCluster && object.DefBind.Of(d.local.Definition) != object.BindNotFixed:
		return message.AddressingUnknown // The workload algorithm may have bound it to this member.
	}
	return message.ToQMgr
}

// PutWaiting adds a message, with its onward address, to a waiting queue. The message has not arrived anywhere, so there is no
// report and no STREAMQ copy, and PUT(DISABLED) does not apply.
func (u *Unit) PutWaiting(ctx context.Context, queue string, m *message.Message, onward message.Transmission) error {
	local, err := u.manager.Catalog.LocalQueue(queue)
	if err != nil {
		return err
	}
	to := destination{route.Route{Queue: queue, Onward: &onward}, local}
	return u.store(ctx, &to, m, m.Content.Length(), transit{hops: onward.Hops, past: onward.History})
}

// transit is what a message carries from one transmission queue to the next.
type transit struct {
	hops int
	past message.History
	// These say that a relocated message has had its COA report, and its STREAMQ copy.
	confirmed, streamed bool
}

// transitOf is for a message that is moved off its queue. It keeps its backout count and its redelivered flag.
func transitOf(m *message.Message) transit {
	return transit{past: message.History{Backouts: m.BackoutCount, Redelivered: m.Redelivered}}
}

// deliverTo stores a message, with the STREAMQ copy and the report that its arrival calls for. A message that was moved from
// another queue instance has had both already.
func (u *Unit) deliverTo(ctx context.Context, to *destination, m *message.Message, length int, carried transit) error {
	if err := u.checkRoom(len(m.Content)); err != nil {
		return err
	}
	if m.Relocated && to.Onward == nil {
		m, carried = endRelocation(to, m, carried)
	}
	if err := u.store(ctx, to, m, length, carried); err != nil || to.Onward != nil || m.Moves > 0 {
		return err
	}
	if to.local != nil && to.local.StreamQueue != "" && !carried.streamed {
		if err := u.putStreamCopy(ctx, to.local, m); err != nil && to.local.MustStream {
			u.changes.DropPuts(u.changes.Puts()-1, u.changes.Puts())
			u.size -= len(m.Content)
			return fmt.Errorf("queue %s must copy each message to its STREAMQ, %s: %w", to.Queue, to.local.StreamQueue, err)
		}
	}
	if m.DeadLetter == nil && !carried.confirmed {
		u.addReport(ctx, m, message.ReportArrival, message.FeedbackArrival)
	}
	return nil
}

// putStreamCopy adds the copy for a queue's STREAMQ. The copy asks for no reports, and is not copied again.
func (u *Unit) putStreamCopy(ctx context.Context, from *catalog.Object, m *message.Message) error {
	to, err := u.resolve(ctx, route.Request{Address: route.Address{Queue: from.StreamQueue}}, m)
	if err != nil {
		return err
	}
	if to.local == from {
		return reason.Errorf(reason.OptionsError, "it leads back to the same queue")
	}
	duplicate := *m
	duplicate.Report &^= message.ReportsWanted | message.ReportData
	return u.store(ctx, &to, &duplicate, duplicate.Content.Length(), transit{})
}

// store adds the put itself to the unit. length is m.Content.Length(), which most callers have already worked out.
func (u *Unit) store(ctx context.Context, to *destination, m *message.Message, length int, carried transit) error {
	if to.Topic != "" {
		return u.publish(ctx, to, m)
	}
	if err := checkLength(to.local, length); err != nil {
		return err
	}
	if err := cmp.Or(u.manager.checkTransmission(to), u.checkNoEventQueue(to.local.Definition.Name())); err != nil {
		return err
	}
	priority := min(max(m.Priority, 0), message.MaxPriority)
	if to.local.FIFO {
		priority = to.local.Priority
	}
	arrived, expires, addressing := m.Transmission, m.Expires, m.Addressing
	// A dead letter and a drawn message are away from their queue, and keep how they were addressed to that.
	if m.DeadLetter == nil && m.Drawn == nil {
		m.Addressing = cmp.Or(to.Addressing, m.Addressing)
	}
	to.capExpiry(m)
	m.Transmission = to.Onward
	if to.Onward != nil {
		to.Onward.Hops, to.Onward.History = carried.hops, carried.past
		carried.past = message.History{}
	}
	final := m.Transmission == nil && m.DeadLetter == nil
	err := u.changes.Put(to.local.Queue, m, priority, final, carried.past)
	m.Transmission, m.Expires, m.Addressing = arrived, expires, addressing
	if err == nil {
		u.size += len(m.Content)
	}
	return err
}

// capExpiry shortens the message's life to the route's limit.
func (d *destination) capExpiry(m *message.Message) {
	if d.Lifetime > 0 {
		if latest := time.Now().Add(d.Lifetime); m.Expires.IsZero() || m.Expires.After(latest) {
			m.Expires = latest
		}
	}
}

// FillDescriptor gives a message that the queue manager has made its id, time and type.
func (m *Manager) FillDescriptor(d *message.Descriptor) { m.fillDefaults(d, route.Defaults{}) }

// fillDefaults fills in what the application left to the queue manager.
func (m *Manager) fillDefaults(d *message.Descriptor, defaults route.Defaults) {
	if d.Type == 0 {
		d.Type = message.TypeDatagram
	}
	switch d.Priority {
	case message.PriorityAsQueue:
		d.Priority = defaults.Priority
	case message.PriorityAsQueueOrNormal:
		d.Priority = cmp.Or(defaults.Priority, message.NormalPriority)
	}
	if d.Persistence == message.PersistenceAsQueue {
		d.Persistence = message.NotPersistent
		if defaults.Persistent {
			d.Persistence = message.Persistent
		}
	}
	if d.MessageID.IsZero() {
		d.MessageID = m.ids.Next()
	}
	if d.PutTime.IsZero() {
		d.PutTime = time.UnixMilli(time.Now().UnixMilli())
	}
	if d.ReplyToQueue != "" && d.ReplyToQMgr == "" {
		reply := m.Catalog.ReplyAddress(d.ReplyToQueue)
		d.ReplyToQueue, d.ReplyToQMgr = reply.Queue, reply.QMgr
	}
}
