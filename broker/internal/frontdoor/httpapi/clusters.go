package httpapi

import (
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

func (s *Server) describeClusters() []client.Cluster {
	clusters := []client.Cluster{}
	for _, status := range s.config.Clusters.Statuses() {
		clusters = append(clusters, s.describeCluster(status))
	}
	return clusters
}

func (s *Server) describeCluster(status repository.Status) client.Cluster {
	described := client.Cluster{
		Name: status.Cluster, Role: string(status.Role), Address: status.Address, Suspended: status.Suspended, Draining: status.Draining,
		Group: status.Group, Epoch: status.Epoch, Index: status.Index, Unpublished: status.Unpublished,
		Members: s.members(status.Cluster), Warnings: orEmpty(status.Warnings),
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
func (s *Server) members(clusterName string) []client.Member {
	members, byQMID := []client.Member{}, map[string]int{}
	for _, m := range s.config.Clusters.Members() {
		if m.Cluster != clusterName || m.DefType == cluster.ManualSender {
			continue
		}
		i, seen := byQMID[m.QMID]
		if !seen {
			role := repository.Partial
			if m.Full {
				role = repository.Full
			}
			i, byQMID[m.QMID] = len(members), len(members)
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

func (s *Server) listClusters(x *exchange) error {
	return x.reply(http.StatusOK, map[string][]client.Cluster{"clusters": s.describeClusters()})
}

// inCluster serves a request about one cluster.
func (s *Server) inCluster(serve func(*exchange, repository.Status) error) handler {
	return func(x *exchange) error {
		name := x.r.PathValue("cluster")
		for _, status := range s.config.Clusters.Statuses() {
			if status.Cluster == name {
				return serve(x, status)
			}
		}
		return reason.Errorf(reason.UnknownObjectName, "queue manager %s is not in cluster %s", s.config.QMgr.Name(), object.Quote(name))
	}
}

func (s *Server) showCluster(x *exchange, status repository.Status) error {
	return x.reply(http.StatusOK, s.describeCluster(status))
}

func (s *Server) listMembers(x *exchange, status repository.Status) error {
	return x.reply(http.StatusOK, map[string][]client.Member{"members": s.members(status.Cluster)})
}

func (s *Server) listClusterQueues(x *exchange, status repository.Status) error {
	queues := []client.ClusterQueue{}
	for _, q := range s.config.Clusters.Queues() {
		if q.Cluster == status.Cluster {
			queues = append(queues, client.ClusterQueue{
				Name: q.Name, Type: string(q.Kind), QMgr: q.Member.Name, QMID: q.Member.QMID, Description: q.Description,
				PutInhibited: q.PutInhibited, Bind: string(q.Bind), Rank: q.Rank, Priority: q.Priority, Updated: q.Updated.UTC(),
			})
		}
	}
	return x.reply(http.StatusOK, map[string][]client.ClusterQueue{"queues": queues})
}

func listCache(x *exchange, status repository.Status) error {
	cache := []client.CacheEntry{}
	for _, e := range status.Cache {
		cache = append(cache, client.CacheEntry{
			Name: e.Name, Instances: e.Instances, Members: e.Members, AgeSeconds: int64(e.Age.Seconds()), Overdue: e.Overdue,
		})
	}
	return x.reply(http.StatusOK, map[string][]client.CacheEntry{"cache": cache})
}
