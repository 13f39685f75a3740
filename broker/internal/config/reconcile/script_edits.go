package reconcile

import (
	"maps"
	"reflect"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// scriptRecord is what the scripts' commands, taken together, say about one object. The difference between the
// records of two starts is what an edit of the scripts has changed.
type scriptRecord struct {
	Values map[string][]string `json:"values"` // By keyword, as written.
	Like   string              `json:"like,omitempty"`
	// Reset has the keywords that one command sets and a later DEFINE resets.
	Reset []string `json:"reset,omitempty"`

	target          object.Definition
	at              config.Place // Of the last command.
	defined, failed bool         // Some command defines or deletes the object, or has failed.
	deletes         bool         // Some command deletes it.
	// Of the commands that define or delete it, the last deletes it, or the last that has not failed defines it.
	endsWithDelete, endsDefined bool
	definesAfresh               bool   // A DEFINE without REPLACE has yet to run.
	control                     string // START or STOP, if that is the last that the scripts ask of a channel.
}

// value returns the value that the scripts give an attribute, as def would store it.
func (r scriptRecord) value(def object.Definition, keyword string) (object.Value, bool) {
	texts, given := r.Values[keyword]
	if !given {
		return object.Value{}, false
	}
	def, err := def.Set(keyword, texts...)
	if err != nil {
		return object.Value{}, false
	}
	return valueOf(def, keyword), true
}

func (r *scriptRecord) add(command mqsc.Command) {
	if command.Verb != "ALTER" {
		r.Reset = append(r.Reset, slices.Sorted(maps.Keys(r.Values))...)
		r.Like, r.defined, r.endsDefined = command.Option("LIKE"), true, command.Verb == "DEFINE"
		if command.Verb == "DELETE" {
			r.deletes, r.control = true, ""
		}
		clear(r.Values)
	}
	for _, setting := range command.Settings {
		r.Values[setting.Keyword] = setting.Values
	}
}

// subjectOf returns the object that a command defines, alters or deletes, with no attributes.
func (r *Reconciler) subjectOf(command mqsc.Command) (object.Definition, bool) {
	if verb := command.Verb; verb != "DEFINE" && verb != "ALTER" && verb != "DELETE" || len(command.Forms()) == 0 {
		return object.Definition{}, false
	}
	form := command.Forms()[0]
	if form.Type() == object.QMgr {
		return form.Renamed(r.QMgr.Name()), true
	}
	return form.Renamed(command.Name), true
}

// summariseScripts works out r.scripted from the commands that are not known to have failed.
func (r *Reconciler) summariseScripts(keys []string) {
	r.scripted = make(map[string]scriptRecord)
	for i, command := range r.File.Commands {
		def, defines := r.subjectOf(command.Command)
		controls := command.Type == string(object.Channel) && (command.Verb == "START" || command.Verb == "STOP" && command.Option("STATUS") != "INACTIVE")
		if controls {
			def = object.NewChannel(object.Sender, command.Name)
		} else if !defines {
			continue
		}
		record, seen := r.scripted[config.Key(def)]
		if !seen {
			record = scriptRecord{Values: make(map[string][]string), target: def}
		}
		outcome := r.commandRecords.records[keys[i]]
		if command.Verb == "DEFINE" || command.Verb == "DELETE" {
			record.endsWithDelete = command.Verb == "DELETE"
			record.definesAfresh = record.definesAfresh || !record.endsWithDelete && !outcome.Done && !command.Flag("REPLACE")
		}
		switch {
		case outcome.Failure != "":
			record.failed = record.failed || !controls
		case controls:
			record.control = command.Verb
		default:
			record.add(command.Command)
		}
		if record.at = command.At; command.Verb == "DEFINE" {
			record.target = def
		}
		r.scripted[config.Key(def)] = record
	}
}

// saveScriptRecords runs after the last command, so that a start after a crash sees the same edit.
func (r *Reconciler) saveScriptRecords() error {
	stored := maps.Clone(r.scriptRecords.records)
	for key, record := range r.scripted {
		last := stored[key]
		delete(stored, key)
		now := scriptRecord{Values: make(map[string][]string), Like: record.Like, Reset: record.Reset}
		if record.failed && !record.defined { // An edit that failed has not replaced what was said before it.
			now.Like, now.Reset = last.Like, last.Reset
			maps.Copy(now.Values, last.Values)
		}
		maps.Copy(now.Values, record.Values)
		if !reflect.DeepEqual(now, last) {
			if err := r.scriptRecords.save(key, now); err != nil {
				return err
			}
		}
	}
	for key := range stored {
		if err := r.scriptRecords.erase(key); err != nil {
			return err
		}
	}
	return nil
}

// keepOperatorChanges rewrites a DEFINE or ALTER so that it sets only what the edit has changed. Putting the operator's
// values back afterwards would lose them to a crash in between.
func (r *Reconciler) keepOperatorChanges(command mqsc.Command) (mqsc.Command, error) {
	def, defines := r.subjectOf(command)
	if !defines || command.Verb == "DELETE" {
		return command, nil
	}
	key := config.Key(def)
	last, known := r.scriptRecords.records[key]
	current, exists := r.current(def)
	switch {
	case !exists && known: // The object is created anew, so every command applies in full.
		return command, r.scriptRecords.erase(key)
	case !exists || !slices.ContainsFunc(command.Forms(), func(form object.Definition) bool { return form.TypeLabel() == current.TypeLabel() }):
		return command, nil
	}
	command.Settings = slices.Clone(command.Settings)
	for row, v := range current.All() {
		if row.ReadOnly || !r.keepsValue(current, row.Keyword, last, r.scripted[key]) {
			continue
		}
		command.Settings = slices.DeleteFunc(command.Settings, func(p mqsc.Param) bool { return p.Keyword == row.Keyword })
		if command.Verb == "DEFINE" {
			command.Settings = append(command.Settings, mqsc.Param{Keyword: row.Keyword, Values: v.Items()})
		}
	}
	return command, nil
}

// keepsValue reports whether an attribute keeps its current value. As with a block, it does unless the edit has changed the
// attribute, or has removed one that the operator has not altered.
func (r *Reconciler) keepsValue(current object.Definition, keyword string, last, now scriptRecord) bool {
	was, wasGiven := last.value(current, keyword)
	if _, given := now.Values[keyword]; given {
		v, valid := now.value(current, keyword)
		return valid && wasGiven && v == was
	}
	if !wasGiven {
		if slices.Contains(now.Reset, keyword) && !slices.Contains(last.Reset, keyword) {
			return false
		}
		if now.Like == last.Like {
			return true
		}
		source, found := r.current(current.Renamed(last.Like))
		if !found {
			source = r.defaults(current)
		}
		was = valueOf(source, keyword)
	}
	return valueOf(current, keyword) != was
}
