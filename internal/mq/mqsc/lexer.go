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

const (
	endOfText = -1
	// foreignQuotes are what word processors and other languages put in place of '.
	foreignQuotes = "\"‘’“”`´"
)

// lexer walks joined text, and keeps the position that each character had in the script.
type lexer struct {
	text   string
	offset int
	pieces []piece // those not yet reached
	at     Position
}

// lex returns the tokens of a statement, the last of which is an endToken.
func lex(text string, pieces []piece) ([]token, error) {
	l := &lexer{text: text, pieces: pieces}
	l.enterPieces()
	if err := l.checkCharacters(); err != nil {
		return nil, err
	}
	var tokens []token
	for {
		t, err := l.token()
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, t)
		if t.kind == endToken {
			return tokens, nil
		}
	}
}

func (l *lexer) peek() rune {
	if l.offset == len(l.text) {
		return endOfText
	}
	r, _ := utf8.DecodeRuneInString(l.text[l.offset:])
	return r
}

func (l *lexer) advance() {
	_, size := utf8.DecodeRuneInString(l.text[l.offset:])
	l.offset += size
	l.at.Column++
	l.enterPieces()
}

func (l *lexer) enterPieces() {
	for len(l.pieces) > 0 && l.pieces[0].offset <= l.offset {
		l.at, l.pieces = l.pieces[0].at, l.pieces[1:]
	}
}

// checkCharacters refuses control characters and invalid UTF-8. That includes U+FFFD, which is what invalid bytes
// become when they arrive in JSON.
func (l *lexer) checkCharacters() error {
	for ahead := *l; ahead.peek() != endOfText; ahead.advance() {
		switch r := ahead.peek(); {
		case r == utf8.RuneError || r == 0:
			return syntaxError(ahead.at, "this is not UTF-8 text; save the script as UTF-8")
		case unicode.IsControl(r) && !unicode.IsSpace(r):
			return syntaxError(ahead.at, "a command cannot hold the control character %U", r)
		}
	}
	return nil
}

func isBlank(r rune) bool { return r == ',' || unicode.IsSpace(r) }

func (l *lexer) skipBlanks() {
	for isBlank(l.peek()) {
		l.advance()
	}
}

func (l *lexer) token() (token, error) {
	l.skipBlanks()
	at := l.at
	switch r := l.peek(); {
	case r == endOfText:
		return token{endToken, "", at}, nil
	case r == ';':
		return token{endToken, "", at}, l.afterSemicolon()
	case r == '(':
		l.advance()
		return token{openToken, "(", at}, nil
	case r == ')':
		l.advance()
		return token{closeToken, ")", at}, nil
	case r == '\'':
		return l.quoted()
	case strings.ContainsRune(foreignQuotes, r):
		return token{}, syntaxError(at, "MQSC quotes text with ', not with %c", r)
	}
	start := l.offset
	for r := l.peek(); r != endOfText && !isBlank(r) && !strings.ContainsRune("()';", r); r = l.peek() {
		l.advance()
	}
	return token{wordToken, strings.ToUpper(l.text[start:l.offset]), at}, nil
}

// afterSemicolon allows only a comment after a semicolon. A second command there would be silently lost.
func (l *lexer) afterSemicolon() error {
	l.advance()
	l.skipBlanks()
	if r := l.peek(); r != endOfText && r != '*' && r != '#' {
		return syntaxError(l.at, "text follows the ; that ends the command; start each command on a new line")
	}
	return nil
}

func (l *lexer) quoted() (token, error) {
	at := l.at
	var text strings.Builder
	for l.advance(); l.peek() != endOfText; l.advance() {
		if l.peek() == '\'' {
			l.advance()
			if l.peek() != '\'' {
				return token{quotedToken, text.String(), at}, nil
			}
		}
		text.WriteRune(l.peek())
	}
	return token{}, syntaxError(at, "this quote is never closed; write a quote inside text as ''")
}
