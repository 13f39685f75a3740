package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/txn"
)

type connectionCommands struct {
	qmgr        *qmgr.Manager
	connections *session.Connections
	clusters    Clusters
}

// handleKeywords are the attributes that make a DISPLAY CONN one about handles.
var handleKeywords = strings.Fields("OBJNAME OBJTYPE OPENOPTS HSTATE SUBNAME TOPICSTR")

var (
	connectionView = view{
		message:  mqsc.Message{ID: "AMQ8276I", Text: "Display Connection details."},
		noun:     "connection",
		identity: []string{"CONN", "TYPE"},
		usual:    []string{"APPLTAG", "CONNAME", "OBJNAME", "OBJTYPE"},
	}
	queueHandleView = view{
		message:  queueStatusView.message,
		noun:     "queue that a connection has open",
		identity: []string{"QUEUE", "TYPE"},
		usual:    []string{"APPLTAG", "CONN", "CONNAME", "HSTATE", "USERID"},
	}
)

var openOptions = map[session.HandleMode]string{session.ForInput: "MQOO_INPUT_AS_Q_DEF", session.ForOutput: "MQOO_OUTPUT", session.ForBrowse: "MQOO_BROWSE"}

func (c connectionCommands) stop(_ context.Context, cmd call) (mqsc.Result, error) {
	result, id, listed := done("AMQ8457I", "Ferry connection stopped."), strings.ToUpper(cmd.Name), c.all()
	err := c.connections.Stop(id)
	if errors.Is(err, reason.UnknownObjectName) {
		err = session.RefuseStop(listed, id)
	}
	for _, conn := range listed {
		if xid := conn.Unit.XID; err == nil && conn.ID == id && xid != nil && c.isPrepared(*xid) { // A prepare can overtake the stop.
			result.Warnings = []string{"its XA branch " + xid.String() + " is prepared, and keeps its messages until its transaction manager decides"}
		}
	}
	return result, cmd.NameAt.Wrap(err)
}

func (c connectionCommands) isPrepared(xid txn.XID) bool {
	return slices.ContainsFunc(c.connections.List(), func(conn session.ConnectionStatus) bool {
		return conn.Unit.State == session.UnitPrepared && *conn.Unit.XID == xid
	})
}

// all adds the consumers that get through other members. Each has that member's name for its CONN.
func (c connectionCommands) all() []session.ConnectionStatus {
	all := c.connections.List()
	for _, h := range c.clusters.ConsumersElsewhere() {
		all = append(all, session.ConnectionStatus{
			Client: session.Client{Address: h.From.Address, User: h.User, Application: h.Application}, ID: h.From.Name,
			Description: "Consumer on another member", Handles: []session.HandleStatus{{Queue: h.Queue, Mode: session.ForInput}},
			HowToStop: fmt.Sprintf("it stands for the consumers on member %[1]s: find and stop them with `ferry mqsc --member %[1]s`", h.From.Name),
		})
	}
	return all
}

// display gives a row for each handle if the command is about handles, and otherwise for each connection.
func (c connectionCommands) display(_ context.Context, cmd call) (mqsc.Result, error) {
	kind := cmd.Option("TYPE")
	aboutHandles := kind != "" && kind != "CONN" || slices.ContainsFunc(handleKeywords, func(keyword string) bool {
		return slices.Contains(cmd.Show, keyword) || cmd.Where != nil && cmd.Where.Keyword == keyword
	})
	var rows [][]mqsc.Field
	for _, conn := range c.all() {
		if !mqsc.Match(strings.ToUpper(cmd.Name), strings.ToUpper(conn.ID)) {
			continue
		}
		fields := c.connectionFields(conn)
		if !aboutHandles || len(conn.Handles) == 0 && kind != "HANDLE" {
			rows = append(rows, append(fields, word("TYPE", "CONN")))
			continue
		}
		for _, h := range conn.Handles {
			rows = append(rows, slices.Concat(fields, []mqsc.Field{
				word("TYPE", "HANDLE"), text("OBJNAME", h.Queue), either("OBJTYPE", h.Queue == "", "TOPIC", "QUEUE"), list("OPENOPTS", []string{openOptions[h.Mode]}),
				handleState(h), text("SUBNAME", printable(h.Subscription)), text("TOPICSTR", printable(h.Topic)),
			}))
		}
	}
	return connectionView.display(cmd, rows)
}

