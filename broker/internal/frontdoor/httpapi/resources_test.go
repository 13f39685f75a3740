package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// otherRoutes has the route of each command that is not in the tables of kinds and actions.
const otherRoutes = `
ALTER QMGR: PUT /v1/qmgr
DISPLAY QMGR, DISPLAY QMSTATUS: GET /v1/qmgr
DISPLAY QSTATUS: GET /v1/handles
DISPLAY CHSTATUS: GET /v1/channels
DISPLAY SBSTATUS: GET /v1/subscriptions
DISPLAY LSSTATUS: GET /v1/listeners
DISPLAY SVSTATUS: GET /v1/services
DISPLAY TPSTATUS: GET /v1/topics
DISPLAY PUBSUB: GET /v1/pubsub
DISPLAY CONN: GET /v1/connections
RESET QSTATS: POST /v1/queues/{queue}/reset-statistics
CLEAR TOPICSTR: DELETE /v1/retained
DISPLAY QCLUSTER: GET /v1/clusters/{cluster}/queues
DISPLAY TCLUSTER: GET /v1/clusters/{cluster}/topics
DISPLAY CLUSQMGR: GET /v1/clusters/{cluster}/members
DISPLAY SHARED: GET /v1/clusters/{cluster}/definitions/queues
DISPLAY CLUSTER: GET /v1/clusters/{cluster}/balancing
ALTER CLUSTER: PUT /v1/clusters/{cluster}/balancing
DISPLAY APSTATUS: GET /v1/applications
SUSPEND QMGR: POST /v1/clusters/{cluster}/members/{member}/suspend
RESUME QMGR: POST /v1/clusters/{cluster}/members/{member}/resume
RESET CLUSTER: POST /v1/clusters/{cluster}/members/{member}/force-remove
DISPLAY AUTHREC: GET /v1/authority-records
SET AUTHREC: PUT /v1/authority-records/{object_type}/{profile}/{entity_type}/{entity}
DELETE AUTHREC: DELETE /v1/authority-records/{object_type}/{profile}/{entity_type}/{entity}
DISPLAY ENTAUTH: GET /v1/effective-rights/{object_type}/{profile}/{entity_type}/{entity}
DISPLAY CHLAUTH: GET /v1/channel-auth-records
SET CHLAUTH: PUT /v1/channel-auth-records/{profile}/{type}`

// A test of package admin shows that its table has exactly the commands of mqsc.Supported.
func TestEveryCommandHasARoute(t *testing.T) {
	routeOf, served := map[string]string{}, map[string]bool{}
	for line := range strings.Lines(strings.TrimSpace(otherRoutes)) {
		commands, route, _ := strings.Cut(strings.TrimSpace(line), ": ")
		for command := range strings.SplitSeq(commands, ", ") {
			routeOf[command] = route
		}
	}
	for _, a := range actions {
		routeOf[a.command] = "POST " + a.path
	}
	for _, k := range kinds {
		types := []string{k.command}
		for _, form := range formsIn(k.typ.Namespace()) {
			types = append(types, string(form.Type()))
		}
		for _, name := range types {
			for verb, method := range map[string]string{"DEFINE": "PUT", "ALTER": "PUT", "DELETE": "DELETE", "DISPLAY": "GET"} {
				routeOf[verb+" "+name] = fmt.Sprintf("%s /v1/%s/{%s}", method, k.path, k.parameter)
			}
		}
	}
	for _, route := range routes(withQueue(t).config) {
		served[route.Method+" "+route.Path] = true
	}
	for _, command := range mqsc.Supported() {
		if !served[routeOf[command]] {
			t.Errorf("%s has no route: add a row to actions, or write a route and name it in otherRoutes", command)
		}
	}
	for _, ns := range object.Namespaces() {
		if ns != object.QMgrs && !slices.ContainsFunc(kinds, func(k kind) bool { return k.typ.Namespace() == ns }) {
			t.Errorf("the table of kinds has no row for a %s", ns)
		}
	}
}

