package mqsc

import (
	"strings"
	"unicode"
)

// ForeignQuotes are what word processors and other languages put in place of '.
const ForeignQuotes = "\"‘’“”`´"

// Character is a character of a script, with its place there.
type Character struct {
	Rune rune
	At   Position
}

// Scanner is what remains to be read of some joined lines. It ends with a newline, which is never consumed.
// Dead-letter rules use it too, since they write words and quoted text as MQSC does.
type Scanner []Character

// Peek returns the next character, without consuming it.
func (s Scanner) Peek() Character { return s[0] }

func (s Scanner) AtEnd() bool { return len(s) == 1 }

// Take consumes the next character if it is r.
func (s *Scanner) Take(r rune) bool {
	found := s.Peek().Rune == r
	if found {
		*s = (*s)[1:]
	}
	return found
}

func (s *Scanner) TakeWhile(wanted func(rune) bool) string {
	var text strings.Builder
	for ; !s.AtEnd() && wanted(s.Peek().Rune); *s = (*s)[1:] {
		text.WriteRune(s.Peek().Rune)
	}
	return text.String()
}

// TakeWord consumes a keyword or a value without quotes, and folds it to upper case.
func (s *Scanner) TakeWord() string {
	return strings.ToUpper(s.TakeWhile(func(r rune) bool { return !unicode.IsSpace(r) && !strings.ContainsRune("()',;", r) }))
}

// TakeQuoted consumes a text in quotes, in which two quotes in a row stand for one.
func (s *Scanner) TakeQuoted() (text string, closed bool) {
	var parts []string
	for s.Take('\'') {
		parts = append(parts, s.TakeWhile(func(r rune) bool { return r != '\'' }))
		closed = s.Take('\'')
	}
	return strings.Join(parts, "'"), closed
}
