package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// objectRecord is what the file last said about an object.
type objectRecord struct {
	Definition object.Definition `json:"definition"`
	Given      []string          `json:"given,omitempty"`
	Start      bool              `json:"start,omitempty"`
	// Created is set if the file created the object, and so may delete it.
	Created bool `json:"created,omitempty"`
	// Pending is set from just before the object is made until all of it is applied.
	Pending bool `json:"pending,omitempty"`
}

func (r *Reconciler) applyObjects(ctx context.Context) error {
	for _, wanted := range r.objects {
		key := config.Key(wanted.Definition)
		last, _, err := r.objectRecords.Get(key)
		if err != nil {
			return err
		}
		cause, err := r.refusal(r.applyObject(ctx, wanted, last))
		if err != nil {
			return err
		}
		if cause != "" {
			r.refusals[key] = cause
			r.Logger.Warn("cannot apply a block, and will try at the next start", "at", wanted.At.String(), "error", cause)
		}
	}
	return nil
}

// applyObject creates or alters one object. last is the zero record if the object is new to the file.
func (r *Reconciler) applyObject(ctx context.Context, wanted config.Object, last objectRecord) error {
	def, key := wanted.Definition, config.Key(wanted.Definition)
	current, exists := r.current(def)
	known := last.Definition.TypeLabel() == def.TypeLabel()
	switch {
	case known && !last.Pending && current.TypeLabel() != def.TypeLabel():
		return nil // An operator has deleted it.
	case exists && current.TypeLabel() != def.TypeLabel():
		if err := r.deleteIfSafe(ctx, last, current); err != nil {
			return fmt.Errorf("it is a %s, which must be deleted first and was kept because %w", current.TypeLabel(), err)
		}
		exists = false
	}
	switch {
	case !exists:
		last = objectRecord{Definition: def, Created: true, Pending: true}
		if err := r.objectRecords.Save(key, last); err != nil {
			return err
		}
	case !known:
		last = objectRecord{Pending: true}
	}

	if changes := r.changes(wanted, last, current); len(changes) > 0 || !exists {
		if kind := object.ChannelType.Of(def); kind != "" {
			changes[object.ChannelType.Keyword()] = admin.Texts{string(kind)}
		}
		if _, err := r.Admin.Ensure(ctx, admin.Spec{Type: def.Type(), Name: def.Name(), Attributes: changes}); err != nil {
			return err
		}
		r.stopListener(def)
	}
	if err := r.applyStart(ctx, wanted, last); err != nil {
		return err
	}
	if !last.Pending && def.Equal(last.Definition) && slices.Equal(wanted.Given, last.Given) && wanted.Start == last.Start {
		return nil
	}
	return r.objectRecords.Save(key, objectRecord{Definition: def, Given: wanted.Given, Start: wanted.Start, Created: last.Created})
}

func (r *Reconciler) current(def object.Definition) (object.Definition, bool) {
	return r.QMgr.Catalog.Definition(def.Type().Namespace(), def.Name())
}

// defaults returns what the object would be if it were defined now with no attributes.
func (r *Reconciler) defaults(def object.Definition) object.Definition {
	if template, found := r.current(def.Renamed(def.Template())); found && template.TypeLabel() == def.TypeLabel() && !def.IsTemplate() {
		return template
	}
	forms := object.Forms()
	return forms[slices.IndexFunc(forms, func(form object.Definition) bool { return form.TypeLabel() == def.TypeLabel() })].WithoutClientLimits()
}

func valueOf(def object.Definition, keyword string) object.Value {
	_, v, _ := def.Lookup(keyword)
	return v
}

// changes returns the attributes that are new or changed in the file, and the defaults of those that have left it.
func (r *Reconciler) changes(wanted config.Object, last objectRecord, current object.Definition) admin.Attributes {
	changes := make(admin.Attributes)
	for _, keyword := range wanted.Given {
		if v := valueOf(wanted.Definition, keyword); !slices.Contains(last.Given, keyword) || v != valueOf(last.Definition, keyword) {
			changes[keyword] = v.Items()
		}
	}
	for _, keyword := range last.Given {
		if !slices.Contains(wanted.Given, keyword) && valueOf(current, keyword) == valueOf(last.Definition, keyword) {
			changes[keyword] = valueOf(r.defaults(current), keyword).Items()
		}
	}
	return changes
}

// stopListener stops a listener that runs with its old definition. The broker starts the new one after Run.
func (r *Reconciler) stopListener(def object.Definition) {
	if def.Type() == object.Listener {
		_ = r.Listeners.Stop(def.Name()) // It fails only if the listener does not run.
	}
}

// applyStart starts or stops a sender channel if its block's start setting has changed.
func (r *Reconciler) applyStart(ctx context.Context, wanted config.Object, last objectRecord) error {
	if wanted.Start == last.Start {
		return nil
	}
	request := admin.Request{Verb: "STOP", Type: "CHANNEL", Name: wanted.Definition.Name(), Parameters: admin.Attributes{"IGNSTATE": {"YES"}}}
	if wanted.Start {
		// A channel that is new to the file may have been stopped by the operator who defined it.
		if _, stopped := r.Channels.ControlState(request.Name); stopped && last.Pending {
			return nil
		}
		request.Verb = "START"
	}
	return r.Admin.RunRequest(ctx, request).Err()
}
