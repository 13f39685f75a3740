package admin

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

// Balancer is the part of balance.Balancer that commands use.
type Balancer interface {
	Patterns(cluster string) []string
	SetPatterns(ctx context.Context, cluster string, patterns []string) error
	Applications(context.Context) []balance.Application
	Connections(context.Context) []balance.ConnectionStatus
}

// applicationCommands say which applications a cluster may move, and show how they are spread.
type applicationCommands struct {
	balancer Balancer
	clusters Clusters
}

var (
	applicationView = view{
		message:  mqsc.Message{ID: "AMQ8932I", Text: "Display application status details."},
		noun:     "connected application",
		identity: []string{"APPLNAME", "TYPE"},
	}
	clusterView = view{
		message:  mqsc.Message{ID: "AMQ8409I", Text: "Display Cluster details."},
		noun:     "cluster of this queue manager",
		identity: []string{"CLUSTER"},
		usual:    []string{"BALANCE"},
	}
)

func (c applicationCommands) alterCluster(ctx context.Context, cmd call) (mqsc.Result, error) {
	if cmd.OptionAt("BALANCE") == (mqsc.Position{}) { // The grammar cannot require an option that may be blank.
		return mqsc.Result{}, mqsc.SyntaxError(cmd.NameAt, "ALTER CLUSTER needs BALANCE, with the applications' names or with ' ' for none")
	}
	return done("AMQ8005I", "Ferry cluster changed."), c.balancer.SetPatterns(ctx, cmd.Name, cmd.List("BALANCE"))
}

func (c applicationCommands) displayCluster(_ context.Context, cmd call) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, name := range c.clusters.Names() {
		if mqsc.Match(cmd.Name, name) {
			rows = append(rows, []mqsc.Field{text("CLUSTER", name), list("BALANCE", c.balancer.Patterns(name))})
		}
	}
	return clusterView.display(cmd, rows)
}

// displayStatus shows every field unless the command names some, as IBM MQ does.
func (c applicationCommands) displayStatus(ctx context.Context, cmd call) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	add := func(name, kind string, fields ...mqsc.Field) {
		if mqsc.MatchAnywhere(cmd.Name, name) {
			rows = append(rows, append(fields, text("APPLNAME", printable(name)), word("TYPE", kind)))
		}
	}
	switch kind := cmd.Option("TYPE"); kind {
	case "LOCAL":
		for _, conn := range c.balancer.Connections(ctx) {
			add(conn.Application, kind, connectionFields(conn)...)
		}
	case "QMGR":
		for _, a := range c.balancer.Applications(ctx) {
			for _, m := range a.Members {
				add(a.Name, kind, text("QMNAME", m.Name), text("QMID", m.QMID), yesNo("ACTIVE", m.Active), word("BALSTATE", m.State),
					number("COUNT", m.Count), number("MOVCOUNT", m.Movable), number("CONSUMERS", m.Consumers))
			}
		}
	default:
		for _, a := range c.balancer.Applications(ctx) {
			add(a.Name, "APPL", text("CLUSTER", a.Cluster), word("BALANCED", a.Balanced),
				number("COUNT", a.Count), number("MOVCOUNT", a.Movable), number("CONSUMERS", a.Consumers))
		}
	}
	v := applicationView
	if cmd.Show == nil {
		cmd.Show = []string{"ALL"}
	}
	if cmd.Option("TYPE") == "QMGR" {
		v.usual = []string{"QMNAME"}
	}
	return v.display(cmd, rows)
}

func connectionFields(c balance.ConnectionStatus) []mqsc.Field {
	return slices.Concat(dateAndTime("IMMDATE", "IMMTIME", c.RetryAt), []mqsc.Field{
		text("CONNTAG", c.ID), number("CONNS", 1), yesNo("MOVABLE", c.Movable), number("IMMCOUNT", c.FailedMoves),
		either("IMMREASN", c.Movable, "NONE", c.Reason), text("IMMDESC", printable(c.Detail)), yesNo("INPUT", c.Consumer),
	})
}
