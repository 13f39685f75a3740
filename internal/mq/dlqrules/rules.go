// Package dlqrules reads the rules table of IBM MQ's dead-letter handler, runmqdlq, and matches messages against it.
// Nothing here needs a queue manager, so the server and the offline check share it.
//
// scan.go splits the text into KEYWORD(value) settings, and parse.go builds a Table from them. patterns.go compiles the
// patterns and refuses those that cannot match, and constants.go has IBM MQ's symbols. rules.go applies a rule, and
// prints a table.
package dlqrules

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Forever is WAIT(YES).
const Forever time.Duration = math.MaxInt64

// Table is the control entry's settings, and the rules in order.
type Table struct {
	Queue, QMgr   string // INPUTQ and INPUTQM. Either may be blank.
	RetryInterval time.Duration
	Wait          time.Duration // How long to wait for the next message.
	Rules         []Rule
	Warnings      []string
}

type Action string

const (
	Discard Action = "DISCARD"
	Ignore  Action = "IGNORE"
	Retry   Action = "RETRY"
	Forward Action = "FWD"
)

// Rule is an action, and the messages to which it applies.
type Rule struct {
	Action      Action
	Queue, QMgr string // FWDQ and FWDQM: a name, or a variable such as &DESTQ.
	KeepHeader  bool
	Tries       int

	criteria []setting
	patterns []pattern
}

// Matches reports whether the rule applies to a message that has a dead-letter header.
func (r *Rule) Matches(m *message.Message) bool {
	for _, matches := range r.patterns {
		if !matches(m) {
			return false
		}
	}
	return true
}

// Destination says where a RETRY or FWD rule sends a message that has a dead-letter header.
func (r *Rule) Destination(m *message.Message) (queue, qmgr string, err error) {
	queue, qmgr = r.Queue, r.QMgr
	if r.Action == Retry {
		queue, qmgr = "&DESTQ", "&DESTQM"
	}
	if variable, found := queueVariables[queue]; found {
		queue = variable.of(m)
		if queue == "" && r.Queue == "&REPLYQ" {
			return "", "", reason.Errorf(reason.MissingReplyToQueue, "the message names no reply-to queue")
		}
	}
	if variable, found := qmgrVariables[qmgr]; found {
		qmgr = variable.of(m)
	}
	if err = object.ValidateName(object.QLocal, queue); err == nil && qmgr != "" {
		err = object.ValidateName(object.QMgr, qmgr)
	}
	return queue, qmgr, err
}

// String writes the table as it was understood: an entry on each line, with its defaults filled in.
func (t Table) String() string {
	wait := fmt.Sprint(int(t.Wait / time.Second))
	switch t.Wait {
	case Forever:
		wait = "YES"
	case 0:
		wait = "NO"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "INPUTQ(%s) INPUTQM(%s) RETRYINT(%d) WAIT(%s)\n", quote(t.Queue), quote(t.QMgr), t.RetryInterval/time.Second, wait)
	for _, r := range t.Rules {
		for _, s := range r.criteria {
			fmt.Fprintf(&text, "%s(%s) ", s.keyword, quote(s.value))
		}
		fmt.Fprintf(&text, "ACTION(%s)", r.Action)
		if r.Action == Forward {
			fmt.Fprintf(&text, " FWDQ(%s) FWDQM(%s) HEADER(%s)", quote(r.Queue), quote(r.QMgr), map[bool]string{true: "YES", false: "NO"}[r.KeepHeader])
		}
		fmt.Fprintf(&text, " RETRY(%d)\n", r.Tries)
	}
	return text.String()
}

func quote(value string) string {
	if value == "" {
		return "' '"
	}
	if strings.Trim(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._/%&*?") == "" {
		return value
	}
	return mqsc.Quoted(value)
}
