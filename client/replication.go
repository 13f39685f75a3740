package client

import (
	"context"
	"net/http"
)

// InstanceRole is the part that an instance of a replicated queue manager has.
type InstanceRole string

// The roles.
const (
	InstanceActive  InstanceRole = "active"
	InstanceStandby InstanceRole = "standby"
	InstanceJoining InstanceRole = "joining" // It has a copy of the journal, and votes once it has caught up.
	InstanceCopying InstanceRole = "copying"
	InstanceWaiting InstanceRole = "waiting" // It is in no group.
	InstanceDown    InstanceRole = "down"
)

// Instance is one of a replicated queue manager's.
type Instance struct {
	Name    string       `json:"name"`
	Address string       `json:"address"`
	URL     string       `json:"url,omitempty"`
	Role    InstanceRole `json:"role"`
	// Index counts the groups of commits that it has stored, and Lag those of the active instance's that it lacks.
	Index uint64 `json:"index"`
	Lag   uint64 `json:"lag"`
}

// Replication is the instances as one of them sees them.
type Replication struct {
	Instance  string     `json:"instance"`
	Active    string     `json:"active,omitempty"`
	Instances []Instance `json:"instances"`
	Warnings  []string   `json:"warnings"`
}

// Replication is answered by any instance.
func (c *Client) Replication(ctx context.Context) (Replication, error) {
	return call[Replication](ctx, c, request{method: http.MethodGet, path: "/v1/replication"})
}

// InitReplication starts a group from the data of the instance at the client's URL. Every other instance must answer.
// With force they need not, and the instance may be the survivor of a group that has lost its majority for good.
func (c *Client) InitReplication(ctx context.Context, force bool) (Replication, error) {
	if len(c.route.urls) > 1 {
		return Replication{}, errSeveralURLs
	}
	q := query{}
	with(q, "force", force)
	return call[Replication](ctx, c, request{method: http.MethodPost, path: "/v1/replication/init", query: q})
}

// SwitchOver asks a standby, the one named if any, to take over, and returns its name. [Client.Replication] tells when it has.
func (c *Client) SwitchOver(ctx context.Context, to string) (string, error) {
	q := query{}
	with(q, "to", to)
	answer, err := call[struct {
		To string `json:"to"`
	}](ctx, c, request{method: http.MethodPost, path: "/v1/replication/switchover", query: q})
	return answer.To, err
}
