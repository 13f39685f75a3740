// Package metrics serves Prometheus metrics. It reads the queue manager at each scrape, so they cost a put nothing.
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
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/repository"
)

// Sources are the parts of an active queue manager that have metrics.
type Sources struct {
	QMgr        *qmgr.Manager
	Channels    *channel.Manager
	Clusters    *cluster.Manager
	Shared      *shared.Service
	Topics      *federation.Federation
	Sessions    *session.Manager
	Connections *session.Connections
	Resource    *xa.ResourceManager
	Coordinator *xa.Coordinator
	Auth        *auth.Authority
	Replica     *replication.Node // Nil unless it is replicated.
	Version     string
	Drift       func() []string
	LastReload  func() client.ReloadAttempt
}

func Handler(sources Sources) http.Handler { return newHandler(sources.collect) }

func (s Sources) collect(out samples) {
	out.info(s.QMgr.Name(), s.Version)
	out.journal(s.QMgr.JournalStats())
	out.queues(s.QMgr)
	out.channels(s.Channels.Statuses())
	out.channelStates(s.Channels.Inventory())
	out.topics(s.Topics)
	for _, status := range s.Clusters.Statuses() {
		out.cluster(status, s.Clusters.Members())
		out.shared(status.Cluster, s.Shared)
	}
	if s.Replica != nil {
		out.replication(s.Replica.Status())
	}
	out.gauge("http_open_units", float64(s.Sessions.OpenWork()), "Units of work and held gets that HTTP clients have open.")
	out.gauge("amqp_connections", float64(s.Connections.Count()), "AMQP clients that are connected.")
	out.transactions(s.Resource.Branches(), s.Coordinator.Decisions())
	out.events(s.QMgr.Events)
	out.drift(s.Drift())
	out.reload(s.LastReload())
	out.security(s.Auth)
}