// examples has a path and a body that creates something of each kind.
var examples = [][2]string{
	{"/v1/queues/", `{"max_depth": 7, "MONQ": "high"}`},
	{"/v1/queues/ALIAS.", `{"type": "alias", "target": "Q"}`},
	{"/v1/channels/", `{"type": "SDR", "conname": "127.0.0.1(1)", "xmitq": "X", "password": "hidden"}`},
	{"/v1/client-channels/", `{"conname": "127.0.0.1(1)"}`},
	{"/v1/subscriptions/", `{"topic_string": "a/#", "destination_class": "managed"}`},
	{"/v1/processes/", `{"descr": "p"}`},
	{"/v1/namelists/", `{"names": ["A", "B"]}`},
	{"/v1/comminfos/", `{"port": 1500}`},
	{"/v1/authinfos/", `{"authtype": "IDPWOS"}`},
	{"/v1/listeners/", `{"port": 1500}`},
	{"/v1/services/", `{"descr": "s"}`},
	{"/v1/authority-records/queue/Q/principal/", `{"rights": ["put", "inq"]}`},
	{"/v1/channel-auth-records/C*/usermap?address=10.*&client_user=", `{"agent_user": "app", "description": "d"}`},
}

func (a answer) json() (fields map[string]any) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.body), &fields); err != nil {
		a.t.Fatal(err, a.body)
	}
	return fields
}

func (a answer) lacks(part string) answer {
	a.t.Helper()
	if strings.Contains(a.body, part) {
		a.t.Errorf("got %.2000s, want no %q", a.body, part)
	}
	return a
}

func TestEveryKindIsReadPutBackCopiedAndGuarded(t *testing.T) {
	n := withQueue(t)
	for _, example := range examples {
		one, other, body := example[0]+"A", example[0]+"B", example[1]
		n.curl("PUT "+one, body, "If-Match: *").is(412, "does not exist")
		tag := n.curl("PUT "+one, body, "If-None-Match: *").is(201).header.Get("ETag")
		n.curl("PUT "+one, body, "If-None-Match: *").is(412, "MQRC_OBJECT_CHANGED")
		read := n.curl("GET "+one, "").is(200).has("ETag", tag).lacks("hidden")
		if back := n.curl("PUT "+one, read.body, `If-Match: "other", `+tag).is(200); back.body != read.body {
			t.Errorf("%s: putting back has made %s of %s", one, back.body, read.body)
		}
		n.curl("PUT "+one, `{"colour": 1, `+read.body[1:]).is(400, "colour")
		copied := n.curl("PUT "+other, read.body).is(201).json()
		for _, field := range []string{"attributes", "rights", "agent_user"} {
			if !reflect.DeepEqual(copied[field], read.json()[field]) {
				t.Errorf("%s: the copy has %v, not %v", one, copied[field], read.json()[field])
			}
		}
		n.curl("PUT "+other, body, "If-Match: "+tag).is(412)
		n.curl("DELETE "+other, "", "If-Match: "+tag).is(412)
		n.curl("DELETE "+other, "", "If-Match: "+copied["etag"].(string)).is(204)
		n.curl("GET "+other, "").is(404)
	}
}

func TestTheQueueManagersOwnObjectsCanBePutBack(t *testing.T) {
	n := withQueue(t, "DEFINE TOPIC(T) TOPICSTR('t')", "ALTER QMGR KEYRPWD('hidden')")
	putBack := func(path string, read map[string]any) {
		n.curl("PUT "+path, string(ok(json.Marshal(read))(t))).is(200).has("ETag", read["etag"].(string)).lacks("warnings")
	}
	putBack("/v1/qmgr", n.curl("GET /v1/qmgr", "").json())
	putBack("/v1/subscriptions/SYSTEM.DEFAULT.SUB", n.curl("GET /v1/subscriptions/SYSTEM.DEFAULT.SUB", "").json())
	for _, k := range kinds {
		for _, row := range n.curl("GET /v1/"+k.path+"?max=12", "").is(200).json()[strings.ReplaceAll(k.path, "-", "_")].([]any) {
			putBack("/v1/"+k.path+"/"+row.(map[string]any)["name"].(string), row.(map[string]any))
		}
	}
}

