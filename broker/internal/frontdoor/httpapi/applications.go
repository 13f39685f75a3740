package httpapi

import (
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/repository"
)

// applicationHandlers say which applications a cluster may move, and show how they are spread.
type applicationHandlers struct{ *Config }

func (h applicationHandlers) list(x *web.Exchange) error {
	return x.ReplyOK(client.Applications{Applications: h.Balancer.Applications(x.Context()), Connections: orEmpty(h.Balancer.Connections(x.Context()))})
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
