package httpapi

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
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

func repositoryRole(full bool) string {
	if full {
		return string(repository.Full)
	}
	return string(repository.Partial)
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
			i = len(members)
			byQMID[m.QMID] = i
			members = append(members, client.Member{
				Name: m.Name, QMID: m.QMID, Self: m.Self, Role: repositoryRole(m.Full), Suspended: m.Suspended, Draining: m.Draining,
				Liveness: string(m.Liveness), Updated: m.Updated.UTC(),
			})
		}
		members[i].Receivers = append(members[i].Receivers,
			client.Receiver{Channel: m.Channel.Name(), ConnName: object.ConnName.Of(m.Channel), State: string(m.State)})
	}
	return members
}

func clusterRoutes(c *Config) []web.Route {
	const one = "/v1/clusters/{cluster}"
	h := clusterHandlers{c}
	return []web.Route{
		listRoute("/v1/members", "members", "", mayDisplayQMgr, listing.NewSchema[client.Membership](), h.listAllMembers),
		listRoute("/v1/clusters", "clusters", "", web.Readers, listing.NewSchema[client.Cluster](), h.list),
		web.Get(one, "", web.Relayed, web.Readers, h.show),
		listRoute(one+"/members", "members", "", mayDisplayQMgr, listing.NewSchema[client.Member](), h.listMembers),
		listRoute(one+"/queues", "queues", "", web.Users, listing.NewSchema[client.ClusterQueue](), h.listQueues),
		listRoute(one+"/topics", "topics", "", web.Users, listing.NewSchema[client.ClusterTopic](object.New(object.Topic, "")), h.listTopics),
		listRoute(one+"/cache", "cache", "", web.Readers, listing.NewSchema[client.CacheEntry](), h.listCache),
	}
}

func (h clusterHandlers) list(*web.Exchange) (rowSource, error) {
	return rowsOf(h.describeAll(), func(c *client.Cluster) []string { return []string{c.Name} }), nil
}

// named returns the status of the cluster that the path names.
func (h clusterHandlers) named(x *web.Exchange) (repository.Status, error) {
	name := x.Path("cluster")
	for _, status := range h.Clusters.Statuses() {
		if status.Cluster == name {
			return status, nil
		}
	}
	return repository.Status{}, reason.Errorf(reason.UnknownObjectName, "queue manager %s is not in cluster %s", h.QMgr.Name(), object.Quote(name))
}

func (h clusterHandlers) show(x *web.Exchange) error {
	status, err := h.named(x)
	if err != nil {
		return err
	}
	return x.ReplyOK(h.describe(status))
}

func (h clusterHandlers) listMembers(x *web.Exchange) (rowSource, error) {
	status, err := h.named(x)
	return rowsOf(h.members(status.Cluster), func(m *client.Member) []string { return []string{m.Name, m.QMID} }), err
}

func (h clusterHandlers) listQueues(x *web.Exchange) (rowSource, error) {
	status, err := h.named(x)
	var queues []client.ClusterQueue
	for _, q := range h.Clusters.Queues() {
		if q.Cluster == status.Cluster && x.Principal().Has(auth.Display, auth.Queue, q.Name) {
			queues = append(queues, client.ClusterQueue{
				Name: q.Name, Type: string(q.Kind), QMgr: q.Member.Name, QMID: q.Member.QMID, Description: q.Description,
				PutInhibited: q.PutInhibited, Bind: string(q.Bind), Rank: q.Rank, Priority: q.Priority, Updated: q.Updated.UTC(),
			})
		}
	}
	return rowsOf(queues, func(q *client.ClusterQueue) []string { return []string{q.Name, q.QMgr, q.QMID} }), err
}

func (h clusterHandlers) listTopics(x *web.Exchange) (rowSource, error) {
	status, err := h.named(x)
	if err != nil {
		return rowSource{}, err
	}
	h.Topics.Views.Update(x.Context())
	var rows []listing.Row
	for _, topic := range h.Topics.Views.ClusterTopics() {
		def := topic.Definition
		if topic.Cluster() != status.Cluster || !x.Principal().Has(auth.Display, auth.Topic, def.Name()) {
			continue
		}
		for _, host := range topic.Hosts {
			row := rowOf(def, &client.ClusterTopic{Name: def.Name(), QMgr: host, Attributes: attributesOf(def)})
			row.Key = listing.Key(def.Name(), host)
			rows = append(rows, row)
		}
	}
	return rowSource{rows: slices.Values(rows)}, nil
}

func (h clusterHandlers) listCache(x *web.Exchange) (rowSource, error) {
	status, err := h.named(x)
	now, rows := time.Now(), make([]listing.Row, len(status.Cache))
	for i, e := range status.Cache {
		rows[i] = listing.Row{Name: e.Name, Since: now.Add(-e.Age), Value: &client.CacheEntry{
			Name: e.Name, Instances: e.Instances, Members: e.Members, AgeSeconds: int64(e.Age.Seconds()), Overdue: e.Overdue,
		}}
	}
	return rowSource{rows: slices.Values(rows)}, err
}
