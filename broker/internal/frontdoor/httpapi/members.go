package httpapi

import (
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/drain"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// memberHandlers act on one member of a cluster. Except for showTies and forceRemove, they run on that member: the
// request has been relayed there.
type memberHandlers struct{ *Config }

func (h memberHandlers) checker() drain.Checker {
	return drain.Checker{Relay: h.Relay, Through: h.Through, Balancer: h.Balancer, Connections: h.Connections.Count, Unsubscribe: h.Topics.Unsubscribe}
}

func (h memberHandlers) suspend(x *web.Exchange) error {
	return h.runAction(x, "SUSPEND QMGR", "", map[string]string{"CLUSTER": x.Path("cluster"), "MODE": modeOf(x)})
}

func (h memberHandlers) resume(x *web.Exchange) error {
	return h.runAction(x, "RESUME QMGR", "", map[string]string{"CLUSTER": x.Path("cluster")})
}

func (h memberHandlers) startDrain(x *web.Exchange) error {
	if err := h.Clusters.Drain(x.Context(), x.Path("cluster")); err != nil {
		return err
	}
	return h.showDrain(x)
}

func (h memberHandlers) showDrain(x *web.Exchange) error {
	status, err := h.checker().Status(x.Context(), x.Path("cluster"))
	return x.ReplyResult(http.StatusOK, status, err)
}

func (h memberHandlers) showTies(x *web.Exchange) error {
	ties, err := h.checker().Ties(x.Context(), x.Path("cluster"), x.Path("member"))
	return x.ReplyResult(http.StatusOK, ties, err)
}

func (h memberHandlers) leave(x *web.Exchange) error {
	ignore := x.Query.Flag("ignore_unreachable")
	if x.Query.Err != nil {
		return x.Query.Err
	}
	return x.ReplyDone(h.checker().Leave(x.Context(), x.Path("cluster"), ignore))
}

// forceRemove must run on a full repository other than the one to be removed, so it is relayed to one if need be.
func (h memberHandlers) forceRemove(x *web.Exchange) error {
	name, member := x.Path("cluster"), x.Path("member")
	remover, elsewhere, err := h.Relay.RemoverOf(x.Context(), name, member)
	if err != nil {
		return err
	}
	if elsewhere && !x.WasRelayed {
		return h.relayTo(x, remover, nil)
	}
	keyword := "QMNAME"
	if object.ValidateName(object.QMgr, member) != nil { // The date in a QMID has hyphens, which no name has.
		keyword = "QMID"
	}
	options := map[string]string{"ACTION": "FORCEREMOVE", keyword: member}
	if x.Query.Flag("keep_queues") {
		options["QUEUES"] = "NO"
	}
	return h.runAction(x, "RESET CLUSTER", name, options)
}
