package auth

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
)

// Events returns the queue manager's log of events. It is nil on a standby, which has none.
func (a *Authority) Events() *event.Log {
	if a.qm == nil {
		return nil
	}
	return a.qm.Events
}

// Attributed returns an event with the user who has caused it, and where that user was, as the audit log has them.
func Attributed(ctx context.Context, e event.Event) event.Event {
	e.User = From(ctx).User()
	e.From, _ = ctx.Value(originKey{}).(string)
	return e
}

// refusalEvent makes an event of the keys and values that the log gets. It leaves out what a login provider has said.
func refusalEvent(kind, message string, details []any) event.Event {
	fields := map[string]string{}
	for i := 0; i+1 < len(details); i += 2 {
		fields[fmt.Sprint(details[i])] = fmt.Sprint(details[i+1])
	}
	e := event.Event{
		Kind: kind, Text: message, Object: cmp.Or(fields["object"], fields["channel"], fields["cluster"]),
		User: cmp.Or(fields["user"], fields["caller"], fields["certificate"]), From: fields["from"], Details: event.Details{},
	}
	if action := fields["to"]; action != "" {
		e.Text += " to " + action
	} else if channel := fields["channel"]; channel != "" {
		e.Text += " on channel " + channel
	}
	if rule := fields["rule"]; rule != "" {
		e.Text += ", because of " + rule
	} else if cause := fields["error"]; cause != "" {
		e.Text += ": " + cause
	}
	for _, key := range []string{"door", "provider", "rule", "cure"} {
		if fields[key] != "" {
			e.Details[key] = fields[key]
		}
	}
	return e
}
