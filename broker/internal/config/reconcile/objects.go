package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// objectRecord is what the file last said about an object. It stays after the block has gone, for as long as the object does.
type objectRecord struct {
	Definition object.Definition `json:"definition"`
	Given      []string          `json:"given,omitempty"`
	Start      bool              `json:"start,omitempty"`
	Stopped    bool              `json:"stopped,omitempty"`
	// Created is set if the file created the object, and so may delete it.
	Created bool `json:"created,omitempty"`
	// Pending is set from just before the object is made until all of it is applied.
	Pending bool `json:"pending,omitempty"`
	// Inherited has the values that the object took from an altered SYSTEM default object, as DISPLAY shows them.
	Inherited []string `json:"inherited,omitempty"`
	// Refused is set while a change to the block is refused. The cure may be to delete the object, which is then defined again.
	Refused bool `json:"refused,omitempty"`
	// Kept is set while the block is gone and the object could not be deleted.
	Kept bool `json:"kept,omitempty"`
}

func (r *Reconciler) applyObjects(ctx context.Context) error {
	for _, wanted := range r.objects {
		if err := r.applyObject(ctx, wanted); err != nil {
			return err
		}
	}
	return nil
}

// isDefault reports whether the object can have the value without anybody having set it. The SYSTEM default object may have
// changed since the object was made.
func (r objectRecord) isDefault(row *object.Attribute, v object.Value, defaults object.Definition) bool {
	return v == valueOf(defaults, row.Keyword) || v == row.Default || slices.Contains(r.Inherited, row.Format(v))
}

// applyObject creates, replaces or alters one object, and then starts or stops it.
func (r *Reconciler) applyObject(ctx context.Context, wanted config.Object) (err error) {
	def, key := wanted.Definition, config.Key(wanted.Definition)
	last := r.objectRecords.records[key]
	current, exists := r.current(def)
	known, fits := last.Definition.TypeLabel() == def.TypeLabel(), current.TypeLabel() == def.TypeLabel()
	restores := last.Pending || (last.Refused || last.Kept) && !exists || r.Force && !r.isMeantToBeGone(def)
	var cause string
	switch {
	case known && !fits && !restores:
		return nil // An operator has deleted it.
	case !fits:
		cause, err = r.create(ctx, wanted, last)
		last = r.objectRecords.records[key]
	case !known:
		last = objectRecord{Pending: true}
		fallthrough
	default:
		cause, err = r.alter(ctx, wanted.At, current, r.changes(wanted, last, current))
		if err == nil && cause != "" && known && !last.Refused {
			last.Refused = true
			err = r.objectRecords.save(key, last)
		}
	}
	if err == nil && cause == "" {
		cause, err = r.applyStart(ctx, wanted, last)
	}
	if err != nil || cause != "" {
		r.refusals[key] = cause
		return err
	}
	if !last.Pending && !last.Refused && !last.Kept && def.Equal(last.Definition) && slices.Equal(wanted.Given, last.Given) && wanted.Start == last.Start && wanted.Stopped == last.Stopped {
		return nil
	}
	return r.objectRecords.save(key, objectRecord{
		Definition: def, Given: wanted.Given, Start: wanted.Start, Stopped: wanted.Stopped, Created: last.Created, Inherited: last.Inherited,
	})
}

// create defines an object, in place of any of another type that has its name.
func (r *Reconciler) create(ctx context.Context, wanted config.Object, last objectRecord) (cause string, err error) {
	def, key := wanted.Definition, config.Key(wanted.Definition)
	gives := func(keyword string) bool { return slices.Contains(wanted.Given, keyword) }
	step := objectStep(client.ActionCreate, def, wanted.At)
	step.Changes = initialValues(def, gives)
	if current, exists := r.current(def); exists {
		step.Action = client.ActionReplace
		step.Note = joinNotes(fmt.Sprintf("the %s of that name is deleted first", current.TypeLabel()), r.lossNote(last, current))
		if err := r.deleteIfSafe(ctx, last, current); err != nil {
			return r.report(step, fmt.Errorf("it is a %s, which must be deleted first and was kept because %w", current.TypeLabel(), err))
		}
	} else if def.Type() == object.Service && object.Control.Of(def) != object.ControlManual {
		step.Note = "its program starts with the queue manager, or at START SERVICE"
	}
	record := objectRecord{Definition: def, Created: true, Pending: true}
	for row, v := range r.defaults(def).All() {
		if v != row.Default && !row.ReadOnly {
			record.Inherited = append(record.Inherited, row.Format(v))
		}
	}
	if err := r.objectRecords.save(key, record); err != nil {
		return "", err
	}
	values := make(map[string]object.Value)
	for _, keyword := range wanted.Given {
		values[keyword] = valueOf(def, keyword)
	}
	if cause, err = r.report(step, r.ensure(ctx, def, values)); cause != "" {
		err = r.objectRecords.erase(key) // If an operator defines the object, the file has not created it.
	}
	return cause, err
}

