package httpapi

import (
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/totals"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// totalHandlers serve the queues of all the clusters as one list.
type totalHandlers struct{ *totals.Service }

func totalRoutes(c *Config) []web.Route {
	h := totalHandlers{&totals.Service{Relay: c.Relay, Rates: c.History.QueueRates}}
	return []web.Route{
		listRoute("/v1/queue-totals", "queues", "local system", web.Users, listing.NewSchema[client.QueueTotal](formsIn(object.Queues)...), h.list),
		web.Get("/v1/clusters/{cluster}/members/{member}/queues", "known", web.Question, web.Readers, h.showMemberQueues),
	}
}

func (h totalHandlers) list(x *web.Exchange) (rowSource, error) {
	scope, withSystem := totals.Scope{Local: x.Query.Flag("local")}, !x.Query.Has("system") || x.Query.Flag("system")
	if x.Query.Err != nil {
		return rowSource{}, x.Query.Err
	}
	if name := x.Query.Text("name"); !strings.Contains(name, "*") {
		scope.Name = name
	}
	tally, p := h.Tally(x.Context(), scope), x.Principal()
	source := rowSource{
		rows: func(yield func(listing.Row) bool) {
			for row := range tally.Rows() {
				listed := (withSystem || !isIdleSystemQueue(row.QueueTotal)) && p.Has(auth.Reading, auth.Queue, row.Name)
				if listed && !yield(listing.Row{Name: row.Name, Value: &row.QueueTotal, Definition: row.Definition, Since: row.Oldest}) {
					return
				}
			}
		},
		complete: func(row listing.Row) {
			total := row.Value.(*client.QueueTotal)
			total.Instances = tally.Instances(row.Name)
			if row.Definition.Type() != "" {
				total.Attributes = attributesOf(row.Definition)
			}
		},
	}
	if mayDisplayQMgr(x) == nil { // Others learn only of the members that have their queues.
		source.more = map[string]any{"missed": tally.Missed, "incomplete": tally.Unlisted}
	}
	return source, nil
}

func isIdleSystemQueue(q client.QueueTotal) bool {
	return strings.HasPrefix(q.Name, "SYSTEM.") && (q.Status == nil || q.Status.Depth == 0)
}

func (h totalHandlers) showMemberQueues(x *web.Exchange) error {
	answer, err := h.MemberQueues(x.Path("cluster"), x.Path("member"), x.Query.Text("known"))
	if err != nil {
		return err
	}
	return x.ReplyOK(answer)
}
