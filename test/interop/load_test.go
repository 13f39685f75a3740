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

// ledger records what clients were told, to be compared with what a queue holds in the end.
type ledger struct {
	mu        sync.Mutex
	next      atomic.Int64
	confirmed []int64
	seen      map[int64]bool // By a consumer.
	removed   map[int64]bool // The queue manager settled the consumer's acceptance.
}

func (l *ledger) produce(ctx context.Context, sender *amqp.Sender) error {
	for {
		n := l.next.Add(1)
		if err := sender.Send(ctx, durable(n), nil); err != nil {
			return err
		}
		l.mu.Lock()
		l.confirmed = append(l.confirmed, n)
		l.mu.Unlock()
	}
}

func (l *ledger) consume(t *testing.T, receiver *amqp.Receiver) error {
	for ctx := patient(t); ; {
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return err
		}
		n := m.Value.(int64)
		l.mu.Lock()
		if l.removed[n] || l.seen[n] && m.Header.DeliveryCount == 0 {
			t.Errorf("message %d came again with %+v; it was removed: %v", n, m.Header, l.removed[n])
		}
		l.seen[n] = true
		l.mu.Unlock()
		if err := receiver.AcceptMessage(ctx, m); err != nil {
			return err
		}
		l.mu.Lock()
		l.removed[n] = true
		l.mu.Unlock()
	}
}

// load runs clients until they have done some work, ends the node, and returns their errors.
func (l *ledger) load(t *testing.T, node *ferrytest.Node, end func()) []error {
	const producers, window = 3, 8
	ended := make(chan error)
	before := l.next.Load()
	for range producers {
		sender := newSender(t, node, "Q")
		for range window {
			go func() { ended <- l.produce(patient(t), sender) }()
		}
	}
	receiver := newReceiver(t, node, "Q", amqp.ReceiverOptions{Credit: 20, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
	go func() { ended <- l.consume(t, receiver) }()
	testwait.Until(t, func() error {
		if sent := l.next.Load() - before; sent < 400 {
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

func (l *ledger) audit(t *testing.T, node *ferrytest.Node) {
	left := make(map[int64]bool)
	receiver := newReceiver(t, node, "Q", amqp.ReceiverOptions{Credit: 100})
	ctx := patient(t)
	for range node.Depth("Q") {
		m, err := receiver.Receive(ctx, nil)
		must(t, err)
		must(t, receiver.AcceptMessage(ctx, m))
		n := m.Value.(int64)
		if left[n] || l.removed[n] || l.seen[n] && m.Header.DeliveryCount == 0 {
			t.Errorf("message %d is doubled, with %+v", n, m.Header)
		}
		left[n] = true
	}
	for _, n := range l.confirmed {
		if !left[n] && !l.seen[n] {
			t.Errorf("message %d was confirmed, and is lost", n)
		}
	}
	t.Logf("%d confirmed, %d removed, %d left", len(l.confirmed), len(l.removed), len(left))
}

func newLedger() *ledger { return &ledger{seen: make(map[int64]bool), removed: make(map[int64]bool)} }

func TestKillingUnderLoadLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	node, l := start(t, "QM1", "Q"), newLedger()
	for range 5 {
		l.load(t, node, node.Kill)
		node.Start()
	}
	l.audit(t, node)
}

func TestSIGTERMTellsClientsAndKeepsTheirWork(t *testing.T) {
	t.Parallel()
	node, l := start(t, "QM1", "Q", "QUIET"), newLedger()
	idle := newReceiver(t, node, "QUIET", amqp.ReceiverOptions{})
	errs := l.load(t, node, node.Stop)
	_, err := idle.Receive(patient(t), nil)
	for _, err := range append(errs, err) {
		if closed, ok := errors.AsType[*amqp.ConnError](err); !ok || closed.RemoteErr == nil || closed.RemoteErr.Condition != amqp.ErrCondConnectionForced {
			t.Errorf("a client ended with %v, want amqp:connection:forced", err)
		}
	}
	l.audit(t, node.Start())
}

type arrival struct {
	consumer int
	from     *amqp.Receiver
	message  *amqp.Message
}

// attachConsumers returns what arrives at any of them, unsettled.
func attachConsumers(t *testing.T, node *ferrytest.Node, count int, credit int32) func() arrival {
	arrivals, ctx := make(chan arrival, count*int(credit)), patient(t)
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
		node := start(t, "QM1", "Q")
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
		node := start(t, "QM1", "Q")
		next, sender := attachConsumers(t, node, consumers, 1000), newSender(t, node, "Q")
		const total = 90
		var shares [consumers]int
		for i := range total {
			must(t, sender.Send(patient(t), durable(i), nil))
			shares[next().consumer]++
		}
		wantFair(t, shares, total)
	})
}
