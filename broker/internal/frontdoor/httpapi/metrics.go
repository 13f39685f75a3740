package httpapi

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ferrymq/ferry/internal/mq/object"
)

func describeMetric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("ferry_"+name, help, labels, nil)
}

var (
	infoMetric      = describeMetric("info", "Always 1.", "qmgr", "version")
	depthMetric     = describeMetric("queue_depth", "Messages on a local queue, uncommitted ones included.", "queue")
	maxDepthMetric  = describeMetric("queue_max_depth", "A local queue's MAXDEPTH.", "queue")
	oldestMetric    = describeMetric("queue_oldest_age_seconds", "Time that a queue's oldest message has been on it.", "queue")
	consumersMetric = describeMetric("queue_consumers", "Handles that have a queue open for gets.", "queue")
	waitingMetric   = describeMetric("channel_backlog", "Messages that wait for a sending channel.", "channel")
	doubtMetric     = describeMetric("channel_in_doubt", "Messages that a sending channel has in doubt.", "channel")
	putsMetric      = describeMetric("queue_puts_total", "Messages put to a queue.", "queue")
	getsMetric      = describeMetric("queue_gets_total", "Messages removed from a queue.", "queue")
	channelsMetric  = describeMetric("channels", "Channel instances in each state.", "type", "state")
	transitsMetric  = describeMetric("channel_messages_total", "Messages carried by a channel's current connections.", "channel", "type", "partner")
	publishedMetric = describeMetric("publications_total", "Publications made here, or received from other queue managers.")
	copiesMetric    = describeMetric("publication_copies_total", "Copies of publications for subscribers here.")
	missedMetric    = describeMetric("publication_misses_total", "Copies that were dropped, since a subscriber could not take them.")
	subsMetric      = describeMetric("subscriptions", "Subscriptions, without other queue managers' proxies.")
	retainedMetric  = describeMetric("retained_publications", "Retained publications.")
	gapsMetric      = describeMetric("multicast_lost_total", "Multicast datagrams that could not be repaired.", "cluster", "comminfo")
	openUnitsMetric = describeMetric("http_open_units", "Units of work and held gets that HTTP clients have open.")
)

// newMetrics gives each server a registry of its own, since one process may embed several queue managers.
func newMetrics(s *Server) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (s *Server) serveMetrics(x *exchange) error {
	s.metrics.ServeHTTP(x.w, x.r)
	return nil
}

// collector reads the queue manager at each scrape, so that metrics cost a put nothing.
type collector struct{ *Server }

// Describe sends nothing, which the registry takes to mean that the metrics vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge, counter := samples(out).gauge, samples(out).counter
	if c.config.Replica != nil {
		collectReplication(out, c.config.Replica.Status())
	}
	if c.isStandby() {
		gauge(infoMetric, 1, c.config.Replica.QMgr.Name, c.config.Version)
		if storage := c.config.Replica.Storage(); storage != nil {
			collectJournal(out, storage.Journal().Stats())
		}
		return
	}
	c.collectNode(out)
	m := c.config.QMgr
	gauge(infoMetric, 1, m.Name(), c.config.Version)
	gauge(openUnitsMetric, float64(c.sessions.count()))
	totals := c.engine().Totals()
	counter(publishedMetric, totals.Published)
	counter(copiesMetric, totals.Delivered)
	counter(missedMetric, totals.Missed)
	gauge(subsMetric, float64(totals.Subscriptions))
	gauge(retainedMetric, float64(totals.Retained))
	for _, group := range c.config.Topics.Groups() {
		counter(gapsMetric, group.Lost, group.Cluster, group.CommInfo)
	}
	for _, def := range m.Definitions(object.Queues) {
		if q, isLocal := m.QueueStatus(def.Name()); isLocal {
			gauge(depthMetric, float64(q.Depth), def.Name())
			gauge(maxDepthMetric, float64(object.MaxDepth.Of(def)), def.Name())
			gauge(oldestMetric, q.OldestAge.Seconds(), def.Name())
			gauge(consumersMetric, float64(q.Inputs), def.Name())
			counter(putsMetric, q.Puts, def.Name())
			counter(getsMetric, q.Gets, def.Name())
		}
	}

	// Instances can share their labels, and a series may appear only once.
	instances, carried := map[[2]string]int{}, map[[3]string]uint64{}
	for _, status := range c.config.Channels.Statuses() {
		instances[[2]string{string(status.Type), string(status.State)}]++
		carried[[3]string{status.Name, string(status.Type), status.Partner}] += status.Messages
		if !status.Receives() {
			gauge(waitingMetric, float64(status.XmitQDepth), status.Name)
			gauge(doubtMetric, float64(status.InDoubt), status.Name)
		}
	}
	for labels, count := range instances {
		gauge(channelsMetric, float64(count), labels[:]...)
	}
	for labels, count := range carried {
		counter(transitsMetric, count, labels[:]...)
	}
}
