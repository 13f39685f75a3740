package dlqrules

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

type pattern func(*message.Message) bool

type textField struct {
	of    func(*message.Message) string
	check func(pattern string) error
}

// The limits are those of message.Descriptor.Check.
var textFields = map[string]textField{
	"APPLIDAT": {func(m *message.Message) string { return m.ApplIdentityData }, textCheck(32)},
	"APPLNAME": {func(m *message.Message) string { return m.PutApplName }, textCheck(message.MaxApplNameLength)},
	"DESTQ":    {func(m *message.Message) string { return m.DeadLetter.Queue }, CheckNamePattern},
	"DESTQM":   {func(m *message.Message) string { return m.DeadLetter.QMgr }, CheckNamePattern},
	"FORMAT":   {func(m *message.Message) string { return m.Format }, textCheck(8)},
	"REPLYQ":   {func(m *message.Message) string { return m.ReplyToQueue }, CheckNamePattern},
	"REPLYQM":  {func(m *message.Message) string { return m.ReplyToQMgr }, CheckNamePattern},
	"USERID":   {func(m *message.Message) string { return m.UserID }, textCheck(1024)},
}

var (
	queueVariables = map[string]textField{"&DESTQ": textFields["DESTQ"], "&REPLYQ": textFields["REPLYQ"]}
	qmgrVariables  = map[string]textField{"&DESTQM": textFields["DESTQM"], "&REPLYQM": textFields["REPLYQM"]}
)

type numberField struct {
	of      func(*message.Message) int32
	symbols map[string]int32
}

var numberFields = map[string]numberField{
	"APPLTYPE": {func(m *message.Message) int32 { return m.PutApplType }, applicationTypes},
	"FEEDBACK": {func(m *message.Message) int32 { return m.Feedback }, reasons},
	"MSGTYPE":  {func(m *message.Message) int32 { return int32(m.Type) }, messageTypes},
	"PERSIST":  {persistence, persistences},
	"REASON":   {func(m *message.Message) int32 { return int32(m.DeadLetter.Reason) }, reasons},
}

func persistence(m *message.Message) int32 {
	if m.Persistence == message.Persistent {
		return 1
	}
	return 0
}

func newPattern(keyword, value string) (pattern, error) {
	if value == "*" {
		return func(*message.Message) bool { return true }, nil
	}
	if field, isNumber := numberFields[keyword]; isNumber {
		wanted, err := number(value, field.symbols)
		if err == nil {
			err = checkNumber(keyword, wanted)
		}
		return func(m *message.Message) bool { return field.of(m) == wanted }, err
	}
	if keyword == "FORMAT" && strings.HasPrefix(value, "MQFMT_") {
		format, known := formats[value]
		if !known {
			return nil, fmt.Errorf("%s is not known: write the format's own name%s", object.Quote(value), hint(value, formats))
		}
		value = format
	}
	field, matches := textFields[keyword], Wildcard(value)
	return func(m *message.Message) bool { return matches(field.of(m)) }, field.check(value)
}

// Wildcard matches text in which ? stands for a character and * for any number. Blanks at the end do not count.
func Wildcard(text string) func(string) bool {
	literal := regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimRight(text, " "), "\uFFFD"))
	form := regexp.MustCompile("(?s)^" + wildcards.Replace(literal) + "$")
	return func(value string) bool { return form.MatchString(strings.TrimRight(value, " ")) }
}

var wildcards = strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".")

// ParseReason reads a reason or feedback code: a number, or a name such as MQRC_Q_FULL.
func ParseReason(text string) (int32, error) { return number(text, reasons) }

func number(text string, symbols map[string]int32) (int32, error) {
	if n, known := symbols[strings.ToUpper(text)]; known {
		return n, nil
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s is neither a number nor a constant that is known here%s", object.Quote(text), hint(text, symbols))
	}
	return int32(n), nil
}

func hint[V any](word string, known map[string]V) string {
	return object.Hint(word, slices.Sorted(maps.Keys(known)))
}

// The checks below refuse a pattern that can match nothing. Otherwise the messages that it was meant for would
// reach a later rule, which may discard them.

// CheckNamePattern refuses a pattern that no name of a queue or a queue manager can match.
func CheckNamePattern(pattern string) error {
	pattern = strings.TrimRight(pattern, " ")
	for _, r := range pattern {
		if r == '*' || r == '?' || object.ValidateName(object.QLocal, string(r)) == nil {
			continue
		}
		advice := "a pattern may hold only A-Z a-z 0-9 . / _ % and the wildcards ? and *"
		if r == ',' {
			advice = "a pattern is not a list, so give each name on its own"
		}
		return fmt.Errorf("no name can match %s, because it contains %+q; %s", object.Quote(pattern), r, advice)
	}
	return checkLength(pattern, object.MaxNameLength)
}

// textCheck returns the check for a field of free text. It refuses invisible characters, such as a no-break space.
func textCheck(limit int) func(string) error {
	return func(pattern string) error {
		for _, r := range pattern {
			if !unicode.IsPrint(r) {
				return fmt.Errorf("%s contains the invisible character %+q; remove it, or write ? in its place", object.Quote(pattern), r)
			}
		}
		return checkLength(pattern, limit)
	}
}

func checkLength(pattern string, limit int) error {
	if least := utf8.RuneCountInString(pattern) - strings.Count(pattern, "*"); least > limit {
		return fmt.Errorf("nothing can match %s, because it needs %d characters and the field holds at most %d", object.Quote(pattern), least, limit)
	}
	return nil
}

func checkNumber(keyword string, n int32) error {
	switch {
	case keyword == "PERSIST" && n != 0 && n != 1:
		return fmt.Errorf("a message's persistence is 0 or 1, not %d", n)
	case keyword == "MSGTYPE" && n == 0:
		return fmt.Errorf("no message has the type 0; one that was put without a type is MQMT_DATAGRAM (%d)", message.TypeDatagram)
	case keyword == "REASON" && n < 0:
		return fmt.Errorf("no reason code is negative, as %d is", n)
	}
	return nil
}
