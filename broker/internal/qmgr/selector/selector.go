// Package selector compiles and evaluates JMS message selectors (Jakarta Messaging, section 3.8.1). It knows no message format:
// it reads the values of identifiers through Fields.
//
// lexer.go and parser.go turn text into a tree, and evaluate.go, value.go and like.go evaluate it. selector.go is the interface,
// which also tells which texts a selector compares a field with.
package selector

import (
	"fmt"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	MaxLength        = 64 << 10 // Bytes.
	MaxDepth         = 100      // Brackets, NOTs and signs, one inside another.
	MaxPatternLength = 1024     // Characters in a LIKE pattern.
)

// Fields is a message as a selector sees it.
type Fields interface {
	// Field returns null for a name that the message lacks. Text must stay unchanged until Matches returns.
	Field(name string) Value
}

// Selector is a compiled selector. It is safe for concurrent use.
type Selector struct{ root node }

// Compile parses a selector. Blank text gives nil, which JMS takes for no selector.
// A refusal is a reason.SelectorSyntaxError that gives the position and the cause.
func Compile(text string) (*Selector, error) {
	if len(text) > MaxLength {
		return nil, reason.Errorf(reason.SelectorSyntaxError, "the selector has %d bytes: shorten it to %d", len(text), MaxLength)
	}
	if !utf8.ValidString(text) {
		return nil, reason.Errorf(reason.SelectorSyntaxError, "the selector is not valid UTF-8: convert it")
	}
	root, err := parse(text)
	if err != nil {
		where := "at its end"
		if err.at < len(text) {
			where = fmt.Sprintf("at character %d (%.20q)", utf8.RuneCountInString(text[:err.at])+1, text[err.at:])
		}
		return nil, reason.Errorf(reason.SelectorSyntaxError, "the selector is wrong %s: %s", where, err.cause)
	}
	if root == nil {
		return nil, nil
	}
	return &Selector{root}, nil
}

type syntaxError struct {
	at    int // A byte offset.
	cause string
}

func errorAt(at int, format string, args ...any) *syntaxError {
	return &syntaxError{at, fmt.Sprintf(format, args...)}
}

// Matches reports whether the selector is true of a message, rather than false or unknown. It allocates nothing.
func (s *Selector) Matches(fields Fields) bool { return s.root.eval(fields).is(true) }

// Requires returns the text that the named field equals in every matching message, if the selector has such a condition outside
// any OR or NOT.
func (s *Selector) Requires(name string) (text string, ok bool) { return required(s.root, field(name)) }

func required(n node, name field) (string, bool) {
	switch n := n.(type) {
	case *junction:
		if n.decisive {
			return "", false
		}
		for _, term := range n.terms {
			if text, ok := required(term, name); ok {
				return text, true
			}
		}
	case *comparison:
		if n.op == "=" {
			return n.textComparedWith(name)
		}
	}
	return "", false
}

// ComparedWith returns the texts with which the selector compares the named field, by =, <> or IN.
func (s *Selector) ComparedWith(name string) []string {
	return appendCompared(nil, s.root, field(name))
}

func appendCompared(texts []string, n node, name field) []string {
	switch n := n.(type) {
	case *junction:
		for _, term := range n.terms {
			texts = appendCompared(texts, term, name)
		}
	case *negation:
		return appendCompared(texts, n.operand, name)
	case *comparison:
		if text, ok := n.textComparedWith(name); ok {
			return append(texts, text)
		}
	case *textTest:
		if n.operand == name {
			return append(texts, n.members...)
		}
	}
	return texts
}

// textComparedWith returns the string literal, if any, that the named field is compared with.
func (n *comparison) textComparedWith(name field) (string, bool) {
	for _, sides := range [...][2]node{{n.left, n.right}, {n.right, n.left}} {
		if constant, ok := sides[1].(Value); ok && sides[0] == name && constant.kind == kindText {
			return string(constant.text), true
		}
	}
	return "", false
}