func TestATagCoversTheDefinitionAndNothingElse(t *testing.T) {
	n := withQueue(t, "DEFINE CHANNEL(C) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(X) PASSWORD('one')")
	tagOf := func(path string) string { return n.curl("GET "+path, "").is(200).header.Get("ETag") }
	queue, channel := tagOf("/v1/queues/Q"), tagOf("/v1/channels/C")
	n.put("a")
	n.restart()
	if tagOf("/v1/queues/Q") != queue || tagOf("/v1/channels/C") != channel {
		t.Error("a message or a restart has changed a tag")
	}
	n.run("ALTER QLOCAL(Q) MAXDEPTH(9)", "ALTER CHANNEL(C) PASSWORD('two')")
	n.curl("PUT /v1/queues/Q", `{"max_depth": 1}`, "If-Match: "+queue).is(412)
	n.curl("PUT /v1/channels/C", `{}`, "If-Match: "+channel).is(412)
	n.curl("PUT /v1/queues/Q", `{}`, "If-Match: W/"+tagOf("/v1/queues/Q")).is(200, `"max_depth":9`)
	n.curl("PUT /v1/queues/Q", `{"max_depth": 1}`, "If-Match: ").is(400, "empty tag")
	n.curl("PUT /v1/queues/Q?conditional=true", `{"max_depth": 1}`).is(428)
}

func TestARepeatedDeletionSparesAnObjectThatHasBeenDefinedAgain(t *testing.T) {
	n := withQueue(t)
	for path, body := range map[string]string{
		"/v1/queues/AGAIN":        `{}`,
		"/v1/subscriptions/AGAIN": `{"topic_string": "t", "destination_class": "MANAGED"}`,
	} {
		first := "If-Match: " + n.curl("PUT "+path, body).is(201).header.Get("ETag")
		n.curl("DELETE "+path, "", first).is(204)
		second := "If-Match: " + n.curl("PUT "+path, body).is(201).header.Get("ETag")
		n.curl("DELETE "+path, "", first).is(412)
		n.curl("DELETE "+path, "", second).is(204)
	}
}

func TestASubscriptionIsKeptWhilePublicationsWaitForIt(t *testing.T) {
	n := withQueue(t, "DEFINE SUB(FULL) TOPICSTR('t') DESTCLAS(MANAGED)", "DEFINE SUB(EMPTY) TOPICSTR('u') DESTCLAS(MANAGED)",
		"DEFINE SUB(PROVIDED) TOPICSTR('t') DEST(Q)")
	ctx, subscriptions, ifEmpty := t.Context(), n.Resources().Subscriptions, client.ChangeOptions{IfEmpty: true}
	ok(n.Publish(ctx, "t", client.PublishOptions{}, client.Text("a")))(t)
	n.curl("DELETE /v1/subscriptions/FULL?if_empty=true", "").is(409, "2055")
	n.curl("PUT /v1/subscriptions/FULL", `{"expiry": 0}`).is(409, "would end it at once")
	ok(n.Publish(ctx, "t", client.PublishOptions{}, client.Text("b")))(t)
	n.curl("GET /v1/subscriptions/FULL", "").is(200, `"depth":2`)
	n.must(subscriptions.Delete(ctx, "EMPTY", ifEmpty))
	n.must(subscriptions.Delete(ctx, "PROVIDED", ifEmpty))
	n.holds("a", "b")
	n.curl("DELETE /v1/subscriptions/FULL", "").is(204)
}

func TestOnlyOneOfSeveralChangesToAVersionIsMade(t *testing.T) {
	n := withQueue(t, "SET CHLAUTH(C) TYPE(BLOCKUSER) USERLIST(X)")
	for _, path := range []string{"/v1/queues/Q", "/v1/channel-auth-records/C/blockuser"} {
		tag := n.curl("GET "+path, "").header.Get("ETag")
		var made atomic.Int32
		var all sync.WaitGroup
		for i := range 8 {
			all.Go(func() {
				if n.curl("PUT "+path, fmt.Sprintf(`{"description": "%d"}`, i), "If-Match: "+tag).status == http.StatusOK {
					made.Add(1)
				}
			})
		}
		all.Wait()
		if made.Load() != 1 {
			t.Errorf("%s: %d changes were made", path, made.Load())
		}
	}
}

