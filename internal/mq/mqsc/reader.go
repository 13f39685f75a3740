package mqsc

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxCommandLength is the most bytes in one command, with its continuation lines, and in one comment line.
const MaxCommandLength = 64 << 10

const byteOrderMark = "\uFEFF"

// Reader splits a script, or what someone types, into statements. It holds one statement at a
// time and reads no further than its end.
type Reader struct {
	readLine func(continued bool) (string, error)
	line     int
	err      error
}

// NewReader reads a script in UTF-8, or in UTF-16 with a byte-order mark. Lines may end in LF, CRLF or CR.
func NewReader(script io.Reader) *Reader {
	lines := bufio.NewScanner(transform.NewReader(script, textunicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, MaxCommandLength+len("\r\n"))
	lines.Split(splitLines())
	return NewLineReader(func(bool) (string, error) {
		if lines.Scan() {
			return lines.Text(), nil
		}
		if err := lines.Err(); err != nil {
			return "", err
		}
		return "", io.EOF
	})
}

// NewLineReader reads from a line editor. readLine is told whether the line continues a command,
// so that it can choose a prompt. If it fails with other than io.EOF, Next drops the unfinished
// command and returns that error, and may be called again.
func NewLineReader(readLine func(continued bool) (string, error)) *Reader {
	return &Reader{readLine: readLine}
}

// splitLines ends a line at CR without waiting to see whether LF follows, so a pipe never stalls.
func splitLines() bufio.SplitFunc {
	afterCR := false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		if i := bytes.IndexAny(data[start:], "\r\n"); i >= 0 {
			afterCR = data[start+i] == '\r'
			return start + i + 1, data[start : start+i], nil
		}
		if atEOF && len(data) > start {
			return len(data), data[start:], nil
		}
		return 0, nil, nil
	}
}

// Next returns the next statement. It returns io.EOF at the end of the input and at END, EXIT or
// QUIT. Any other error means that the input cannot be read further; a mistake in a command is
// left for Statement.Parse to find.
func (r *Reader) Next() (Statement, error) {
	var b statementBuilder
	for r.err == nil {
		line, err := r.readLine(b.started())
		r.line++
		switch {
		case errors.Is(err, io.EOF):
			r.err = io.EOF
			if b.started() {
				return b.statement(), nil
			}
		case errors.Is(err, bufio.ErrTooLong) || b.source.Len()+len(line) > MaxCommandLength:
			r.err = SyntaxError(Position{r.line, 1}, "the command is longer than the limit of %d bytes", MaxCommandLength)
		case err != nil:
			return Statement{}, err
		case b.add(strings.TrimPrefix(line, byteOrderMark), r.line):
			s := b.statement()
			if s.is("END") || s.is("EXIT") || s.is("QUIT") {
				r.err = io.EOF
			} else if !s.is("") {
				return s, nil
			}
			b = statementBuilder{}
		}
	}
	return Statement{}, r.err
}

// statementBuilder joins the lines of one statement.
type statementBuilder struct {
	source, joined strings.Builder
	pieces         []piece
	mark           byte     // the + or - that ended the last line
	markAt         Position // and its place
	inQuotes       bool
	depth          int // of parentheses
}

func (b *statementBuilder) started() bool { return b.pieces != nil }

// add takes a line, and reports whether it completes the statement.
func (b *statementBuilder) add(line string, number int) bool {
	if b.started() {
		b.source.WriteByte('\n')
	}
	text := strings.TrimRightFunc(line, unicode.IsSpace)
	skip := text == "" || b.isComment(text)
	if b.started() || !skip {
		b.source.WriteString(line)
	}
	if skip {
		return false
	}
	column := 1
	if b.mark == '+' {
		indented := text
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		column += utf8.RuneCountInString(indented[:len(indented)-len(text)])
	}
	b.mark = 0
	if last := text[len(text)-1]; last == '+' || last == '-' {
		text = text[:len(text)-1]
		b.mark, b.markAt = last, Position{number, column + utf8.RuneCountInString(text)}
	}
	b.pieces = append(b.pieces, piece{b.joined.Len(), Position{number, column}})
	b.joined.WriteString(text)
	b.trackNesting(text)
	return b.mark == 0
}

// isComment reports whether a line is a comment. A * in column 1 always starts one, as in IBM MQ. An indented * and any
// # do so only where they cannot be part of a value.
func (b *statementBuilder) isComment(line string) bool {
	if line[0] == '*' {
		return true
	}
	first := strings.TrimLeftFunc(line, unicode.IsSpace)[0]
	return !b.inQuotes && (first == '#' || first == '*' && b.depth == 0)
}

func (b *statementBuilder) trackNesting(text string) {
	for _, r := range text {
		switch {
		case r == '\'':
			b.inQuotes = !b.inQuotes
		case r == '(' && !b.inQuotes:
			b.depth++
		case r == ')' && !b.inQuotes:
			b.depth--
		}
	}
}

func (b *statementBuilder) statement() Statement {
	s := Statement{Text: b.source.String(), Line: b.pieces[0].at.Line, joined: b.joined.String(), pieces: b.pieces}
	if b.mark != 0 {
		s.cutShort = SyntaxError(b.markAt, "the input ends after this continuation mark; finish the command, or remove the %c", b.mark)
	}
	return s
}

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

// ParseAt reads a text that holds one command, and starts on the given line of a script.
func ParseAt(text string, line int) (Command, error) {
	line = max(line, 1)
	r := NewReader(strings.NewReader(text))
	r.line = line - 1
	first, err := r.Next()
	if errors.Is(err, io.EOF) {
		return Command{}, SyntaxError(Position{line, 1}, "there is no command")
	} else if err != nil {
		return Command{}, err
	}
	if second, err := r.Next(); err == nil {
		return Command{}, SyntaxError(Position{second.Line, 1}, "a second command starts here; send one at a time, or end the line before with +")
	} else if !errors.Is(err, io.EOF) {
		return Command{}, err
	}
	return first.Parse()
}
