package client

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// Trace is what queue managers know of the messages with one id, and what they do not know.
type Trace struct {
	// MessageID is the id that was asked for. In a search by correlation id, it is that of the request.
	MessageID ID `json:"message_id"`
	// CorrelationID is set in a search by correlation id.
	CorrelationID ID `json:"correlation_id,omitzero"`
	// State is blank if the queue manager's release is too old to tell.
	State TraceState `json:"state,omitempty"`
	// Events are in order of time, each by the clock of its own queue manager.
	Events []TraceEvent `json:"events"`
	// Now lists the queues that hold such a message, as events whose Action is waiting, held or delayed.
	Now      []TraceEvent `json:"now"`
	Searched []Searched   `json:"searched"`
	// Gaps say what the trace may lack, and why.
	Gaps []TraceGap `json:"gaps"`
}

// TraceState is the conclusion of a trace.
type TraceState string

// The conclusions of a trace.
const (
	TraceQueued  TraceState = "queued"  // A message is on a queue.
	TraceGone    TraceState = "gone"    // It is on no queue, and the events show how it left the last one.
	TraceAbsent  TraceState = "absent"  // None of the queue managers has ever had it.
	TraceUnknown TraceState = "unknown" // It was found on no queue, and the gaps leave open where it is or went.
)

// TraceEvent is one thing that happened to a message.
type TraceEvent struct {
	Time  time.Time `json:"time"`
	QMgr  string    `json:"qmgr"`
	Queue string    `json:"queue"`
	// Action is put, got, expired, removed or saved.
	Action string `json:"action"`
	// The ids are those of the message. For a removal whose put has left the history, only the one that was asked for is known.
	MessageID     ID `json:"message_id,omitzero"`
	CorrelationID ID `json:"correlation_id,omitzero"`
	// By names the part of the queue manager that acted, such as "channel A.B". It is blank for an application.
	By string `json:"by,omitempty"`
	// User and Address are those of the application, or of whoever asked that part to act. Address is written as a CONNAME is.
	User    string `json:"user,omitempty"`
	Address string `json:"address,omitempty"`
	// To is where a message on a transmission queue is bound, and Reason why one is a dead letter.
	To     string `json:"to,omitempty"`
	Reason int    `json:"reason,omitempty"`
	// Text describes the event in a sentence.
	Text string `json:"text"`
}

// Searched is a queue manager that was asked for a trace.
type Searched struct {
	QMgr string `json:"qmgr"`
	// Since is when its history begins.
	Since time.Time `json:"since,omitzero"`
	// History is whole if it has forgotten nothing. Otherwise it is restarted, overwritten or off, or blank for an older release.
	History string `json:"history,omitempty"`
	// Truncated says that it has more matches than it lists.
	Truncated bool `json:"truncated,omitempty"`
	// Error says why it gave no answer, and Failure is then down, unreachable, refused or channel.
	Error   string `json:"error,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// TraceGap is one thing that a trace does not know.
type TraceGap struct {
	QMgr string `json:"qmgr"`
	// Kind is a Searched's Failure or History, or else older, truncated or trail.
	Kind string `json:"kind"`
	// Text describes the gap in a sentence.
	Text string `json:"text"`
}

// TraceOptions widen a trace. Only a queue manager that forwards the request sets Via and Covered.
type TraceOptions struct {
	// ByCorrelation finds the messages that have the id as their correlation id, as well as the one that has it as its message id.
	// So it shows a request together with its replies and reports.
	ByCorrelation bool
	// Via lists the queue managers that it has come through, and Covered the clusters whose members they ask.
	Via, Covered []string
}

// Trace asks all members of the queue manager's clusters, and follows the message along other channels. The id is 48
// hexadecimal digits, or the text of an AMQP or JMS id.
func (c *Client) Trace(ctx context.Context, id string, options TraceOptions) (Trace, error) {
	q := query{"via": strings.Join(options.Via, ","), "covered": strings.Join(options.Covered, ",")}
	if options.ByCorrelation {
		q["by"] = "correlation_id"
	}
	return call[Trace](ctx, c, request{method: http.MethodGet, path: "/v1/trace/" + segment(id), query: q, asksOthers: true})
}
