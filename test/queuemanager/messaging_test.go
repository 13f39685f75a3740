package queuemanager

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// chain is queue managers QM1, QM2 and so on. Each has channels to its neighbours, and the last has the queue Q.
// QM1 has the reply queue R.
type chain struct {
	t           *testing.T
	nodes       []*ferrytest.Node
	first, last *ferrytest.Node
}

// startChain marks the test as parallel, and starts a chain.
func startChain(t *testing.T, length int) *chain {
	t.Parallel()
	c := &chain{t: t}
	for i := range length {
		c.nodes = append(c.nodes, ferrytest.NewNode(t, fmt.Sprint("QM", i+1)).Start())
	}
	c.first, c.last = c.nodes[0], c.nodes[length-1]
	for i, node := range c.nodes {
		script := "DEF QL(R)\nDEF QL(Q) MAXDEPTH(99999)\n"
		for _, j := range []int{i - 1, i + 1} {
			if j >= 0 && j < length {
				script += fmt.Sprintf("DEF QL(%[2]s) USAGE(XMITQ)\nDEF CHL(%[2]s.%[1]s) CHLTYPE(RCVR) MRRTY(0)\nALTER QMGR DEFXMITQ(%[2]s)\n"+
					"DEF CHL(%[1]s.%[2]s) CHLTYPE(SDR) XMITQ(%[2]s) CONNAME('127.0.0.1(%[3]d)')\nSTA CHL(%[1]s.%[2]s)\n", node.Name, c.nodes[j].Name, c.nodes[j].Port)
			}
		}
		node.MQSC(script)
	}
	return c
}

// send puts on the first queue manager, to QUEUE or QUEUE@QMGR.
func (c *chain) send(to string, d client.Descriptor, bodies ...string) []client.ID {
	c.t.Helper()
	queue, qmgr, _ := strings.Cut(to, "@")
	var messages []client.Message
	for _, body := range bodies {
		d.Format = client.FormatText
		messages = append(messages, client.Message{Descriptor: d, Body: []byte(body)})
	}
	result, err := c.first.Client().Put(c.t.Context(), queue, client.PutOptions{QMgr: qmgr}, messages...)
	must(c.t, err)
	return result.MessageIDs
}

func (c *chain) next(on *ferrytest.Node, queue string) client.Message {
	c.t.Helper()
	got, err := on.Client().Get(c.t.Context(), queue, client.GetOptions{Wait: testwait.Timeout})
	if len(got) == 0 {
		c.t.Fatalf("nothing came to %s on %s: %v", queue, on.Name, err)
	}
	return got[0]
}

func (c *chain) wantReport(feedback int32, about client.ID, body string) {
	c.t.Helper()
	if got := c.next(c.first, "R"); got.Type != 4 || got.Feedback != feedback || got.CorrelationID != about || string(got.Body) != body {
		c.t.Fatalf("got %+v, want feedback %d about %s with %q", got, feedback, about, body)
	}
}

func (c *chain) wantAll(bodies []string) {
	c.t.Helper()
	testwait.Until(c.t, func() error {
		if waiting, arrived := c.first.Depth("QM2"), c.last.Depth("Q"); waiting > 0 || arrived < len(bodies) {
			return fmt.Errorf("%d wait, and %d have arrived", waiting, arrived)
		}
		return nil
	})
	if got := c.last.MustRun("", "get", "Q"); got != strings.Join(bodies, "\n")+"\n" {
		c.t.Fatalf("got %q", got)
	}
}

func TestReliableServiceDropsNothingOnAWorkingPath(t *testing.T) {
	c := startChain(t, 3)
	c.send("Q@QM3", client.Descriptor{Persistence: client.NonPersistent}, numbered(1000)...)
	c.wantAll(numbered(1000))
}

func TestGuaranteedServiceDeliversInTimeOrTellsTheSender(t *testing.T) {
	c := startChain(t, 3)
	guaranteed := func() client.Descriptor {
		return client.Descriptor{ExpiresAt: time.Now().Add(500 * time.Millisecond), Report: 0xe00000 | 0x1000000, ReplyToQueue: "R"}
	}
	c.wantReport(258, c.send("Q@QM3", guaranteed(), "unread")[0], "unread")
	for _, down := range []*ferrytest.Node{c.nodes[2], c.nodes[1]} {
		down.Stop()
		c.wantReport(258, c.send("Q@QM3", guaranteed(), "cut off")[0], "cut off")
	}
}

func TestAssuredServiceDeliversOnceThroughCrashes(t *testing.T) {
	c := startChain(t, 3)
	all := numbered(900)
	for i, victim := range c.nodes {
		c.send("Q@QM3", client.Descriptor{}, all[300*i:300*(i+1)]...)
		victim.Kill()
		victim.Start()
	}
	c.wantAll(all)
}

func TestReportsAndRepliesReturnAcrossHops(t *testing.T) {
	c := startChain(t, 3)
	c.first.MQSC("DEF QR(FAR) RNAME(Q) RQMNAME(QM3)\nDEF QA(WORK) TARGET(FAR)\nDEF QR(ANSWERS) RNAME(R) RQMNAME(QM1)")
	id := c.send("WORK", client.Descriptor{Report: 0x100 | 0x3800, ReplyToQueue: "ANSWERS"}, "request")[0]
	c.wantReport(259, id, "")
	if got := c.next(c.last, "Q"); got.ReplyToQueue != "R" || got.ReplyToQMgr != "QM1" {
		t.Fatalf("the reply-to alias gave %+v", got)
	}
	c.wantReport(260, id, "request")

	c.wantReport(2085, c.send("NOPE@QM3", client.Descriptor{Report: 0x1000000 | 0x8000000, ReplyToQueue: "R"}, "dropped")[0], "")
	c.wantReport(2085, c.send("NOPE@QM3", client.Descriptor{Report: 0x3000000, ReplyToQueue: "R"}, "kept")[0], "kept")
	if dead := c.next(c.last, deadLetters); string(dead.Body) != "kept" {
		t.Fatalf("the first dead letter is %+v", dead)
	}
}

