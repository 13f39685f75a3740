package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

var queueHandlers = map[string]handler{
	"CLEAR QLOCAL":     (*Service).clearQueue,
	"DISPLAY QUEUE":    (*Service).displayQueues,
	"DISPLAY QLOCAL":   (*Service).displayQueues,
	"DISPLAY QREMOTE":  (*Service).displayQueues,
	"DISPLAY QALIAS":   (*Service).displayQueues,
	"DISPLAY QMODEL":   (*Service).displayQueues,
	"DISPLAY QCLUSTER": (*Service).displayQueues,
	"DISPLAY QSTATUS":  (*Service).displayQueueStatus,
}

var (
	queueView = view{
		message:   mqsc.Message{ID: "AMQ8409I", Text: "Display Queue details."},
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

func (s *Service) clearQueue(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.serialised(func() error {
		if _, err := s.find(object.Queues, cmd.Name); err != nil {
			return err
		}
		count, err := s.qmgr.Clear(cmd.Name)
		if err == nil {
			s.logCommand(ctx, cmd.String(), "messages", count)
		}
		return err
	})
	return done("AMQ8022I", "Ferry queue cleared."), cmd.NameAt.Wrap(err)
}

func (s *Service) displayQueues(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	wanted := cmp.Or(cmd.Option("TYPE"), cmd.Type)
	anyType := wanted == "QUEUE" || wanted == "ALL"
	var rows [][]mqsc.Field
	for _, def := range s.matching(object.Queues, cmd.Name) {
		if anyType || wanted == string(def.Type()) {
			rows = append(rows, s.queueFields(def))
		}
	}
	if wanted == "QCLUSTER" || cmd.Flag("CLUSINFO") {
		rows = append(rows, s.clusterQueueRows(cmd.Name)...)
	} else if err := s.missing(object.Queues, cmd); err != nil {
		return mqsc.Result{}, err
	}
	v := queueView
	v.noun = "queue"
	if !anyType {
		v.noun = "queue of type " + wanted
	}
	return v.display(cmd, rows)
}

func (s *Service) queueFields(def object.Definition) []mqsc.Field {
	fields := attributeFields(def, text("QUEUE", def.Name()), word("TYPE", def.Type()))
	if status, ok := s.qmgr.QueueStatus(def.Name()); ok {
		fields = append(fields, number("CURDEPTH", status.Depth), number("IPPROCS", status.Inputs), number("OPPROCS", status.Outputs))
	}
	return fields
}

func (s *Service) displayQueueStatus(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	if err := s.missing(object.Queues, cmd); err != nil {
		return mqsc.Result{}, err
	}
	if cmd.Option("TYPE") == "HANDLE" {
		return s.displayQueueHandles(cmd)
	}
	var rows [][]mqsc.Field
	for _, def := range s.matching(object.Queues, cmd.Name) {
		status, ok := s.qmgr.QueueStatus(def.Name())
		if !ok {
			continue
		}
		rows = append(rows, slices.Concat(
			[]mqsc.Field{
				text("QUEUE", def.Name()), word("TYPE", "QUEUE"),
				number("CURDEPTH", status.Depth), number("IPPROCS", status.Inputs), number("OPPROCS", status.Outputs),
				{Keyword: "UNCOM", Value: object.CountValue(status.UncommittedPuts+status.UncommittedGets, "NO")},
				number("MSGAGE", status.OldestAge/time.Second),
			},
			moment("LPUTDATE", "LPUTTIME", status.LastPut),
			moment("LGETDATE", "LGETTIME", status.LastGet),
		))
	}
	return queueStatusView.display(cmd, rows)
}
