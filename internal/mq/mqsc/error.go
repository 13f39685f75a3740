package mqsc

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Position is a place in a script. Both numbers start at 1, and a column counts characters. The zero Position means
// that the command did not come from text.
type Position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
}

func (p Position) String() string { return fmt.Sprintf("line %d, column %d", p.Line, p.Column) }

// Error is an error at a position in a command. It carries a reason code, which is ParameterSyntaxError for a syntax
// error.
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

// Unwrap lets callers treat the error as a *reason.Error.
func (e *Error) Unwrap() error { return &reason.Error{Code: e.Code, Cause: e.Cause} }

func SyntaxError(at Position, format string, args ...any) error {
	return &Error{at, reason.ParameterSyntaxError, fmt.Sprintf(format, args...)}
}

func unsupported(at Position, format string, args ...any) error {
	return &Error{at, reason.NotSupported, fmt.Sprintf(format, args...)}
}

// Wrap gives err the position p. It returns nil for nil.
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
