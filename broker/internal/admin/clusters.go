package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/demand"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// Clusters is what commands need of *cluster.Manager.
type Clusters interface {
	Names() []string
	ConnName() string
	Members() []cluster.Member
	Queues() []cluster.Queue
	ConsumersElsewhere() []demand.Handle
	Suspend(ctx context.Context, cluster string, force bool) error
	Resume(ctx context.Context, cluster string) error
	ForceRemove(ctx context.Context, cluster string, removal repository.Removal) error
	Refresh(cluster string) error
	AwaitPublished(ctx context.Context)
	Postpone()
	EndPostponement() bool
}

// clusterCommands controls and shows the membership of clusters. These commands wait on other members and change no
// definition, so they do not take the scope's lock: the cluster manager orders them.
type clusterCommands struct {
	qmgr     *qmgr.Manager
	clusters Clusters
	topics   *federation.Federation
}

var memberView = view{
	message:   mqsc.Message{ID: "AMQ8441I", Text: "Display Cluster Queue Manager details."},
	noun:      "cluster queue manager",
	identity:  []string{"CLUSQMGR"},
	usual:     []string{"CHANNEL", "CLUSTER"},
	selectors: []string{"CHANNEL", "CLUSTER"},
}

func (c clusterCommands) suspend(ctx context.Context, cmd call) (mqsc.Result, error) {
	err := c.inEachCluster(cmd, func(name string) error { return c.clusters.Suspend(ctx, name, cmd.Option("MODE") == "FORCE") })
	return done("AMQ8557I", "SUSPEND QUEUE MANAGER accepted."), err
}

func (c clusterCommands) resume(ctx context.Context, cmd call) (mqsc.Result, error) {
	err := c.inEachCluster(cmd, func(name string) error { return c.clusters.Resume(ctx, name) })
	return done("AMQ8556I", "RESUME QUEUE MANAGER accepted."), err
}

// inEachCluster acts on the command's CLUSTER, or on each cluster of its CLUSNL if the queue manager is in all of them.
func (c clusterCommands) inEachCluster(cmd call, act func(cluster string) error) error {
	if name := cmd.Option("CLUSTER"); name != "" {
		return cmd.OptionAt("CLUSTER").Wrap(act(name))
	}
	names, err := c.listedClusters(cmd.Option("CLUSNL"))
	for i := 0; i < len(names) && err == nil; i++ {
		err = act(names[i])
	}
	return cmd.OptionAt("CLUSNL").Wrap(err)
}

func (c clusterCommands) listedClusters(namelist string) ([]string, error) {
	list, err := find(c.qmgr.Catalog, object.Namelists, namelist)
	if err != nil {
		return nil, err
	}
	names, joined := object.Names.Of(list), c.clusters.Names()
	if len(names) == 0 {
		return nil, reason.Errorf(reason.UnknownObjectName, "%s names no cluster", list)
	}
	for _, name := range names {
		if !slices.Contains(joined, name) {
			return nil, reason.Errorf(reason.UnknownObjectName, "queue manager %s is not in cluster %s, which %s names", c.qmgr.Name(), name, list)
		}
	}
	return names, nil
}

func (c clusterCommands) forceRemove(ctx context.Context, cmd call) (mqsc.Result, error) {
	removal := repository.Removal{Name: cmd.Option("QMNAME"), QMID: cmd.Option("QMID"), KeepObjects: cmd.Option("QUEUES") == "NO"}
	return done("AMQ8559I", "RESET CLUSTER accepted."), cmd.NameAt.Wrap(c.clusters.ForceRemove(ctx, cmd.Name, removal))
}

func (c clusterCommands) refresh(ctx context.Context, cmd call) (mqsc.Result, error) {
	defer c.topics.Refresh() // The other members have dropped the proxy subscriptions of a member that was removed.
	if err := c.clusters.Refresh(cmd.Name); err != nil {
		return mqsc.Result{}, cmd.NameAt.Wrap(err)
	}
	cmd.scope.awaitOtherMembers(ctx)
	return done("AMQ8558I", "REFRESH CLUSTER accepted."), nil
}

func (c clusterCommands) displayMembers(_ context.Context, cmd call) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, member := range c.clusters.Members() {
		if mqsc.Match(cmd.Name, member.Name) {
			rows = append(rows, memberFields(member))
		}
	}
	return memberView.display(cmd, rows)
}

func memberFields(m cluster.Member) []mqsc.Field {
	fields := append(dateAndTime("CLUSDATE", "CLUSTIME", m.Updated),
		text("CLUSQMGR", m.Name), text("CLUSTER", m.Cluster), text("CHANNEL", m.Channel.Name()), text("QMID", m.QMID),
		word("DEFTYPE", m.DefType), word("STATUS", m.State), yesNo("SUSPEND", m.Suspended), text("XMITQ", m.XmitQ),
		either("QMTYPE", m.Full, "REPOS", "NORMAL"), extension(word("LIVENESS", strings.ToUpper(string(m.Liveness)))),
	)
	// Members publish only the attributes that have an effect, so any other would be a guess.
	for a, v := range m.Channel.All() {
		if a.Support == object.Honoured && !a.ReadOnly && a.Keyword != object.Cluster.Keyword() && a.Keyword != object.ClusterNamelist.Keyword() {
			fields = append(fields, mqsc.Field{Keyword: a.Keyword, Value: v})
		}
	}
	return fields
}