func TestHiddenSecretsSurvive(t *testing.T) {
	n := withQueue(t, "DEFINE CHANNEL(C) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(X) PASSWORD('one')")
	read := n.curl("GET /v1/channels/C", "").is(200, `"password":"********"`).body
	n.curl("PUT /v1/channels/C", strings.Replace(read, `"description":""`, `"description":"d"`, 1)).is(200).lacks("warnings")
	n.curl("PUT /v1/channels/C?replace=true", read).is(200)
	n.curl("PUT /v1/channels/C", `{"password": "********"}`).is(200)
	n.curl("PUT /v1/channels/D", read).is(201)
	for _, name := range []string{"C", "D"} {
		def, _ := n.config.QMgr.Catalog.Definition(object.Channels, name)
		if _, secret, _ := def.Lookup("PASSWORD"); secret.String() != "one" {
			t.Errorf("%s has the password %q", name, secret)
		}
	}
	n.curl("PUT /v1/channels/E", strings.Replace(read, `"name":"C"`, `"name":"ELSEWHERE"`, 1)).is(400, "password is hidden")
}

func TestNullAndReplaceGiveDefaults(t *testing.T) {
	n := withQueue(t, "ALTER QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE) MAXDEPTH(11)", "ALTER QLOCAL(Q) MAXDEPTH(3) DESCR(D) PUT(DISABLED)")
	n.curl("PUT /v1/queues/Q", `{"max_depth": null}`).is(200, `"max_depth":11`, `"description":"D"`)
	n.curl("PUT /v1/queues/Q?replace=true", `{"attributes": {"max_depth": 4}}`).is(200, `"max_depth":4`, `"description":""`)
	n.curl("PUT /v1/queues/SYSTEM.DEFAULT.LOCAL.QUEUE", `{"max_depth": null}`).is(200, `"max_depth":5000`)
	n.curl("PUT /v1/queues/Q", `{"colour": null}`).is(400, "colour")
	n.curl("PUT /v1/queues/Q", `{"max_depth": 4, "MAXDEPTH": 5}`).is(400, "the same attribute")
	n.curl("PUT /v1/queues/Q", `{"name": "Q", "max_depth": 5}`).is(400, "inside attributes")
	n.curl("PUT /v1/queues/Q", `{"name": "Q", "type": "alias"}`).is(409)
	n.curl("PUT /v1/queues/Q", `{"name": "R"}`).is(200, "nothing is renamed")
	n.curl("DELETE /v1/queues/Q%20", "").is(404)
}

func TestACopyOfADynamicQueueIsPredefined(t *testing.T) {
	n := withQueue(t, "DEFINE QMODEL(M) DEFTYPE(PERMDYN)")
	n.curl("POST /v1/queues/M/dynamic?name=D", "")
	read := n.curl("GET /v1/queues/D", "").is(200, "PERMDYN").body
	n.curl("PUT /v1/queues/D?replace=true", read).is(200, "PERMDYN")
	n.curl("PUT /v1/queues/COPY", read).is(201, "PREDEFINED")
	n.curl("PUT /v1/queues/M2", n.curl("GET /v1/queues/M", "").body).is(201, "PERMDYN", `"type":"model"`)
}

