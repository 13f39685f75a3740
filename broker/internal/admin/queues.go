package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

type queueCommands struct {
	qmgr        *qmgr.Manager
	clusters    Clusters
	through     *through.Manager
	connections connectionCommands
}

var (
	queueView = view{
		message:   mqsc.Message{ID: "AMQ8409I", Text: "Display Queue details."},
		noun:      "queue",
		identity:  []string{"QUEUE", "TYPE"},
		usual:     []string{"CLUSQMGR"},
		selectors: []string{"CLUSTER", "CLUSNL", "TARGTYPE"},
	}
	queueStatusView = view{
		message:  mqsc.Message{ID: "AMQ8450I", Text: "Display queue status details."},
		noun:     "local queue",
		identity: []string{"QUEUE", "TYPE"},
		usual:    []string{"CURDEPTH"},
	}
)

func (q queueCommands) clear(ctx context.Context, cmd call) (mqsc.Result, error) {
	err := cmd.scope.locked(func() error {
		if _, err := find(q.qmgr.Catalog, object.Queues, cmd.Name); err != nil {
			return err
		}
		count, err := q.qmgr.Catalog.ClearFor(cmd.Name, auth.From(ctx).User(), auth.Origin(ctx))
		if err == nil {
			cmd.scope.logCommand(ctx, cmd.String(), "messages", count)
		}
		return err
	})
	return done("AMQ8022I", "Ferry queue cleared."), cmd.NameAt.Wrap(err)
}

func (q queueCommands) display(_ context.Context, cmd call) (mqsc.Result, error) {
	wanted := cmp.Or(cmd.Option("TYPE"), cmd.Type)
	anyType := wanted == "QUEUE" || wanted == "ALL"
	var rows [][]mqsc.Field
	for _, def := range matching(q.qmgr.Catalog, object.Queues, cmd.Name) {
		if anyType || wanted == string(def.Type()) {
			rows = append(rows, q.queueFields(def))
		}
	}
	if wanted == "QCLUSTER" || cmd.Flag("CLUSINFO") {
		rows = append(rows, q.clusterQueueRows(cmd.Name)...)
	} else if err := checkExists(q.qmgr.Catalog, object.Queues, cmd); err != nil {
		return mqsc.Result{}, err
	}
	v := queueView
	if !anyType {
		v.noun = "queue of type " + wanted
	}
	return v.display(cmd, rows)
}

func (q queueCommands) queueFields(def object.Definition) []mqsc.Field {
	fields := objectFields(q.qmgr.Catalog, def, text("QUEUE", def.Name()), word("TYPE", def.Type()))
	if status, ok := q.qmgr.QueueStatus(def.Name()); ok {
		fields = append(fields, number("CURDEPTH", status.Depth), number("IPPROCS", status.Inputs), number("OPPROCS", status.Outputs))
	}
	return fields
}

func (q queueCommands) displayStatus(ctx context.Context, cmd call) (mqsc.Result, error) {
	if cmd.Option("TYPE") == "HANDLE" {
		return q.connections.displayQueueHandles(cmd)
	}
	if q.coversCluster(ctx, cmd) {
		return q.displayClusterDepth(ctx, cmd)
	}
	if err := checkExists(q.qmgr.Catalog, object.Queues, cmd); err != nil {
		return mqsc.Result{}, err
	}
	var rows [][]mqsc.Field
	for _, def := range matching(q.qmgr.Catalog, object.Queues, cmd.Name) {
		status, ok := q.qmgr.QueueStatus(def.Name())
		if !ok {
			continue
		}
		rows = append(rows, slices.Concat(
			[]mqsc.Field{
				text("QUEUE", def.Name()), word("TYPE", "QUEUE"),
				number("CURDEPTH", status.Depth), number("IPPROCS", status.Inputs), number("OPPROCS", status.Outputs),
				{Keyword: "UNCOM", Value: object.CountValue(status.UncommittedPuts+status.UncommittedGets, "NO")},
				number("MSGAGE", status.OldestAge/time.Second), waitTimes("QTIME", status.Waits),
				word("MONQ", "HIGH"), // Every message is measured, whatever the attribute says.
			},
			extensions(statisticsFields(status.Statistics)...),
			dateAndTime("LPUTDATE", "LPUTTIME", status.LastPut),
			dateAndTime("LGETDATE", "LGETTIME", status.LastGet),
		))
	}
	return queueStatusView.display(cmd, rows)
}

func statisticsFields(s queue.Statistics) []mqsc.Field {
	return []mqsc.Field{number("RESETINT", time.Since(s.Since)/time.Second), number("HIQDEPTH", s.PeakDepth), number("MSGSIN", s.In), number("MSGSOUT", s.Out)}
}

// resetStatistics passes over the queues of a generic name whose statistics the caller may not reset.
func (q queueCommands) resetStatistics(ctx context.Context, cmd call) (result mqsc.Result, _ error) {
	if err := checkExists(q.qmgr.Catalog, object.Queues, cmd); err != nil {
		return result, err
	}
	p, unchangeable := auth.From(ctx), ""
	for _, def := range matching(q.qmgr.Catalog, object.Queues, cmd.Name) {
		local, err := q.qmgr.Catalog.LocalQueue(def.Name())
		switch {
		case err != nil || !p.Has(auth.Display, auth.Queue, def.Name()):
		case !p.Has(auth.Change, auth.Queue, def.Name()):
			unchangeable = def.Name()
		default:
			fields := append([]mqsc.Field{text("QSTATS", def.Name())}, statisticsFields(local.Queue.ResetStatistics())...)
			result.Rows = append(result.Rows, mqsc.Row{Message: mqsc.Message{ID: "FRY0004I", Text: "Queue statistics reset."}, Fields: fields})
		}
	}
	switch {
	case result.Rows != nil:
		return result, nil
	case unchangeable != "":
		return result, p.Check(auth.Change, auth.Queue, unchangeable)
	}
	return result, cmd.NameAt.Wrap(reason.Errorf(reason.UnknownObjectName, "no local queue matches %s", object.Quote(cmd.Name)))
}

func (q queueCommands) clusterQueueRows(pattern string) [][]mqsc.Field {
	var rows [][]mqsc.Field
	for _, instance := range q.clusters.Queues() {
		if !mqsc.Match(pattern, instance.Name) {
			continue
		}
		rows = append(rows, append(dateAndTime("CLUSDATE", "CLUSTIME", instance.Updated),
			text("QUEUE", instance.Name), word("TYPE", "QCLUSTER"), text("CLUSTER", instance.Cluster), word("CLUSQT", instance.Kind),
			text("CLUSQMGR", instance.Member.Name), text("QMID", instance.Member.QMID), text("DESCR", instance.Description),
			word("DEFBIND", instance.Bind), number("DEFPRTY", instance.DefaultPriority), yesNo("DEFPSIST", instance.DefaultPersistent),
			either("PUT", instance.PutInhibited, "DISABLED", "ENABLED"), number("CLWLRANK", instance.Rank), number("CLWLPRTY", instance.Priority),
			yesNo("CLWLCONS", instance.Follows), yesNo("CLWLGET", instance.Offered),
		))
	}
	return rows
}
