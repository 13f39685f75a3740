package httpapi

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// deepestListed is how many queues the status names.
const deepestListed = 20

// showStatus serves the summary that ferry status and the console show.
func (h qmgrHandlers) showStatus(x *web.Exchange) error {
	status := client.Status{
		Name: h.QMgr.Name(), QMID: h.QMgr.QMID(), Version: h.Version, Started: h.QMgr.Started().UTC(), AMQP: h.AMQP,
		Deepest: []client.QueueDepth{}, Channels: channelHandlers(h).statuses(), Clusters: clusterHandlers(h).describeAll(),
		Drift: orEmpty(h.Drift()), Warnings: h.diagnoser().Warnings(),
	}
	if h.Replica != nil {
		status.Replication = new(h.Replica.Status())
	}
	for _, def := range h.QMgr.Catalog.Definitions(object.Queues) {
		q, isLocal := h.QMgr.QueueStatus(def.Name())
		if !isLocal {
			continue
		}
		status.LocalQueues++
		status.Messages += q.Depth
		if q.Depth > 0 {
			status.Deepest = append(status.Deepest, client.QueueDepth{
				Name: def.Name(), Depth: q.Depth, MaxDepth: object.MaxDepth.Of(def), OldestAgeSeconds: int64(q.OldestAge.Seconds()),
			})
		}
	}
	slices.SortStableFunc(status.Deepest, func(a, b client.QueueDepth) int { return cmp.Compare(b.Depth, a.Depth) })
	status.Deepest = status.Deepest[:min(len(status.Deepest), deepestListed)]
	return x.ReplyOK(status)
}
