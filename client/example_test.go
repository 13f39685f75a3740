package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
)

// start runs a queue manager in this process, and gives it the definitions. A program that uses one elsewhere calls client.New.
func start(definitions ...string) (c *client.Client, stop func()) {
	dir, err := os.MkdirTemp("", "ferry")
	check(err)
	qmgr, err := broker.Start(broker.Config{DataDir: dir, Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0"})
	check(err)
	for _, command := range definitions {
		_, err := qmgr.Client().Exec(context.Background(), command)
		check(err)
	}
	return qmgr.Client(), func() { check(errors.Join(qmgr.Close(), os.RemoveAll(dir))) }
}

func Example() {
	c, stop := start()
	defer stop()
	ctx := context.Background()

	_, err := c.SetQueue(ctx, "ORDERS", client.Attributes{"max_depth": 100000})
	check(err)
	_, err = c.Put(ctx, "ORDERS", client.PutOptions{IdempotencyKey: "order-17"}, client.Text("two anchors"))
	check(err)

	hold, err := c.Hold(ctx, "ORDERS", time.Minute, client.GetOptions{Max: 10, Wait: 5 * time.Second})
	check(err)
	for _, m := range hold.Messages {
		fmt.Println(string(m.Body))
	}
	check(hold.Ack(ctx))
	// Output: two anchors
}

// A message whose handler keeps failing is moved to the queue's BOQNAME, and the consumer goes on.
func ExampleClient_Consume() {
	c, stop := start("DEFINE QLOCAL(REJECTS)", "DEFINE QLOCAL(ORDERS) BOTHRESH(2) BOQNAME(REJECTS)")
	defer stop()
	ctx, done := context.WithCancel(context.Background()) // A service would use signal.NotifyContext.
	defer done()
	_, err := c.Put(ctx, "ORDERS", client.PutOptions{}, client.Text("a kraken"), client.Text("two anchors"))
	check(err)

	options := client.ConsumeOptions{OnError: func(err error) { fmt.Println(errors.Unwrap(err)) }}
	check(c.Consume(ctx, "ORDERS", options, func(_ context.Context, m client.Message) error {
		if string(m.Body) == "a kraken" {
			return errors.New("not in stock")
		}
		fmt.Println("shipped", string(m.Body))
		done()
		return nil
	}))
	// Output:
	// not in stock
	// not in stock
	// shipped two anchors
}

func ExampleClient_RemoveMessage() {
	c, stop := start("DEFINE QLOCAL(ORDERS)")
	defer stop()
	ctx := context.Background()
	urgent := client.Text("a pump")
	urgent.Priority = new(9)
	_, err := c.Put(ctx, "ORDERS", client.PutOptions{}, client.Text("two anchors"), urgent)
	check(err)

	page, err := c.Browse(ctx, "ORDERS", client.BrowseOptions{Selector: "JMSPriority < 9"})
	check(err)
	for _, m := range page.Messages {
		check(c.RemoveMessage(ctx, "ORDERS", m.StoredID, client.StoredOptions{}))
		fmt.Println("removed", string(m.Body))
	}
	// Output: removed two anchors
}

func ExampleClient_Exec() {
	c, stop := start()
	defer stop()

	_, err := c.Exec(context.Background(), "ALTER QLOCAL(ORDERS) MAXDEPTH(10)")
	fmt.Println(errors.Is(err, client.ReasonUnknownObjectName))
	// Output: true
}

func ExampleReason() {
	c, stop := start("DEFINE QLOCAL(ORDERS) MAXDEPTH(1)")
	defer stop()

	_, err := c.Put(context.Background(), "ORDERS", client.PutOptions{}, client.Text("one"), client.Text("two"))
	if errors.Is(err, client.ReasonQueueFull) {
		fmt.Println("try again later")
	}
	// Output: try again later
}
