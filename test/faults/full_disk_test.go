//go:build faults && linux

package faults

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// waysToGet each remove the one message of a queue.
var waysToGet = map[string]func(t *testing.T, n *ferrytest.Node, queue string) error{
	"PLAIN": func(t *testing.T, n *ferrytest.Node, queue string) error {
		_, err := n.Client().Get(t.Context(), queue, client.GetOptions{})
		return err
	},
	"HOLD": func(t *testing.T, n *ferrytest.Node, queue string) error {
		hold, err := n.Client().Hold(t.Context(), queue, time.Minute, client.GetOptions{})
		must(t, err)
		return hold.Ack(t.Context())
	},
	"UNIT": func(t *testing.T, n *ferrytest.Node, queue string) error {
		unit, err := n.Client().Begin(t.Context(), time.Minute)
		must(t, err)
		_, err = unit.Get(t.Context(), queue, client.GetOptions{})
		return errors.Join(err, unit.Commit(t.Context()))
	},
	"XA": func(t *testing.T, n *ferrytest.Node, queue string) error {
		branch := getInBranch(t, n, queue)
		_, err := branch.Prepare(t.Context())
		n.Kill()
		n.Start()
		return errors.Join(err, branch.Commit(t.Context(), false))
	},
	"IBM": func(t *testing.T, n *ferrytest.Node, queue string) error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodDelete, n.URL()+"/ibmmq/rest/v2/messaging/qmgr/QM1/queue/"+queue+"/message", nil)
		must(t, err)
		request.Header.Set("ibm-mq-rest-csrf-token", "any")
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", response.Status, body)
		}
		return err
	},
	"AMQP": func(t *testing.T, n *ferrytest.Node, queue string) error {
		receiver, err := n.AMQPSession().NewReceiver(t.Context(), queue, &amqp.ReceiverOptions{SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
		must(t, err)
		m, err := receiver.Receive(t.Context(), nil)
		must(t, err)
		return receiver.AcceptMessage(t.Context(), m)
	},
	"SETTLED": func(t *testing.T, n *ferrytest.Node, queue string) error {
		receiver, err := n.AMQPSession().NewReceiver(t.Context(), queue, &amqp.ReceiverOptions{RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr()})
		must(t, err)
		_, err = receiver.Receive(t.Context(), nil)
		return err
	},
}

func getInBranch(t *testing.T, n *ferrytest.Node, queue string) *client.Branch {
	t.Helper()
	branch := n.Client().Branch(client.XID{Format: 1, Global: queue, Branch: "b"})
	must(t, branch.Start(t.Context(), "", time.Minute))
	_, err := branch.Get(t.Context(), queue, client.GetOptions{})
	must(t, errors.Join(err, branch.End(t.Context(), "")))
	return branch
}

// putUntilRefused fills the queue FILL, with ever smaller messages.
func putUntilRefused(t *testing.T, n *ferrytest.Node) {
	t.Helper()
	c := n.Client()
	for size := 256 << 10; size > 0; {
		_, err := c.Put(t.Context(), "FILL", client.PutOptions{}, client.Message{Body: make([]byte, size)})
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusInsufficientStorage {
			size /= 4
		} else {
			must(t, err)
		}
	}
}

func TestGetsAndExpiryGoOnOnAFullDiskAndNoReportIsLost(t *testing.T) {
	t.Parallel()
	for name, byAnother := range map[string]bool{"full of messages": false, "filled by another program": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, d := ferrytest.NewNode(t, "QM1"), newDisk(t, 64*mib)
			n.Dir = d.dataDir()
			n.Start().MQSC("DEF QL(FILL)\nDEF QL(REPORTS)\nDEF QL(ASIDE)\nDEF QL(EXPIRING) BOTHRESH(1) BOQNAME(ASIDE)")
			c, want := n.Client(), map[string]int32{}
			put := func(queue, report string, feedback int32, expiry time.Duration) {
				m := client.Message{Body: []byte(queue), Descriptor: client.Descriptor{Format: client.FormatText, ReplyToQueue: "REPORTS"}}
				var err error
				m.Report, err = client.ParseReport(report)
				must(t, err)
				_, err = c.Put(t.Context(), queue, client.PutOptions{Expiry: expiry}, m)
				must(t, err)
				want[queue] = feedback
			}
			for queue := range waysToGet {
				n.MQSC("DEF QL(" + queue + ")")
				put(queue, "cod-full-data", 260, 0)
			}
			_, err := c.Put(t.Context(), "EXPIRING", client.PutOptions{}, client.Message{Body: []byte("poison")})
			must(t, err)
			branch := getInBranch(t, n, "EXPIRING")
			put("EXPIRING", "expiry-full-data", 258, 10*time.Second)

			if byAnother {
				d.fill(0)
				n.Await("", []string{"doctor"}, "disk")
			}
			putUntilRefused(t, n)
			must(t, branch.Rollback(t.Context()))
			testwait.Until(t, func() error {
				if depth := n.Depth("EXPIRING") + n.Depth("ASIDE"); depth != 1 {
					return fmt.Errorf("%d messages are left, and only the backed-out one should be", depth)
				}
				return nil
			})
			for queue, get := range waysToGet {
				if err := get(t, n, queue); err != nil {
					t.Fatalf("%s: %v", queue, err)
				}
				n.AwaitDepth(queue, 0)
			}

			if byAnother {
				n.Kill()
				n.Start()
				d.free()
			}
			n.AwaitDepth("ASIDE", 1)
			n.AwaitDepth("REPORTS", len(want))
			reports, err := c.Get(t.Context(), "REPORTS", client.GetOptions{Max: 100})
			must(t, err)
			got := map[string]int32{}
			for _, report := range reports {
				got[string(report.Body)] = report.Feedback
			}
			if len(reports) != len(want) || !maps.Equal(got, want) {
				t.Fatalf("the %d reports are %v, want %v", len(reports), got, want)
			}
		})
	}
}

// A message that is larger than a segment leaves no room in the log for its own removal.
func TestGetsMakeRoomAfterAnotherProgramHasTakenAllOfTheDisk(t *testing.T) {
	t.Parallel()
	const depth = 8
	n, d := ferrytest.NewNode(t, "QM1"), newDisk(t, 64*mib)
	n.Dir = d.dataDir()
	n.Start().MQSC("DEF QL(Q)")
	c, err := client.New(n.ClientConfig())
	must(t, err)
	for range depth {
		_, err := c.Put(t.Context(), "Q", client.PutOptions{}, client.Message{Body: make([]byte, 3*mib)})
		must(t, err)
	}
	d.fill(0)
	for range depth {
		hold, err := c.Hold(t.Context(), "Q", time.Minute, client.GetOptions{})
		must(t, err)
		must(t, hold.Ack(t.Context()))
	}
	testwait.Until(t, func() error {
		_, err := c.Put(t.Context(), "Q", client.PutOptions{}, client.Message{})
		return err
	})
}
