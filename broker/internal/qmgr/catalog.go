package qmgr

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// catalog is the decoded copy of the definitions in the journal.
type catalog struct {
	table      table.Table[storedDefinition]
	generation atomic.Uint64 // Grows at every change, which makes handles resolve again.
	settings   atomic.Pointer[qmgrSettings]

	changing sync.Mutex // Orders changes and their notices. It alone is held across a commit; of puts, only one that makes a backlog waits for it.
	guards   []func(before, after object.Definition) error
	watchers []func(before, after object.Definition)

	mu      sync.RWMutex
	objects map[objectKey]*catalogEntry
}

type objectKey struct {
	namespace object.Namespace
	name      string
}

func keyOf(def object.Definition) objectKey { return objectKey{def.Type().Namespace(), def.Name()} }

func (k objectKey) String() string { return string(k.namespace) + "/" + k.name }

type storedDefinition struct {
	Definition object.Definition `json:"definition"`
	Queue      queue.ID          `json:"queue,omitempty"`
}

// catalogEntry is immutable. For a local queue it has what each put needs, ready to hand.
type catalogEntry struct {
	storedDefinition
	queue      *queue.Queue
	maxLength  int
	fifo       bool
	priority   message.Priority
	stream     string
	mustStream bool
}

type qmgrSettings struct {
	definition     object.Definition
	maxLength      int
	maxUncommitted int
	maxProperties  int // Negative is no limit.
}

// loadCatalog also makes the system objects that this data directory has never had, so one that is deleted stays so.
func (m *Manager) loadCatalog() error {
	m.catalog.table = table.Open[storedDefinition](m.tables, table.Definitions)
	m.catalog.objects = make(map[objectKey]*catalogEntry)
	if err := m.createSystemObjects(); err != nil {
		return err
	}
	all, err := m.catalog.table.All()
	for _, stored := range all {
		m.install(stored)
	}
	return err
}

func (m *Manager) createSystemObjects() error {
	created := table.Open[bool](m.tables, table.SystemObjects)
	var entry journal.Entry
	for _, def := range append(object.SystemObjects(), object.New(object.QMgr, m.Name())) {
		key := keyOf(def).String()
		_, before, err := created.Get(key)
		if err != nil {
			return err
		}
		if before {
			continue
		}
		created.Set(&entry, key, true)
		if _, exists, _ := m.catalog.table.Get(key); !exists {
			m.stageDefinition(&entry, storedDefinition{Definition: def})
		}
	}
	return m.commit(&entry)
}

func (m *Manager) stageDefinition(entry *journal.Entry, stored storedDefinition) storedDefinition {
	if stored.Definition.Type() == object.QLocal && stored.Queue == 0 {
		stored.Queue = m.queues.Create(entry)
	}
	m.catalog.table.Set(entry, keyOf(stored.Definition).String(), stored)
	return stored
}

func (m *Manager) install(stored storedDefinition) {
	def := stored.Definition
	entry := &catalogEntry{storedDefinition: stored}
	switch def.Type() {
	case object.QLocal:
		entry.queue = m.queues.Queue(stored.Queue)
		entry.queue.Configure(queue.Settings{
			Name: def.Name(), MaxDepth: object.MaxDepth.Of(def), GetInhibited: !object.Get.Of(def),
			BackoutLimit: object.BackoutThreshold.Of(def), Triggered: object.Trigger.Of(def),
			PersistAll: object.NonPersistent.Of(def) == "HIGH",
		})
		entry.stream, entry.mustStream = object.StreamQueue.Of(def), object.StreamQuality.Of(def) == "MUSTDUP"
		entry.maxLength = object.MaxMsgLength.Of(def)
		entry.fifo = object.DeliverySequence.Of(def) == object.SequenceFIFO
		entry.priority = message.Priority(object.DefPriority.Of(def))
	case object.QMgr:
		settings := &qmgrSettings{def, object.MaxMsgLength.Of(def), object.MaxUncommitted.Of(def), -1}
		if object.MaxProperties.IsNumber(def) {
			settings.maxProperties = object.MaxProperties.Of(def)
		}
		m.catalog.settings.Store(settings)
	}
	m.catalog.mu.Lock()
	defer m.catalog.mu.Unlock()
	m.catalog.objects[keyOf(def)] = entry
	m.catalog.generation.Add(1)
}

func (c *catalog) find(ns object.Namespace, name string) *catalogEntry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.objects[objectKey{ns, name}]
}

// Definition returns one object's definition.
func (m *Manager) Definition(ns object.Namespace, name string) (object.Definition, bool) {
	if entry := m.catalog.find(ns, name); entry != nil {
		return entry.Definition, true
	}
	return object.Definition{}, false
}

// QMgrDefinition returns the queue manager's own attributes.
func (m *Manager) QMgrDefinition() object.Definition { return m.catalog.settings.Load().definition }

// Definitions returns a namespace's objects in order of name.
func (m *Manager) Definitions(ns object.Namespace) []object.Definition {
	var found []object.Definition
	m.catalog.mu.RLock()
	for key, entry := range m.catalog.objects {
		if key.namespace == ns {
			found = append(found, entry.Definition)
		}
	}
	m.catalog.mu.RUnlock()
	slices.SortFunc(found, func(a, b object.Definition) int { return cmp.Compare(a.Name(), b.Name()) })
	return found
}

// QueueStatus is a local queue's state at one moment.
type QueueStatus = queue.Status

// QueueEvent is something that happened to a local queue.
type QueueEvent = queue.Event

// Observe has observer told of every event from now on. It is called under the queue's lock, so it may only take note.
func (m *Manager) Observe(observer func(QueueEvent)) { m.queues.Observe(observer) }

// QueueStatus reports on a local queue.
func (m *Manager) QueueStatus(name string) (QueueStatus, bool) {
	if entry := m.catalog.find(object.Queues, name); entry != nil && entry.queue != nil {
		return entry.queue.Status(), true
	}
	return QueueStatus{}, false
}

func (m *Manager) localQueue(name string) (*catalogEntry, error) {
	entry := m.catalog.find(object.Queues, name)
	switch {
	case entry == nil:
		return nil, m.unknownObject(object.Queues, name)
	case entry.queue == nil:
		return nil, reason.Errorf(reason.OptionNotValidForType, "%s holds no messages: name a local queue", entry.Definition)
	}
	return entry, nil
}

func (m *Manager) unknownObject(ns object.Namespace, name string) error {
	cause := fmt.Sprintf("queue manager %s has no %s %s", m.Name(), ns, object.Quote(name))
	return reason.Errorf(reason.UnknownObjectName, "%s: define it, and mind that names are case-sensitive", cause)
}
