//go:build service

package service

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// startFollowing returns members that each have an instance of the NOTFIXED queue Q, with the given attributes. The tests put
// before any consumer comes, so that the messages start on the member where they are put.
func startFollowing(t *testing.T, attributes ...string) []*ferrytest.Node {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, len(attributes), 1, "")
	for i, n := range nodes {
		n.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED) DEFPSIST(YES) " + attributes[i])
	}
	return nodes
}

// idleConsumer attaches a receiver to Q, which has that much credit at all times.
func idleConsumer(t *testing.T, n *ferrytest.Node, selector string, credit int32) *amqp.Receiver {
	t.Helper()
	options := &amqp.ReceiverOptions{Credit: credit}
	if selector != "" {
		options.Filters = []amqp.LinkFilter{amqp.NewSelectorFilter(selector)}
	}
	receiver, err := n.AMQPSession().NewReceiver(testwait.Context(t), "Q", options)
	must(t, err)
	return receiver
}

// wantDrawn accepts the messages whose bodies are these lines, in this order.
func wantDrawn(t *testing.T, receiver *amqp.Receiver, lines string) {
	t.Helper()
	ctx := testwait.Context(t)
	for want := range strings.FieldsSeq(lines) {
		m, err := receiver.Receive(ctx, nil)
		must(t, err)
		if got := fmt.Sprint(m.Value); got != want || m.Header.DeliveryCount != 0 {
			t.Fatalf("got %q with delivery count %d, want %q for the first time", got, m.Header.DeliveryCount, want)
		}
		must(t, receiver.AcceptMessage(ctx, m))
	}
}

func TestStrandedMessagesFindAConsumerOnceAndInOrder(t *testing.T) {
	nodes := startFollowing(t, "STREAMQ(COPIES)", "STREAMQ(COPIES)")
	a, b := nodes[0], nodes[1]
	for _, n := range nodes {
		n.MQSC("DEF QL(COPIES)\nDEF QL(REPORTS)")
	}
	const count = 1500
	a.MustRun(ferrytest.Numbered(0, count), "put", "Q", "--report=coa", "--reply-to=REPORTS")
	wantDrawn(t, idleConsumer(t, b, "", 100), ferrytest.Numbered(0, count))
	for _, n := range nodes {
		n.AwaitDepth("Q", 0)
		n.AwaitDepth(deadLetters, 0)
	}
	// A second report would be ahead of this on the channel.
	b.MustRun("last", "put", "COPIES", "--qmgr=QM1")
	a.AwaitDepth("COPIES", count+1)
	if reports, copies := a.Depth("REPORTS"), b.Depth("COPIES"); reports != count || copies != 0 {
		t.Errorf("%d messages made %d reports, and %d copies where they were moved to", count, reports, copies)
	}
}

func TestMessagesFollowOnlyAConsumerThatSelectsThem(t *testing.T) {
	nodes := startFollowing(t, "", "", "")
	for _, colour := range []string{"green", "red", "blue"} {
		nodes[0].MustRun(colour+"\n"+colour, "put", "Q", "--property=colour="+colour)
	}
	nodes[0].MustRun("asked", "put", "Q", "--correlation-text=order-7")
	red, blue := idleConsumer(t, nodes[1], "colour = 'red'", 10), idleConsumer(t, nodes[2], "colour = 'blue'", 10)
	nodes[1].Expect("", "get Q --correlation-text=order-7 --count=1 --wait=1m", 0, "asked")
	wantDrawn(t, red, "red red")
	wantDrawn(t, blue, "blue blue")
	nodes[0].AwaitDepth("Q", 2)
	nodes[0].Expect("", "browse Q", 0, "green")
	for i, want := range []uint64{7, 3, 2} {
		if queue, err := nodes[i].Client().Queue(t.Context(), "Q"); err != nil || queue.Status.Puts != want {
			t.Errorf("%s has had %d messages, want %d (%v)", nodes[i].Name, queue.Status.Puts, want, err)
		}
	}
}

func TestAReplyStaysWhereItWasAddressed(t *testing.T) {
	nodes := startFollowing(t, "", "")
	a, b := nodes[0], nodes[1]
	putOnceKnownOn := func(body string) { b.Await(body, []string{"put", "Q", "--qmgr=QM1", "--json"}, "message_id") }
	putOnceKnownOn("reply")
	a.AwaitDepth("Q", 1)
	a.MustRun("work", "put", "Q")
	wantDrawn(t, idleConsumer(t, b, "", 10), "work")
	a.Expect("", "get Q", 0, "reply")
}

