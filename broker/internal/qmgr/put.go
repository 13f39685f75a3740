package qmgr

import (
	"cmp"
	"context"
	"fmt"
	"time"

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
	to, err := out.next(ctx, u, m)
	if err != nil {
		return err
	}
	return u.putNew(ctx, to, m)
}

// PutTo is Put on a handle that is opened for this one message.
func (u *Unit) PutTo(ctx context.Context, address route.Address, m *message.Message) error {
	if err := CheckAddress(address); err != nil {
		return err
	}
	return u.Put(ctx, &Output{manager: u.manager, request: route.Request{Address: address}}, m)
}

func (u *Unit) putNew(ctx context.Context, to *destination, m *message.Message) error {
	u.applicationPut = true
	length, settings := m.Content.Length(), u.manager.catalog.settings.Load()
	if limit := settings.maxProperties; limit >= 0 && m.Content.PropertiesLength() > limit {
		return reason.Errorf(reason.PropertiesTooBig, "the message has %d bytes of properties, and queue manager %s takes at most %d: raise it with ALTER QMGR MAXPROPL",
			m.Content.PropertiesLength(), u.manager.Name(), limit)
	}
	if limit := settings.maxLength; length > limit && (to.local == nil || length <= to.local.maxLength) {
		return reason.Errorf(reason.MessageTooBigForQMgr,
			"the message has %d bytes, and queue manager %s takes at most %d: raise it with ALTER QMGR MAXMSGL", length, u.manager.Name(), limit)
	}
	u.manager.complete(&m.Descriptor, to.Defaults)
	return u.deliverTo(ctx, to, m, length, transit{})
}

// Forward adds a message that is already on its way: off a channel, out of a backlog, or to the dead-letter queue.
// Its descriptor stays as it is, and its count of hops carries over.
func (u *Unit) Forward(ctx context.Context, request route.Request, m *message.Message) error {
	to, err := u.resolveFor(ctx, request, m)
	if err != nil {
		return err
	}
	var carried transit
	if m.Transmission != nil {
		carried = transit{hops: m.Transmission.Hops, past: m.Transmission.Past}
	}
	return u.deliverTo(ctx, &to, m, m.Content.Length(), carried)
}

// transit is what a message carries from one transmission queue to the next.
type transit struct {
	hops int
	past message.Past
}

// deliverTo stores a message, with the copy and the report that its arrival calls for. One that an instance has
// handed over has had both.
func (u *Unit) deliverTo(ctx context.Context, to *destination, m *message.Message, length int, carried transit) error {
	if err := u.checkRoom(len(m.Content)); err != nil {
		return err
	}
	if err := u.storeMeasured(ctx, to, m, length, carried); err != nil || to.Onward != nil || m.Moves > 0 {
		return err
	}
	if to.local != nil && to.local.stream != "" {
		if err := u.putStreamCopy(ctx, to.local, m); err != nil && to.local.mustStream {
			u.changes.UndoPut()
			u.size -= len(m.Content)
			return fmt.Errorf("queue %s must copy each message to its STREAMQ, %s: %w", to.Queue, to.local.stream, err)
		}
	}
	if m.DeadLetter == nil {
		u.addReport(ctx, m, message.ReportArrival, message.FeedbackArrival)
	}
	return nil
}

// putStreamCopy adds a copy, which asks for no reports and is not copied again.
func (u *Unit) putStreamCopy(ctx context.Context, from *catalogEntry, m *message.Message) error {
	to, err := u.resolveFor(ctx, route.Request{Address: route.Address{Queue: from.stream}}, m)
	if err != nil {
		return err
	}
	if to.local == from {
		return reason.Errorf(reason.OptionsError, "it leads back to the same queue")
	}
	duplicate := *m
	duplicate.Report &^= message.ReportsWanted | message.ReportData
	return u.store(ctx, &to, &duplicate)
}

func (u *Unit) store(ctx context.Context, to *destination, m *message.Message) error {
	return u.storeMeasured(ctx, to, m, m.Content.Length(), transit{})
}

func (u *Unit) storeMeasured(ctx context.Context, to *destination, m *message.Message, length int, carried transit) error {
	if to.Topic != "" {
		return u.publish(ctx, to, m)
	}
	if length > to.local.maxLength {
		return reason.Errorf(reason.MessageTooBigForQueue, "the message has %d bytes, and queue %s takes at most %d: raise its MAXMSGL",
			length, to.Queue, to.local.maxLength)
	}
	priority := min(max(m.Priority, 0), message.MaxPriority)
	if to.local.fifo {
		priority = to.local.priority
	}
	arrived, expires := m.Transmission, m.Expires
	to.capExpiry(m)
	m.Transmission = to.Onward
	if to.Onward != nil {
		to.Onward.Hops, to.Onward.Past, carried.past = carried.hops, carried.past, message.Past{}
	}
	err := u.changes.Put(to.local.queue, m, priority, m.Transmission == nil && m.DeadLetter == nil, carried.past)
	m.Transmission, m.Expires = arrived, expires
	if err == nil {
		u.size += len(m.Content)
	}
	return err
}

func (d *destination) capExpiry(m *message.Message) {
	if d.Lifetime > 0 {
		if latest := time.Now().Add(d.Lifetime); m.Expires.IsZero() || m.Expires.After(latest) {
			m.Expires = latest
		}
	}
}

// Complete gives a message of the queue manager's own its id, time and type.
func (m *Manager) Complete(d *message.Descriptor) { m.complete(d, route.Defaults{}) }

// complete fills in what the application left to the queue manager.
func (m *Manager) complete(d *message.Descriptor, defaults route.Defaults) {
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
		reply := m.ReplyAddress(d.ReplyToQueue)
		d.ReplyToQueue, d.ReplyToQMgr = reply.Queue, reply.QMgr
	}
}

// ReplyAddress returns the address by which other queue managers reach a reply-to queue that is named here.
// A remote queue definition acts as an alias for it.
func (m *Manager) ReplyAddress(queue string) route.Address {
	if def, found := m.Definition(object.Queues, queue); found && def.Type() == object.QRemote && object.RemoteName.Of(def) != "" {
		return route.Address{Queue: object.RemoteName.Of(def), QMgr: object.RemoteQMgr.Of(def)}
	}
	return route.Address{Queue: queue, QMgr: m.Name()}
}
