package client

import (
	"context"
	"net/http"
	"time"
)

// The tag mqsc gives the keyword under which a DISPLAY command shows the field.

// Connection is an application's connection.
type Connection struct {
	ID          string    `json:"id" mqsc:"CONN"`
	Application string    `json:"application" mqsc:"APPLTAG"`
	Protocol    string    `json:"protocol" mqsc:"PROTOCOL"`
	ConnName    string    `json:"connection_name" mqsc:"CONNAME"`
	User        string    `json:"user" mqsc:"USERID"`
	Started     time.Time `json:"started,omitzero" mqsc:"STARTDA"`
	// Type is USER, or SYSTEM for a part of the queue manager, which Description then names.
	Type        string `json:"type" mqsc:"APPLTYPE"`
	Description string `json:"description,omitempty" mqsc:"APPLDESC"`
	Channel     string `json:"channel,omitempty" mqsc:"CHANNEL"`
	ClientID    string `json:"client_id,omitempty" mqsc:"CLIENTID"`
	// UnitState is that of its unit of work, or NONE. UnitType is XA or QMGR.
	UnitState string `json:"unit_state" mqsc:"UOWSTATE"`
	UnitType  string `json:"unit_type" mqsc:"URTYPE"`
	UnitID    string `json:"unit_id,omitempty" mqsc:"UOWID"`
	// RecoveryID is the unit of work's id in IBM MQ's form, two numbers.
	RecoveryID string `json:"recovery_id,omitempty" mqsc:"QMURID"`
	// UnitXID is that of an XA branch, in MQSC's form.
	UnitXID         string             `json:"unit_xid,omitempty" mqsc:"EXTURID"`
	UnitStarted     time.Time          `json:"unit_started,omitzero" mqsc:"UOWSTDA"`
	UncommittedPuts int                `json:"uncommitted_puts" mqsc:"UOWPUTS"`
	UncommittedGets int                `json:"uncommitted_gets" mqsc:"UOWGETS"`
	Handles         []ConnectionHandle `json:"handles"`
}

// ConnectionHandle is an object that a connection has open.
type ConnectionHandle struct {
	Object     string `json:"object" mqsc:"OBJNAME"`
	ObjectType string `json:"object_type" mqsc:"OBJTYPE"`
	// OpenOptions are IBM MQ's names, such as MQOO_OUTPUT.
	OpenOptions []string `json:"open_options" mqsc:"OPENOPTS"`
	// State is ACTIVE while a call waits on it, and otherwise INACTIVE.
	State        string `json:"state" mqsc:"HSTATE"`
	Subscription string `json:"subscription,omitempty" mqsc:"SUBNAME"`
	Topic        string `json:"topic,omitempty" mqsc:"TOPICSTR"`
}

// Connection describes one connection.
func (c *Client) Connection(ctx context.Context, id string) (Connection, error) {
	return call[Connection](ctx, c, request{method: http.MethodGet, path: "/v1/connections/" + segment(id)})
}

// StopConnection ends a connection, and backs out its unit of work.
func (c *Client) StopConnection(ctx context.Context, id string) error {
	return c.act(ctx, "/v1/connections/"+segment(id), "stop", nil)
}

// QueueHandle says who has a queue open.
type QueueHandle struct {
	Queue string `json:"queue" mqsc:"QUEUE"`
	// Connection is the ID of a [Connection], or the name of the member through which the consumer gets.
	Connection      string `json:"connection" mqsc:"CONN"`
	Application     string `json:"application" mqsc:"APPLTAG"`
	ConnName        string `json:"connection_name" mqsc:"CONNAME"`
	User            string `json:"user" mqsc:"USERID"`
	Input           bool   `json:"input" mqsc:"INPUT"`
	Output          bool   `json:"output" mqsc:"OUTPUT"`
	Browse          bool   `json:"browse" mqsc:"BROWSE"`
	Channel         string `json:"channel,omitempty" mqsc:"CHANNEL"`
	State           string `json:"state" mqsc:"HSTATE"`
	UncommittedPuts int    `json:"uncommitted_puts" mqsc:"UOWPUTS"`
	UncommittedGets int    `json:"uncommitted_gets" mqsc:"UOWGETS"`
}

// RunStatus is the state of a listener or a service that runs.
type RunStatus struct {
	State   string    `json:"state" mqsc:"STATUS"`
	PID     int       `json:"pid" mqsc:"PID"`
	Started time.Time `json:"started,omitzero" mqsc:"STARTDA"`
	// IPAddress and Port are those that a listener uses, which its definition may leave open.
	IPAddress string `json:"ip_address,omitempty" mqsc:"IPADDR"`
	Port      int    `json:"port,omitempty" mqsc:"PORT"`
}

