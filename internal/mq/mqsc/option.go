package mqsc

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/ippattern"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// option is a parameter that controls a command. Unlike an attribute, it is not stored.
type option struct {
	keyword, synonym string
	isFlag           bool     // written as REPLACE or NOREPLACE
	isList           bool     // it takes up to maxListItems values
	min, max         int      // of a number
	words            []string // if not nil, its values
	refusedWords     []string // valid in IBM MQ only
	refused          string   // why those words, or if there are none the option, cannot be used
	kept, initial    string   // kept says why a value other than initial has no effect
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

func (o option) alias(keyword string) option {
	o.synonym = keyword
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
		return nil, SyntaxError(p.ValueAt, "%s takes at most %d items", p.Keyword, maxListItems)
	}
	for _, item := range p.Values {
		p.Values = []string{item}
		value, err := o.read(p, negated)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func (o *option) read(p Param, negated bool) (string, error) {
	if o.refused != "" && len(o.refusedWords) == 0 {
		return "", unsupported(p.At, "%s is not supported here: %s", o.keyword, o.refused)
	}
	if o.isFlag {
		return readFlag(p, negated)
	}
	if p.Values == nil || len(p.Values) > 1 {
		return "", SyntaxError(p.ValueAt, "%s takes one value in parentheses", p.Keyword)
	}
	value := strings.TrimSpace(strings.Join(p.Values, ""))
	if n, err := strconv.Atoi(value); o.max > 0 && (err != nil || n < o.min || n > o.max) {
		return "", SyntaxError(p.ValueAt, "%s takes a whole number from %d to %d, not %s", p.Keyword, o.min, o.max, object.Quote(value))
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
		return "", SyntaxError(p.ValueAt, "%s takes %s, not %s%s", p.Keyword, object.OneOf(o.words), object.Quote(value), object.Hint(word, o.words))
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
		return "", SyntaxError(p.ValueAt, "%s stands alone, or takes YES or NO", p.Keyword)
	}
	if on != negated {
		return "YES", nil
	}
	return "NO", nil
}
