package dlqrules

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// setting is KEYWORD(value). A value without quotes is folded to upper case.
type setting struct {
	keyword, value string
	at, valueAt    mqsc.Position
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// split drops comments, and joins lines into entries: + continues at the next line's first word, and - at its first column.
func split(text string) (entries []mqsc.Scanner, err error) {
	var joined []mqsc.Character
	var mark mqsc.Character
	for i, line := range strings.Split(lineEndings.Replace(text), "\n") {
		line = strings.TrimRightFunc(strings.TrimPrefix(line, "\uFEFF"), unicode.IsSpace)
		words := strings.TrimLeftFunc(line, unicode.IsSpace)
		// An indented * is a wildcard if the line before stopped within a value.
		if words == "" || line[0] == '*' || (words[0] == '*' || words[0] == '#') && !inValue(joined) {
			continue
		}
		at := mqsc.Position{Line: i + 1}
		if mark.Rune == '+' {
			at.Column, line = utf8.RuneCountInString(line[:len(line)-len(words)]), words
		}
		for _, r := range line {
			at.Column++
			if r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) {
				return nil, mqsc.SyntaxError(at, "this is not UTF-8 text; save the rules as UTF-8")
			}
			joined = append(joined, mqsc.Character{Rune: r, At: at})
		}
		if len(joined) > maxEntryLength {
			return nil, mqsc.SyntaxError(joined[0].At, "the entry is longer than the limit of %d characters", maxEntryLength)
		}
		mark = joined[len(joined)-1]
		if mark.Rune == '+' || mark.Rune == '-' {
			joined = joined[:len(joined)-1]
			continue
		}
		at.Column++
		entries = append(entries, append(joined, mqsc.Character{Rune: '\n', At: at}))
		joined, mark = nil, mqsc.Character{}
	}
	if mark.Rune != 0 {
		return nil, mqsc.SyntaxError(mark.At, "the rules end after this continuation mark; finish the entry, or remove the %c", mark.Rune)
	}
	return entries, nil
}

// inValue reports whether an unfinished entry ends inside parentheses. It looks back at most maxValueLength.
func inValue(e []mqsc.Character) bool {
	for i := len(e) - 1; i >= max(len(e)-maxValueLength, 0); i-- {
		if e[i].Rune == '(' || e[i].Rune == ')' {
			return e[i].Rune == '('
		}
	}
	return false
}

func isBlank(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }

func readSettings(e mqsc.Scanner) (all []setting, err error) {
	for e.TakeWhile(isBlank); !e.AtEnd(); e.TakeWhile(isBlank) {
		first := e.Peek()
		s := setting{at: first.At, keyword: e.TakeWord()}
		e.TakeWhile(unicode.IsSpace)
		switch {
		case first.Rune == '*' || first.Rune == '#':
			return nil, mqsc.SyntaxError(s.at, "a comment needs a line of its own")
		case first.Rune == '+' || first.Rune == '-':
			return nil, mqsc.SyntaxError(s.at, "%c continues an entry only as the last character of a line", first.Rune)
		case s.keyword == "":
			return nil, mqsc.SyntaxError(s.at, "a keyword must come before this %c", first.Rune)
		case !e.Take('('):
			return nil, mqsc.SyntaxError(s.at, "%s has no value in parentheses; an entry is made of KEYWORD(value), as in ACTION(RETRY)", object.Quote(s.keyword))
		}
		e.TakeWhile(unicode.IsSpace)
		s.valueAt = e.Peek().At
		if s.value, err = readValue(&e); err != nil {
			return nil, err
		}
		e.TakeWhile(unicode.IsSpace)
		if !e.Take(')') {
			return nil, mqsc.SyntaxError(e.Peek().At, "a ) must come here; a keyword takes one value, in quotes if it has blanks")
		}
		all = append(all, s)
	}
	return all, nil
}

func readValue(e *mqsc.Scanner) (value string, err error) {
	first := e.Peek()
	if strings.ContainsRune(mqsc.ForeignQuotes, first.Rune) {
		return "", mqsc.SyntaxError(first.At, "rules quote text with ', not with %c", first.Rune)
	}
	closed := true
	if first.Rune == '\'' {
		value, closed = e.TakeQuoted()
	} else {
		value = e.TakeWord()
	}
	if !closed {
		return "", mqsc.SyntaxError(first.At, "this quote is never closed")
	}
	if value == "" {
		return "", mqsc.SyntaxError(first.At, "the value is empty; write a blank one as ' '")
	}
	if len(value) > maxValueLength {
		return "", mqsc.SyntaxError(first.At, "the value is longer than the limit of %d bytes", maxValueLength)
	}
	return strings.TrimRight(value, " "), nil
}
