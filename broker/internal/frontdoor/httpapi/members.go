package httpapi

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/drain"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
)

// memberHandlers act on one member of a cluster. Except for showTies and forceRemove, they run on that member: the
// request has been relayed there.
type memberHandlers struct {
	clusters *cluster.Manager
	admin    *admin.Service
	judge    drain.Checker
	relay    *remote.Relay
}

func (h memberHandlers) suspend(x *web.Exchange) error {
	return runAction(x, h.admin, "SUSPEND", "QMGR", "", map[string]string{"CLUSTER": x.Path("cluster"), "MODE": modeOf(x)})
}

func (h memberHandlers) resume(x *web.Exchange) error {
	return runAction(x, h.admin, "RESUME", "QMGR", "", map[string]string{"CLUSTER": x.Path("cluster")})
}

func (h memberHandlers) startDrain(x *web.Exchange) error {
	if err := h.clusters.Drain(x.Context(), x.Path("cluster")); err != nil {
		return err
	}
	return h.showDrain(x)
}

func (h memberHandlers) showDrain(x *web.Exchange) error {
	status, err := h.judge.Status(x.Context(), x.Path("cluster"))
	if err != nil {
		return err
	}
	return x.ReplyOK(status)
}

func (h memberHandlers) showTies(x *web.Exchange) error {
	ties, err := h.judge.Ties(x.Context(), x.Path("cluster"), x.Path("member"))
	if err != nil {
		return err
	}
	return x.ReplyOK(ties)
}

func (h memberHandlers) leave(x *web.Exchange) error {
	ignore := x.Query.Flag("ignore_unreachable")
	if x.Query.Err != nil {
		return x.Query.Err
	}
	return x.ReplyDone(h.judge.Leave(x.Context(), x.Path("cluster"), ignore))
}

// forceRemove must run on a full repository other than the one to be removed, so it is relayed to one if need be.
func (h memberHandlers) forceRemove(x *web.Exchange) error {
	name, member := x.Path("cluster"), x.Path("member")
	remover, elsewhere, err := h.relay.RemoverOf(x.Context(), name, member)
	if err != nil {
		return err
	}
	if elsewhere && !x.WasRelayed() {
		return relayTo(x, h.relay, remover)
	}
	keyword := "QMNAME"
	if slices.ContainsFunc(h.clusters.Members(), func(m cluster.Member) bool {
		return m.Cluster == name && m.DefType != cluster.ManualSender && m.QMID == member
	}) {
		keyword = "QMID"
	}
	return runAction(x, h.admin, "RESET", "CLUSTER", name, map[string]string{"ACTION": "FORCEREMOVE", keyword: member})
}
