package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

var topicHandlers = map[string]handler{
	"DISPLAY TOPIC":    (*Service).displayTopics,
	"DISPLAY TCLUSTER": (*Service).displayTopics,
	"DISPLAY TPSTATUS": (*Service).displayTopicStatus,
	"DISPLAY PUBSUB":   (*Service).displayPubSub,
	"CLEAR TOPICSTR":   (*Service).clearTopic,
	"REFRESH QMGR":     (*Service).refreshProxies,
	"RESET QMGR":       (*Service).resetRelation,
}

var (
	topicView = view{
		message: mqsc.Message{ID: "AMQ8633I", Text: "Display topic details."}, noun: "topic",
		identity: []string{"TOPIC", "TYPE"}, usual: []string{"CLUSQMGR"}, selectors: []string{"TYPE", "CLUSTER"},
	}
	topicStatusView = view{
		message: mqsc.Message{ID: "AMQ8754I", Text: "Display topic status details."}, noun: "topic", identity: []string{"TOPICSTR"},
	}
	pubSubView = view{
		message: mqsc.Message{ID: "AMQ8723I", Text: "Display pub/sub status details."}, noun: "such relation", identity: []string{"QMNAME", "TYPE"},
	}
)

func extension(f mqsc.Field) mqsc.Field {
	f.Extension = true
	return f
}

func (s *Service) displayTopics(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	if cmd.Type == "TOPIC" {
		for _, def := range s.matching(object.Topics, cmd.Name) {
			rows = append(rows, attributeFields(def, text("TOPIC", def.Name()), word("TYPE", "LOCAL")))
		}
	}
	if cmd.Type == "TOPIC" && cmd.Option("TYPE") != "CLUSTER" && !cmd.Flag("CLUSINFO") {
		if err := s.missing(object.Topics, cmd); err != nil {
			return mqsc.Result{}, err
		}
		return topicView.display(cmd, rows)
	}
	s.mesh.Look(ctx)
	for _, t := range s.mesh.ClusterTopics() {
		for _, host := range t.Hosts {
			if name := t.Definition.Name(); mqsc.Match(cmd.Name, name) {
				rows = append(rows, attributeFields(t.Definition, text("TOPIC", name), word("TYPE", "CLUSTER"), text("CLUSQMGR", host), word("CLSTATE", "ACTIVE")))
			}
		}
	}
	return topicView.display(cmd, rows)
}

