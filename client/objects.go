package client

import (
	"context"
	"net/http"
	"time"
)

// Attributes are an object's settings by their readable names, such as max_depth. A value is what encoding/json makes
// of a string, a number, a boolean or a list of strings.
type Attributes map[string]any

// Queue is a queue's definition and state.
type Queue struct {
	Name string `json:"name"`
	// Type is local, remote, alias or model.
	Type       string     `json:"type"`
	Attributes Attributes `json:"attributes"`
	// Status is nil unless the queue is local.
	Status *QueueStatus `json:"status,omitempty"`
	// Created and Altered are zero where they are not known, as for an object from an earlier release.
	Created time.Time `json:"created,omitzero" mqsc:"CRDATE"`
	Altered time.Time `json:"altered,omitzero" mqsc:"ALTDATE"`
	// InFile is set if the node's configuration file defines it, or sets any of its attributes.
	InFile bool `json:"in_file,omitempty"`
	// SharedIn names the cluster of whose shared definition it is an instance. It can then be changed only through that.
	SharedIn string `json:"shared_in,omitempty"`
	// ETag names this version of the definition. See [ChangeOptions].
	ETag string `json:"etag,omitempty"`
	// Warnings, in the answer to a change, name the settings that are stored but have no effect.
	Warnings []string `json:"warnings,omitempty"`
}

// QueueStatus is a local queue's state.
type QueueStatus struct {
	// Depth includes uncommitted puts and gets.
	Depth            int   `json:"depth" mqsc:"CURDEPTH"`
	UncommittedPuts  int   `json:"uncommitted_puts"`
	UncommittedGets  int   `json:"uncommitted_gets"`
	Consumers        int   `json:"consumers" mqsc:"IPPROCS"`
	Producers        int   `json:"producers" mqsc:"OPPROCS"`
	OldestAgeSeconds int64 `json:"oldest_age_seconds" mqsc:"MSGAGE"`
	// NotDue counts the messages whose delivery delay has not ended, and NextDue is when the first one does.
	NotDue  int       `json:"not_due,omitempty"`
	NextDue time.Time `json:"next_due,omitzero"`
	// Exclusive is set while a consumer has the queue open for exclusive input.
	Exclusive bool `json:"exclusive,omitempty"`
	// Puts and Gets count since the queue manager started.
	Puts    uint64    `json:"puts"`
	Gets    uint64    `json:"gets"`
	LastPut time.Time `json:"last_put,omitzero"`
	LastGet time.Time `json:"last_get,omitzero"`
	// PutRate and GetRate are messages a second, over the last 10 seconds. They are nil if the server does not say.
	PutRate *float64 `json:"put_rate,omitempty"`
	GetRate *float64 `json:"get_rate,omitempty"`
	// RecentWaitMicros and LongTermWaitMicros are averages of the time that messages have spent on the queue.
	RecentWaitMicros   int64 `json:"recent_wait_micros,omitempty" mqsc:"QTIME"`
	LongTermWaitMicros int64 `json:"long_term_wait_micros,omitempty"`
	// PeakDepth, MessagesIn and MessagesOut count from StatisticsSince: the start, or the last [Client.ResetStatistics].
	PeakDepth       int       `json:"peak_depth,omitempty" mqsc:"HIQDEPTH"`
	MessagesIn      uint64    `json:"messages_in,omitempty" mqsc:"MSGSIN"`
	MessagesOut     uint64    `json:"messages_out,omitempty" mqsc:"MSGSOUT"`
	StatisticsSince time.Time `json:"statistics_since,omitzero"`
}

// QueueStatistics is what has passed through a queue in the interval that a reset has ended.
type QueueStatistics struct {
	Name            string `json:"name" mqsc:"QSTATS"`
	IntervalSeconds int64  `json:"interval_seconds" mqsc:"RESETINT"`
	PeakDepth       int    `json:"peak_depth" mqsc:"HIQDEPTH"`
	MessagesIn      int64  `json:"messages_in" mqsc:"MSGSIN"`
	MessagesOut     int64  `json:"messages_out" mqsc:"MSGSOUT"`
}

// ResetStatistics returns the statistics of a local queue, or of those whose names fit a prefix and *, and starts them afresh.
func (c *Client) ResetStatistics(ctx context.Context, pattern string) ([]QueueStatistics, error) {
	answer, err := call[struct{ Queues []QueueStatistics }](ctx, c, request{method: http.MethodPost, path: queuePath(pattern) + "/reset-statistics"})
	return answer.Queues, err
}

