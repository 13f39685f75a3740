package interop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// tracker records what clients were told, to be compared with what a queue holds in the end.
type tracker struct {
	mu        sync.Mutex
	next      atomic.Int64
	confirmed []int64
	seen      map[int64]bool // By a consumer.
	removed   map[int64]bool // The queue manager settled the consumer's acceptance.
}

func (tr *tracker) produce(ctx context.Context, sender *amqp.Sender) error {
	for {
		n := tr.next.Add(1)
		if err := sender.Send(ctx, durable(n), nil); err != nil {
			return err
		}
		tr.mu.Lock()
		tr.confirmed = append(tr.confirmed, n)
		tr.mu.Unlock()
	}
}

func (tr *tracker) consume(t *testing.T, receiver *amqp.Receiver) error {
	for ctx := testwait.Context(t); ; {
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return err
		}
		n := m.Value.(int64)
		tr.mu.Lock()
		if tr.removed[n] || tr.seen[n] && m.Header.DeliveryCount == 0 {
			t.Errorf("message %d came again with %+v; it was removed: %v", n, m.Header, tr.removed[n])
		}
		tr.seen[n] = true
		tr.mu.Unlock()
		if err := receiver.AcceptMessage(ctx, m); err != nil {
			return err
		}
		tr.mu.Lock()
		tr.removed[n] = true
		tr.mu.Unlock()
	}
}

// load runs clients until they have done some work, ends the node, and returns their errors.
func (tr *tracker) load(t *testing.T, node *ferrytest.Node, end func()) []error {
	const producers, window = 3, 8
	ended := make(chan error)
	before := tr.next.Load()
	for range producers {
		sender := newSender(t, node, "Q")
		for range window {
			go func() { ended <- tr.produce(testwait.Context(t), sender) }()
		}
	}
	receiver := newReceiver(t, node, "Q", amqp.ReceiverOptions{Credit: 20, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
	go func() { ended <- tr.consume(t, receiver) }()
	testwait.Until(t, func() error {
		if sent := tr.next.Load() - before; sent < 400 {
			return fmt.Errorf("%d messages are sent", sent)
		}
		return nil
	})
	end()
	errs := make([]error, producers*window+1)
	for i := range errs {
		errs[i] = <-ended
	}
	return errs
}

func (tr *tracker) audit(t *testing.T, node *ferrytest.Node) {
	left := make(map[int64]bool)
	receiver := newReceiver(t, node, "Q", amqp.ReceiverOptions{Credit: 100})
	ctx := testwait.Context(t)
	for range node.Depth("Q") {
		m, err := receiver.Receive(ctx, nil)
		must(t, err)
		must(t, receiver.AcceptMessage(ctx, m))
		n := m.Value.(int64)
		if left[n] || tr.removed[n] || tr.seen[n] && m.Header.DeliveryCount == 0 {
			t.Errorf("message %d is doubled, with %+v", n, m.Header)
		}
		left[n] = true
	}
	for _, n := range tr.confirmed {
		if !left[n] && !tr.seen[n] {
			t.Errorf("message %d was confirmed, and is lost", n)
		}
	}
	t.Logf("%d confirmed, %d removed, %d left", len(tr.confirmed), len(tr.removed), len(left))
}

func newTracker() *tracker {
	return &tracker{seen: make(map[int64]bool), removed: make(map[int64]bool)}
}

func TestKillingUnderLoadLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	node, tr := startNode(t, "QM1", "Q"), newTracker()
	for range 5 {
		tr.load(t, node, node.Kill)
		node.Start()
	}
	tr.audit(t, node)
}

func TestSIGTERMTellsClientsAndKeepsTheirWork(t *testing.T) {
	t.Parallel()
	node, tr := startNode(t, "QM1", "Q", "QUIET"), newTracker()
	idle := newReceiver(t, node, "QUIET", amqp.ReceiverOptions{})
	errs := tr.load(t, node, node.Stop)
	_, err := idle.Receive(testwait.Context(t), nil)
	for _, err := range append(errs, err) {
		if closed, ok := errors.AsType[*amqp.ConnError](err); !ok || closed.RemoteErr == nil || closed.RemoteErr.Condition != amqp.ErrCondConnectionForced {
			t.Errorf("a client ended with %v, want amqp:connection:forced", err)
		}
	}
	tr.audit(t, node.Start())
}

type arrival struct {
	consumer int
	from     *amqp.Receiver
	message  *amqp.Message
}

// attachConsumers returns a function that accepts the next message to arrive at any of the consumers.
func attachConsumers(t *testing.T, node *ferrytest.Node, count int, credit int32) func() arrival {
	arrivals, ctx := make(chan arrival, count*int(credit)), testwait.Context(t)
	for i := range count {
		receiver := newReceiver(t, node, "Q", amqp.ReceiverOptions{Credit: credit})
		go func() {
			for m, err := receiver.Receive(ctx, nil); err == nil; m, err = receiver.Receive(ctx, nil) {
				arrivals <- arrival{i, receiver, m}
			}
		}()
	}
	return func() arrival {
		select {
		case a := <-arrivals:
			must(t, a.from.AcceptMessage(ctx, a.message))
			return a
		case <-ctx.Done():
			t.Fatal("no message came")
			return arrival{}
		}
	}
}

func TestConsumersShareAQueue(t *testing.T) {
	t.Parallel()
	const consumers = 3
	wantFair := func(t *testing.T, shares [consumers]int, total int) {
		t.Log(shares)
		if slices.Min(shares[:]) < total/consumers/2 {
			t.Errorf("the consumers got %v", shares)
		}
	}
	t.Run("a backlog", func(t *testing.T) {
		node := startNode(t, "QM1", "Q")
		const total = 3 * client.MaxBatch
		for range 3 {
			_, err := node.Client().Put(t.Context(), "Q", client.PutOptions{}, slices.Repeat([]client.Message{client.Text("x")}, client.MaxBatch)...)
			must(t, err)
		}
		next := attachConsumers(t, node, consumers, 50)
		var shares [consumers]int
		for range total {
			shares[next().consumer]++
		}
		wantFair(t, shares, total)
	})
	t.Run("a trickle", func(t *testing.T) {
		node := startNode(t, "QM1", "Q")
		next, sender := attachConsumers(t, node, consumers, 1000), newSender(t, node, "Q")
		const total = 90
		var shares [consumers]int
		for i := range total {
			must(t, sender.Send(testwait.Context(t), durable(i), nil))
			shares[next().consumer]++
		}
		wantFair(t, shares, total)
	})
}
