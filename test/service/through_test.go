//go:build service

package service

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// gatewayRig is a cluster in which a and b host queues, and g has no instance of them.
type gatewayRig struct {
	t       *testing.T
	a, b, g *ferrytest.Node
}

func startGatewayRig(t *testing.T) gatewayRig {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 3, "")
	return gatewayRig{t, nodes[0], nodes[1], nodes[2]}
}

// host defines a NOTFIXED queue on the hosts, and waits until g knows of them all.
func (r gatewayRig) host(queue, attributes string, hosts ...*ferrytest.Node) {
	r.t.Helper()
	for _, n := range hosts {
		n.MQSC(fmt.Sprintf("DEF QL(%s) CLUSTER(C) DEFBIND(NOTFIXED) DEFPSIST(YES) CLWLCONS(NO) %s", queue, attributes))
		r.g.AwaitMQSC(fmt.Sprintf("DIS QCLUSTER(%s)", queue), "CLUSQMGR("+n.Name+")")
	}
}

func (r gatewayRig) put(n *ferrytest.Node, queue string, bodies ...string) {
	r.t.Helper()
	n.MustRun(strings.Join(bodies, "\n")+"\n", "put", queue)
}

func (r gatewayRig) get(queue string, options client.GetOptions) string {
	r.t.Helper()
	messages, err := r.g.Client().Get(r.t.Context(), queue, options)
	must(r.t, err)
	return joinedBodies(messages)
}

func (r gatewayRig) equal(what, got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("%s: %q, want %q", what, got, want)
	}
}

// awaitTotal waits until the instances hold that many messages, and g holds none.
func (r gatewayRig) awaitTotal(queue string, want int) {
	r.t.Helper()
	testwait.Until(r.t, func() error {
		depth, err := r.g.Client().Depth(r.t.Context(), queue, client.DepthOptions{AllInstances: true})
		if err == nil && (depth.Total != want || depth.Held > 0 || slices.ContainsFunc(depth.Instances, func(i client.InstanceDepth) bool { return i.Uncommitted > 0 })) {
			err = fmt.Errorf("%s has %+v, want %d", queue, depth, want)
		}
		return err
	})
}

// receive attaches an AMQP receiver to g.
func (r gatewayRig) receive(queue string, options *amqp.ReceiverOptions) *amqp.Receiver {
	r.t.Helper()
	receiver, err := r.g.AMQPSession().NewReceiver(testwait.Context(r.t), queue, options)
	must(r.t, err)
	return receiver
}

// next accepts one message, and returns its body.
func (r gatewayRig) next(receiver *amqp.Receiver) string {
	r.t.Helper()
	ctx := testwait.Context(r.t)
	m, err := receiver.Receive(ctx, nil)
	must(r.t, err)
	must(r.t, receiver.AcceptMessage(ctx, m))
	return amqpBodyText(m)
}

func amqpBodyText(m *amqp.Message) string {
	if text, isText := m.Value.(string); isText {
		return text
	}
	return string(m.GetData())
}

func joinedBodies(messages []client.Message) string {
	bodies := make([]string, len(messages))
	for i, m := range messages {
		bodies[i] = string(m.Body)
	}
	return strings.Join(bodies, " ")
}

func (r gatewayRig) ibmREST(method, path string) (status int, body string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.g.URL()+"/ibmmq/rest/v3/messaging/qmgr/QM3/queue/"+path, nil)
	must(r.t, err)
	request.Header.Set("ibm-mq-rest-csrf-token", "x")
	answer, err := http.DefaultClient.Do(request)
	must(r.t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	must(r.t, err)
	return answer.StatusCode, string(text)
}

