package httpapi

import (
	_ "embed"
	"net/http"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/ibmrest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/metrics"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/dlqrules"
)

// standbyRoutes returns the routes that a standby answers itself. An active queue manager has them too.
func (c ProcessConfig) standbyRoutes(health web.Handler, metricsHandler http.Handler, qmgrName string) []web.Route {
	instances := replicationHandlers{c.Replica, qmgrName}
	serveMetrics := func(x *web.Exchange) error {
		metricsHandler.ServeHTTP(x.Writer, x.Request)
		return nil
	}
	return []web.Route{
		web.Get("/healthz", "", web.Probe, nil, health),
		web.Get("/metrics", "", 0, web.Readers, serveMetrics),
		web.Post("/v1/reload", "force", web.Relayed|web.Audited, web.Admins, c.reload),
		web.Get("/v1/instances", "", 0, nil, c.listInstances),
		web.Get("/v1/replication", "", web.Relayed, web.Readers, instances.ifReplicated(instances.show)),
		web.Post("/v1/replication/init", "force", web.Audited, web.Admins, instances.ifReplicated(instances.initialize)),
	}
}

// routes returns all of an active queue manager's routes. A test compares Ferry's own with openapi.yaml.
func routes(c Config) []web.Route {
	const getOptions = "wait selector message_id correlation_id correlation_text group_id hold unit xid lease"
	const rawOptions = "persistence priority correlation_id correlation_text reply_to_queue reply_to_qmgr"
	const subscribing = "topic by_char name durable shared selector new_only expiry"
	const selection = "queue counted " + deadLetterCriteria
	idTexts, hint := rest.NewIDTexts(), rest.QueueHints(c.QMgr)
	var (
		manager       = qmgrHandlers{&c}
		instances     = replicationHandlers{c.Replica, c.QMgr.Name()}
		puts          = putHandlers{idTexts}
		gets          = getHandlers{&c, idTexts}
		subscriptions = subscriptionHandlers{&c}
		transfers     = transferHandlers{&c}
		deadLetters   = newDeadLetterHandlers(gets)
		transactions  = transactionHandlers{&c}
		members       = memberHandlers{&c}
		diagnosis     = diagnosisHandlers{&c}
	)
	metricsHandler := metrics.Handler(metrics.Sources{
		QMgr: c.QMgr, Channels: c.Channels, Clusters: c.Clusters, Shared: c.Shared, Topics: c.Topics, Sessions: c.Sessions, Connections: c.Connections,
		Resource: c.Resource, Coordinator: c.Coordinator, Auth: c.Auth, Replica: c.Replica, Version: c.Version, Drift: c.Drift, LastReload: c.LastReload,
	})
	own := []web.Route{
		web.Get("/readyz", "", web.Probe, nil, manager.ready),
		web.Get("/v1/openapi.yaml", "", 0, web.Users, serveOpenAPI),
		web.Post("/v1/login", "", web.HasBody, nil, web.LogIn(true)),
		web.Get("/v1/login", "", web.Relayed, web.Users, manager.showLogin),
		web.Delete("/v1/login", "", 0, web.Users, web.LogOut),
		web.Get("/v1/login/oidc", "", 0, nil, web.ShowSignIn),
		web.Post("/v1/login/oidc", "", web.HasBody, nil, web.BeginSignIn),
		web.Put("/v1/login/oidc", "", web.HasBody, nil, web.FinishSignIn),
		web.Get("/v1/status", "", web.Relayed, web.Readers, manager.showStatus),
		listRoute("/v1/attributes", "attributes", "", web.Users, listing.NewSchema[client.Attribute](), listAttributes),
		web.Post("/v1/mqsc", "line", web.Relayed|web.HasBody, web.Users, manager.runMQSC),
		web.Post("/v1/mqsc/split", "", web.HasBody, web.Users, splitMQSC),
		web.Get("/v1/dump", "brief definitions_only format", web.Relayed, web.Readers, manager.dump),
		web.Post(planPath, "force", web.Relayed|web.HasBody, web.Admins, manager.plan),
		web.Post("/v1/backup", "", web.Audited, web.Admins, manager.backUp),
		web.Post("/v1/replication/switchover", "to", web.Relayed|web.Audited, web.Admins, instances.ifReplicated(instances.switchOver)),
		web.Get("/v1/events", "cursor kind object max wait", web.Relayed, web.Readers, eventHandlers{&c}.list),
		web.Get("/v1/history", "queues channels period cursor", web.Relayed, mayReadHistory, c.showHistory),
		web.Get("/v1/doctor", "local age", web.Question, web.Readers, diagnosis.doctor),
		web.Get("/v1/trace/{id}", "by via covered", web.Question, web.Readers, diagnosis.trace),

		web.Get("/v1/queues/{queue}/route", "qmgr via from_cluster", web.Question, web.Readers, diagnosis.explainRoute),
		web.Get("/v1/queues/{queue}/depth", "all_instances", web.Relayed, web.OnQueue(auth.Reading), hint(c.showDepth)),
		web.Post("/v1/queues/{queue}/trigger", "", web.Relayed|web.Audited, web.OnQueue(auth.Set), c.triggerAgain),

		web.Get("/v1/queues/{queue}/messages", "max cursor selector message_id correlation_id correlation_text group_id lease all_instances preview", web.Messaging|web.Relayed, web.OnQueue(auth.Browse), hint(gets.browse)),
		web.Post("/v1/queues/{queue}/messages", "qmgr bind expiry delay unit xid", web.HasBody|web.Messaging|web.RelayedPut, producers, hint(puts.putJSON)),
		web.Post("/v1/queues/{queue}/messages/raw", "qmgr expiry delay unit xid "+rawOptions, web.HasBody|web.Messaging, producers, hint(puts.putRaw)),
		web.Get("/v1/queues/{queue}/messages/{stored_id}", "lease", web.Messaging|web.Relayed, web.OnQueue(auth.Browse), hint(gets.showStored)),
		web.Get("/v1/queues/{queue}/messages/{stored_id}/raw", "lease", web.Messaging, web.OnQueue(auth.Browse), hint(gets.showStoredRaw)),
		web.Delete("/v1/queues/{queue}/messages/{stored_id}", "lease", web.Messaging|web.Relayed|web.Audited, web.OnQueue(auth.Get), hint(removeStored)),
		web.Post("/v1/queues/{queue}/resolve", "qmgr", web.Messaging, producers, hint(resolve)),
		web.Post("/v1/queues/{queue}/get", "max whole_group "+getOptions, web.Messaging, web.OnQueue(auth.Get), hint(gets.getJSON)),
		web.Post("/v1/queues/{queue}/get/raw", getOptions, web.Messaging, web.OnQueue(auth.Get), hint(rest.RawGet(idTexts, readGet, rawHeaders))),
		web.Post("/v1/queues/{queue}/dynamic", "name timeout", web.Messaging, web.Users, hint(createDynamic)),
		web.Post("/v1/queues/{queue}/exclusive", "selector timeout", web.Messaging, web.OnQueue(auth.Get), hint(openExclusive)),

		web.Get("/v1/queues/{queue}/save", transferCriteria, web.Relayed|web.Messaging, web.OnQueue(auth.Browse), hint(transfers.save)),
		web.Post("/v1/queues/{queue}/load", "qmgr strip_header edited again progress "+transferCriteria, web.HasBody|web.Audited|web.Messaging, producers, hint(transfers.load)),
		web.Post("/v1/queues/{queue}/move", "progress "+moveOptions, web.Relayed|web.Audited|web.Messaging, web.OnQueue(auth.Get), transfers.move),

		web.Post("/v1/publish", "topic retain local expiry delay unit xid", web.HasBody|web.Messaging|web.RelayedPut, producers, puts.putJSON),
		web.Post("/v1/publish/raw", "topic retain local expiry delay unit xid "+rawOptions, web.HasBody|web.Messaging, producers, puts.putRaw),
		web.Post("/v1/subscribe", "max hold "+subscribing, web.Messaging, web.Users, streamPublications),
		web.Post("/v1/subscriptions", "timeout "+subscribing, web.Messaging, web.Users, subscriptions.subscribe),
		listRoute("/v1/topics", "topics", "topic by_char", mayDisplayQMgr, listing.NewSchema[client.Topic](), subscriptions.listTopics),
		listRoute("/v1/proxy-subscriptions", "proxy_subscriptions", "about", mayDisplayQMgr, listing.NewSchema[client.ProxySubscription](), subscriptions.listProxies),
		web.Post("/v1/watch", "topic by_char selector cursor", web.Relayed|web.Messaging, web.Users, watchTopic),
		web.Get("/v1/retained", "topic by_char max cursor", web.Relayed|web.Messaging, web.Users, listRetained),
		web.Delete("/v1/retained", "topic by_char local stored_id", web.Relayed|web.Audited|web.Messaging, web.Users, deleteRetained),

		web.Get("/v1/dead-letters", "max cursor preview "+selection, web.Relayed|web.Browsing, deadLetters.mayList, deadLetters.list),
		web.Get("/v1/dead-letters/counts", "queue "+headerCriteria, web.Relayed, web.Users, deadLetters.count),
		web.Post("/v1/dead-letters/retry", "all "+selection, web.Relayed|web.Audited, web.Admins, deadLetters.move(dlqrules.Retry)),
		web.Post("/v1/dead-letters/forward", "to to_qmgr strip_header all "+selection, web.Relayed|web.Audited, web.Admins, deadLetters.move(dlqrules.Forward)),
		web.Post("/v1/dead-letters/discard", "all "+selection, web.Relayed|web.Audited, web.Admins, deadLetters.move(dlqrules.Discard)),
		web.Post("/v1/dead-letters/run", "queue once", web.HasBody|web.Audited, web.Admins, deadLetters.runRules),

		web.Post("/v1/leases/{id}/release", "", web.Settling, web.Users, backout(session.Lease)),
		web.Post("/v1/leases/{id}/extend", "", web.Settling, web.Users, extend(session.Lease)),
		web.Post("/v1/holds/{id}/ack", "count failed seen", web.Settling, web.Users, commit(session.Hold)),
		web.Post("/v1/holds/{id}/release", "failed seen", web.Settling, web.Users, backout(session.Hold)),
		web.Post("/v1/holds/{id}/extend", "", web.Settling, web.Users, extend(session.Hold)),
		web.Post("/v1/units", "timeout databases", web.Messaging, web.Users, beginUnit),
		web.Post("/v1/units/{id}/commit", "", web.Settling, web.Users, commit(session.Unit)),
		web.Post("/v1/units/{id}/backout", "", web.Settling, web.Users, backout(session.Unit)),
		web.Post("/v1/units/{id}/extend", "", web.Settling, web.Users, extend(session.Unit)),

		web.Get("/v1/transactions", "", web.Relayed, web.Readers, transactions.list),
		web.Delete("/v1/transactions/{unit}", "", web.Relayed|web.Audited, web.Admins, transactions.forgetDecision),
		web.Get("/v1/xa", "", web.Settling, web.Users, xaRecover),
		web.Post("/v1/xa/{xid}/start", "flag timeout", web.Messaging, web.Users, xaStart),
		web.Post("/v1/xa/{xid}/end", "flag", web.Settling, web.Users, xaEnd),
		web.Post("/v1/xa/{xid}/prepare", "", web.Settling, web.Users, xaStep((*xa.ResourceManager).Prepare)),
		web.Post("/v1/xa/{xid}/commit", "one_phase", web.Settling, web.Users, xaCommit),
		web.Post("/v1/xa/{xid}/rollback", "", web.Settling, web.Users, xaStep((*xa.ResourceManager).Rollback)),
		web.Post("/v1/xa/{xid}/forget", "", web.Relayed|web.Audited|web.Settling, web.Users, xaStep((*xa.ResourceManager).Forget)),
		web.Post("/v1/xa/{xid}/decide", "outcome", web.Relayed|web.Audited, web.Admins, xaDecide),

		web.Post("/v1/clusters/{cluster}/members/{member}/suspend", "mode", web.AtMember, web.Admins, members.suspend),
		web.Post("/v1/clusters/{cluster}/members/{member}/resume", "", web.AtMember, web.Admins, members.resume),
		web.Post("/v1/clusters/{cluster}/members/{member}/drain", "", web.AtMember|web.Audited, web.Admins, members.startDrain),
		web.Get("/v1/clusters/{cluster}/members/{member}/drain", "", web.AtMember, web.Readers, members.showDrain),
		web.Get("/v1/clusters/{cluster}/members/{member}/ties", "", web.Question, web.Readers, members.showTies),
		web.Post("/v1/clusters/{cluster}/members/{member}/leave", "ignore_unreachable", web.AtMember|web.Audited, web.Admins, members.leave),
		web.Post("/v1/clusters/{cluster}/members/{member}/force-remove", "keep_queues", web.Relayed, web.Admins, members.forceRemove),
	}
	return slices.Concat(c.standbyRoutes(manager.health, metricsHandler, c.QMgr.Name()), own,
		objectRoutes(&c), totalRoutes(&c), actionRoutes(&c), reportRoutes(&c), authorityRoutes(&c), channelAuthRoutes(&c), clusterRoutes(&c), applicationRoutes(&c), sharedRoutes(&c),
		ibmrest.Routes(c.QMgr, c.Admin, idTexts))
}

//go:embed openapi.yaml
var openAPI []byte

func serveOpenAPI(x *web.Exchange) error {
	return x.ReplyBytes(http.StatusOK, "application/yaml", openAPI)
}
