// Package interop tests real ferry processes with real AMQP clients. What needs more than Go has the build tag
// interop: run `make test-interop`.
package interop

import (
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must

func startNode(t *testing.T, name string, queues ...string) *ferrytest.Node {
	node := ferrytest.NewNode(t, name).Start()
	for _, queue := range queues {
		node.MQSC("DEFINE QLOCAL(" + queue + ") MAXDEPTH(999999)")
	}
	return node
}

// startPair joins A and B with a sender and a receiver channel each way. B hosts SERVICE, and A has a remote
// definition of it.
func startPair(t *testing.T) (a, b *ferrytest.Node) {
	a, b = startNode(t, "A"), startNode(t, "B", "SERVICE")
	for from, to := range map[*ferrytest.Node]*ferrytest.Node{a: b, b: a} {
		to.MQSC(fmt.Sprintf("DEFINE CHANNEL(TO.%s) CHLTYPE(RCVR)", to.Name))
		from.MQSC(fmt.Sprintf(`DEFINE QLOCAL(%[1]s) USAGE(XMITQ)
			DEFINE CHANNEL(TO.%[1]s) CHLTYPE(SDR) XMITQ(%[1]s) CONNAME('127.0.0.1(%d)')
			START CHANNEL(TO.%[1]s)`, to.Name, to.Port))
	}
	a.MQSC("DEFINE QREMOTE(SERVICE) RNAME(SERVICE) RQMNAME(B)")
	return a, b
}

// startCluster makes a cluster of QM1, its full repository, QM2 and QM3. QM3 hosts SERVICE, and both it and QM1
// host BOUND and SPREAD. QM2 has used none of them yet.
func startCluster(t *testing.T) (qm1, qm2, qm3 *ferrytest.Node) {
	qm1, qm2, qm3 = startNode(t, "QM1"), startNode(t, "QM2"), startNode(t, "QM3")
	channel := func(kind string, to *ferrytest.Node) string {
		return fmt.Sprintf("DEFINE CHANNEL(TO.%s) CHLTYPE(%s) CONNAME('127.0.0.1(%d)') CLUSTER(C)\n", to.Name, kind, to.Port)
	}
	const queues = "DEFINE QLOCAL(BOUND) CLUSTER(C) DEFBIND(OPEN)\nDEFINE QLOCAL(SPREAD) CLUSTER(C) DEFBIND(NOTFIXED)\n"
	qm1.MQSC("ALTER QMGR REPOS(C)\n" + channel("CLUSRCVR", qm1) + queues)
	qm2.MQSC(channel("CLUSRCVR", qm2) + channel("CLUSSDR", qm1))
	qm3.MQSC(channel("CLUSRCVR", qm3) + channel("CLUSSDR", qm1) + queues + "DEFINE QLOCAL(SERVICE) CLUSTER(C)")
	testwait.Until(t, func() error {
		instances, err := qm1.Client().ClusterQueues(t.Context(), "C")
		if err != nil {
			return err
		}
		cluster, err := qm1.Client().Cluster(t.Context(), "C")
		if err == nil && (len(instances) != 5 || len(cluster.Members) != 3) {
			err = fmt.Errorf("QM1 knows %d instances and %d members", len(instances), len(cluster.Members))
		}
		return err
	})
	return qm1, qm2, qm3
}

func awaitDepth(t *testing.T, queue string, want int, hosts ...*ferrytest.Node) {
	t.Helper()
	testwait.Until(t, func() error {
		total := 0
		for _, host := range hosts {
			total += host.Depth(queue)
		}
		if total != want {
			return fmt.Errorf("%s holds %d messages, want %d", queue, total, want)
		}
		return nil
	})
}

func newSender(t *testing.T, node *ferrytest.Node, address string) *amqp.Sender {
	t.Helper()
	sender, err := node.AMQPSession().NewSender(testwait.Context(t), address, nil)
	must(t, err)
	return sender
}

func newReceiver(t *testing.T, node *ferrytest.Node, address string, options amqp.ReceiverOptions) *amqp.Receiver {
	t.Helper()
	receiver, err := node.AMQPSession().NewReceiver(testwait.Context(t), address, &options)
	must(t, err)
	return receiver
}

func durable(body any) *amqp.Message {
	return &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Value: body}
}