func TestEveryHTTPGetWorksThroughAMemberWithNoInstance(t *testing.T) {
	r := startGatewayRig(t)
	ctx, c := t.Context(), r.g.Client()
	r.host("Q", "", r.a, r.b)
	r.equal("an empty queue", r.get("Q", client.GetOptions{}), "")

	// Single gets keep each instance's order, and draw nothing that would have to be handed back.
	r.put(r.a, "Q", "a1", "a2", "a3")
	r.put(r.b, "Q", "b1", "b2", "b3")
	var got []string
	for range 6 {
		got = append(got, r.get("Q", client.GetOptions{}))
	}
	slices.SortStableFunc(got, func(x, y string) int { return strings.Compare(x[:min(len(x), 1)], y[:min(len(y), 1)]) })
	r.equal("single gets", strings.Join(got, " "), "a1 a2 a3 b1 b2 b3")
	r.awaitTotal("Q", 0)
	r.g.AwaitMQSC("DIS QSTATUS(SYSTEM.CLUSTER.HOLD.Q)", "CURDEPTH(0)")

	r.put(r.b, "Q", "held")
	hold, err := c.Hold(ctx, "Q", time.Minute, client.GetOptions{})
	must(t, err)
	r.equal("a hold", joinedBodies(hold.Messages), "held")
	must(t, hold.Ack(ctx))

	r.put(r.a, "Q", "in-unit")
	for backouts, end := range []func(*client.Unit) error{
		func(u *client.Unit) error { return u.Backout(ctx) }, func(u *client.Unit) error { return u.Commit(ctx) },
	} {
		unit, err := c.Begin(ctx, time.Minute)
		must(t, err)
		messages, err := unit.Get(ctx, "Q", client.GetOptions{Wait: testwait.Timeout})
		must(t, err)
		if len(messages) != 1 || messages[0].BackoutCount != backouts {
			t.Fatalf("after %d backouts: %+v", backouts, messages)
		}
		must(t, end(unit))
	}

	group := []client.Message{client.Text("g1"), client.Text("g2"), client.Text("g3")}
	client.Group(client.ID{1}, group)
	_, err = r.b.Client().Put(ctx, "Q", client.PutOptions{}, group...)
	must(t, err)
	r.equal("a whole group", r.get("Q", client.GetOptions{WholeGroup: true}), "g1 g2 g3")

	r.put(r.a, "Q", "ibm", "cli")
	if status, body := r.ibmREST(http.MethodDelete, "Q/message"); status != http.StatusOK || body != "ibm" {
		t.Fatalf("IBM's get: %d %s", status, body)
	}
	r.equal("ferry get", r.g.MustRun("", "get", "Q"), "cli\n")

	r.g.MQSC("DEF QA(NEAR) TARGET(Q)")
	r.a.MQSC("DEF QL(PRIVATE)\nDEF QA(FAR) TARGET(PRIVATE) CLUSTER(C) DEFBIND(NOTFIXED)")
	r.g.AwaitMQSC("DIS QCLUSTER(FAR)", "CLUSQMGR(QM1)")
	r.put(r.a, "Q", "near")
	r.put(r.a, "PRIVATE", "far")
	r.equal("a local alias", r.get("NEAR", client.GetOptions{}), "near")
	r.equal("a clustered alias", r.get("FAR", client.GetOptions{}), "far")
	r.g.MQSC("ALTER QA(NEAR) GET(DISABLED)")
	r.g.Expect("", "get NEAR", 1, "2016")
	r.awaitTotal("Q", 0)
}

func TestAPreparedGetThroughAMemberSurvivesItsCrash(t *testing.T) {
	r := startGatewayRig(t)
	ctx := t.Context()
	r.host("Q", "", r.a)
	r.put(r.a, "Q", "prepared", "uncommitted")
	branch := r.g.Client().Branch(client.XID{Format: 1, Global: "g", Branch: "b"})
	must(t, branch.Start(ctx, "", time.Minute))
	messages, err := branch.Get(ctx, "Q", client.GetOptions{})
	must(t, err)
	r.equal("the branch's get", joinedBodies(messages), "prepared")
	must(t, branch.End(ctx, ""))
	_, err = branch.Prepare(ctx)
	must(t, err)
	_, err = r.g.Client().Hold(ctx, "Q", time.Minute, client.GetOptions{})
	must(t, err)

	r.g.Kill()
	r.g.Start()
	r.a.AwaitDepth("Q", 1)
	must(t, branch.Commit(ctx, false))
	r.awaitTotal("Q", 1)
	messages, err = r.a.Client().Get(ctx, "Q", client.GetOptions{Max: 2})
	must(t, err)
	if joinedBodies(messages) != "uncommitted" || !messages[0].Redelivered || messages[0].BackoutCount != 0 {
		t.Fatalf("handed back after the crash: %+v", messages)
	}
}

