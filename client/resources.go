package client

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// Resources are a queue manager's objects, records and lists, which all behave alike.
type Resources struct {
	Queues        Objects[Queue]
	Channels      Objects[Channel]
	Subscriptions Objects[Subscription]

	ClientChannels, TopicObjects, Processes, Namelists, CommInfos, AuthInfos, Listeners, Services Objects[Object]

	AuthorityRecords   Records[AuthorityRecord]
	ChannelAuthRecords Records[ChannelAuthRecord]

	Attributes         List[Attribute]
	Connections        List[Connection]
	Handles            List[QueueHandle]
	Members            List[Membership]
	ProxySubscriptions List[ProxySubscription]
	PubSub             List[PubSubRelation]
	QueueTotals        List[QueueTotal]
	Topics             List[Topic]
	TopicSettings      List[TopicSettings]
	TopicSubscribers   List[TopicSubscriber]
	TopicPublishers    List[TopicPublisher]
}

// Resources makes no request.
func (c *Client) Resources() Resources {
	return Resources{
		Queues: objects[Queue](c, "/v1", "queues"), Channels: objects[Channel](c, "/v1", "channels"),
		Subscriptions:  objects[Subscription](c, "/v1", "subscriptions"),
		ClientChannels: objects[Object](c, "/v1", "client-channels"), TopicObjects: objects[Object](c, "/v1", "topic-objects"),
		Processes: objects[Object](c, "/v1", "processes"), Namelists: objects[Object](c, "/v1", "namelists"),
		CommInfos: objects[Object](c, "/v1", "comminfos"), AuthInfos: objects[Object](c, "/v1", "authinfos"),
		Listeners: objects[Object](c, "/v1", "listeners"), Services: objects[Object](c, "/v1", "services"),

		AuthorityRecords:   Records[AuthorityRecord]{listAt[AuthorityRecord](c, "/v1", "authority-records")},
		ChannelAuthRecords: Records[ChannelAuthRecord]{listAt[ChannelAuthRecord](c, "/v1", "channel-auth-records")},

		Attributes: listAt[Attribute](c, "/v1", "attributes"), Connections: listAt[Connection](c, "/v1", "connections"),
		Handles: listAt[QueueHandle](c, "/v1", "handles"), Members: listAt[Membership](c, "/v1", "members"),
		ProxySubscriptions: listAt[ProxySubscription](c, "/v1", "proxy-subscriptions"), PubSub: List[PubSubRelation]{c, "/v1/pubsub", "relations"},
		QueueTotals: List[QueueTotal]{c, "/v1/queue-totals", "queues"},
		Topics:      listAt[Topic](c, "/v1", "topics"), TopicSettings: List[TopicSettings]{c, "/v1/topics/settings", "topics"},
		TopicSubscribers: listAt[TopicSubscriber](c, "/v1/topics", "subscribers"), TopicPublishers: listAt[TopicPublisher](c, "/v1/topics", "publishers"),
	}
}

// ClusterResources are a cluster's shared definitions, and what the queue manager knows of the cluster.
type ClusterResources struct {
	SharedQueues, SharedTopics Objects[SharedDefinition]

	Members List[Member]
	Queues  List[ClusterQueue]
	Topics  List[ClusterTopic]
}

// ClusterResources makes no request.
func (c *Client) ClusterResources(cluster string) ClusterResources {
	base := clusterPath(cluster)
	return ClusterResources{
		SharedQueues: objects[SharedDefinition](c, base+"/definitions", "queues"), SharedTopics: objects[SharedDefinition](c, base+"/definitions", "topics"),
		Members: listAt[Member](c, base, "members"), Queues: listAt[ClusterQueue](c, base, "queues"), Topics: listAt[ClusterTopic](c, base, "topics"),
	}
}

func listAt[T any](c *Client, base, name string) List[T] {
	return List[T]{c, base + "/" + name, strings.ReplaceAll(name, "-", "_")}
}

func objects[T any](c *Client, base, name string) Objects[T] {
	return Objects[T]{listAt[T](c, base, name)}
}

// ChangeOptions are the options of a change. A queue manager refuses one that does not suit the call.
type ChangeOptions struct {
	// IfMatch is the ETag that the resource must still have, and CreateOnly demands that there be no such resource.
	// Otherwise the change fails with the status 412 and the reason 2041.
	IfMatch    string
	CreateOnly bool
	// Replace gives the attributes that are left out their defaults. Force alters a queue even while it is in use.
	Replace, Force bool
	// Purge deletes a queue with its messages, and AuthorityRecords an object with the records for its name.
	Purge, AuthorityRecords bool
	// IfEmpty refuses, with the reason 2055, to delete a subscription if that would discard publications.
	IfEmpty bool
	// Hosts and Adopt are for a shared definition.
	Hosts []string
	Adopt bool
}

func (o ChangeOptions) request(method, path string, body any) request {
	r := request{method: method, path: path, body: body, ifMatch: o.IfMatch, createOnly: o.CreateOnly}
	r.query = query{
		"conditional": o.IfMatch != "" || o.CreateOnly, // An earlier release refuses this, and would ignore the headers.
		"replace":     o.Replace, "force": o.Force, "purge": o.Purge, "authority_records": o.AuthorityRecords,
		"hosts": strings.Join(o.Hosts, ","), "adopt": o.Adopt, "if_empty": o.IfEmpty,
	}
	return r
}

