//go:build service

package service

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const avoidedForConsumers = "it has no consumer, and another instance has"

func attachToQ(t *testing.T, n *ferrytest.Node, options amqp.ReceiverOptions) *amqp.Receiver {
	t.Helper()
	receiver, err := n.AMQPSession().NewReceiver(testwait.Context(t), "Q", &options)
	must(t, err)
	return receiver
}

// awaitRouteToAll waits until the route from a member to Q avoids no instance for its lack of consumers.
func awaitRouteToAll(t *testing.T, from *ferrytest.Node) {
	t.Helper()
	testwait.Until(t, func() error {
		if route := from.MustRun("", "route", "Q"); strings.Contains(route, avoidedForConsumers) {
			return fmt.Errorf("the route is still\n%s", route)
		}
		return nil
	})
}

func putsToQ(t *testing.T, n *ferrytest.Node) int {
	t.Helper()
	queue, err := n.Client().Queue(t.Context(), "Q")
	must(t, err)
	return int(queue.Status.Puts)
}

func TestPutsGoToTheInstanceThatHasAConsumer(t *testing.T) {
	sender, a, b := startInstances(t, "")
	sender.Expect("DIS QC(Q) CLWLCONS CLWLGET", "mqsc", 0, "CLWLCONS(YES)", "CLWLGET(YES)")
	consumer := attachToQ(t, b, amqp.ReceiverOptions{Credit: -1})
	for _, from := range []*ferrytest.Node{sender, a} {
		from.Await("", []string{"route", "Q"}, avoidedForConsumers, "On QM3")
		from.MustRun(ferrytest.Numbered(0, 10), "put", "Q")
	}
	b.AwaitDepth("Q", 20)
	if puts := putsToQ(t, a); puts != 0 {
		t.Errorf("the instance without a consumer got %d messages", puts)
	}

	// With no consumer anywhere, the instances share the puts. None of these counts as one.
	attachToQ(t, a, amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("never = 1")}})
	a.MustRun("", "get", "Q")
	a.MustRun("", "browse", "Q")
	must(t, consumer.Close(testwait.Context(t)))
	awaitRouteToAll(t, sender)
	b.MQSC("CLEAR QL(Q)")
	sender.MustRun(ferrytest.Numbered(0, 10), "put", "Q")
	a.AwaitDepth("Q", 5)
	b.AwaitDepth("Q", 5)
}

func TestRoutingLearnsOfATriggerAndOfAHostsRestartWithoutTheRepository(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	full, a, b := nodes[0], nodes[1], nodes[2]
	for _, host := range nodes[1:] {
		host.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED) CLWLUSEQ(ANY)")
	}
	a.Await("", []string{"route", "Q"}, "QM2", "QM3")
	b.MQSC("ALTER QL(Q) TRIGGER")
	a.Await("", []string{"route", "Q"}, avoidedForConsumers, "On QM3")
	b.MQSC("ALTER QL(Q) NOTRIGGER")
	awaitRouteToAll(t, a)

	b.Kill()
	b.Start().Await("", []string{"route", "Q"}, "QM2", "QM3")
	full.Kill()
	attachToQ(t, b, amqp.ReceiverOptions{})
	a.Await("", []string{"route", "Q"}, avoidedForConsumers, "On QM3")
}

func TestEachGroupReachesOneConsumerOfAClusterQueue(t *testing.T) {
	const groups, length = 12, 10
	sender, a, b := startInstances(t, "")
	hosts := []*ferrytest.Node{a, a, b, b}
	type receipt struct {
		consumer int
		message  *amqp.Message
	}
	receipts := make(chan receipt, groups*length)
	for i, host := range hosts {
		if i == 2 {
			sender.Await("", []string{"route", "Q"}, avoidedForConsumers) // The sender knows of the first host's consumers.
		}
		receiver := attachToQ(t, host, amqp.ReceiverOptions{Credit: groups * length})
		go func() {
			for m, err := receiver.Receive(t.Context(), nil); err == nil; m, err = receiver.Receive(t.Context(), nil) {
				receipts <- receipt{i, m}
			}
		}()
	}
	awaitRouteToAll(t, sender)
	ctx := testwait.Context(t)
	producer, err := sender.AMQPSession().NewSender(ctx, "Q", nil)
	must(t, err)
	for n := range int64(length) {
		for group := range groups {
			must(t, producer.Send(ctx, &amqp.Message{Properties: &amqp.MessageProperties{GroupID: new(fmt.Sprint("group ", group))}, Value: n}, nil))
		}
	}
	owners, next := make(map[string]int), make(map[string]int64)
	for range groups * length {
		select {
		case r := <-receipts:
			group := *r.message.Properties.GroupID
			if owner, owned := owners[group]; owned && owner != r.consumer || r.message.Value != next[group] {
				t.Fatalf("consumer %d got message %v of %s, whose message %d was due at consumer %d", r.consumer, r.message.Value, group, next[group], owner)
			}
			owners[group], next[group] = r.consumer, next[group]+1
		case <-ctx.Done():
			t.Fatalf("only these have come: %v", next)
		}
	}
}

func TestAStoredGroupPassesToAnotherConsumerOnlyWhenItsOwnGoes(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM").Start()
	n.MQSC("DEF QL(Q)")
	ctx := testwait.Context(t)
	producer, err := n.AMQPSession().NewSender(ctx, "Q", nil)
	must(t, err)
	for body := range strings.FieldsSeq("a1 a2 b1 a3 c1") {
		must(t, producer.Send(ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Properties: &amqp.MessageProperties{GroupID: new(body[:1])}, Value: body}, nil))
	}
	n.Kill()
	n.Start()
	receive := func(r *amqp.Receiver, want string) *amqp.Message {
		t.Helper()
		ctx := testwait.Context(t)
		must(t, r.IssueCredit(1))
		m, err := r.Receive(ctx, nil)
		if err != nil || m.Value != want {
			t.Fatalf("got %+v, %v; want %s", m, err, want)
		}
		return m
	}
	first, second := attachToQ(t, n, amqp.ReceiverOptions{Credit: -1}), attachToQ(t, n, amqp.ReceiverOptions{Credit: -1})
	must(t, first.AcceptMessage(t.Context(), receive(first, "a1")))
	receive(second, "b1")
	if got := n.MustRun("", "get", "Q"); got != "c1\n" {
		t.Errorf("single gets took %q", got)
	}
	receive(first, "a2")
	must(t, first.Close(t.Context()))
	receive(second, "a2")
	receive(second, "a3")
}

func TestAGroupWithProducersOnTwoHostsGoesToOneOfThem(t *testing.T) {
	_, a, b := startInstances(t, "")
	attachToQ(t, b, amqp.ReceiverOptions{Credit: -1})
	b.Await("", []string{"route", "Q"}, avoidedForConsumers)
	a.Await("", []string{"route", "Q"}, avoidedForConsumers)
	attachToQ(t, a, amqp.ReceiverOptions{Credit: -1})
	awaitRouteToAll(t, b)
	sendGroups(t, a, "g1")
	sendGroups(t, b, "g2")
	testwait.Until(t, func() error {
		if onA, onB := a.Depth("Q"), b.Depth("Q"); onA != 2 && onB != 2 {
			return fmt.Errorf("the instances have %d and %d of the group's messages", onA, onB)
		}
		return nil
	})
}
