package client

import (
	"context"
	"net/http"
)

// Members lists the members of all of a queue manager's clusters.
type Members struct {
	// Members has a row for each cluster that a queue manager is in.
	Members []Membership `json:"members"`
	// Incomplete names the clusters in which no full repository gave a whole list. Members of those may be missing.
	Incomplete []string `json:"incomplete"`
}

// Membership is one queue manager in one cluster.
type Membership struct {
	Name    string `json:"name"`
	QMID    string `json:"qmid"`
	Cluster string `json:"cluster"`
	// Self is set for the member that answered.
	Self bool `json:"self"`
	// Role is full or partial.
	Role      string `json:"role"`
	Suspended bool   `json:"suspended"`
	Draining  bool   `json:"draining"`
	// Liveness is up, down or unknown.
	Liveness string `json:"liveness"`
	// Address is where the other members reach it.
	Address string `json:"address"`
}

// Members lists every member of the queue manager's clusters. A partial repository asks a full one, so this includes the
// members that [Client.Clusters] does not know. To call one of them, give its QMID or name to [Client.For].
func (c *Client) Members(ctx context.Context) (Members, error) {
	return call[Members](ctx, c, request{method: http.MethodGet, path: "/v1/members"})
}
