package httpapi

import (
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/repository"
)

// applicationHandlers say which applications a cluster may move, and show how they are spread.
type applicationHandlers struct{ *Config }

func (h applicationHandlers) list(x *web.Exchange) error {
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
	return x.ReplyOK(all)
}

func (h applicationHandlers) showBalancing(x *web.Exchange, status repository.Status) error {
	return x.ReplyOK(client.Balancing{Applications: orEmpty(h.Balancer.Patterns(status.Cluster))})
}

func (h applicationHandlers) setBalancing(x *web.Exchange) error {
	var given client.Balancing
	if err := x.Decode(&given); err != nil {
		return err
	}
	return x.ReplyDone(h.Balancer.SetPatterns(x.Context(), x.Path("cluster"), given.Applications))
}
