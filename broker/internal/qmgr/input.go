package qmgr

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Delivery is a message that is taken: it keeps its place, and nobody else sees it. Its owner ends that exactly
// once, by its Release or by Unit.Consume.
type Delivery = queue.Taken

// InputOptions say how a queue is opened for gets. NOSHARE and DEFSOPT(EXCL) make every open exclusive.
type InputOptions = queue.ConsumerOptions

// TakeOptions say which messages to take.
type TakeOptions struct {
	queue.Want
	// Unseen promises that no application sees the messages before their removal is committed. Otherwise Take
	// first marks them on disk, so that one that comes again is redelivered, even after a crash.
	Unseen bool
	// WholeGroup takes, in place of Max messages, the first group that is all there, in sequence order.
	// A message that is in no group counts as one.
	WholeGroup bool
	// For is the unit of work, if any, that will consume the messages. Take may then find nothing before the wait is over.
	For *Unit
}

// Input is a consumer's handle. One goroutine uses it at a time.
type Input struct {
	manager  *Manager
	name     string // As opened, which may be an alias.
	aliased  bool
	queue    *queue.Queue
	selector queue.Selector
	consumer *queue.Consumer
}

// OpenInput opens a local queue, or an alias of one, for gets.
func (m *Manager) OpenInput(name string, options InputOptions) (*Input, error) {
	local, err := m.readableQueue(name)
	if err != nil {
		return nil, err
	}
	def := local.Definition
	options.Exclusive = options.Exclusive || !object.Share.Of(def) || object.DefShareOption.Of(def) == object.InputExclusive
	consumer, err := local.queue.OpenConsumer(options)
	if err != nil {
		return nil, err
	}
	return &Input{manager: m, name: name, aliased: def.Name() != name, queue: local.queue, selector: options.Selector, consumer: consumer}, nil
}

func (m *Manager) readableQueue(name string) (*catalogEntry, error) {
	entry := m.catalog.find(object.Queues, name)
	if entry == nil || entry.Definition.Type() != object.QAlias {
		return m.localQueue(name)
	}
	target := object.Target.Of(entry.Definition)
	if object.TargetType.Of(entry.Definition) == string(object.Topic) {
		return nil, reason.Errorf(reason.OptionNotValidForType, "%s stands for a topic, which holds no messages: subscribe to it", entry.Definition)
	}
	if m.catalog.find(object.Queues, target) == nil {
		return nil, reason.Errorf(reason.UnknownAliasBase, "the TARGET of %s, %s, is no queue of %s: define it",
			entry.Definition, object.Quote(target), m.Name())
	}
	return m.localQueue(target)
}

// checkAlias applies an alias's GET attribute. The queue applies its own.
func (m *Manager) checkAlias(name string) error {
	if def, found := m.Definition(object.Queues, name); found && def.Type() == object.QAlias && !object.Get.Of(def) {
		return reason.Errorf(reason.GetInhibited, "gets from %s are disabled: ALTER it with GET(ENABLED)", def)
	}
	return nil
}

// Close gives up the handle. Deliveries that it took stay with their owner.
func (in *Input) Close() { in.consumer.Close() }

// Shun keeps a taken message from this handle once it is released. Any goroutine may call it.
func (in *Input) Shun(hold queue.Hold) { in.consumer.Exclude(hold) }

// Take returns the first messages that match, or none if the wait runs out.
func (in *Input) Take(ctx context.Context, options TakeOptions) ([]Delivery, error) {
	if in.aliased {
		if err := in.manager.checkAlias(in.name); err != nil {
			return nil, err
		}
	}
	take := in.consumer.Take
	if options.WholeGroup {
		take = in.takeGroup
	}
	options.SuspectsAlone = !options.Unseen && !options.WholeGroup
	deliveries, err := take(ctx, options.Want)
	if len(deliveries) == 0 {
		return deliveries, err
	}
	if options.SuspectsAlone && options.For != nil {
		if delay := options.For.suspectDelay(in.queue, deliveries[0].Hold); delay > 0 {
			Release(deliveries)
			ctx, cancel := context.WithTimeout(ctx, min(options.Wait, delay))
			defer cancel()
			<-ctx.Done()
			return nil, nil
		}
	}
	if err := in.manager.clearForDelivery(deliveries, options.Unseen); err != nil {
		Release(deliveries)
		return nil, err
	}
	for i := range deliveries {
		if d := &deliveries[i]; options.WholeGroup && !options.Unseen {
			d.Hold = d.HandedOut().InWholeGroup()
		} else if !options.Unseen {
			d.Hold = d.HandedOut()
		}
	}
	return deliveries, nil
}

// clearForDelivery marks the messages, and makes sure that no other instance has taken over.
func (m *Manager) clearForDelivery(deliveries []Delivery, unseen bool) error {
	var entry journal.Entry
	if !unseen {
		m.queues.MarkForDelivery(&entry, holdsOf(deliveries))
	}
	if entry.Empty() && m.journal.Leased() {
		return nil
	}
	if err := m.journal.Commit(&entry); err != nil {
		return journalRefusal(err)
	}
	return nil
}

// Release returns deliveries to their places, together. It counts no failure.
func Release(deliveries []Delivery) { queue.ReleaseAll(holdsOf(deliveries)) }

// ReleaseUnseen is Release for deliveries that never reached an application, and so will not be redelivered.
func ReleaseUnseen(deliveries []Delivery) {
	holds := holdsOf(deliveries)
	for i := range holds {
		holds[i] = holds[i].Unseen()
	}
	queue.ReleaseAll(holds)
}

// SaveFailures returns when the failures that have been counted so far are on disk. They get there soon without it.
func (m *Manager) SaveFailures() { m.queues.SaveFailures() }

func holdsOf(deliveries []Delivery) []queue.Hold {
	holds := make([]queue.Hold, len(deliveries))
	for i := range deliveries {
		holds[i] = deliveries[i].Hold
	}
	return holds
}

// OpenBrowser reads a local queue, or an alias of one, from after the given key.
func (m *Manager) OpenBrowser(name string, after queue.Key, match queue.Match, selector queue.Selector) (*queue.Browser, error) {
	local, err := m.readableQueue(name)
	if err != nil {
		return nil, err
	}
	if err := m.checkAlias(name); err != nil {
		return nil, err
	}
	return local.queue.NewBrowser(after, match, selector), nil
}

// Browse returns one page of what a browser would.
func (m *Manager) Browse(name string, after queue.Key, want queue.Want, selector queue.Selector) ([]queue.Browsed, error) {
	browser, err := m.OpenBrowser(name, after, want.Match, selector)
	if err != nil {
		return nil, err
	}
	want.Wait = 0
	return browser.Next(context.Background(), want)
}

// Claim holds one message of a local queue by its key, if it is there and nobody holds it.
func (m *Manager) Claim(name string, key queue.Key) (queue.Hold, bool) {
	local, err := m.localQueue(name)
	if err != nil {
		return queue.Hold{}, false
	}
	return local.queue.Claim(key)
}