// QMgrStatus is a queue manager's state.
type QMgrStatus struct {
	// State is RUNNING or QUIESCING.
	State       string    `json:"state" mqsc:"STATUS"`
	Started     time.Time `json:"started,omitzero" mqsc:"STARTDA"`
	Connections int       `json:"connections" mqsc:"CONNS"`
	HostName    string    `json:"host_name" mqsc:"HOSTNAME"`
	// Standby is PERMIT for a replicated queue manager, and otherwise NOPERMIT.
	Standby string `json:"standby" mqsc:"STANDBY"`
	// Product names the release of Ferry. Version, CommandLevel and Platform are what tools for IBM MQ are told.
	Product      string `json:"product" mqsc:"PRODUCT"`
	Version      string `json:"version" mqsc:"VERSION"`
	CommandLevel int    `json:"command_level" mqsc:"CMDLEVEL"`
	Platform     string `json:"platform" mqsc:"PLATFORM"`
}

// ProxySubscription is another queue manager's subscription, by which publications are sent there.
type ProxySubscription struct {
	Name  string `json:"name" mqsc:"SUB"`
	Topic string `json:"topic" mqsc:"TOPICSTR"`
	QMgr  string `json:"qmgr" mqsc:"DESTQMGR"`
	// Match is as in [Subscription]. With name, the text was found in QMgr.
	Match string `json:"match,omitempty"`
}

// TopicSettings are the attributes that a topic string inherits from the topic objects above it.
type TopicSettings struct {
	Topic      string     `json:"topic" mqsc:"TOPICSTR"`
	Attributes Attributes `json:"attributes"`
}

// TopicSubscriber is a subscription that gets a topic's publications.
type TopicSubscriber struct {
	Topic       string    `json:"topic" mqsc:"TOPICSTR"`
	Name        string    `json:"subscription" mqsc:"SUB"`
	ID          string    `json:"id" mqsc:"SUBID"`
	Durable     bool      `json:"durable" mqsc:"DURABLE"`
	Consumers   int       `json:"consumers" mqsc:"HANDLES"`
	Messages    int64     `json:"messages" mqsc:"NUMMSGS"`
	LastMessage time.Time `json:"last_message,omitzero" mqsc:"LMSGDATE"`
}

// TopicPublisher is a publisher that has registered through the queued interface.
type TopicPublisher struct {
	Topic         string    `json:"topic" mqsc:"TOPICSTR"`
	Queue         string    `json:"queue" mqsc:"QNAME"`
	QMgr          string    `json:"qmgr" mqsc:"QMNAME"`
	CorrelationID string    `json:"correlation_id,omitempty" mqsc:"CORRELID"`
	Stream        string    `json:"stream" mqsc:"STREAM"`
	Options       []string  `json:"options" mqsc:"REGOPTS"`
	Registered    time.Time `json:"registered,omitzero" mqsc:"REGDATE"`
}

// PubSubRelation is the state of publish/subscribe here, with a parent or a child, or in a multicast group.
type PubSubRelation struct {
	QMgr string `json:"qmgr" mqsc:"QMNAME"`
	// Type is LOCAL, PARENT, CHILD or MULTICAST.
	Type      string `json:"type" mqsc:"TYPE"`
	State     string `json:"state" mqsc:"STATUS"`
	LastError string `json:"last_error,omitempty" mqsc:"LASTERR"`
	// These are for LOCAL.
	Subscriptions int      `json:"subscriptions,omitempty" mqsc:"SUBCOUNT"`
	Topics        int      `json:"topics,omitempty" mqsc:"TPCOUNT"`
	Missed        int64    `json:"missed,omitempty" mqsc:"MISSED"`
	Bridges       []string `json:"bridges,omitempty" mqsc:"BRIDGE"`
	// These are for MULTICAST.
	Cluster      string `json:"cluster,omitempty" mqsc:"CLUSTER"`
	CommInfo     string `json:"comminfo,omitempty" mqsc:"COMMINFO"`
	GroupAddress string `json:"group_address,omitempty" mqsc:"GRPADDR"`
	Sent         int64  `json:"sent,omitempty" mqsc:"SENT"`
	Received     int64  `json:"received,omitempty" mqsc:"RECEIVED"`
	Repaired     int64  `json:"repaired,omitempty" mqsc:"REPAIRED"`
	Lost         int64  `json:"lost,omitempty" mqsc:"LOST"`
	Rejected     int64  `json:"rejected,omitempty" mqsc:"REJECTED"`
}

// ClusterTopic is one member's definition of a cluster topic.
type ClusterTopic struct {
	Name       string     `json:"name"`
	QMgr       string     `json:"qmgr" mqsc:"CLUSQMGR"`
	Attributes Attributes `json:"attributes"`
}
