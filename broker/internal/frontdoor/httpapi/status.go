package httpapi

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// deepestListed is how many queues the status names.
const deepestListed = 20

// statusHandler serves the summary that ferry status and the console show.
type statusHandler struct {
	qm               *qmgr.Manager
	channels         channelHandlers
	clusters         clusterHandlers
	diagnosis        diagnosisHandlers
	replica          *replication.Node // Nil unless it is replicated.
	version, amqpURL string
	drift            func() []string
}

func (h statusHandler) show(x *web.Exchange) error {
	status := client.Status{
		Name: h.qm.Name(), QMID: h.qm.QMID(), Version: h.version, Started: h.qm.Started().UTC(), AMQP: h.amqpURL,
		Deepest: []client.QueueDepth{}, Channels: h.channels.statuses(), Clusters: h.clusters.describeAll(),
		Drift: orEmpty(h.drift()), Warnings: h.diagnosis.explainer().Warnings(),
	}
	if h.replica != nil {
		status.Replication = new(h.replica.Status())
	}
	for _, def := range h.qm.Catalog.Definitions(object.Queues) {
		q, isLocal := h.qm.QueueStatus(def.Name())
		if !isLocal {
			continue
		}
		status.LocalQueues++
		status.Messages += q.Depth
		if q.Depth == 0 {
			continue
		}
		status.Deepest = append(status.Deepest, client.QueueDepth{
			Name: def.Name(), Depth: q.Depth, MaxDepth: object.MaxDepth.Of(def), OldestAgeSeconds: int64(q.OldestAge.Seconds()),
		})
	}
	slices.SortStableFunc(status.Deepest, func(a, b client.QueueDepth) int { return cmp.Compare(b.Depth, a.Depth) })
	status.Deepest = status.Deepest[:min(len(status.Deepest), deepestListed)]
	return x.ReplyOK(status)
}
