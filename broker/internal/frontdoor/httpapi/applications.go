package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/etag"
)

// applicationHandlers say which applications a cluster may move, and show how they are spread.
type applicationHandlers struct{ *Config }

func applicationRoutes(c *Config) []web.Route {
	const balancing = "/v1/clusters/{cluster}/balancing"
	h := applicationHandlers{c}
	return []web.Route{
		listRoute("/v1/applications", "applications", "", mayDisplayQMgr, listing.NewSchema[client.Application](), h.list),
		web.Get(balancing, "", web.Relayed, mayDisplayQMgr, h.showBalancing),
		changeRoute(http.MethodPut, balancing, "", web.Admins, h.setBalancing),
	}
}

func (h applicationHandlers) list(x *web.Exchange) (rowSource, error) {
	all := client.Applications{Applications: []client.Application{}, Connections: []client.ApplicationConnection{}}
	for _, a := range h.Balancer.Applications(x.Context()) {
		described := client.Application{Name: a.Name, Cluster: a.Cluster, Count: a.Count, Consumers: a.Consumers, Movable: a.Movable, Balanced: a.Balanced}
		for _, share := range a.Members {
			described.Members = append(described.Members, client.ApplicationMember(share))
		}
		all.Applications = append(all.Applications, described)
	}
	for _, c := range h.Balancer.Connections(x.Context()) {
		all.Connections = append(all.Connections, client.ApplicationConnection(c))
	}
	source := rowsOf(all.Applications, func(a *client.Application) []string { return []string{a.Name, a.Cluster} })
	source.more = map[string]any{"connections": all.Connections}
	return source, nil
}

func (h applicationHandlers) showBalancing(x *web.Exchange) error {
	status, err := clusterHandlers(h).named(x)
	if err != nil {
		return err
	}
	patterns := h.Balancer.Patterns(status.Cluster)
	tag := shared.SettingTag(patterns)
	return replyTagged(x, false, tag, client.Balancing{Applications: orEmpty(patterns), ETag: tag})
}

func (h applicationHandlers) setBalancing(ctx context.Context, x *web.Exchange) error {
	var given client.Balancing
	if err := cmp.Or(x.Decode(&given), balance.CheckPatterns(given.Applications)); err != nil {
		return err
	}
	patterns := slices.Compact(slices.Sorted(slices.Values(given.Applications)))
	edit := shared.Edit{Action: shared.Update, Kind: shared.Setting, Name: balance.SettingName, Values: patterns, Condition: etag.From(ctx)}
	_, err := h.Shared.Submit(ctx, x.Path("cluster"), shared.Request{Edits: []shared.Edit{edit}})
	if err == nil {
		x.Writer.Header().Set("ETag", shared.SettingTag(patterns))
	}
	return x.ReplyDone(err)
}
