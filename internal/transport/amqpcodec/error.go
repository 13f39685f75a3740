package amqpcodec

import (
	"fmt"
	"strings"
)

type Condition string

// The conditions of the specification that Ferry uses.
const (
	CondInternalError         Condition = "amqp:internal-error"
	CondNotFound              Condition = "amqp:not-found"
	CondUnauthorizedAccess    Condition = "amqp:unauthorized-access"
	CondDecodeError           Condition = "amqp:decode-error"
	CondResourceLimitExceeded Condition = "amqp:resource-limit-exceeded"
	CondNotAllowed            Condition = "amqp:not-allowed"
	CondInvalidField          Condition = "amqp:invalid-field"
	CondNotImplemented        Condition = "amqp:not-implemented"
	CondResourceLocked        Condition = "amqp:resource-locked"
	CondPreconditionFailed    Condition = "amqp:precondition-failed"
	CondResourceDeleted       Condition = "amqp:resource-deleted"
	CondIllegalState          Condition = "amqp:illegal-state"
	CondFrameSizeTooSmall     Condition = "amqp:frame-size-too-small"
	CondConnectionForced      Condition = "amqp:connection:forced"
	CondFramingError          Condition = "amqp:connection:framing-error"
	CondConnectionRedirect    Condition = "amqp:connection:redirect"
	CondErrantLink            Condition = "amqp:session:errant-link"
	CondHandleInUse           Condition = "amqp:session:handle-in-use"
	CondUnattachedHandle      Condition = "amqp:session:unattached-handle"
	CondTransferLimitExceeded Condition = "amqp:link:transfer-limit-exceeded"
	CondMessageSizeExceeded   Condition = "amqp:link:message-size-exceeded"
	CondLinkStolen            Condition = "amqp:link:stolen"
	CondUnknownTransaction    Condition = "amqp:transaction:unknown-id"
	CondTransactionRollback   Condition = "amqp:transaction:rollback"
)

type Error struct {
	Condition   Condition
	Description string
	Info        Value // A map, or null.
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%s)", e.Description, e.Condition) }

// Errorf returns an error that has this condition.
func (c Condition) Errorf(format string, args ...any) *Error {
	return &Error{Condition: c, Description: fmt.Sprintf(format, args...)}
}

func malformed(format string, args ...any) error { return CondDecodeError.Errorf(format, args...) }

func tooDeep() error { return malformed("values are nested more than %d deep", MaxDepth) }

func (e *Error) Decode(v Value) error {
	condition, description, info, err := viewError(v)
	*e = Error{Condition(condition), string(description), info.Clone()}
	return err
}

func viewError(v Value) (condition, description []byte, info Value, err error) {
	r := readFields(v, DescError)
	condition = r.require("condition").bytes("condition", KindSymbol)
	description = r.bytes("description", KindString)
	info = r.typed("info", KindMap)
	return condition, description, info, r.err
}

// Append encodes the error. A description often quotes bad input, so it is made valid UTF-8.
func (e *Error) Append(dst []byte) []byte {
	w := writeFields(dst, DescError)
	w = w.put(AppendSymbol(w.buf, e.Condition))
	w = w.text(KindString, strings.ToValidUTF8(e.Description, "\uFFFD"))
	return w.value(e.Info).end()
}
