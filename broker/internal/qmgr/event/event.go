// Package event says what has happened on a queue manager. Any part may emit an event, under any lock.
//
// kinds.go has the table of kinds, with IBM MQ's switches and reason codes. log.go numbers the events and keeps the latest,
// limit.go bounds floods, and change.go describes changes of configuration. Package ops/events publishes what the log has.
package event

import (
	"strings"
	"time"
)

// Event is the body of a publication. client.Event has the same fields, and describes them.
type Event struct {
	Time       time.Time         `json:"time"`
	QMgr       string            `json:"qmgr"`
	Run        string            `json:"run"`
	Sequence   uint64            `json:"sequence"`
	Kind       string            `json:"kind"`
	Object     string            `json:"object,omitempty"`
	Text       string            `json:"text"`
	Reason     int               `json:"reason,omitempty"`
	ReasonName string            `json:"reason_name,omitempty"`
	Qualifier  string            `json:"qualifier,omitempty"`
	User       string            `json:"user,omitempty"`
	From       string            `json:"from,omitempty"`
	Before     map[string]string `json:"before,omitempty"`
	After      map[string]string `json:"after,omitempty"`
	Details    Details           `json:"details,omitempty"`
	Suppressed int               `json:"suppressed,omitempty"`
}

// Details has the fields that only some kinds have. A value is a string, an int or a bool.
type Details = map[string]any

// These bound the bytes of a field, since a caller who has not logged in chooses some of them.
const (
	maxName = 256
	maxText = 4096
)

// trim cuts the fields that are too long, and returns about how much memory the event takes.
func (e *Event) trim() (size int) {
	const perEvent, perField = 320, 64
	cut := func(text string, limit int) string {
		if len(text) > limit {
			text = text[:limit] + "..."
		}
		text = strings.ToValidUTF8(text, "?")
		size += len(text)
		return text
	}
	e.Object, e.User, e.From, e.Text = cut(e.Object, maxName), cut(e.User, maxName), cut(e.From, maxName), cut(e.Text, maxText)
	for _, values := range []map[string]string{e.Before, e.After} {
		for key, value := range values {
			values[key] = cut(value, maxText)
		}
	}
	for key, value := range e.Details {
		if text, isText := value.(string); isText {
			e.Details[key] = cut(text, maxText)
		}
	}
	return size + perEvent + perField*(len(e.Before)+len(e.After)+len(e.Details))
}
