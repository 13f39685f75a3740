package mqsc

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Command is a command that Ferry supports, with its synonyms spelled out and its options checked.
// The values of its attributes are checked when it is applied to a definition.
type Command struct {
	Verb, Type string
	Name       string
	NameAt     Position // of the type, if there is no name
	Settings   []Param  // the attributes of DEFINE and ALTER
	Show       []string // the keywords that DISPLAY asks for, ALL among them
	Where      *Filter
	Warnings   []string
	// Doors tells Apply which channels govern applications, and so have an effect.
	Doors object.Doors

	rule       *rule
	options    map[string]Param
	inserts    []Insert // those that it uses
	unexpanded []Param  // its parameters as they were written
}

// NewCommand makes a command from its parts, as IBM's runCommandJSON gives them. Verb, type and
// keywords may be in any letter case; the name and the values are taken as if quoted. A flag such as
// REPLACE or SHARE may have the value yes or no. A DISPLAY without a name shows every object;
// other verbs ignore show.
func NewCommand(verb, objectType, name string, params []Param, show ...string) (Command, error) {
	all := []Param{{Keyword: strings.ToUpper(verb)}, {Keyword: strings.ToUpper(objectType)}}
	r, err := findRule(all[0], all[1])
	if err != nil {
		return Command{}, err
	}
	if name == "" && r.verb == "DISPLAY" && r.name != noName {
		name = "*"
	}
	if name != "" {
		all[1].Values = []string{name}
	}
	for _, p := range params {
		p.Keyword = strings.ToUpper(p.Keyword)
		all = append(all, p)
	}
	if r.verb == "DISPLAY" {
		for _, keyword := range show {
			all = append(all, Param{Keyword: strings.ToUpper(keyword)})
		}
	}
	return bind(all)
}

func (c Command) String() string {
	if c.Name == "" {
		return c.Verb + " " + c.Type
	}
	return c.Verb + " " + c.Type + "(" + c.Name + ")"
}

// Option returns the value of an option such as MODE or LIKE, or "" if it was not given.
func (c Command) Option(keyword string) string { return strings.Join(c.options[keyword].Values, "") }

// List returns the items of an option such as AUTHADD, without those that are blank.
func (c Command) List(keyword string) []string {
	return slices.DeleteFunc(append([]string(nil), c.options[keyword].Values...), func(item string) bool { return item == "" })
}

// Options writes the options as MQSC does, in order of keyword.
func (c Command) Options() string {
	var words []string
	for _, keyword := range slices.Sorted(maps.Keys(c.options)) {
		words = append(words, keyword+"("+strings.Join(c.options[keyword].Values, ",")+")")
	}
	return strings.Join(words, " ")
}

// Number returns the value of an option such as SEQNUM, or otherwise if it was not given.
func (c Command) Number(keyword string, otherwise int) int {
	if n, err := strconv.Atoi(c.Option(keyword)); err == nil {
		return n
	}
	return otherwise
}

func (c Command) OptionAt(keyword string) Position { return c.options[keyword].ValueAt }

// Flag reports whether an option such as REPLACE or IGNSTATE(YES) is on.
func (c Command) Flag(keyword string) bool { return c.Option(keyword) == "YES" }

// Forms returns the built-in defaults of each form of object that the command can be about. For
// DEFINE and ALTER that is one, unless it is about a channel and lacks CHLTYPE.
func (c Command) Forms() []object.Definition {
	kind := object.ChannelKind(c.Option("CHLTYPE"))
	return slices.DeleteFunc(c.rule.forms(), func(form object.Definition) bool {
		return kind != "" && kind != "ALL" && kind != object.ChannelType.Of(form)
	})
}

// Apply sets the command's attributes on def. It also returns a warning for each that is kept without effect.
func (c Command) Apply(def object.Definition) (object.Definition, []string, error) {
	def, warnings, errs := c.applyEach(def)
	return def, warnings, cmp.Or(errs...)
}

// applyEach is Apply with an error for each setting that fails, so that one does not hide the next.
func (c Command) applyEach(def object.Definition) (_ object.Definition, warnings []string, errs []error) {
	if noEffect := c.Doors.NoEffectWarning(def); noEffect != "" {
		warnings = append(warnings, noEffect)
	}
	for _, p := range c.Settings {
		at := p.ValueAt
		if _, _, known := def.Lookup(p.Keyword); !known {
			at = p.At
		}
		var err error
		if def, err = def.Set(p.Keyword, p.Values...); err != nil {
			errs = append(errs, at.Wrap(err))
		} else if warning := c.Doors.Warning(def, p.Keyword); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return def, append(warnings, def.RefusedValues()...), errs
}

// Match reports whether name fits pattern, which is a name or a prefix followed by *.
func Match(pattern, name string) bool {
	if prefix, generic := strings.CutSuffix(pattern, "*"); generic {
		return strings.HasPrefix(name, prefix)
	}
	return name == pattern
}