// alter gives an object the values. There is a step only if it does not have them yet.
func (r *Reconciler) alter(ctx context.Context, at config.Place, current object.Definition, values map[string]object.Value) (cause string, err error) {
	if len(values) == 0 {
		return "", nil
	}
	step := objectStep(client.ActionChange, current, at)
	for row, was := range current.All() {
		if v, changes := values[row.Keyword]; changes && v != was {
			step.Changes = append(step.Changes, attributeChange(row, was, v))
		}
	}
	memberships := r.membershipsThrough(current)
	outcome := r.ensure(ctx, current, values) // Even equal values make a former instance of a shared definition a local object.
	if outcome == nil && step.Changes == nil {
		return "", nil
	}
	if outcome == nil && current.Type() == object.Listener {
		r.stopListener(current.Name()) // The broker starts it again, with its new definition.
	}
	step.Note = r.departureNote(memberships)
	return r.report(step, outcome)
}

func (r *Reconciler) ensure(ctx context.Context, def object.Definition, values map[string]object.Value) error {
	attributes := make(admin.Attributes)
	for keyword, v := range values {
		attributes[keyword] = v.Items()
	}
	if kind := object.ChannelType.Of(def); kind != "" {
		attributes[object.ChannelType.Keyword()] = admin.Texts{string(kind)}
	}
	_, err := r.commands.Ensure(ctx, admin.Spec{Type: def.Type(), Name: def.Name(), Attributes: attributes})
	return err
}

// builtIn has the objects that every queue manager starts with, by key.
var builtIn = sync.OnceValue(func() map[string]object.Definition {
	all := make(map[string]object.Definition)
	for _, def := range object.SystemObjects() {
		all[config.Key(def)] = def
	}
	return all
})

func isBuiltIn(def object.Definition) bool {
	return builtIn()[config.Key(def)].TypeLabel() == def.TypeLabel()
}

// defaults returns what the object would be if it were defined now with no attributes. A built-in object has its own.
func (r *Reconciler) defaults(def object.Definition) object.Definition {
	if isBuiltIn(def) {
		return builtIn()[config.Key(def)]
	}
	if template, found := r.current(def.Renamed(def.Template())); found && template.TypeLabel() == def.TypeLabel() {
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
func (r *Reconciler) changes(wanted config.Object, last objectRecord, current object.Definition) map[string]object.Value {
	changes := make(map[string]object.Value)
	for _, keyword := range wanted.Given {
		if v := valueOf(wanted.Definition, keyword); !slices.Contains(last.Given, keyword) || v != valueOf(last.Definition, keyword) {
			changes[keyword] = v
		}
	}
	for _, keyword := range last.Given {
		if !slices.Contains(wanted.Given, keyword) && valueOf(current, keyword) == valueOf(last.Definition, keyword) {
			changes[keyword] = valueOf(r.defaults(current), keyword)
		}
	}
	if r.Force {
		maps.Copy(changes, r.driftedValues(wanted, current))
	}
	if current.Type() == object.QMgr {
		r.settleRepositoryRole(wanted, current, changes)
	}
	return changes
}

// applyStart starts or stops a channel if its block's start or stopped setting has changed, and with Force any that has drifted.
func (r *Reconciler) applyStart(ctx context.Context, wanted config.Object, last objectRecord) (cause string, err error) {
	if wanted.Definition.Type() != object.Channel {
		return "", nil
	}
	started, stopped := r.controlState(wanted.Definition.Name())
	toRun, drift := r.channelDrift(wanted)
	switch {
	case r.Force && drift != "":
	case wanted.Start && stopped && last.Pending:
		return "", nil // A channel that is new to the file has been stopped by the operator who defined it.
	case wanted.Stopped && !last.Stopped && !stopped:
	case wanted.Start && !last.Start && (stopped || !started):
	case last.Start && !wanted.Start && started && !stopped:
		toRun = false
	case last.Stopped && toRun && stopped:
	default:
		return "", nil
	}
	return r.control(ctx, wanted.Definition, wanted.At, toRun)
}

func (r *Reconciler) control(ctx context.Context, channel object.Definition, at config.Place, start bool) (cause string, err error) {
	if start {
		return r.report(objectStep(client.ActionStart, channel, at), r.request(ctx, "START", channel))
	}
	return r.report(objectStep(client.ActionStop, channel, at), r.request(ctx, "STOP", channel))
}

// request starts or stops a channel or a service. It is no error if that is so already.
func (r *Reconciler) request(ctx context.Context, verb string, def object.Definition) error {
	request := admin.Request{Verb: verb, Type: string(def.Type()), Name: def.Name(), Parameters: admin.Attributes{"IGNSTATE": {"YES"}}}
	return r.commands.RunRequest(ctx, request).Err()
}
