package catalog

import (
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Stored reads one definition from the tables of an instance that is not active, and so has no Catalog.
func Stored(tables *table.Store, ns object.Namespace, name string) (def object.Definition, found bool, err error) {
	stored, found, err := definitionsTable(tables).Get(objectKey{ns, name}.String())
	return stored.Definition, found, err
}
