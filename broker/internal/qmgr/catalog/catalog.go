// Package catalog keeps a queue manager's object definitions: stored in the journal, and decoded in memory.
//
// catalog.go has the look-ups. define.go defines, deletes and clears objects, and calls the guards and watchers. system.go makes the
// objects that the queue manager needs for itself, holding.go the holding queues, dynamic.go makes and deletes dynamic queues, and
// salvage.go repairs the definitions of a damaged data directory.
// shared.go has the instances of a cluster's shared definitions, and dates.go the times of each object's creation and last change.
package catalog

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Catalog is the definitions of one queue manager. It is safe for concurrent use.
type Catalog struct {
	qmgr    string
	journal *journal.Journal
	commit  func(*journal.Entry) error
	queues  *queue.Store
	table   table.Table[storedDefinition]
	cleared table.Table[time.Time]    // When each local queue was last cleared.
	follows func(cluster string) bool // See FollowShared.

	generation atomic.Uint64
	settings   atomic.Pointer[Settings]

	// changing orders the changes and their notifications. It is held across commits, which mu never is. The only put
	// that waits for it is one that has to create a system queue.
	changing sync.Mutex
	guards   []func(before, after object.Definition) error
	among    []func(before, after object.Definition) error // See GuardAmongOthers.
	watchers []func(before, after object.Definition)

	// Clears share this lock across their commits, so that EmptiedAt can wait for them.
	clearing sync.RWMutex

	mu      sync.RWMutex
	objects map[objectKey]*Object
	refused map[objectKey][]string // The RefusedValues of the few objects that have any.
}

type objectKey struct {
	namespace object.Namespace
	name      string
}

func keyOf(def object.Definition) objectKey { return objectKey{def.Type().Namespace(), def.Name()} }

func (k objectKey) String() string { return string(k.namespace) + "/" + k.name }

type storedDefinition struct {
	Definition object.Definition `json:"definition"`
	QueueID    queue.ID          `json:"queue,omitempty"`
	Sharing    Sharing           `json:"shared,omitzero"`
	Dates      Dates             `json:"dates,omitzero"`
}

func definitionsTable(tables *table.Store) table.Table[storedDefinition] {
	return table.Open[storedDefinition](tables, table.Definitions)
}

// Object is a definition and, for a local queue, the attributes that every put needs. It never changes.
type Object struct {
	storedDefinition
	Queue       *queue.Queue // Nil unless the object is a local queue.
	MaxLength   int
	FIFO        bool
	Priority    message.Priority
	StreamQueue string
	MustStream  bool
}

// Settings are the queue manager's own definition, with the limits that every put checks.
type Settings struct {
	definition     object.Definition
	MaxLength      int
	MaxUncommitted int
	MaxProperties  int // A negative value means no limit.
}

// Open loads the definitions of the named queue manager, makes its system objects, and deletes the temporary queues of
// its last run. The commit function stores an entry in j, and gives any failure a reason code.
func Open(qmgr string, j *journal.Journal, commit func(*journal.Entry) error, tables *table.Store, queues *queue.Store) (*Catalog, error) {
	c := &Catalog{qmgr: qmgr, journal: j, commit: commit, queues: queues, table: definitionsTable(tables), objects: make(map[objectKey]*Object), refused: make(map[objectKey][]string)}
	c.cleared = table.Open[time.Time](tables, table.Cleared)
	c.guards = append(c.guards, guardHolding)
	created := table.Open[bool](tables, table.SystemObjects)
	if err := c.createSystemObjects(created); err != nil {
		return nil, err
	}
	all, err := c.table.All()
	if err != nil {
		return nil, err
	}
	if err := c.liftClientLimits(created, all); err != nil {
		return nil, err
	}
	for _, stored := range all {
		c.install(stored)
	}
	return c, c.deleteTemporaries()
}

// Generation grows with every change. A route that was resolved in an earlier generation has to be resolved again.
func (c *Catalog) Generation() uint64 { return c.generation.Load() }

func (c *Catalog) Settings() *Settings { return c.settings.Load() }

func (c *Catalog) QMgrDefinition() object.Definition { return c.settings.Load().definition }

// Find returns nil if there is no such object.
func (c *Catalog) Find(ns object.Namespace, name string) *Object {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.objects[objectKey{ns, name}]
}

func (c *Catalog) Definition(ns object.Namespace, name string) (object.Definition, bool) {
	if obj := c.Find(ns, name); obj != nil {
		return obj.Definition, true
	}
	return object.Definition{}, false
}

// Definitions returns a namespace's objects in order of name.
func (c *Catalog) Definitions(ns object.Namespace) []object.Definition {
	var found []object.Definition
	c.mu.RLock()
	for key, obj := range c.objects {
		if key.namespace == ns {
			found = append(found, obj.Definition)
		}
	}
	c.mu.RUnlock()
	slices.SortFunc(found, func(a, b object.Definition) int { return cmp.Compare(a.Name(), b.Name()) })
	return found
}

// RefusedValues returns a warning for each stored value that a command would refuse.
func (c *Catalog) RefusedValues() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(c.refused))...)))
}

// LocalQueue returns an error with a reason code if the name is not that of a local queue.
func (c *Catalog) LocalQueue(name string) (*Object, error) {
	obj := c.Find(object.Queues, name)
	switch {
	case obj == nil:
		return nil, c.unknownObject(object.Queues, name)
	case obj.Queue == nil:
		return nil, reason.Errorf(reason.OptionNotValidForType, "%s holds no messages: name a local queue", obj.Definition)
	}
	return obj, nil
}

func (c *Catalog) unknownObject(ns object.Namespace, name string) error {
	return reason.Errorf(reason.UnknownObjectName, "queue manager %s has no %s %s: define it, and mind that names are case-sensitive",
		c.qmgr, ns, object.Quote(name))
}

// ReplyAddress returns the address by which other queue managers reach a reply-to queue that is named here.
// A remote queue definition acts as an alias for it.
func (c *Catalog) ReplyAddress(queue string) route.Address {
	if def, found := c.Definition(object.Queues, queue); found && def.Type() == object.QRemote && object.RemoteName.Of(def) != "" {
		return route.Address{Queue: object.RemoteName.Of(def), QMgr: object.RemoteQMgr.Of(def)}
	}
	return route.Address{Queue: queue, QMgr: c.qmgr}
}
