//go:build administer

package administer

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func tracePut(t *testing.T, n *ferrytest.Node, args ...string) (id string) {
	t.Helper()
	var put struct {
		ID string `json:"last_message_id"`
	}
	must(t, json.Unmarshal([]byte(n.MustRun("m", append([]string{"put", "--json"}, args...)...)), &put))
	return put.ID
}

func traceMatches(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("the trace lacks %s:\n%s", pattern, output)
		}
	}
}

// traceIsUnknown checks that a trace gives the texts, and does not claim that the message is on no queue.
func traceIsUnknown(t *testing.T, n *ferrytest.Node, id string, texts ...string) {
	t.Helper()
	n.Await("", []string{"trace", id}, texts...)
	if output := n.Expect("", "trace "+id, 3, "is not known"); strings.Contains(output, "on no queue") {
		t.Errorf("the trace is:\n%s", output)
	}
	n.Expect("", "trace --json "+id, 3, `"unknown"`)
}

// traceConnect starts a sender channel from one queue manager to the queue Q of another.
func traceConnect(from, to *ferrytest.Node) {
	to.MQSC("DEF QL(Q)\nDEF CHL(LINK) CHLTYPE(RCVR)")
	from.MQSC(fmt.Sprintf("DEF QL(%[1]s) USAGE(XMITQ)\nDEF CHL(LINK) CHLTYPE(SDR) XMITQ(%[1]s) CONNAME('%[2]s')\nSTART CHL(LINK)", to.Name, to.ConnName()))
}

func TestTraceSaysThatTheHolderIsDownOrHasForgotten(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	qm1, qm2 := nodes[0], nodes[1]
	qm2.MQSC("DEF QL(Q) CLUSTER(C)")
	id := tracePut(t, qm1, "Q")
	qm1.Await("", []string{"trace", id}, "Now at QM2, on Q", "taken off SYSTEM.CLUSTER.TRANSMIT")
	qm1.Expect("", "trace ID:never-sent", 1, "No such message has ever been on a queue of QM1, QM2")

	qm2.Kill()
	traceIsUnknown(t, qm1, id, "No answer from QM2", "A message left QM1 by channel C.QM2")

	qm2.Start()
	qm1.Await("", []string{"trace", id}, "Now at QM2, on Q")
	qm2.MustRun("", "get", "Q")
	qm1.Await("", []string{"trace", id}, "got from Q by an application at 127.0.0.1(", "on no queue of QM1, QM2", "when it restarted")
	qm2.Stop()
	qm2.Start()
	traceIsUnknown(t, qm1, id, "The history of QM2 begins at", "when it restarted")
}

func TestTraceLooksBeyondChannelsThatItHasForgotten(t *testing.T) {
	t.Parallel()
	near, far := ferrytest.NewNode(t, "NEAR"), ferrytest.NewNode(t, "FAR").Start()
	near.Configure("trace_history = 0")
	traceConnect(near.Start(), far)
	id := tracePut(t, near, "Q", "--qmgr=FAR")
	far.AwaitDepth("Q", 1)
	near.AwaitDepth("FAR", 0)
	near.Expect("", "trace "+id, 0, "Now at FAR, on Q", "NEAR keeps no history")

	far.MQSC("DEF QL(NEAR) USAGE(XMITQ)\nDEF CHL(BACK) CHLTYPE(SVR) XMITQ(NEAR)")
	near.MQSC("DEF QL(R)\nDEF CHL(BACK) CHLTYPE(RQSTR) CONNAME('" + far.ConnName() + "')\nSTART CHL(BACK)")
	id = tracePut(t, far, "R", "--qmgr=NEAR")
	traceIsUnknown(t, far, id, "No answer from the partner of channel BACK: the channel has no CONNAME on FAR")
}

func TestTraceShowsARequestWithItsReply(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(2, 1, "")
	qm1, qm2 := nodes[0], nodes[1]
	qm1.MQSC("DEF QL(REPLY)")
	qm2.MQSC("DEF QL(Q) CLUSTER(C)")
	request := tracePut(t, qm1, "Q")
	qm2.MustRun("", "get", "Q", "--wait=1m", "--count=1")
	reply := tracePut(t, qm2, "REPLY", "--qmgr=QM1", "--correlation-id", request)
	qm1.AwaitDepth("REPLY", 1)
	for _, id := range []string{request, "ID:" + request} {
		output := qm2.Await("", []string{"trace", "--correlation-id", id}, "Now at QM1, on REPLY", "got from Q")
		traceMatches(t, output, `(?s)Message `+request+`, the request.*QM1 +put on \S+ by user admin at 127.*QM2 +got from Q by user admin at 127.*Message `+reply)
	}
	if output := qm1.MustRun("", "trace", request); strings.Contains(output, "REPLY") {
		t.Errorf("a trace by message id shows the reply:\n%s", output)
	}

	const text = "order 7/a, which is longer than 24 bytes"
	qm1.MustRun(ferrytest.Numbered(0, 150), "put", "REPLY", "--correlation-text", text)
	for _, flag := range []string{"--correlation-id", "--correlation-text"} {
		output := qm2.MustRun("", "trace", flag, text)
		if !strings.Contains(output, "QM1 has more matches") || strings.Count(output, "Now at QM1") != 100 {
			t.Errorf("the trace is:\n%s", output)
		}
	}
	qm1.Expect("", "trace --correlation-id "+strings.Repeat("0", 48), 1, "stands for no id")
	qm1.Expect("", "trace "+request+" --correlation-id x", 1, "give one message id, or one correlation id")
}

