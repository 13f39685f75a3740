package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// keptObject is an object that has left the file and could not be deleted.
type keptObject struct {
	definition object.Definition
	cause      string
}

// removeObjects deletes the objects that have left the file. It tries each only once: one that is kept belongs to the
// operator from then on, and will not vanish at some later start when it happens to be empty.
func (r *Reconciler) removeObjects(ctx context.Context) error {
	gone, err := r.objectRecords.All()
	if err != nil {
		return err
	}
	for _, wanted := range r.objects {
		delete(gone, config.Key(wanted.Definition))
	}
	for _, key := range slices.Sorted(maps.Keys(gone)) {
		if current, exists := r.current(gone[key].Definition); exists && !r.isShared(current) {
			cause, err := r.refusal(r.deleteIfSafe(ctx, gone[key], current))
			if err != nil {
				return err
			}
			if cause != "" {
				r.kept = append(r.kept, keptObject{current, cause})
				r.Logger.Warn("kept an object that is no longer in the file", "object", current.String(), "because", cause)
			}
		}
		if err := r.objectRecords.Erase(key); err != nil {
			return err
		}
	}
	return nil
}

// isShared reports that a shared definition has taken the object over, or that the file asks for that.
func (r *Reconciler) isShared(def object.Definition) bool {
	return r.QMgr.Catalog.SharingOf(def).Cluster != "" || slices.ContainsFunc(r.File.Shared, func(block shared.Block) bool {
		return block.Edit.Adopt && block.Edit.Name == def.Name() && block.Edit.Type == def.Type()
	})
}

// deleteIfSafe deletes an object if that loses no message and no operator's work. Its error completes "because ...".
func (r *Reconciler) deleteIfSafe(ctx context.Context, last objectRecord, current object.Definition) error {
	switch {
	case !last.Created || last.Definition.TypeLabel() != current.TypeLabel():
		return errors.New("the file did not create it")
	case !last.Pending && r.isAltered(last, current):
		return errors.New("it differs from what the file made")
	}
	queue, hasQueue := current.Name(), current.Type() == object.QLocal
	if s := r.Topics.Index.ByName(current.Name()); current.Type() == object.Sub && s != nil && s.Managed() {
		queue, hasQueue = s.Destination().Queue, true
	}
	if status, _ := r.QMgr.QueueStatus(queue); hasQueue && status.Depth > 0 {
		return errors.New("it holds messages")
	}
	r.stopListener(current)
	return r.Admin.Delete(ctx, current.Type().Namespace(), current.Name(), false)
}

// isAltered reports whether any attribute differs from what the file gave it, or from the default if it gave nothing.
func (r *Reconciler) isAltered(last objectRecord, current object.Definition) bool {
	defaults := r.defaults(current)
	for row, v := range current.All() {
		made := defaults
		if slices.Contains(last.Given, row.Keyword) {
			made = last.Definition
		}
		if v != valueOf(made, row.Keyword) {
			return true
		}
	}
	return false
}
