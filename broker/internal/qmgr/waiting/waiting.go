// Package waiting keeps messages that cannot reach their target yet, so that they hold back no others.
//
// Each target has a local queue of its own, which is made for its first message and deleted once it is empty. While
// that queue has any depth, later messages for the target must join it, which keeps them in order. The depth counts
// uncommitted puts and gets, and a message enters and leaves in the unit of work that moves it. So there is no other
// state to keep in step with restarts, expiry or an administrator's CLEAR.
//
// waiting.go makes and deletes the queues, and worker.go delivers from one.
package waiting

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

const (
	prefix = "SYSTEM.WAITING."
	// maxDepth and maxQueues bound the waiting messages. Beyond them, the source of the messages has to wait.
	maxDepth, maxQueues = 1_000_000, 1000
	// maxLoaded is how many queues may have messages in memory at once.
	maxLoaded = 4
)

func IsQueue(def object.Definition) bool {
	return strings.HasPrefix(def.Name(), prefix) && def.Type() == object.QLocal && object.DefType.Of(def) == object.PermanentDynamic
}

// Key identifies a stream of messages that keep their order among themselves. Each key has its own queue.
type Key struct {
	Target string `json:"target"` // It is worded for an administrator.
	// Source distinguishes messages for one target that have come by different routes.
	Source string `json:"source,omitempty"`
	// User is the user, if any, whose authority the messages need.
	User string `json:"user,omitempty"`
	// Unbound sets apart the messages that another queue instance may take, so that they do not wait behind those that must stay.
	Unbound bool `json:"unbound,omitempty"`
}

type mayWaitKey struct{}

// Allow returns a context for puts that have no application to refuse. In it, a publication does not fail because of one
// subscriber: that subscriber's copy waits.
func Allow(ctx context.Context) context.Context { return context.WithValue(ctx, mayWaitKey{}, true) }

func IsAllowed(ctx context.Context) bool { return ctx.Value(mayWaitKey{}) != nil }

// Deliver adds the first message of a waiting queue to the unit, or disposes of it. If it returns an error, it must leave the
// unit as it was, and the message stays first.
type Deliver func(ctx context.Context, unit *qmgr.Unit, m *message.Message, refused *Refusal) error

type Config struct {
	QMgr   *qmgr.Manager
	Logger hclog.Logger
	// Name distinguishes the set from the others. The names of its queues depend on it, so it must never change.
	Name string
	// Table records the target of each queue.
	Table table.Name
	// Adjust, unless nil, changes the definition of each new queue.
	Adjust func(Key, object.Definition) object.Definition
}

// Set is the waiting queues of one part of the queue manager. It is safe for concurrent use.
type Set struct {
	config    Config
	maxQueues int
	keys      table.Table[Key] // The key of each queue, by the queue's name.
	loadSlots chan struct{}    // A semaphore, with a slot for each worker that has messages in memory.

	// changing keeps a queue from being deleted between its creation and a put. It is held across commits.
	changing sync.Mutex
	start    func(*worker) // It is nil unless Serve is running.
	// current is replaced while changing is held, and never changed, so that a reader needs no lock.
	current atomic.Pointer[map[Key]*worker]
}

func (s *Set) workers() map[Key]*worker { return *s.current.Load() }

// Open finds the queues that were left at the last stop. Nothing leaves them before Serve.
func Open(config Config) (*Set, error) {
	s := &Set{
		config: config, maxQueues: maxQueues, keys: table.Open[Key](config.QMgr.Tables(), config.Table),
		loadSlots: make(chan struct{}, maxLoaded),
	}
	keys, err := s.keys.All()
	workers := make(map[Key]*worker)
	for name, key := range keys {
		workers[key] = newWorker(s, key, name)
	}
	s.current.Store(&workers)
	return s, err
}

// Serve delivers the waiting messages until ctx ends. It calls deliverer once for each queue, and one goroutine uses the result.
// If that is nil, the caller takes the messages itself, and Serve only deletes the queue once it is empty.
func (s *Set) Serve(ctx context.Context, deliverer func(Key) Deliver) {
	var running sync.WaitGroup
	s.changing.Lock()
	s.start = func(w *worker) { running.Go(func() { w.run(ctx, deliverer(w.key)) }) }
	for _, w := range s.workers() {
		s.start(w)
	}
	s.changing.Unlock()

	<-ctx.Done()
	s.changing.Lock()
	s.start = nil
	s.changing.Unlock()
	running.Wait()
}

// Empty is a quick way to know that Holds is false for every key.
func (s *Set) Empty() bool { return len(s.workers()) == 0 }

// Holds reports whether messages with this key are waiting. A new one must then be added too, or it would overtake them.
func (s *Set) Holds(key Key) bool {
	w := s.workers()[key]
	return w != nil && w.depth() > 0
}

// Find describes the key's queue. Its result is zero if there is none.
func (s *Set) Find(key Key) Status {
	if w := s.workers()[key]; w != nil {
		return w.status()
	}
	return Status{}
}

// Has reports whether a queue is one of the set's.
func (s *Set) Has(queue string) bool {
	for _, w := range s.workers() {
		if w.queue == queue {
			return true
		}
	}
	return false
}

// From describes the queues of one source that have messages, in order of target.
func (s *Set) From(source string) []Status {
	return s.list(func(w *worker) bool { return w.key.Source == source })
}