func TestATriggeredQueueKeepsItsMessagesAndDrawsOthers(t *testing.T) {
	nodes := startFollowing(t, "", "", "")
	plain, triggered, consuming := nodes[0], nodes[1], nodes[2]
	plain.MustRun("first", "put", "Q")
	plain.AwaitDepth("Q", 1)
	triggered.MQSC("DEF QL(INIT)\nDEF PROCESS(P) APPLICID(x)\nALTER QL(Q) TRIGGER INITQ(INIT) PROCESS(P)")
	triggered.AwaitDepth("Q", 1)

	// The message on the triggered queue has waited longer than this one when this one is drawn.
	plain.MQSC("DEF QL(LATER) CLUSTER(C) DEFBIND(NOTFIXED)")
	consuming.MQSC("DEF QL(LATER) CLUSTER(C) DEFBIND(NOTFIXED)")
	idleConsumer(t, consuming, "", 10)
	for range 2 {
		plain.MustRun("", "get", "LATER") // It restarts the wait for a consumer there.
		plain.MustRun("later", "put", "LATER")
		consuming.Expect("", "get LATER --count=1 --wait=1m", 0, "later")
	}
	if depth := triggered.Depth("Q"); depth != 1 {
		t.Errorf("the triggered queue has %d messages", depth)
	}
}

func TestABrowseOrAGetThatDoesNotWaitDrawsNothing(t *testing.T) {
	nodes := startFollowing(t, "", "")
	a, b := nodes[0], nodes[1]
	a.MustRun("stays", "put", "Q")
	a.MustRun("drawn", "put", "Q", "--property=kind=drawn")
	_, err := b.AMQPSession().NewReceiver(t.Context(), "Q", &amqp.ReceiverOptions{Credit: 10, SourceDistributionMode: amqp.SourceDistributionModeCopy,
		Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("kind IS NULL")}})
	must(t, err)
	selective := idleConsumer(t, b, "kind = 'drawn'", 1)
	testwait.Until(t, func() error {
		if got, _ := b.Run("", "get", "Q"); strings.Contains(got, "stays") {
			t.Fatal("a get that does not wait has drawn a message")
		}
		if depth := a.Depth("Q"); depth > 1 {
			return fmt.Errorf("%d messages are on the first instance", depth)
		}
		return nil
	})
	must(t, selective.Close(t.Context()))
	a.Expect("", "get Q", 0, "stays")
}

func TestMessagesLeaveASlowConsumerForAnIdleOne(t *testing.T) {
	nodes := startFollowing(t, "", "")
	a, b := nodes[0], nodes[1]
	a.MustRun(ferrytest.Numbered(0, 50), "put", "Q")
	slow := idleConsumer(t, a, "", -1)
	must(t, slow.IssueCredit(1))
	held, err := slow.Receive(testwait.Context(t), nil)
	must(t, err)
	wantDrawn(t, idleConsumer(t, b, "", 5), ferrytest.Numbered(1, 50))
	must(t, slow.AcceptMessage(t.Context(), held))
	a.AwaitDepth("Q", 0)
}

func TestFollowingGoesOnAfterEitherMemberIsKilled(t *testing.T) {
	nodes := startFollowing(t, "", "", "")
	a, b := nodes[1], nodes[2]
	a.MustRun(ferrytest.Numbered(0, 3000), "put", "Q")
	got := b.MustRun("", "get", "Q", "--count=500", "--wait=1m")
	a.Kill()
	a.Start()
	got += b.MustRun("", "get", "Q", "--count=500", "--wait=1m")
	b.Kill()
	b.Start()
	got += b.MustRun("", "get", "Q", "--count=2000", "--wait=1m")
	wantEachNumberOnce(t, 3000, got, nodes...)
}

func TestAGroupFollowsAConsumerWhole(t *testing.T) {
	nodes := startFollowing(t, "", "")
	a, b := nodes[0], nodes[1]
	a.MustRun(ferrytest.Numbered(0, 5), "put", "Q", "--group")
	a.MustRun(ferrytest.Numbered(5, 10), "put", "Q", "--group")
	b.Expect("", "get Q --whole-groups --count=5 --wait=1m", 0, ferrytest.Numbered(0, 5))
	b.Expect("", "get Q --count=1 --wait=1m", 0, "5")
	b.AwaitDepth("Q", 4)
}

func TestAMessageThatIsTooLongForTheOtherInstanceStays(t *testing.T) {
	nodes := startFollowing(t, "", "MAXMSGL(100)")
	a, b := nodes[0], nodes[1]
	a.MustRun(strings.Repeat("x", 200)+"\nshort", "put", "Q")
	wantDrawn(t, idleConsumer(t, b, "", 10), "short")
	a.AwaitDepth("Q", 1)
	b.AwaitDepth(deadLetters, 0)
}

