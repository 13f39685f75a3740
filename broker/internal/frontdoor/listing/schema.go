package listing

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Schema knows the fields of one list's rows.
type Schema struct {
	byName   map[string]*field // By each of its names, in lower case.
	names    []string          // What a mistaken name is compared with.
	identity string            // The first field, which a row always shows.
}

// field is a part of a row's JSON, at any depth.
type field struct {
	path      []string
	index     []int  // Of the struct field, at each step of the path.
	attribute string // If it is set, the row's definition has the value.
	isValue   bool   // It can be compared, which an object cannot.
	isTime    bool
	isLate    bool // It is filled in only for the rows of the page, so it can be chosen and not compared.
	isDecimal bool // It is compared in thousandths.
}

// attributesField is where a row's JSON has the attributes of its definition.
const attributesField = "attributes"

var (
	// wordFields hold one of a few words, and so are compared in any letter case.
	wordFields = strings.Fields("type state substate role liveness instance bind protocol support object_type user_source check_client unit_state unit_type")
	// lateFields are late in every row that has them. Any other late field has the tag listing:"late".
	lateFields = []string{"etag", "warnings"}
)

// NewSchema describes rows whose Value is a *T, and whose Definition has one of the forms. A field is named by its path, as
// status.depth is, by the last part of that, or by its MQSC keyword, which a struct field gives in the tag mqsc. If two fields
// have the same short name, it means the one at the top, or else the attribute.
func NewSchema[T any](forms ...object.Definition) *Schema {
	s := &Schema{byName: map[string]*field{}, identity: jsonName(reflect.TypeFor[T]().Field(0))}
	nested := s.addFields(reflect.TypeFor[T](), &field{})
	for _, form := range forms {
		for a := range form.All() {
			s.add(&field{path: []string{attributesField, a.Name}, attribute: a.Name, isValue: true}, a.Keyword)
		}
	}
	for ; len(nested) > 0; nested = nested[1:] {
		nested = append(nested, nested[0]()...)
	}
	return s
}

// addition adds the fields of one struct, and returns the additions for the structs within it. They are made level by level,
// so that a short name means the field nearest the top.
type addition func() []addition

func (s *Schema) addFields(t reflect.Type, parent *field) (nested []addition) {
	for i := range t.NumField() {
		name := jsonName(t.Field(i))
		if name == "" {
			continue
		}
		inner := t.Field(i).Type
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		f := &field{path: append(slices.Clip(parent.path), name), index: append(slices.Clip(parent.index), i), isTime: inner == reflect.TypeFor[time.Time]()}
		f.isDecimal = inner.Kind() == reflect.Float64
		isObject := inner.Kind() == reflect.Struct && !f.isTime
		f.isLate = parent.isLate || slices.Contains(lateFields, name) || t.Field(i).Tag.Get("listing") == "late"
		f.isValue = !isObject && inner.Kind() != reflect.Map && inner.Kind() != reflect.Interface && !f.isLate
		s.add(f, t.Field(i).Tag.Get("mqsc"))
		if isObject {
			nested = append(nested, func() []addition { return s.addFields(inner, f) })
		}
	}
	return nested
}

func (s *Schema) add(f *field, keyword string) {
	names := []string{f.String(), f.name(), strings.ToLower(keyword)}
	if f.isAge() {
		names = append(names, "age")
	}
	for _, name := range names {
		if name != "" && s.byName[name] == nil {
			s.byName[name] = f
			s.names = append(s.names, name)
		}
	}
}

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return strings.TrimPrefix(name, "-")
}

// find returns the field that an option names.
func (s *Schema) find(option, name string) (*field, error) {
	lower := strings.ToLower(strings.TrimSpace(name))
	switch f := s.byName[lower]; {
	case f == nil:
		return nil, web.BadRequest("%s names %s, and the rows of this list have no such field%s", option, object.Quote(name), object.Hint(lower, s.names))
	case !f.isValue && option != "fields":
		return nil, web.BadRequest("%s cannot compare %s: name a field that holds a number, a text or a time", option, f)
	default:
		return f, nil
	}
}

func (f *field) String() string { return strings.Join(f.path, ".") }

func (f *field) name() string { return f.path[len(f.path)-1] }

func (f *field) isAge() bool { return strings.HasSuffix(f.name(), "age_seconds") }

// values returns the field's value in a row. There is none if the row lacks the field, and there are several if the
// field is in each item of an array.
func (f *field) values(row Row) []object.Value {
	if f.attribute == "" {
		return f.collect(nil, reflect.ValueOf(row.Value), f.index)
	}
	if a, v, has := row.Definition.Lookup(f.attribute); has {
		return []object.Value{a.Show(v)}
	}
	return nil
}

func (f *field) collect(found []object.Value, v reflect.Value, index []int) []object.Value {
	switch v = reflect.Indirect(v); {
	case !v.IsValid():
		return found
	case len(index) == 0:
		if f.isTime && v.IsZero() {
			return found
		}
		return append(found, f.valueOf(v))
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			found = f.collect(found, v.Index(i), index)
		}
		return found
	default:
		return f.collect(found, v.Field(index[0]), index[1:])
	}
}

func (f *field) valueOf(v reflect.Value) object.Value {
	switch {
	case f.isTime:
		return object.TextValue(orderedTime(v.Interface().(time.Time)))
	case f.isDecimal:
		return object.IntValue(thousandths(v.Float()))
	case v.CanInt():
		return object.IntValue(int(v.Int()))
	case v.CanUint():
		return object.IntValue(int(v.Uint()))
	case v.Kind() == reflect.Bool:
		return object.BoolValue(v.Bool())
	case v.Kind() == reflect.Slice:
		items, _ := v.Interface().([]string)
		return object.ListValue(items)
	case slices.Contains(wordFields, f.name()):
		return object.WordValue(strings.ToUpper(v.String()))
	default:
		return object.TextValue(v.String())
	}
}

func thousandths(n float64) int { return int(math.Round(n * 1000)) }

// orderedTime writes a time so that texts compare as their times do.
func orderedTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000000Z") }
