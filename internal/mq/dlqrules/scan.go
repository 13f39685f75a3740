package dlqrules

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// entry is what remains to be read of a rule's joined lines. It ends with a newline, which is never consumed.
type entry []character

type character struct {
	rune
	at mqsc.Position
}

// setting is KEYWORD(value). A value without quotes is folded to upper case.
type setting struct {
	keyword, value string
	at, valueAt    mqsc.Position
}

func errorAt(at mqsc.Position, format string, args ...any) error {
	return &mqsc.Error{At: at, Code: reason.ParameterSyntaxError, Cause: fmt.Sprintf(format, args...)}
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// split drops comments, and joins lines: + continues at the next line's first word, and - at its first column.
func split(text string) (entries []entry, err error) {
	var joined entry
	var mark character
	for i, line := range strings.Split(lineEndings.Replace(text), "\n") {
		line = strings.TrimRightFunc(strings.TrimPrefix(line, "\uFEFF"), unicode.IsSpace)
		words := strings.TrimLeftFunc(line, unicode.IsSpace)
		// An indented * is a wildcard if the line before stopped within a value.
		if words == "" || line[0] == '*' || (words[0] == '*' || words[0] == '#') && !joined.inValue() {
			continue
		}
		at := mqsc.Position{Line: i + 1}
		if mark.rune == '+' {
			at.Column, line = utf8.RuneCountInString(line[:len(line)-len(words)]), words
		}
		for _, r := range line {
			at.Column++
			if r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) {
				return nil, errorAt(at, "this is not UTF-8 text; save the rules as UTF-8")
			}
			joined = append(joined, character{r, at})
		}
		if len(joined) > maxEntryLength {
			return nil, errorAt(joined[0].at, "the entry is longer than the limit of %d characters", maxEntryLength)
		}
		mark = joined[len(joined)-1]
		if mark.rune == '+' || mark.rune == '-' {
			joined = joined[:len(joined)-1]
			continue
		}
		at.Column++
		entries, joined, mark = append(entries, append(joined, character{'\n', at})), nil, character{}
	}
	if mark.rune != 0 {
		return nil, errorAt(mark.at, "the rules end after this continuation mark; finish the entry, or remove the %c", mark.rune)
	}
	return entries, nil
}

// inValue reports whether the entry ends inside parentheses. It looks back at most maxValueLength.
func (e entry) inValue() bool {
	for i := len(e) - 1; i >= max(len(e)-maxValueLength, 0); i-- {
		if e[i].rune == '(' || e[i].rune == ')' {
			return e[i].rune == '('
		}
	}
	return false
}

func (e *entry) takeWhile(wanted func(rune) bool) string {
	var text strings.Builder
	for ; len(*e) > 1 && wanted((*e)[0].rune); *e = (*e)[1:] {
		text.WriteRune((*e)[0].rune)
	}
	return text.String()
}

func (e *entry) take(r rune) bool {
	found := (*e)[0].rune == r
	if found {
		*e = (*e)[1:]
	}
	return found
}

func isBlank(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }

func inWord(r rune) bool { return !isBlank(r) && !strings.ContainsRune("()'", r) }

func (e entry) settings() (all []setting, err error) {
	for e.takeWhile(isBlank); len(e) > 1; e.takeWhile(isBlank) {
		first := e[0]
		s := setting{at: first.at, keyword: strings.ToUpper(e.takeWhile(inWord))}
		e.takeWhile(unicode.IsSpace)
		switch {
		case first.rune == '*' || first.rune == '#':
			return nil, errorAt(s.at, "a comment needs a line of its own")
		case first.rune == '+' || first.rune == '-':
			return nil, errorAt(s.at, "%c continues an entry only as the last character of a line", first.rune)
		case s.keyword == "":
			return nil, errorAt(s.at, "a keyword must come before this %c", first.rune)
		case !e.take('('):
			return nil, errorAt(s.at, "%s has no value in parentheses; an entry is made of KEYWORD(value), as in ACTION(RETRY)", object.Quote(s.keyword))
		}
		e.takeWhile(unicode.IsSpace)
		s.valueAt = e[0].at
		if s.value, err = e.value(); err != nil {
			return nil, err
		}
		e.takeWhile(unicode.IsSpace)
		if !e.take(')') {
			return nil, errorAt(e[0].at, "a ) must come here; a keyword takes one value, in quotes if it has blanks")
		}
		all = append(all, s)
	}
	return all, nil
}

func (e *entry) value() (value string, err error) {
	first := (*e)[0]
	if strings.ContainsRune("\"‘’“”`´", first.rune) {
		return "", errorAt(first.at, "rules quote text with ', not with %c", first.rune)
	}
	if first.rune != '\'' {
		value = strings.ToUpper(e.takeWhile(inWord))
	} else {
		var parts []string // Two quotes in a row stand for one.
		for e.take('\'') {
			parts = append(parts, e.takeWhile(func(r rune) bool { return r != '\'' }))
			if !e.take('\'') {
				return "", errorAt(first.at, "this quote is never closed")
			}
		}
		value = strings.Join(parts, "'")
	}
	if value == "" {
		return "", errorAt(first.at, "the value is empty; write a blank one as ' '")
	}
	if len(value) > maxValueLength {
		return "", errorAt(first.at, "the value is longer than the limit of %d bytes", maxValueLength)
	}
	return strings.TrimRight(value, " "), nil
}
