package client

import (
	"context"
	"net/http"
)

// Drain reports how far a member is from being safe to stop.
type Drain struct {
	Member   string `json:"member"`
	Cluster  string `json:"cluster"`
	Draining bool   `json:"draining"`
	// Safe is set when the member is draining and there is no blocker.
	Safe bool `json:"safe"`
	// Moved counts the messages handed over since the drain or the member began, and Remaining those still here.
	Moved     int       `json:"moved"`
	Remaining int       `json:"remaining"`
	Blockers  []Blocker `json:"blockers"`
	// Notes list what a stop would still affect, although it blocks nothing.
	Notes []string `json:"notes"`
}

// Blocker is something that a drain waits for.
type Blocker struct {
	// Kind is messages, backlog, doubt, handles, connections, unaware or BlockerUnreachable.
	Kind string `json:"kind"`
	// QMgr is the member on which it is. Queue and Channel name the object there, if it is about one.
	QMgr    string `json:"qmgr,omitempty"`
	Queue   string `json:"queue,omitempty"`
	Channel string `json:"channel,omitempty"`
	Text    string `json:"text"`
}

// BlockerUnreachable is the Kind for a member that cannot be asked for its [Ties] to the draining one.
const BlockerUnreachable = "unreachable"

// Ties are the messages, handles and groups by which one queue manager still depends on another member.
type Ties struct {
	// Unaware is set while it routes to that member without knowing of a drain.
	Unaware bool `json:"unaware"`
	Waiting int  `json:"waiting"`
	InDoubt int  `json:"in_doubt"`
	// Handles counts, by the address opened, the handles that are bound to the member and cannot bind again.
	Handles map[string]int `json:"handles"`
	// Groups counts the groups that are bound to the member, and lack their last message.
	Groups int `json:"groups"`
}

// StartDrain suspends a member, makes the producers that are bound to it bind again, and moves the messages of its cluster
// queues to other queue instances. The drain lasts until Resume.
func (c *Client) StartDrain(ctx context.Context, cluster, member string) (Drain, error) {
	return call[Drain](ctx, c, request{method: http.MethodPost, path: memberPath(cluster, member) + "/drain", repeatable: true})
}

// Drain reports on a member's drain.
func (c *Client) Drain(ctx context.Context, cluster, member string) (Drain, error) {
	return call[Drain](ctx, c, request{method: http.MethodGet, path: memberPath(cluster, member) + "/drain", repeatable: true, asksOthers: true})
}

// Ties reports the queue manager's ties to the member with that QMID or name.
func (c *Client) Ties(ctx context.Context, cluster, member string) (Ties, error) {
	return call[Ties](ctx, c, request{method: http.MethodGet, path: memberPath(cluster, member) + "/ties"})
}

// Leave takes a member whose drain is safe out of a cluster for good. With ignoreUnreachable, members that do not answer do
// not block it.
func (c *Client) Leave(ctx context.Context, cluster, member string, ignoreUnreachable bool) error {
	q := query{"ignore_unreachable": ignoreUnreachable}
	return c.do(ctx, request{method: http.MethodPost, path: memberPath(cluster, member) + "/leave", query: q})
}
