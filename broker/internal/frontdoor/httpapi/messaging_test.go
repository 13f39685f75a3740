package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestEveryFieldSurvivesARestart(t *testing.T) {
	n := withQueue(t)
	moment := time.Date(2020, 1, 2, 3, 4, 5, 6e6, time.UTC)
	sent := client.Message{Body: []byte{0, 0xFF, '\n'}, Descriptor: client.Descriptor{
		MessageID: client.ID{1}, CorrelationID: client.ID{'n', '7'}, CorrelationText: "n7", Format: "OWN", ContentType: "image/png",
		Persistence: client.Persistent, Priority: new(7), Type: 1, ExpiresAt: moment.AddDate(500, 0, 0), DeliverAt: moment,
		ReplyToQueue: "REPLIES", ReplyToQMgr: "QM9", Report: 0x40, Feedback: 3, Encoding: 546, CCSID: 819,
		TypeName: "request", ReportOptions: []string{"pass-correlation-id"},
		UserID: "ann", AccountingToken: []byte{9}, ApplIdentityData: "who", PutApplType: 6, PutApplName: "app", PutTime: moment,
		ApplOriginData: "orig", GroupID: client.ID{3}, SequenceNumber: 2, Offset: 10, Flags: 8, OriginalLength: 99,
		Properties: client.Properties{
			"s": client.String("é\"\n"), "b": client.Bool(true), "l": client.Long(-5), "big": client.Long(1<<63 - 1),
			"d": client.Double(2), "nan": {Type: "float", Value: "NaN"}, "short": {Type: "short", Value: "7"},
			"bytes": {Type: "bytes", Value: "00ff"}, "null": {Type: "null"},
		},
		DeadLetter: &client.DeadLetter{
			Reason: 2053, ReasonName: "MQRC_Q_FULL", Meaning: "the queue holds MAXDEPTH messages",
			Cause: "full", Queue: "A", QMgr: "B", PutApplName: "mover", PutTime: moment,
		},
	}}
	amqpList := client.Message{Body: []byte{0x00, 0x53, 0x77, 0x45}, Descriptor: client.Descriptor{AMQPBody: true}}
	ok(n.Put(t.Context(), "Q", client.PutOptions{}, sent, amqpList))(t)
	n.restart()
	got := ok(n.Get(t.Context(), "Q", client.GetOptions{Max: 5}))(t)
	n.are(got, string(sent.Body), string(amqpList.Body))
	if !reflect.DeepEqual(got[0], sent) || !got[1].AMQPBody {
		t.Errorf("got  %s\nwant %s", ok(json.Marshal(got))(t), ok(json.Marshal(sent))(t))
	}
	n.holds()
}

func TestPutsArePersistentUnlessToldOtherwise(t *testing.T) {
	n := withQueue(t)
	n.curl("POST /v1/queues/Q/messages", `{"messages": [{"text": "default"}, {"text": "", "persistence": "persistent"},
		{"text": "no", "persistence": "non_persistent"}, {"text": "queue's", "persistence": "as_queue"}]}`).is(201)
	n.curl("POST /v1/queues/Q/messages/raw", "raw").is(201)
	n.holds("default", "", "no", "queue's", "raw")
	n.restart()
	n.holds("default", "", "raw")
}

func TestJSONAsPeopleTypeIt(t *testing.T) {
	n := withQueue(t)
	n.curl("POST /v1/queues/Q/messages?expiry=1h",
		"\uFEFF"+`{"text": "<é>", "properties": {"n": 5, "x": 1.5, "t": {"type": "byte", "value": 3}}}`+"\r\n").is(201)
	n.curl("POST /v1/queues/Q/get", "{}").is(200, `"text":"<é>"`, `"format":"MQSTR"`, `"expires_at":`,
		`"n":5`, `"x":{"type":"double","value":"1.5"}`, `"t":{"type":"byte","value":"3"}`)
	n.curl("POST /v1/queues/Q/get", "").is(200, `{"messages":[]}`)
}

func TestATimeThatJSONCannotWriteStillLetsTheMessageOut(t *testing.T) {
	n := withQueue(t)
	n.curl("POST /v1/queues/Q/messages", `{"text": "late", "expires_at": "9999-12-31T23:00:00-12:00"}`).is(201)
	n.holds("late")
}

