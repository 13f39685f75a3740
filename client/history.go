package client

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// HistoryOptions select part of a queue manager's history. Without Queues or Channels, it is that of the queue manager as a whole.
type HistoryOptions struct {
	// Queues and Channels name up to 200 objects together or, for a Period of more than five minutes, up to 20.
	Queues, Channels []string
	// Period is how far back to go. Unset means an hour, which is the most.
	Period time.Duration
	// Cursor is that of an earlier answer, and asks for only what has been added since.
	Cursor string
}

// History has the figures of some objects over a series of intervals.
type History struct {
	// Time is that of the latest sample, by the server's clock.
	Time   time.Time `json:"time"`
	Cursor string    `json:"cursor"`
	// Continues says that the intervals follow those of the given cursor's answer. Otherwise they replace them, as after a restart.
	Continues bool `json:"continues"`
	// Intervals are in order. Nothing is known of the time that they leave out, such as when the server was not running.
	Intervals []Interval `json:"intervals"`
	// Queues and Channels leave out a name that is not that of a local queue, or of a channel between queue managers.
	Queues   []Series `json:"queues"`
	Channels []Series `json:"channels"`
	// QMgr adds up all the local queues, including the transmission queues.
	QMgr *Series `json:"qmgr,omitempty"`
}

// Interval is the time between two samples, which is about two seconds.
type Interval struct {
	End    time.Time `json:"end"`
	Millis int64     `json:"millis"`
}

// Series has an object's figures. Each that applies to it has a value for every interval from First on.
type Series struct {
	Name string `json:"name"`
	// First is an index of the intervals. Before it the queue did not exist, or the server has dropped the figures to save memory.
	First int `json:"first"`
	// Depth, OldestAgeSeconds and a sender's Waiting are as they were at the end of the interval.
	Depth            []int64 `json:"depth,omitempty"`
	OldestAgeSeconds []int64 `json:"oldest_age_seconds,omitempty"`
	Waiting          []int64 `json:"waiting,omitempty"`
	// Puts, Gets and a channel's Messages count what was committed during the interval.
	Puts     []int64 `json:"puts,omitempty"`
	Gets     []int64 `json:"gets,omitempty"`
	Messages []int64 `json:"messages,omitempty"`
}

// History reads up to the last hour of depths and traffic. The queue manager keeps that in memory, from when it became active.
func (c *Client) History(ctx context.Context, o HistoryOptions) (History, error) {
	return call[History](ctx, c, request{
		method: http.MethodGet, path: "/v1/history",
		query: query{"queues": strings.Join(o.Queues, ","), "channels": strings.Join(o.Channels, ","), "period": o.Period, "cursor": o.Cursor},
	})
}
