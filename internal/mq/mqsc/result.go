package mqsc

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Message is a numbered message. AMQ numbers are IBM MQ's; FRY numbers are for messages that only Ferry has.
type Message struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

func (m Message) String() string { return m.ID + ": " + m.Text }

type Result struct {
	Reason   reason.Code // None on success
	Message  Message     // empty for DISPLAY, whose rows have their own, and for a check that passed
	Cause    string      // why it failed, and what to do
	At       Position    // of the cause, if it has one
	Warnings []string
	Rows     []Row
}

// Row is one object or status that DISPLAY found.
type Row struct {
	Message Message
	Fields  []Field
}

type Field struct {
	Keyword string
	Value   object.Value
	// Extension marks what IBM MQ lacks and the command did not name. Strict clients fail on an
	// unknown key, so it is left out of JSON.
	Extension bool
	// Time is what a date, and the time of day beside it, are written from.
	Time time.Time
}

func (r Row) Value(keyword string) (object.Value, bool) {
	for _, f := range r.Fields {
		if f.Keyword == keyword {
			return f.Value, true
		}
	}
	return object.Value{}, false
}

// MarshalJSON gives the row as the "parameters" of IBM's runCommandJSON: keywords in lower case,
// numbers as numbers, lists as arrays, and all else as MQSC's words.
func (r Row) MarshalJSON() ([]byte, error) {
	parameters := make(map[string]object.Value, len(r.Fields))
	for _, f := range r.Fields {
		if kind := f.Value.Kind(); kind == object.Toggle || kind == object.Flag {
			f.Value = object.TextValue(f.Value.String())
		}
		if !f.Extension {
			parameters[strings.ToLower(f.Keyword)] = f.Value
		}
	}
	return json.Marshal(parameters)
}

func (r Result) Failed() bool { return r.Reason != reason.None }

// CompletionCode is IBM's: 0 on success, with or without warnings, and 2 on failure.
func (r Result) CompletionCode() int {
	if r.Failed() {
		return 2
	}
	return 0
}

// Err returns nil on success, and otherwise an *Error.
func (r Result) Err() error {
	if !r.Failed() {
		return nil
	}
	return &Error{r.At, r.Reason, r.Cause}
}

var failureMessages = map[reason.Code]Message{
	reason.ParameterSyntaxError:  {"AMQ8405I", "Syntax error."},
	reason.AttributeValueError:   {"AMQ8425E", "Attribute value error."},
	reason.UnknownObjectName:     {"AMQ8147E", "Object not found."},
	reason.ChannelNotFound:       {"AMQ8227E", "Channel not found."},
	reason.DefinitionExists:      {"AMQ8150E", "Object already exists."},
	reason.DefinitionWrongType:   {"AMQ8151E", "Object has a different type."},
	reason.LikeWrongType:         {"AMQ8152E", "Source object has a different type."},
	reason.ObjectInUse:           {"AMQ8148E", "Object in use."},
	reason.QueueNotEmpty:         {"AMQ8143E", "Queue not empty."},
	reason.NotAuthorized:         {"AMQ8135E", "Not authorized."},
	reason.ChannelStatusNotFound: {"AMQ8420I", "Channel Status not found."},
	reason.ChannelInDoubt:        {"AMQ9507E", "Channel is in doubt."},
	reason.ChannelInUse:          {"AMQ9514E", "Channel is in use."},
	reason.ChannelNotActive:      {"AMQ9533W", "Channel is not active."},
	reason.ListenerRunning:       {"AMQ8730W", "Listener already active."},
	reason.ListenerStopped:       {"AMQ8731W", "Listener not active."},
	reason.NotSupported:          {"FRY0001E", "Not supported."},
}

const (
	otherFailureID = "FRY0002E"
	warningID      = "FRY0003W"
)

func Failure(err error) Result {
	r := Result{Reason: reason.Of(err), Cause: causeOf(err)}
	if placed, ok := errors.AsType[*Error](err); ok {
		r.At = placed.At
	}
	var known bool
	r.Message, known = failureMessages[r.Reason]
	if !known {
		r.Message = Message{otherFailureID, "Command failed with reason " + r.Reason.Error() + "."}
	}
	return r
}