func TestRawBodies(t *testing.T) {
	n := withQueue(t)
	id := strings.Repeat("ab", 24)
	n.curl("POST /v1/queues/Q/messages/raw?priority=9&reply_to_queue=R&correlation_id="+id, "\x00\xff", "Content-Type: image/png").is(201)
	n.curl("POST /v1/queues/Q/messages/raw", "a=b", "Content-Type: application/x-www-form-urlencoded").is(201)
	n.curl("GET /v1/queues/Q/messages", "").is(200, `"base64":"AP8="`, `"priority":9`, `"text":"a=b"`)

	got := n.curl("POST /v1/queues/Q/get/raw?hold=1m", "").is(200, "\x00\xff").
		has("Content-Type", "image/png").has("Ferry-Correlation-Id", id).has("Ferry-Reply-To-Qmgr", "QM1")
	n.curl("POST /v1/holds/"+got.header.Get("Ferry-Hold")+"/ack", "").is(200, "acknowledged")
	n.curl("POST /v1/queues/Q/get/raw", "").is(200, "a=b").has("Content-Type", rest.PlainText)
	n.curl("POST /v1/queues/Q/get/raw", "").is(204)
}

func TestABatchIsAllOrNothing(t *testing.T) {
	n := withQueue(t, "ALTER QLOCAL(Q) MAXDEPTH(3)")
	n.put("a")
	n.refused(second(n.Put(t.Context(), "Q", client.PutOptions{}, texts("b", "c", "d")...)), reason.QueueFull)
	n.put("e", "f")
	n.holds("a", "e", "f")
}

func TestGetsSelectAndWait(t *testing.T) {
	n := withQueue(t)
	ids := n.put("a", "b", "c")
	reply := client.Text("reply")
	reply.CorrelationID = ids[0]
	ok(n.Put(t.Context(), "Q", client.PutOptions{}, reply))(t)
	get := func(options client.GetOptions) []client.Message { return ok(n.Get(t.Context(), "Q", options))(t) }
	n.are(get(client.GetOptions{Max: 9, CorrelationID: ids[0]}), "reply")
	n.are(get(client.GetOptions{MessageID: ids[1]}), "b")
	n.are(get(client.GetOptions{MessageID: ids[1], Wait: time.Millisecond}))
	n.are(get(client.GetOptions{Max: 9}), "a", "c")

	var got []client.Message
	outcome := n.waitingGet(func(options client.GetOptions) (err error) {
		got, err = n.Get(t.Context(), "Q", options)
		return err
	})
	n.put("late")
	n.must(outcome())
	n.are(got, "late")
}

func TestBrowseFollowsItsCursorWhileTheQueueChanges(t *testing.T) {
	n := withQueue(t)
	n.put("a", "b", "c")
	var page client.Page
	next := func(want ...string) {
		t.Helper()
		page = ok(n.Browse(t.Context(), "Q", client.BrowseOptions{Max: 2, Cursor: page.Cursor}))(t)
		n.are(page.Messages, want...)
	}
	next("a", "b")
	ok(n.Get(t.Context(), "Q", client.GetOptions{Max: 2}))(t)
	next("c")
	next()
	n.put("d")
	next("d")
}

func TestAnIdempotentPutIsRepeatedHarmlessly(t *testing.T) {
	n := withQueue(t)
	options := client.PutOptions{IdempotencyKey: "k"}
	n.loseAnswers.Store(3)
	first := ok(n.retrying().Put(t.Context(), "Q", options, texts("a", "b")...))(t)
	n.restart()
	again := ok(n.Put(t.Context(), "Q", options, texts("a", "b")...))(t)
	if !again.Repeated || !reflect.DeepEqual(first, again) || again.MessageIDs[1] != n.browse("Q")[1].MessageID {
		t.Errorf("got %v, and then %v", first, again)
	}
	n.refused(second(n.Put(t.Context(), "Q", options, texts("other")...)), reason.OptionsError)
	n.holds("a", "b")
}

func TestAPutWithoutAKeyIsNotRepeated(t *testing.T) {
	n := withQueue(t)
	n.loseAnswers.Store(1)
	if _, err := n.retrying().Put(t.Context(), "Q", client.PutOptions{}, client.Text("a")); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
	n.holds("a")
}

