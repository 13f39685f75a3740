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

// A form is a definition with the built-in defaults. It stands for a type of object and, for a channel, its CHLTYPE.

// existing returns the object that has form's name in its namespace, whatever its type.
func existing(defs *catalog.Catalog, form object.Definition) (object.Definition, bool) {
	return defs.Definition(form.Type().Namespace(), form.Name())
}

// fromTemplate returns what a new object starts as. If its SYSTEM default object is gone, that is the built-in form.
func fromTemplate(defs *catalog.Catalog, form object.Definition) object.Definition {
	if template, ok := existing(defs, form.Renamed(form.Template())); ok && template.TypeLabel() == form.TypeLabel() {
		return template.Renamed(form.Name())
	}
	return form
}

// find returns a definition, or an error that suggests a similar name.
func find(defs *catalog.Catalog, ns object.Namespace, name string) (object.Definition, error) {
	if def, ok := defs.Definition(ns, name); ok {
		return def, nil
	}
	var names []string
	hint := ""
	for _, def := range defs.Definitions(ns) {
		names = append(names, def.Name())
		if strings.EqualFold(def.Name(), name) {
			hint = "; there is '" + def.Name() + "', and MQSC keeps lower case only inside quotes"
		}
	}
	return object.Definition{}, reason.Errorf(reason.UnknownObjectName, "there is no %s %s%s", ns, object.Quote(name), cmp.Or(hint, object.Hint(name, names)))
}

// checkSameForm refuses to turn an object into one of another type, or a channel into one of another CHLTYPE.
func checkSameForm(existing, wanted object.Definition) error {
	if existing.TypeLabel() == wanted.TypeLabel() {
		return nil
	}
	return reason.Errorf(reason.DefinitionWrongType, "the %s %s is a %s, not a %s; only deleting and defining it can change that",
		existing.Type().Namespace(), existing.Name(), existing.TypeLabel(), wanted.TypeLabel())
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
