package channel

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/test/testwait"
)

// pairCluster is a cluster in which B hosts Q and FREE, and C hosts FREE. Only Q binds.
type pairCluster struct {
	noClusters
	channels        *Manager
	b               *node
	hasB, cIsUsable atomic.Bool
	bIsSuspended    atomic.Bool
	hasLocal        atomic.Bool // A hosts the queues too.
	// removed is the QMID that was removed by force, and searches counts the calls of Seek for B.
	removed  atomic.Value
	searches atomic.Int32
}

func (noClusters) HostWithdrew(route.Address) bool   { return false }
func (noClusters) LastHost(string, time.Time) string { return "" }
func (noClusters) Prefetch(string)                   {}
func (noClusters) WasRemoved(string, string) bool    { return false }

func (c *pairCluster) Prefetch(name string) {
	if name == "B" {
		c.searches.Add(1)
	}
}

func (c *pairCluster) WasRemoved(qmid, _ string) bool { return c.removed.Load() == qmid }

func (c *pairCluster) Partner(channel string) (Partner, error) {
	name := strings.TrimPrefix(channel, "A.")
	if name == "B" && !c.hasB.Load() {
		return Partner{}, errors.New("unknown")
	}
	def := object.Cluster.With(object.ConnName.With(object.NewChannel(object.ClusterSender, channel), name), "X")
	return Partner{Name: name, QMID: name, Sender: def, Suspended: name == "B" && c.bIsSuspended.Load()}, nil
}

func (c *pairCluster) KnownInstances(name string) (found []route.Candidate) {
	if c.hasLocal.Load() {
		found = append(found, route.Candidate{QMgr: "A", Local: true, Health: route.Ready})
	}
	if c.hasB.Load() {
		full := c.channels.IsFull("A.B", route.Address{Queue: name, QMgr: "B"})
		found = append(found, route.Candidate{QMgr: "B", Channel: "A.B", Full: full, BindOnOpen: name != "FREE", Suspended: c.bIsSuspended.Load(), Health: c.channels.Health("A.B")})
	}
	if name == "FREE" && c.cIsUsable.Load() {
		found = append(found, route.Candidate{QMgr: "C", Channel: "A.C", Health: c.channels.Health("A.C")})
	}
	return found
}

func (c *pairCluster) Instances(_ context.Context, name string) ([]route.Candidate, error) {
	return c.KnownInstances(name), nil
}

func (c *pairCluster) QMgrs(ctx context.Context, name string) ([]route.Candidate, error) {
	found, err := c.Instances(ctx, name)
	return slices.DeleteFunc(found, func(c route.Candidate) bool { return c.Local }), err
}

func clustered(t *testing.T, n *network) (*node, *pairCluster) {
	cluster := &pairCluster{b: n.start(t, "B", fakefs.New())}
	cluster.b.Set("QLOCAL Q", "QLOCAL FREE MAXDEPTH=0", "CLUSRCVR A.B CLUSTER=X CONNAME=B")
	a := n.startIn(t, "A", fakefs.New(), func(m *Manager) Clusters {
		cluster.channels, m.grace = m, time.Second
		m.qm.UseDirectory(cluster)
		return cluster
	})
	return a, cluster
}

var backlog = route.BacklogName("A.B")

func TestOnlyUnboundMessagesLeaveAMemberThatIsDown(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, cluster := clustered(t, n)
		cluster.hasB.Store(true)
		c := a.network.start(t, "C", fakefs.New())
		c.Set("QLOCAL FREE", "CLUSRCVR A.C CLUSTER=X CONNAME=C")
		a.network.set(func() { delete(a.network.hosts, "B") })
		a.Put("Q", text("bound"))
		a.await(Retrying)
		a.Put("FREE", text("1"), text("2"))
		cluster.cIsUsable.Store(true)
		a.awaitDepth(backlog, 1)
		a.Holds(backlog, "bound")
		c.awaitDepth("FREE", 2)
		c.Holds("FREE", "1 2")
	})
}

func TestUnboundMessagesLeaveASuspendedMemberWhoseChannelRuns(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		n.withoutFlow = "A" // So B's full queue keeps a backlog waiting, on a channel that runs.
		a, cluster := clustered(t, n)
		cluster.hasB.Store(true)
		c := n.start(t, "C", fakefs.New())
		c.Set("QLOCAL FREE", "CLUSRCVR A.C CLUSTER=X CONNAME=C")
		messages, _ := numbered(1000)
		a.Put("FREE", messages...)
		time.Sleep(time.Second)
		a.await(Running)
		a.awaitDepth(backlog, len(messages))

		cluster.cIsUsable.Store(true)
		cluster.bIsSuspended.Store(true)
		a.channels.ClustersChanged()
		c.awaitDepth("FREE", len(messages))
	})
}

