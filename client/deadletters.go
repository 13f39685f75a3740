package client

import (
	"context"
	"math"
	"net/http"
	"strings"
	"time"
)

// DeadLetterSelection selects the messages of a dead-letter queue that match all of its fields that are set.
type DeadLetterSelection struct {
	// Queue is the queue manager's DEADQ if unset.
	Queue string
	// StoredIDs each name one dead letter, by its [Descriptor.StoredID].
	StoredIDs []string
	// MessageIDs select every dead letter that has one of them. The copies of a publication share one id.
	MessageIDs []ID
	// Reason is a number, or a name such as MQRC_Q_FULL.
	Reason string
	// Destination and DestinationQMgr may hold the wildcards ? and *.
	Destination, DestinationQMgr string
	// NoHeader selects the messages that have no dead-letter header.
	NoHeader bool
	// Counted is the ID of a [DeadLetterCounts]. It leaves out every message that the count did not cover, and is no criterion.
	Counted string
	// All must be set to move or discard messages without a criterion. A message with no dead-letter header is moved or
	// discarded only if StoredIDs, NoHeader or Counted is set.
	All bool
}

func (s DeadLetterSelection) query() query {
	ids := make([]string, len(s.MessageIDs))
	for i, id := range s.MessageIDs {
		ids[i] = id.String()
	}
	q := query{
		"queue":            s.Queue,
		"message_id":       strings.Join(ids, ","),
		"reason":           s.Reason,
		"destination":      s.Destination,
		"destination_qmgr": s.DestinationQMgr,
		"no_header":        s.NoHeader,
		"counted":          s.Counted,
		"all":              s.All,
	}
	if len(s.StoredIDs) > 0 {
		q["stored_id"] = commaList(s.StoredIDs) // Sent even if its one id is blank, which must not widen the selection.
	}
	return q
}

type commaList []string

func (l commaList) String() string { return strings.Join(l, ",") }

// DeadLetterTally counts what became of the dead letters that were selected.
type DeadLetterTally struct {
	Retried   int `json:"retried"`
	Forwarded int `json:"forwarded"`
	Discarded int `json:"discarded"`
	// Ignored messages stay on the queue because the rules say so, and Failed ones because every try failed.
	Ignored int `json:"ignored"`
	Failed  int `json:"failed"`
	// Causes gives the first few different causes of failure.
	Causes []string `json:"causes,omitempty"`
	// Error says what ended the work early, if anything did. What is counted above was still done.
	Error *Error `json:"error,omitempty"`
}

// DeadLetters browses a page of the selection. The cursor is empty for the first page, and then that of the previous one.
func (c *Client) DeadLetters(ctx context.Context, selection DeadLetterSelection, cursor string) (Page, error) {
	selection.All = false
	q := selection.query()
	q["cursor"] = cursor
	q["max"] = MaxBatch
	return call[Page](ctx, c, request{method: http.MethodGet, path: "/v1/dead-letters", query: q})
}

// DeadLetterCounts describe the messages of a dead-letter queue.
type DeadLetterCounts struct {
	// ID names the messages that were counted, for [DeadLetterSelection.Counted].
	ID    string `json:"id"`
	Queue string `json:"queue"`
	// Total is how many messages were counted. A deep queue takes several calls, and Uncounted says how many are left.
	Total     int `json:"total"`
	Uncounted int `json:"uncounted"`
	// AtLimit says that no more can be counted until some have left the queue.
	AtLimit bool `json:"at_limit,omitempty"`
	// Selected is how many of Total fit the selection. Held is how many of those a consumer or a unit of work has.
	Selected int `json:"selected"`
	Held     int `json:"held"`
	// Reasons are the 100 largest groups of all the counted messages by reason alone. They have no times or names.
	Reasons []DeadLetterGroup `json:"reasons"`
	// Groups are the 100 largest groups of the selected messages by reason and destination.
	Groups []DeadLetterGroup `json:"groups"`
}

// DeadLetterGroup counts the dead letters that have one reason and one destination, or the messages that have no header.
type DeadLetterGroup struct {
	Count      int    `json:"count"`
	NoHeader   bool   `json:"no_header,omitempty"`
	Reason     int    `json:"reason"`
	ReasonName string `json:"reason_name,omitempty"`
	Meaning    string `json:"meaning,omitempty"`
	Queue      string `json:"queue,omitempty"`
	QMgr       string `json:"qmgr,omitempty"`
	// First and Last say when they were given up or, if no header says that, when they were put.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// By names up to three of those who gave them up. ByOthers says that there are more.
	By       []string `json:"by,omitempty"`
	ByOthers bool     `json:"by_others,omitempty"`
}

// CountDeadLetters counts the selection by reason and destination. It cannot select by ids.
func (c *Client) CountDeadLetters(ctx context.Context, selection DeadLetterSelection) (DeadLetterCounts, error) {
	selection.All = false
	return call[DeadLetterCounts](ctx, c, request{method: http.MethodGet, path: "/v1/dead-letters/counts", query: selection.query()})
}

// RetryDeadLetters puts each selected message, without its dead-letter header, to its original destination.
func (c *Client) RetryDeadLetters(ctx context.Context, selection DeadLetterSelection) (DeadLetterTally, error) {
	return c.handleDeadLetters(ctx, "retry", selection.query(), "")
}

// DiscardDeadLetters removes the selection for good.
func (c *Client) DiscardDeadLetters(ctx context.Context, selection DeadLetterSelection) (DeadLetterTally, error) {
	return c.handleDeadLetters(ctx, "discard", selection.query(), "")
}

// ForwardOptions say where dead letters go, and in what form.
type ForwardOptions struct {
	// Queue and QMgr are as in a put.
	Queue, QMgr string
	// StripHeader sends each message without its dead-letter header.
	StripHeader bool
}

// ForwardDeadLetters moves the selection to another queue.
func (c *Client) ForwardDeadLetters(ctx context.Context, selection DeadLetterSelection, to ForwardOptions) (DeadLetterTally, error) {
	q := selection.query()
	q["to"] = to.Queue
	q["to_qmgr"] = to.QMgr
	q["strip_header"] = to.StripHeader
	return c.handleDeadLetters(ctx, "forward", q, "")
}

// RulesOptions are the options of a run of the dead-letter handler.
type RulesOptions struct {
	// Queue, if unset, is the rules' INPUTQ, or else the queue manager's DEADQ.
	Queue string
	// Once deals only with the messages that are there at the start.
	Once bool
}

// RunDeadLetterRules makes the queue manager apply a runmqdlq rules table. Unless Once or the table's WAIT ends it, the
// handler runs until ctx ends, and then no tally is returned.
func (c *Client) RunDeadLetterRules(ctx context.Context, rules []byte, options RulesOptions) (DeadLetterTally, error) {
	return c.handleDeadLetters(ctx, "run", query{"queue": options.Queue, "once": options.Once}, string(rules))
}

func (c *Client) handleDeadLetters(ctx context.Context, action string, q query, rules string) (DeadLetterTally, error) {
	const unlimited = math.MaxInt64 / 2
	tally, err := call[DeadLetterTally](ctx, c, request{
		method: http.MethodPost, path: "/v1/dead-letters/" + action, query: q, text: rules, wait: unlimited,
	})
	if tally.Error != nil {
		return tally, tally.Error
	}
	return tally, err
}