func TestASubscriptionIsChangedThroughItsAttributes(t *testing.T) {
	n := withQueue(t, "DEFINE SUB(S) TOPICSTR('t') DEST(Q)", "DEFINE QLOCAL(R)")
	read := n.curl("GET /v1/subscriptions/S", "").body
	n.curl("PUT /v1/subscriptions/S", strings.Replace(read, `"queue":"Q"`, `"queue":"R"`, 1)).is(400, "change destination")
	n.curl("PUT /v1/subscriptions/S", strings.Replace(read, `"destination":"Q"`, `"destination":"R"`, 1)).is(200, `"queue":"R"`)
	n.curl("GET /v1/topics/subscribers?topic=t", "").is(200, `"subscription":"S"`)
	n.curl("GET /v1/topics/settings?topic=t", "").is(200, `"topic":"t"`, `"attributes":{"`)
	n.curl("GET /v1/pubsub", "").is(200, `"type":"LOCAL"`, `"total":1`)

	n.curl("POST /v1/subscriptions?topic=t&name=N&timeout=1h", "").is(200)
	n.curl("PUT /v1/subscriptions/N", n.curl("GET /v1/subscriptions/N", "").body).is(200)
	n.curl("DELETE /v1/subscriptions/N", "").is(409, "MQRC_SUBSCRIPTION_IN_USE")
	n.curl("DELETE /v1/subscriptions/NONE", "").is(404, "MQRC_NO_SUBSCRIPTION")
}

func TestSecurityRecords(t *testing.T) {
	n, ctx, none := withQueue(t, "ALTER QMGR CHLAUTH(ENABLED)"), t.Context(), client.ChangeOptions{}
	authority, rules := n.Resources().AuthorityRecords, n.Resources().ChannelAuthRecords
	record := ok(authority.Put(ctx, client.AuthorityRecord{ObjectType: "queue", Profile: "APP/.**", Principal: "a b", Rights: []string{"put", "crt"}}, none))(t)
	record.Rights = []string{"get"}
	ok(authority.Put(ctx, record, client.ChangeOptions{IfMatch: record.ETag}))(t)
	if err := authority.Delete(ctx, record, client.ChangeOptions{IfMatch: record.ETag}); !errors.Is(err, client.ReasonObjectChanged) {
		t.Errorf("a stale tag: %v", err)
	}
	record.Profile = "APP/.X"
	if got := ok(n.EffectiveRights(ctx, record))(t).Rights; !slices.Equal(got, []string{"GET"}) {
		t.Errorf("the effective rights are %v", got)
	}
	n.curl("GET /v1/authority-records?covers=APP/.X&user=a+b&where=rights=GET", "").is(200, `"total":1`)
	n.curl("GET /v1/authority-records?covers=OTHER&user=a+b", "").is(200, `"total":0`)
	n.curl("PUT /v1/authority-records/qmgr/QM1/group/g", `{"rights": []}`).is(201, `"profile":"self"`, `"rights":[]`)
	n.curl("PUT /v1/authority-records/queue/Q/group/g", `{}`).is(400, "needs its rights")
	n.curl("PUT /v1/authority-records/queue/Q/group/g", `{"rights": ["putt"]}`).is(400, "PUT")
	n.curl("GET /v1/authority-records/cue/Q/group/g", "").is(400, "QUEUE")

	rule := ok(rules.Put(ctx, client.ChannelAuthRecord{Profile: "APP.*", Type: "addressmap", Address: "10.*", UserSource: "noaccess"}, none))(t)
	for address, admitted := range map[string]bool{"10.1.1.1": false, "11.1.1.1": true} {
		if got := ok(n.CheckChannel(ctx, "APP.X", client.ChannelAuthRecord{Address: address, ClientUser: "u"}))(t); got.Admitted != admitted || admitted != (len(got.Records) == 0) {
			t.Errorf("%s: %+v", address, got)
		}
	}
	read := n.curl("GET "+rule.Path, "").is(200).body
	n.curl("PUT "+rule.Path, strings.Replace(read, `"address":"10.*"`, `"address":"12.*"`, 1)).is(400, "address=12.")
	n.curl("PUT /v1/channel-auth-records/C/usermap?client_user=u", `{"address": "10.*", "agent_user": "app"}`).is(400, "another channel authentication record")
	n.curl("PUT "+rule.Path, `{"user_source": null, "agent_user": "app"}`).is(200, `"user_source":"MAP"`)
	n.must(rules.Delete(ctx, rule, none))
	n.curl("PUT /v1/channel-auth-records/*/blockaddr", `{"addresses": ["10.*", "11.*"]}`).is(201)
	n.curl("PUT /v1/channel-auth-records/*/blockaddr", `{"addresses": ["12.*"]}`).is(200, `"addresses":["12.*"]`)
	n.curl("DELETE /v1/channel-auth-records/*/blockaddr", "").is(204)
	n.curl("DELETE /v1/channel-auth-records/*/blockaddr", "").is(404)
}

