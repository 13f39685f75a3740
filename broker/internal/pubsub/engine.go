// Package pubsub is the publish/subscribe engine: the topic tree, subscriptions and retained publications.
// A publication becomes copies on queues, in the publisher's unit of work, so queues give it their guarantees.
package pubsub

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// Engine is one queue manager's. It is safe for concurrent use.
type Engine struct {
	qm     *qmgr.Manager
	logger hclog.Logger
	topics topics
	remote atomic.Pointer[Remote]

	terms       table.Table[Terms]
	kept        table.Table[storedRetained]
	publishers  publishers
	waiting     *waiting.Set
	withdrawals waiting.Withdrawals // Set before any copy leaves a waiting queue.

	// changing orders changes to subscriptions. It alone is held across a commit.
	changing sync.Mutex
	closed   bool

	// The journal's goroutine takes mu, so nothing waits for a commit while it holds it.
	mu       sync.RWMutex
	byName   map[string]*Subscription
	byQueue  map[string]*Subscription // The managed ones.
	index    topic.Tree[*Subscription]
	serial   uint64 // Of the latest subscription.
	retained retainedSet

	published, delivered, missed atomic.Uint64
}

// Remote is the other queue managers.
type Remote interface {
	// Forward adds the copies for those that want the publication.
	Forward(ctx context.Context, spread *qmgr.Spread, p *Publication) (afterCommit func(), err error)
	// Retract tells them that a topic's retained publication is deleted.
	Retract(ctx context.Context, unit *qmgr.Unit, topic string) error
	// Changed notes that Interests, or a definition, may differ. It must not block.
	Changed()
}

// Open recovers the subscriptions and retained publications, and connects the queue manager's routing to the engine.
func Open(qm *qmgr.Manager, logger hclog.Logger) (*Engine, error) {
	e := &Engine{
		qm: qm, logger: logger, byName: make(map[string]*Subscription), byQueue: make(map[string]*Subscription),
		terms: table.Open[Terms](qm.Tables(), table.Subscriptions),
		kept:  table.Open[storedRetained](qm.Tables(), table.RetainedPublications),
	}
	e.topics.load(qm)
	var err error
	e.waiting, err = waiting.Open(waiting.Config{QMgr: qm, Logger: logger, Name: "subscriptions", Table: table.WaitingOfSubscriptions, Deliverer: e.deliverWaiting})
	if err := errors.Join(err, e.loadRetained(), e.publishers.load(qm), e.loadSubscriptions()); err != nil {
		return nil, err
	}
	qm.Guard(e.topics.guard)
	qm.Watch(e.definitionChanged)
	qm.UsePublisher(e)
	return e, nil
}

// UseRemote connects the engine to other queue managers.
func (e *Engine) UseRemote(remote Remote) { e.remote.Store(&remote) }

func (e *Engine) changed() {
	if remote := e.remote.Load(); remote != nil {
		(*remote).Changed()
	}
}

// Close stops the expiry of subscriptions.
func (e *Engine) Close() {
	e.changing.Lock()
	defer e.changing.Unlock()
	e.closed = true
	for _, s := range e.Subscriptions() {
		s.stopExpiry()
	}
}

// Totals are counts since the start, and of what there is now.
type Totals struct {
	Published, Delivered    uint64
	Missed                  uint64 // Copies that a subscriber could not take, and that became no dead letter.
	Subscriptions, Retained int
}

// Totals counts publications when they are put, committed or not.
func (e *Engine) Totals() Totals {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return Totals{e.published.Load(), e.delivered.Load(), e.missed.Load(), len(e.byName), len(e.retained.byTopic) - e.retained.cleared}
}