func TestTraceHidesUsersFromThePartnerOfAChannel(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	near, far := ca.Enroll(ferrytest.NewNode(t, "NEAR"), false), ca.Enroll(ferrytest.NewNode(t, "FAR"), false)
	near.Configure(ca.HCL)
	far.Configure(ca.HCL)
	traceConnect(near.Start(), far.Start())
	id := tracePut(t, near, "Q", "--qmgr=FAR")
	far.MustRun("", "get", "Q", "--wait=1m", "--count=1")
	far.Expect("", "trace "+id, 0, "got from Q by user admin at")
	near.Await("", []string{"trace", id}, "got from Q by an application\n", "It is on no queue of FAR, NEAR")
	trace, err := near.Client().Trace(t.Context(), id, client.TraceOptions{})
	must(t, err)
	for _, event := range trace.Events {
		if event.QMgr == "FAR" && event.User+event.Address != "" {
			t.Errorf("an event is %+v", event)
		}
	}
}

func TestTraceNamesTheUserAtEveryDoor(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), ferrytest.NewNode(t, "QM1")
	hash := strings.TrimSpace(n.MustRun("secret\n", "password"))
	n.Configure(fmt.Sprintf("user \"ann\" {\n role = \"admin\"\n password = %[1]q\n}\nuser \"bob\" {\n role = \"admin\"\n password = %[1]q\n}\nqueue \"Q\" {}\nqueue \"R\" {}", hash))
	n.Login = ferrytest.Login{User: "ann", Password: "secret"}
	bob := n.Start().As(ferrytest.Login{User: "bob", Password: "secret"})
	const byAnn, byBob = `user ann at 127\.0\.0\.1\(\d+\)`, `user bob at 127\.0\.0\.1\(\d+\)`
	check := func(id, put, got string) {
		t.Helper()
		traceMatches(t, n.Await("", []string{"trace", id}, "on no queue"), "put on Q by "+put, "got from Q by "+got)
	}
	type worker interface {
		Put(ctx context.Context, queue string, options client.PutOptions, messages ...client.Message) (client.PutResult, error)
		Get(ctx context.Context, queue string, options client.GetOptions) ([]client.Message, error)
	}
	get := func(w worker) {
		t.Helper()
		if got, err := w.Get(ctx, "Q", client.GetOptions{}); err != nil || len(got) != 1 {
			t.Fatalf("got %v, %v", got, err)
		}
	}
	put := func(w worker) string {
		t.Helper()
		result, err := w.Put(ctx, "Q", client.PutOptions{}, client.Text("m"))
		must(t, err)
		return result.MessageIDs[0].String()
	}

	id := put(n.Client())
	get(bob.Client())
	check(id, byAnn, byBob)

	unit, err := bob.Client().Begin(ctx, time.Hour)
	must(t, err)
	id = put(n.Client())
	get(unit)
	next := put(unit)
	must(t, unit.Commit(ctx))
	check(id, byAnn, byBob)

	branch := bob.Client().Branch(client.XID{Format: 1, Global: "g", Branch: "b"})
	must(t, branch.Start(ctx, "", time.Hour))
	get(branch)
	id = put(branch)
	must(t, branch.End(ctx, ""))
	_, err = branch.Prepare(ctx)
	must(t, err)
	n.Kill()
	n.Start()
	_, err = n.Client().Branch(client.XID{Format: 1, Global: "g", Branch: "b"}).Decide(ctx, true)
	must(t, err)
	traceMatches(t, n.MustRun("", "trace", next), "got from Q by "+byBob)
	n.MustRun("", "get", "Q") // It uses a hold.
	check(id, byBob, byAnn)

	session := func(user string) *amqp.Session {
		conn, err := amqp.Dial(ctx, n.AMQPURL(), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(user, "secret")})
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		s, err := conn.NewSession(ctx, nil)
		must(t, err)
		return s
	}
	sender, err := session("ann").NewSender(ctx, "Q", nil)
	must(t, err)
	receiver, err := session("bob").NewReceiver(ctx, "Q", nil)
	must(t, err)
	for i := range 3 { // The connections share a pool of units.
		id = fmt.Sprint("ID:sent-", i)
		must(t, sender.Send(ctx, &amqp.Message{Value: "m", Properties: &amqp.MessageProperties{MessageID: id}}, nil))
		m, err := receiver.Receive(ctx, nil)
		must(t, err)
		must(t, receiver.AcceptMessage(ctx, m))
		check(id, byAnn, byBob)
	}
	must(t, receiver.Close(ctx))

	id = tracePut(t, n, "R")
	n.MQSC("DELETE QL(R) PURGE")
	n.Expect("", "trace "+id, 0, "taken off R by the deletion of the queue", "on no queue")
}

func TestTraceNamesWhoSavedMovedLoadedAndRemoved(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	n := ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	file := filepath.Join(n.Configure(ca.HCL+"queue \"Q\" {}\nqueue \"R\" {}"), "saved")
	id := tracePut(t, n.Start(), "Q")
	n.MustRun("", "save", "Q", file)
	n.MustRun("", "move", "Q", "R")
	page, err := n.Client().Browse(t.Context(), "R", client.BrowseOptions{})
	must(t, err)
	must(t, n.Client().RemoveMessage(t.Context(), "R", page.Messages[0].StoredID, client.StoredOptions{}))
	n.MustRun("", "load", "Q", file)
	const admin = `user admin at 127\.0\.0\.1\(\d+\)`
	traceMatches(t, n.MustRun("", "trace", id), "saved from Q to a file by "+admin, "taken off Q by a move for "+admin, "put on R by a move for "+admin,
		"(taken off|got from) R by .*"+admin, "put on Q by a load for "+admin, "Now at QM1, on Q\n$")
}
