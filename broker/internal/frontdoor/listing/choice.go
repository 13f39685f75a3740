package listing

import (
	"reflect"
	"strings"
)

// choice is the option fields, as a tree of JSON names. A nil choice has everything.
type choice map[string]choice

func (s *Schema) parseChoice(text string) (choice, error) {
	if text == "" {
		return nil, nil
	}
	chosen := choice{s.identity: nil}
	for _, name := range splitList(text) {
		f, err := s.find("fields", name)
		if err != nil {
			return nil, err
		}
		chosen.add(f.path)
	}
	return chosen, nil
}

func (c choice) add(path []string) {
	within, has := c[path[0]]
	switch {
	case len(path) == 1:
		c[path[0]] = nil
	case !has:
		c[path[0]] = choice{}
		c.add(path)
	case within != nil:
		within.add(path[1:])
	}
}

// of returns the chosen parts of a value, in the shape that its JSON has.
func (c choice) of(v reflect.Value) any {
	if c == nil {
		return v.Interface()
	}
	parts := map[string]any{}
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = c.of(v.Index(i))
		}
		return items
	case reflect.Map:
		for name := range c {
			if item := v.MapIndex(reflect.ValueOf(name)); item.IsValid() {
				parts[name] = item.Interface()
			}
		}
	case reflect.Struct:
		for f, value := range v.Fields() {
			omitted := value.IsZero() && strings.Contains(f.Tag.Get("json"), ",omit")
			if within, chosen := c[jsonName(f)]; chosen && !omitted {
				parts[jsonName(f)] = within.of(value)
			}
		}
	default:
		return nil
	}
	return parts
}
