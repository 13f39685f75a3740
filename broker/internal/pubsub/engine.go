// Package pubsub is the publish/subscribe engine of one queue manager. A publication becomes copies on queues, in the
// publisher's unit of work, so it has the guarantees of a put. An [Engine] is made of these parts:
//
//   - [TopicTree] (topic_tree.go) says which attributes apply to a topic, by the rules in topic_settings.go;
//   - [SubscriptionIndex] (subscription.go) finds subscriptions;
//   - [SubscriptionManager] checks requests for subscriptions (subscribe.go) and stores them (subscription_store.go);
//   - [Dispatcher] (publish.go) copies a publication to its subscribers;
//   - events.go does the same for the queue manager's own events;
//   - [Watches] (watch.go) show publications to people, without a queue;
//   - status.go, delivery.go and search.go describe topics and subscriptions;
//   - [RetainedStore] (retained.go) keeps retained publications;
//   - [WaitingCopies] (waiting.go) keeps the copies that a subscriber cannot take yet, and retries them;
//   - authority.go checks those who subscribe, and withheld.go keeps copies from a subscriber who has lost the right;
//   - [PublisherRegistry] and [RFHRegistration] (rfh_registrations.go) serve the queued interface, in package rfhcommands.
package pubsub

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/wake"
)

// Engine and its parts are safe for concurrent use.
type Engine struct {
	Tree          *TopicTree
	Index         *SubscriptionIndex
	Subscriptions *SubscriptionManager
	Retained      *RetainedStore
	Dispatcher    *Dispatcher
	Waiting       *WaitingCopies
	Publishers    *PublisherRegistry
	Watches       *Watches

	// Changes is notified when Interests, or a definition that concerns other queue managers, may have changed.
	Changes wake.Broadcast
	shared  *shared
}

// shared is what the parts that handle subscriptions and publications have in common.
type shared struct {
	qm     *qmgr.Manager
	logger hclog.Logger
	tree   *TopicTree
	index  *SubscriptionIndex
	remote atomic.Pointer[Remote]

	published, delivered, missed atomic.Uint64 // See Totals.
}

type Remote interface {
	// Forward adds a copy for each queue manager that wants the publication.
	Forward(ctx context.Context, fanout *qmgr.Fanout, p *Publication) (afterCommit func(), err error)
	// Retract has the others delete the topic's retained publication, unless its stamp is later than upTo.
	Retract(ctx context.Context, unit *qmgr.Unit, topic string, upTo int64) error
}

// Open recovers the subscriptions and retained publications, and connects the queue manager's routing to the engine.
func Open(qm *qmgr.Manager, logger hclog.Logger) (*Engine, error) {
	tree := loadTopicTree(qm)
	index := &SubscriptionIndex{qmgrName: qm.Name(), byName: make(map[string]*Subscription), byQueue: make(map[string]*Subscription)}
	queues, err := waiting.Open(waiting.Config{QMgr: qm, Logger: logger, Name: "subscriptions", Table: table.WaitingOfSubscriptions})
	common := &shared{qm: qm, logger: logger, tree: tree, index: index}
	e := &Engine{Tree: tree, Index: index, Waiting: &WaitingCopies{shared: common, Queues: queues}, shared: common}
	e.Publishers = &PublisherRegistry{table: table.Open[Publisher](qm.Tables(), table.Publishers)}
	e.Retained = &RetainedStore{shared: common, table: table.Open[storedRetained](qm.Tables(), table.RetainedPublications)}
	e.Subscriptions = &SubscriptionManager{
		shared: common, retained: e.Retained, waiting: queues, changes: &e.Changes, table: table.Open[Options](qm.Tables(), table.Subscriptions),
	}
	e.Watches = &Watches{tree: tree}
	e.Dispatcher = &Dispatcher{shared: common, retained: e.Retained, watches: e.Watches, waiting: queues, expire: e.Subscriptions.expire}
	var publishersErr error
	e.Publishers.byKey, publishersErr = e.Publishers.table.All()
	if err := errors.Join(err, publishersErr, e.Retained.load(), e.Subscriptions.load()); err != nil {
		return nil, err
	}
	qm.Catalog.GuardAmongOthers(tree.checkDefinition)
	qm.Catalog.Watch(func(before, after object.Definition) {
		if tree.update(before, after) || after.Type() == object.QMgr || after.Type() == object.CommInfo || before.Type() == object.CommInfo {
			e.Changes.Notify()
		}
	})
	qm.UsePublisher(struct {
		*TopicTree
		*Dispatcher
		*RetainedStore
	}{tree, e.Dispatcher, e.Retained})
	return e, nil
}

// UseRemote connects the engine to other queue managers. It is a setter because of a cycle: the engine forwards
// publications through remote, which hands the publications that it receives to the engine.
func (e *Engine) UseRemote(remote Remote) { e.shared.remote.Store(&remote) }

// UseAuthority is a setter because of a cycle too: the authority's checks read the topic tree. Call it before any work starts.
func (e *Engine) UseAuthority(authority *auth.Authority) { e.Tree.authority.Store(authority) }

// Close stops the expiry of subscriptions, and ends the watches.
func (e *Engine) Close() {
	e.Subscriptions.close()
	e.Watches.close()
}

// Interests returns the patterns for which other queue managers should send publications here.
func (e *Engine) Interests() map[topic.Pattern]bool {
	wanted := make(map[topic.Pattern]bool)
	for _, forced := range e.Tree.current().forced {
		wanted[forced] = true
	}
	for _, s := range e.Index.all() {
		if !s.hasLocalScope(e.Tree) {
			wanted[s.Pattern] = true
		}
	}
	return wanted
}
