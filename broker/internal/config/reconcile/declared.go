package reconcile

import (
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Declares reports whether a block or a script of the file defines the object, or sets any of its attributes.
func (r *Reconciler) Declares(def object.Definition) bool {
	script := r.scripted[config.Key(def)]
	return r.declared[config.Key(def)] || script.endsDefined || len(script.Values) > 0 && !script.endsWithDelete
}

// keysOf leaves out the queue manager, which is always among the objects, unless the file sets some attribute of it.
func keysOf(objects []config.Object) map[string]bool {
	keys := make(map[string]bool, len(objects))
	for _, o := range objects {
		keys[config.Key(o.Definition)] = o.Definition.Type() != object.QMgr || len(o.Given) > 0
	}
	return keys
}
