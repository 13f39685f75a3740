package client

import (
	"context"
	"net/http"
	"time"
)

// Cluster is a queue manager's view of one cluster.
type Cluster struct {
	Name string `json:"name"`
	// Role is full or partial, for the kind of repository, or none until there is a cluster-receiver channel.
	Role string `json:"role"`
	// Address is the one that this member advertises.
	Address   string `json:"address,omitempty"`
	Suspended bool   `json:"suspended"`
	Draining  bool   `json:"draining"`
	// Group, Epoch and Index say which Raft group's directory this member holds or caches, and up to which change.
	Group string `json:"group,omitempty"`
	Epoch uint64 `json:"epoch"`
	Index uint64 `json:"index"`
	// Unpublished counts this member's changes that the full repositories are not known to have.
	Unpublished int `json:"unpublished"`
	// Raft is nil except on a full repository.
	Raft *Raft `json:"raft,omitempty"`
	// Shared is nil unless the cluster has had shared definitions.
	Shared *SharedStatus `json:"shared,omitempty"`
	// Members are those that this member knows: all of them, if it is a full repository.
	Members []Member `json:"members"`
	// Warnings describe each problem, and how to fix it.
	Warnings []string `json:"warnings"`
}

// Raft is a full repository's view of its group.
type Raft struct {
	// State is leader, follower or candidate.
	State string `json:"state"`
	// Leader names the leading queue manager, if there is one.
	Leader        string  `json:"leader,omitempty"`
	Quorum        bool    `json:"quorum"`
	CaughtUp      bool    `json:"caught_up"`
	Term          uint64  `json:"term"`
	LastIndex     uint64  `json:"last_index"`
	SnapshotIndex uint64  `json:"snapshot_index"`
	Voters        []Voter `json:"voters"`
}

// Voter is one server of a Raft group.
type Voter struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	QMID string `json:"qmid"`
	// Instance is blank unless the queue manager is replicated.
	Instance string `json:"instance,omitempty"`
	// Voting is false while it catches up.
	Voting   bool   `json:"voting"`
	Liveness string `json:"liveness"`
}

// Member is a queue manager in a cluster.
type Member struct {
	Name string `json:"name"`
	QMID string `json:"qmid"`
	// Self is set for the member that answered.
	Self bool `json:"self"`
	// Role is full or partial.
	Role      string `json:"role"`
	Suspended bool   `json:"suspended"`
	Draining  bool   `json:"draining"`
	// Liveness is up, down or unknown.
	Liveness  string     `json:"liveness"`
	Receivers []Receiver `json:"receivers"`
	Updated   time.Time  `json:"updated,omitzero"`
}

// Receiver is a member's cluster-receiver channel.
type Receiver struct {
	Channel  string `json:"channel"`
	ConnName string `json:"connection_name"`
	// State is that of the channel between the member and the queue manager that answered.
	State string `json:"state"`
}

// ClusterQueue is one member's instance of a cluster queue, or of a queue-manager alias.
type ClusterQueue struct {
	Name string `json:"name"`
	// Type is MQSC's CLUSQT: QLOCAL, QALIAS, QREMOTE or QMGR.
	Type         string `json:"type"`
	QMgr         string `json:"qmgr"`
	QMID         string `json:"qmid"`
	Description  string `json:"description,omitempty"`
	PutInhibited bool   `json:"put_inhibited"`
	// Bind is MQSC's DEFBIND.
	Bind     string    `json:"bind"`
	Rank     int       `json:"rank"`
	Priority int       `json:"priority"`
	Updated  time.Time `json:"updated,omitzero"`
}

// CacheEntry is a name that a partial repository has cached.
type CacheEntry struct {
	Name string `json:"name"`
	// Instances and Members are both zero for a name that is known not to exist.
	Instances int `json:"instances"`
	Members   int `json:"members"`
	// AgeSeconds is the time since a full repository confirmed the entry.
	AgeSeconds int64 `json:"age_seconds"`
	// Overdue is set if the entry is due to be confirmed again, and no full repository has done so.
	Overdue bool `json:"overdue"`
}

// Clusters describes every cluster that the queue manager belongs to.
func (c *Client) Clusters(ctx context.Context) ([]Cluster, error) {
	return list[Cluster](ctx, c, "/v1/clusters", "clusters", "")
}

// Cluster describes one cluster.
func (c *Client) Cluster(ctx context.Context, name string) (Cluster, error) {
	return call[Cluster](ctx, c, request{method: http.MethodGet, path: clusterPath(name)})
}

// ClusterQueues lists the queue instances that the queue manager knows in a cluster.
func (c *Client) ClusterQueues(ctx context.Context, cluster string) ([]ClusterQueue, error) {
	return list[ClusterQueue](ctx, c, clusterPath(cluster)+"/queues", "queues", "")
}

// ClusterCache lists what a partial repository has cached.
func (c *Client) ClusterCache(ctx context.Context, cluster string) ([]CacheEntry, error) {
	return list[CacheEntry](ctx, c, clusterPath(cluster)+"/cache", "cache", "")
}

// Suspend asks a cluster to route around a member, which must be running.
func (c *Client) Suspend(ctx context.Context, cluster, member string, mode Mode) error {
	return c.do(ctx, request{method: http.MethodPost, path: memberPath(cluster, member) + "/suspend", query: query{"mode": mode}})
}

// Resume undoes Suspend and StartDrain.
func (c *Client) Resume(ctx context.Context, cluster, member string) error {
	return c.do(ctx, request{method: http.MethodPost, path: memberPath(cluster, member) + "/resume"})
}

// ForceRemove takes a member, given by name or QMID, and its queues out of a cluster.
func (c *Client) ForceRemove(ctx context.Context, cluster, member string) error {
	return c.do(ctx, request{method: http.MethodPost, path: memberPath(cluster, member) + "/force-remove"})
}

func clusterPath(name string) string { return "/v1/clusters/" + segment(name) }

func memberPath(cluster, member string) string {
	return clusterPath(cluster) + "/members/" + segment(member)
}
