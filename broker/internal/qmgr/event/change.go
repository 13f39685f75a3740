package event

import (
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// OfDefinition describes the creation, change or deletion of an object. The zero Definition means that it did not or does not
// exist. The event has the attributes that differ, from each other or else from their defaults, and shows no secret.
func OfDefinition(before, after object.Definition) Event {
	def, e, verb := after, Event{Kind: ConfigChanged, Before: map[string]string{}, After: map[string]string{}}, "changed"
	switch {
	case before.Type() == "":
		e.Kind, verb = ConfigCreated, "created"
	case after.Type() == "":
		def, e.Kind, verb = before, ConfigDeleted, "deleted"
	}
	var changes []string
	for a, value := range def.All() {
		other := a.Default
		if e.Kind == ConfigChanged {
			_, other, _ = before.Lookup(a.Keyword)
		}
		if value == other {
			continue
		}
		switch shown := a.Show(value).String(); e.Kind {
		case ConfigCreated:
			e.After[a.Keyword], changes = shown, append(changes, a.Format(value))
		case ConfigDeleted:
			e.Before[a.Keyword] = shown
		default:
			e.Before[a.Keyword], e.After[a.Keyword] = a.Show(other).String(), shown
			changes = append(changes, a.Format(other)+" to "+a.Format(value))
		}
	}
	e.Object, e.Details, e.Text = def.Name(), Details{"type": string(def.Type())}, def.String()+" was "+verb
	if changes != nil {
		e.Text += ": " + strings.Join(changes, ", ")
	}
	return e
}

// OfRecord is OfDefinition for what has no attributes, such as a user or an authority record. before and after describe it, and
// are blank if it did not or does not exist. They must hold no secret.
func OfRecord(typeName, name, before, after string) Event {
	e := Event{Kind: ConfigChanged, Object: name, Details: Details{"type": typeName}}
	subject := typeName
	if name != "" {
		subject += "(" + name + ")"
	}
	switch {
	case before == "":
		e.Kind, e.Text = ConfigCreated, subject+" was created: "+after
	case after == "":
		e.Kind, e.Text = ConfigDeleted, subject+" was deleted: "+before
	default:
		e.Text = subject + " was changed: " + before + " to " + after
	}
	if before != "" {
		e.Before = map[string]string{typeName: before}
	}
	if after != "" {
		e.After = map[string]string{typeName: after}
	}
	return e
}

// EmitChange is Emit for the change of a definition. The change that turns configuration events off is their last.
func (l *Log) EmitChange(before object.Definition, e Event) {
	if l != nil && before.Type() == object.QMgr && IsOn(before, e.Kind) {
		l.emitUnder(before, e)
	} else {
		l.Emit(e)
	}
}

// OfReload describes the outcome of reading a configuration file again. summary says what has changed, and failure is nil unless
// the file, or a part of it, was not applied.
func OfReload(path, summary string, failure error) Event {
	if failure != nil {
		return Event{Kind: ConfigReloadFailed, Object: path, Text: "the reload has failed: " + failure.Error()}
	}
	return Event{Kind: ConfigReloaded, Object: path, Text: strings.TrimSuffix("the configuration was reloaded: "+summary, ": ")}
}
