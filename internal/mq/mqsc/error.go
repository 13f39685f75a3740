// Package mqsc is the syntax of MQSC, IBM MQ's command language, and the shape of runmqsc's output.
//
// A Reader splits a script into statements; the lexer and the parser turn a statement into words
// and parameters; the grammar binds those into a Command. Nothing here needs a queue manager, so
// the server and the offline check share it.
package mqsc

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Position is a place in a script. Both numbers start at 1, and a column counts characters. The
// zero Position is nowhere: a command that did not come from text has no other.
type Position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
}

func (p Position) String() string { return fmt.Sprintf("line %d, column %d", p.Line, p.Column) }

// Error is a fault at a place in a command. It carries a reason code, which is
// ParameterSyntaxError for a syntax error.
type Error struct {
	At    Position
	Code  reason.Code
	Cause string
}

func (e *Error) Error() string {
	if e.At == (Position{}) {
		return e.Cause
	}
	return e.At.String() + ": " + e.Cause
}

// Unwrap lets callers treat the error as any other refusal.
func (e *Error) Unwrap() error { return &reason.Error{Code: e.Code, Cause: e.Cause} }

func syntaxError(at Position, format string, args ...any) error {
	return &Error{at, reason.ParameterSyntaxError, fmt.Sprintf(format, args...)}
}

func unsupported(at Position, format string, args ...any) error {
	return &Error{at, reason.NotSupported, fmt.Sprintf(format, args...)}
}

// Wrap places err, which may be nil, at p.
func (p Position) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &Error{p, reason.Of(err), causeOf(err)}
}

// causeOf returns err's text without the reason code and the position that it may carry.
func causeOf(err error) string {
	if placed, ok := errors.AsType[*Error](err); ok {
		return placed.Cause
	}
	if refusal, ok := errors.AsType[*reason.Error](err); ok && refusal.Error() == err.Error() {
		return refusal.Cause
	}
	return err.Error()
}
