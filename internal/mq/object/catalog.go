package object

import "github.com/ferrymq/ferry/internal/mq/reason"

// Catalog is a set of definitions: a queue manager's, or those that a script has made so far.
type Catalog interface {
	Definition(ns Namespace, name string) (Definition, bool)
}

// Find looks for the named object, which must have one of the forms. An object of another type is returned with an
// error. If no object has the name, Find returns the first form under that name.
func Find(catalog Catalog, name string, forms ...Definition) (def Definition, found bool, err error) {
	for _, form := range forms {
		if def, _ := catalog.Definition(form.Type().Namespace(), name); def.schema == form.schema {
			return def, true, nil
		}
	}
	ns := forms[0].Type().Namespace()
	if other, taken := catalog.Definition(ns, name); taken {
		return other, true, reason.Errorf(reason.DefinitionWrongType, "the %s %s is a %s, not a %s", ns, name, other.TypeLabel(), forms[0].TypeLabel())
	}
	return forms[0].Renamed(name), false, nil
}

// FromTemplate returns what a new object of d's form and name starts as: its SYSTEM default object or, if that is gone,
// the built-in defaults.
func (d Definition) FromTemplate(catalog Catalog) Definition {
	if template, _ := catalog.Definition(d.Type().Namespace(), d.Template()); template.schema == d.schema {
		return template.Renamed(d.name)
	}
	return Definition{d.schema, d.name, d.schema.defaults}
}