// StandbyHandler serves the metrics of an instance that is not the active one.
func StandbyHandler(replica *replication.Node, authority *auth.Authority, version string, lastReload func() client.ReloadAttempt) http.Handler {
	return newHandler(func(out samples) {
		out.info(replica.QMgr.Name, version)
		out.replication(replica.Status())
		out.security(authority)
		out.reload(lastReload())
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

// samples sends the metrics of one scrape, each with the labels that with has added.
type samples struct {
	to                      chan<- prometheus.Metric
	described               map[string]*prometheus.Desc // By name, since thousands of queues may share one.
	labelNames, labelValues []string
}

func (out samples) with(label, value string) samples {
	out.labelNames = append(slices.Clip(out.labelNames), label)
	out.labelValues = append(slices.Clip(out.labelValues), value)
	return out
}

func (out samples) describe(name, help string) *prometheus.Desc {
	if out.described[name] == nil {
		out.described[name] = prometheus.NewDesc("ferry_"+name, help, out.labelNames, nil)
	}
	return out.described[name]
}

func (out samples) gauge(name string, value float64, help string) {
	out.to <- prometheus.MustNewConstMetric(out.describe(name, help), prometheus.GaugeValue, value, out.labelValues...)
}

func (out samples) counter(name string, value uint64, help string) {
	out.to <- prometheus.MustNewConstMetric(out.describe(name, help), prometheus.CounterValue, float64(value), out.labelValues...)
}

func (out samples) flag(name string, on bool, help string) {
	value := 0.0
	if on {
		value = 1
	}
	out.gauge(name, value, help)
}

func (out samples) info(qmgrName, version string) {
	out.with("qmgr", qmgrName).with("version", version).gauge("info", 1, "Always 1.")
}

func (out samples) security(authority *auth.Authority) {
	out.counter("refusals_total", authority.Refusals(), "Failed logins, blocked connections and operations that were not authorized.")
	for _, warnings := range authority.Warnings() {
		out.with("subject", warnings.Subject).gauge("security_warnings", float64(len(warnings.Texts)), "Problems that ferry status reports in each part of security.")
	}
	if store := authority.Certs(); store != nil {
		out.gauge("certificate_expiry_timestamp_seconds", float64(store.Identity().Expires.Unix()), "When the node's certificate, or an authority above it, expires.")
	}
}

func (out samples) journal(stats journal.Stats) {
	buckets, count := make(map[float64]uint64), uint64(0)
	for i, syncs := range stats.SyncsByTime {
		count += uint64(syncs)
		if i < len(stats.SyncsByTime)-1 {
			buckets[journal.SyncBound(i).Seconds()] = count
		}
	}
	sync := out.describe("journal_sync_seconds", "Time that the disk takes to sync a group of commits.")
	out.to <- prometheus.MustNewConstHistogram(sync, count, stats.SyncTime.Seconds(), buckets)
	out.counter("journal_written_bytes_total", uint64(stats.WrittenBytes), "Bytes written to the log.")
	out.gauge("journal_disk_bytes", float64(stats.DiskBytes), "Size of the journal's files.")
	out.gauge("journal_room_bytes", float64(stats.Room), "Bytes left before puts are refused.")
	out.flag("journal_hung", stats.HungFor > 0, "1 if the disk has stopped completing writes.")
}

func (out samples) replication(status replstatus.Replication) {
	out.flag("replication_active", status.Active == status.Instance, "1 if this instance is the active one.")
	for _, instance := range status.Instances {
		out := out.with("replica", instance.Name)
		out.with("role", string(instance.Role)).gauge("replication_role", 1, "1 for the role that each instance has, as this one sees it.")
		out.gauge("replication_lag", float64(instance.Lag), "Groups of commits that an instance lacks.")
	}
}

func (out samples) queues(qm *qmgr.Manager) {
	out.with("queue", qm.BaseName(qm.DeadLetterQueue())).gauge("dead_letter_queue_info", 1, "Always 1. It names the DEADQ, or its target if that is an alias.")
	for _, def := range qm.Catalog.Definitions(object.Queues) {
		if q, isLocal := qm.QueueStatus(def.Name()); isLocal {
			out := out.with("queue", def.Name())
			out.gauge("queue_depth", float64(q.Depth), "Messages on a local queue, uncommitted ones included.")
			out.gauge("queue_max_depth", float64(object.MaxDepth.Of(def)), "A local queue's MAXDEPTH.")
			out.gauge("queue_oldest_age_seconds", q.OldestAge.Seconds(), "Time that a queue's oldest message has been on it.")
			out.gauge("queue_consumers", float64(q.Inputs), "Handles that have a queue open for gets.")
			out.counter("queue_puts_total", q.Puts, "Messages put to a queue.")
			out.counter("queue_gets_total", q.Gets, "Messages removed from a queue.")
		}
	}
}

func (out samples) channels(statuses []channel.Status) {
	// Channel instances can share their labels, and a series may appear only once.
	instances, carried := map[[2]string]int{}, map[[3]string]uint64{}
	for _, status := range statuses {
		instances[[2]string{string(status.Type), string(status.State)}]++
		carried[[3]string{status.Name, string(status.Type), status.Partner}] += status.Messages
	}
	for labels, count := range waitingByTarget(statuses) {
		out := out.with("channel", labels[0]).with("target", labels[1])
		out.gauge("channel_waiting_messages", float64(count), "Messages that wait at this end of a channel, since their target takes none.")
	}
	for labels, count := range instances {
		out.with("type", labels[0]).with("state", labels[1]).gauge("channels", float64(count), "Channel instances in each state.")
	}
	for labels, count := range carried {
		out := out.with("channel", labels[0]).with("type", labels[1]).with("partner", labels[2])
		out.counter("channel_messages_total", count, "Messages carried by a channel's current connections.")
	}
}

// channelStates has series for every channel, so that one which has never run can be seen, with the messages that wait for it.
func (out samples) channelStates(statuses []channel.Status) {
	inState := map[[3]string]bool{}
	for _, status := range statuses {
		inState[[3]string{status.Name, string(status.Type), string(status.State)}] = true
		if status.XmitQ != "" {
			out := out.with("channel", status.Name)
			out.gauge("channel_backlog", float64(status.XmitQDepth), "Messages that wait for a sending channel.")
			out.gauge("channel_in_doubt", float64(status.InDoubt), "Messages that a sending channel has in doubt.")
		}
	}
	for labels := range inState {
		out := out.with("channel", labels[0]).with("type", labels[1]).with("state", labels[2])
		out.gauge("channel_state", 1, "1 for the state that a channel is in. A receiving channel's instances may be in several.")
	}
}

// waitingByTarget counts each waiting queue once, although all the instances of a receiving channel list it.
func waitingByTarget(statuses []channel.Status) map[[2]string]int {
	depths, counted := map[[2]string]int{}, map[string]bool{}
	for _, status := range statuses {
		for _, w := range status.Waits {
			if w.Queue == "" || !counted[w.Queue] {
				depths[[2]string{status.Name, w.Target}] += w.Depth
			}
			counted[w.Queue] = true
		}
	}
	return depths
}

func (out samples) topics(topics *federation.Federation) {
	totals := topics.Engine.Totals()
	out.counter("publications_total", totals.Published, "Publications made here, or received from other queue managers.")
	out.counter("publication_copies_total", totals.Delivered, "Copies of publications for subscribers here.")
	out.counter("publication_misses_total", totals.Missed, "Copies that were dropped, since a subscriber could not take them.")
	out.gauge("subscriptions", float64(totals.Subscriptions), "Subscriptions, without other queue managers' proxies.")
	out.gauge("retained_publications", float64(totals.Retained), "Retained publications.")
	for _, group := range topics.Multicast.Groups() {
		out := out.with("cluster", group.Cluster).with("comminfo", group.CommInfo)
		out.counter("multicast_lost_total", group.Lost, "Multicast datagrams that could not be repaired.")
	}
}

// cluster takes the rows of every cluster's members, in which a member has one for each of its cluster receivers.
func (out samples) cluster(status repository.Status, rows []cluster.Member) {
	out = out.with("cluster", status.Cluster)
	members := map[string]int{string(repository.Up): 0, string(repository.Down): 0}
	counted := map[string]bool{}
	for _, m := range rows {
		if m.Cluster == status.Cluster && m.DefType != cluster.ManualSender && !counted[m.QMID] {
			counted[m.QMID] = true
			members[string(m.Liveness)]++
		}
	}
	for liveness, count := range members {
		out.with("liveness", liveness).gauge("gossip_members", float64(count), "The members that this one knows, by how gossip sees them.")
	}
	overdue := 0
	for _, entry := range status.Cache {
		if entry.Overdue {
			overdue++
		}
	}
	out.gauge("cache_entries", float64(len(status.Cache)), "Names in the cache.")
	out.gauge("cache_overdue_entries", float64(overdue), "Names in the cache that no full repository has confirmed in time.")
	out.gauge("cluster_unpublished_records", float64(status.Unpublished), "This member's records that the full repositories do not have yet.")
	for protocol, count := range status.Connections {
		out.with("protocol", protocol).counter("cluster_connections_total", count, "Connections that this member has made and accepted, other than channels.")
	}
	out.flag("cluster_suspended", status.Suspended, "1 if this member is suspended.")
	if status.Raft != nil {
		out.flag("raft_leader", status.Raft.State == "leader", "1 if this full repository leads.")
		out.flag("raft_quorum", status.Raft.Quorum, "1 if the full repositories have a quorum.")
		out.gauge("raft_term", float64(status.Raft.Term), "Raft's term, which grows with each election.")
		out.gauge("raft_last_index", float64(status.Raft.LastIndex), "The end of this full repository's log.")
	}
}
