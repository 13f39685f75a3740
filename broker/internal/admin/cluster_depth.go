package admin

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

var clusterDepthView = view{
	message:  queueStatusView.message,
	noun:     "queue instance",
	identity: []string{"QUEUE", "TYPE", "CLUSQMGR"},
	usual:    []string{"CURDEPTH", "LASTERR", "MISSED"},
}

// coversCluster reports whether a DISPLAY QSTATUS is about all instances of a queue. It is so by default if the queue is not
// defined here, and some other member has it.
func (q queueCommands) coversCluster(ctx context.Context, cmd call) bool {
	if kind := cmd.Option("TYPE"); q.through == nil || kind != "" || isGeneric(cmd.Name) {
		return q.through != nil && kind == "CLUSTER"
	}
	_, isDefined := q.qmgr.Catalog.Definition(object.Queues, cmd.Name)
	return !isDefined && q.through.IsHosted(ctx, cmd.Name)
}

// displayClusterDepth shows a row for each queue instance, one for the messages that consumers here have drawn, and the total.
func (q queueCommands) displayClusterDepth(ctx context.Context, cmd call) (mqsc.Result, error) {
	if isGeneric(cmd.Name) {
		return mqsc.Result{}, cmd.NameAt.Wrap(reason.Errorf(reason.ObjectNameError, "TYPE(CLUSTER) asks the hosts of one queue: give its whole name"))
	}
	depths, err := q.through.Depths(ctx, cmd.Name, true)
	if err != nil {
		return mqsc.Result{}, cmd.NameAt.Wrap(err)
	}
	var rows [][]mqsc.Field
	add := func(kind string, fields ...mqsc.Field) {
		rows = append(rows, append([]mqsc.Field{text("QUEUE", cmd.Name), word("TYPE", kind)}, fields...))
	}
	missed := 0
	for _, instance := range depths.Instances {
		if instance.Err != nil {
			missed++
			add("CLUSTER", text("CLUSQMGR", instance.QMgr), text("LASTERR", instance.Err.Error()))
		} else {
			add("CLUSTER", countFields(instance.Count, text("CLUSQMGR", instance.QMgr))...)
		}
	}
	if depths.Held.Depth > 0 {
		add("HELD", countFields(depths.Held, text("CLUSQMGR", q.qmgr.Name()))...)
	}
	add("TOTAL", countFields(depths.Total(), number("MISSED", missed))...)
	return clusterDepthView.display(cmd, rows)
}

func countFields(count through.Count, more ...mqsc.Field) []mqsc.Field {
	return append(more,
		number("CURDEPTH", count.Depth), number("IPPROCS", count.Consumers), number("MSGAGE", count.OldestAge/time.Second),
		mqsc.Field{Keyword: "UNCOM", Value: object.CountValue(count.Uncommitted, "NO")},
	)
}
