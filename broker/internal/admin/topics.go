package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// topicCommands shows topics and the state of publish/subscribe, and clears retained publications.
type topicCommands struct {
	qmgr   *qmgr.Manager
	topics *federation.Federation
}

var (
	topicView = view{
		message: mqsc.Message{ID: "AMQ8633I", Text: "Display topic details."}, noun: "topic",
		identity: []string{"TOPIC", "TYPE"}, usual: []string{"CLUSQMGR"}, selectors: []string{"TYPE", "CLUSTER"},
	}
	topicStatusView = view{
		message: mqsc.Message{ID: "AMQ8754I", Text: "Display topic status details."}, identity: []string{"TOPICSTR"},
	}
	pubSubView = view{
		message: mqsc.Message{ID: "AMQ8723I", Text: "Display pub/sub status details."}, noun: "such relation",
		identity: []string{"QMNAME", "TYPE"}, selectors: []string{"TYPE"},
	}
)

func (t topicCommands) display(ctx context.Context, cmd call) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	if cmd.Type == "TOPIC" {
		for _, def := range matching(t.qmgr.Catalog, object.Topics, cmd.Name) {
			rows = append(rows, objectFields(t.qmgr.Catalog, def, text("TOPIC", def.Name()), word("TYPE", "LOCAL")))
		}
	}
	if cmd.Type == "TOPIC" && cmd.Option("TYPE") != "CLUSTER" && !cmd.Flag("CLUSINFO") {
		if err := checkExists(t.qmgr.Catalog, object.Topics, cmd); err != nil {
			return mqsc.Result{}, err
		}
		return topicView.display(cmd, rows)
	}
	t.topics.Views.Update(ctx)
	for _, clustered := range t.topics.Views.ClusterTopics() {
		for _, host := range clustered.Hosts {
			if name := clustered.Definition.Name(); mqsc.Match(cmd.Name, name) {
				rows = append(rows, attributeFields(clustered.Definition, text("TOPIC", name), word("TYPE", "CLUSTER"), text("CLUSQMGR", host), word("CLSTATE", "ACTIVE")))
			}
		}
	}
	return topicView.display(cmd, rows)
}

func (t topicCommands) displayStatus(_ context.Context, cmd call) (mqsc.Result, error) {
	pattern := topic.Pattern{Text: cmd.Name}
	if cmd.Name != "" {
		if err := pattern.Check(); err != nil {
			return mqsc.Result{}, cmd.NameAt.Wrap(err)
		}
	}
	var rows [][]mqsc.Field
	for _, status := range t.topics.Engine.Topics(pattern) {
		name := text("TOPICSTR", status.Topic)
		switch cmd.Option("TYPE") {
		case "SUB":
			for _, sub := range status.Subscribers {
				rows = append(rows, append(subscriptionStatus(sub), name, extension(text("SUB", sub.Name()))))
			}
		case "PUB":
			for _, p := range status.Publishers {
				rows = append(rows, append(publisherFields(p), name))
			}
		default:
			rows = append(rows, append(resolvedFields(status), name))
		}
	}
	v := topicStatusView
	v.noun = cmp.Or(map[string]string{"SUB": "topic with a subscriber", "PUB": "topic with a registered publisher"}[cmd.Option("TYPE")], "topic")
	return v.display(cmd, rows)
}

func publisherFields(p pubsub.Publisher) []mqsc.Field {
	return extensions(append(dateAndTime("REGDATE", "REGTIME", p.Since), text("QNAME", p.Queue), text("QMNAME", p.QMgr), text("CORRELID", p.CorrelID),
		text("STREAM", p.Stream), list("REGOPTS", p.Options))...)
}

