// Package operate tests an operator's tools through real processes.
package operate

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must

func request(t *testing.T, n *ferrytest.Node, method, path string, headers ...string) (http.Header, string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, n.URL()+path, nil)
	must(t, err)
	for _, header := range append(headers, "Ferry-CSRF: 1", "Authorization: Bearer "+n.Login.Token) {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	answer, err := (&http.Transport{TLSClientConfig: n.ClientConfig().TLS}).RoundTrip(r)
	must(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if err != nil || answer.StatusCode >= 300 {
		t.Fatalf("%s: %s %s %v", path, answer.Status, text, err)
	}
	return answer.Header, string(text)
}

func TestSIGHUPAppliesWhatItCanAndNamesTheRest(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1")
	n.Configure(`queue "A" {}`)
	n.Start().MustRun("kept", "put", "A")
	conn, err := amqp.Dial(t.Context(), n.AMQPURL(), nil)
	must(t, err)
	defer conn.Close()
	token, hash := broker.NewToken()
	admin := "user \"root\" {\n role = \"admin\"\n tokens = [\"" + hash + "\"]\n}\n"
	n.Configure(admin + "trace_history = 5\nqueue \"A\" { max_depth = 9 }\nqueue \"B\" {}")
	process, err := os.FindProcess(n.PID())
	must(t, err)
	must(t, process.Signal(syscall.SIGHUP))
	n.AwaitLog("only at a restart: settings=trace_history")
	testwait.Receive(t, conn.Done())
	n.Expect("", "status", 1, "log in")
	n.Login.Token = token
	n.Expect("DIS QL(A)\nDIS QL(B)", "mqsc", 0, "MAXDEPTH(9)", "CURDEPTH(1)")
	n.Expect("", "status", 0, "trace_history has changed")

	n.Configure(admin + "queue \"C\" {}\nqueue \"D\" { max_dept = 1 }")
	n.Expect("", "reload", 1, "node.hcl:6", "max_depth")
	n.Expect("DIS QL(C)", "mqsc", 10)
	n.Configure(`queue "A" {}`)
	n.Expect("", "reload", 1, "let everybody in")
}

func TestTraceContextCrossesEveryHop(t *testing.T) {
	t.Parallel()
	const parent, state = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "vendor=a,other=b"
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	nodes[0].MQSC("DEF QL(Q) CLUSTER(C)\nDEF QL(COPY)\nDEF TOPIC(T) TOPICSTR('t')\nDEF QA(PUB) TARGTYPE(TOPIC) TARGET(T) CLUSTER(C)\nDEF SUB(S) TOPICSTR('t') DEST(COPY)")
	nodes[1].MQSC("DEF QL(REPLY)")
	for _, span := range []string{parent, parent[:36] + "1111111111111111-01"} { // A repeat comes from another span.
		request(t, nodes[1], "POST", "/v1/queues/PUB/messages/raw", "traceparent: "+span, "tracestate: "+state, "Idempotency-Key: k")
	}
	session := nodes[0].AMQPSession()
	receiver, err := session.NewReceiver(t.Context(), "COPY", nil)
	must(t, err)
	m, err := receiver.Receive(t.Context(), nil)
	must(t, err)
	sender, err := session.NewSender(t.Context(), "REPLY@QM2", nil)
	must(t, err)
	must(t, sender.Send(t.Context(), &amqp.Message{Value: "x", ApplicationProperties: m.ApplicationProperties}, nil))
	if header, _ := request(t, nodes[1], "POST", "/v1/queues/REPLY/get/raw?wait=1m"); header.Get("traceparent") != parent || header.Get("tracestate") != state {
		t.Errorf("got %v", header)
	}
	nodes[1].MustRun("x", "put", "Q", "--report", "coa", "--reply-to", "REPLY", "-p", "traceparent="+parent)
	if header, _ := request(t, nodes[1], "POST", "/v1/queues/REPLY/get/raw?wait=1m"); header.Get("traceparent") != parent {
		t.Errorf("the report has %v", header)
	}
	request(t, nodes[1], "POST", "/v1/queues/REPLY/messages/raw", "traceparent: 00-nonsense")
	if header, _ := request(t, nodes[1], "POST", "/v1/queues/REPLY/get/raw"); header.Get("traceparent") != "" {
		t.Errorf("got %v", header)
	}
}

func TestAClusterMemberHasMetrics(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(2, 1, "")
	nodes[1].MQSC("DEF QL(Q) CLUSTER(C)")
	nodes[0].MustRun("x", "put", "Q")
	nodes[1].AwaitDepth("Q", 1)
	_, metrics := request(t, nodes[0], "GET", "/metrics")
	for _, want := range []string{
		`ferry_raft_leader{cluster="C"} 1`, `ferry_gossip_members{cluster="C",liveness="up"} 2`, `ferry_journal_sync_seconds_bucket{le="0.001"}`,
		`ferry_channel_state{channel="C.QM2",state="RUNNING",type="CLUSSDR"} 1`,
		`ferry_channel_state{channel="SYSTEM.DEF.AMQP",state="RUNNING",type="AMQP"} 1`,
	} {
		if !strings.Contains(metrics, "\n"+want) {
			t.Errorf("there is no %s", want)
		}
	}
}

func TestTheShellCompletesQueues(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(ORDERS)")
	n.Expect("", "__complete get OR", 0, "ORDERS\n")
	n.Expect("", "completion bash", 0, "__start_ferry")
	n.Expect("", "version", 0, "ferry version ", "go1.")
}
