package qmgr

import (
	"errors"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Watch has notify called after each change to a definition, before the change returns. The zero Definition stands
// for none. Notify must neither wait on the network nor change a definition.
func (m *Manager) Watch(notify func(before, after object.Definition)) {
	m.catalog.changing.Lock()
	defer m.catalog.changing.Unlock()
	m.catalog.watchers = append(m.catalog.watchers, notify)
}

// Guard lets check refuse a Define. Before is the zero Definition for a new object.
func (m *Manager) Guard(check func(before, after object.Definition) error) {
	m.catalog.changing.Lock()
	defer m.catalog.changing.Unlock()
	m.catalog.guards = append(m.catalog.guards, check)
}

// Define creates an object, or replaces its definition. A local queue keeps its messages.
func (m *Manager) Define(def object.Definition) error {
	m.catalog.changing.Lock()
	defer m.catalog.changing.Unlock()
	return m.define(def)
}

// DefineWith is Define that commits another part's changes with the definition.
func (m *Manager) DefineWith(def object.Definition, entry *journal.Entry) error {
	m.catalog.changing.Lock()
	defer m.catalog.changing.Unlock()
	return m.defineWith(def, entry)
}

// RenameWith is DefineWith that also deletes another object, which is no queue, in the same commit.
func (m *Manager) RenameWith(old, def object.Definition, entry *journal.Entry) error {
	m.catalog.changing.Lock()
	defer m.catalog.changing.Unlock()
	m.catalog.table.Delete(entry, keyOf(old).String())
	if err := m.defineWith(def, entry); err != nil {
		return err
	}
	m.catalog.uninstall(old)
	return nil
}

// Amend changes a definition with no other change in between. It does nothing if there is no such object.
func (m *Manager) Amend(ns object.Namespace, name string, change func(object.Definition) object.Definition) error {
	m.catalog.changing.Lock()
	defer m.catalog.changing.Unlock()
	if def, found := m.Definition(ns, name); found {
		return m.define(change(def))
	}
	return nil
}

func (m *Manager) define(def object.Definition) error { return m.defineWith(def, new(journal.Entry)) }

func (m *Manager) defineWith(def object.Definition, entry *journal.Entry) error {
	if err := def.Validate(); err != nil {
		return err
	}
	if def.Type() == object.QMgr && def.Name() != m.Name() {
		return reason.Errorf(reason.QMgrNameError, "this queue manager is %s, not %s", m.Name(), def.Name())
	}
	var before storedDefinition
	if old := m.catalog.find(def.Type().Namespace(), def.Name()); old != nil {
		before = old.storedDefinition
		if before.Definition.Type() != def.Type() {
			return reason.Errorf(reason.ObjectTypeError, "%s exists already: delete it before you define %s", before.Definition, def)
		}
	}
	for _, check := range m.catalog.guards {
		if err := check(before.Definition, def); err != nil {
			return err
		}
	}
	stored := m.stageDefinition(entry, storedDefinition{def, before.Queue})
	if err := m.commit(entry); err != nil {
		return err
	}
	m.install(stored)
	m.catalog.notify(before.Definition, def)
	return nil
}

func (c *catalog) notify(before, after object.Definition) {
	for _, notify := range c.watchers {
		notify(before, after)
	}
}

// Delete removes an object. A local queue must not be in use and, without purge, must be empty.
func (m *Manager) Delete(ns object.Namespace, name string, purge bool) error {
	return m.remove(ns, name, purge, new(journal.Entry))
}

// DeleteWith is Delete that commits another part's changes too.
func (m *Manager) DeleteWith(ns object.Namespace, name string, entry *journal.Entry) error {
	return m.remove(ns, name, false, entry)
}

func (m *Manager) remove(ns object.Namespace, name string, purge bool, entry *journal.Entry) error {
	m.catalog.changing.Lock()
	defer m.catalog.changing.Unlock()
	old := m.catalog.find(ns, name)
	if old == nil {
		return m.unknownObject(ns, name)
	}
	if ns == object.QMgrs {
		return reason.Errorf(reason.ObjectTypeError, "a queue manager is deleted by stopping it and removing its data directory")
	}
	if old.queue != nil {
		if err := old.queue.MarkDeleted(purge); err != nil {
			return err
		}
		m.queues.Drop(entry, old.queue)
	}
	m.catalog.table.Delete(entry, keyOf(old.Definition).String())
	if err := m.commit(entry); err != nil {
		return err
	}
	m.catalog.uninstall(old.Definition)
	return nil
}

func (c *catalog) uninstall(def object.Definition) {
	c.mu.Lock()
	delete(c.objects, keyOf(def))
	c.generation.Add(1)
	c.mu.Unlock()
	c.notify(def, object.Definition{})
}

// Clear removes every message of a local queue at once, and returns how many there were.
func (m *Manager) Clear(name string) (int, error) {
	local, err := m.localQueue(name)
	if err != nil {
		return 0, err
	}
	var entry journal.Entry
	count, err := local.queue.Clear(&entry, "CLEAR QLOCAL")
	if err != nil {
		return 0, err
	}
	if err := m.commit(&entry); err != nil {
		if !errors.Is(err, reason.OutcomePending) {
			local.queue.CancelClear()
		}
		return 0, err
	}
	return count, nil
}

// EnsureBacklog makes a cluster-sender channel's transmission queue, unless it exists.
// It has no limits of its own: the disk bounds it, and the destination's limits apply there.
func (m *Manager) EnsureBacklog(channel string) error {
	return m.ensureXmitQ(route.BacklogName(channel), backlogDescription)
}

const backlogDescription = "Messages on their way to one member of a cluster"

func (m *Manager) ensureXmitQ(name, description string) error {
	return m.ensureSystemQueue(name, description, func(def object.Definition) object.Definition { return object.Usage.With(def, object.UsageXmitQ) })
}

func (m *Manager) ensureSystemQueue(name, description string, adjust func(object.Definition) object.Definition) error {
	if m.catalog.find(object.Queues, name) != nil {
		return nil
	}
	m.catalog.changing.Lock()
	defer m.catalog.changing.Unlock()
	if m.catalog.find(object.Queues, name) != nil {
		return nil
	}
	def := adjust(object.New(object.QLocal, name))
	def = object.Description.With(def, description)
	def = object.DefType.With(def, object.PermanentDynamic)
	def = object.MaxDepth.With(def, 999_999_999)
	return m.define(object.MaxMsgLength.With(def, object.LargestMessage))
}
