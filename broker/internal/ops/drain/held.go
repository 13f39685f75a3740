package drain

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/cluster/demand"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

// checkHeld waits for the messages that consumers here have drawn from other members, except from those of another cluster.
func (c Checker) checkHeld(ctx context.Context, r *report) {
	for _, h := range c.Through.Held() {
		hosts, _ := c.Clusters.Demand.Hosts(ctx, h.Queue)
		if len(hosts) > 0 && !slices.ContainsFunc(hosts, func(host demand.Host) bool { return host.Cluster == r.Cluster }) {
			continue
		}
		why := "which are being handed back"
		if h.Stuck != nil {
			why = "which cannot be handed back: " + h.Stuck.Error()
		} else if h.UncommittedGets > 0 {
			why = "which applications have yet to commit or give back"
		}
		r.Remaining += h.Depth
		r.block("messages", place{queue: h.Holding}, "%s holds %s of cluster queue %s, %s", r.Member, mqtext.Count(h.Depth, "message"), h.Queue, why)
	}
}
