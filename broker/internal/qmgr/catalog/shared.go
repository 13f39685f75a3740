package catalog

import (
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Sharing marks an object as the instance of a cluster's shared definition. It is zero for a local definition, and is stored in
// one record with the definition, so that a crash cannot part the two.
type Sharing struct {
	Cluster string       `json:"cluster"`
	Stamp   string       `json:"stamp"` // It identifies the version of the shared definition that the instance has.
	State   SharingState `json:"state,omitempty"`
}

type SharingState string

const (
	Hosted  SharingState = ""
	Leaving SharingState = "leaving" // The shared definition no longer names this member as a host.
	Deleted SharingState = "deleted" // The shared definition has been deleted.
)

// Instance is a definition to store for a shared one.
type Instance struct {
	Definition object.Definition
	Sharing    Sharing
	// Replaces is the object as the caller has seen it, or nil. Nothing is stored if that has changed.
	Replaces *Object
}

// FollowShared gives the catalog a function that says whether this member follows a cluster's shared definitions at present. Call
// it once, before any command runs. follows must not wait.
func (c *Catalog) FollowShared(follows func(cluster string) bool) { c.follows = follows }

// isGoverned reports that a shared definition still decides about an object. Any other belongs to this member's administrator.
func (c *Catalog) isGoverned(s Sharing) bool {
	return s.Cluster != "" && s.State != Deleted && (c.follows == nil || c.follows(s.Cluster))
}

// SharedIn names the cluster whose shared definition keeps local commands from changing an object. It is blank if none does.
func (c *Catalog) SharedIn(def object.Definition) string {
	if obj := c.Find(def.Type().Namespace(), def.Name()); obj != nil && obj.Sharing.State == Hosted && c.isGoverned(obj.Sharing) {
		return obj.Sharing.Cluster
	}
	return ""
}

// IsOrphan reports an instance whose shared definition has been deleted, or is of a cluster that this member does not follow.
// Define makes it a local definition.
func (c *Catalog) IsOrphan(def object.Definition) bool {
	s := c.SharingOf(def)
	return s.Cluster != "" && !c.isGoverned(s)
}

// sharingAfter returns the mark that an object has after a local command, and refuses one that would make an instance differ from
// its shared definition. after is zero for a deletion.
func (c *Catalog) sharingAfter(old *Object, after object.Definition) (Sharing, error) {
	switch {
	case old == nil || old.Sharing.Cluster == "":
		return Sharing{}, nil
	case switchesDepthTrigger(old.Definition, after):
		return old.Sharing, nil
	case !c.isGoverned(old.Sharing):
		return Sharing{}, nil
	case old.Sharing.State == Leaving:
		return old.Sharing, nil
	}
	return Sharing{}, reason.Errorf(reason.ObjectInUse, "%s is an instance of a shared definition: add SHARED('%s') to the command to change that for all its hosts, "+
		"or give it HOSTS without this member", old.Definition, old.Sharing.Cluster)
}

// switchesDepthTrigger reports a change that is one member's own, since each depth trigger turns triggering off on its member alone.
func switchesDepthTrigger(before, after object.Definition) bool {
	return object.TriggerType.Of(before) == object.TriggerOnDepth && after.Type() != "" && !before.Equal(after) &&
		object.Trigger.With(before, object.Trigger.Of(after)).Equal(after)
}

// DefineInstances stores instances in one commit, and returns for each why it was refused, if it was. The guards do not see one
// instance of a call when they judge another.
func (c *Catalog) DefineInstances(instances []Instance) (refusals []error, err error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	var entry journal.Entry
	var before, after []storedDefinition
	refusals = make([]error, len(instances))
	for i, instance := range instances {
		def := instance.Definition
		old, refusal := c.checkDefine(def)
		if c.Find(def.Type().Namespace(), def.Name()) != instance.Replaces {
			refusal = reason.Errorf(reason.ObjectInUse, "%s has just been changed here", def)
		}
		if refusals[i] = refusal; refusal == nil {
			before, after = append(before, old), append(after, c.stageDefinition(&entry, storedDefinition{Definition: def, QueueID: old.QueueID, Sharing: instance.Sharing}))
		}
	}
	if len(after) == 0 {
		return refusals, nil
	}
	if err := c.commit(&entry); err != nil {
		return nil, err
	}
	for i, stored := range after {
		c.install(stored)
		c.notify(before[i].Definition, stored.Definition)
	}
	return refusals, nil
}

// DeleteInstances deletes objects in one commit, and returns for each why it was kept, if it was. Unlike Delete, it does not wait
// for applications to close a queue, since they would wait there for messages that go elsewhere.
func (c *Catalog) DeleteInstances(objects []*Object, purge bool) (refusals []error, err error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	var entry journal.Entry
	refusals = make([]error, len(objects))
	for i, old := range objects {
		if def := old.Definition; c.Find(def.Type().Namespace(), def.Name()) != old {
			refusals[i] = reason.Errorf(reason.ObjectInUse, "%s has just been changed here", def)
		} else if old.Queue != nil {
			if refusals[i] = old.Queue.MarkRetired(purge); refusals[i] == nil {
				c.queues.Drop(&entry, old.Queue)
			}
		}
		if refusals[i] == nil {
			c.stageDeletion(&entry, old)
		}
	}
	if !slices.Contains(refusals, nil) {
		return refusals, nil
	}
	if err := c.commit(&entry); err != nil {
		return nil, err
	}
	for i, old := range objects {
		if refusals[i] == nil {
			c.uninstall(old.Definition)
		}
	}
	return refusals, nil
}

// Unshare makes the instances of a cluster's shared definitions local definitions.
func (c *Catalog) Unshare(cluster string) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	var entry journal.Entry
	var released []storedDefinition
	c.mu.RLock()
	for _, obj := range c.objects {
		if obj.Sharing.Cluster == cluster {
			released = append(released, c.stageDefinition(&entry, storedDefinition{Definition: obj.Definition, QueueID: obj.QueueID}))
		}
	}
	c.mu.RUnlock()
	if len(released) == 0 {
		return nil
	}
	if err := c.commit(&entry); err != nil {
		return err
	}
	for _, stored := range released {
		c.install(stored)
		c.notify(stored.Definition, stored.Definition)
	}
	return nil
}

// SharingOf returns the zero value unless the object is the instance of a shared definition.
func (c *Catalog) SharingOf(def object.Definition) Sharing {
	if obj := c.Find(def.Type().Namespace(), def.Name()); obj != nil {
		return obj.Sharing
	}
	return Sharing{}
}
