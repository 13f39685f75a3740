package reconcile

import (
	"fmt"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// references lists the attributes that name another object of this queue manager.
var references = []struct {
	key object.Key[string]
	to  object.Namespace
}{
	{object.DeadQ, object.Queues}, {object.DefXmitQ, object.Queues}, {object.XmitQ, object.Queues}, {object.Target, object.Queues},
	{object.BackoutQueue, object.Queues}, {object.InitQ, object.Queues}, {object.Destination, object.Queues},
	{object.TopicDurableModel, object.Queues}, {object.TopicNonDurableModel, object.Queues},
	{object.Target, object.Topics}, {object.TopicObject, object.Topics}, {object.ProcessName, object.Processes},
	{object.ClusterNamelist, object.Namelists}, {object.ReposNamelist, object.Namelists},
}

// noteReferences tells each step that has deleted an object which definition still names it. It runs last, since later steps
// may change those definitions, or define the name again.
func (r *Reconciler) noteReferences() {
	type name struct{ kind, name string }
	deletions := make(map[name]*client.Step)
	for i, step := range r.Steps {
		if step.Action == client.ActionDelete && step.Error == "" {
			deletions[name{step.Kind, step.Name}] = &r.Steps[i]
		}
	}
	if len(deletions) == 0 {
		return
	}
	for _, ns := range object.Namespaces() {
		for _, def := range r.defs.Definitions(ns) {
			for _, reference := range references {
				named := name{string(reference.to), reference.key.Of(def)}
				step := deletions[named]
				if step == nil || !refersHere(def, reference.key, reference.to, r.QMgr.Name()) {
					continue
				}
				if _, exists := r.defs.Definition(reference.to, named.name); !exists {
					step.Note = joinNotes(step.Note, fmt.Sprintf("%s still names it in %s", def, reference.key.Keyword()))
				}
				delete(deletions, named) // One example keeps the note short.
			}
		}
	}
}

// refersHere is false where another attribute says that the name is of another kind, or is another queue manager's.
func refersHere(def object.Definition, key object.Key[string], to object.Namespace, qmgr string) bool {
	switch key.Keyword() {
	case object.Target.Keyword():
		return (object.TargetType.Of(def) == "TOPIC") == (to == object.Topics)
	case object.Destination.Keyword():
		return object.DestinationQMgr.Of(def) == "" || object.DestinationQMgr.Of(def) == qmgr
	}
	return true
}
