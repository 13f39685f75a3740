//go:build faults && linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestSearchesAmongLargeMessagesTakeLittleMemory(t *testing.T) {
	t.Parallel()
	const searchers = 16
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("ALTER QMGR MAXMSGL(104857600)\nDEFINE QLOCAL(Q) MAXMSGL(104857600)")
	sender, err := n.AMQPSession().NewSender(t.Context(), "Q", nil)
	must(t, err)
	large := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true}, Data: [][]byte{make([]byte, 99*mib)},
		Properties: &amqp.MessageProperties{GroupID: new("incomplete"), GroupSequence: new(uint32(2))}, ApplicationProperties: map[string]any{"size": "large"},
	}
	for range 4 {
		must(t, sender.Send(t.Context(), large, nil))
	}
	// A new process has read nothing yet, and holds no freed memory that could hide growth.
	restart := func() {
		n.Stop()
		n.Start()
	}

	c, none := n.Client(), client.ID{1}
	get := func(options client.GetOptions) func() (int, error) {
		return func() (int, error) {
			got, err := c.Get(t.Context(), "Q", options)
			return len(got), err
		}
	}
	for name, search := range map[string]func() (int, error){
		"by group":    get(client.GetOptions{GroupID: none}),
		"whole group": get(client.GetOptions{WholeGroup: true}),
		"browse": func() (int, error) {
			page, err := c.Browse(t.Context(), "Q", client.BrowseOptions{GroupID: none})
			return len(page.Messages), err
		},
	} {
		restart()
		t.Run(name, func(t *testing.T) {
			wantBounded(t, n, func() {
				var all sync.WaitGroup
				for range searchers {
					all.Go(func() {
						if found, err := search(); found > 0 || err != nil {
							t.Errorf("found %d messages: %v", found, err)
						}
					})
				}
				all.Wait()
			})
		})
	}
	restart()
	t.Run("selector", func(t *testing.T) {
		// A receiver that gets a small message has searched past the large ones.
		for range searchers {
			_, err := c.Put(t.Context(), "Q", client.PutOptions{}, client.Message{})
			must(t, err)
		}
		wantBounded(t, n, func() {
			receivers := make([]*amqp.Receiver, searchers)
			for i := range receivers {
				options := &amqp.ReceiverOptions{Credit: -1, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("size IS NULL")}}
				receivers[i], err = n.AMQPSession().NewReceiver(t.Context(), "Q", options)
				must(t, err)
				must(t, receivers[i].IssueCredit(1))
			}
			ctx, cancel := context.WithTimeout(t.Context(), testwait.Timeout)
			defer cancel()
			for _, receiver := range receivers {
				_, err := receiver.Receive(ctx, nil)
				must(t, err)
			}
		})
	})
}

func TestASearchEndsWhenItsClientGoes(t *testing.T) {
	t.Parallel()
	const depth, searchers = 300_000, 8
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC(deepQueue)
	c, none := n.Client(), client.ID{1}
	putBacklog(t, c, depth, client.Message{})
	n.Stop()
	n.Start()
	reads := func() int64 { return procNumber(t, n, "io", "syscr") }

	for name, search := range map[string]func(context.Context) error{
		"get": func(ctx context.Context) error {
			_, err := c.Get(ctx, "Q", client.GetOptions{GroupID: none})
			return err
		},
		"browse": func(ctx context.Context) error {
			_, err := c.Browse(ctx, "Q", client.BrowseOptions{GroupID: none})
			return err
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		var all sync.WaitGroup
		before := reads()
		for range searchers {
			all.Go(func() { _ = search(ctx) })
		}
		testwait.Until(t, func() error {
			if reads() < before+1000 {
				return errors.New("no search has begun")
			}
			return nil
		})
		cancel()
		all.Wait()
		last, since := reads(), time.Now()
		testwait.Until(t, func() error {
			if now := reads(); now > last+100 {
				last, since = now, time.Now()
			}
			if time.Since(since) < time.Second {
				return fmt.Errorf("the node still reads, after %d calls", last-before)
			}
			return nil
		})
		t.Logf("%s: %d reads", name, last-before)
		if last-before > searchers*depth/2 {
			t.Errorf("%s: the searches went on to read %d messages", name, last-before)
		}
	}
}
