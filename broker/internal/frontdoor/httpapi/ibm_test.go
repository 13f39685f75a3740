package httpapi

import (
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
)

const (
	ibmV2   = " /ibmmq/rest/v2/messaging/qmgr/QM1/queue/Q/message"
	ibmV3   = " /ibmmq/rest/v3/messaging/qmgr/QM1/queue/Q/message"
	ibmText = "Content-Type: text/plain;charset=UTF-8"

	ibmMessageID     = "ibm-mq-md-messageId"
	ibmCorrelationID = "ibm-mq-md-correlationId"
	ibmExpiry        = "ibm-mq-md-expiry"
	ibmPersistence   = "ibm-mq-md-persistence"
	ibmReplyTo       = "ibm-mq-md-replyTo"
	ibmPriority      = "ibm-mq-md-priority"
	ibmProperties    = "ibm-mq-usr"
)

func TestIBMPutBrowseAndGet(t *testing.T) {
	n := withQueue(t)
	for _, version := range []string{"v1", "v2"} {
		url := strings.Replace(ibmV2, "v2", version, 1)
		correlation := strings.Repeat("0A", 24)
		n.curl("POST"+url, "first", ibmText, "-"+web.CSRFHeader, web.IBMCSRFHeader+": ", "Authorization: Basic YXBwOnBhc3M=").is(201)
		id := n.curl("POST"+url, "é", ibmText, ibmCorrelationID+": "+correlation, ibmPersistence+": persistent",
			ibmReplyTo+": R@QM2", ibmExpiry+": 600000").is(201).header.Get(ibmMessageID)
		if m := n.browse("Q")[1]; m.MessageID.String() != id || *m.Priority != 4 {
			t.Errorf("the put said %s, and left %+v", id, m)
		}
		n.curl("GET"+url+"list", "").is(200, `{"messageId":"`+id+`","correlationId":"`+strings.ToLower(correlation)+`","format":"MQSTR"}`)
		n.curl("GET"+url+"?messageId="+id, "").is(200, "é")
		got := n.curl("DELETE"+url+"?correlationId="+correlation, "").is(200, "é").
			has(ibmMessageID, id).has(ibmPersistence, "persistent").has(ibmReplyTo, "R@QM2").has("Content-Type", rest.PlainText)
		if left, _ := strconv.Atoi(got.header.Get(ibmExpiry)); left <= 0 || left > 600000 {
			t.Errorf("the expiry is %q", got.header.Get(ibmExpiry))
		}
		n.curl("DELETE"+url+"?messageId="+strings.Repeat("0", 48), "").is(200, "first").
			has(ibmPersistence, "nonPersistent").has(ibmExpiry, "unlimited")
		n.curl("DELETE"+url+"?wait=1", "").is(204)
		n.curl("GET"+url, "").is(204)
	}
}

func TestIBMVersion3(t *testing.T) {
	n := withQueue(t, "ALTER QLOCAL(Q) DEFPRTY(2)")
	long := strings.Repeat("x", 30)
	n.curl("POST"+ibmV3, "one", ibmText, ibmCorrelationID+": "+long+"1").is(201)
	id := n.curl("POST"+ibmV3, "two", ibmText, ibmCorrelationID+": "+long+"2", ibmPriority+": 1",
		ibmProperties+`: s;"a;b,\"c\"";string, n; 5; integer`, ibmProperties+": b;true;boolean").is(201).header.Get(ibmMessageID)
	if m := n.browse("Q")[1]; "ID:"+m.MessageID.String() != id || m.Properties["s"] != client.String(`a;b,"c"`) {
		t.Errorf("the put said %s, and left %+v", id, m)
	}
	n.curl("GET"+ibmV2, "").is(200).has(ibmCorrelationID, message.IDOfText([]byte(long+"1")).String())
	if list := n.curl("GET"+ibmV3+"list?limit=1", "").is(200, long+"1"); strings.Contains(list.body, id) {
		t.Errorf("the list is past its limit: %s", list.body)
	}
	n.curl("DELETE"+ibmV3+"?correlationId="+long+"2", "").is(200, "two").has(ibmCorrelationID, long+"2").has(ibmPriority, "1").
		has(ibmProperties, `b;true;boolean,n;5;integer,s;"a;b,\"c\"";string`)
	n.curl("DELETE"+ibmV3, "").is(200, "one").has(ibmPriority, "2")

	n.curl("POST /v1/queues/Q/messages", `{"text": "a", "correlation_text": "x\r\ny: z\u0000"}`).is(201)
	n.curl("DELETE"+ibmV3, "").is(200).has(ibmCorrelationID, "ID:"+message.IDOfText([]byte("x\r\ny: z\x00")).String())

	n.curl("POST"+ibmV3, "jms", ibmText, ibmCorrelationID+": ID:5c1f-0e6a:1:1").is(201)
	n.curl("DELETE"+ibmV3+"?correlationId=ID:5c1f-0e6a:1:1", "").is(200, "jms").has(ibmCorrelationID, "ID:5c1f-0e6a:1:1")
}