func TestRefusalsReachAConsumerOnAMemberWithNoInstance(t *testing.T) {
	r := startGatewayRig(t)
	r.host("BOUND", "CLWLGET(NO)", r.a, r.b)
	for _, command := range []string{"get BOUND", "browse BOUND"} {
		if output := r.g.Expect("", command, 1, "QM1, QM2", "CLWLGET(YES)"); strings.Contains(output, "define it") {
			t.Errorf("ferry %s: %s", command, output)
		}
	}
	r.g.Expect("", "get NOWHERE", 1, "2085")
	r.host("OFF", "GET(DISABLED)", r.a)
	r.g.Expect("", "get OFF", 1, "2016")

	r.host("ONE", "", r.a)
	lease, err := r.g.Client().OpenExclusive(t.Context(), "ONE", time.Minute)
	must(t, err)
	r.put(r.a, "ONE", "mine")
	r.a.Expect("", "get ONE", 1, "2042")
	r.g.Expect("", "get ONE", 1, "2042")
	r.equal("under the lease", r.get("ONE", client.GetOptions{Lease: lease}), "mine")
	must(t, lease.Release(t.Context()))

	r.host("Q", "", r.a, r.b)
	r.put(r.b, "Q", "reachable")
	r.a.Kill()
	r.equal("with one host down", r.get("Q", client.GetOptions{}), "reachable")
	r.equal("with one host down, and the other empty", r.get("Q", client.GetOptions{}), "")
	r.g.Expect("", "browse Q", 1, "incomplete", "QM1")
	r.g.AwaitMQSC("DIS QSTATUS(Q)", "MISSED(1)", "LASTERR(")
	once, err := client.New(r.g.ClientConfig())
	must(t, err)
	_, err = once.Get(t.Context(), "ONE", client.GetOptions{})
	if refusal, _ := errors.AsType[*client.Error](err); refusal == nil || refusal.Status != http.StatusServiceUnavailable {
		t.Errorf("with its only host down: %v", err)
	}
}

func TestTheConsumersMemberChecksTheUser(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(2, 2, `user "ann" { role = "application" }`)
	r := gatewayRig{t: t, a: nodes[0], g: nodes[1]}
	files := ca.Issue(certs.Request{Name: "ann"})
	ann := r.g.As(ferrytest.Login{Certificate: files.Certificate, Key: files.Key})
	r.host("Q", "", r.a)
	r.put(r.a, "Q", "1", "2")
	r.a.MQSC("SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('ann') AUTHADD(ALLMQI)")
	r.g.MQSC("SET AUTHREC PROFILE('SYSTEM.**') OBJTYPE(QUEUE) PRINCIPAL('ann') AUTHADD(ALLMQI)")
	ann.Expect("", "get Q", 1, "2035")
	ann.Expect("", "browse Q", 1, "2035")

	r.a.MQSC("DELETE AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('ann')")
	r.g.MQSC("SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('ann') AUTHADD(GET,BROWSE)")
	r.equal("a browse", ann.MustRun("", "browse", "Q"), "1\n2\n")
	r.equal("a get", ann.MustRun("", "get", "Q", "-n", "1"), "1\n")
	for _, command := range []string{"get", "browse", "put"} {
		ann.Expect("forged\n", command+" SYSTEM.CLUSTER.HOLD.Q", 1, "2035", "holding queue")
	}
	r.g.MustRun("", "browse", "SYSTEM.CLUSTER.HOLD.Q")
}

