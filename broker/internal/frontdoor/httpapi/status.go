package httpapi

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
)

const deepestListed = 20

func (s *Server) health(x *exchange) error {
	if s.config.Replica == nil && s.config.QMgr.Err() != nil { // An instance that cannot go on ends.
		// The cause names files, and this answer goes to anyone.
		return reason.Errorf(reason.QMgrNotAvailable, "the queue manager's journal has failed: see its log")
	}
	return x.replyBytes(http.StatusOK, plainText, []byte("ok\n"))
}

func (s *Server) readiness(x *exchange) error {
	if s.running.Err() != nil {
		return errStopping
	}
	if hungFor := s.config.QMgr.JournalStats().HungFor; hungFor > 0 {
		// It has no reason code, since 2059 tells a client to look for another instance.
		return refuse(http.StatusServiceUnavailable, "the queue manager's disk %s", diskwatch.Describe(hungFor))
	}
	return s.health(x)
}

func (s *Server) status(x *exchange) error {
	m := s.config.QMgr
	status := client.Status{
		Name: m.Name(), QMID: m.QMID(), Version: s.config.Version, Started: m.Started().UTC(), AMQP: s.config.AMQP,
		Deepest: []client.QueueDepth{}, Channels: s.channelStatuses(), Clusters: s.describeClusters(),
		Drift: []string{}, Warnings: s.explainer().Warnings(),
	}
	if s.config.Replica != nil {
		status.Replication = new(s.config.Replica.Status())
	}
	if s.config.Drift != nil {
		status.Drift = orEmpty(s.config.Drift())
	}
	for _, def := range m.Definitions(object.Queues) {
		q, isLocal := m.QueueStatus(def.Name())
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
	return x.reply(http.StatusOK, status)
}
