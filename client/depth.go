package client

import (
	"context"
	"net/http"
)

// Depth counts a queue's messages, on each of its instances and in total.
type Depth struct {
	// Total is the sum of Held and the depths of the instances that could be asked.
	Total int `json:"total"`
	// Held counts the messages that consumers on this member have drawn from the instances, and not yet removed.
	Held int `json:"held"`
	// Instances are in order of their queue managers' names.
	Instances []InstanceDepth `json:"instances"`
	// Missed are the hosts that Total leaves out.
	Missed []MissedHost `json:"missed,omitempty"`
}

// InstanceDepth is the state of one instance of a queue.
type InstanceDepth struct {
	QMgr string `json:"qmgr"`
	// Depth includes the uncommitted puts and gets, which Uncommitted counts.
	Depth            int   `json:"depth"`
	Uncommitted      int   `json:"uncommitted"`
	Consumers        int   `json:"consumers"`
	OldestAgeSeconds int64 `json:"oldest_age_seconds"`
}

// MissedHost is a host of a cluster queue that could not be asked, or that has refused.
type MissedHost struct {
	QMgr string `json:"qmgr"`
	// Reason is IBM MQ's reason code, and Message describes the cause.
	Reason  int    `json:"reason"`
	Message string `json:"message"`
}

// DepthOptions are the options of Client.Depth.
type DepthOptions struct {
	// AllInstances counts every instance of a cluster queue even if the member has one of its own.
	AllInstances bool
}

// Depth counts a queue's messages. On a member with no instance of a cluster queue, it asks all the hosts.
func (c *Client) Depth(ctx context.Context, queue string, options DepthOptions) (Depth, error) {
	return call[Depth](ctx, c, request{method: http.MethodGet, path: queuePath(queue) + "/depth", query: query{"all_instances": options.AllInstances}})
}
