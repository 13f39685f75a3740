package client

import (
	"context"
	"net/http"
	"time"
)

// Status summarises a queue manager and its clusters.
type Status struct {
	Name    string    `json:"name"`
	QMID    string    `json:"qmid"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// AMQP is the URL for AMQP 1.0 clients, if it serves any.
	AMQP string `json:"amqp,omitempty"`
	// LocalQueues counts the local queues, and Messages what they hold.
	LocalQueues int `json:"local_queues"`
	Messages    int `json:"messages"`
	// Deepest lists up to 20 queues that hold messages, the deepest first.
	Deepest  []QueueDepth    `json:"deepest"`
	Channels []ChannelStatus `json:"channels"`
	Clusters []Cluster       `json:"clusters"`
	// Unserved counts the messages on transmission queues that none of Channels serves. An earlier release does not say.
	Unserved int `json:"unserved"`
	// Replication is nil unless the queue manager is replicated.
	Replication *Replication `json:"replication,omitempty"`
	// Drift says where the running definitions differ from the configuration file.
	Drift []string `json:"drift"`
	// LastReload is the latest attempt to reload the configuration, if there has been one.
	LastReload ReloadAttempt `json:"last_reload,omitzero"`
	// Warnings describe the queue manager's own problems. Each cluster has its own warnings.
	Warnings []string `json:"warnings"`
}

// QueueDepth says how full a queue is.
type QueueDepth struct {
	Name             string `json:"name"`
	Depth            int    `json:"depth"`
	MaxDepth         int    `json:"max_depth"`
	OldestAgeSeconds int64  `json:"oldest_age_seconds"`
}

// ChannelStatus describes one channel instance. A receiving channel has one for each sender that is connected.
type ChannelStatus struct {
	Name string `json:"name"`
	// Type is MQSC's CHLTYPE, and State its STATUS, such as RUNNING or RETRYING.
	Type     string `json:"type"`
	State    string `json:"state"`
	Cluster  string `json:"cluster,omitempty"`
	ConnName string `json:"connection_name,omitempty"`
	// Partner is the queue manager at the other end, once known.
	Partner string `json:"partner,omitempty" mqsc:"RQMNAME"`
	// Waiting is the depth of a sender's transmission queue, with the messages that it holds back.
	TransmissionQueue string `json:"transmission_queue,omitempty"`
	Waiting           int    `json:"waiting" mqsc:"XQMSGSA"`
	// RecentWaitMicros and LongTermWaitMicros are averages of the time that messages have spent on that queue.
	RecentWaitMicros   int64 `json:"recent_wait_micros,omitempty" mqsc:"XQTIME"`
	LongTermWaitMicros int64 `json:"long_term_wait_micros,omitempty"`
	// InDoubt counts the messages that the next connection settles.
	InDoubt int `json:"in_doubt"`
	// Messages, Batches and Bytes count from Started, the start of the last connection.
	Started     time.Time `json:"started,omitzero"`
	Messages    uint64    `json:"messages"`
	Batches     uint64    `json:"batches"`
	Bytes       uint64    `json:"bytes"`
	LastMessage time.Time `json:"last_message,omitzero"`
	NextRetry   time.Time `json:"next_retry,omitzero"`
	LastError   string    `json:"last_error,omitempty" mqsc:"LASTERR"`
	// Rate is messages a second, over the last 10 seconds. It is nil for an application's instance, and if the server does not say.
	Rate *float64 `json:"rate,omitempty"`
	// Substate says what it is doing, as MQSC's SUBSTATE does.
	Substate     string `json:"substate,omitempty"`
	LocalAddress string `json:"local_address,omitempty"`
	// Application is the name of the client that is the instance.
	Application string `json:"application,omitempty" mqsc:"RAPPLTAG"`
	// User is the one whose authority the caller has. TLSPeer and TLSIssuer are the names in the partner's certificate.
	User        string `json:"user,omitempty"`
	TLSPeer     string `json:"tls_peer,omitempty"`
	TLSIssuer   string `json:"tls_issuer,omitempty" mqsc:"SSLCERTI"`
	TLSProtocol string `json:"tls_protocol,omitempty" mqsc:"SECPROT"`
	TLSCipher   string `json:"tls_cipher,omitempty"`
	// Sequence is the number of the last message that was committed.
	Sequence         uint64 `json:"sequence,omitempty" mqsc:"CURSEQNO"`
	ShortRetriesLeft int    `json:"short_retries_left,omitempty" mqsc:"SHORTRTS"`
	LongRetriesLeft  int    `json:"long_retries_left,omitempty" mqsc:"LONGRTS"`
	// These have been agreed with the partner. HeartbeatInterval is in seconds.
	BatchSize          int    `json:"batch_size,omitempty"`
	HeartbeatInterval  int    `json:"heartbeat_interval,omitempty"`
	NonPersistentSpeed string `json:"nonpersistent_speed,omitempty"`
	MessageCompression string `json:"message_compression,omitempty"`
	HeaderCompression  string `json:"header_compression,omitempty"`
}

// Status reports on the queue manager.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, request{method: http.MethodGet, path: "/v1/status"})
}

// Ping returns nil if the queue manager is ready for work. For a replicated queue manager, some instance must be.
func (c *Client) Ping(ctx context.Context) error {
	err := c.do(ctx, request{method: http.MethodGet, path: "/readyz"})
	if isNoneActive(err) { // A standby redirects this, once there is an active instance.
		_, err = c.WhoAmI(ctx)
	}
	return err
}

// QMgr is a queue manager's own definition.
type QMgr struct {
	Name       string      `json:"name"`
	QMID       string      `json:"qmid"`
	Attributes Attributes  `json:"attributes"`
	Status     *QMgrStatus `json:"status,omitempty"`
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

// QMgr describes the queue manager.
func (c *Client) QMgr(ctx context.Context) (QMgr, error) {
	return call[QMgr](ctx, c, request{method: http.MethodGet, path: "/v1/qmgr"})
}

// SetQMgr gives the queue manager these attributes and leaves its others alone.
func (c *Client) SetQMgr(ctx context.Context, attributes Attributes) (QMgr, error) {
	return call[QMgr](ctx, c, setRequest("/v1/qmgr", attributes))
}
