package catalog

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

const (
	anyName      = "AMQ.*"
	suffixLength = 16
)

// CreateDynamic makes a queue from a model queue. A * at the end of the pattern stands for a unique suffix, and an empty
// pattern means AMQ.*. With DEFTYPE(TEMPDYN) the queue lasts until DeleteTemporary or the next start.
func (c *Catalog) CreateDynamic(model, pattern, owner string) (object.Definition, error) {
	def, found := c.Definition(object.Queues, model)
	if !found {
		return def, c.unknownObject(object.Queues, model)
	}
	if def.Type() != object.QModel {
		return def, reason.Errorf(reason.ObjectTypeError, "%s is not a model queue: name a QMODEL", def)
	}
	return c.createFrom(def, cmp.Or(pattern, anyName), object.DefType.Of(def), owner)
}

// CreateTemporary makes a temporary, shared queue, with the other attributes of SYSTEM.DEFAULT.MODEL.QUEUE.
func (c *Catalog) CreateTemporary(owner string) (name string, err error) {
	model := object.New(object.QModel, "")
	if def, found := c.Definition(object.Queues, model.Template()); found && def.Type() == object.QModel {
		model = def
	}
	return c.CreateShared(model, anyName, object.TemporaryDynamic, owner)
}

// CreateTemporaryFrom is CreateTemporary with the attributes of the named model. A blank name means the default model.
func (c *Catalog) CreateTemporaryFrom(model, owner string) (name string, err error) {
	if model == "" || model == object.New(object.QModel, "").Template() {
		return c.CreateTemporary(owner)
	}
	def, _ := c.Definition(object.Queues, model)
	if def.Type() != object.QModel {
		return "", reason.Errorf(reason.UnknownObjectName, "the channel's TMPMODEL is %s, and %s has no such model queue: define it, or alter TMPMODEL", model, c.qmgr)
	}
	return c.CreateShared(def, anyName, object.TemporaryDynamic, owner)
}

// CreateShared makes a shared queue from a model, for the queue manager's own use. The pattern is as for CreateDynamic.
func (c *Catalog) CreateShared(model object.Definition, pattern string, lifetime object.DefinitionType, owner string) (name string, err error) {
	shared := object.DefShareOption.With(object.Share.With(model, true), object.InputShared)
	def, err := c.createFrom(shared, pattern, lifetime, owner)
	return def.Name(), err
}

func (c *Catalog) createFrom(model object.Definition, name string, lifetime object.DefinitionType, owner string) (object.Definition, error) {
	if prefix, generic := strings.CutSuffix(name, "*"); generic {
		if len(prefix) > object.MaxNameLength-suffixLength {
			return model, reason.Errorf(reason.ObjectNameError, "at most %d characters may come before the * of %s", object.MaxNameLength-suffixLength, object.Quote(name))
		}
		name = prefix + rand.Text()[:suffixLength]
	}
	def := model.Converted(object.New(object.QLocal, name))
	def = object.Owner.With(object.DefType.With(def, lifetime), owner)
	c.changing.Lock()
	defer c.changing.Unlock()
	if old, exists := c.Definition(object.Queues, name); exists {
		return def, reason.Errorf(reason.ObjectAlreadyExists, "%s exists already: end the name with * to get a new one", old)
	}
	return def, c.define(def, new(journal.Entry))
}

func isTemporary(def object.Definition) bool {
	return def.Type() == object.QLocal && object.DefType.Of(def) == object.TemporaryDynamic
}

// DeleteTemporary removes a temporary queue with its messages, whoever has it open. Units of work that have
// used it can still commit.
func (c *Catalog) DeleteTemporary(name string) { c.forceDelete(name, isTemporary) }

// DeleteManaged is like DeleteTemporary, for any local queue. A permanent one may come back after a crash.
func (c *Catalog) DeleteManaged(name string) {
	c.forceDelete(name, func(def object.Definition) bool { return def.Type() == object.QLocal })
}

// forceDelete frees the name at once, and removes the queue from the journal when nothing on it is uncommitted.
func (c *Catalog) forceDelete(name string, applies func(object.Definition) bool) {
	c.changing.Lock()
	defer c.changing.Unlock()
	old := c.Find(object.Queues, name)
	if old == nil || !applies(old.Definition) {
		return
	}
	c.uninstall(old.Definition)
	old.Queue.ForceDelete(func() {
		c.changing.Lock()
		defer c.changing.Unlock()
		entry := journal.Entry{Deferrable: true}
		c.queues.Drop(&entry, old.Queue)
		if c.Find(object.Queues, name) == nil {
			c.stageDeletion(&entry, old)
		}
		_ = c.journal.Submit(&entry, nil) // If this is lost, the next start deletes the queue.
	})
}

func (c *Catalog) deleteTemporaries() error {
	var entry journal.Entry
	for _, old := range c.objects {
		if isTemporary(old.Definition) {
			c.queues.Drop(&entry, old.Queue)
			c.stageDeletion(&entry, old)
			c.uninstall(old.Definition)
		}
	}
	return c.commit(&entry)
}