func TestListsShowOnlyWhatTheCallerMaySee(t *testing.T) {
	n := withUsers(t)
	n.config.Auth.SetPolicy(auth.Policy{Users: []auth.User{
		{Name: "admin", Role: auth.Admin, Tokens: []string{auth.HashToken("admin")}}, {Name: "app", Role: auth.Application, Tokens: []string{auth.HashToken("app")}},
	}})
	for _, command := range []string{
		"DEFINE NAMELIST(N)", "SET AUTHREC OBJTYPE(NAMELIST) PROFILE(N) PRINCIPAL('app') AUTHADD(DSP)",
		"SET AUTHREC OBJTYPE(CHANNEL) PROFILE(CH) PRINCIPAL('app') AUTHADD(DSP)", "SET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) PRINCIPAL('app') AUTHADD(INQ)",
	} {
		n.callAs("admin", http.MethodPost, "/v1/mqsc", command)
	}
	for path, want := range map[string]string{
		"namelists": `[{"name":"N"}],"total":1}`, "channels": `[{"name":"CH"}],"total":1}`, "queues": `[{"name":"Q"}],"total":1}`, "listeners": `[],"total":0}`,
	} {
		if got := n.callAs("app", http.MethodGet, "/v1/"+path+"?fields=name", "").Body.String(); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestAChangeShowsNoMoreThanTheCallerMayDisplay(t *testing.T) {
	n := withUsers(t)
	for _, command := range []string{"ALTER QLOCAL(Q) DESCR(PRIVATE)", "SET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) PRINCIPAL('ungranted') AUTHADD(SET)"} {
		n.callAs("admin", http.MethodPost, "/v1/mqsc", command)
	}
	got := n.callAs("ungranted", http.MethodPut, "/v1/queues/Q", `{"PUT": false}`).Body.String()
	if !strings.Contains(got, `"attributes":{"put":false}`) || strings.Contains(got, "depth") {
		t.Errorf("got %s", got)
	}
}

func TestAClientChannelIsGuardedOnThePathOfChannels(t *testing.T) {
	n := withQueue(t, "DEFINE CHANNEL(C) CHLTYPE(CLNTCONN) CONNAME('127.0.0.1(1)')")
	const body = `{"type": "clntconn", "descr": "d"}`
	n.curl("PUT /v1/channels/C", body, "If-None-Match: *").is(412)
	n.curl("PUT /v1/channels/C", body, "If-Match: "+n.curl("GET /v1/client-channels/C", "").header.Get("ETag")).is(200)
}

func TestASubscriptionWhoseNameEndsWithABlankIsDeleted(t *testing.T) {
	n := withQueue(t, "DEFINE SUB(S) TOPICSTR('t') DEST(Q)")
	n.curl("POST /v1/subscriptions?topic=t&name=S%20&durable=true", "").is(200)
	n.curl("DELETE /v1/subscriptions/S%20", "").is(204)
	n.curl("GET /v1/subscriptions?fields=name", "").is(200, `[{"name":"S"}]`)
}

func TestARecordsFieldInAnotherLetterCaseIsRefused(t *testing.T) {
	n := withQueue(t, "SET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) GROUP('g') AUTHADD(PUT)")
	n.curl("PUT /v1/authority-records/queue/Q/group/g", `{"Rights": []}`).is(400, "did you mean rights")
}

func TestErrorsNameWhatTheRequestHas(t *testing.T) {
	n := withQueue(t, "SET CHLAUTH(C) TYPE(ADDRESSMAP) ADDRESS('*') MCAUSER('app')")
	n.curl("POST /v1/channels/C/reset?sequence=SEQNUM", "").is(400, "sequence takes a whole number", `not \"SEQNUM\"`)
	n.curl("POST /v1/channels/C/resolve", "").is(400, "needs action=COMMIT|BACKOUT")
	n.curl("GET /v1/channels/C/check", "").is(400, "either client_user or queue_manager")
	n.curl("PUT /v1/channel-auth-records/C/addressmap?address=*", `{"user_source": "noaccess"}`).is(400, "takes agent_user only with user_source=MAP")
	n.curl("GET /v1/authority-records/cue/Q/group/g", "").is(400, "object_type takes")
}

func TestASharedDefinitionsBodyIsChecked(t *testing.T) {
	n, put := withQueue(t), "PUT /v1/clusters/C/definitions/queues/S"
	n.curl(put, `{"name": "S", "hosts": [], "attributes": {}, "deleted": true}`).is(400, "a deleted definition")
	n.curl(put, `{"hosts": []}`).is(400, "hosts is empty")
}

func TestPagesNeitherSkipNorRepeatWhileQueuesComeAndGo(t *testing.T) {
	n := withQueue(t)
	for i := range 9 {
		n.run(fmt.Sprintf("DEFINE QLOCAL(APP.%d) MAXDEPTH(%d)", i, 10+i%3))
	}
	var got []string
	for q, err := range n.Resources().Queues.All(t.Context(), client.ListOptions{Name: "A*.*", Sort: []string{"-max_depth"}, Fields: []string{"maxdepth"}, Max: 2}) {
		n.must(err)
		if q.Status != nil || !slices.Equal(slices.Collect(maps.Keys(q.Attributes)), []string{"max_depth"}) {
			t.Errorf("got %+v, which has other fields than were chosen", q)
		}
		if got = append(got, q.Name[4:]); len(got)%2 == 0 {
			n.run("DELETE QLOCAL("+q.Name+")", fmt.Sprintf("DEFINE QLOCAL(APP.EARLIER%d) MAXDEPTH(99)", len(got)))
		}
	}
	if want := "2 5 8 1 4 7 0 3 6"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestStatusFieldsAndAttributeTables(t *testing.T) {
	n := withQueue(t, "DEFINE QLOCAL(X) USAGE(XMITQ)", "DEFINE QREMOTE(R) RNAME(Q) RQMNAME(QM2) XMITQ(X)", "DEFINE CHANNEL(C) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(X)")
	n.put("a", "b")
	ok(n.Put(t.Context(), "R", client.PutOptions{}, client.Text("c")))(t)
	n.curl("GET /v1/channels?where=waiting>0&fields=state,waiting", "").is(200, `[{"name":"C","state":"INACTIVE","waiting":1}]`)
	n.curl("GET /v1/queues?where=hiqdepth+gt+1,age>=0&fields=depth", "").is(200, `[{"name":"Q","status":{"depth":2}}]`)
	if got := ok(n.ResetStatistics(t.Context(), "Q"))(t); len(got) != 1 || got[0].Name != "Q" || got[0].PeakDepth != 2 || got[0].MessagesIn != 2 {
		t.Errorf("got %+v", got)
	}
	n.curl("GET /v1/queues/Q", "").lacks("messages_in")
	n.curl("GET /v1/qmgr", "").is(200, `"state":"RUNNING"`, `"started":"2`, `"standby":"NOPERMIT"`)
	n.curl("GET /v1/attributes?name=max_depth&where=resource=queues,type=local", "").
		is(200, `"keyword":"MAXDEPTH"`, `"kind":"integer"`, `"default":5000`, `"min":0,"max":999999999`, `"total":1`)
	n.curl("GET /v1/attributes?where=name=name", "").is(200, `"total":0`) // A body with one of these is taken for what a GET returns.
	n.curl("GET /v1/attributes?where=name=attributes", "").is(200, `"total":0`)
	n.curl("GET /v1/attributes?where=name=hosts", "").is(200, `"total":0`)
	n.curl("GET /v1/clusters?where=members.receivers.state=running&fields=raft.voters.name", "").is(200)
}
