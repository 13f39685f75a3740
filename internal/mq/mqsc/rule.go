package mqsc

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

type nameRule uint8

const (
	oneName nameRule = iota
	genericName
	noName
	anyText     // A * in the name is an ordinary character.
	topicString // Like anyText, and it may be blank.
)

// rule is the grammar of one command that Ferry supports.
type rule struct {
	verb, objectType string
	name             nameRule
	defaultName      string        // if not empty, the name may be left out
	types            []object.Type // whose attributes it sets or shows
	options          []option
	needs            [][]string // at least one option of each group must be given
	excludes         []string   // two options that cannot be given together
	shows            []string   // what DISPLAY shows besides attributes
	groups           []string   // IBM MQ's names for sets of attributes, taken as ALL
	notRecorded      []string   // what IBM MQ shows and Ferry does not
}

func (r *rule) String() string { return r.verb + " " + r.objectType }

func (r *rule) setsAttributes() bool {
	return len(r.types) > 0 && (r.verb == "DEFINE" || r.verb == "ALTER")
}

// isReadOnly reports whether the keyword is one that DISPLAY shows for the rule's type, but that cannot be set. IBM's
// dumps list those, and some tools leave them uncommented.
func (r *rule) isReadOnly(keyword string) bool {
	i := slices.IndexFunc(rules, func(other *rule) bool { return other.verb == "DISPLAY" && other.objectType == r.objectType })
	return slices.Contains(rules[i].shows, keyword) || slices.Contains(rules[i].notRecorded, keyword)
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

func canonical(synonyms map[string]string, word string) string { return cmp.Or(synonyms[word], word) }

// findRule returns the rule for a verb and type. Its error distinguishes a command that only IBM MQ has from a mistake.
func findRule(verbParam, typeParam Param) (*rule, error) {
	verb, objectType := canonical(verbSynonyms, verbParam.Keyword), canonical(typeSynonyms, typeParam.Keyword)
	valid, ok := commandTypes[verb]
	if !ok {
		verbs := slices.Sorted(maps.Keys(commandTypes))
		hint := object.Hint(verb, verbs)
		if verbParam.Values != nil || hint == "" {
			hint = "; if it belongs to the command before, end the line before with +"
		}
		return nil, SyntaxError(verbParam.At, "%s is not an MQSC command%s", object.Quote(verb), hint)
	}
	if verbParam.Values != nil || objectType == "" {
		return nil, SyntaxError(verbParam.At, "%s needs a type of object after it, such as %s", verb, valid[0])
	}
	if i := slices.IndexFunc(rules, func(r *rule) bool { return r.verb == verb && r.objectType == objectType }); i >= 0 {
		return rules[i], nil
	}
	if slices.Contains(valid, objectType) {
		return nil, unsupported(verbParam.At, "%s %s is not supported by Ferry%s", verb, objectType, whyUnsupported[objectType])
	}
	hint := object.Hint(objectType, valid)
	if hint == "" {
		hint = "; it takes " + object.OneOf(valid)
	}
	return nil, SyntaxError(typeParam.At, "%s is not a type of object for %s%s", object.Quote(objectType), verb, hint)
}

// Supported lists the commands that Ferry supports, each as its verb and type.
func Supported() []string {
	commands := make([]string, len(rules))
	for i, r := range rules {
		commands[i] = r.String()
	}
	return commands
}
