package httpapi

import (
	_ "embed"
	"fmt"
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/dlqrules"
)

// handler answers a request, or returns the error to answer with.
type handler func(*exchange) error

type endpoint struct {
	method, path string
	parameters   string // Of the query, separated by blanks. Any other is refused.
	traits       traits
	permit       access
	serve        handler
}

type traits uint8

const (
	hasBody     traits = 1 << iota
	guardedRead        // A GET that needs the CSRF header, as every other method does.
	probe              // It tells a stranger nothing, and load balancers come by any name: no guard or login applies.
	relayed            // Another queue manager may be asked to answer it.
	atMember           // The member in its path answers it.
	question           // It is relayed even with remote_admin = false, since draining and explaining need every member.
	audited            // It changes something other than through an MQSC command, which has its own record.
)

// isInspection tells browsing and administration from puts, gets and their commits.
func (e endpoint) isInspection() bool {
	return e.method == get || e.traits&(relayed|atMember|audited) != 0
}

const (
	get    = http.MethodGet
	post   = http.MethodPost
	put    = http.MethodPut
	remove = http.MethodDelete
)

// endpoints are Ferry's own. A test holds openapi.yaml against them.
func (s *Server) endpoints() []endpoint {
	const getOptions = "wait message_id correlation_id correlation_text group_id hold unit xid lease"
	const rawOptions = "persistence priority correlation_id correlation_text reply_to_queue reply_to_qmgr"
	const subscribing = "topic by_char name durable shared selector new_only expiry"
	const selection = "queue " + deadLetterCriteria
	return []endpoint{
		{get, "/healthz", "", probe, nil, s.health},
		{get, "/readyz", "", probe, nil, s.readiness},
		{get, "/metrics", "", 0, readers, s.serveMetrics},
		{get, "/v1/openapi.yaml", "", 0, users, serveOpenAPI},
		{post, "/v1/login", "", probe | hasBody, nil, s.login},
		{get, "/v1/login", "", relayed, users, s.whoAmI},
		{remove, "/v1/login", "", 0, users, s.logout},
		{get, "/v1/status", "", relayed, readers, s.status},
		{get, "/v1/qmgr", "", relayed, readers, s.showQMgr},
		{put, "/v1/qmgr", "", relayed | hasBody, users, s.setQMgr},
		{post, "/v1/mqsc", "line", relayed | hasBody, users, s.runMQSC},
		{post, "/v1/mqsc/split", "", hasBody, users, splitMQSC},
		{get, "/v1/dump", "brief definitions_only", relayed, readers, s.dump},
		{post, "/v1/reload", "", relayed | audited, admins, s.reload},
		{post, "/v1/backup", "", audited, admins, s.backUp},
		{get, "/v1/replication", "", relayed, readers, s.replicated(s.showReplication)},
		{post, "/v1/replication/init", "force", audited, admins, s.replicated(s.initReplication)},
		{post, "/v1/replication/switchover", "to", relayed | audited, admins, s.replicated(s.switchOver)},
		{get, "/v1/doctor", "local age", question, readers, s.doctor},
		{get, "/v1/trace/{id}", "via covered", question, readers, s.trace},

		{get, "/v1/queues/{queue}/route", "qmgr via from_cluster", question, readers, s.explainRoute},
		{get, "/v1/queues", "name type search system order max", relayed, users, s.listQueues},
		{get, "/v1/queues/{queue}", "", relayed, onQueue(auth.Reading), s.hinting(s.showQueue)},
		{put, "/v1/queues/{queue}", "", relayed | hasBody, users, s.setQueue},
		{remove, "/v1/queues/{queue}", "purge", relayed, users, s.deleteQueue},
		{post, "/v1/queues/{queue}/clear", "", relayed, users, s.clearQueue},
		{post, "/v1/queues/{queue}/trigger", "", relayed | audited, onQueue(auth.Set), s.triggerQueue},

		{get, "/v1/queues/{queue}/messages", "max cursor message_id correlation_id correlation_text group_id", 0, onQueue(auth.Browse), s.hinting(s.browse)},
		{post, "/v1/queues/{queue}/messages", "qmgr bind expiry unit xid", hasBody, producers, s.hinting(s.putJSON)},
		{post, "/v1/queues/{queue}/messages/raw", "qmgr expiry unit xid " + rawOptions, hasBody, producers, s.hinting(s.putRaw)},
		{post, "/v1/queues/{queue}/resolve", "qmgr", 0, producers, s.hinting(s.resolve)},
		{post, "/v1/queues/{queue}/get", "max whole_group " + getOptions, 0, onQueue(auth.Get), s.hinting(s.getJSON)},
		{post, "/v1/queues/{queue}/get/raw", getOptions, 0, onQueue(auth.Get), s.hinting(s.getRaw)},
		{post, "/v1/queues/{queue}/dynamic", "name timeout", 0, users, s.hinting(s.createDynamic)},
		{post, "/v1/queues/{queue}/exclusive", "timeout", 0, onQueue(auth.Get), s.hinting(s.openExclusive)},

		{post, "/v1/publish", "topic retain local expiry unit xid", hasBody, producers, s.putJSON},
		{post, "/v1/publish/raw", "topic retain local expiry unit xid " + rawOptions, hasBody, producers, s.putRaw},
		{post, "/v1/subscribe", "max hold " + subscribing, 0, users, s.stream},
		{get, "/v1/subscriptions", "name", relayed, readers, s.listSubscriptions},
		{post, "/v1/subscriptions", "timeout " + subscribing, 0, users, s.subscribe},
		{get, "/v1/subscriptions/{name}", "", relayed, readers, s.showSubscription},
		{put, "/v1/subscriptions/{name}", "", relayed | hasBody, users, s.setSubscription},
		{remove, "/v1/subscriptions/{name}", "", relayed | audited, users, s.unsubscribe},
		{get, "/v1/topics", "topic by_char", relayed, readers, s.listTopics},
		{get, "/v1/retained", "topic by_char max cursor", 0, onTopic(auth.Subscribe), s.listRetained},
		{remove, "/v1/retained", "topic by_char local", relayed | audited, users, s.deleteRetained},

		{get, "/v1/dead-letters", "max cursor " + selection, relayed, users, s.listDeadLetters},
		{post, "/v1/dead-letters/retry", "all " + selection, relayed | audited, admins, s.moveDeadLetters(dlqrules.Retry)},
		{post, "/v1/dead-letters/forward", "to to_qmgr strip_header all " + selection, relayed | audited, admins, s.moveDeadLetters(dlqrules.Forward)},
		{post, "/v1/dead-letters/discard", "all " + selection, relayed | audited, admins, s.moveDeadLetters(dlqrules.Discard)},
		{post, "/v1/dead-letters/run", "queue once", hasBody | audited, admins, s.runDeadLetterRules},

		{post, "/v1/leases/{id}/release", "", 0, users, s.backout(leaseKind)},
		{post, "/v1/leases/{id}/extend", "", 0, users, s.extend(leaseKind)},
		{post, "/v1/holds/{id}/ack", "count failed seen", 0, users, s.commit(holdKind)},
		{post, "/v1/holds/{id}/release", "failed seen", 0, users, s.backout(holdKind)},
		{post, "/v1/holds/{id}/extend", "", 0, users, s.extend(holdKind)},
		{post, "/v1/units", "timeout databases", 0, users, s.beginUnit},
		{post, "/v1/units/{id}/commit", "", 0, users, s.commit(unitKind)},
		{post, "/v1/units/{id}/backout", "", 0, users, s.backout(unitKind)},
		{post, "/v1/units/{id}/extend", "", 0, users, s.extend(unitKind)},

		{get, "/v1/transactions", "", relayed, readers, s.listTransactions},
		{remove, "/v1/transactions/{unit}", "", relayed | audited, admins, s.forgetDecision},
		{get, "/v1/xa", "", 0, users, s.xaRecover},
		{post, "/v1/xa/{xid}/start", "flag timeout", 0, users, xaStep(s.xaStart)},
		{post, "/v1/xa/{xid}/end", "flag", 0, users, xaStep(s.xaEnd)},
		{post, "/v1/xa/{xid}/prepare", "", 0, users, xaStep(s.xaPrepare)},
		{post, "/v1/xa/{xid}/commit", "one_phase", 0, users, xaStep(s.xaCommit)},
		{post, "/v1/xa/{xid}/rollback", "", 0, users, xaStep(s.xaRollback)},
		{post, "/v1/xa/{xid}/forget", "", relayed | audited, users, xaStep(s.xaForget)},
		{post, "/v1/xa/{xid}/decide", "outcome", relayed | audited, admins, xaStep(s.xaDecide)},

		{get, "/v1/channels", "name", relayed, readers, s.listChannels},
		{get, "/v1/channels/{channel}", "", relayed, readers, s.showChannel},
		{put, "/v1/channels/{channel}", "", relayed | hasBody, users, s.setChannel},
		{remove, "/v1/channels/{channel}", "", relayed, users, s.deleteChannel},
		{post, "/v1/channels/{channel}/start", "", relayed, users, s.startChannel},
		{post, "/v1/channels/{channel}/stop", "mode", relayed, users, s.stopChannel},

		{get, "/v1/clusters", "", relayed, readers, s.listClusters},
		{get, "/v1/clusters/{cluster}", "", relayed, readers, s.inCluster(s.showCluster)},
		{get, "/v1/clusters/{cluster}/queues", "", relayed, readers, s.inCluster(s.listClusterQueues)},
		{get, "/v1/clusters/{cluster}/cache", "", relayed, readers, s.inCluster(listCache)},
		{get, "/v1/clusters/{cluster}/members", "", relayed, readers, s.inCluster(s.listMembers)},
		{post, "/v1/clusters/{cluster}/members/{member}/suspend", "mode", atMember, admins, s.suspend},
		{post, "/v1/clusters/{cluster}/members/{member}/resume", "", atMember, admins, s.resume},
		{post, "/v1/clusters/{cluster}/members/{member}/drain", "", atMember | audited, admins, s.startDrain},
		{get, "/v1/clusters/{cluster}/members/{member}/drain", "", atMember, readers, s.showDrain},
		{get, "/v1/clusters/{cluster}/members/{member}/ties", "", question, readers, s.showTies},
		{post, "/v1/clusters/{cluster}/members/{member}/leave", "ignore_unreachable", atMember | audited, admins, s.leave},
		{post, "/v1/clusters/{cluster}/members/{member}/force-remove", "", relayed, admins, s.forceRemove},
	}
}