func (c connectionCommands) connectionFields(conn session.ConnectionStatus) []mqsc.Field {
	unit := conn.Unit
	return slices.Concat(applicationFields(conn), dateAndTime("UOWSTDA", "UOWSTTI", unit.Since),
		[]mqsc.Field{
			text("CONN", conn.ID), text("EXTCONN", fmt.Sprintf("%X", fmt.Sprintf("AMQC%-12.12s", c.qmgr.Name()))), text("CLIENTID", printable(conn.ClientID)),
			word("UOWSTATE", cmp.Or(unit.State, "NONE")), text("EXTURID", externalID(unit)),
		},
		extensions(text("PROTOCOL", conn.Protocol), text("UOWID", unit.ID), number("UOWPUTS", unit.Puts), number("UOWGETS", unit.Gets)),
		extensions(dateAndTime("STARTDA", "STARTTI", conn.Since)...),
	)
}

func (c connectionCommands) displayQueueHandles(cmd call) (mqsc.Result, error) {
	wanted := session.HandleMode(cmd.Option("OPENTYPE"))
	var rows [][]mqsc.Field
	for _, conn := range c.all() {
		for _, h := range conn.Handles {
			name := c.matchingName(cmd.Name, h)
			if name == "" || wanted != "" && wanted != "ALL" && wanted != h.Mode {
				continue
			}
			rows = append(rows, slices.Concat(applicationFields(conn), extensions(text("CONN", conn.ID), number("UOWPUTS", h.Puts), number("UOWGETS", h.Gets)), []mqsc.Field{
				text("QUEUE", name), word("TYPE", "HANDLE"), handleState(h), text("URID", externalID(conn.Unit)), yesNo("INQUIRE", false), yesNo("SET", false),
				yesNo("INPUT", h.Mode == session.ForInput), yesNo("OUTPUT", h.Mode == session.ForOutput), yesNo("BROWSE", h.Mode == session.ForBrowse),
			}))
		}
	}
	// Consumers can have a cluster queue open that is not defined here.
	if err := checkExists(c.qmgr.Catalog, object.Queues, cmd); err != nil && rows == nil {
		return mqsc.Result{}, err
	}
	return queueHandleView.display(cmd, rows)
}

// matchingName returns the first of a handle's names that fits a pattern: that of the queue which it leads to, the one that was
// opened, or that of the holding queue from which it gets a cluster queue's messages.
func (c connectionCommands) matchingName(pattern string, h session.HandleStatus) string {
	names := []string{h.Resolved}
	if h.QMgr == "" || h.QMgr == c.qmgr.Name() {
		names = append(names, h.Queue)
	}
	if holding := catalog.HoldingName(h.Resolved); h.Mode == session.ForInput && c.qmgr.Catalog.Find(object.Queues, h.Resolved) == nil && c.qmgr.Catalog.Find(object.Queues, holding) != nil {
		names = append(names, holding)
	}
	for _, name := range names {
		if name != "" && mqsc.Match(pattern, name) {
			return name
		}
	}
	return ""
}

func handleState(h session.HandleStatus) mqsc.Field {
	return either("HSTATE", h.Active, "ACTIVE", "INACTIVE")
}

func applicationFields(c session.ConnectionStatus) []mqsc.Field {
	return []mqsc.Field{
		text("APPLTAG", printable(c.Application)), either("APPLTYPE", c.System, "SYSTEM", "USER"), text("APPLDESC", c.Description),
		text("CHANNEL", c.Channel), text("CONNAME", object.FormatConnName(c.Address)), text("USERID", printable(c.User)),
		either("URTYPE", c.Unit.XID != nil, "XA", "QMGR"), text("QMURID", recoveryID(c.Unit)),
	}
}

// recoveryID has the form of IBM MQ's, two numbers. They are the time at which the unit of work began.
func recoveryID(unit session.UnitStatus) string {
	if unit.State == "" {
		return "0.0"
	}
	return fmt.Sprintf("%d.%d", unit.Since.Unix(), unit.Since.Nanosecond())
}

func externalID(unit session.UnitStatus) string {
	if unit.XID == nil {
		return "XA_FORMATID[] XA_GTRID[] XA_BQUAL[]"
	}
	return fmt.Sprintf("XA_FORMATID[%08X] XA_GTRID[%X] XA_BQUAL[%X]", uint32(unit.XID.Format), unit.XID.Global, unit.XID.Branch)
}

// printable keeps a name that a client chose from forging lines of output, or steering a terminal.
func printable(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, name)
}
