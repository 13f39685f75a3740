package qmgr

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// A put is routed without asking whether the local queue instance has room, which would cost each put a lock and still be a
// race. It is routed again if it finds that instance full.

// deliverElsewhere follows a put to first that was refused. It returns the same refusal unless first is the full local instance
// of a cluster queue, and another instance takes the message.
func (u *Unit) deliverElsewhere(ctx context.Context, first *destination, refusal error, request route.Request, m *message.Message, carried transit) (destination, error) {
	if !first.Clustered || first.Onward != nil || request.Binding != "" || !errors.Is(refusal, reason.QueueFull) {
		return destination{}, refusal
	}
	request.LocalFull = true
	to, err := u.resolve(ctx, request, m)
	if err != nil || !to.Backlog || u.deliverTo(ctx, &to, m, m.Content.Length(), carried) != nil {
		return destination{}, refusal
	}
	return to, nil
}

// isFull reports whether the name is that of a full local queue, or of an alias of one.
func (m *Manager) isFull(name string) bool {
	status, _ := m.QueueStatus(m.BaseName(name))
	return status.FullAt != ""
}

// CheckRoom returns the error that a put would get at present, whatever its message. lastGet is when a message last left the
// local queue that the request leads to.
func (m *Manager) CheckRoom(ctx context.Context, request route.Request) (lastGet time.Time, err error) {
	request.Explain = new(route.Explanation) // Only such a dry run applies PUT(DISABLED).
	to, err := m.Resolve(ctx, request)
	local := m.Catalog.Find(object.Queues, to.Queue)
	if err != nil || local == nil || local.Queue == nil {
		return time.Time{}, err
	}
	status := local.Queue.Status()
	if status.FullAt != "" {
		return status.LastGet, reason.Errorf(reason.QueueFull, "queue %s is full: get messages, or raise %s", to.Queue, status.FullAt)
	}
	return status.LastGet, m.checkTransmission(&destination{to, local})
}

// HasAbsentInstance reports whether a member that cannot be reached at present may have room for the message.
func (m *Manager) HasAbsentInstance(ctx context.Context, queue string, msg *message.Message) bool {
	return m.resolver.HasAbsentInstance(ctx, queue, msg.Content.Length())
}

// TransmissionLimit may refuse a put to a transmission queue because of where the message is going. It must not block.
type TransmissionLimit func(xmitq object.Definition, onward *message.Transmission) error

// UseTransmissionLimit is a setter because the channels, which know what waits for each target, are built on the queue manager.
func (m *Manager) UseTransmissionLimit(limit TransmissionLimit) { m.transmissionLimit.Store(&limit) }

func (m *Manager) checkTransmission(to *destination) error {
	if limit := m.transmissionLimit.Load(); limit != nil && to.Onward != nil {
		return (*limit)(to.local.Definition, to.Onward)
	}
	return nil
}
