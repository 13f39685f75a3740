package httpapi

import (
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// clusterHandlers show what this queue manager knows of its clusters.
type clusterHandlers struct{ *Config }

func (h clusterHandlers) describeAll() []client.Cluster {
	clusters := []client.Cluster{}
	for _, status := range h.Clusters.Statuses() {
		clusters = append(clusters, h.describe(status))
	}
	return clusters
}

func (h clusterHandlers) describe(status repository.Status) client.Cluster {
	described := client.Cluster{
		Name: status.Cluster, Role: string(status.Role), Address: status.Address, Suspended: status.Suspended, Draining: status.Draining,
		Group: status.Group, Epoch: status.Epoch, Index: status.Index, Unpublished: status.Unpublished,
		Members: h.members(status.Cluster), Warnings: orEmpty(status.Warnings), Shared: h.sharedStatus(status.Cluster),
	}
	if raft := status.Raft; raft != nil {
		described.Raft = &client.Raft{
			State: raft.State, Leader: raft.Leader, Quorum: raft.Quorum, CaughtUp: raft.CaughtUp,
			Term: raft.Term, LastIndex: raft.LastIndex, SnapshotIndex: raft.SnapshotIndex, Voters: []client.Voter{},
		}
		for _, v := range raft.Voters {
			described.Raft.Voters = append(described.Raft.Voters,
				client.Voter{ID: v.ID, Name: v.Name, Instance: v.Instance, QMID: v.QMID, Voting: v.Voting, Liveness: string(v.Liveness)})
		}
	}
	return described
}

// members folds the cluster manager's rows, one for each cluster receiver, into one for each queue manager.
func (h clusterHandlers) members(clusterName string) []client.Member {
	members, byQMID := []client.Member{}, map[string]int{}
	for _, m := range h.Clusters.Members() {
		if m.Cluster != clusterName || m.DefType == cluster.ManualSender {
			continue
		}
		i, seen := byQMID[m.QMID]
		if !seen {
			role := repository.Partial
			if m.Full {
				role = repository.Full
			}
			i = len(members)
			byQMID[m.QMID] = i
			members = append(members, client.Member{
				Name: m.Name, QMID: m.QMID, Self: m.Self, Role: string(role), Suspended: m.Suspended, Draining: m.Draining,
				Liveness: string(m.Liveness), Updated: m.Updated.UTC(),
			})
		}
		members[i].Receivers = append(members[i].Receivers,
			client.Receiver{Channel: m.Channel.Name(), ConnName: object.ConnName.Of(m.Channel), State: string(m.State)})
	}
	return members
}

func (h clusterHandlers) list(x *web.Exchange) error {
	return x.ReplyOK(map[string][]client.Cluster{"clusters": h.describeAll()})
}

// named wraps a handler, and gives it the status of the cluster that the path names.
func (h clusterHandlers) named(serve func(*web.Exchange, repository.Status) error) web.Handler {
	return func(x *web.Exchange) error {
		name := x.Path("cluster")
		for _, status := range h.Clusters.Statuses() {
			if status.Cluster == name {
				return serve(x, status)
			}
		}
		return reason.Errorf(reason.UnknownObjectName, "queue manager %s is not in cluster %s", h.QMgr.Name(), object.Quote(name))
	}
}

func (h clusterHandlers) show(x *web.Exchange, status repository.Status) error {
	return x.ReplyOK(h.describe(status))
}

func (h clusterHandlers) listMembers(x *web.Exchange, status repository.Status) error {
	return x.ReplyOK(map[string][]client.Member{"members": h.members(status.Cluster)})
}

func (h clusterHandlers) listQueues(x *web.Exchange, status repository.Status) error {
	queues := []client.ClusterQueue{}
	for _, q := range h.Clusters.Queues() {
		if q.Cluster == status.Cluster {
			queues = append(queues, client.ClusterQueue{
				Name: q.Name, Type: string(q.Kind), QMgr: q.Member.Name, QMID: q.Member.QMID, Description: q.Description,
				PutInhibited: q.PutInhibited, Bind: string(q.Bind), Rank: q.Rank, Priority: q.Priority, Updated: q.Updated.UTC(),
			})
		}
	}
	return x.ReplyOK(map[string][]client.ClusterQueue{"queues": queues})
}

func listCache(x *web.Exchange, status repository.Status) error {
	cache := []client.CacheEntry{}
	for _, e := range status.Cache {
		cache = append(cache, client.CacheEntry{
			Name: e.Name, Instances: e.Instances, Members: e.Members, AgeSeconds: int64(e.Age.Seconds()), Overdue: e.Overdue,
		})
	}
	return x.ReplyOK(map[string][]client.CacheEntry{"cache": cache})
}
