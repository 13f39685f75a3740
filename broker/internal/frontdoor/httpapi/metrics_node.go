package httpapi

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/repository"
)

var (
	syncMetric        = describeMetric("journal_sync_seconds", "Time that the disk takes to sync a group of commits.")
	writtenMetric     = describeMetric("journal_written_bytes_total", "Bytes written to the log.")
	diskMetric        = describeMetric("journal_disk_bytes", "Size of the journal's files.")
	roomMetric        = describeMetric("journal_room_bytes", "Bytes left before puts are refused.")
	hungMetric        = describeMetric("journal_hung", "1 if the disk has stopped completing writes.")
	expiryMetric      = describeMetric("certificate_expiry_timestamp_seconds", "When the node's certificate expires.")
	refusalsMetric    = describeMetric("refusals_total", "Failed logins, blocked connections and operations that were not authorized.")
	connectionsMetric = describeMetric("amqp_connections", "AMQP clients that are connected.")
	preparedMetric    = describeMetric("prepared_branches", "Branches that wait for their transaction manager.")
	decisionsMetric   = describeMetric("unconfirmed_decisions", "Commits that some database has not confirmed yet.")
	membersMetric     = describeMetric("gossip_members", "The members that this one knows, by how gossip sees them.", "cluster", "liveness")
	suspendedMetric   = describeMetric("cluster_suspended", "1 if this member is suspended.", "cluster")
	unpublishedMetric = describeMetric("cluster_unpublished_records", "This member's records that the full repositories do not have yet.", "cluster")
	cacheMetric       = describeMetric("cache_entries", "Names in the cache.", "cluster")
	overdueMetric     = describeMetric("cache_overdue_entries", "Names in the cache that no full repository has confirmed in time.", "cluster")
	leaderMetric      = describeMetric("raft_leader", "1 if this full repository leads.", "cluster")
	quorumMetric      = describeMetric("raft_quorum", "1 if the full repositories have a quorum.", "cluster")
	termMetric        = describeMetric("raft_term", "Raft's term, which grows with each election.", "cluster")
	indexMetric       = describeMetric("raft_last_index", "The end of this full repository's log.", "cluster")
)

// samples sends a collector's metrics.
type samples chan<- prometheus.Metric

func (out samples) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (out samples) counter(desc *prometheus.Desc, value uint64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func (out samples) flag(desc *prometheus.Desc, on bool, labels ...string) {
	out.gauge(desc, map[bool]float64{true: 1}[on], labels...)
}

func collectJournal(out samples, stats journal.Stats) {
	buckets, count := make(map[float64]uint64), uint64(0)
	for i, syncs := range stats.SyncsByTime {
		count += uint64(syncs)
		if i < len(stats.SyncsByTime)-1 {
			buckets[journal.SyncBound(i).Seconds()] = count
		}
	}
	out <- prometheus.MustNewConstHistogram(syncMetric, count, stats.SyncTime.Seconds(), buckets)
	out.counter(writtenMetric, uint64(stats.WrittenBytes))
	out.gauge(diskMetric, float64(stats.DiskBytes))
	out.gauge(roomMetric, float64(stats.Room))
	out.flag(hungMetric, stats.HungFor > 0)
}

func (c collector) collectNode(out samples) {
	collectJournal(out, c.config.QMgr.JournalStats())
	out.gauge(connectionsMetric, float64(len(c.config.QMgr.Connections())))
	out.counter(refusalsMetric, c.config.Auth.Refusals())
	pending := c.transactions()
	out.gauge(preparedMetric, float64(len(slices.DeleteFunc(pending.Branches, func(b client.BranchStatus) bool { return !xa.IsInDoubt(b.State) }))))
	out.gauge(decisionsMetric, float64(len(pending.Decisions)))
	if store := c.config.Auth.Certs(); store != nil {
		out.gauge(expiryMetric, float64(store.Own().Expires.Unix()))
	}
	for _, status := range c.config.Clusters.Statuses() {
		c.collectCluster(out, status)
	}
}

func (c collector) collectCluster(out samples, status repository.Status) {
	name, overdue := status.Cluster, 0
	members := map[string]int{string(repository.Up): 0, string(repository.Down): 0}
	for _, m := range c.members(name) {
		members[m.Liveness]++
	}
	for liveness, count := range members {
		out.gauge(membersMetric, float64(count), name, liveness)
	}
	for _, entry := range status.Cache {
		if entry.Overdue {
			overdue++
		}
	}
	out.gauge(cacheMetric, float64(len(status.Cache)), name)
	out.gauge(overdueMetric, float64(overdue), name)
	out.gauge(unpublishedMetric, float64(status.Unpublished), name)
	out.flag(suspendedMetric, status.Suspended, name)
	if status.Raft != nil {
		out.flag(leaderMetric, status.Raft.State == "leader", name)
		out.flag(quorumMetric, status.Raft.Quorum, name)
		out.gauge(termMetric, float64(status.Raft.Term), name)
		out.gauge(indexMetric, float64(status.Raft.LastIndex), name)
	}
}
