package admin

import (
	"context"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

var qmgrHandlers = map[string]handler{
	"PING QMGR":        (*Service).pingQMgr,
	"DISPLAY QMGR":     (*Service).displayQMgr,
	"DISPLAY QMSTATUS": (*Service).displayQMgrStatus,
}

var (
	qmgrView = view{
		message:  mqsc.Message{ID: "AMQ8408I", Text: "Display Queue Manager details."},
		noun:     "queue manager",
		identity: []string{"QMNAME"},
	}
	qmgrStatusView = view{
		message:  mqsc.Message{ID: "AMQ8705I", Text: "Display Queue Manager Status Details."},
		noun:     "queue manager",
		identity: []string{"QMNAME", "STATUS"},
	}
)

const highestPriority = 9

func (s *Service) pingQMgr(context.Context, mqsc.Command) (mqsc.Result, error) {
	return done("AMQ8415I", "Ping Ferry queue manager command complete."), s.qmgr.Err()
}

func (s *Service) displayQMgr(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	fields := attributeFields(s.qmgr.QMgrDefinition(),
		text("QMNAME", s.qmgr.Name()), text("QMID", s.qmgr.QMID()), number("MAXPRTY", highestPriority), word("SYNCPT", "AVAILABLE"))
	return qmgrView.display(cmd, [][]mqsc.Field{fields})
}

func (s *Service) displayQMgrStatus(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	status := "RUNNING"
	if s.qmgr.Err() != nil {
		status = "QUIESCING"
	}
	fields := append(moment("STARTDA", "STARTTI", s.qmgr.Started()), text("QMNAME", s.qmgr.Name()), word("STATUS", status),
		word("CHINIT", status), word("CMDSERV", status), number("CONNS", len(s.qmgr.Connections())))
	return qmgrStatusView.display(cmd, [][]mqsc.Field{fields})
}