func TestNoMessageBecomesADeadLetterWhileAFullInstanceIsBeingConsumed(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, cluster := clustered(t, n)
		b := cluster.b
		cluster.hasB.Store(true)
		a.Set("QLOCAL FREE CLUSTER=X MAXDEPTH=0", "RCVR B.A")
		b.Set("QLOCAL FREE MAXDEPTH=99", "QLOCAL TO.A USAGE=XMITQ", "SDR B.A XMITQ=TO.A CONNAME=A")
		messages, _ := numbered(10)
		b.Put("FREE", messages...)
		b.Set("QLOCAL FREE MAXDEPTH=0")
		a.Put("FREE@B", text("bound"))
		a.awaitError("FREE@B")

		cluster.hasLocal.Store(true)
		unbound, unit := text("unbound"), b.BeginUnlimited()
		b.FillDescriptor(&unbound.Descriptor)
		must(t, unit.PutWaiting(t.Context(), "TO.A", unbound, message.Transmission{Queue: "FREE", QMgr: "A", Unbound: true}))
		must(t, errors.Join(unit.Commit(), b.channels.Start("B.A")))
		in := b.Input("FREE")
		for range messages {
			time.Sleep(5 * time.Second)
			must(t, errors.Join(unit.Consume(b.Take(in, queue.Want{})[0]), unit.Commit()))
		}
		a.Holds(deadLetters, "")
		b.Holds(deadLetters, "")
		time.Sleep(time.Minute)
		a.Holds(deadLetters, "unbound")
		b.Holds(deadLetters, "bound")
	})
}

func TestAnUnboundMessageWaitsForAnInstanceThatIsDown(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, cluster := clustered(t, n)
		b := cluster.b
		cluster.hasB.Store(true)
		cluster.hasLocal.Store(true)
		n.set(func() { delete(n.hosts, "B") })
		a.Set("QLOCAL FREE CLUSTER=X MAXDEPTH=0", "RCVR B.A", "CLUSSDR A.B CLUSTER=X CONNAME=B")
		b.Set("QLOCAL FREE MAXDEPTH=9", "QLOCAL TO.A USAGE=XMITQ", "SDR B.A XMITQ=TO.A CONNAME=A")
		a.await(Retrying)

		unbound, unit := text("unbound"), b.BeginUnlimited()
		b.FillDescriptor(&unbound.Descriptor)
		must(t, unit.PutWaiting(t.Context(), "TO.A", unbound, message.Transmission{Queue: "FREE", QMgr: "A", Unbound: true}))
		must(t, errors.Join(unit.Commit(), b.channels.Start("B.A")))
		time.Sleep(time.Minute)
		a.Holds(deadLetters, "")
		n.set(func() { n.hosts["B"] = "B" })
		b.awaitDepth("FREE", 1)
	})
}

func TestBoundMessagesWaitOutTheGraceEachTimeTheirMemberIsRemoved(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, cluster := clustered(t, n)
		cluster.removed.Store("B")
		a.Set("CLUSSDR A.B CLUSTER=X CONNAME=B")
		a.await(Retrying)
		for round := range 2 {
			cluster.hasB.Store(true)
			a.channels.ClustersChanged()
			a.await(Running)
			unit := a.Begin()
			must(t, unit.PutTo(t.Context(), route.Address{Queue: "Q"}, text("bound")))
			vanished := time.Now()
			cluster.hasB.Store(false)
			a.channels.ClustersChanged()
			a.await(Retrying)
			must(t, unit.Commit())
			a.awaitDepth(deadLetters, round+1)
			if waited := a.Messages(deadLetters)[round].DeadLetter.PutTime.Sub(vanished); waited < time.Second-time.Millisecond {
				t.Fatalf("the message was given up after %v", waited)
			}
		}
	})
}

func TestMessagesWaitForAMemberThatIsOnlyMissing(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, cluster := clustered(t, n)
		cluster.removed.Store("an earlier B")
		cluster.hasB.Store(true)
		a.Set("QLOCAL B USAGE=XMITQ")
		a.network.set(func() { delete(a.network.hosts, "B") })
		a.Put("Q", text("bound"))
		a.Put("FREE", text("free"))
		a.await(Retrying)
		cluster.hasB.Store(false)
		a.channels.ClustersChanged()
		// The passes are a second apart, so the last of these is past the grace period.
		testwait.Until(t, func() error {
			if cluster.searches.Load() < 5 {
				return errors.New("B has not been sought often enough")
			}
			return nil
		})
		a.awaitDepth(backlog, 2)
		a.awaitDepth(deadLetters, 0)
	})
}