func TestIBMRefusals(t *testing.T) {
	n := withQueue(t, "ALTER QLOCAL(Q) MAXDEPTH(1)")
	for _, header := range []string{
		ibmExpiry + ": -1", ibmPersistence + ": yes", ibmPriority + ": 10", ibmCorrelationID + ": ID:12",
		ibmProperties + ": name", ibmProperties + ": n;x;long", ibmProperties + ": n;1;long,n;2;long",
	} {
		n.curl("POST"+ibmV3, "a", ibmText, header).is(400, `"type":"rest"`)
	}
	n.curl("POST"+ibmV2, "a", ibmText, ibmPriority+": 1").is(400, "v3")
	n.curl("POST"+ibmV2, "\xff", ibmText).is(400, "UTF-8")
	n.curl("POST"+ibmV2, "a", "Content-Type: application/octet-stream").is(415)
	n.curl("POST"+ibmV2, "a", "Content-Type: text/plain;charset=iso-8859-1").is(415)
	n.curl("POST"+strings.Replace(ibmV2, "QM1", "qm1", 1), "a", ibmText).is(404, `"msgId":"MQWB0009E"`, `"reasonCode":2058`)
	n.curl("POST"+strings.Replace(ibmV2, "/Q/", "/NONE/", 1), "a", ibmText).is(404, `"completionCode":2,"reasonCode":2085`)

	n.curl("POST /v1/queues/Q/messages/raw", "\xff").is(201)
	n.curl("POST"+ibmV2, "a", ibmText).is(500, "2053")
	n.curl("DELETE"+ibmV2, "").is(501, "not text")
	n.curl("GET"+ibmV2, "").is(501)
	if left := n.browse("Q"); len(left) != 1 || left[0].BackoutCount != 1 {
		t.Errorf("the binary message is left as %+v", left)
	}
	n.run("ALTER QLOCAL(Q) PUT(DISABLED) GET(DISABLED)")
	n.curl("POST"+ibmV2, "a", ibmText).is(405, "2051")
	n.curl("DELETE"+ibmV2, "").is(405, "2016")
	n.curl("GET"+ibmV2+"list", "").is(200, `{"messages":[]}`)
}

func TestIBMAdministration(t *testing.T) {
	n := withQueue(t)
	n.put("a")
	run := func(body string) answer { return n.curl("POST /ibmmq/rest/v2/admin/action/qmgr/QM1/mqsc", body) }
	run(`{"type": "runCommand", "parameters": {"command": "DEFINE QLOCAL(Q2)"}}`).
		is(200, `"text":["AMQ8006I`, `"overallCompletionCode":0,"overallReasonCode":0`)
	run(`{"type": "runCommand", "parameters": {"command": "DISPLAY QLOCAL(Q*) CURDEPTH"}}`).
		is(200, `CURDEPTH(1)"]},{"completionCode":0,"reasonCode":0,"text":["AMQ8409I`)
	run(`{"type": "runCommandJSON", "command": "DEFINE", "qualifier": "QLOCAL", "name": "Q2", "parameters": {"REPLACE": "YES", "MAXDEPTH": "7"}}`).
		is(200, `"overallReasonCode":0`)
	run(`{"type": "runCommandJSON", "command": "display", "qualifier": "qlocal", "name": "Q2", "responseParameters": ["maxdepth"]}`).
		is(200, `"parameters":{"maxdepth":7,"queue":"Q2","type":"QLOCAL"}`)
	run(`{"type": "runCommandJSON", "command": "display", "qualifier": "qlocal", "name": "NONE"}`).
		is(200, `"completionCode":2,"reasonCode":2085,"message":["AMQ8147E`, `"overallCompletionCode":2,"overallReasonCode":3008`)
	run(`{"type": "run"}`).is(400, "runCommandJSON")
	run(`{"type": "runCommand", "command": "PING QMGR"}`).is(400, "takes only")

	n.curl("GET /ibmmq/rest/v3/admin/qmgr", "", "-"+web.CSRFHeader).is(200, `{"qmgr":[{"name":"QM1","state":"running"}]}`)
	n.curl("GET /ibmmq/rest/v1/admin/qmgr/QM1?status=*", "").is(200, `"started"`)
	n.curl("GET /ibmmq/rest/v2/admin/qmgr?state=ended", "").is(200, `{"qmgr":[]}`)
	n.curl("GET /ibmmq/rest/v2/admin/qmgr/QM2", "").is(404, "MQWB0009E")
	n.curl("GET /ibmmq/rest/v1/admin/qmgr/QM1/queue?type=local&status=status.currentDepth", "").
		is(200, `{"name":"Q","type":"local","status":{"currentDepth":1,`)
	n.curl("GET /ibmmq/rest/v1/admin/qmgr/QM1/queue/NONE", "").is(404, "2085")
}
