package pubsub

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func post(t *testing.T, n *ferrytest.Node, path, body string, status int) io.ReadCloser {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, n.URL()+path, strings.NewReader(body))
	must(t, err)
	request.Header = http.Header{"Ibm-Mq-Rest-Csrf-Token": {""}, "Content-Type": {"text/plain"}}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != status {
		t.Fatalf("%s: status %d", path, response.StatusCode)
	}
	return response.Body
}

func TestIBMsRESTPublishes(t *testing.T) {
	n := startNode(t, "")
	subscribe(n, "INNER", "a/message/b")
	subscribe(n, "OUTER", "/a/")
	const base = "/ibmmq/rest/v3/messaging/qmgr/QM1/topic/"
	post(t, n, base+"a/message/b/message", "one", http.StatusCreated)
	post(t, n, base+"%2Fa%2F/message", "two", http.StatusCreated)
	post(t, n, base+"a", "none", http.StatusNotFound)
	wantMessages(t, n, "INNER", "one")
	wantMessages(t, n, "OUTER", "two")
}

type streamLine struct {
	Messages []client.Message
	Hold     string
	Error    client.Error
}

func stream(t *testing.T, n *ferrytest.Node, query string) (next func() streamLine, disconnect func() error) {
	body := post(t, n, "/v1/subscribe?"+query, "", http.StatusOK)
	decoder := json.NewDecoder(body)
	next = func() (l streamLine) {
		must(t, decoder.Decode(&l))
		return l
	}
	next()
	return next, body.Close
}

func TestAStreamEndsItsSubscriptionAndSaysWhyItStops(t *testing.T) {
	n := startNode(t, "")
	post(t, n, "/v1/subscribe?topic=a/+", "", http.StatusBadRequest)
	next, disconnect := stream(t, n, "topic=a/%2B")
	post(t, n, "/v1/publish/raw?topic=a/b", "hello", http.StatusCreated)
	if l := next(); len(l.Messages) != 1 || string(l.Messages[0].Body) != "hello" || l.Messages[0].Topic != "a/b" || l.Hold != "" {
		t.Errorf("%+v", l)
	}
	must(t, disconnect())
	n.AwaitMQSC("DIS PUBSUB", "SUBCOUNT(0)")
	next, _ = stream(t, n, "topic=a")
	n.Stop()
	if l := next(); l.Error.Reason != 2161 {
		t.Errorf("%+v", l)
	}
}

func TestADurableStreamLosesNothingUnacknowledged(t *testing.T) {
	n := startNode(t, "")
	next, disconnect := stream(t, n, "topic=t&name=D&durable=true&max=1")
	n.MustRun("1\n2\n3\n", "pub", "t")
	post(t, n, "/v1/holds/"+next().Hold+"/ack", "", http.StatusOK)
	if l := next(); string(l.Messages[0].Body) != "2" {
		t.Errorf("%+v", l)
	}
	must(t, disconnect())
	n.AwaitMQSC("DIS SBSTATUS(D)", "HANDLES(0)")
	all, err := n.Client().Subscriptions(t.Context(), "")
	must(t, err)
	wantMessages(t, n, all[0].Queue, "2 3")
}
