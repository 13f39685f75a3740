package client

import (
	"context"
	"net/http"
)

// QueueTotal is a queue's name with all that has it: the queue here, and each instance in the queue manager's clusters.
type QueueTotal struct {
	Name string `json:"name"`
	// Type is that of the definition here or, if there is none, that of the instances.
	Type string `json:"type"`
	// Status and MaxDepth add up the local queues that could be counted. They are nil if there is none.
	Status   *QueueFigures `json:"status,omitempty"`
	MaxDepth *int          `json:"max_depth,omitempty"`
	// Hosts counts the members that share the name in a cluster.
	Hosts int `json:"hosts"`
	// Incomplete says that some member has, or may have, an instance that Status lacks. Ask for it with any other Fields.
	Incomplete bool `json:"incomplete,omitempty"`
	// Attributes are those of the definition here, if there is one.
	Attributes Attributes `json:"attributes,omitempty"`
	// Instances are in order of member. Only a cluster queue has them.
	Instances []QueueInstance `json:"instances,omitempty" listing:"late"`
}

// QueueFigures are the parts of a [QueueStatus] that can be added up.
type QueueFigures struct {
	Depth            int     `json:"depth" mqsc:"CURDEPTH"`
	OldestAgeSeconds int64   `json:"oldest_age_seconds" mqsc:"MSGAGE"`
	Consumers        int     `json:"consumers" mqsc:"IPPROCS"`
	Producers        int     `json:"producers" mqsc:"OPPROCS"`
	PutRate          float64 `json:"put_rate"`
	GetRate          float64 `json:"get_rate"`
	// Full counts the queues that are at their MAXDEPTH or MAXFSIZE.
	Full int `json:"full,omitempty"`
}

// QueueInstance is one member's part of a [QueueTotal].
type QueueInstance struct {
	QMgr string `json:"qmgr"`
	// Type is local, alias or remote, or holding for the messages that the member has drawn for its own consumers.
	Type string `json:"type"`
	// Clusters is empty for a holding queue, and for a queue here that only has the same name as a cluster queue.
	Clusters []string `json:"clusters,omitempty"`
	// Status is nil for an alias or a remote queue, and if the member was missed.
	Status       *QueueFigures `json:"status,omitempty"`
	MaxDepth     int           `json:"max_depth,omitempty"`
	PutInhibited bool          `json:"put_inhibited,omitempty"`
	GetInhibited bool          `json:"get_inhibited,omitempty"`
	Suspended    bool          `json:"suspended,omitempty"`
	Draining     bool          `json:"draining,omitempty"`
	// Missed says that the member has given no figures, and Down that the cluster has lost it.
	Missed bool `json:"missed,omitempty"`
	Down   bool `json:"down,omitempty"`
}

// MemberQueues are the queues that one member shares in a cluster. Members ask each other for them, to add up each [QueueTotal].
type MemberQueues struct {
	// Digest stands for Queues, which are left out if the caller has them already.
	Digest string        `json:"digest"`
	Queues []MemberQueue `json:"queues,omitempty"`
	// Figures has the local queues whose figures are not all zero, and Holding the holding queues that have messages. Both are
	// by the cluster queue's name, and only the member itself gives them.
	Figures map[string]QueueFigures `json:"figures,omitempty"`
	Holding map[string]QueueFigures `json:"holding,omitempty"`
}

// MemberQueue is a definition in [MemberQueues]. Only the member itself gives MaxDepth and GetInhibited.
type MemberQueue struct {
	Name         string `json:"name"`
	Type         string `json:"type"`
	MaxDepth     int    `json:"max_depth,omitempty"`
	PutInhibited bool   `json:"put_inhibited,omitempty"`
	GetInhibited bool   `json:"get_inhibited,omitempty"`
}

// MemberQueues asks the member with a QMID, or a full repository about it. known is the Digest of an earlier answer, or blank.
func (c *Client) MemberQueues(ctx context.Context, cluster, qmid, known string) (MemberQueues, error) {
	return call[MemberQueues](ctx, c, request{method: http.MethodGet, path: memberPath(cluster, qmid) + "/queues", query: query{"known": known}})
}
