// Package reason holds the one table of IBM MQ reason codes, and the error that carries one.
package reason

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Code is an IBM MQ reason code. It is an error, so errors.Is(err, reason.QueueFull) works.
type Code int32

// Name returns IBM's name for the code, such as MQRC_Q_FULL.
func (c Code) Name() string {
	if entry, ok := table[c]; ok {
		return entry.name
	}
	return fmt.Sprintf("MQRC_%d", int32(c))
}

func (c Code) Meaning() string {
	if entry, ok := table[c]; ok {
		return entry.meaning
	}
	return "an application's own reason"
}

func (c Code) Error() string { return fmt.Sprintf("%d %s", int32(c), c.Name()) }

// All lists the known codes in numerical order.
func All() []Code { return slices.Sorted(maps.Keys(table)) }

// Error is a refusal: a code for programs, and for people the cause and what to do about it.
type Error struct {
	Code  Code
	Cause string
}

func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Cause: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%s)", e.Cause, e.Code.Error()) }

func (e *Error) Unwrap() error { return e.Code }

// Of returns the code that err carries: None for nil, and Unexpected if it carries none.
func Of(err error) Code {
	if err == nil {
		return None
	}
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	return Unexpected
}
