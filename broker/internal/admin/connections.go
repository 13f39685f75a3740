package admin

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

type connectionCommands struct {
	qmgr        *qmgr.Manager
	connections *session.Connections
	clusters    Clusters
}

// handleKeywords are the attributes that make a DISPLAY CONN one about handles.
var handleKeywords = []string{"OBJNAME", "OBJTYPE", "OPENOPTS"}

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
		usual:    []string{"APPLTAG", "CONNAME"},
	}
)

var openOptions = map[session.HandleMode]string{session.ForInput: "MQOO_INPUT_AS_Q_DEF", session.ForOutput: "MQOO_OUTPUT", session.ForBrowse: "MQOO_BROWSE"}

func (c connectionCommands) stop(_ context.Context, cmd call) (mqsc.Result, error) {
	return done("AMQ8457I", "Ferry connection stopped."), cmd.NameAt.Wrap(c.connections.Stop(strings.ToUpper(cmd.Name)))
}

// display gives a row for each handle if the command is about handles, and otherwise for each connection.
func (c connectionCommands) display(_ context.Context, cmd call) (mqsc.Result, error) {
	kind := cmd.Option("TYPE")
	aboutHandles := kind != "" && kind != "CONN" || slices.ContainsFunc(handleKeywords, func(keyword string) bool {
		return slices.Contains(cmd.Show, keyword) || cmd.Where != nil && cmd.Where.Keyword == keyword
	})
	var rows [][]mqsc.Field
	for _, conn := range c.connections.List() {
		if !mqsc.Match(strings.ToUpper(cmd.Name), conn.ID) {
			continue
		}
		fields := slices.Concat(applicationFields(conn), extensions(text("PROTOCOL", conn.Protocol)), extensions(dateAndTime("STARTDA", "STARTTI", conn.Since)...))
		if !aboutHandles || len(conn.Handles) == 0 && kind != "HANDLE" {
			rows = append(rows, append(fields, text("CONN", conn.ID), word("TYPE", "CONN")))
			continue
		}
		for _, h := range conn.Handles {
			rows = append(rows, slices.Concat(fields, []mqsc.Field{
				text("CONN", conn.ID), word("TYPE", "HANDLE"), text("OBJNAME", h.Queue), word("OBJTYPE", "QUEUE"),
				list("OPENOPTS", []string{openOptions[h.Mode]}),
			}))
		}
	}
	return connectionView.display(cmd, rows)
}

func (c connectionCommands) displayQueueHandles(cmd call) (mqsc.Result, error) {
	wanted := session.HandleMode(cmd.Option("OPENTYPE"))
	var rows [][]mqsc.Field
	for _, conn := range append(c.connections.List(), c.consumersElsewhere()...) {
		for _, h := range conn.Handles {
			remote := h.QMgr != "" && h.QMgr != c.qmgr.Name()
			otherMode := wanted != "" && wanted != "ALL" && wanted != h.Mode
			if remote || otherMode || !mqsc.Match(cmd.Name, h.Queue) {
				continue
			}
			rows = append(rows, slices.Concat(applicationFields(conn), extensions(text("CONN", conn.ID)), []mqsc.Field{
				text("QUEUE", h.Queue), word("TYPE", "HANDLE"),
				yesNo("INPUT", h.Mode == session.ForInput), yesNo("OUTPUT", h.Mode == session.ForOutput), yesNo("BROWSE", h.Mode == session.ForBrowse),
			}))
		}
	}
	return queueHandleView.display(cmd, rows)
}

// consumersElsewhere describes the consumers that get through other members. Each has that member's name for its CONN.
func (c connectionCommands) consumersElsewhere() (all []session.ConnectionStatus) {
	for _, h := range c.clusters.ConsumersElsewhere() {
		all = append(all, session.ConnectionStatus{
			Client: session.Client{Address: h.From.Address, User: h.User, Application: h.Application}, ID: h.From.Name,
			Handles: []session.HandleStatus{{Queue: h.Queue, Mode: session.ForInput}},
		})
	}
	return all
}

func applicationFields(c session.ConnectionStatus) []mqsc.Field {
	return []mqsc.Field{
		text("APPLTAG", printable(c.Application)), word("APPLTYPE", "USER"),
		text("CONNAME", object.FormatConnName(c.Address)), text("USERID", printable(c.User)),
	}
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
