package reconcile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// scriptRecord is what the scripts' commands, taken together, say of one object. The difference between two starts'
// records is what an edit has changed.
type scriptRecord struct {
	Values map[string][]string `json:"values"` // By keyword, as written.
	Like   string              `json:"like,omitempty"`
	// Reset has the keywords that one command sets and a later DEFINE takes back.
	Reset []string `json:"reset,omitempty"`

	target          object.Definition
	defined, failed bool // By some command.
}

// value reads an attribute as def would take it.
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
		r.Like, r.defined = command.Option("LIKE"), true
		clear(r.Values)
	}
	for _, setting := range command.Settings {
		r.Values[setting.Keyword] = setting.Values
	}
}

// target returns the object that a command defines, alters or deletes, with no attributes.
func (a *Applied) target(command mqsc.Command) (object.Definition, bool) {
	if verb := command.Verb; verb != "DEFINE" && verb != "ALTER" && verb != "DELETE" || len(command.Forms()) == 0 {
		return object.Definition{}, false
	}
	form := command.Forms()[0]
	if form.Type() == object.QMgr {
		return form.Renamed(a.QMgr.Name()), true
	}
	return form.Renamed(command.Name), true
}

// readScripts works out a.scripted from the commands that are not known to have failed.
func (a *Applied) readScripts(keys []string) error {
	fates, err := a.commandRecords.All()
	if err != nil {
		return err
	}
	a.scripted = make(map[string]scriptRecord)
	for i, command := range a.File.Commands {
		def, defines := a.target(command.Command)
		if !defines {
			continue
		}
		record, seen := a.scripted[config.Key(def)]
		if !seen {
			record = scriptRecord{Values: make(map[string][]string), target: def}
		}
		if fates[keys[i]].Failure != "" {
			record.failed = true
		} else {
			record.add(command.Command)
		}
		a.scripted[config.Key(def)] = record
	}
	return nil
}

// rememberScripts comes after the last command, so that a start that follows a crash sees the same edit.
func (a *Applied) rememberScripts() error {
	stored, err := a.scriptRecords.All()
	if err != nil {
		return err
	}
	for key, said := range a.scripted {
		last := stored[key]
		delete(stored, key)
		now := scriptRecord{Values: make(map[string][]string), Like: said.Like, Reset: said.Reset}
		if said.failed && !said.defined { // An edit that failed has not replaced what was said before it.
			now.Like, now.Reset = last.Like, last.Reset
			maps.Copy(now.Values, last.Values)
		}
		maps.Copy(now.Values, said.Values)
		if !reflect.DeepEqual(now, last) {
			if err := a.scriptRecords.Save(key, now); err != nil {
				return err
			}
		}
	}
	for key := range stored {
		if err := a.scriptRecords.Erase(key); err != nil {
			return err
		}
	}
	return nil
}

// spareAlterations rewrites a DEFINE or ALTER so that it sets only what the edit has changed. Putting the operator's
// values back afterwards would lose them to a crash in between.
func (a *Applied) spareAlterations(command mqsc.Command) (mqsc.Command, error) {
	def, defines := a.target(command)
	if !defines || command.Verb == "DELETE" {
		return command, nil
	}
	key := config.Key(def)
	last, known, err := a.scriptRecords.Get(key)
	current, exists := a.current(def)
	switch {
	case err != nil:
		return command, err
	case !exists && known: // It is made afresh, so every command counts.
		return command, a.scriptRecords.Erase(key)
	case !exists || !slices.ContainsFunc(command.Forms(), func(form object.Definition) bool { return form.Form() == current.Form() }):
		return command, nil
	}
	command.Settings = slices.Clone(command.Settings)
	for row, v := range current.All() {
		if row.ReadOnly || !a.stands(current, row.Keyword, last, a.scripted[key]) {
			continue
		}
		command.Settings = slices.DeleteFunc(command.Settings, func(p mqsc.Param) bool { return p.Keyword == row.Keyword })
		if command.Verb == "DEFINE" {
			command.Settings = append(command.Settings, mqsc.Param{Keyword: row.Keyword, Values: v.Items()})
		}
	}
	return command, nil
}

// stands reports whether an attribute keeps its present value, by the rules for a block's.
func (a *Applied) stands(current object.Definition, keyword string, last, now scriptRecord) bool {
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
		source, found := a.current(current.Renamed(last.Like))
		if !found {
			source = a.defaults(current)
		}
		was = valueOf(source, keyword)
	}
	return valueOf(current, keyword) != was
}

func (a *Applied) scriptDrift() []string {
	var drift []string
	for _, key := range slices.Sorted(maps.Keys(a.scripted)) {
		said := a.scripted[key]
		current, exists := a.current(said.target)
		if !exists {
			continue
		}
		for row, v := range current.All() {
			if wanted, given := said.value(current, row.Keyword); given && v != wanted {
				drift = append(drift, fmt.Sprintf("%s has %s; the script says %s", current, row.Format(v), row.Format(wanted)))
			}
		}
	}
	return drift
}