// ErrCannotWait is not the message's fault: its source has to keep the message, and try again.
var ErrCannotWait = errors.New("no waiting queue takes the message")

// Add makes the message wait once the unit has committed. Its errors wrap ErrCannotWait.
func (s *Set) Add(ctx context.Context, unit *qmgr.Unit, key Key, m *message.Message, onward message.Transmission) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	w, err := s.ensureQueue(key)
	if err == nil {
		err = unit.PutWaiting(ctx, w.queue, m, onward)
	}
	if err != nil {
		return fmt.Errorf("%w for %s: %w", ErrCannotWait, key.Target, err)
	}
	unit.AfterCommit(w.woken.Notify)
	return nil
}

// ensureQueue makes the key's queue if it is new, or if an administrator has deleted it. The caller holds s.changing.
func (s *Set) ensureQueue(key Key) (*worker, error) {
	w, known := s.workers()[key]
	if !known {
		if !s.config.QMgr.SupportsWaitingQueues() {
			return nil, errors.New("an instance of this queue manager may run an older release: upgrade and start them all")
		}
		if len(s.workers()) >= s.maxQueues {
			return nil, reason.Errorf(reason.QueueFull, "messages wait for %d targets already: see DISPLAY QLOCAL(%s*) CURDEPTH DESCR", s.maxQueues, prefix)
		}
		identity := fmt.Appendf(nil, "%q %q %q %q", s.config.Name, key.Target, key.Source, key.User)
		if key.Unbound {
			identity = append(identity, " unbound"...)
		}
		digest := sha256.Sum256(identity)
		w = newWorker(s, key, prefix+base32.StdEncoding.EncodeToString(digest[:15]))
	}
	_, defined := s.config.QMgr.Catalog.Definition(object.Queues, w.queue)
	if !known || !defined {
		var entry journal.Entry
		s.keys.Set(&entry, w.queue, key)
		def := definitionOf(w.queue, key)
		if s.config.Adjust != nil {
			def = s.config.Adjust(key, def)
		}
		if err := s.config.QMgr.Catalog.DefineWith(def, &entry); err != nil {
			return nil, err
		}
	}
	if !known {
		workers := maps.Clone(s.workers())
		workers[key] = w
		s.current.Store(&workers)
		if s.start != nil {
			s.start(w)
		}
	}
	return w, nil
}

func definitionOf(name string, key Key) object.Definition {
	def := object.New(object.QLocal, name)
	if described, err := def.Set(object.Description.Keyword(), fmt.Sprintf("For %.60s", key.Target)); err == nil {
		def = described
	}
	def = object.DefType.With(def, object.PermanentDynamic)
	def = object.Usage.With(def, object.UsageXmitQ)
	// Messages leave the queue with the authority of their source, so nobody may put to it directly.
	def = object.Put.With(def, false)
	// The target may be a FIFO queue, so the messages must keep their order of arrival.
	def = object.DeliverySequence.With(def, object.SequenceFIFO)
	def = object.MaxDepth.With(def, maxDepth)
	return object.MaxMsgLength.With(def, object.LargestMessage)
}

// remove deletes a worker's queue, and reports false if that is not empty or is in use.
func (s *Set) remove(w *worker) bool {
	s.changing.Lock()
	defer s.changing.Unlock()
	var err error
	if _, defined := s.config.QMgr.Catalog.Definition(object.Queues, w.queue); defined {
		var entry journal.Entry
		s.keys.Delete(&entry, w.queue)
		err = s.config.QMgr.Catalog.DeleteWith(object.Queues, w.queue, &entry)
	} else {
		err = s.keys.Erase(w.queue)
	}
	if err != nil {
		return false
	}
	workers := maps.Clone(s.workers())
	delete(workers, w.key)
	s.current.Store(&workers)
	return true
}

type Status struct {
	Key
	Queue string
	Depth int
	Bytes int64  // What counts against its MAXFSIZE, if it has one.
	Taken int    // How many of its messages are being moved, or are in doubt.
	Left  uint64 // How many messages have been taken off it since the start.
	Cause error  // Why the first message was refused, if it was.
}

// Statuses lists the queues whose first message has been refused, in order of target.
func (s *Set) Statuses() []Status {
	return slices.DeleteFunc(s.list(func(*worker) bool { return true }), func(status Status) bool { return status.Cause == nil })
}

func (s *Set) list(wanted func(*worker) bool) (found []Status) {
	for _, w := range s.workers() {
		if !wanted(w) {
			continue
		}
		if status := w.status(); status.Depth > 0 {
			found = append(found, status)
		}
	}
	slices.SortFunc(found, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.Target, b.Target), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Queue, b.Queue))
	})
	return found
}

// WithdrawnGrace gives an administrator the time to define a deleted cluster receiver again.
const WithdrawnGrace = 5 * time.Minute

// Withdrawals explains why a cluster no longer has a name, so that a caller can decide whether messages for that name should
// wait. No method blocks.
type Withdrawals interface {
	// HostWithdrew reports that an unknown address may be that of a member that has withdrawn and was not removed, or
	// that this queue manager has just withdrawn itself.
	HostWithdrew(to route.Address) bool
	// LastHost returns the member, if any, that had the only queue instance of a queue that has left the cluster since a
	// message was put.
	LastHost(queue string, put time.Time) string
}
