package qmgr

import (
	"cmp"
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/wake"
)

// Delivery is a message that is held: it keeps its place, and nobody else sees it. Its owner ends the hold exactly once, by
// Release or by Unit.Consume.
type Delivery = queue.Taken

// InputOptions say how a queue is opened for gets. NOSHARE and DEFSOPT(EXCL) make every open exclusive.
type InputOptions = queue.ConsumerOptions

type TakeOptions struct {
	queue.Want
	// Unseen promises that no application sees the messages before their removal is committed. Otherwise Take first marks them
	// on disk, so that a message that comes again shows as redelivered, even after a crash.
	Unseen bool
	// WholeGroup takes the first complete group, in sequence order, in place of Max messages. A message that is in no group
	// counts as a group of one.
	WholeGroup bool
	// For is the unit of work, if any, that will consume the messages. Take may then return none before the wait is over.
	For *Unit
}

// Input is a consumer's handle. One goroutine uses it at a time.
type Input struct {
	manager  *Manager
	name     string // The name that was opened, which may be an alias.
	aliased  bool
	instance string // The name of the queue, if that was a cluster queue when it was opened.
	holding  bool   // The queue is a holding queue.
	queue    *queue.Queue
	consumer *queue.Consumer
	agent    *Agent // Nil unless OpenInputFor opened it.

	selector     queue.Selector
	selectorText string
	refused      func(message.ID) bool
}

// OpenInput opens a local queue, or an alias of one, for gets.
func (m *Manager) OpenInput(name string, options InputOptions) (*Input, error) {
	local, err := m.ReadableQueue(name)
	if err != nil {
		return nil, err
	}
	return m.OpenLocal(name, local, options)
}

// OpenLocal opens the local queue that name leads to, or has led to.
func (m *Manager) OpenLocal(name string, local *catalog.Object, options InputOptions) (*Input, error) {
	def := local.Definition
	options.Exclusive = options.Exclusive || !object.Share.Of(def) || object.DefShareOption.Of(def) == object.InputExclusive
	consumer, err := local.Queue.OpenConsumer(options)
	if err != nil {
		return nil, err
	}
	in := &Input{manager: m, name: name, aliased: def.Name() != name, queue: local.Queue, consumer: consumer, selector: options.Selector, selectorText: options.SelectorText}
	if def.Clustered() {
		in.instance = def.Name()
	}
	return in, nil
}

// Reselect replaces the handle's selector, between takes. The handle must not be on a holding queue.
func (in *Input) Reselect(s queue.Selection) {
	in.consumer.Reselect(s)
	in.selector, in.selectorText = s.Selector, s.Text
}

// Instance names the cluster queue whose local instance the handle reads. It is blank for any other queue.
func (in *Input) Instance() string { return in.instance }

// BaseName returns the TARGET of the named alias, or else the name itself.
func (m *Manager) BaseName(name string) string {
	if def, _ := m.Catalog.Definition(object.Queues, name); def.Type() == object.QAlias {
		return object.Target.Of(def)
	}
	return name
}

// ReadableQueue returns the named local queue, or the target of the named alias.
func (m *Manager) ReadableQueue(name string) (*catalog.Object, error) {
	c := m.Catalog
	alias := c.Find(object.Queues, name)
	if alias == nil || alias.Definition.Type() != object.QAlias {
		return c.LocalQueue(name)
	}
	target := object.Target.Of(alias.Definition)
	if object.TargetType.Of(alias.Definition) == string(object.Topic) {
		return nil, reason.Errorf(reason.OptionNotValidForType, "%s stands for a topic, which holds no messages: subscribe to it", alias.Definition)
	}
	if c.Find(object.Queues, target) == nil {
		return nil, reason.Errorf(reason.UnknownAliasBase, "the TARGET of %s, %s, is not a queue of %s: define it",
			alias.Definition, object.Quote(target), c.QMgrDefinition().Name())
	}
	return c.LocalQueue(target)
}

