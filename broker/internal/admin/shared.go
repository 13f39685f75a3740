package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// sharedCommands changes and shows the clusters' shared definitions. They wait on other members and change no local
// definition, so they do not take the scope's lock.
type sharedCommands struct {
	definitions definitionCommands
	clusters    Clusters
	shared      *shared.Service
}

// row takes the place of the row of any DEFINE, ALTER or DELETE that has SHARED. The full repository that commits a change audits it.
func (c sharedCommands) row() command { return command{"SHARED", c.change, adminOnly, auditChange} }

// awaitEarlier lets a command find the instances that the commands before it in a script have defined.
func (c sharedCommands) awaitEarlier(ctx context.Context, cmd call) {
	if c.shared != nil && cmd.scope.clusters != nil && !cmd.IsShared() {
		c.shared.Await(ctx)
	}
}

func (c sharedCommands) change(ctx context.Context, cmd call) (mqsc.Result, error) {
	edit, err := c.editOf(cmd)
	if err != nil {
		return mqsc.Result{}, err
	}
	outcomes, err := c.shared.Submit(ctx, cmd.Option("SHARED"), shared.Request{Edits: []shared.Edit{edit}, MoreToCome: hasMoreToCome(ctx)})
	var warnings []string
	if err == nil {
		warnings = outcomes[0].Warnings
	}
	switch m := messagesByType[cmd.Type]; cmd.Verb {
	case "DEFINE":
		return done(m.created, "Ferry shared "+m.noun+" created.", warnings...), cmd.NameAt.Wrap(err)
	case "ALTER":
		return done(m.changed, "Ferry shared "+m.noun+" changed.", warnings...), cmd.NameAt.Wrap(err)
	default:
		return done(m.deleted, "Ferry shared "+m.noun+" deleted."), ignoreState(cmd, err, reason.UnknownObjectName)
	}
}

func (c sharedCommands) editOf(cmd call) (edit shared.Edit, err error) {
	switch {
	case cmd.Option("SHARED") == "":
		return edit, reason.Errorf(reason.ParameterSyntaxError, "a shared definition needs the name of its cluster, as in SHARED(SALES)")
	case cmd.scope.clusters == nil:
		return edit, reason.Errorf(reason.NotSupported, "a script of the configuration file cannot change a shared definition, since each member that ran it would undo later changes: "+
			"write a block with shared = %q, or run the script once with ferry mqsc", cmd.Option("SHARED"))
	case cmd.Flag("AUTHREC"):
		return edit, reason.Errorf(reason.NotSupported, "authority records are each member's own: leave out AUTHREC(YES), and delete them there")
	}
	form := cmd.Forms()[0]
	edit = shared.Edit{
		Action: map[string]shared.Action{"DEFINE": shared.Create, "ALTER": shared.Alter, "DELETE": shared.Delete}[cmd.Verb],
		Kind:   shared.KindOf(form.Type()), Name: cmd.Name, Attributes: map[string][]string{},
		Hosts: cmd.List("HOSTS"), Adopt: cmd.Flag("ADOPT"), Purge: cmd.Flag("PURGE"),
	}
	if cmd.OptionAt("HOSTS") != (mqsc.Position{}) && len(edit.Hosts) == 0 {
		return edit, cmd.OptionAt("HOSTS").Wrap(shared.CheckHosts([]string{""}))
	}
	if cmd.Flag("REPLACE") {
		edit.Action = shared.Replace
	}
	if cmd.Type != "QUEUE" {
		edit.Type = form.Type()
	}
	if cmd.Option("LIKE") != "" {
		source, err := c.definitions.baseOf(cmd)
		if err != nil {
			return edit, err
		}
		edit.Attributes = attributesToCopy(source)
	}
	for _, setting := range cmd.Settings {
		edit.Attributes[setting.Keyword] = setting.Values
	}
	_, _, err = cmd.Apply(form.Renamed(cmd.Name)) // This gives a bad value its position.
	return edit, err
}

// attributesToCopy returns those that differ from their defaults, apart from the clusters.
func attributesToCopy(def object.Definition) map[string][]string {
	attributes := map[string][]string{}
	for a, v := range def.All() {
		if v != a.Default && !a.ReadOnly && a.Keyword != object.Cluster.Keyword() && a.Keyword != object.ClusterNamelist.Keyword() {
			attributes[a.Keyword] = v.Items()
		}
	}
	return attributes
}

var sharedView = view{
	message:   mqsc.Message{ID: "AMQ8409I", Text: "Display shared definition details."},
	noun:      "shared definition",
	identity:  []string{"SHARED", "TYPE"},
	usual:     []string{"CLUSTER", "HOSTS", "INSTANCE"},
	selectors: []string{"CLUSTER", "TYPE"},
}

func (c sharedCommands) display(_ context.Context, cmd call) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, clusterName := range c.clusters.Names() {
		for _, kind := range []shared.Kind{shared.Queue, shared.Topic} {
			all, _ := c.shared.List(clusterName, kind) // Status reports a repository that did not open.
			for _, status := range all {
				if mqsc.Match(cmd.Name, status.Record.Name) {
					rows = append(rows, sharedFields(status))
				}
			}
		}
	}
	return sharedView.display(cmd, rows)
}

func sharedFields(s shared.Status) []mqsc.Field {
	var hosts []string
	var attributes []mqsc.Field
	if def, err := s.Instance(s.Cluster, s.Record.Name); err == nil && s.Exists() {
		hosts = s.HostPatterns()
		attributes = slices.DeleteFunc(attributeFields(def), func(f mqsc.Field) bool { return f.Keyword == "CLUSTER" })
	}
	return slices.Concat(dateAndTime("ALTDATE", "ALTTIME", s.Record.At), attributes, []mqsc.Field{
		text("SHARED", s.Record.Name), word("TYPE", s.Type), text("CLUSTER", s.Cluster), list("HOSTS", hosts),
		word("INSTANCE", strings.ToUpper(string(s.State))), text("PROBLEM", s.Problem),
		number("VERSION", s.Record.Version), text("AUTHOR", s.Author.String()), text("REPOS", s.Record.By),
	})
}
