package catalog

import (
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Dates say when an object was created, and when its attributes last changed. They are stored beside the definition, so no
// comparison or dump of definitions sees them. Each is zero if a release that kept no dates has stored the object.
type Dates struct {
	Created time.Time `json:"created,omitzero"`
	Altered time.Time `json:"altered,omitzero"`
}

// Dates returns zero dates if there is no such object.
func (c *Catalog) Dates(def object.Definition) Dates {
	if obj := c.Find(def.Type().Namespace(), def.Name()); obj != nil {
		return obj.Dates
	}
	return Dates{}
}

// EmptiedAt returns when a local queue was last cleared, or else created. It waits for a clear that is under way.
func (c *Catalog) EmptiedAt(queue string) time.Time {
	c.clearing.Lock()
	defer c.clearing.Unlock()
	local := c.Find(object.Queues, queue)
	if local == nil || local.Queue == nil {
		return time.Time{}
	}
	if cleared, found, _ := c.cleared.Get(queue); found {
		return cleared
	}
	return local.Dates.Created
}

// datesAfter returns the dates that an object has once def is stored.
func (c *Catalog) datesAfter(def object.Definition) Dates {
	// The table has the objects that are not yet installed, at the start.
	old, exists, _ := c.table.Get(keyOf(def).String())
	switch now := time.Now().UTC(); {
	case !exists:
		return Dates{Created: now, Altered: now}
	case !old.Definition.Equal(def):
		old.Dates.Altered = now
	}
	return old.Dates
}
