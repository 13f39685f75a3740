// Package metrics serves Prometheus metrics. It reads the queue manager at each scrape, so they cost a put nothing.
// metrics.go chooses the parts to read, and samples.go turns each part's status into named values.
package metrics

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/txn"
)

// Sources are the parts of an active queue manager that have metrics.
type Sources struct {
	QMgr        *qmgr.Manager
	Channels    *channel.Manager
	Clusters    *cluster.Manager
	Topics      *federation.Federation
	Sessions    *session.Manager
	Connections *session.Connections
	Resource    *xa.ResourceManager
	Coordinator *xa.Coordinator
	Auth        *auth.Authority
	Replica     *replication.Node // Nil unless it is replicated.
	Version     string
}

func Handler(sources Sources) http.Handler { return newHandler(sources.collect) }

func (s Sources) collect(out samples) {
	out.info(s.QMgr.Name(), s.Version)
	out.journal(s.QMgr.JournalStats())
	out.queues(s.QMgr)
	out.channels(s.Channels.Statuses())
	out.topics(s.Topics)
	for _, status := range s.Clusters.Statuses() {
		out.cluster(status, s.Clusters.Members())
	}
	if s.Replica != nil {
		out.replication(s.Replica.Status())
	}
	out.gauge("http_open_units", float64(s.Sessions.OpenWork()), "Units of work and held gets that HTTP clients have open.")
	out.gauge("amqp_connections", float64(s.Connections.Count()), "AMQP clients that are connected.")
	inDoubt := slices.DeleteFunc(s.Resource.Branches(), func(b txn.BranchStatus) bool { return !xa.IsInDoubt(b.State) })
	out.gauge("prepared_branches", float64(len(inDoubt)), "Branches that wait for their transaction manager.")
	out.gauge("unconfirmed_decisions", float64(len(s.Coordinator.Decisions())), "Commits that some database has not confirmed yet.")
	out.counter("refusals_total", s.Auth.Refusals(), "Failed logins, blocked connections and operations that were not authorized.")
	if store := s.Auth.Certs(); store != nil {
		out.gauge("certificate_expiry_timestamp_seconds", float64(store.Identity().Expires.Unix()), "When the node's certificate expires.")
	}
}

// StandbyHandler serves the metrics of an instance that is not the active one.
func StandbyHandler(replica *replication.Node, version string) http.Handler {
	return newHandler(func(out samples) {
		out.info(replica.QMgr.Name, version)
		out.replication(replica.Status())
		if storage := replica.Storage(); storage != nil {
			out.journal(storage.Journal().Stats())
		}
	})
}

// newHandler gives each handler a registry of its own, since one process may embed several queue managers.
func newHandler(collect collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collect, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector func(out samples)

// Describe sends nothing, which the registry takes to mean that the metrics vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (collect collector) Collect(out chan<- prometheus.Metric) {
	collect(samples{to: out, described: map[string]*prometheus.Desc{}})
}
