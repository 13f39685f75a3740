package mqsc

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/ippattern"
	"github.com/ferrymq/ferry/internal/mq/object"
)

type nameRule uint8

const (
	oneName nameRule = iota
	genericName
	noName
	anyText     // A * is part of it.
	topicString // The same, and it may be blank.
)

// rule is the grammar of one command that Ferry supports.
type rule struct {
	verb, objectType string
	name             nameRule
	defaultName      string        // if not empty, the name may be left out
	types            []object.Type // whose attributes it sets or shows
	options          []option
	needs            [][]string // from each group, at least one option
	excludes         []string   // two options that cannot stand together
	shows            []string   // what DISPLAY shows besides attributes
	groups           []string   // IBM MQ's names for sets of attributes, taken as ALL
	lacks            []string   // what IBM MQ shows and Ferry does not
}

func (r *rule) String() string { return r.verb + " " + r.objectType }

func (r *rule) setsAttributes() bool { return r.verb == "DEFINE" || r.verb == "ALTER" }

// isReadOnly reports whether DISPLAY shows the keyword for the rule's type, which has no such attribute.
// A dump lists those, and some tools leave them uncommented.
func (r *rule) isReadOnly(keyword string) bool {
	i := slices.IndexFunc(rules, func(other *rule) bool { return other.verb == "DISPLAY" && other.objectType == r.objectType })
	return slices.Contains(rules[i].shows, keyword) || slices.Contains(rules[i].lacks, keyword)
}

func (r *rule) forms() []object.Definition {
	return slices.DeleteFunc(object.Forms(), func(d object.Definition) bool { return !slices.Contains(r.types, d.Type()) })
}

// option returns nil if there is none. negated is true for the NO form of a flag.
func (r *rule) option(keyword string) (found *option, negated bool) {
	for i := range r.options {
		o := &r.options[i]
		if keyword == o.keyword || keyword == o.synonym && keyword != "" {
			return o, false
		}
		if o.isFlag && keyword == "NO"+o.keyword {
			return o, true
		}
	}
	return nil, false
}

func (r *rule) optionKeywords() []string {
	var keywords []string
	for _, o := range r.options {
		keywords = append(keywords, o.keyword)
	}
	if r.verb == "DISPLAY" {
		keywords = append(keywords, "WHERE")
	}
	return keywords
}

// describe spells out a group of options with the values that they take.
func (r *rule) describe(keywords []string) string {
	var parts []string
	for _, keyword := range keywords {
		values := "name"
		if o, _ := r.option(keyword); o.words != nil {
			values = strings.Join(o.words, "|")
		}
		parts = append(parts, keyword+"("+values+")")
	}
	return object.OneOf(parts)
}

// option is a parameter that steers a command, unlike an attribute, which is stored.
type option struct {
	keyword, synonym string
	isFlag           bool     // written as REPLACE or NOREPLACE
	isList           bool     // it takes up to maxListItems values
	min, max         int      // of a number
	words            []string // if not nil, its values
	refusedWords     []string // valid in IBM MQ only
	refused          string   // why those words, or if there are none the option, cannot be used
	kept, initial    string   // why a value other than initial has no effect
	isAddress        bool     // it is an IP address, or a pattern of them
}

func flagOption(keyword string) option { return option{keyword: keyword, isFlag: true} }

func nameOption(keyword string) option { return option{keyword: keyword} }

func addressOption(keyword string) option { return option{keyword: keyword, isAddress: true} }

func numberOption(keyword string, lowest, highest int) option {
	return option{keyword: keyword, min: lowest, max: highest}
}

func wordOption(keyword, words string) option {
	return option{keyword: keyword, words: strings.Fields(words)}
}

func (o option) refusing(words, why string) option {
	o.refusedWords, o.refused = strings.Fields(words), why
	return o
}

func (o option) withoutEffect(initial, why string) option {
	o.initial, o.kept = initial, why
	return o
}

func (o option) list() option {
	o.isList = true
	return o
}

const maxListItems = 256