func TestAMQPReceiversShareAQueueThroughAMemberWithNoInstance(t *testing.T) {
	r := startGatewayRig(t)
	r.host("Q", "", r.a, r.b)
	const each = 300
	r.a.MustRun(ferrytest.Numbered(0, each), "put", "Q")
	r.b.MustRun(ferrytest.Numbered(each, 2*each), "put", "Q")
	ctx, bodies := testwait.Context(t), make(chan string, 4*each)
	var receiving sync.WaitGroup
	var receivers []*amqp.Receiver
	for _, credit := range []int32{1, 50} {
		receiver := r.receive("Q", &amqp.ReceiverOptions{Credit: credit})
		receivers = append(receivers, receiver)
		receiving.Go(func() {
			for {
				m, err := receiver.Receive(ctx, nil)
				if err != nil || receiver.AcceptMessage(ctx, m) != nil {
					return
				}
				bodies <- amqpBodyText(m)
			}
		})
	}
	seen := map[string]bool{}
	for range 2 * each {
		seen[testwait.Receive(t, bodies)] = true
	}
	r.awaitTotal("Q", 0)
	if output := r.g.MQSC("DIS CONN(*) TYPE(HANDLE) ALL"); !strings.Contains(output, "OBJNAME(Q)") || strings.Contains(output, "HOLD") {
		t.Errorf("the handles:\n%s", output)
	}
	for _, receiver := range receivers {
		must(t, receiver.Close(ctx))
	}
	receiving.Wait()
	if len(seen) != 2*each || len(bodies) > 0 {
		t.Fatalf("%d distinct messages, and %d more", len(seen), len(bodies))
	}

	// A selector draws only what matches.
	r.put(r.a, "Q", "other")
	r.b.MustRun("urgent\n", "put", "Q", "--priority", "9")
	selective := r.receive("Q", &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("JMSPriority = 9")}})
	m, err := selective.Receive(ctx, nil)
	if err != nil || amqpBodyText(m) != "urgent" || r.a.Depth("Q") != 1 {
		t.Fatalf("the selector gave %v, %v", m, err)
	}
	must(t, selective.RejectMessage(ctx, m, nil))
	r.g.AwaitDepth(deadLetters, 1)
	letters, err := r.g.Client().Browse(ctx, deadLetters, client.BrowseOptions{})
	must(t, err)
	r.equal("the dead letter's queue", letters.Messages[0].DeadLetter.Queue, "Q")
	r.g.Expect("", "trace "+letters.Messages[0].MessageID.String(), 0, "Q (held for its consumers)")
}

func TestWhatNoConsumerTakesIsHandedBack(t *testing.T) {
	r := startGatewayRig(t)
	ctx, c := t.Context(), r.g.Client()
	draw := func(queue string, count int) *client.Hold {
		t.Helper()
		hold, err := c.Hold(ctx, queue, time.Minute, client.GetOptions{Max: count})
		must(t, err)
		if len(hold.Messages) != count {
			t.Fatalf("drew %d of %d from %s", len(hold.Messages), count, queue)
		}
		return hold
	}
	r.a.MQSC("DEF QL(BACKOUTS)")
	r.host("OWN", "", r.a, r.b)
	r.host("FULL", "MAXDEPTH(1)", r.a)
	r.host("POISON", "BOTHRESH(1) BOQNAME(BACKOUTS)", r.a)
	r.host("MOVED", "", r.a, r.b)
	r.host("GONE", "", r.a)
	r.put(r.a, "OWN", "1", "2", "3")
	for _, queue := range []string{"FULL", "POISON", "MOVED", "GONE"} {
		r.put(r.a, queue, "drawn")
	}
	holds := []*client.Hold{draw("OWN", 3), draw("FULL", 1), draw("MOVED", 1), draw("GONE", 1)}
	r.put(r.a, "FULL", "filler")
	r.a.AwaitMQSC("DELETE QL(MOVED)", "deleted")
	r.a.AwaitMQSC("DELETE QL(GONE)", "deleted")
	r.a.MQSC("ALTER QL(OWN) PUT(DISABLED) GET(DISABLED)")
	r.g.AwaitMQSC("DIS QCLUSTER(GONE)", "not found")
	for _, hold := range holds {
		must(t, hold.Release(ctx))
	}
	unit, err := c.Begin(ctx, time.Minute)
	must(t, err)
	_, err = unit.Get(ctx, "POISON", client.GetOptions{})
	must(t, errors.Join(err, unit.Backout(ctx)))
	r.equal("a message at its host's BOTHRESH", r.get("POISON", client.GetOptions{}), "")

	r.a.AwaitDepth("OWN", 3)
	r.a.MQSC("ALTER QL(OWN) GET(ENABLED)")
	r.equal("back at their host", r.a.MustRun("", "get", "OWN"), "1\n2\n3\n")
	r.b.AwaitDepth("MOVED", 1)
	r.a.AwaitDepth("BACKOUTS", 1)
	r.equal("a full host", r.a.MustRun("", "get", "FULL", "-n", "2", "--wait", testwait.Timeout.String()), "filler\ndrawn\n")

	for _, command := range []string{"status", "doctor"} {
		r.g.Await("", []string{command}, "1 message of cluster queue GONE", "no member hosts")
	}
	drain, err := c.StartDrain(ctx, "C", "QM3")
	must(t, err)
	if drain.Safe || !strings.Contains(fmt.Sprint(drain.Blockers), "GONE") {
		t.Fatalf("the drain: %+v", drain)
	}
	r.b.MQSC("DEF QL(GONE) CLUSTER(C)")
	r.g.Expect("", "drain QM3", 0, "safe to stop")
	r.b.AwaitDepth("GONE", 1)
	for _, n := range []*ferrytest.Node{r.a, r.b, r.g} {
		n.AwaitDepth(deadLetters, 0)
	}
}

