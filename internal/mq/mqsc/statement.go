package mqsc

import (
	"errors"
	"io"
	"strings"
)

// Statement is the text of one command.
type Statement struct {
	Text string // its lines as they were written, joined by LF; ParseAt(Text, Line) equals Parse
	Line int    // the line on which it starts

	joined   string // without continuation marks and comments
	pieces   []piece
	cutShort error
}

// piece says where a line's part of the joined text came from.
type piece struct {
	offset int
	at     Position
}

// OneLine returns the statement without its continuation marks and comments, for a shell's history.
func (s Statement) OneLine() string { return strings.TrimSpace(s.joined) }

// is reports whether the statement consists of that one word.
func (s Statement) is(word string) bool {
	bare := strings.TrimSpace(strings.TrimSuffix(s.joined, ";"))
	return strings.EqualFold(bare, word)
}

// Parse reads the statement as a command. Its errors are of type *Error.
func (s Statement) Parse() (Command, error) {
	if s.cutShort != nil {
		return Command{}, s.cutShort
	}
	tokens, err := lex(s.joined, s.pieces)
	if err != nil {
		return Command{}, err
	}
	params, err := parse(tokens)
	if err != nil {
		return Command{}, err
	}
	return bind(params)
}

// Parse reads a text that holds one command.
func Parse(text string) (Command, error) { return ParseAt(text, 1) }

// ParseAt is Parse for a text that starts on the given line of a script.
func ParseAt(text string, line int) (Command, error) {
	line = max(line, 1)
	r := NewReader(strings.NewReader(text))
	r.line = line - 1
	first, err := r.Next()
	if errors.Is(err, io.EOF) {
		return Command{}, syntaxError(Position{line, 1}, "there is no command")
	} else if err != nil {
		return Command{}, err
	}
	if second, err := r.Next(); err == nil {
		return Command{}, syntaxError(Position{second.Line, 1}, "a second command starts here; send one at a time, or end the line before with +")
	} else if !errors.Is(err, io.EOF) {
		return Command{}, err
	}
	return first.Parse()
}
