package client

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// EventsTopic is the root of the topics on which a queue manager publishes its events. Below it come an event's kind, and then
// its object. The body of such a publication is an [Event].
const EventsTopic = "$SYS/Ferry/Events"

// OldestEvent is the cursor before all the events that a queue manager remembers.
const OldestEvent = "oldest"

// Event is something that has happened on a queue manager.
type Event struct {
	Time time.Time `json:"time"`
	QMgr string    `json:"qmgr"`
	// Run changes with each start of the queue manager, and each failover. Sequence numbers its events, from 1.
	Run      string `json:"run"`
	Sequence uint64 `json:"sequence"`
	// Kind is a group and a name, such as "queue/high".
	Kind string `json:"kind"`
	// Object names the queue, channel, member or other object that the event is about.
	Object string `json:"object,omitempty"`
	Text   string `json:"text"`
	// Reason, ReasonName and Qualifier are those of IBM MQ's event, if it has one.
	Reason     int    `json:"reason,omitempty"`
	ReasonName string `json:"reason_name,omitempty"`
	Qualifier  string `json:"qualifier,omitempty"`
	// User and From say who has made a change or was refused, and from which address or file.
	User string `json:"user,omitempty"`
	From string `json:"from,omitempty"`
	// Before and After have the attributes that a change concerns, by MQSC keyword.
	Before map[string]string `json:"before,omitempty"`
	After  map[string]string `json:"after,omitempty"`
	// Details depend on the kind.
	Details map[string]any `json:"details,omitempty"`
	// Suppressed counts the events like this one that came before it, and were left out as a flood.
	Suppressed int `json:"suppressed,omitempty"`
}

// EventOptions select events.
type EventOptions struct {
	// Cursor is that of an earlier page, or OldestEvent. Unset means the latest events.
	Cursor string
	// Kinds are kinds, or groups such as "queue". Unset means all.
	Kinds []string
	// Object is a name, or the start of one and a *.
	Object string
	// Max is the most events in a page. Unset means 100.
	Max int
	// Wait is how long to wait for an event, if there is none yet.
	Wait time.Duration
}

// EventPage is part of the events that a queue manager remembers, oldest first.
type EventPage struct {
	QMgr   string  `json:"qmgr"`
	Events []Event `json:"events"`
	// Cursor asks for the events after these. More says that there are some already.
	Cursor string `json:"cursor"`
	More   bool   `json:"more"`
	// Missed counts the events after the given cursor, of any kind, that the queue manager has forgotten.
	Missed uint64 `json:"missed"`
	// Restarted says that the given cursor is from an earlier run, whose later events are unknown.
	Restarted bool `json:"restarted"`
	// Off lists the selected kinds that are switched off, and TurnOn is the MQSC command that turns them on.
	Off    []string `json:"off"`
	TurnOn string   `json:"turn_on,omitempty"`
	// Suppressed counts the events of this run that were left out as a flood, and Undelivered the copies that subscriptions missed.
	Suppressed  uint64 `json:"suppressed"`
	Undelivered uint64 `json:"undelivered"`
}

// Events reads a page of events. To follow them, call it again with the page's Cursor and a Wait.
func (c *Client) Events(ctx context.Context, o EventOptions) (EventPage, error) {
	return call[EventPage](ctx, c, request{
		method: http.MethodGet, path: "/v1/events", wait: o.Wait, asksOthers: o.Wait > 0,
		query: query{"cursor": o.Cursor, "kind": strings.Join(o.Kinds, ","), "object": o.Object, "max": o.Max, "wait": o.Wait},
	})
}
