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

// datesAfter returns the dates that an object has once def is stored.
func (c *Catalog) datesAfter(def object.Definition) Dates {
	// The table has the objects that are not yet installed, at the start.
	old, exists, _ := c.table.Get(keyOf(def).String())
	switch now := time.Now().UTC(); {
	case !exists:
		return Dates{now, now}
	case !old.Definition.Equal(def):
		return Dates{old.Dates.Created, now}
	}
	return old.Dates
}
