package diagnose

import (
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// checkTopics reports broken links in the hierarchy, multicast problems, and durable subscriptions whose queue is full.
func (x *examination) checkTopics() {
	for _, r := range x.Topics.Hierarchy.Relations() {
		if r.State != federation.Active {
			x.report("topics", r.QMgr, "the link in the hierarchy to %s is %s: %s", r.QMgr, r.State, r.Why)
		}
	}
	for _, g := range x.Topics.Multicast.Groups() {
		switch {
		case g.Why != "":
			x.report("topics", g.CommInfo, "COMMINFO(%s) cannot multicast, so its publications go by channel: %s", g.CommInfo, g.Why)
		case g.Rejected > 0:
			x.report("topics", g.CommInfo, "datagrams on %s are rejected: give every member of cluster %s the same key", g.Address, g.Cluster)
		case g.Lost > 0:
			x.report("topics", g.CommInfo, "%s on %s could not be repaired: raise MSGHIST in the senders' COMMINFO(%s), or fix the network",
				mqtext.Count(int(g.Lost), "datagram"), g.Address, g.CommInfo)
		}
	}
	for _, s := range x.Topics.Engine.Index.All() {
		to := s.Destination()
		def, _ := x.QMgr.Catalog.Definition(object.Queues, to.Queue)
		if status, isLocal := x.QMgr.QueueStatus(to.Queue); isLocal && s.Durable && to.QMgr == "" && status.Depth >= object.MaxDepth.Of(def) {
			x.report("topics", s.Name(), "the queue of subscription %s, %s, is full, which stops persistent publications on its topics: get its messages, or delete the subscription",
				object.Quote(s.Name()), to.Queue)
		}
	}
}
