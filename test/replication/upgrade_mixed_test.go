//go:build multinode && upgrade && unix

package replication

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// olderGroup runs three instances of the binary that is upgraded from.
func olderGroup(t *testing.T, script string) *ferrytest.Group {
	g := ferrytest.NewGroup(t, "QM1", 3)
	for _, n := range g.Nodes {
		n.Binary = cmp.Or(*older, ferrytest.Binary())
	}
	g.Configure("").Start().Nodes[0].MQSC(script)
	return g
}

func upgrade(g *ferrytest.Group, index int) {
	n := g.Nodes[index]
	n.Stop()
	n.Binary = ferrytest.Binary()
	n.Start()
	g.AwaitHealthy()
}

func makeActive(t *testing.T, g *ferrytest.Group, to int) {
	t.Helper()
	testwait.Until(t, func() error {
		if g.AwaitHealthy() == to {
			return nil
		}
		output, _ := g.Nodes[to].Run("", "replication", "switchover", "--to", ferrytest.InstanceName(to))
		return fmt.Errorf("the lead is elsewhere: %s", output)
	})
}

func putTexts(t *testing.T, g *ferrytest.Group, queue, key string, count int, with client.Descriptor) {
	t.Helper()
	with.Format = client.FormatText
	batch := make([]client.Message, count)
	for i := range batch {
		batch[i] = client.Message{Descriptor: with, Body: fmt.Append(nil, key, " ", i)}
	}
	testwait.Until(t, func() error {
		_, err := g.Client().Put(t.Context(), queue, client.PutOptions{IdempotencyKey: key}, batch...)
		return err
	})
}

// prefetch takes count messages from the active instance, and settles none.
func prefetch(t *testing.T, g *ferrytest.Group, queue string, count int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testwait.Timeout)
	defer cancel()
	connection, err := amqp.Dial(ctx, g.Nodes[g.AwaitHealthy()].AMQPURL(), nil)
	must(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	session, err := connection.NewSession(ctx, nil)
	must(t, err)
	receiver, err := session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{Credit: 1000})
	must(t, err)
	for range count {
		_, err := receiver.Receive(ctx, nil)
		must(t, err)
	}
}

func TestDuringAnUpgradeEitherReleaseCanLead(t *testing.T) {
	g := olderGroup(t, loadQueues+"DEF QL(KEYED)\nDEF QL(CLEARED)\nDEF QL(ASKING)\nDEF QL(REPORTS)")
	l, rounds := startLoad(t, g), 0
	round := func(leader int) {
		makeActive(t, g, leader)
		n := g.Nodes[leader]
		if rounds > 0 {
			n.AwaitDepth("CLEARED", 3)
			putTexts(t, g, "KEYED", fmt.Sprint("keyed", rounds), 1, client.Descriptor{})
			got, err := g.Client().Get(t.Context(), "ASKING", client.GetOptions{Max: 10})
			must(t, err)
			if len(got) != 5 {
				t.Fatalf("%d messages have come, and 5 were put", len(got))
			}
		}
		n.AwaitDepth("KEYED", rounds)
		n.AwaitDepth("REPORTS", 5*rounds)
		rounds++
		putTexts(t, g, "KEYED", fmt.Sprint("keyed", rounds), 1, client.Descriptor{})
		putTexts(t, g, "ASKING", fmt.Sprint("asking", rounds), 5, client.Descriptor{Report: uint32(message.ReportDelivery), ReplyToQueue: "REPORTS"})
		putTexts(t, g, "CLEARED", fmt.Sprint("before", rounds), 100, client.Descriptor{})
		n.MQSC("CLEAR QL(CLEARED)")
		putTexts(t, g, "CLEARED", fmt.Sprint("after", rounds), 3, client.Descriptor{})
		l.awaitProgress()
	}
	round(0)
	for index := range g.Nodes {
		upgrade(g, index)
		round(index)
		round((index + 1) % 3)
	}
	l.verifyIn(g)
}

// An older release may count each delivery as a failure, so the order of the documentation lets it lead only once.
func TestAnUpgradeOfTheStandbysFirstBacksOutNoPrefetchedMessage(t *testing.T) {
	const count = 200
	g := olderGroup(t, "DEF QL(Q) BOTHRESH(3) BOQNAME(ASIDE)\nDEF QL(ASIDE)")
	putTexts(t, g, "Q", "all", count, client.Descriptor{})
	prefetch(t, g, "Q", count)
	active := g.AwaitHealthy()
	for step := range g.Nodes {
		upgrade(g, (active+1+step)%3)
	}
	for range 4 {
		prefetch(t, g, "Q", count)
		active = (g.AwaitHealthy() + 1) % 3
		makeActive(t, g, active)
	}
	got, err := g.Client().Get(t.Context(), "Q", client.GetOptions{Max: count})
	must(t, err)
	if len(got) != count || got[0].BackoutCount > 1 || !got[0].Redelivered {
		t.Fatalf("%d of %d messages are left, and %d are backed out: %+v", len(got), count, g.Nodes[active].Depth("ASIDE"), got[:min(len(got), 1)])
	}
}

// An older instance that took over would leave a waiting queue's messages behind, so until it is upgraded they stay with their sender.
func TestNoWaitingQueueIsMadeBeforeEveryInstanceIsUpgraded(t *testing.T) {
	g, full, sender := ferrytest.NewGroup(t, "QM1", 3), ferrytest.NewNode(t, "QM2"), ferrytest.NewNode(t, "QMX")
	const last = 2
	g.Nodes[last].Binary = *older
	if *older == "" {
		g.Nodes[last].Binary = ferrytest.Variant(t, ferrytest.Edit{
			File: "broker/internal/replication/status.go", Text: "journal.NewestLevel, l.Level()", Replacement: "journal.Level1, journal.Level1",
		})
	}
	full.Configure(ferrytest.ClusterBlock("full", full))
	full.Start().MQSC("DEF QL(FAR) CLUSTER(C)\nDEF QL(KNOWN) CLUSTER(C)")
	gateway := g.Configure(ferrytest.ClusterBlock("partial", full)).Start().Nodes[0]
	makeActive(t, g, 0)
	gateway.MQSC("DEF CHL(IN) CHLTYPE(RCVR)\nDEF QR(ANY) RNAME(' ') RQMNAME(' ')")
	gateway.Await("", []string{"route", "KNOWN"}, "QM2")
	full.Stop()

	sender.Start().MQSC("DEF QL(ANY) USAGE(XMITQ)\nDEF CHL(IN) CHLTYPE(SDR) XMITQ(ANY) CONNAME('" + g.ConnName() + "')\nSTART CHL(IN)")
	sender.MustRun("once", "put", "FAR", "--qmgr", "ANY")
	gateway.AwaitMQSC("DIS CHS(IN) ALL", "STATUS(PAUSED)", "2189")
	gateway.Expect("DIS QL(SYSTEM.WAITING.*)", "mqsc", 10, "not found")

	upgrade(g, last)
	gateway.AwaitMQSC("DIS QL(SYSTEM.WAITING.*) CURDEPTH", "CURDEPTH(1)")
	sender.AwaitDepth("ANY", 0)
	full.Start().AwaitDepth("FAR", 1)
}
