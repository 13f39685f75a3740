package httpapi

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// callers are by their letters in the tables: nobody, a reader, an application without and with grants, and an administrator.
var callers = map[byte]string{'n': "", 'r': "reader", 'x': "ungranted", 'p': "app", 'a': "admin"}

func withUsers(t *testing.T) *node {
	n := withQueue(t, "DEFINE QMODEL(MODEL)", "DEFINE CHANNEL(CH) CHLTYPE(RCVR)")
	policy := auth.Policy{Grants: []auth.Grant{
		{Users: []string{"app"}, Queues: []string{"Q", "MODEL"}, Topics: []string{"t"}, Rights: auth.Put | auth.Get | auth.Browse | auth.Inquire | auth.Publish | auth.Subscribe},
	}}
	for name, role := range map[string]auth.Role{"reader": auth.Reader, "ungranted": auth.Application, "app": auth.Application, "admin": auth.Admin} {
		policy.Users = append(policy.Users, auth.User{Name: name, Role: role, Tokens: []string{auth.HashToken(name)}})
	}
	n.config.Auth.SetPolicy(policy)
	return n
}

func (n *node) callAs(user, method, target, body string) *httptest.ResponseRecorder {
	r, answer := httptest.NewRequestWithContext(n.t.Context(), method, "http://localhost"+target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set(web.CSRFHeader, "1")
	r.Header.Set("Content-Type", "text/plain")
	if user != "" {
		r.Header.Set("Authorization", "Bearer "+user)
	}
	n.api.Load().ServeHTTP(answer, r)
	return answer
}

// admitted lists who gets past each route's checks. /v3 stands for every version of IBM's, {kind} for the kinds of object that have
// no type of their own in package client, and {record} for what identifies an authority record.
const admitted = `
nrxpa GET /healthz, GET /readyz, GET /v1/instances, GET /v1/login/oidc, POST /v1/login/oidc, PUT /v1/login/oidc
rxpa  GET /v1/openapi.yaml, GET /v1/login, DELETE /v1/login, GET /ibmmq/rest/v3/login, DELETE /ibmmq/rest/v3/login, GET /v1/queues
rxpa  GET /v1/queue-totals
rxpa  POST /v1/mqsc, POST /v1/mqsc/split, POST /ibmmq/rest/v3/admin/action/qmgr/{qmgr}/mqsc
rxpa  POST /v1/units, POST /v1/units/{id}/commit, POST /v1/units/{id}/backout, POST /v1/units/{id}/extend
rxpa  POST /v1/holds/{id}/ack, POST /v1/holds/{id}/release, POST /v1/holds/{id}/extend, POST /v1/leases/{id}/release, POST /v1/leases/{id}/extend
rxpa  GET /v1/xa, POST /v1/xa/{xid}/start, POST /v1/xa/{xid}/end, POST /v1/xa/{xid}/prepare, POST /v1/xa/{xid}/commit, POST /v1/xa/{xid}/rollback, POST /v1/xa/{xid}/forget
ra    GET /v1/transactions, GET /v1/replication
a     POST /v1/replication/init, POST /v1/replication/switchover
a     DELETE /v1/transactions/{unit}
a     POST /v1/xa/{xid}/decide
rpa   GET /v1/queues/{queue}, GET /v1/queues/{queue}/depth
ra    GET /metrics, GET /v1/status, GET /v1/qmgr, GET /v1/dump, GET /v1/doctor, GET /v1/trace/{id}, GET /v1/queues/{queue}/route
ra    GET /v1/subscriptions, GET /v1/subscriptions/{name}, GET /v1/topics, GET /v1/channels/{channel}, GET /v1/clusters, GET /v1/clusters/{cluster}
ra    GET /v1/clusters/{cluster}/cache, GET /v1/clusters/{cluster}/members
ra    GET /v1/clusters/{cluster}/balancing, GET /v1/applications, GET /v1/events, GET /v1/history, GET /v1/members
a     PUT /v1/clusters/{cluster}/balancing
ra    GET /v1/clusters/{cluster}/members/{member}/drain, GET /v1/clusters/{cluster}/members/{member}/ties, GET /v1/clusters/{cluster}/members/{member}/queues
ra    GET /ibmmq/rest/v3/admin/qmgr, GET /ibmmq/rest/v3/admin/qmgr/{qmgr}, GET /ibmmq/rest/v3/admin/qmgr/{qmgr}/queue, GET /ibmmq/rest/v3/admin/qmgr/{qmgr}/queue/{queue}
pa    GET /v1/queues/{queue}/messages, POST /v1/queues/{queue}/messages, POST /v1/queues/{queue}/messages/raw, POST /v1/queues/{queue}/resolve
pa    GET /v1/queues/{queue}/messages/{stored_id}, GET /v1/queues/{queue}/messages/{stored_id}/raw, DELETE /v1/queues/{queue}/messages/{stored_id}
pa    POST /v1/queues/{queue}/get, POST /v1/queues/{queue}/get/raw, POST /v1/queues/{queue}/dynamic, POST /v1/queues/{queue}/exclusive
pa    GET /v1/queues/{queue}/save, POST /v1/queues/{queue}/load, POST /v1/queues/{queue}/move
pa    POST /v1/publish, POST /v1/publish/raw, POST /v1/subscribe, POST /v1/subscriptions, GET /v1/retained, DELETE /v1/retained, POST /v1/watch
pa    PUT /v1/subscriptions/{name}, DELETE /v1/subscriptions/{name}, POST /ibmmq/rest/v3/messaging/qmgr/{qmgr}/topic/{topic...}
pa    POST /ibmmq/rest/v3/messaging/qmgr/{qmgr}/queue/{queue}/message, GET /ibmmq/rest/v3/messaging/qmgr/{qmgr}/queue/{queue}/message
pa    DELETE /ibmmq/rest/v3/messaging/qmgr/{qmgr}/queue/{queue}/message, GET /ibmmq/rest/v3/messaging/qmgr/{qmgr}/queue/{queue}/messagelist
a     PUT /v1/qmgr, POST /v1/reload, POST /v1/plan, POST /v1/backup, PUT /v1/queues/{queue}, DELETE /v1/queues/{queue}, POST /v1/queues/{queue}/clear, POST /v1/queues/{queue}/trigger
ra    GET /v1/dead-letters/counts
a     GET /v1/dead-letters, POST /v1/dead-letters/retry, POST /v1/dead-letters/forward, POST /v1/dead-letters/discard, POST /v1/dead-letters/run
a     PUT /v1/channels/{channel}, DELETE /v1/channels/{channel}, POST /v1/channels/{channel}/start, POST /v1/channels/{channel}/stop
a     POST /v1/clusters/{cluster}/members/{member}/suspend, POST /v1/clusters/{cluster}/members/{member}/resume, POST /v1/clusters/{cluster}/members/{member}/drain
ra    GET /v1/clusters/{cluster}/definitions/queues, GET /v1/clusters/{cluster}/definitions/queues/{queue}
ra    GET /v1/clusters/{cluster}/definitions/topics, GET /v1/clusters/{cluster}/definitions/topics/{topic}
a     POST /v1/clusters/{cluster}/definitions, PUT /v1/clusters/{cluster}/definitions/queues/{queue}, DELETE /v1/clusters/{cluster}/definitions/queues/{queue}
a     PUT /v1/clusters/{cluster}/definitions/topics/{topic}, DELETE /v1/clusters/{cluster}/definitions/topics/{topic}
a     POST /v1/clusters/{cluster}/members/{member}/leave, POST /v1/clusters/{cluster}/members/{member}/force-remove
rxpa  GET /v1/attributes, POST /v1/qmgr/ping, GET /v1/channels, GET /v1/clusters/{cluster}/queues, GET /v1/clusters/{cluster}/topics, GET /v1/handles
rxpa  GET /v1/{kind}
ra    GET /v1/{kind}/{name}, GET /v1/connections, GET /v1/connections/{id}, GET /v1/proxy-subscriptions, GET /v1/pubsub
ra    GET /v1/topics/settings, GET /v1/topics/subscribers, GET /v1/topics/publishers
a     PUT /v1/{kind}/{name}, DELETE /v1/{kind}/{name}, POST /v1/{kind}/{name}/start, POST /v1/{kind}/{name}/stop, POST /v1/connections/{id}/stop
a     POST /v1/queues/{queue}/reset-statistics
a     POST /v1/channels/{channel}/ping, POST /v1/channels/{channel}/reset, POST /v1/channels/{channel}/resolve, POST /v1/clusters/{cluster}/refresh
a     POST /v1/qmgr/refresh-security, POST /v1/qmgr/refresh-proxies, POST /v1/qmgr/reset-hierarchy, POST /v1/qmgr/start-channel-initiator
ra    GET /v1/authority-records, GET /v1/authority-records/{record}, GET /v1/effective-rights/{record}
ra    GET /v1/channel-auth-records, GET /v1/channel-auth-records/{profile}/{type}, GET /v1/channels/{channel}/check
a     PUT /v1/authority-records/{record}, DELETE /v1/authority-records/{record}
a     PUT /v1/channel-auth-records/{profile}/{type}, DELETE /v1/channel-auth-records/{profile}/{type}
-     POST /v1/login, POST /ibmmq/rest/v3/login`

// sample gives a request that would succeed, or fail for a cause other than its caller.
func sample(e web.Route) (target, body string) {
	queue := map[bool]string{true: "MODEL", false: "Q"}[strings.HasSuffix(e.Path, "dynamic")]
	target = strings.NewReplacer("{queue}", queue, "{qmgr}", "QM1", "{member}", "QM1", "{channel}", "CH", "{cluster}", "C", "{id}", "1", "{xid}", "1.01.", "{name}", "S", "{topic...}", "t/message").Replace(e.Path)
	switch {
	case e.Path == "/v1/subscribe":
		target += "?name=REMOTE" // Its stream ends at once.
	case strings.HasSuffix(e.Path, "/exclusive"):
		target += "?timeout=10ms"
	case strings.HasSuffix(e.Path, "{channel}/resolve"):
		target += "?action=commit"
	case strings.HasSuffix(e.Path, "/reset-hierarchy"):
		target += "?child=X"
	case slices.Contains(e.Parameters, "topic"):
		target += "?topic=t"
	}
	switch {
	case !e.Has(web.HasBody):
	case strings.HasSuffix(e.Path, "login"):
		body = `{"username": "admin", "password": "wrong"}`
	case e.Method == http.MethodPut && strings.Contains(e.Path, "subscriptions"):
		body = `{"userdata": "changed"}`
	case e.Method == http.MethodPut:
		body = `{}`
	default:
		body = `{"text": "x"}`
	}
	return target, body
}

func TestEveryRouteAdmitsOnlyTheRightCallers(t *testing.T) {
	n, wanted := withUsers(t), map[string]string{}
	for line := range strings.Lines(strings.TrimSpace(admitted)) {
		letters, routes, _ := strings.Cut(strings.TrimSpace(line), " ")
		for route := range strings.SplitSeq(strings.TrimSpace(routes), ", ") {
			wanted[route] = letters
		}
	}
	plainKind := regexp.MustCompile(`^/v1/(client-channels|topic-objects|processes|namelists|comminfos|authinfos|listeners|services)`)
	version := regexp.MustCompile(`/rest/v\d`)
	for _, e := range routes(n.config) {
		path := plainKind.ReplaceAllString(version.ReplaceAllString(e.Path, "/rest/v3"), "/v1/{kind}")
		route := e.Method + " " + strings.Replace(path, "{object_type}/{profile}/{entity_type}/{entity}", "{record}", 1)
		if wanted[route] == "" {
			t.Errorf("add %s to the table `admitted` in httpapi/access_test.go, on the line of the callers who may use it", route)
		}
		if wanted[route] == "-" { // test/security has the logins, whose failures are slow.
			continue
		}
		target, body := sample(e)
		for _, letter := range []byte("nrxpa") {
			for _, command := range []string{
				"DEFINE QLOCAL(Q) REPLACE", "DEFINE CHANNEL(CH) CHLTYPE(RCVR) REPLACE", "DEFINE SUB(S) TOPICSTR('t') DEST(Q) SUBUSER('app') REPLACE",
				"DEFINE SUB(REMOTE) TOPICSTR('t/never') DEST(Q) DESTQMGR(ELSEWHERE) SUBUSER('app') REPLACE",
			} {
				n.callAs("admin", http.MethodPost, "/v1/mqsc", command)
			}
			answer, refusal := n.callAs(callers[letter], e.Method, target, body), http.StatusForbidden
			if letter == 'n' {
				refusal = http.StatusUnauthorized
			}
			refused := answer.Code == http.StatusForbidden || answer.Code == http.StatusUnauthorized
			if allowed := strings.IndexByte(wanted[route], letter) >= 0; allowed == refused || refused && answer.Code != refusal {
				t.Errorf("%s as %q: %d %.200s", route, callers[letter], answer.Code, answer.Body)
			}
		}
	}
}

func TestEveryCommandAdmitsOnlyTheRightCallers(t *testing.T) {
	n := withUsers(t)
	endings := []string{
		"(X)", "", "(X) CHLTYPE(RCVR)", "(X) ACTION(COMMIT)", " CLUSTER(X)", "(X) ACTION(FORCEREMOVE) QMNAME(X)", " TYPE(PROXYSUB)", " TYPE(PUBSUB) CHILD(X)",
		" OBJTYPE(QMGR) GROUP(X)", " OBJTYPE(QMGR) GROUP(X) AUTHADD(INQ)", "(X) TYPE(BLOCKUSER)",
	}
	for _, command := range mqsc.Supported() {
		at := slices.IndexFunc(endings, func(ending string) bool { _, err := mqsc.ParseAt(command+ending, 1); return err == nil })
		if at < 0 {
			t.Fatalf("no ending makes a command of %s: add what must follow those words to `endings` in httpapi/access_test.go", command)
		}
		text, wanted := command+endings[at], "a"
		switch verb, kind, _ := strings.Cut(command, " "); {
		case command == "PING QMGR":
			wanted = "rxpa"
		case verb == "DISPLAY":
			wanted = "ra"
		case kind == "SUB":
			text = map[string]string{"DEFINE": "DEFINE SUB(X) TOPICSTR('u') DEST(Q) REPLACE", "ALTER": "ALTER SUB(X) USERDATA(Y)", "DELETE": "DELETE SUB(X)"}[verb]
			n.callAs("admin", http.MethodPost, "/v1/mqsc", "DEFINE SUB(X) TOPICSTR('u') DEST(Q) USERDATA(Z) REPLACE")
		}
		for _, letter := range []byte("rxpa") {
			var result client.MQSCResult
			n.must(json.Unmarshal(n.callAs(callers[letter], http.MethodPost, "/v1/mqsc", text).Body.Bytes(), &result))
			if allowed := strings.IndexByte(wanted, letter) >= 0; allowed == (result.Reason == int(reason.NotAuthorized)) {
				t.Errorf("%s as %s: %v\nThe test expects only the callers %q to be admitted. "+
					"If the command's right in admin/commands.go is as you intend, add\n\tcase command == %q:\n\t\twanted = \"LETTERS\"\n"+
					"at the top of the switch in %s, in httpapi/access_test.go. The letters are those of the callers who may run it: "+
					"r (a reader), x (an application without grants), p (one with grants on Q) and a (an administrator).",
					text, callers[letter], result.Text, wanted, command, t.Name())
			}
		}
	}
}