func TestConsumersComingAndGoingCommitNothingInRaft(t *testing.T) {
	nodes := startFollowing(t, "", "")
	full, b := nodes[0], nodes[1]
	lastIndex := func() (term, index uint64) {
		c, err := full.Client().Cluster(context.Background(), "C")
		must(t, err)
		return c.Raft.Term, c.Raft.LastIndex
	}
	full.MustRun(ferrytest.Numbered(0, 201), "put", "Q")
	b.MustRun("", "get", "Q", "--count=1", "--wait=1m") // By now the cluster has settled.
	term, before := lastIndex()
	for range 200 {
		receiver := idleConsumer(t, b, "", -1)
		must(t, receiver.IssueCredit(1))
		m, err := receiver.Receive(testwait.Context(t), nil)
		must(t, err)
		must(t, receiver.AcceptMessage(t.Context(), m))
		must(t, receiver.Close(t.Context()))
	}
	// Each election commits entries of its own.
	if sameTerm, after := lastIndex(); sameTerm == term && after != before {
		t.Errorf("the Raft log has grown from %d to %d", before, after)
	}
}

func TestAMessageDoesNotReturnToAConsumerThatHasRefusedIt(t *testing.T) {
	nodes := startFollowing(t, "", "")
	a, b := nodes[0], nodes[1]
	a.MustRun("refused", "put", "Q")
	var receivers []*amqp.Receiver
	for _, n := range nodes {
		receiver := idleConsumer(t, n, "", 10)
		m, err := receiver.Receive(testwait.Context(t), nil)
		must(t, err)
		must(t, receiver.ModifyMessage(t.Context(), m, &amqp.ModifyMessageOptions{UndeliverableHere: true}))
		receivers = append(receivers, receiver)
	}
	// The second consumer refuses this one too. It waits behind the first, which would be drawn before it.
	b.MustRun("later", "put", "Q")
	m, err := receivers[1].Receive(testwait.Context(t), nil)
	must(t, err)
	must(t, receivers[1].ModifyMessage(t.Context(), m, &amqp.ModifyMessageOptions{UndeliverableHere: true}))
	wantDrawn(t, receivers[0], "later")
	must(t, receivers[0].Close(t.Context()))
	a.Expect("", "get Q --count=1 --wait=1m", 0, "refused")
}

// sendGroups sends one message for each word, whose first letter is its group.
func sendGroups(t *testing.T, n *ferrytest.Node, words string) {
	t.Helper()
	ctx := testwait.Context(t)
	producer, err := n.AMQPSession().NewSender(ctx, "Q", nil)
	must(t, err)
	for word := range strings.FieldsSeq(words) {
		must(t, producer.Send(ctx, &amqp.Message{Properties: &amqp.MessageProperties{GroupID: new(word[:1])}, Value: word}, nil))
	}
}

func TestAGroupThatWasDrawnStaysWithItsConsumerWhileThatIsBusy(t *testing.T) {
	nodes := startFollowing(t, "CLWLUSEQ(LOCAL)", "")
	a, b := nodes[0], nodes[1]
	local := idleConsumer(t, a, "", -1)
	sendGroups(t, a, "a1")
	owner := idleConsumer(t, b, "", -1)
	must(t, owner.IssueCredit(1))
	wantDrawn(t, owner, "a1")
	must(t, local.IssueCredit(10))
	sendGroups(t, a, "a2 b1")
	wantDrawn(t, local, "b1")
	b.AwaitDepth("Q", 1)
	must(t, owner.IssueCredit(1))
	wantDrawn(t, owner, "a2")
}

func TestAGetOfWholeGroupsGathersAGroupThatIsOnTwoInstances(t *testing.T) {
	nodes := startFollowing(t, "", "")
	for i, n := range nodes {
		producer, err := n.AMQPSession().NewSender(t.Context(), "Q", nil)
		must(t, err)
		must(t, producer.Send(t.Context(), &amqp.Message{
			Properties:            &amqp.MessageProperties{GroupID: new("g"), GroupSequence: new(uint32(i + 1))},
			ApplicationProperties: map[string]any{"JMS_IBM_Last_Msg_In_Group": i == 1}, Value: fmt.Sprint(i),
		}, nil))
	}
	nodes[1].Expect("", "get Q --whole-groups --count=2 --wait=1m", 0, ferrytest.Numbered(0, 2))
}