// Queues lists the queues whose names match a pattern: a name, or a prefix and *. Empty means all.
func (c *Client) Queues(ctx context.Context, pattern string) ([]Queue, error) {
	return list[Queue](ctx, c, "/v1/queues", "queues", pattern)
}

// Queue describes one queue.
func (c *Client) Queue(ctx context.Context, name string) (Queue, error) {
	return call[Queue](ctx, c, request{method: http.MethodGet, path: queuePath(name)})
}

// SetQueue gives a queue these attributes and leaves its others alone. If there is no such queue it is created:
// a local one, unless the attribute "type" says otherwise.
func (c *Client) SetQueue(ctx context.Context, name string, attributes Attributes) (Queue, error) {
	return call[Queue](ctx, c, setRequest(queuePath(name), attributes))
}

// DeleteQueue deletes a queue. Unless purge is set, it must be empty.
func (c *Client) DeleteQueue(ctx context.Context, name string, purge bool) error {
	return c.do(ctx, request{method: http.MethodDelete, path: queuePath(name), query: query{"purge": purge}})
}

// ClearQueue discards a local queue's messages.
func (c *Client) ClearQueue(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodPost, path: queuePath(name) + "/clear"})
}

// TriggerAgain triggers a queue again if it holds enough messages, and turns a DEPTH trigger back on.
func (c *Client) TriggerAgain(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodPost, path: queuePath(name) + "/trigger"})
}

// Channel is a channel's definition and state.
type Channel struct {
	Name string `json:"name"`
	// Type is MQSC's CHLTYPE, such as SDR.
	Type string `json:"type"`
	// Automatic marks a cluster sender that follows a member's cluster receiver, and has no definition here.
	Automatic bool `json:"automatic,omitempty"`
	// State is RUNNING if any instance runs, INACTIVE if there is none, and otherwise that of the first.
	State string `json:"state,omitempty"`
	// Rate is the sum of the instances' rates. It is nil for a channel of applications, and if the server does not say.
	Rate *float64 `json:"rate,omitempty"`
	// Waiting counts the messages that a sending channel has yet to send, even if it has never run. It is nil for other channels.
	Waiting    *int       `json:"waiting,omitempty" mqsc:"XQMSGSA"`
	Attributes Attributes `json:"attributes"`
	// Status has an item for each current channel instance.
	Status []ChannelStatus `json:"status"`
	// Created and Altered are zero where they are not known, as for an object from an earlier release.
	Created time.Time `json:"created,omitzero" mqsc:"CRDATE"`
	Altered time.Time `json:"altered,omitzero" mqsc:"ALTDATE"`
	// InFile is set if the node's configuration file defines it, or sets any of its attributes.
	InFile bool `json:"in_file,omitempty"`
	// ETag names this version of the definition. See [ChangeOptions].
	ETag string `json:"etag,omitempty"`
	// Warnings, in the answer to a change, name the settings that are stored but have no effect.
	Warnings []string `json:"warnings,omitempty"`
}

// Channels lists the channels whose names match a pattern, with the automatic cluster senders. Empty means all.
func (c *Client) Channels(ctx context.Context, pattern string) ([]Channel, error) {
	return list[Channel](ctx, c, "/v1/channels", "channels", pattern)
}

// Channel describes one channel.
func (c *Client) Channel(ctx context.Context, name string) (Channel, error) {
	return call[Channel](ctx, c, request{method: http.MethodGet, path: channelPath(name)})
}

// SetChannel gives a channel these attributes and leaves its others alone. If there is no such channel it is
// created, which needs the attribute "type".
func (c *Client) SetChannel(ctx context.Context, name string, attributes Attributes) (Channel, error) {
	return call[Channel](ctx, c, setRequest(channelPath(name), attributes))
}

// DeleteChannel deletes a channel.
func (c *Client) DeleteChannel(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: channelPath(name)})
}

// StartChannel asks a channel to start, and does not wait for it to connect.
func (c *Client) StartChannel(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodPost, path: channelPath(name) + "/start"})
}

// Mode says what becomes of work in progress when a channel is stopped or a member suspended.
type Mode string

// The modes.
const (
	Quiesce Mode = "quiesce" // It finishes. This is the default.
	Force   Mode = "force"   // It is cut off.
)

// StopChannel stops a channel until it is started again.
func (c *Client) StopChannel(ctx context.Context, name string, mode Mode) error {
	return c.do(ctx, request{method: http.MethodPost, path: channelPath(name) + "/stop", query: query{"mode": mode}})
}

func channelPath(name string) string { return "/v1/channels/" + segment(name) }

func setRequest(path string, attributes Attributes) request {
	if attributes == nil {
		attributes = Attributes{}
	}
	return request{method: http.MethodPut, path: path, body: attributes}
}
