package qmgr

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// Handover moves messages to the backlog of a member that has asked for them. As in a drain, each batch leaves its queue and
// enters the backlog in one unit of work, and the channel does the rest. One goroutine uses it at a time.
type Handover struct {
	manager    *Manager
	request    route.Request // Its Binding keeps the batches on one channel, and so in order.
	committing atomic.Int32
}

// NewHandover returns a handover to a queue of another member.
func NewHandover(qm *Manager, to route.Address) *Handover {
	return &Handover{manager: qm, request: route.Request{Address: to, Forwarded: true}}
}

// Backlog returns the name of the backlog that the next batch will enter.
func (h *Handover) Backlog(ctx context.Context) (string, error) {
	to, err := h.manager.Resolve(ctx, h.request)
	if err == nil && (!to.Backlog || to.Member != h.request.QMgr) {
		err = fmt.Errorf("on %s, a queue named %s diverts the messages for that member: rename it", h.manager.Name(), h.request.QMgr)
	}
	h.request.Binding = to.Binding
	return to.Queue, err
}

// Submit becomes the owner of the deliveries, and starts the commit that moves them. Unless it returns an error, it calls done
// once, perhaps on the journal's goroutine. drawn is nil if the member has a queue instance.
func (h *Handover) Submit(ctx context.Context, deliveries []Delivery, drawn *message.Drawn, done func(*HandedOver, error)) error {
	unit := h.manager.BeginFor("a move to a consumer on " + h.request.QMgr)
	for _, delivery := range deliveries {
		unit.Discard(delivery.Hold)
	}
	to, err := h.manager.destination(ctx, h.request)
	for i := 0; err == nil && i < len(deliveries); i++ {
		m := deliveries[i].Message
		// One move is enough to prevent a second COA report or STREAMQ copy. More would count towards the limit of drains.
		m.Moves, m.Drawn = max(m.Moves, 1), drawn
		err = unit.store(ctx, &to, m, lengthFor(to.local, m), transitOf(m))
	}
	if err != nil {
		unit.Backout()
		return err
	}
	unit.changes.Keys = make([]queue.Key, 0, len(deliveries))
	follows := h.committing.Add(1) > 1
	err = unit.Submit(follows, func(err error) {
		h.committing.Add(-1)
		done(&HandedOver{h.manager, to.local.Queue, unit.changes.Keys}, err)
	})
	if err != nil {
		h.committing.Add(-1)
	}
	return err
}

// lengthFor returns a length by which to check a message against a queue's MAXMSGL. It parses the content only if its size
// leaves a doubt.
func lengthFor(local *catalog.Object, m *message.Message) int {
	if len(m.Content) <= local.MaxLength {
		return len(m.Content)
	}
	return m.Content.Length()
}

// HandedOver is a batch that a Handover has put in a backlog.
type HandedOver struct {
	manager *Manager
	backlog *queue.Queue
	keys    []queue.Key
}

// Waiting reports whether some of the messages are still in the backlog, where they stay until their arrival is confirmed.
func (b *HandedOver) Waiting() bool {
	b.keys = b.backlog.Present(b.keys)
	return len(b.keys) > 0
}

// TakeBack returns to a local queue the messages that the channel has not begun to send. Those in doubt are held, and stay. So
// does any for which the queue has no room.
func (b *HandedOver) TakeBack(ctx context.Context, name string) error {
	local, err := b.manager.Catalog.LocalQueue(name)
	if err != nil {
		return err
	}
	unit, to := b.manager.BeginFor("the end of a demand from another member"), destination{route.Route{Queue: name}, local}
	for _, key := range b.keys {
		hold, free := b.backlog.Claim(key)
		if !free {
			continue
		}
		m, err := hold.Load()
		if err == nil {
			m.Drawn = nil
			err = unit.store(ctx, &to, m, m.Content.Length(), transit{past: m.Transmission.History})
		}
		if err != nil {
			hold.Release()
			break
		}
		unit.Discard(hold)
	}
	return unit.Commit()
}
