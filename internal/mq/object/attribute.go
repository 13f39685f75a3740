package object

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

type Support uint8

// The support levels. Every attribute accepts its default without a warning.
const (
	Honoured Support = iota // it has its effect
	Kept                    // it is stored and shown, with a warning, and has no effect; see ground
	Refused                 // ignoring it would mislead about safety, limits or data
)

func (s Support) String() string { return [...]string{"honoured", "kept", "refused"}[s] }

// Attribute describes one attribute of one form of object. Callers must not change it.
type Attribute struct {
	Keyword        string // in MQSC, such as MAXDEPTH
	Name           string // in HCL and JSON, such as max_depth
	Kind           Kind
	Description    string
	Default        Value
	Support        Support
	Why            string // the reason for a level other than Honoured
	ReadOnly       bool   // the queue manager sets it
	Secret         bool   // it is never shown
	OtherTransport bool   // it belongs to a listener that is not TCP, so it is shown only if it is set
	Extension      bool   // IBM MQ lacks it

	forms      form
	synonym    string
	min, max   int      // of a number, or the length of a text or an item
	words      []string // the choices; for a Toggle or Flag, true and then false; for an Integer, what it takes besides numbers
	isName     bool
	check      func(string) error
	exceptions []exception
	ground     ground // why it may be kept, if it or one of its values is
}

// exception gives some values of an attribute another support level. The first that matches applies.
type exception struct {
	values  *regexp.Regexp
	label   string // the values, in words
	support Support
	why     string
}

// SupportFor returns the support level of one value, and the reason if it is not Honoured.
func (a *Attribute) SupportFor(v Value) (Support, string) {
	for _, e := range a.exceptions {
		if e.values.MatchString(v.text) {
			return e.support, e.why
		}
	}
	return a.Support, a.Why
}

// Show returns v as users may see it, which hides a secret.
func (a *Attribute) Show(v Value) Value {
	if a.Secret && v.text != "" {
		return TextValue("********")
	}
	return v
}

// Format writes the attribute with value v as DISPLAY does: MAXDEPTH(5000), DESCR( ) or NOSHARE.
func (a *Attribute) Format(v Value) string { return Format(a.Keyword, a.Show(v)) }

// Format writes a keyword and its value as DISPLAY does.
func Format(keyword string, v Value) string {
	switch {
	case v.kind == Flag && v.Bool():
		return keyword
	case v.kind == Flag:
		return "NO" + keyword
	case v.text == "":
		return keyword + "( )"
	default:
		return keyword + "(" + v.String() + ")"
	}
}

// Range says in words which values the attribute takes.
func (a *Attribute) Range() string {
	switch {
	case a.Kind == Integer:
		return OneOf(append([]string{fmt.Sprintf("%d to %d", a.min, a.max)}, a.words...))
	case a.Kind == Flag:
		return a.Keyword + " or NO" + a.Keyword
	case a.Kind == List && a.words != nil:
		return "a list of " + OneOf(a.words)
	case a.Kind == List && a.isName:
		return fmt.Sprintf("a list of up to %d names", maxListItems)
	case a.Kind == List:
		return fmt.Sprintf("a list of texts of up to %d characters", a.max)
	case a.words != nil:
		return OneOf(a.words)
	case a.isName:
		return fmt.Sprintf("a name of up to %d characters", a.max)
	default:
		return fmt.Sprintf("up to %d characters", a.max)
	}
}

// maxListItems bounds every list; it is IBM's limit for the longest, a namelist.
const maxListItems = 256

// parse reads a user's text. Only a List takes several texts.
func (a *Attribute) parse(texts []string) (Value, error) {
	if a.Kind == List {
		return a.parseList(texts)
	}
	if len(texts) > 1 {
		return Value{}, a.invalid("takes one value, not %d; put quotes around a value with blanks or commas", len(texts))
	}
	text := strings.Join(texts, "")
	switch a.Kind {
	case Integer:
		return a.parseInteger(strings.TrimSpace(text))
	case Choice:
		word, err := a.parseWord(a.wordForBool(text))
		return WordValue(word), err
	case Toggle, Flag:
		return a.parseSwitch(text)
	default:
		text, err := a.parseText(text)
		return TextValue(text), err
	}
}

func (a *Attribute) invalid(format string, args ...any) error {
	return reason.Errorf(reason.AttributeValueError, "%s %s", a.Keyword, fmt.Sprintf(format, args...))
}

func (a *Attribute) parseInteger(text string) (Value, error) {
	if word := strings.ToUpper(text); slices.Contains(a.words, word) {
		return Value{kind: Integer, text: word}, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < a.min || n > a.max {
		return Value{}, a.invalid("takes a whole number from %s, not %s", a.Range(), Quote(text))
	}
	return IntValue(n), nil
}

func (a *Attribute) parseWord(text string) (string, error) {
	word := strings.ToUpper(strings.TrimSpace(text))
	if !slices.Contains(a.words, word) {
		return "", a.invalid("takes %s, not %s%s", OneOf(a.words), Quote(text), Hint(word, a.words))
	}
	return word, nil
}

// wordForBool lets HCL and JSON say true and false for a choice that has YES and NO among its words.
func (a *Attribute) wordForBool(text string) string {
	i := slices.Index([]string{"true", "false"}, strings.ToLower(text))
	if i >= 0 && slices.Contains(a.words, yesNo[0]) && slices.Contains(a.words, yesNo[1]) {
		return yesNo[i]
	}
	return text
}

// parseSwitch also takes true and false, which is how HCL and JSON say it.
func (a *Attribute) parseSwitch(text string) (Value, error) {
	if lower := strings.ToLower(text); lower == "true" || lower == "false" {
		return switchValue(a.Kind, a.words, lower == "true"), nil
	}
	word, err := a.parseWord(text)
	return switchValue(a.Kind, a.words, word == a.words[0]), err
}

// parseText validates a text. It drops trailing blanks, which in IBM MQ's fixed-width fields are padding.
func (a *Attribute) parseText(text string) (string, error) {
	text = strings.TrimRight(text, " \t")
	switch length := utf8.RuneCountInString(text); {
	case a.isName:
		if problem := nameProblem(text, a.max); problem != "" {
			return "", a.invalid("%s %s", Quote(text), problem)
		}
	case length > a.max:
		return "", a.invalid("has %d characters; the limit is %d", length, a.max)
	case !utf8.ValidString(text):
		return "", a.invalid("is not UTF-8 text")
	case strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
		return "", a.invalid("cannot hold a line break or another control character")
	case a.check != nil:
		return text, a.check(text)
	}
	return text, nil
}

func (a *Attribute) parseList(texts []string) (Value, error) {
	parseItem := a.parseText
	if a.words != nil {
		parseItem = a.parseWord
	}
	if a.words != nil || a.isName {
		texts = strings.SplitN(strings.Join(texts, ","), ",", maxListItems+1)
	}
	if len(texts) > maxListItems {
		return Value{}, a.invalid("takes at most %d items", maxListItems)
	}
	var items []string
	for _, text := range texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		if a.isName {
			text = strings.TrimSpace(text)
		}
		item, err := parseItem(text)
		if err != nil {
			return Value{}, err
		}
		items = append(items, item)
	}
	if items == nil {
		return a.Default, nil
	}
	return ListValue(items), nil
}
