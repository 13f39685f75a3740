package qmgr

import (
	"context"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Publisher is the publish/subscribe engine.
type Publisher interface {
	route.Topics
	// Publish adds a complete message's copies to the unit. After an error it has added none.
	Publish(ctx context.Context, unit *Unit, topic string, m *message.Message) error
	// RereadRetained follows the commit of a unit that was prepared before the start. It must not block.
	RereadRetained()
}

// UsePublisher lets addresses and aliases lead to topics. Until it is called, a put to one fails and can be tried again.
func (m *Manager) UsePublisher(publisher Publisher) {
	m.publisher.Store(&publisher)
	m.resolver.UseTopics(publisher)
}

func (u *Unit) publish(ctx context.Context, to *destination, m *message.Message) error {
	if u.inFanout {
		return errRepublished
	}
	published := *m
	published.Transmission, published.DeadLetter = nil, nil
	to.capExpiry(&published)
	return (*u.manager.publisher.Load()).Publish(ctx, u, to.Topic, &published)
}

var errRepublished = reason.Errorf(reason.OptionNotValidForType, "a publication cannot be published again by the way: name a queue, not an alias of a topic")

// Target is an address that gets many copies. It keeps its route, and stays bound to one channel, which keeps the
// copies in order. It is safe for concurrent use.
type Target struct {
	Address route.Address
	last    atomic.Pointer[cachedRoute]
}

type cachedRoute struct {
	destination
	generation uint64
}

func (t *Target) resolve(ctx context.Context, u *Unit, m *message.Message) (*destination, error) {
	generation, request := u.manager.catalog.generation.Load(), route.Request{Address: t.Address}
	if last := t.last.Load(); last != nil {
		if last.generation == generation && !last.Clustered && last.Onward == nil {
			return &last.destination, nil
		}
		request.Binding = last.Binding
	}
	to, err := u.resolveFor(ctx, request, m)
	if err != nil {
		return nil, err
	}
	cached := &cachedRoute{to, generation}
	t.last.Store(cached)
	return &cached.destination, nil
}

// copyCost is about what a unit keeps in memory for a copy that shares its content.
const copyCost = 192

// Spread adds the copies of one message to a unit.
type Spread struct {
	unit    *Unit
	content message.Content // Of the last copy.
	length  int
}

// Spread runs add, whose puts count as one message. If it fails, the unit stays as it was, but for its Entry.
func (u *Unit) Spread(add func(*Spread) error) error {
	if err := u.checkRoom(0); err != nil {
		return err
	}
	puts, size, limited := u.changes.Puts(), u.size, u.limited
	u.limited, u.inFanout = false, true
	err := add(&Spread{unit: u})
	u.limited, u.inFanout = limited, false
	if err == nil {
		u.extraCopies += u.changes.Puts() - puts - 1
		return nil
	}
	for u.changes.Puts() > puts {
		u.changes.UndoPut()
	}
	u.size = size
	return err
}

// Put adds one copy. Copies in a row that are alike are stored once. What is left to the queue is filled in.
func (s *Spread) Put(ctx context.Context, target *Target, m *message.Message) error {
	u := s.unit
	to, err := target.resolve(ctx, u, m)
	if err != nil {
		return err
	}
	if m.Priority == message.PriorityAsQueue || m.Persistence == message.PersistenceAsQueue {
		u.manager.complete(&m.Descriptor, to.Defaults)
	}
	shared := queue.SameContent(s.content, m.Content)
	if !shared {
		s.length = m.Content.Length()
	}
	size := u.size
	if err := u.deliverTo(ctx, to, m, s.length, transit{}); err != nil {
		s.content = nil
		return err
	}
	s.content = m.Content
	if shared {
		u.size = size + copyCost
	}
	return nil
}

// DeadLetter adds a copy that could not be put to the dead-letter queue.
func (s *Spread) DeadLetter(ctx context.Context, letter Letter) error {
	return s.unit.DeadLetter(ctx, letter)
}