func TestWhatWasReadAheadWaitsForAReceiverUntilAnotherConsumerWaits(t *testing.T) {
	r := startGatewayRig(t)
	r.host("Q", "", r.a)
	r.host("CLOCK", "", r.a)
	r.put(r.a, "Q", "1", "2")
	r.put(r.a, "CLOCK", "tick")
	paused := r.receive("Q", &amqp.ReceiverOptions{Credit: -1})

	// A message on CLOCK that is left later, and is handed back, shows that the one on Q has had its time.
	for _, queue := range []string{"Q", "CLOCK", "CLOCK"} {
		hold, err := r.g.Client().Hold(t.Context(), queue, time.Minute, client.GetOptions{})
		must(t, err)
		must(t, hold.Settle(t.Context(), 0, 0))
		if queue == "CLOCK" {
			r.awaitTotal(queue, 1)
		}
	}
	must(t, paused.IssueCredit(1))
	r.equal("after the pause", r.next(paused), "1")

	hold, err := r.g.Client().Hold(t.Context(), "Q", time.Minute, client.GetOptions{})
	must(t, err)
	must(t, hold.Settle(t.Context(), 0, 0))
	r.equal("for a consumer on the host", r.a.MustRun("", "get", "Q", "-n", "1", "--wait", "40s"), "2\n")
}

func TestAConsumerOutlastsChangesToItsMember(t *testing.T) {
	r := startGatewayRig(t)
	r.host("Q", "", r.a)
	receiver := r.receive("Q", nil)
	r.put(r.a, "Q", "drawn")
	r.equal("with no instance", r.next(receiver), "drawn")

	r.g.Expect("", "drain QM3", 0, "safe to stop")
	r.put(r.a, "Q", "waits")
	once, err := client.New(r.g.ClientConfig())
	must(t, err)
	if _, err := once.Get(t.Context(), "Q", client.GetOptions{}); err == nil || !strings.Contains(err.Error(), "draining") {
		t.Errorf("a get through a draining member: %v", err)
	}
	r.g.MustRun("", "resume", "QM3")
	r.equal("after a drain", r.next(receiver), "waits")

	r.g.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED)")
	r.put(r.g, "Q", "local")
	r.equal("with an instance", r.next(receiver), "local")

	r.a.MQSC("DEF QL(S) SHARED(C) HOSTS('QM1', 'QM3') DEFBIND(NOTFIXED) CLWLCONS(NO)")
	r.g.AwaitMQSC("DIS QL(S)", "QUEUE(S)")
	r.g.AwaitMQSC("DIS QCLUSTER(S)", "CLUSQMGR(QM1)")
	receiver = r.receive("S", nil)
	r.a.MQSC("ALTER QL(S) SHARED(C) HOSTS('QM1')")
	r.g.AwaitMQSC("DIS QL(S)", "not found")
	r.put(r.a, "S", "remote")
	r.equal("after the instance has gone", r.next(receiver), "remote")
}

