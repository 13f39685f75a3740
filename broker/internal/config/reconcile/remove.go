package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// leftover is an object that has left the file and could not be deleted.
type leftover struct {
	definition object.Definition
	cause      string
}

// removeObjects deals with the objects that have left the file. It tries each only once: one that is kept is the
// operator's from then on, and will not vanish at some later start when it happens to be empty.
func (a *Applied) removeObjects(ctx context.Context) error {
	gone, err := a.objectRecords.All()
	if err != nil {
		return err
	}
	for _, wanted := range a.objects {
		delete(gone, config.Key(wanted.Definition))
	}
	for _, key := range slices.Sorted(maps.Keys(gone)) {
		if current, exists := a.current(gone[key].Definition); exists {
			cause, err := a.refusal(a.retire(ctx, gone[key], current))
			if err != nil {
				return err
			}
			if cause != "" {
				a.leftovers = append(a.leftovers, leftover{current, cause})
				a.Logger.Warn("kept an object that is no longer in the file", "object", current.String(), "because", cause)
			}
		}
		if err := a.objectRecords.Erase(key); err != nil {
			return err
		}
	}
	return nil
}

// retire deletes an object if that loses no message and no operator's work. Its error completes "because ...".
func (a *Applied) retire(ctx context.Context, last objectRecord, current object.Definition) error {
	switch {
	case !last.Created || last.Definition.Form() != current.Form():
		return errors.New("the file did not create it")
	case !last.Pending && a.isAltered(last, current):
		return errors.New("it differs from what the file made")
	}
	if status, _ := a.QMgr.QueueStatus(current.Name()); current.Type() == object.QLocal && status.Depth > 0 {
		return errors.New("it holds messages")
	}
	if s := a.Topics.Subscription(current.Name()); current.Type() == object.Sub && s != nil && s.Managed() {
		if status, _ := a.QMgr.QueueStatus(s.Destination().Queue); status.Depth > 0 {
			return errors.New("it holds messages")
		}
	}
	a.stopListener(current)
	return a.Admin.Delete(ctx, current.Type().Namespace(), current.Name(), false)
}

func (a *Applied) isAltered(last objectRecord, current object.Definition) bool {
	defaults := a.defaults(current)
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
