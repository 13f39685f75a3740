package client

import (
	"context"
	"net/http"
	"time"
)

// Application describes how the AMQP connections of one application are spread over a cluster.
type Application struct {
	Name string `json:"name"`
	// Cluster is the one that balances it. If it is blank, only the queue manager that answers is counted.
	Cluster string `json:"cluster"`
	// Count is the number of its connections. Consumers counts those that consume, and Movable those that could move.
	Count     int `json:"count"`
	Consumers int `json:"consumers"`
	Movable   int `json:"movable"`
	// Balanced is YES, NO, or NOTAPPLIC for an application that no cluster lists.
	Balanced string              `json:"balanced"`
	Members  []ApplicationMember `json:"members"`
}

// ApplicationMember is one member's share of an [Application].
type ApplicationMember struct {
	Name string `json:"name"`
	QMID string `json:"qmid"`
	// Active is false for a member that did not answer.
	Active bool `json:"active"`
	// Suspended is set for a member that takes no connections: it is suspended, draining or stopping.
	Suspended bool `json:"suspended"`
	Count     int  `json:"count"`
	Consumers int  `json:"consumers"`
	Movable   int  `json:"movable"`
	// State is OK, HIGH, LOW, UNKNOWN or NOTAPPLIC.
	State string `json:"state"`
}

// ApplicationConnection says whether one AMQP connection can move to another member.
type ApplicationConnection struct {
	Application string `json:"application"`
	Cluster     string `json:"cluster"`
	ID          string `json:"id"` // As DISPLAY CONN shows it.
	Address     string `json:"address"`
	Consumer    bool   `json:"consumer"`
	// Queues are those that it has consumed from.
	Queues  []string `json:"queues,omitempty"`
	Movable bool     `json:"movable"`
	// Unless it is movable, Reason is NOTRECONN, MOVING, INTRANS, REPLY, LOCAL, NOTARGET or UNREACHED, and Detail explains that.
	Reason      string `json:"reason,omitempty"`
	Detail      string `json:"detail,omitempty"`
	FailedMoves int    `json:"failed_moves"`
	// RetryAt is when it may be tried again, after a move that failed.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// Applications is the spread of the applications, and the connections of the queue manager that answers.
type Applications struct {
	Applications []Application           `json:"applications"`
	Connections  []ApplicationConnection `json:"connections"`
}

// Balancing is a cluster's setting for moving connections.
type Balancing struct {
	// Applications are the names of those that may be moved. A name may end in *.
	Applications []string `json:"applications"`
	// ETag names this version of the setting. See [ChangeOptions].
	ETag string `json:"etag,omitempty"`
}

// Applications asks the members how many connections each application has.
func (c *Client) Applications(ctx context.Context) (Applications, error) {
	return call[Applications](ctx, c, request{method: http.MethodGet, path: "/v1/applications", asksOthers: true})
}

func balancingPath(cluster string) string { return clusterPath(cluster) + "/balancing" }

// Balancing returns the applications that a cluster may move.
func (c *Client) Balancing(ctx context.Context, cluster string) (Balancing, error) {
	return call[Balancing](ctx, c, request{method: http.MethodGet, path: balancingPath(cluster)})
}

// SetBalancing replaces that list for all the cluster's members.
func (c *Client) SetBalancing(ctx context.Context, cluster string, b Balancing) error {
	return c.do(ctx, request{method: http.MethodPut, path: balancingPath(cluster), body: b, repeatable: true})
}
