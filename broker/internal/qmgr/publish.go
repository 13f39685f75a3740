package qmgr

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Publisher is the publish/subscribe engine.
type Publisher interface {
	route.Topics
	// Publish adds the copies of a message, whose descriptor is complete, to the unit. After an error it has added none.
	Publish(ctx context.Context, unit *Unit, topic string, m *message.Message) error
	// RereadRetained is called after the commit of a unit that was prepared before the start. It must not block.
	RereadRetained()
	// IsEventQueue reports whether a queue is the managed queue of a subscription to events.
	IsEventQueue(name string) bool
}

// checkNoEventQueue keeps what is no event off the managed queue of a subscription to events, whose reader trusts all that is there.
// Authority is not enough for that, since a channel may have an administrator's.
func (u *Unit) checkNoEventQueue(name string) error {
	if u.inFanout || !strings.HasPrefix(name, managedPrefix) {
		return nil
	}
	if publisher := u.manager.publisher.Load(); publisher != nil && (*publisher).IsEventQueue(name) {
		return reason.Errorf(reason.NotAuthorized, "queue %s belongs to a subscription to events, and only the queue manager puts there: use another queue", name)
	}
	return nil
}

func (u *Unit) publish(ctx context.Context, to *destination, m *message.Message) error {
	if u.inFanout {
		return ErrRepublished
	}
	published := *m
	published.Transmission, published.DeadLetter, published.Drawn, published.Addressing = nil, nil, nil, message.AddressingUnknown
	to.capExpiry(&published)
	return (*u.manager.publisher.Load()).Publish(ctx, u, to.Topic, &published)
}

// ErrRepublished refuses a subscriber's copy whose queue is an alias of a topic.
var ErrRepublished = reason.Errorf(reason.OptionNotValidForType, "a copy of a publication cannot be published again: name a queue, not an alias of a topic")

// FanoutTarget is an address that gets copies of many publications. It caches its route, and stays bound to one channel, which
// keeps the copies in order. It is safe for concurrent use.
type FanoutTarget struct {
	Address route.Address
	last    atomic.Pointer[cachedRoute]
}

func (t *FanoutTarget) resolve(ctx context.Context, u *Unit, m *message.Message) (*destination, error) {
	generation, request := u.manager.Catalog.Generation(), route.Request{Address: t.Address}
	if last := t.last.Load(); last != nil {
		if last.generation == generation && !last.Clustered && last.Onward == nil {
			return &last.destination, nil
		}
		request.Binding = last.Binding
	}
	to, err := u.resolve(ctx, request, m)
	if err != nil {
		return nil, err
	}
	cached := &cachedRoute{to, generation}
	t.last.Store(cached)
	return &cached.destination, nil
}

// copyCost is about what a unit keeps in memory for a copy that shares its content.
const copyCost = 192

// Fanout adds the copies of one message to a unit.
type Fanout struct {
	unit    *Unit
	content message.Content // The content of the last copy, and its length.
	length  int
}

// Fanout calls add, whose puts count as one message. If add fails, they are undone, but changes to the unit's Entry stay.
func (u *Unit) Fanout(add func(*Fanout) error) error {
	if err := u.checkRoom(0); err != nil {
		return err
	}
	puts, size, enforce := u.changes.Puts(), u.size, u.enforceMaxUMsgs
	u.enforceMaxUMsgs, u.inFanout = false, true
	err := add(&Fanout{unit: u})
	u.enforceMaxUMsgs, u.inFanout = enforce, false
	if err == nil {
		u.extraCopies += u.changes.Puts() - puts - 1
		return nil
	}
	u.changes.DropPuts(puts, u.changes.Puts())
	u.size = size
	return err
}

// Put adds one copy, and fills in the queue's defaults. Consecutive copies that are identical are stored once.
func (f *Fanout) Put(ctx context.Context, target *FanoutTarget, m *message.Message) error {
	u := f.unit
	to, err := target.resolve(ctx, u, m)
	if err != nil {
		return err
	}
	if m.Priority == message.PriorityAsQueue || m.Persistence == message.PersistenceAsQueue {
		u.manager.fillDefaults(&m.Descriptor, to.Defaults)
	}
	shared := queue.SameContent(f.content, m.Content)
	if !shared {
		f.length = m.Content.Length()
	}
	size := u.size
	if err = u.deliverTo(ctx, to, m, f.length, transit{}); err != nil {
		_, err = u.deliverElsewhere(ctx, to, err, route.Request{Address: target.Address, Binding: to.Binding}, m, transit{})
	}
	if err != nil {
		f.content = nil
		return err
	}
	f.content = m.Content
	if shared {
		u.size = size + copyCost
	}
	return nil
}

func (f *Fanout) Unit() *Unit { return f.unit }