// CheckAlias applies an alias's GET attribute. The queue applies its own.
func (m *Manager) CheckAlias(name string) error {
	if def, found := m.Catalog.Definition(object.Queues, name); found && def.Type() == object.QAlias && !object.Get.Of(def) {
		return reason.Errorf(reason.GetInhibited, "gets from %s are disabled: ALTER it with GET(ENABLED)", def)
	}
	return nil
}

// Close gives up the handle. Deliveries that it took stay with their owner.
func (in *Input) Close() {
	in.consumer.Close()
	if in.agent != nil {
		in.manager.agents.Delete(in.agent)
	}
}

// Exclude keeps a held message from this handle after its release. Any goroutine may call it.
func (in *Input) Exclude(hold queue.Hold) { in.consumer.Exclude(hold) }

// NewScanner starts a scan of the handle's queue. The caller closes the scanner as well as the handle.
func (in *Input) NewScanner() *queue.Scanner { return in.queue.NewScanner() }

// Take returns the first messages that match, or none if the wait runs out.
func (in *Input) Take(ctx context.Context, options TakeOptions) ([]Delivery, error) {
	if in.aliased {
		if err := in.manager.CheckAlias(in.name); err != nil {
			return nil, err
		}
	}
	take := in.consumer.Take
	if options.WholeGroup {
		take = in.takeGroup
	} else if in.holding {
		take = in.takeDrawn
	}
	options.SuspectsAlone = !options.Unseen && !options.WholeGroup
	deliveries, err := take(ctx, options.Want)
	if len(deliveries) == 0 {
		return deliveries, err
	}
	if options.SuspectsAlone && options.For != nil {
		if delay := options.For.suspectDelay(in.queue, deliveries[0].Hold); delay > 0 {
			Release(deliveries)
			wake.Sleep(ctx, min(options.Wait, delay))
			return nil, nil
		}
	}
	if err := in.markForDelivery(deliveries, options.Unseen); err != nil {
		Release(deliveries)
		return nil, err
	}
	if !options.Unseen {
		for i := range deliveries {
			deliveries[i].Hold = deliveries[i].HandedOut(options.WholeGroup)
		}
	}
	return deliveries, nil
}

// markForDelivery marks the messages on disk, unless they stay unseen, and makes sure that no other instance has taken over.
func (in *Input) markForDelivery(deliveries []Delivery, unseen bool) error {
	m := in.manager
	var entry journal.Entry
	if !unseen {
		m.queues.MarkForDelivery(&entry, HoldsOf(deliveries))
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
func Release(deliveries []Delivery) { queue.ReleaseAll(HoldsOf(deliveries)) }

// ReleaseUnseen is like Release, for deliveries that never reached an application. They will not show as redelivered.
func ReleaseUnseen(deliveries []Delivery) {
	holds := HoldsOf(deliveries)
	for i := range holds {
		holds[i] = holds[i].Unseen()
	}
	queue.ReleaseAll(holds)
}

func HoldsOf(deliveries []Delivery) []queue.Hold {
	holds := make([]queue.Hold, len(deliveries))
	for i := range deliveries {
		holds[i] = deliveries[i].Hold
	}
	return holds
}

// SaveFailures returns when the backout counts so far are on disk. They are also saved in the background.
func (m *Manager) SaveFailures() { m.queues.SaveFailures() }

// OpenBrowser reads a local queue, or an alias of one, from after the given key.
func (m *Manager) OpenBrowser(name string, after queue.Key, match queue.Match, selector queue.Selector) (*queue.Browser, error) {
	local, err := m.ReadableQueue(name)
	if err := cmp.Or(err, m.CheckAlias(name)); err != nil {
		return nil, err
	}
	return local.Queue.NewBrowser(after, match, selector), nil
}

// Browse returns the first page that a new browser would. It does not wait.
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
	local, err := m.Catalog.LocalQueue(name)
	if err != nil {
		return queue.Hold{}, false
	}
	return local.Queue.Claim(key)
}
