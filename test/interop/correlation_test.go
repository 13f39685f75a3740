package interop

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const ibmCorrelation = "ibm-mq-md-correlationId"

// callIBM puts to a queue or gets from it, and returns the answer's headers.
func callIBM(t *testing.T, node *ferrytest.Node, version int, method, queue, query, correlation string) http.Header {
	t.Helper()
	address := fmt.Sprintf("%s/ibmmq/rest/v%d/messaging/qmgr/%s/queue/%s/message?%s", node.URL(), version, node.Name, queue, query)
	r, err := http.NewRequestWithContext(testwait.Context(t), method, address, nil)
	must(t, err)
	r.Header = http.Header{"Ferry-Csrf": {"1"}, "Content-Type": {"text/plain"}, "Ibm-Mq-Md-Persistence": {"persistent"}}
	if correlation != "" {
		r.Header.Set(ibmCorrelation, correlation)
	}
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK && response.StatusCode != http.StatusCreated {
		t.Fatalf("%s %s with %q: %s %s", method, address, correlation, response.Status, answer)
	}
	return response.Header
}

// takeRequest gets from REQUESTS through IBM's calls, or version 0 through /v1. It returns a function that echoes the correlation id to REPLIES.
func takeRequest(t *testing.T, node *ferrytest.Node, version int) (reply func()) {
	if version > 0 {
		id := callIBM(t, node, version, http.MethodDelete, "REQUESTS", "", "").Get(ibmCorrelation)
		return func() { callIBM(t, node, version, http.MethodPost, "REPLIES", "", id) }
	}
	got, err := node.Client().Get(testwait.Context(t), "REQUESTS", client.GetOptions{})
	must(t, err)
	answer := client.Text("answer")
	answer.CorrelationID = got[0].CorrelationID
	return func() {
		_, err := node.Client().Put(testwait.Context(t), "REPLIES", client.PutOptions{}, answer)
		must(t, err)
	}
}

func receiveWhere(t *testing.T, node *ferrytest.Node, queue, selector string) *amqp.Message {
	t.Helper()
	var options amqp.ReceiverOptions
	if selector != "" {
		options.Filters = []amqp.LinkFilter{amqp.NewSelectorFilter(selector)}
	}
	receiver := newReceiver(t, node, queue, options)
	got, err := receiver.Receive(testwait.Context(t), nil)
	if err != nil {
		t.Fatalf("nothing came for %q: %v", selector, err)
	}
	must(t, receiver.AcceptMessage(testwait.Context(t), got))
	must(t, receiver.Close(testwait.Context(t)))
	return got
}

var correlationIDs = []string{
	"order-17", "ID:" + strings.Repeat("aB", 24), strings.Repeat("ab", 24), "ID:5c1f0e6a-8f0b-4d0e-9a55-0d1c2b3a4f5e:1:1:1-1", "ID:12", " färja\t",
}

func sendRequest(t *testing.T, sender *amqp.Sender, id any) {
	request := durable("question")
	request.Properties = &amqp.MessageProperties{CorrelationID: id}
	must(t, sender.Send(testwait.Context(t), request, nil))
}

func TestAnEchoedCorrelationIDComesBackAsItWasSent(t *testing.T) {
	t.Parallel()
	node := startNode(t, "QM1", "REQUESTS", "REPLIES")
	sender := newSender(t, node, "REQUESTS")
	ids := []any{uint64(17), amqp.UUID{1}, []byte("short"), []byte(strings.Repeat("\xab", 24))}
	for _, id := range correlationIDs {
		ids = append(ids, id)
	}
	for version := range 4 {
		for _, id := range ids {
			sendRequest(t, sender, id)
			takeRequest(t, node, version)()
			if got := receiveWhere(t, node, "REPLIES", "").Properties.CorrelationID; fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", id) {
				t.Errorf("through version %d, %#v comes back as %#v", version, id, got)
			}
		}
	}
}

func TestARequesterSelectsItsReplyAfterARestart(t *testing.T) {
	t.Parallel()
	node := startNode(t, "QM1", "REQUESTS", "REPLIES")
	sender := newSender(t, node, "REQUESTS")
	ids := append([]string{strings.Repeat("long ", 100)}, correlationIDs...)
	var replies []func()
	for version := range 4 {
		for _, id := range ids {
			sendRequest(t, sender, id)
			replies = append(replies, takeRequest(t, node, version))
		}
	}
	node.Stop()
	node.Start()
	for _, reply := range replies {
		reply()
	}
	for _, form := range []string{"JMSCorrelationID = '%s'", "'%s' = JMSCorrelationID OR JMSType = 'x'", "JMSCorrelationID IN ('x', '%s')", "NOT JMSCorrelationID <> '%s'"} {
		for _, id := range ids {
			if got := receiveWhere(t, node, "REPLIES", fmt.Sprintf(form, id)).Properties.CorrelationID; got != id {
				t.Errorf("%q comes back as %#v", id, got)
			}
		}
	}
}

func TestAnHTTPRequesterSelectsItsReply(t *testing.T) {
	t.Parallel()
	node := startNode(t, "QM1", "REQUESTS", "REPLIES")
	sender := newSender(t, node, "REPLIES")
	for _, id := range correlationIDs[:4] {
		sent := callIBM(t, node, 3, http.MethodPost, "REQUESTS", "", id).Get("ibm-mq-md-messageId")
		request := receiveWhere(t, node, "REQUESTS", fmt.Sprintf("JMSMessageID = '%s' AND JMSCorrelationID = '%s'", sent, id))
		sendRequest(t, sender, request.Properties.CorrelationID)
		if got := callIBM(t, node, 3, http.MethodDelete, "REPLIES", "correlationId="+url.QueryEscape(id), "").Get(ibmCorrelation); got != id {
			t.Errorf("%q comes back as %q", id, got)
		}
		node.MustRun("question", "put", "REQUESTS", "--correlation-text", id)
		takeRequest(t, node, 2)()
		node.Expect("", "get REPLIES --json --correlation-text "+id, 0, `"correlation_text":"`+id+`"`)
	}
}
