package catalog

import (
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Watch has notify called after each change to a definition, before the change returns. The zero Definition means that the
// object did not or does not exist. Notify must neither wait on the network nor change a definition.
func (c *Catalog) Watch(notify func(before, after object.Definition)) {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.watchers = append(c.watchers, notify)
}

// Guard lets check refuse a Define. Before is the zero Definition for a new object.
func (c *Catalog) Guard(check func(before, after object.Definition) error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.guards = append(c.guards, check)
}

// GuardAmongOthers is Guard for a check that reads other definitions. A Draft does not call it, since its own may differ.
func (c *Catalog) GuardAmongOthers(check func(before, after object.Definition) error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.among = append(c.among, check)
}

// Define creates an object, or replaces its definition. A local queue keeps its messages.
func (c *Catalog) Define(def object.Definition) error { return c.DefineWith(def, new(journal.Entry)) }

// DefineWith is like Define, and commits the caller's entry together with the definition.
func (c *Catalog) DefineWith(def object.Definition, entry *journal.Entry) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	sharing, err := c.sharingAfter(c.Find(def.Type().Namespace(), def.Name()), def)
	if err != nil {
		return err
	}
	return c.defineAs(def, sharing, entry)
}

// RenameWith is like DefineWith, and deletes old, which must not be a queue, in the same commit.
func (c *Catalog) RenameWith(old, def object.Definition, entry *journal.Entry) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.table.Delete(entry, keyOf(old).String())
	if err := c.define(def, entry); err != nil {
		return err
	}
	c.uninstall(old)
	return nil
}

// Alter changes a definition, with no other change in between. It does nothing if there is no such object.
func (c *Catalog) Alter(ns object.Namespace, name string, change func(object.Definition) object.Definition) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if def, found := c.Definition(ns, name); found {
		return c.define(change(def), new(journal.Entry))
	}
	return nil
}

// define is called with c.changing held.
func (c *Catalog) define(def object.Definition, entry *journal.Entry) error {
	return c.defineAs(def, c.SharingOf(def), entry)
}

func (c *Catalog) defineAs(def object.Definition, sharing Sharing, entry *journal.Entry) error {
	before, err := c.checkDefine(def)
	if err != nil {
		return err
	}
	stored := c.stageDefinition(entry, storedDefinition{Definition: def, QueueID: before.QueueID, Sharing: sharing})
	if err := c.commit(entry); err != nil {
		return err
	}
	c.install(stored)
	c.notify(before.Definition, def)
	return nil
}

// checkDefine returns what def would replace, which is zero for a new object.
func (c *Catalog) checkDefine(def object.Definition) (storedDefinition, error) {
	return c.checkReplace(c.Find(def.Type().Namespace(), def.Name()), def, slices.Concat(c.guards, c.among))
}

func (c *Catalog) checkReplace(old *Object, def object.Definition, guards []func(before, after object.Definition) error) (before storedDefinition, _ error) {
	if err := def.Validate(); err != nil {
		return before, err
	}
	if def.Type() == object.QMgr && def.Name() != c.qmgr {
		return before, reason.Errorf(reason.QMgrNameError, "this queue manager is %s, not %s", c.qmgr, def.Name())
	}
	if old != nil {
		before = old.storedDefinition
		if before.Definition.Type() != def.Type() {
			return before, reason.Errorf(reason.ObjectTypeError, "%s exists already: delete it before you define %s", before.Definition, def)
		}
	}
	for _, check := range guards {
		if err := check(before.Definition, def); err != nil {
			return before, err
		}
	}
	return before, nil
}

// stageDefinition adds a definition to entry and, if it is a new local queue, the creation of that queue.
func (c *Catalog) stageDefinition(entry *journal.Entry, stored storedDefinition) storedDefinition {
	if stored.Definition.Type() == object.QLocal && stored.QueueID == 0 {
		stored.QueueID = c.queues.Create(entry)
	}
	stored.Dates = c.datesAfter(stored.Definition)
	c.table.Set(entry, keyOf(stored.Definition).String(), stored)
	return stored
}

// stageDeletion adds the deletion of an object's records to entry.
func (c *Catalog) stageDeletion(entry *journal.Entry, old *Object) {
	c.table.Delete(entry, keyOf(old.Definition).String())
	if _, found, _ := c.cleared.Get(old.Definition.Name()); found && old.Queue != nil {
		c.cleared.Delete(entry, old.Definition.Name())
	}
}

