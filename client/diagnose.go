package client

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// Route is where the next put to an address would go, and why.
type Route struct {
	Hops []Hop `json:"hops"`
	// Arrives is false if the last hop has an Error.
	Arrives bool `json:"arrives"`
}

// Hop is how one queue manager resolves the address.
type Hop struct {
	QMgr string `json:"qmgr"`
	// Address is QUEUE or QUEUE@QMGR, as it comes to that queue manager.
	Address string   `json:"address"`
	Steps   []string `json:"steps"`
	// Candidates are what the workload algorithm chose from, if it was used.
	Candidates []Candidate `json:"candidates,omitempty"`
	// Error says why the message gets no further, or why the queue manager could not be asked.
	Error string `json:"error,omitempty"`
}

// Candidate is one channel to one instance of a cluster queue. If it is neither chosen nor removed, a later put may use it.
type Candidate struct {
	QMgr    string `json:"qmgr"`
	Cluster string `json:"cluster"`
	// Channel is empty for the local instance.
	Channel string `json:"channel,omitempty"`
	Weight  int    `json:"weight"`
	Chosen  bool   `json:"chosen"`
	// RemovedBy describes the rule that removed it.
	RemovedBy string `json:"removed_by,omitempty"`
}

// RouteOptions complete the address. Only a queue manager that forwards the request sets Via and FromCluster.
type RouteOptions struct {
	QMgr string
	// Via lists the hops so far, and FromCluster says that the last was a cluster channel.
	Via         []string
	FromCluster bool
}

// Route explains a put, hop by hop. It puts nothing, and does not affect workload balancing.
func (c *Client) Route(ctx context.Context, queue string, options RouteOptions) (Route, error) {
	q := query{"qmgr": options.QMgr, "via": strings.Join(options.Via, ","), "from_cluster": options.FromCluster}
	return call[Route](ctx, c, request{method: http.MethodGet, path: queuePath(queue) + "/route", query: q, asksOthers: true})
}

// Diagnosis lists the problems of the queue managers that were examined. The members that could not be examined come first, and
// then the other findings by how urgent they are.
type Diagnosis struct {
	Examined []string  `json:"examined"`
	Findings []Finding `json:"findings"`
}

// Finding is one problem.
type Finding struct {
	// QMgrs are those that report it.
	QMgrs []string `json:"qmgrs"`
	// Kind is disk, doubt, queue, dead_letters, backlog, consumers, channel, cluster, member, topics, replication, security,
	// transaction or database.
	Kind string `json:"kind"`
	// Subject names the queue, channel, cluster or member, if there is one.
	Subject string `json:"subject,omitempty"`
	// Text gives the problem and how to fix it.
	Text string `json:"text"`
}

// DoctorOptions narrow an examination.
type DoctorOptions struct {
	// Local leaves out the other members of the queue manager's clusters.
	Local bool
	// Age is how long messages may wait for a channel that shows no fault. Unset means a minute.
	Age time.Duration
}

// Doctor looks for common problems, as `ferry doctor` does.
func (c *Client) Doctor(ctx context.Context, options DoctorOptions) (Diagnosis, error) {
	q := query{"local": options.Local, "age": options.Age}
	return call[Diagnosis](ctx, c, request{method: http.MethodGet, path: "/v1/doctor", query: q, asksOthers: true})
}