// resolvedFields shows the attributes that a topic string inherits from the topic objects above it.
func resolvedFields(status pubsub.TopicStatus) []mqsc.Field {
	def := object.ClusterRoute.With(object.Cluster.With(status.Settings.Definition, ""), "DIRECT")
	if c := status.Settings.Clustered; c != nil {
		def = object.ClusterRoute.With(object.Cluster.With(def, c.Cluster()), object.ClusterRoute.Of(c.Definition))
	}
	fields := slices.DeleteFunc(attributeFields(def), func(f mqsc.Field) bool {
		return slices.Contains([]string{"DESCR", "TOPICSTR", "WILDCARD", "PROXYSUB", "CUSTOM"}, f.Keyword)
	})
	return append(fields, text("ADMIN", status.Object), yesNo("RETAINED", status.Retained != nil),
		number("SUBCOUNT", len(status.Subscribers)), number("PUBCOUNT", len(status.Publishers)))
}

func (t topicCommands) displayPubSub(_ context.Context, cmd call) (mqsc.Result, error) {
	rows := [][]mqsc.Field{t.localPubSubFields()}
	for _, r := range t.topics.Hierarchy.Relations() {
		row := []mqsc.Field{text("QMNAME", r.QMgr), either("TYPE", r.IsParent, "PARENT", "CHILD"), word("STATUS", r.State)}
		if r.Why != "" {
			row = append(row, extension(text("LASTERR", r.Why)))
		}
		rows = append(rows, row)
	}
	for _, g := range t.topics.Multicast.Groups() {
		if cmd.Option("TYPE") == "MULTICAST" {
			rows = append(rows, t.groupFields(g))
		}
	}
	return pubSubView.display(cmd, rows)
}

func (t topicCommands) localPubSubFields() []mqsc.Field {
	status := map[string]string{"ENABLED": "ACTIVE", "COMPAT": "COMPAT", "DISABLED": "INACTIVE"}[object.PubSubMode.Of(t.qmgr.Catalog.QMgrDefinition())]
	totals := t.topics.Engine.Totals()
	fields := []mqsc.Field{
		text("QMNAME", t.qmgr.Name()), word("TYPE", "LOCAL"), word("STATUS", status), number("SUBCOUNT", totals.Subscriptions+len(t.topics.Proxies.All())),
		number("TPCOUNT", t.topics.Engine.CountTopics()), extension(number("MISSED", totals.Missed)),
	}
	if bridges := t.topics.Views.Bridges(); bridges != nil {
		fields = append(fields, extension(list("BRIDGE", bridges)))
	}
	return fields
}

func (t topicCommands) groupFields(g federation.GroupStatus) []mqsc.Field {
	row := []mqsc.Field{text("QMNAME", t.qmgr.Name()), word("TYPE", "MULTICAST"), text("CLUSTER", g.Cluster), text("COMMINFO", g.CommInfo)}
	if g.Why != "" {
		return append(row, word("STATUS", federation.Failing), text("LASTERR", g.Why))
	}
	return append(row, word("STATUS", federation.Active), text("GRPADDR", g.Address), number("SENT", g.Sent), number("RECEIVED", g.Received),
		number("REPAIRED", g.Repaired), number("LOST", g.Lost), number("REJECTED", g.Rejected))
}

// clear accepts a final *, as IBM MQ does, and also the wildcards of a subscription.
func (t topicCommands) clear(ctx context.Context, cmd call) (mqsc.Result, error) {
	pattern := topic.Pattern{Text: cmd.Name}
	if prefix, generic := strings.CutSuffix(cmd.Name, "*"); generic {
		pattern = topic.StartingWith(prefix)
	}
	_, err := t.topics.Engine.Retained.Clear(ctx, pattern, cmd.Option("SCOPE") != "GLOBAL")
	return done("AMQ8757I", "Ferry topic string cleared."), cmd.NameAt.Wrap(err)
}

func (t topicCommands) refreshProxies(context.Context, call) (mqsc.Result, error) {
	t.topics.Refresh()
	return done("AMQ8681I", "Ferry subscriptions are being sent again."), nil
}

func (t topicCommands) resetRelation(_ context.Context, cmd call) (mqsc.Result, error) {
	err := cmd.scope.locked(func() error {
		return t.topics.Hierarchy.ResetLink(cmp.Or(cmd.Option("PARENT"), cmd.Option("CHILD")), cmd.Option("PARENT") != "")
	})
	return done("AMQ8649I", "Reset Ferry queue manager accepted."), err
}