func (s *Server) ibmEndpoints() []endpoint {
	const ids = "messageId correlationId"
	all := []endpoint{
		{get, "/ibmmq/rest/v1/admin/qmgr/{qmgr}/queue", "name type status", relayed, readers, s.ibmHandler(1, s.ibmQueues)},
		{get, "/ibmmq/rest/v1/admin/qmgr/{qmgr}/queue/{queue}", "type status", relayed, readers, s.ibmHandler(1, s.ibmQueues)},
	}
	for v := ibmVersion(1); v <= 3; v++ {
		base := fmt.Sprintf("/ibmmq/rest/v%d", v)
		queue := base + "/messaging/qmgr/{qmgr}/queue/{queue}"
		all = append(all, []endpoint{
			{post, queue + "/message", "", hasBody, users, s.hinting(s.ibmHandler(v, s.ibmPut))},
			{remove, queue + "/message", ids + " wait", 0, onQueue(auth.Get), s.hinting(s.ibmHandler(v, s.ibmGet))},
			{get, queue + "/message", ids, guardedRead, onQueue(auth.Browse), s.hinting(s.ibmHandler(v, s.ibmBrowse))},
			{get, queue + "/messagelist", ids + " limit", guardedRead, onQueue(auth.Browse), s.hinting(s.ibmHandler(v, s.ibmList))},
			{post, base + "/login", "", probe | hasBody, nil, s.login},
			{get, base + "/login", "", 0, users, ibmUser},
			{remove, base + "/login", "", 0, users, s.logout},
			{post, base + "/admin/action/qmgr/{qmgr}/mqsc", "", relayed | hasBody, users, s.ibmHandler(v, s.ibmMQSC)},
			{get, base + "/admin/qmgr", "attributes status state", relayed, readers, func(x *exchange) error { return s.ibmQMgr(x, v) }},
			{get, base + "/admin/qmgr/{qmgr}", "attributes status state", relayed, readers, s.ibmHandler(v, s.ibmQMgr)},
		}...)
		if v >= 2 {
			all = append(all, endpoint{post, base + "/messaging/qmgr/{qmgr}/topic/{topic...}", "", hasBody, users, s.ibmHandler(v, s.ibmPublish)})
		}
	}
	return all
}

//go:embed openapi.yaml
var openAPI []byte

func serveOpenAPI(x *exchange) error { return x.replyBytes(http.StatusOK, "application/yaml", openAPI) }
