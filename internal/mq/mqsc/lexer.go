package mqsc

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	wordToken   tokenKind = iota // folded to upper case
	quotedToken                  // as written, without its quotes
	openToken
	closeToken
	endToken
)

type token struct {
	kind tokenKind
	text string
	at   Position
}

// lex returns the tokens of a statement, the last of which is an endToken.
func lex(text string, pieces []piece) ([]token, error) {
	s, err := newScanner(text, pieces)
	if err != nil {
		return nil, err
	}
	var tokens []token
	for {
		t, err := s.token()
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, t)
		if t.kind == endToken {
			return tokens, nil
		}
	}
}

// newScanner gives each character of joined text the position that it had in the script. It refuses control characters
// and invalid UTF-8. That includes U+FFFD, which is what invalid bytes become when they arrive in JSON.
func newScanner(text string, pieces []piece) (Scanner, error) {
	s := make(Scanner, 0, len(text)+1)
	var at Position
	for offset, r := range text + "\n" {
		for len(pieces) > 0 && pieces[0].offset <= offset {
			at, pieces = pieces[0].at, pieces[1:]
		}
		switch {
		case r == utf8.RuneError || r == 0:
			return nil, SyntaxError(at, "this is not UTF-8 text; save the script as UTF-8")
		case unicode.IsControl(r) && !unicode.IsSpace(r):
			return nil, SyntaxError(at, "a command cannot hold the control character %U", r)
		}
		s = append(s, Character{r, at})
		at.Column++
	}
	return s, nil
}

func isBlank(r rune) bool { return r == ',' || unicode.IsSpace(r) }

func (s *Scanner) token() (token, error) {
	s.TakeWhile(isBlank)
	first := s.Peek()
	switch {
	case s.AtEnd():
		return token{endToken, "", first.At}, nil
	case s.Take(';'):
		return token{endToken, "", first.At}, s.afterSemicolon()
	case s.Take('('):
		return token{openToken, "(", first.At}, nil
	case s.Take(')'):
		return token{closeToken, ")", first.At}, nil
	case strings.ContainsRune(ForeignQuotes, first.Rune):
		return token{}, SyntaxError(first.At, "MQSC quotes text with ', not with %c", first.Rune)
	case first.Rune != '\'':
		return token{wordToken, s.TakeWord(), first.At}, nil
	}
	text, closed := s.TakeQuoted()
	if !closed {
		return token{}, SyntaxError(first.At, "this quote is never closed; write a quote inside text as ''")
	}
	return token{quotedToken, text, first.At}, nil
}

// afterSemicolon allows only a comment after a semicolon. A second command there would be silently lost.
func (s *Scanner) afterSemicolon() error {
	s.TakeWhile(isBlank)
	if next := s.Peek(); !s.AtEnd() && next.Rune != '*' && next.Rune != '#' {
		return SyntaxError(next.At, "text follows the ; that ends the command; start each command on a new line")
	}
	return nil
}
