package catalog

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Draft is a catalog with changes that are only tried: it refuses what the catalog would refuse, and stores nothing.
// One goroutine uses it.
type Draft struct {
	live    *Catalog
	changed map[objectKey]*Object // Nil stands for a deleted object.
	guards  []func(before, after object.Definition) error
}

// Draft takes the guards that stand in for those of GuardAmongOthers.
func (c *Catalog) Draft(guards ...func(before, after object.Definition) error) *Draft {
	c.changing.Lock()
	defer c.changing.Unlock()
	return &Draft{live: c, changed: make(map[objectKey]*Object), guards: slices.Concat(c.guards, guards)}
}

func (d *Draft) find(ns object.Namespace, name string) *Object {
	if obj, changed := d.changed[objectKey{ns, name}]; changed {
		return obj
	}
	return d.live.Find(ns, name)
}

func (d *Draft) Definition(ns object.Namespace, name string) (object.Definition, bool) {
	if obj := d.find(ns, name); obj != nil {
		return obj.Definition, true
	}
	return object.Definition{}, false
}

// Definitions returns a namespace's objects in order of name.
func (d *Draft) Definitions(ns object.Namespace) []object.Definition {
	found := slices.DeleteFunc(d.live.Definitions(ns), func(def object.Definition) bool {
		_, changed := d.changed[keyOf(def)]
		return changed
	})
	for key, obj := range d.changed {
		if key.namespace == ns && obj != nil {
			found = append(found, obj.Definition)
		}
	}
	slices.SortFunc(found, func(a, b object.Definition) int { return cmp.Compare(a.Name(), b.Name()) })
	return found
}

func (d *Draft) QMgrDefinition() object.Definition {
	def, _ := d.Definition(object.QMgrs, d.live.qmgr)
	return def
}

func (d *Draft) Define(def object.Definition) error {
	old := d.find(def.Type().Namespace(), def.Name())
	sharing, err := d.live.sharingAfter(old, def)
	if err != nil {
		return err
	}
	if _, err := d.live.checkReplace(old, def, d.guards); err != nil {
		return err
	}
	d.changed[keyOf(def)] = &Object{storedDefinition: storedDefinition{Definition: def, Sharing: sharing}, Queue: cmp.Or(old, new(Object)).Queue}
	return nil
}

// Delete takes the number of a queue's input handles that will have been closed by then.
func (d *Draft) Delete(def object.Definition, closedInputs int) error {
	old := d.find(def.Type().Namespace(), def.Name())
	if old == nil {
		return d.live.unknownObject(def.Type().Namespace(), def.Name())
	}
	if _, err := d.live.sharingAfter(old, object.Definition{}); err != nil {
		return err
	}
	if old.Queue != nil {
		if err := old.Queue.CheckDelete(closedInputs); err != nil {
			return err
		}
	}
	d.changed[keyOf(def)] = nil
	return nil
}