func TestAReplyFindsItsRequesterThroughAnyMember(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 4, 4, "")
	r, other, ctx := gatewayRig{t, nodes[0], nodes[1], nodes[2]}, nodes[3], t.Context()
	for _, queue := range []string{"REQUESTS", "REPLIES"} {
		r.host(queue, "", r.a, r.b)
		other.AwaitMQSC("DIS QCLUSTER("+queue+")", "CLUSQMGR(QM1)", "CLUSQMGR(QM2)")
	}
	for i, c := range []struct{ server, asker *ferrytest.Node }{{r.g, other}, {other, r.g}, {other, other}} {
		request := client.Text("ping")
		request.ReplyToQueue = "REPLIES"
		request.Report, _ = client.ParseReport("cod")
		sent, err := r.g.Client().Put(ctx, "REQUESTS", client.PutOptions{}, request)
		must(t, err)
		got, err := c.server.Client().Get(ctx, "REQUESTS", client.GetOptions{Wait: testwait.Timeout})
		must(t, err)
		r.equal("the reply-to queue manager", got[0].ReplyToQMgr, "QM3")
		reply := client.Text(fmt.Sprint("pong", i))
		reply.CorrelationID = client.ID{byte(i + 1)}
		_, err = c.server.Client().Put(ctx, got[0].ReplyToQueue, client.PutOptions{QMgr: got[0].ReplyToQMgr}, reply)
		must(t, err)
		for id, want := range map[client.ID]string{reply.CorrelationID: string(reply.Body), sent.MessageIDs[0]: ""} {
			answers, err := c.asker.Client().Get(ctx, "REPLIES", client.GetOptions{CorrelationID: id, Wait: testwait.Timeout})
			if err != nil || len(answers) != 1 || string(answers[0].Body) != want {
				t.Fatalf("round %d, waiting for %q: %+v, %v", i, want, answers, err)
			}
		}
	}
	r.awaitTotal("REPLIES", 0)
	for _, n := range nodes {
		n.AwaitDepth(deadLetters, 0)
	}
}

func TestBrowsingAndDepthCoverAllInstances(t *testing.T) {
	r := startGatewayRig(t)
	ctx := t.Context()
	r.host("Q", "", r.a, r.b)
	r.a.AwaitMQSC("DIS QCLUSTER(Q)", "CLUSQMGR(QM2)")
	r.put(r.a, "Q", "a1", "a2", "a3")
	r.put(r.b, "Q", "b1", "b2")

	// Each page may come through another member, as behind a load balancer.
	var pages []string
	options := client.BrowseOptions{Max: 2}
	for _, n := range []*ferrytest.Node{r.g, r.a, r.g, r.g} {
		page, err := n.Client().Browse(ctx, "Q", options)
		must(t, err)
		var places []string
		for _, m := range page.Messages {
			places = append(places, string(m.Body)+"@"+m.Host)
		}
		pages, options.Cursor = append(pages, strings.Join(places, " ")), page.Cursor
	}
	r.equal("the pages", strings.Join(pages, "|"), "a1@QM1 a2@QM1|a3@QM1 b1@QM2|b2@QM2|")
	const all = "a1\na2\na3\nb1\nb2\n"
	r.equal("with no instance", r.g.MustRun("", "browse", "Q"), all)
	r.equal("with an instance", r.a.MustRun("", "browse", "Q"), "a1\na2\na3\n")
	r.equal("on request", r.a.MustRun("", "browse", "Q", "--all-instances"), all)
	if _, body := r.ibmREST(http.MethodGet, "Q/messagelist"); strings.Count(body, "messageId") != 5 {
		t.Errorf("IBM's list: %s", body)
	}

	depth, err := r.g.Client().Depth(ctx, "Q", client.DepthOptions{})
	must(t, err)
	if len(depth.Instances) != 2 || depth.Total != 5 || depth.Instances[0].QMgr != "QM1" || depth.Instances[0].Depth != 3 {
		t.Errorf("with no instance: %+v", depth)
	}
	for all, want := range map[bool]int{false: 3, true: 5} {
		if depth, err := r.a.Client().Depth(ctx, "Q", client.DepthOptions{AllInstances: all}); err != nil || depth.Total != want {
			t.Errorf("all instances %v: %+v, %v", all, depth, err)
		}
	}
	rows := []string{"CLUSQMGR(QM1)", "CURDEPTH(3)", "CLUSQMGR(QM2)", "CURDEPTH(2)", "TYPE(TOTAL)", "CURDEPTH(5)", "MISSED(0)"}
	r.g.AwaitMQSC("DIS QSTATUS(Q)", rows...)
	r.a.AwaitMQSC("DIS QSTATUS(Q) TYPE(CLUSTER)", rows...)
}
