package object

import (
	"maps"
	"slices"
	"strconv"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Changes returns, by keyword, those of the settings that would change d. A nil setting asks for the value that defaults
// has. A setting that repeats what d shows is left out unchecked, since d may hold a value that Set refuses.
func (d Definition) Changes(settings map[string][]string, defaults Definition) (map[string][]string, error) {
	changes, givenAs := map[string][]string{}, map[*Attribute]string{}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		a, current, known := d.Lookup(name)
		if !known {
			return nil, d.unknownAttribute(name)
		}
		if other, twice := givenAs[a]; twice {
			return nil, reason.Errorf(reason.ParameterSyntaxError, "%s and %s are the same attribute: give one of them", other, name)
		}
		givenAs[a] = name
		texts := settings[name]
		if texts == nil {
			_, initial, _ := defaults.Lookup(name)
			texts = initial.texts()
		}
		if slices.Equal(texts, current.texts()) {
			continue
		}
		if v, err := a.parse(texts); err != nil {
			return nil, err
		} else if v != current {
			changes[a.Keyword] = texts
		}
	}
	return changes, nil
}

// texts returns the value as a request gives back its JSON.
func (v Value) texts() []string {
	switch v.kind {
	case List:
		return v.Items()
	case Toggle, Flag:
		return []string{strconv.FormatBool(v.Bool())}
	default:
		return []string{v.text}
	}
}

// Hides reports whether the texts are what Show puts in place of the attribute's secret.
func (a *Attribute) Hides(texts []string) bool {
	return a.Secret && slices.Equal(texts, a.Show(TextValue("secret")).texts())
}

// Limits say, as data, which values an attribute takes.
type Limits struct {
	// Min and Max bound a number. For a text, or the items of a list, Max is the longest length.
	Min, Max int
	// Words are the choices; for a switch, its words for true and false; and for a number, what it takes besides numbers.
	Words  []string
	IsName bool // It holds the name of an object, or a list of such names.
}

func (a *Attribute) Limits() Limits { return Limits{a.min, a.max, slices.Clone(a.words), a.isName} }