func TestARoutingLoopEndsAsADeadLetterAndAFailureNamesItsStep(t *testing.T) {
	c := startChain(t, 2)
	c.send("Q@NOWHERE", client.Descriptor{}, "lost")
	if dead := c.next(c.last, deadLetters); !strings.Contains(dead.DeadLetter.Cause, "loop") {
		t.Fatalf("got %+v", dead.DeadLetter)
	}
	c.first.MQSC("DEF QA(A) TARGET(FAR)\nDEF QR(FAR) RNAME(Q) RQMNAME(QM9) XMITQ(R)")
	if output, code := c.first.Run("x", "put", "A"); code == 0 || !strings.Contains(output, "QLOCAL(R), which is no transmission queue") {
		t.Fatalf("got %d: %s", code, output)
	}
}

func (c *chain) session() *amqp.Session {
	conn, err := amqp.Dial(c.t.Context(), c.first.AMQPURL(), &amqp.ConnOptions{ContainerID: "billing"})
	must(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(c.t.Context(), nil)
	must(c.t, err)
	return session
}

func TestAnAMQPApplicationMeetsModelsReportsExclusiveInputAndTheBackoutThreshold(t *testing.T) {
	c, ctx := startChain(t, 1), t.Context()
	c.first.MQSC("DEF QMODEL(REPLIES)\nALTER QL(Q) BOTHRESH(2) BOQNAME(R) STREAMQ(AUDIT)\nDEF QL(AUDIT)")
	session := c.session()
	replies, err := session.NewReceiver(ctx, "REPLIES", nil)
	must(t, err)
	sender, err := session.NewSender(ctx, "Q", nil)
	must(t, err)
	names, err := c.first.Client().Queues(ctx, "AMQ.*")
	if len(names) != 1 {
		t.Fatalf("the dynamic queues are %v: %v", names, err)
	}
	const id = "ID:an-id-that-is-longer-than-24-bytes:1:1"
	must(t, sender.Send(ctx, &amqp.Message{
		Value: "poison", Properties: &amqp.MessageProperties{MessageID: id, ReplyTo: &names[0].Name},
		ApplicationProperties: map[string]any{"JMS_IBM_Report_COA": int32(256)},
	}, nil))
	if report, err := replies.Receive(ctx, nil); err != nil || report.Properties.CorrelationID != id || report.ApplicationProperties["JMS_IBM_Feedback"] != int32(259) {
		t.Fatalf("the report is %+v: %v", report, err)
	}

	in, err := session.NewReceiver(ctx, "Q", &amqp.ReceiverOptions{SourceCapabilities: []string{"exclusive"}})
	must(t, err)
	if _, err := c.first.Client().Get(ctx, "Q", client.GetOptions{}); !strings.Contains(fmt.Sprint(err), "2042") {
		t.Fatalf("a second reader got %v", err)
	}
	for range 2 {
		m, err := in.Receive(ctx, nil)
		must(t, errors.Join(err, in.ModifyMessage(ctx, m, &amqp.ModifyMessageOptions{DeliveryFailed: true})))
	}
	if aside, copied := c.next(c.first, "R"), c.next(c.first, "AUDIT"); string(aside.Body) != "poison" || copied.MessageID != aside.MessageID {
		t.Fatalf("got %+v and %+v", aside, copied)
	}
}

func TestEachGroupGoesToOneInstance(t *testing.T) {
	c := startChain(t, 2)
	for i, node := range c.nodes {
		other := c.nodes[1-i]
		node.MQSC(fmt.Sprintf("ALTER QMGR REPOS(X) CLWLUSEQ(ANY)\nDEF CHL(TO.%s) CHLTYPE(CLUSRCVR) CLUSTER(X) CONNAME('127.0.0.1(%d)')\n"+
			"DEF CHL(TO.%s) CHLTYPE(CLUSSDR) CLUSTER(X) CONNAME('127.0.0.1(%d)')\nALTER QL(Q) CLUSTER(X) DEFBIND(GROUP)", node.Name, node.Port, other.Name, other.Port))
	}
	testwait.Until(t, func() error {
		if view := c.first.MQSC("DIS QC(Q) ALL\nDIS CLUSQMGR(QM*) ALL"); strings.Count(view, "DEFBIND(GROUP)") < 2 || strings.Contains(view, "RETRYING") {
			return errors.New(view)
		}
		return nil
	})
	for sequence := range int32(3) {
		for _, group := range []byte("ab") {
			c.send("Q", client.Descriptor{GroupID: client.ID{group}, SequenceNumber: sequence + 1, Flags: 8}, string(group), string(group))
		}
	}
	for _, node := range c.nodes {
		var bodies string
		for range 6 {
			bodies += string(c.next(node, "Q").Body)
		}
		if bodies != "aaaaaa" && bodies != "bbbbbb" {
			t.Fatalf("%s got %s", node.Name, bodies)
		}
	}
}
