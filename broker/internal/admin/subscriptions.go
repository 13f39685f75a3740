package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// subscriptionCommands shows subscriptions, including the proxy subscriptions of other queue managers.
type subscriptionCommands struct {
	qmgr   *qmgr.Manager
	topics *federation.Federation
}

var (
	subscriptionView = view{
		message: mqsc.Message{ID: "AMQ8096I", Text: "Ferry subscription inquired."}, noun: "subscription",
		identity: []string{"SUBID", "SUB"}, selectors: []string{"DURABLE"},
	}
	subscriptionStatusView = view{
		message: mqsc.Message{ID: "AMQ8099I", Text: "Ferry subscription status inquired."}, noun: "subscription",
		identity: []string{"SUB", "SUBID"}, selectors: []string{"DURABLE"},
	}
)

func subscriptionType(s *pubsub.Subscription) string {
	if s.API {
		return "API"
	}
	return "ADMIN"
}

func subscriptionIdentity(s *pubsub.Subscription) []mqsc.Field {
	return []mqsc.Field{text("SUBID", strings.ToUpper(s.ID().String())), word("SUBTYPE", subscriptionType(s)), yesNo("DURABLE", s.Durable)}
}

func subscriptionStatus(s *pubsub.Subscription) []mqsc.Field {
	count, last := s.Messages()
	fields := append(subscriptionIdentity(s), dateAndTime("LMSGDATE", "LMSGTIME", last)...)
	return append(fields, text("SUBUSER", printable(object.SubUser.Of(s.Definition))), number("NUMMSGS", count), extension(number("HANDLES", s.Handles())))
}

// subscriptionFields shows the topic string and the queue as they were resolved, as IBM MQ does.
func subscriptionFields(s *pubsub.Subscription) []mqsc.Field {
	fields := slices.Concat(subscriptionIdentity(s), dateAndTime("CRDATE", "CRTIME", s.Created), attributeFields(s.Definition, text("SUB", s.Name())))
	for i, f := range fields {
		switch f.Keyword {
		case object.TopicString.Keyword():
			fields[i].Value = object.TextValue(s.Pattern.Text)
		case object.Destination.Keyword():
			fields[i].Value = object.TextValue(s.Destination().Queue)
		}
	}
	return fields
}

func (s subscriptionCommands) alteredAt(sub *pubsub.Subscription) time.Time {
	if !sub.Durable {
		return sub.Created // It is not stored, and cannot be altered.
	}
	return s.qmgr.Catalog.Dates(sub.Definition).Altered
}

// deliveryFields leaves blank the figures that only another queue manager knows.
func deliveryFields(d pubsub.Delivery) []mqsc.Field {
	fields := []mqsc.Field{text("CURDEPTH", ""), text("IPPROCS", "")}
	if d.IsHere() {
		fields = []mqsc.Field{number("CURDEPTH", d.Status.Depth), number("IPPROCS", d.Status.Inputs)}
	}
	if d.TransmissionQueue != "" {
		fields = append(fields, text("XMITQ", d.TransmissionQueue), number("XQMSGSA", d.InTransit))
	}
	if d.HeldBack > 0 {
		fields = append(fields, number("HELDBACK", d.HeldBack))
	}
	if d.Problem != nil {
		fields = append(fields, text("LASTERR", d.Problem.Error()))
	}
	return extensions(fields...)
}

func (s subscriptionCommands) display(ctx context.Context, cmd call) (mqsc.Result, error) {
	// Without SUBTYPE, or with USER, proxies are left out.
	wanted, v := cmd.Option("SUBTYPE"), subscriptionView
	ofType := func(kind string) bool {
		return wanted == kind || wanted == "ALL" || kind != "PROXY" && (wanted == "" || wanted == "USER")
	}
	if cmd.Type == "SBSTATUS" {
		v = subscriptionStatusView
	}
	var rows [][]mqsc.Field
	deliveryOf := s.topics.Engine.Survey(ctx)
	for _, sub := range s.topics.Engine.Index.All() {
		switch {
		case !mqsc.Match(cmd.Name, sub.Name()) || !ofType(subscriptionType(sub)):
		case cmd.Type == "SUB":
			rows = append(rows, append(subscriptionFields(sub), altered(s.alteredAt(sub))...))
		default:
			status := append(subscriptionStatus(sub), text("SUB", sub.Name()), text("TOPICSTR", sub.Pattern.Text))
			rows = append(rows, append(status, deliveryFields(deliveryOf(sub))...))
		}
	}
	for _, def := range matching(s.qmgr.Catalog, object.Subs, cmd.Name) {
		if def.IsTemplate() && cmd.Type == "SUB" && ofType("ADMIN") {
			rows = append(rows, objectFields(s.qmgr.Catalog, def, text("SUB", def.Name()), word("SUBTYPE", "ADMIN"), yesNo("DURABLE", true)))
		}
	}
	for _, p := range s.topics.Proxies.All() {
		if ofType("PROXY") && mqsc.Match(cmd.Name, p.Name()) {
			rows = append(rows, []mqsc.Field{text("SUB", p.Name()), word("SUBTYPE", "PROXY"), yesNo("DURABLE", true),
				text("TOPICSTR", p.Pattern.Text), text("DEST", object.InterQMgrQueue), text("DESTQMGR", p.QMgr)})
		}
	}
	return v.display(cmd, rows)
}