func TestAwkwardQueueNames(t *testing.T) {
	n := withQueue(t)
	for _, name := range []string{"a/b", "100%", "..", "x/../get", "%2F"} {
		ok(n.SetQueue(t.Context(), name, nil))(t)
		ok(n.Put(t.Context(), name, client.PutOptions{}, client.Text(name)))(t)
		n.are(n.browse(name), name)
	}
}

func TestBadRequestsNameTheCauseAndChangeNothing(t *testing.T) {
	n := withQueue(t, "DEFINE QLOCAL(SMALL) MAXMSGL(2)", "DEFINE QLOCAL(SHUT) PUT(DISABLED) GET(DISABLED)", "ALTER QMGR MAXMSGL(32768)")
	n.put("kept")
	const putQ, getQ = "POST /v1/queues/Q/messages", "POST /v1/queues/Q/get"
	for _, c := range []struct {
		request, body string
		status        int
		cause         string
	}{
		{putQ, "", 400, "the body is empty"},
		{putQ, "hello", 400, "not JSON"},
		{putQ, `{"text": "a"`, 400, "ends too early"},
		{putQ, `{"text": "a"} {"text": "b"}`, 400, "something follows"},
		{putQ, `["a"]`, 400, "takes an object"},
		{putQ, "{\"text\": \"\xe9\"}", 400, "not in UTF-8"},
		{putQ, `{"txt": "a"}`, 400, `did you mean text?`},
		{putQ, `{"messages": [{"text": "a", "priorty": 1}]}`, 400, `did you mean priority?`},
		{putQ, `{"text": "a", "priorty": 1}`, 400, `unknown field \"priorty\"`},
		{putQ, `{"messages": [{"text": "a", "dead_letter": {"x": 1}}]}`, 400, `unknown field \"x\"`},
		{putQ, `{"text": "a", "priority": "high"}`, 400, `\"priority\" takes a whole number`},
		{putQ, `{"text": "a", "priority": 265}`, 400, "2050"},
		{putQ, `{"text": "a", "persistence": "yes"}`, 400, "non_persistent"},
		{putQ, `{"text": "a", "message_id": "12"}`, 400, "48 hexadecimal digits"},
		{putQ, `{"text": "a", "type": 1}`, 400, "2027"},
		{putQ, `{"text": "a", "properties": {"p": [1]}}`, 400, "must be a string"},
		{putQ, `{"text": "a", "properties": {"p": {"type": "byte", "value": 300}}}`, 400, "-128 to 127"},
		{putQ, `{"text": "a", "transmission": {"queue": "X"}}`, 400, "2260"},
		{putQ, `{"text": "a", "base64": ""}`, 400, "either"},
		{putQ, `{"base64": "!"}`, 400, "base64"},
		{putQ, `{"base64": "/w==", "format": "MQSTR"}`, 400, "UTF-8"},
		{putQ, `{"messages": []}`, 400, "one message or more"},
		{putQ, `{"messages": [{"text": "a"}, {}]}`, 400, "message 2"},
		{putQ, `{"messages": [{"text": "a"}], "priority": 1}`, 400, "no field but"},
		{putQ, `{"messages": [{}` + strings.Repeat(",{}", 5000) + `]}`, 413, "at most 1000"},
		{putQ + "?expiry=5", `{"text": "a"}`, 400, "with its unit"},
		{putQ + "?qmgr=QM9", `{"text": "a"}`, 404, "2087"},
		{putQ + "?unit=nonsense", `{"text": "a"}`, 404, "not the id of a unit"},
		{putQ + "/raw", strings.Repeat("x", 32769), 413, "MAXMSGL"},
		{"POST /v1/queues/SMALL/messages/raw", "abc", 413, "2030"},
		{"POST /v1/queues/SHUT/messages/raw", "a", 409, "2051"},
		{"POST /v1/queues/q/messages/raw", "a", 404, "2085"},
		{"POST /v1/queues/SHUT/get", "", 409, "2016"},
		{getQ + "?wiat=1s", "", 400, "wait"},
		{getQ + "?wait=11m", "", 400, "10m0s"},
		{getQ + "?max=1001", "", 400, "1 to 1000"},
		{getQ + "?max=1&max=2", "", 400, "twice"},
		{getQ + "?message_id=", "", 400, "is empty"},
		{getQ + "?message_id=zz", "", 400, "48 hexadecimal digits"},
		{getQ + "?max=1;wait=1s", "", 400, "malformed"},
		{getQ + "?hold=1m&unit=x", "", 400, "not both"},
		{getQ, `{"hold": "1m"}`, 400, "in the query"},
		{"GET /v1/queues/Q/get", "", 405, "takes POST"},
		{"GET /v1/queues/Q/messages?cursor=x", "", 400, "cursor"},
		{"GET /v2/queues", "", 404, "openapi.yaml"},
		{"PUT /v1/queues/Q", `{"max_dept": 1}`, 400, "max_depth"},
		{"PUT /v1/queues/Q", `{"type": "alias"}`, 409, "4002"},
		{"PUT /v1/queues/Q", `{"type": "topic"}`, 400, "alias, local"},
		{"PUT /v1/queues/bad-name", `{}`, 400, "2152"},
		{"DELETE /v1/queues/Q", "", 409, "2055"},
		{"DELETE /v1/queues/Q?purge=yes", "", 400, "true or false"},
		{"POST /v1/mqsc", strings.Repeat(" ", 256<<10+1), 413, "limit"},
	} {
		n.curl(c.request, c.body).is(c.status, c.cause)
	}
	n.curl(putQ+"/raw", "x", "Content-Encoding: gzip").is(415, "gzip")
	n.curl(putQ+"/raw", "x", "Idempotency-Key: ").is(400, "is empty")
	huge := client.Message{Body: make([]byte, batchAllowance)}
	n.refused(second(n.Put(t.Context(), "Q", client.PutOptions{}, huge)), reason.MessageTooBigForQMgr)
	n.holds("kept")
}