// Objects are the objects of one kind.
type Objects[T any] struct{ List[T] }

func (o Objects[T]) pathOf(name string) string { return o.path + "/" + segment(name) }

// Get describes one object.
func (o Objects[T]) Get(ctx context.Context, name string) (T, error) {
	return call[T](ctx, o.c, request{method: http.MethodGet, path: o.pathOf(name)})
}

// Put stores what Get has returned, changed or not. Under another name, it makes a copy.
func (o Objects[T]) Put(ctx context.Context, name string, object T, options ChangeOptions) (T, error) {
	return call[T](ctx, o.c, options.request(http.MethodPut, o.pathOf(name), object))
}

// Set gives an object these attributes and leaves its others alone, or creates it. A nil value means the default.
func (o Objects[T]) Set(ctx context.Context, name string, attributes Attributes, options ChangeOptions) (T, error) {
	return call[T](ctx, o.c, options.request(http.MethodPut, o.pathOf(name), setRequest("", attributes).body))
}

// Delete deletes an object.
func (o Objects[T]) Delete(ctx context.Context, name string, options ChangeOptions) error {
	return o.c.do(ctx, options.request(http.MethodDelete, o.pathOf(name), nil))
}

// ActionOptions are the query parameters of an action, such as "sequence" for a channel's "reset".
type ActionOptions map[string]string

func (c *Client) act(ctx context.Context, path, action string, options ActionOptions) error {
	r := request{method: http.MethodPost, path: path + "/" + segment(action), query: query{}}
	for name, value := range options {
		r.query[name] = value
	}
	return c.do(ctx, r)
}

// Do acts on an object. Channels, listeners and services have "start" and "stop", and channels also "ping", "reset" and "resolve".
func (o Objects[T]) Do(ctx context.Context, name, action string, options ActionOptions) error {
	return o.c.act(ctx, o.pathOf(name), action, options)
}

// DoOnQMgr acts on the queue manager: "ping", "refresh-security", "refresh-proxies" or "reset-hierarchy".
func (c *Client) DoOnQMgr(ctx context.Context, action string, options ActionOptions) error {
	return c.act(ctx, "/v1/qmgr", action, options)
}

// PutQMgr stores what [Client.QMgr] has returned, changed or not.
func (c *Client) PutQMgr(ctx context.Context, qmgr QMgr, options ChangeOptions) (QMgr, error) {
	return call[QMgr](ctx, c, options.request(http.MethodPut, "/v1/qmgr", qmgr))
}

// PutBalancing is [Client.SetBalancing] with a condition.
func (c *Client) PutBalancing(ctx context.Context, cluster string, b Balancing, options ChangeOptions) error {
	return c.do(ctx, options.request(http.MethodPut, balancingPath(cluster), b))
}

// RefreshCluster has the queue manager publish its definitions again, and drop what it has cached.
func (c *Client) RefreshCluster(ctx context.Context, cluster string) error {
	return c.act(ctx, clusterPath(cluster), "refresh", nil)
}

// Object is a topic object, process, namelist, listener, service, client-connection channel, or communication or
// authentication information object.
type Object struct {
	Name       string     `json:"name"`
	Attributes Attributes `json:"attributes"`
	// Automatic marks one of the node's own ports, which is listed among the listeners and has no definition.
	Automatic bool `json:"automatic,omitempty"`
	// Status is nil unless it is a listener or a service that runs.
	Status *RunStatus `json:"status,omitempty"`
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

// Attribute describes one attribute of one type of object, so that a program can make a form for it.
type Attribute struct {
	Name    string `json:"name"`
	Keyword string `json:"keyword"`
	// Resource is the kind of object, as its path names it. Type is that of a queue or a channel.
	Resource string `json:"resource"`
	Type     string `json:"type,omitempty"`
	// Kind is text, integer, choice, boolean or list.
	Kind        string `json:"kind"`
	Description string `json:"description"`
	// Default is built in. A new object takes its value from the object that Template names, which starts with the default.
	Default  any    `json:"default"`
	Template string `json:"template,omitempty"`
	// Min and Max bound an integer, and MaxLength a text or a list's items.
	Min       *int `json:"min,omitempty"`
	Max       *int `json:"max,omitempty"`
	MaxLength int  `json:"max_length,omitempty"`
	// Words are the choices, MQSC's words for true and false, or what an integer takes besides numbers.
	Words    []string `json:"words,omitempty"`
	IsName   bool     `json:"is_name"`
	ReadOnly bool     `json:"read_only"`
	Secret   bool     `json:"secret"`
	// Support is honoured, kept (without effect) or refused. Why explains the last two.
	Support string `json:"support"`
	Why     string `json:"why,omitempty"`
	// Label is the name in words. Group is a heading for it, and is blank for the few attributes with which a form begins.
	Label string `json:"label"`
	Group string `json:"group,omitempty"`
	// Required marks an attribute that must not be blank, and Fixed one that cannot change once the object exists.
	Required bool `json:"required,omitempty"`
	Fixed    bool `json:"fixed,omitempty"`
}