// install makes a committed definition visible.
func (c *Catalog) install(stored storedDefinition) {
	def := stored.Definition
	obj := &Object{storedDefinition: stored}
	switch def.Type() {
	case object.QLocal:
		obj.Queue = c.queues.Queue(stored.QueueID)
		obj.Queue.Configure(queue.Settings{
			Name: def.Name(), MaxDepth: object.MaxDepth.Of(def), MaxBytes: int64(object.MaxFileSize.Of(def)) << 20, GetInhibited: !object.Get.Of(def),
			BackoutLimit: object.BackoutThreshold.Of(def), Triggered: object.Trigger.Of(def),
			PersistAll: object.NonPersistent.Of(def) == "HIGH", Depths: depthLimitsOf(def),
		})
		obj.StreamQueue, obj.MustStream = object.StreamQueue.Of(def), object.StreamQuality.Of(def) == "MUSTDUP"
		obj.MaxLength = object.MaxMsgLength.Of(def)
		obj.FIFO = object.DeliverySequence.Of(def) == object.SequenceFIFO
		obj.Priority = message.Priority(object.DefPriority.Of(def))
	case object.QMgr:
		settings := &Settings{def, object.MaxMsgLength.Of(def), object.MaxUncommitted.Of(def), -1}
		if object.MaxProperties.IsNumber(def) {
			settings.MaxProperties = object.MaxProperties.Of(def)
		}
		c.settings.Store(settings)
	}
	refused := def.RefusedValues()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.objects[keyOf(def)] = obj
	delete(c.refused, keyOf(def))
	if refused != nil {
		c.refused[keyOf(def)] = refused
	}
	c.generation.Add(1)
}

func (c *Catalog) notify(before, after object.Definition) {
	for _, notify := range c.watchers {
		notify(before, after)
	}
}

// Delete removes an object. A local queue must not be in use and, without purge, must be empty.
func (c *Catalog) Delete(ns object.Namespace, name string, purge bool) error {
	return c.remove(ns, name, purge, new(journal.Entry))
}

// DeleteWith is like Delete without purge, and commits the caller's entry together with the deletion.
func (c *Catalog) DeleteWith(ns object.Namespace, name string, entry *journal.Entry) error {
	return c.remove(ns, name, false, entry)
}

func (c *Catalog) remove(ns object.Namespace, name string, purge bool, entry *journal.Entry) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	old := c.Find(ns, name)
	if old == nil {
		return c.unknownObject(ns, name)
	}
	if ns == object.QMgrs {
		return reason.Errorf(reason.ObjectTypeError, "a queue manager is deleted by stopping it and removing its data directory")
	}
	if _, err := c.sharingAfter(old, object.Definition{}); err != nil {
		return err
	}
	if old.Queue != nil {
		if err := old.Queue.MarkDeleted(purge); err != nil {
			return err
		}
		c.queues.Drop(entry, old.Queue)
	}
	c.stageDeletion(entry, old)
	if err := c.commit(entry); err != nil {
		return err
	}
	c.uninstall(old.Definition)
	return nil
}

func (c *Catalog) uninstall(def object.Definition) {
	c.mu.Lock()
	delete(c.objects, keyOf(def))
	delete(c.refused, keyOf(def))
	c.generation.Add(1)
	c.mu.Unlock()
	c.notify(def, object.Definition{})
}

// Clear removes every message of a local queue at once, and returns how many there were.
func (c *Catalog) Clear(name string) (int, error) { return c.ClearFor(name, "", "") }

// ClearFor is Clear at a user's request, whom the history of the messages names.
func (c *Catalog) ClearFor(name, user, address string) (int, error) {
	c.clearing.RLock()
	defer c.clearing.RUnlock()
	local, err := c.LocalQueue(name)
	if err != nil {
		return 0, err
	}
	var entry journal.Entry
	count, err := local.Queue.Clear(&entry, queue.Actor{Part: "CLEAR QLOCAL", User: user, Address: address})
	if err != nil {
		return 0, err
	}
	c.cleared.Set(&entry, local.Definition.Name(), time.Now().UTC())
	if err := c.commit(&entry); err != nil {
		if !errors.Is(err, reason.OutcomePending) {
			local.Queue.CancelClear()
		}
		return 0, err
	}
	return count, nil
}
