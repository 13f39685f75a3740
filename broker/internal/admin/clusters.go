package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/cluster"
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
	Suspend(ctx context.Context, cluster string, force bool) error
	Resume(ctx context.Context, cluster string) error
	ForceRemove(ctx context.Context, cluster string, removal repository.Removal) error
	Refresh(cluster string) error
	Settle(ctx context.Context)
}

// These commands wait on other members and change no definition, so they leave their order to Clusters.
var clusterHandlers = map[string]handler{
	"SUSPEND QMGR":     (*Service).suspend,
	"RESUME QMGR":      (*Service).resume,
	"RESET CLUSTER":    (*Service).forceRemove,
	"REFRESH CLUSTER":  (*Service).refreshCluster,
	"DISPLAY CLUSQMGR": (*Service).displayMembers,
}

var memberView = view{
	message:   mqsc.Message{ID: "AMQ8441I", Text: "Display Cluster Queue Manager details."},
	noun:      "cluster queue manager",
	identity:  []string{"CLUSQMGR"},
	usual:     []string{"CHANNEL", "CLUSTER"},
	selectors: []string{"CHANNEL", "CLUSTER"},
}

func (s *Service) suspend(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.inEachCluster(cmd, func(name string) error { return s.clusters.Suspend(ctx, name, cmd.Option("MODE") == "FORCE") })
	return done("AMQ8557I", "SUSPEND QUEUE MANAGER accepted."), err
}

func (s *Service) resume(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.inEachCluster(cmd, func(name string) error { return s.clusters.Resume(ctx, name) })
	return done("AMQ8556I", "RESUME QUEUE MANAGER accepted."), err
}

// inEachCluster acts on the command's CLUSTER, or on those of its CLUSNL if the queue manager is in them all.
func (s *Service) inEachCluster(cmd mqsc.Command, act func(cluster string) error) error {
	if name := cmd.Option("CLUSTER"); name != "" {
		return cmd.OptionAt("CLUSTER").Wrap(act(name))
	}
	names, err := s.listedClusters(cmd.Option("CLUSNL"))
	for i := 0; i < len(names) && err == nil; i++ {
		err = act(names[i])
	}
	return cmd.OptionAt("CLUSNL").Wrap(err)
}

func (s *Service) listedClusters(namelist string) ([]string, error) {
	list, err := s.find(object.Namelists, namelist)
	if err != nil {
		return nil, err
	}
	names, joined := object.Names.Of(list), s.clusters.Names()
	if len(names) == 0 {
		return nil, reason.Errorf(reason.UnknownObjectName, "%s names no cluster", list)
	}
	for _, name := range names {
		if !slices.Contains(joined, name) {
			return nil, reason.Errorf(reason.UnknownObjectName, "queue manager %s is not in cluster %s, which %s names", s.qmgr.Name(), name, list)
		}
	}
	return names, nil
}

// insert gives the value of an insert in a channel's definition.
func (s *Service) insert(insert mqsc.Insert) (string, error) {
	switch insert {
	case mqsc.QMgrName:
		return s.qmgr.Name(), nil
	case mqsc.OwnConnName:
		return s.clusters.ConnName(), nil
	}
	names := s.clusters.Names()
	if len(names) != 1 {
		return "", reason.Errorf(reason.UnknownObjectName, "%s stands for the one cluster that %s is in, and it is in %d: write the cluster's name, "+
			"or join it first, as with a cluster block in the configuration file", insert, s.qmgr.Name(), len(names))
	}
	return names[0], nil
}

func (s *Service) forceRemove(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	removal := repository.Removal{Name: cmd.Option("QMNAME"), QMID: cmd.Option("QMID"), KeepObjects: cmd.Option("QUEUES") == "NO"}
	return done("AMQ8559I", "RESET CLUSTER accepted."), cmd.NameAt.Wrap(s.clusters.ForceRemove(ctx, cmd.Name, removal))
}

func (s *Service) refreshCluster(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	defer s.mesh.Refresh() // The others have forgotten what a removed member wanted.
	if err := s.clusters.Refresh(cmd.Name); err != nil {
		return mqsc.Result{}, cmd.NameAt.Wrap(err)
	}
	s.awaitOtherMembers(ctx)
	return done("AMQ8558I", "REFRESH CLUSTER accepted."), nil
}

func (s *Service) displayMembers(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, member := range s.clusters.Members() {
		if mqsc.Match(cmd.Name, member.Name) {
			rows = append(rows, memberFields(member))
		}
	}
	return memberView.display(cmd, rows)
}

func memberFields(m cluster.Member) []mqsc.Field {
	role := "NORMAL"
	if m.Full {
		role = "REPOS"
	}
	fields := append(moment("CLUSDATE", "CLUSTIME", m.Updated),
		text("CLUSQMGR", m.Name), text("CLUSTER", m.Cluster), text("CHANNEL", m.Channel.Name()), text("QMID", m.QMID), word("QMTYPE", role),
		word("DEFTYPE", m.DefType), word("STATUS", m.State), yesNo("SUSPEND", m.Suspended), text("XMITQ", m.XmitQ),
		mqsc.Field{Keyword: "LIVENESS", Value: object.WordValue(strings.ToUpper(string(m.Liveness))), Extension: true},
	)
	// Members publish only the attributes that have an effect, so any other would be a guess.
	for a, v := range m.Channel.All() {
		if a.Support == object.Honoured && !a.ReadOnly && a.Keyword != object.Cluster.Keyword() && a.Keyword != object.ClusterNamelist.Keyword() {
			fields = append(fields, mqsc.Field{Keyword: a.Keyword, Value: v})
		}
	}
	return fields
}

func (s *Service) clusterQueueRows(pattern string) [][]mqsc.Field {
	var rows [][]mqsc.Field
	for _, q := range s.clusters.Queues() {
		if !mqsc.Match(pattern, q.Name) {
			continue
		}
		put := "ENABLED"
		if q.PutInhibited {
			put = "DISABLED"
		}
		rows = append(rows, append(moment("CLUSDATE", "CLUSTIME", q.Updated),
			text("QUEUE", q.Name), word("TYPE", "QCLUSTER"), text("CLUSTER", q.Cluster), word("CLUSQT", q.Kind),
			text("CLUSQMGR", q.Member.Name), text("QMID", q.Member.QMID), text("DESCR", q.Description),
			word("PUT", put), word("DEFBIND", q.Bind), number("DEFPRTY", q.DefaultPriority), yesNo("DEFPSIST", q.DefaultPersistent),
			number("CLWLRANK", q.Rank), number("CLWLPRTY", q.Priority),
		))
	}
	return rows
}