func (s *Service) displayTopicStatus(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	pattern := topic.Pattern{Text: cmd.Name}
	if cmd.Name != "" {
		if err := pattern.Check(); err != nil {
			return mqsc.Result{}, cmd.NameAt.Wrap(err)
		}
	}
	var rows [][]mqsc.Field
	v := topicStatusView
	for _, status := range s.topics.Topics(pattern) {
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
	if kind := cmd.Option("TYPE"); kind == "SUB" || kind == "PUB" {
		v.noun = map[string]string{"SUB": "topic with a subscriber", "PUB": "topic with a registered publisher"}[kind]
	}
	return v.display(cmd, rows)
}

func publisherFields(p pubsub.Publisher) []mqsc.Field {
	fields := append(moment("REGDATE", "REGTIME", p.Since), text("QNAME", p.Queue), text("QMNAME", p.QMgr), text("CORRELID", p.CorrelID),
		text("STREAM", p.Stream), mqsc.Field{Keyword: "REGOPTS", Value: object.ListValue(p.Options)})
	for i := range fields {
		fields[i].Extension = true
	}
	return fields
}

func resolvedFields(status pubsub.TopicStatus) []mqsc.Field {
	def := object.ClusterRoute.With(object.Cluster.With(status.Settings.Definition, ""), "DIRECT")
	if c := status.Settings.Clustered; c != nil {
		def = object.ClusterRoute.With(object.Cluster.With(def, c.Cluster()), object.ClusterRoute.Of(c.Definition))
	}
	fields := slices.DeleteFunc(attributeFields(def), func(f mqsc.Field) bool {
		return slices.Contains([]string{"DESCR", "TOPICSTR", "WILDCARD", "PROXYSUB", "CUSTOM"}, f.Keyword)
	})
	return append(fields, text("ADMIN", status.Object), yesNo("RETAINED", status.Retained),
		number("SUBCOUNT", len(status.Subscribers)), number("PUBCOUNT", len(status.Publishers)))
}

func (s *Service) displayPubSub(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	rows := [][]mqsc.Field{s.ownPubSub()}
	for _, r := range s.mesh.Relations() {
		kind := "CHILD"
		if r.IsParent {
			kind = "PARENT"
		}
		row := []mqsc.Field{text("QMNAME", r.QMgr), word("TYPE", kind), word("STATUS", r.State)}
		if r.Why != "" {
			row = append(row, extension(text("LASTERR", r.Why)))
		}
		rows = append(rows, row)
	}
	for _, g := range s.mesh.Groups() {
		if cmd.Option("TYPE") == "MULTICAST" {
			rows = append(rows, s.groupFields(g))
		}
	}
	v := pubSubView
	v.selectors = []string{"TYPE"}
	return v.display(cmd, rows)
}

func (s *Service) ownPubSub() []mqsc.Field {
	status := map[string]string{"ENABLED": "ACTIVE", "COMPAT": "COMPAT", "DISABLED": "INACTIVE"}[object.PubSubMode.Of(s.qmgr.QMgrDefinition())]
	totals := s.topics.Totals()
	fields := []mqsc.Field{
		text("QMNAME", s.qmgr.Name()), word("TYPE", "LOCAL"), word("STATUS", status), number("SUBCOUNT", totals.Subscriptions+len(s.mesh.Proxies())),
		number("TPCOUNT", s.topics.CountTopics()), extension(number("MISSED", totals.Missed)),
	}
	if bridges := s.mesh.Bridges(); bridges != nil {
		fields = append(fields, mqsc.Field{Keyword: "BRIDGE", Value: object.ListValue(bridges), Extension: true})
	}
	return fields
}

func (s *Service) groupFields(g federation.GroupStatus) []mqsc.Field {
	row := []mqsc.Field{text("QMNAME", s.qmgr.Name()), word("TYPE", "MULTICAST"), text("CLUSTER", g.Cluster), text("COMMINFO", g.CommInfo)}
	if g.Why != "" {
		return append(row, word("STATUS", federation.Failing), text("LASTERR", g.Why))
	}
	return append(row, word("STATUS", federation.Active), text("GRPADDR", g.Address), number("SENT", g.Sent), number("RECEIVED", g.Received),
		number("REPAIRED", g.Repaired), number("LOST", g.Lost), number("REJECTED", g.Rejected))
}

// clearTopic takes IBM MQ's final *, and the wildcards of a subscription too.
func (s *Service) clearTopic(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	pattern := topic.Pattern{Text: cmd.Name}
	if last := len(cmd.Name) - 1; last >= 0 && cmd.Name[last] == '*' {
		pattern = topic.StartingWith(cmd.Name[:last])
	}
	_, err := s.topics.Clear(ctx, pattern, cmd.Option("SCOPE") != "GLOBAL")
	return done("AMQ8757I", "Ferry topic string cleared."), cmd.NameAt.Wrap(err)
}

func (s *Service) refreshProxies(context.Context, mqsc.Command) (mqsc.Result, error) {
	s.mesh.Refresh()
	return done("AMQ8681I", "Ferry subscriptions are being sent again."), nil
}

func (s *Service) resetRelation(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.serialised(func() error {
		return s.mesh.Disown(cmp.Or(cmd.Option("PARENT"), cmd.Option("CHILD")), cmd.Option("PARENT") != "")
	})
	return done("AMQ8649I", "Reset Ferry queue manager accepted."), err
}

// checkOwner keeps a subscription from losing its managed queue.
func (s *Service) checkOwner(queue string) error {
	if owner := s.topics.Owner(queue); owner != nil {
		return reason.Errorf(reason.ObjectInUse, "%s belongs to the subscription %s: delete that", queue, object.Quote(owner.Name()))
	}
	return nil
}
