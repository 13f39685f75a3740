package metrics

import "github.com/prometheus/client_golang/prometheus"

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("ferry_"+name, help, labels, nil)
}

// The queue manager, its queues, channels and topics.
var (
	infoMetric      = describe("info", "Always 1.", "qmgr", "version")
	depthMetric     = describe("queue_depth", "Messages on a local queue, uncommitted ones included.", "queue")
	maxDepthMetric  = describe("queue_max_depth", "A local queue's MAXDEPTH.", "queue")
	oldestMetric    = describe("queue_oldest_age_seconds", "Time that a queue's oldest message has been on it.", "queue")
	consumersMetric = describe("queue_consumers", "Handles that have a queue open for gets.", "queue")
	waitingMetric   = describe("channel_backlog", "Messages that wait for a sending channel.", "channel")
	doubtMetric     = describe("channel_in_doubt", "Messages that a sending channel has in doubt.", "channel")
	putsMetric      = describe("queue_puts_total", "Messages put to a queue.", "queue")
	getsMetric      = describe("queue_gets_total", "Messages removed from a queue.", "queue")
	channelsMetric  = describe("channels", "Channel instances in each state.", "type", "state")
	transitsMetric  = describe("channel_messages_total", "Messages carried by a channel's current connections.", "channel", "type", "partner")
	publishedMetric = describe("publications_total", "Publications made here, or received from other queue managers.")
	copiesMetric    = describe("publication_copies_total", "Copies of publications for subscribers here.")
	missedMetric    = describe("publication_misses_total", "Copies that were dropped, since a subscriber could not take them.")
	subsMetric      = describe("subscriptions", "Subscriptions, without other queue managers' proxies.")
	retainedMetric  = describe("retained_publications", "Retained publications.")
	gapsMetric      = describe("multicast_lost_total", "Multicast datagrams that could not be repaired.", "cluster", "comminfo")
	openUnitsMetric = describe("http_open_units", "Units of work and held gets that HTTP clients have open.")
)

// The disk, security, transactions and clusters.
var (
	syncMetric        = describe("journal_sync_seconds", "Time that the disk takes to sync a group of commits.")
	writtenMetric     = describe("journal_written_bytes_total", "Bytes written to the log.")
	diskMetric        = describe("journal_disk_bytes", "Size of the journal's files.")
	roomMetric        = describe("journal_room_bytes", "Bytes left before puts are refused.")
	hungMetric        = describe("journal_hung", "1 if the disk has stopped completing writes.")
	expiryMetric      = describe("certificate_expiry_timestamp_seconds", "When the node's certificate expires.")
	refusalsMetric    = describe("refusals_total", "Failed logins, blocked connections and operations that were not authorized.")
	connectionsMetric = describe("amqp_connections", "AMQP clients that are connected.")
	preparedMetric    = describe("prepared_branches", "Branches that wait for their transaction manager.")
	decisionsMetric   = describe("unconfirmed_decisions", "Commits that some database has not confirmed yet.")
	membersMetric     = describe("gossip_members", "The members that this one knows, by how gossip sees them.", "cluster", "liveness")
	suspendedMetric   = describe("cluster_suspended", "1 if this member is suspended.", "cluster")
	unpublishedMetric = describe("cluster_unpublished_records", "This member's records that the full repositories do not have yet.", "cluster")
	cacheMetric       = describe("cache_entries", "Names in the cache.", "cluster")
	overdueMetric     = describe("cache_overdue_entries", "Names in the cache that no full repository has confirmed in time.", "cluster")
	leaderMetric      = describe("raft_leader", "1 if this full repository leads.", "cluster")
	quorumMetric      = describe("raft_quorum", "1 if the full repositories have a quorum.", "cluster")
	termMetric        = describe("raft_term", "Raft's term, which grows with each election.", "cluster")
	indexMetric       = describe("raft_last_index", "The end of this full repository's log.", "cluster")
)

// Replication.
var (
	roleMetric   = describe("replication_role", "1 for the role that each instance has, as this one sees it.", "replica", "role")
	lagMetric    = describe("replication_lag", "Groups of commits that an instance lacks.", "replica")
	activeMetric = describe("replication_active", "1 if this instance is the active one.")
)
