package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// definitions is the catalog, or a draft of it.
type definitions interface {
	object.Catalog
	Definitions(object.Namespace) []object.Definition
	QMgrDefinition() object.Definition
}

// find returns a definition, or an error that suggests a similar name.
func find(defs definitions, ns object.Namespace, name string) (object.Definition, error) {
	if def, ok := defs.Definition(ns, name); ok {
		return def, nil
	}
	return object.Definition{}, notFound(defs, ns, name)
}

func notFound(defs definitions, ns object.Namespace, name string) error {
	var names []string
	hint := ""
	for _, def := range defs.Definitions(ns) {
		names = append(names, def.Name())
		if strings.EqualFold(def.Name(), name) {
			hint = "; there is '" + def.Name() + "', and MQSC keeps lower case only inside quotes"
		}
	}
	return reason.Errorf(reason.UnknownObjectName, "there is no %s %s%s", ns, object.Quote(name), cmp.Or(hint, object.Hint(name, names)))
}

// findExisting returns the object that has form's name in its namespace, if there is one. It fails if that object differs
// from form in its type or, for a channel, in its CHLTYPE.
func findExisting(defs definitions, form object.Definition) (def object.Definition, exists bool, err error) {
	def, exists = defs.Definition(form.Type().Namespace(), form.Name())
	if exists && def.TypeLabel() != form.TypeLabel() {
		err = reason.Errorf(reason.DefinitionWrongType, "the %s %s is a %s, not a %s; only deleting and defining it can change that",
			def.Type().Namespace(), def.Name(), def.TypeLabel(), form.TypeLabel())
	}
	return def, exists, err
}

func isGeneric(name string) bool { return strings.HasSuffix(name, "*") }

// matching returns the definitions in a namespace that fit a name or a generic name.
func matching(defs *catalog.Catalog, ns object.Namespace, pattern string) []object.Definition {
	if isGeneric(pattern) {
		return slices.DeleteFunc(defs.Definitions(ns), func(def object.Definition) bool { return !mqsc.Match(pattern, def.Name()) })
	}
	if def, ok := defs.Definition(ns, pattern); ok {
		return []object.Definition{def}
	}
	return nil
}

// checkExists fails if a DISPLAY gives a name that is not generic, and no object has it.
func checkExists(defs *catalog.Catalog, ns object.Namespace, cmd call) error {
	if isGeneric(cmd.Name) {
		return nil
	}
	_, err := find(defs, ns, cmd.Name)
	return cmd.NameAt.Wrap(err)
}
