package mqsc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Dump is a queue manager's configuration, to be written as a script that restores it.
type Dump struct {
	QMgr        string
	Definitions []object.Definition
	Doors       object.Doors
	// Started and Stopped name the channels that an operator has started or stopped.
	Started, Stopped []string
	Suspensions      []Suspension
	// Records are the commands that set authority and channel authentication records.
	Records []string
	// Brief leaves out what a new queue manager would supply. The script then relies on the SYSTEM
	// objects being either as they were made, or as they are in Definitions.
	Brief bool
}

// Suspension is a SUSPEND QMGR that is in force.
type Suspension struct {
	Cluster string
	Force   bool
}

// Command returns the command that makes the suspension.
func (s Suspension) Command() string {
	mode := "QUIESCE"
	if s.Force {
		mode = "FORCE"
	}
	return "SUSPEND QMGR CLUSTER(" + Quoted(s.Cluster) + ") MODE(" + mode + ")"
}

// DeleteCommand returns the command that deletes an object if it exists.
func DeleteCommand(def object.Definition) string {
	return "DELETE " + subjectOf(def) + " IGNSTATE(YES)"
}

type objectKey struct {
	namespace object.Namespace
	name      string
}

func keyOf(def object.Definition) objectKey { return objectKey{def.Type().Namespace(), def.Name()} }

// objectSet is an object.Catalog that needs no queue manager.
type objectSet map[objectKey]object.Definition

func setOf(defs []object.Definition) objectSet {
	set := make(objectSet, len(defs))
	for _, def := range defs {
		set[keyOf(def)] = def
	}
	return set
}

func (set objectSet) Definition(ns object.Namespace, name string) (object.Definition, bool) {
	def, found := set[objectKey{ns, name}]
	return def, found
}

// Script writes the dump. It holds no time, so equal configurations give equal scripts.
func (d Dump) Script() string {
	var b strings.Builder
	fmt.Fprintf(&b, "* The definitions of queue manager %s. Load them with: ferry mqsc FILE\n", d.QMgr)
	present := setOf(d.Definitions)
	for _, def := range object.SystemObjects() {
		switch {
		case present[keyOf(def)].TypeLabel() == def.TypeLabel():
		case d.Doors.CheckDelete(def) != nil:
			fmt.Fprintf(&b, "\n* %s had been deleted. It governs applications, so it cannot be deleted again.\n", def)
		default:
			fmt.Fprintf(&b, "\n%s\n", DeleteCommand(def))
		}
	}
	initial := setOf(append(object.SystemObjects(), object.NewQMgr(d.QMgr)))
	for _, def := range slices.SortedFunc(slices.Values(d.Definitions), loadOrder) {
		if !d.Brief || !def.Equal(initial[keyOf(def)]) {
			template, fresh := def.FromTemplate(present), def.FromTemplate(initial)
			if first, isSystem := initial[keyOf(def)]; isSystem && (def.IsTemplate() || def.Type() == object.QMgr) {
				template, fresh = first, first // It inherits from itself, as a new queue manager has it.
			}
			d.writeDefinition(&b, def, template, fresh)
		}
	}
	if d.Records != nil {
		fmt.Fprintf(&b, "\n%s\n", strings.Join(d.Records, "\n"))
	}
	if commands := d.stateCommands(); commands != nil {
		fmt.Fprintf(&b, "\n* What operators have ordered.\n%s\n", strings.Join(commands, "\n"))
	}
	return b.String()
}

// loadOrder sorts the templates first, since other objects inherit from them, and then each object after those that it
// may name. Channels come late, since some run as soon as they are defined.
func loadOrder(a, b object.Definition) int {
	stage := func(def object.Definition) int {
		switch ns := def.Type().Namespace(); {
		case def.IsTemplate():
			return 0
		case ns == object.Namelists || ns == object.Processes || ns == object.AuthInfos:
			return 1
		case ns == object.Channels:
			return 3
		case ns == object.Subs:
			return 4
		}
		return 2
	}
	place := func(def object.Definition) int { return slices.Index(object.Namespaces(), def.Type().Namespace()) }
	return cmp.Or(cmp.Compare(stage(a), stage(b)), cmp.Compare(place(a), place(b)), cmp.Compare(a.Name(), b.Name()))
}

// writeDefinition leaves out of a brief dump the values that def would inherit anyway: from its template, and from that
// template as it is on a new queue manager.
func (d Dump) writeDefinition(b *strings.Builder, def, template, fresh object.Definition) {
	lines := []string{"DEFINE " + subjectOf(def) + " REPLACE"}
	if def.Type() == object.QMgr {
		lines[0] = "ALTER QMGR"
	}
	b.WriteByte('\n')
	if def.Type() == object.QLocal && object.DefType.Of(def) != object.Predefined {
		b.WriteString("* This queue was made from a model. Where it does not exist, it becomes DEFTYPE(PREDEFINED).\n")
	}
	for a, v := range def.All() {
		_, inherited, _ := template.Lookup(a.Keyword)
		_, initial, _ := fresh.Lookup(a.Keyword)
		switch {
		case a.ReadOnly, d.Brief && v == inherited && v == initial:
		case def.WhyRefused(a, v) != "":
			fmt.Fprintf(b, "* %s has no effect and is refused, so it is left out.\n", a.Format(v))
		case a.Show(v) != v:
			fmt.Fprintf(b, "* %s is secret, and is left out: set it again after loading.\n", a.Keyword)
		default:
			lines = append(lines, settingOf(a.Keyword, v))
		}
	}
	b.WriteString(strings.Join(lines, " +\n   ") + "\n")
}

func (d Dump) stateCommands() []string {
	var commands []string
	for _, name := range d.Stopped {
		commands = append(commands, "STOP CHANNEL("+Quoted(name)+") IGNSTATE(YES)")
	}
	for _, s := range d.Suspensions {
		commands = append(commands, s.Command())
	}
	for _, name := range d.Started {
		commands = append(commands, "START CHANNEL("+Quoted(name)+") IGNSTATE(YES)")
	}
	return commands
}

// subjectOf names an object in a command.
func subjectOf(def object.Definition) string {
	if kind := object.ChannelType.Of(def); kind != "" {
		return fmt.Sprintf("CHANNEL(%s) CHLTYPE(%s)", Quoted(def.Name()), kind)
	}
	return fmt.Sprintf("%s(%s)", def.Type(), Quoted(def.Name()))
}

func settingOf(keyword string, v object.Value) string {
	switch {
	case v.String() == "":
		return keyword + "(' ')"
	case v.Kind() != object.Text && v.Kind() != object.List:
		return object.Format(keyword, v)
	}
	items := v.Items()
	for i, item := range items {
		items[i] = Quoted(item)
	}
	return keyword + "(" + strings.Join(items, ", +\n      ") + ")"
}

// Quoted writes a text as a value of MQSC.
func Quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
