package qmgr

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// CreateDynamic makes a queue from a model. A * at the end of the pattern stands for a unique suffix, and
// no pattern for AMQ.*. With DEFTYPE(TEMPDYN) the queue lasts until DeleteTemporary or the next start.
func (m *Manager) CreateDynamic(model, pattern, owner string) (object.Definition, error) {
	def, found := m.Definition(object.Queues, model)
	if !found {
		return def, m.unknownObject(object.Queues, model)
	}
	if def.Type() != object.QModel {
		return def, reason.Errorf(reason.ObjectTypeError, "%s is no model queue: name a QMODEL", def)
	}
	return m.createFrom(def, cmp.Or(pattern, anyName), object.DefType.Of(def), owner)
}

// CreateTemporary makes a temporary queue after SYSTEM.DEFAULT.MODEL.QUEUE, whatever that says of its lifetime and sharing.
func (m *Manager) CreateTemporary(owner string) (name string, err error) {
	model := object.New(object.QModel, "")
	if def, found := m.Definition(object.Queues, model.Template()); found && def.Type() == object.QModel {
		model = def
	}
	return m.CreateShared(model, anyName, object.TemporaryDynamic, owner)
}

// CreateShared makes a queue from a model, for the queue manager's own use. The pattern is as for CreateDynamic.
func (m *Manager) CreateShared(model object.Definition, pattern string, lifetime object.DefinitionType, owner string) (name string, err error) {
	def, err := m.createFrom(object.DefShareOption.With(object.Share.With(model, true), object.InputShared), pattern, lifetime, owner)
	return def.Name(), err
}

const (
	anyName      = "AMQ.*"
	suffixLength = 16
)

func (m *Manager) createFrom(model object.Definition, name string, lifetime object.DefinitionType, owner string) (object.Definition, error) {
	if prefix, generic := strings.CutSuffix(name, "*"); generic {
		if len(prefix) > object.MaxNameLength-suffixLength {
			return model, reason.Errorf(reason.ObjectNameError, "at most %d characters may come before the * of %s", object.MaxNameLength-suffixLength, object.Quote(name))
		}
		name = prefix + rand.Text()[:suffixLength]
	}
	def := object.Owner.With(object.DefType.With(model.Converted(object.New(object.QLocal, name)), lifetime), owner)
	m.catalog.changing.Lock()
	defer m.catalog.changing.Unlock()
	if old, exists := m.Definition(object.Queues, name); exists {
		return def, reason.Errorf(reason.ObjectAlreadyExists, "%s exists already: end the name with * to get a new one", old)
	}
	return def, m.define(def)
}

func isTemporary(def object.Definition) bool {
	return def.Type() == object.QLocal && object.DefType.Of(def) == object.TemporaryDynamic
}

// DeleteTemporary removes a temporary queue with its messages, whoever has it open. Units of work that have
// used it can still commit.
func (m *Manager) DeleteTemporary(name string) { m.condemn(name, isTemporary) }

// DeleteManaged does the same to any local queue. A crash may bring that back.
func (m *Manager) DeleteManaged(name string) {
	m.condemn(name, func(def object.Definition) bool { return def.Type() == object.QLocal })
}

func (m *Manager) condemn(name string, deserves func(object.Definition) bool) {
	m.catalog.changing.Lock()
	defer m.catalog.changing.Unlock()
	old := m.catalog.find(object.Queues, name)
	if old == nil || !deserves(old.Definition) {
		return
	}
	m.catalog.uninstall(old.Definition)
	old.queue.ForceDelete(func() {
		m.catalog.changing.Lock()
		defer m.catalog.changing.Unlock()
		entry := journal.Entry{Unhurried: true}
		m.queues.Drop(&entry, old.queue)
		if m.catalog.find(object.Queues, name) == nil {
			m.catalog.table.Delete(&entry, keyOf(old.Definition).String())
		}
		_ = m.journal.Submit(&entry, nil) // If this is lost, the next start deletes the queue.
	})
}

func (m *Manager) deleteTemporaries() error {
	var entry journal.Entry
	for _, old := range m.catalog.objects {
		if isTemporary(old.Definition) {
			m.queues.Drop(&entry, old.queue)
			m.catalog.table.Delete(&entry, keyOf(old.Definition).String())
			m.catalog.uninstall(old.Definition)
		}
	}
	return m.commit(&entry)
}
