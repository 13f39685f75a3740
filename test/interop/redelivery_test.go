package interop

import (
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// startWork marks the test as parallel, and starts QM1. It has the queue WORK, with BOTHRESH(3) and numbered messages.
func startWork(t *testing.T, messages int) *ferrytest.Node {
	t.Parallel()
	node := startNode(t, "QM1")
	node.MQSC("DEFINE QLOCAL(ASIDE)\nDEFINE QLOCAL(WORK) BOTHRESH(3) BOQNAME(ASIDE)")
	sender := newSender(t, node, "WORK")
	for n := range messages {
		must(t, sender.Send(testwait.Context(t), durable(fmt.Sprint(n)), nil))
	}
	return node
}

func prefetch(t *testing.T, url string) (*amqp.Conn, *amqp.Receiver) {
	conn, err := amqp.Dial(testwait.Context(t), url, nil)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(testwait.Context(t), nil)
	must(t, err)
	receiver, err := session.NewReceiver(testwait.Context(t), "WORK", &amqp.ReceiverOptions{Credit: 1000})
	must(t, err)
	return conn, receiver
}

func receiveNumber(t *testing.T, from *amqp.Receiver, n int, deliveryCount uint32) *amqp.Message {
	t.Helper()
	m, err := from.Receive(testwait.Context(t), nil)
	must(t, err)
	if m.Value != fmt.Sprint(n) || m.Header.DeliveryCount != deliveryCount {
		t.Fatalf("got %v with delivery-count %d, want %d with %d", m.Value, m.Header.DeliveryCount, n, deliveryCount)
	}
	return m
}

func TestRestartsCountNothingAgainstPrefetchedMessages(t *testing.T) {
	const messages = 50
	node := startWork(t, messages)
	for round, stop := range []func(){node.Stop, node.Kill, node.Stop, node.Kill, func() {}} {
		_, in := prefetch(t, node.AMQPURL())
		for n := range messages {
			receiveNumber(t, in, n, uint32(min(round, 1)))
		}
		stop()
		if round < 4 {
			node.Start()
		}
	}
	awaitDepth(t, "WORK", messages, node)
}

func TestOnlyTheMessageThatEndsItsConsumerIsMovedAside(t *testing.T) {
	t.Parallel()
	const messages, poison = 20, "5"
	for name, vanishes := range map[string]bool{"it vanishes": true, "it closes on its way out": false} {
		t.Run(name, func(t *testing.T) {
			node := startWork(t, messages)
			proxy := newProxy(t, node)
			done := make(map[any]bool)
			for runs := 0; len(done) < messages-1; runs++ {
				if runs > 8 {
					t.Fatalf("after %d runs, only %d messages are done", runs, len(done))
				}
				conn, in := prefetch(t, proxy.url)
				for len(done) < messages-1 {
					m, err := in.Receive(testwait.Context(t), nil)
					must(t, err)
					if m.Value == poison {
						break
					}
					must(t, in.AcceptMessage(testwait.Context(t), m))
					done[m.Value] = true
				}
				if vanishes && len(done) < messages-1 {
					proxy.cut()
				}
				_ = conn.Close()
				node.AwaitMQSC("DISPLAY QSTATUS(WORK) IPPROCS", "IPPROCS(0)")
			}
			awaitDepth(t, "ASIDE", 1, node)
			node.Expect("", "get ASIDE", 0, poison)
		})
	}
}

func TestAKeyedSendIsStoredOnceAcrossARestart(t *testing.T) {
	node := startWork(t, 0)
	m := durable("once")
	m.DeliveryAnnotations = amqp.Annotations{"x-opt-idempotency-key": "order-17"}
	must(t, newSender(t, node, "WORK").Send(testwait.Context(t), m, nil))
	node.Kill()
	must(t, newSender(t, node.Start(), "WORK").Send(testwait.Context(t), m, nil))
	if depth := node.Depth("WORK"); depth != 1 {
		t.Fatalf("the depth is %d", depth)
	}
}

func TestAMessageWithNoHeaderTakesTheQueuesDefaults(t *testing.T) {
	node := startWork(t, 0)
	node.MQSC("ALTER QLOCAL(WORK) DEFPSIST(YES) DEFPRTY(7)")
	must(t, newSender(t, node, "WORK").Send(testwait.Context(t), &amqp.Message{Value: "0"}, nil))
	node.Stop()
	if depth := node.Start().Depth("WORK"); depth != 1 {
		t.Fatalf("after a restart the depth is %d", depth)
	}
	if m := receiveNumber(t, newReceiver(t, node, "WORK", amqp.ReceiverOptions{}), 0, 0); !m.Header.Durable || m.Header.Priority != 7 {
		t.Fatalf("the header is %+v", m.Header)
	}
}
