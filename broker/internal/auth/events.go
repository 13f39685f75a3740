package auth

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// Events returns the queue manager's log of events. It is nil on a standby, and in a draft.
func (a *Authority) Events() *event.Log { return a.events }

// Attributed returns an event with the user who has caused it, and where that user was, as the audit log has them.
func Attributed(ctx context.Context, e event.Event) event.Event {
	e.User, e.From = From(ctx).User(), Origin(ctx)
	return e
}

// refusalKinds gives the kind of event for each message of logRefusal that is not about a missing authority.
var refusalKinds = map[string]string{
	"a login has failed":                                event.RefusedLogin,
	"a sign-in has failed":                              event.RefusedLogin,
	"a login provider is unavailable":                   event.RefusedLogin,
	"connection blocked":                                event.RefusedConnection,
	"cluster member blocked":                            event.RefusedConnection,
	"connection would be blocked without WARN(YES)":     event.RefusedWarning,
	"cluster member would be blocked without WARN(YES)": event.RefusedWarning,
}

// refusalEvent makes an event of the keys and values that the log gets. It leaves out what a login provider has said.
func refusalEvent(message string, details []any) event.Event {
	fields := map[string]string{}
	for i := 0; i+1 < len(details); i += 2 {
		fields[fmt.Sprint(details[i])] = fmt.Sprint(details[i+1])
	}
	e := event.Event{
		Kind: cmp.Or(refusalKinds[message], event.RefusedAuthority), Text: message, Object: cmp.Or(fields["object"], fields["channel"], fields["cluster"]),
		User: cmp.Or(fields["user"], fields["caller"], fields["certificate"]), From: fields["from"], Details: event.Details{},
	}
	if e.Kind == event.RefusedConnection && strings.HasPrefix(fields["rule"], "SSL") { // The channel's SSLCIPH, SSLCAUTH or SSLPEER.
		e.Kind = event.RefusedTLS
	}
	if action := fields["to"]; action != "" {
		e.Text += " to " + action
	} else if channel := fields["channel"]; channel != "" {
		e.Text += " on channel " + channel
	}
	if rule := fields["rule"]; rule != "" {
		e.Text += ", because of " + rule
	} else if cause := fields["error"]; cause != "" && fields["provider"] == "" {
		e.Text += ": " + cause
	}
	for _, key := range []string{"door", "provider", "rule", "cure"} {
		if fields[key] != "" {
			e.Details[key] = fields[key]
		}
	}
	return e
}

// reportRecord makes an event of a change that a reload has made to the file's users, grants or providers.
func (a *Authority) reportRecord(typeName, name, before, after string) {
	e := event.OfRecord(typeName, name, before, after)
	e.From = "the configuration file"
	a.events.Emit(e)
}

// hasEventTopic is hasTopic for the topics of events, to which no grant or record gives any right.
func (p *Principal) hasEventTopic(wanted Rights) bool {
	return p.IsAdmin() || p.CanDisplayAll() && wanted&(Subscribe|Resume) != 0
}

func (p *Principal) refuseEventTopic(wanted Rights, text string) error {
	if wanted&Publish != 0 {
		return p.refusal("publish on "+object.Quote(text), "the rule that only the queue manager publishes events", "use another topic")
	} else if wanted&(Subscribe|Resume) != 0 {
		return p.CheckRole(Reader, "subscribe to events")
	}
	return p.CheckRole(Admin, "change another user's subscription to events")
}

// isEventQueue reports whether a queue is the managed queue of a subscription to events.
func (a *Authority) isEventQueue(name string) bool {
	if !strings.HasPrefix(name, "SYSTEM.MANAGED.") {
		return false
	}
	text, _ := a.topics.ManagedQueueTopic(name)
	return topic.IsEvent(text)
}

func (p *Principal) refuseEventQueue(name string) error {
	return p.refusal("do that with queue "+object.Quote(name), "the rule that a subscription to events is only for readers and administrators",
		"let an administrator do it, or get from a reader's own subscription", "object", name)
}

// eventQueueRights returns the rights to such a queue of a user who is no administrator. Grants and records do not count.
func (p *Principal) eventQueueRights(name string) Rights {
	if !p.CanDisplayAll() {
		return 0
	}
	if def, _ := p.authority.qm.Catalog.Definition(object.Queues, name); object.Owner.Of(def) == p.Name {
		return Reading | Browse | Get
	}
	return Reading | Browse
}
