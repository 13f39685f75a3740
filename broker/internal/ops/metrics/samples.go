package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/repository"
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
	value := 0.0
	if on {
		value = 1
	}
	out.gauge(desc, value, labels...)
}

func (out samples) journal(stats journal.Stats) {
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

func (out samples) replication(status replstatus.Replication) {
	out.flag(activeMetric, status.Active == status.Instance)
	for _, instance := range status.Instances {
		out.gauge(roleMetric, 1, instance.Name, string(instance.Role))
		out.gauge(lagMetric, float64(instance.Lag), instance.Name)
	}
}

func (out samples) queues(qm *qmgr.Manager) {
	for _, def := range qm.Catalog.Definitions(object.Queues) {
		if q, isLocal := qm.QueueStatus(def.Name()); isLocal {
			out.gauge(depthMetric, float64(q.Depth), def.Name())
			out.gauge(maxDepthMetric, float64(object.MaxDepth.Of(def)), def.Name())
			out.gauge(oldestMetric, q.OldestAge.Seconds(), def.Name())
			out.gauge(consumersMetric, float64(q.Inputs), def.Name())
			out.counter(putsMetric, q.Puts, def.Name())
			out.counter(getsMetric, q.Gets, def.Name())
		}
	}
}

func (out samples) channels(statuses []channel.Status) {
	// Channel instances can share their labels, and a series may appear only once.
	instances, carried := map[[2]string]int{}, map[[3]string]uint64{}
	for _, status := range statuses {
		instances[[2]string{string(status.Type), string(status.State)}]++
		carried[[3]string{status.Name, string(status.Type), status.Partner}] += status.Messages
		if !status.Receives() {
			out.gauge(waitingMetric, float64(status.XmitQDepth), status.Name)
			out.gauge(doubtMetric, float64(status.InDoubt), status.Name)
		}
	}
	for labels, count := range instances {
		out.gauge(channelsMetric, float64(count), labels[:]...)
	}
	for labels, count := range carried {
		out.counter(transitsMetric, count, labels[:]...)
	}
}

func (out samples) topics(topics *federation.Federation) {
	totals := topics.Engine.Totals()
	out.counter(publishedMetric, totals.Published)
	out.counter(copiesMetric, totals.Delivered)
	out.counter(missedMetric, totals.Missed)
	out.gauge(subsMetric, float64(totals.Subscriptions))
	out.gauge(retainedMetric, float64(totals.Retained))
	for _, group := range topics.Multicast.Groups() {
		out.counter(gapsMetric, group.Lost, group.Cluster, group.CommInfo)
	}
}

// cluster takes the rows of every cluster's members, in which a member has one for each of its cluster receivers.
func (out samples) cluster(status repository.Status, rows []cluster.Member) {
	name, overdue := status.Cluster, 0
	members := map[string]int{string(repository.Up): 0, string(repository.Down): 0}
	counted := map[string]bool{}
	for _, m := range rows {
		if m.Cluster == name && m.DefType != cluster.ManualSender && !counted[m.QMID] {
			counted[m.QMID] = true
			members[string(m.Liveness)]++
		}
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
