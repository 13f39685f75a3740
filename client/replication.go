package client

import (
	"context"
	"net/http"

	"github.com/ferrymq/ferry/internal/mq/replstatus"
)

// InstanceRole is a string that gives the role of an instance of a replicated queue manager, such as "standby".
type InstanceRole = replstatus.InstanceRole

// The roles.
const (
	InstanceActive  = replstatus.InstanceActive  // It runs the queue manager.
	InstanceStandby = replstatus.InstanceStandby // It follows the active instance, and can take over.
	InstanceJoining = replstatus.InstanceJoining // It has a copy of the journal, and votes once it has caught up.
	InstanceCopying = replstatus.InstanceCopying // It is receiving a copy of the journal.
	InstanceWaiting = replstatus.InstanceWaiting // It is in no group.
	InstanceDown    = replstatus.InstanceDown    // It does not answer, or its disk hangs or is full.
)

// Instance describes one instance of a replicated queue manager. Its fields are Name, Address, URL, Role, Index (how many
// groups of commits it has stored) and Lag (how many of the active instance's groups it lacks).
type Instance = replstatus.Instance

// Replication describes all the instances, as one of them sees them. Its fields are Instance (the name of the one that
// answered), Active (the name of the active one, or blank), Instances and Warnings.
type Replication = replstatus.Replication

// Replication describes the instances of a replicated queue manager. Any instance answers it.
func (c *Client) Replication(ctx context.Context) (Replication, error) {
	return call[Replication](ctx, c, request{method: http.MethodGet, path: "/v1/replication"})
}

// InstanceList says where a replicated queue manager is active. That of any other queue manager has only Console.
type InstanceList struct {
	Instance  string            `json:"instance,omitempty"` // The one that answered.
	Active    string            `json:"active,omitempty"`
	Problem   string            `json:"problem,omitempty"` // Why none is active.
	Instances []InstanceSummary `json:"instances"`
	Console   string            `json:"console"` // It changes when the console's files do.
}

// InstanceSummary is the part of an [Instance] that needs no login.
type InstanceSummary struct {
	Name string       `json:"name"`
	URL  string       `json:"url,omitempty"`  // Blank until the instance has answered.
	Role InstanceRole `json:"role,omitempty"` // While an instance is active, only the one that answered has it.
}

// Instances says which instance is active, and where. Any instance answers it, and it needs no login.
func (c *Client) Instances(ctx context.Context) (InstanceList, error) {
	return call[InstanceList](ctx, c, request{method: http.MethodGet, path: "/v1/instances"})
}

// InitReplication starts a group from the data of the instance at the client's URL. Every other instance must answer.
// With force they need not, and the instance may be the survivor of a group that has lost its majority for good.
func (c *Client) InitReplication(ctx context.Context, force bool) (Replication, error) {
	if len(c.endpoints.urls) > 1 {
		return Replication{}, errSeveralURLs
	}
	return call[Replication](ctx, c, request{method: http.MethodPost, path: "/v1/replication/init", query: query{"force": force}})
}

// SwitchOver asks a standby, the one named if any, to take over, and returns its name. [Client.Replication] shows when it has.
func (c *Client) SwitchOver(ctx context.Context, to string) (string, error) {
	r := request{method: http.MethodPost, path: "/v1/replication/switchover", query: query{"to": to}}
	answer, err := call[struct{ To string }](ctx, c, r)
	return answer.To, err
}