func TestAWebPageCannotDriveIt(t *testing.T) {
	n := withQueue(t)
	n.put("kept")
	fill := strings.NewReplacer("{queue}", "Q", "{qmgr}", "QM1", "{", "", "}", "")
	for _, e := range routes(n.config) {
		if e.Path == "/healthz" || e.Path == "/readyz" {
			n.curl("GET "+e.Path, "", "Host: balancer.example").is(200)
			continue
		}
		request := e.Method + " " + fill.Replace(e.Path)
		n.curl(request, "", "Host: rebound.example:9080").is(403, "host name")
		n.curl(request, "", "Origin: http://page.example").is(403, "origin")
		if e.Method == http.MethodPost && strings.HasSuffix(e.Path, "/login") {
			continue // IBM's clients send no CSRF header here.
		}
		if ibm := strings.HasPrefix(e.Path, "/ibmmq/"); ibm && (e.Method != http.MethodGet || strings.Contains(e.Path, "/messaging/")) {
			n.curl(request, "", "-"+web.CSRFHeader).is(400, "MQWB0100E")
		} else if e.Method != http.MethodGet {
			n.curl(request, "", "-"+web.CSRFHeader).is(403, web.CSRFHeader)
		}
	}
	for _, origin := range []string{"null", "http://127.0.0.1:1"} {
		n.curl("POST /v1/queues/Q/get", "", "Origin: "+origin).is(403)
	}
	n.curl("OPTIONS /v1/queues/Q/get", "", "Origin: http://page.example").is(405).has("Access-Control-Allow-Origin", "")
	n.holds("kept")
	for _, host := range []string{"localhost:9080", "[::1]:9080", "10.1.2.3", "MQ.example.:80"} {
		n.curl("GET /v1/status", "", "Host: "+host, fmt.Sprint("Origin: http://", host), "-"+web.CSRFHeader).is(200)
	}
}

func FuzzPutBody(f *testing.F) {
	f.Add([]byte(`{"text": "a", "properties": {"p": {"type": "short", "value": 7}, "q": 1.5}}`))
	f.Add([]byte(`{"messages": [{"base64": "AFN3RQ==", "amqp_body": true, "put_time": "2020-01-01T00:00:00Z"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var body putBody
		if web.DecodeJSON(data, &body) != nil {
			return
		}
		messages, err := body.messages()
		if err != nil {
			return
		}
		for _, m := range messages {
			var read client.Message
			if err := json.Unmarshal(ok(json.Marshal(toJSON(m)))(t), &read); err != nil || string(read.Body) != string(m.Content.Body().Bytes) {
				t.Errorf("a message that was accepted reads back as %q, %v", read.Body, err)
			}
		}
	})
}