// readAll gives the one value of an option, or the items of a list.
func (o *option) readAll(p Param, negated bool) (values []string, err error) {
	if !o.isList || len(p.Values) == 0 {
		value, err := o.read(p, negated)
		return []string{value}, err
	}
	if len(p.Values) > maxListItems {
		return nil, syntaxError(p.ValueAt, "%s takes at most %d items", p.Keyword, maxListItems)
	}
	for _, item := range p.Values {
		p.Values = []string{item}
		value, err := o.read(p, negated)
		values = append(values, value)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (o option) alias(keyword string) option {
	o.synonym = keyword
	return o
}

func (o *option) read(p Param, negated bool) (string, error) {
	if o.refused != "" && len(o.refusedWords) == 0 {
		return "", unsupported(p.At, "%s is not supported here: %s", o.keyword, o.refused)
	}
	if o.isFlag {
		return readFlag(p, negated)
	}
	if p.Values == nil || len(p.Values) > 1 {
		return "", syntaxError(p.ValueAt, "%s takes one value in parentheses", p.Keyword)
	}
	value := strings.TrimSpace(strings.Join(p.Values, ""))
	if n, err := strconv.Atoi(value); o.max > 0 && (err != nil || n < o.min || n > o.max) {
		return "", syntaxError(p.ValueAt, "%s takes a whole number from %d to %d, not %s", p.Keyword, o.min, o.max, object.Quote(value))
	}
	if _, err := ippattern.Parse(value); o.isAddress && err != nil {
		return "", unsupported(p.ValueAt, "%v", err)
	}
	if o.words == nil {
		return value, nil
	}
	word := strings.ToUpper(value)
	if slices.Contains(o.refusedWords, word) {
		return "", unsupported(p.ValueAt, "%s(%s) is not supported: %s", o.keyword, word, o.refused)
	}
	if !slices.Contains(o.words, word) {
		return "", syntaxError(p.ValueAt, "%s takes %s, not %s%s", p.Keyword, object.OneOf(o.words), object.Quote(value), object.Hint(word, o.words))
	}
	return word, nil
}

// readFlag returns YES or NO. JSON has no bare words, so a flag may also have one of those as its value.
func readFlag(p Param, negated bool) (string, error) {
	on := true
	switch value := strings.ToUpper(strings.Join(p.Values, " ")); {
	case value == "NO" || value == "FALSE":
		on = false
	case p.Values != nil && value != "YES" && value != "TRUE":
		return "", syntaxError(p.ValueAt, "%s stands alone, or takes YES or NO", p.Keyword)
	}
	if on != negated {
		return "YES", nil
	}
	return "NO", nil
}

func canonical(synonyms map[string]string, word string) string {
	if full, ok := synonyms[word]; ok {
		return full
	}
	return word
}

// findRule tells a command that Ferry supports from one that only IBM MQ has, and both from a mistake.
func findRule(verbParam, typeParam Param) (*rule, error) {
	verb, objectType := canonical(verbSynonyms, verbParam.Keyword), canonical(typeSynonyms, typeParam.Keyword)
	valid, ok := commandTypes[verb]
	if !ok {
		verbs := slices.Sorted(maps.Keys(commandTypes))
		hint := object.Hint(verb, verbs)
		if verbParam.Values != nil || hint == "" {
			hint = "; if it belongs to the command before, end the line before with +"
		}
		return nil, syntaxError(verbParam.At, "%s is not an MQSC command%s", object.Quote(verb), hint)
	}
	if verbParam.Values != nil || objectType == "" {
		return nil, syntaxError(verbParam.At, "%s needs a type of object after it, such as %s", verb, valid[0])
	}
	if i := slices.IndexFunc(rules, func(r *rule) bool { return r.verb == verb && r.objectType == objectType }); i >= 0 {
		return rules[i], nil
	}
	if slices.Contains(valid, objectType) {
		return nil, unsupported(verbParam.At, "%s %s is not supported by Ferry%s", verb, objectType, whyLacking(objectType))
	}
	hint := object.Hint(objectType, valid)
	if hint == "" {
		hint = "; it takes " + object.OneOf(valid)
	}
	return nil, syntaxError(typeParam.At, "%s is not a type of object for %s%s", object.Quote(objectType), verb, hint)
}

// Supported lists the commands that Ferry supports, each as its verb and type.
func Supported() []string {
	commands := make([]string, len(rules))
	for i, r := range rules {
		commands[i] = r.String()
	}
	return commands
}
