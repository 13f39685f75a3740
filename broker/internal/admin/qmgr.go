package admin

import (
	"context"
	"os"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

type qmgrCommands struct {
	qmgr        *qmgr.Manager
	connections *session.Connections
	node        Node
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

func (q qmgrCommands) ping(context.Context, call) (mqsc.Result, error) {
	return done("AMQ8415I", "Ping Ferry queue manager command complete."), q.qmgr.Err()
}

func (q qmgrCommands) display(_ context.Context, cmd call) (mqsc.Result, error) {
	fields := objectFields(q.qmgr.Catalog, q.qmgr.Catalog.QMgrDefinition(),
		text("QMNAME", q.qmgr.Name()), text("QMID", q.qmgr.QMID()), number("MAXPRTY", int(message.MaxPriority)), word("SYNCPT", "AVAILABLE"))
	return qmgrView.display(cmd, [][]mqsc.Field{append(fields, q.node.productFields()...)})
}

func (q qmgrCommands) displayStatus(_ context.Context, cmd call) (mqsc.Result, error) {
	status := "RUNNING"
	if q.qmgr.Err() != nil {
		status = "QUIESCING"
	}
	host, _ := os.Hostname() // It is blank if the system cannot tell.
	fields := append(dateAndTime("STARTDA", "STARTTI", q.qmgr.Started()), text("QMNAME", q.qmgr.Name()), word("STATUS", status),
		word("CHINIT", status), word("CMDSERV", status), number("CONNS", len(q.connections.List())),
		text("HOSTNAME", host), either("STANDBY", q.node.Replicated, "PERMIT", "NOPERMIT"))
	return qmgrStatusView.display(cmd, [][]mqsc.Field{fields})
}
