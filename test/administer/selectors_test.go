//go:build administer

package administer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// selectorPut puts messages whose property color is their body's first letter.
func selectorPut(t *testing.T, c *client.Client, queue string, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		m := client.Text(body)
		m.Properties = client.Properties{"color": {Type: "string", Value: body[:1]}}
		_, err := c.Put(t.Context(), queue, client.PutOptions{}, m)
		must(t, err)
	}
}

func selectorExpect(t *testing.T, n *ferrytest.Node, want string, args ...string) {
	t.Helper()
	if got := strings.Join(strings.Fields(n.MustRun("", args...)), " "); got != want {
		t.Errorf("%v printed %q, want %q", args, got, want)
	}
}

func selectorStoredIDs(t *testing.T, c *client.Client, queue string) (ids []string) {
	t.Helper()
	page, err := c.Browse(t.Context(), queue, client.BrowseOptions{})
	must(t, err)
	for _, m := range page.Messages {
		ids = append(ids, m.StoredID)
	}
	return ids
}

func TestSelectorsAndStoredIDsThroughAnotherMember(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(2, 1, "")
	gateway, host := nodes[0], nodes[1]
	host.MQSC("DEFINE QLOCAL(Q) CLUSTER(C) CLWLGET(YES)")
	selectorPut(t, host.Client(), "Q", "b1", "r1", "g1", "r2", "b2", "b3")
	gateway.Await("", []string{"browse", "Q"}, "b3")

	selectorExpect(t, gateway, "r1 r2", "browse", "Q", "--selector", "color = 'r'")
	selectorExpect(t, host, "g1", "browse", "Q", "--all-instances", "--selector", "color = 'g'")
	ids := selectorStoredIDs(t, gateway.Client().For("QM2"), "Q")
	selectorExpect(t, gateway, "b2", "browse", "Q", "--member", "QM2", "--stored-id", ids[4])
	selectorExpect(t, gateway, "b2", "get", "Q", "--member", "QM2", "--stored-id", ids[4])
	host.Expect("", "get Q --stored-id "+ids[4], 1, "has left the queue", "2033")
	testwait.Until(t, func() error {
		audit, err := os.ReadFile(filepath.Join(host.Dir, "audit.log"))
		if err == nil && !strings.Contains(string(audit), "DELETE /v1/queues/Q/messages/"+ids[4]) {
			return errors.New("the removal is not audited")
		}
		return err
	})

	selectorExpect(t, gateway, "g1", "get", "Q", "--exclusive", "--selector", "color = 'g'", "-n", "1", "--wait", "1m")
	gateway.Await("", []string{"get", "Q", "--selector", "color = 'r'", "-n", "1"}, "r1")
	host.Await("", []string{"browse", "Q", "--all-instances", "--selector", "color <> 'r'"}, "b1", "b3")
	host.Expect("", "get Q --selector color=", 1, "at its end", "2459")
	host.Expect("", "get Q --selector=", 1, "--selector is empty")
}

func TestAMessageInDoubtCannotBeRemoved(t *testing.T) {
	t.Parallel()
	sender, receiver := ferrytest.NewNode(t, "QM1").Start(), ferrytest.NewNode(t, "QM2").Start()
	receiver.MQSC("DEFINE QLOCAL(Q)\nDEFINE CHANNEL(TO.QM2) CHLTYPE(RCVR)")
	sender.MQSC(fmt.Sprintf("DEFINE QLOCAL(QM2) USAGE(XMITQ)\nDEFINE CHANNEL(TO.QM2) CHLTYPE(SDR) XMITQ(QM2) CONNAME('%s') BATCHINT(999999) BATCHSZ(3)", receiver.ConnName()))
	sender.MustRun("a\nb\n", "put", "Q", "--qmgr", "QM2")
	ids := selectorStoredIDs(t, sender.Client(), "QM2")
	selectorExpect(t, sender, "a", "get", "QM2", "--stored-id", ids[0])

	sender.MQSC("START CHANNEL(TO.QM2)")
	sender.Await("", []string{"browse", "QM2", "--stored-id", ids[1]}, "2042")
	sender.Expect("", "get QM2 --stored-id "+ids[1], 1, "in doubt")
	if err := sender.Client().RemoveMessage(t.Context(), "QM2", ids[1], client.StoredOptions{}); !errors.Is(err, client.ReasonObjectInUse) {
		t.Errorf("got %v", err)
	}
}

func TestAConsumerOutlivesAFailover(t *testing.T) {
	t.Parallel()
	const count = 40
	group := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	active, c := group.Nodes[group.AwaitHealthy()], group.Client()
	_, err := c.Exec(t.Context(), "DEFINE QLOCAL(Q) BOTHRESH(1)")
	must(t, err)
	active.MustRun(ferrytest.Numbered(1, count), "put", "Q")
	total := len(selectorStoredIDs(t, c, "Q"))

	var mu sync.Mutex
	var handled []string
	halfway, killed := make(chan struct{}), make(chan struct{})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		options := client.ConsumeOptions{Concurrency: 3, Batch: 2, HoldFor: 10 * time.Minute, OnError: func(error) {}}
		ended <- c.Consume(ctx, "Q", options, func(_ context.Context, m client.Message) error {
			mu.Lock()
			defer mu.Unlock()
			if handled = append(handled, string(m.Body)); len(handled) == total/2 {
				close(halfway)
				<-killed
			}
			return nil
		})
	}()
	select {
	case <-halfway:
	case err := <-ended:
		t.Fatal(err)
	}
	active.Kill()
	close(killed)
	testwait.Until(t, func() error {
		queue, err := c.Queue(t.Context(), "Q")
		if err == nil && queue.Status.Depth > 0 {
			return fmt.Errorf("%d messages are left", queue.Status.Depth)
		}
		return err
	})
	stop()
	must(t, <-ended)
	if distinct := slices.Compact(slices.Sorted(slices.Values(handled))); len(distinct) != total {
		t.Errorf("handled %d of %d messages", len(distinct), total)
	}
}

func TestAnEmbeddedSecureNodeHandsOutAClient(t *testing.T) {
	t.Parallel()
	ca, path := ferrytest.NewCertAuthority(t), filepath.Join(t.TempDir(), "node.hcl")
	files := ca.Issue(certs.Request{Name: "QM1", QMgr: true})
	must(t, os.WriteFile(path, []byte(ca.HCL), 0o600))
	config, _, err := broker.ReadConfig(path)
	must(t, err)
	config.DataDir, config.Listen, config.HTTP, config.LogLevel = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0", 0
	node, err := broker.Start(config)
	must(t, err)
	defer node.Close()

	c := node.Client()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err = c.Exec(ctx, "DEFINE QLOCAL(Q)")
	must(t, err)
	_, err = c.Put(ctx, "Q", client.PutOptions{}, client.Text(strings.Repeat("a", 2<<20)))
	must(t, err)
	if got, err := c.Get(ctx, "Q", client.GetOptions{}); err != nil || len(got) != 1 || got[0].UserID != "mqm" {
		t.Fatalf("got %d messages, %v", len(got), err)
	}

	trust, err := client.LoadTLS(files.CA, "", "")
	must(t, err)
	outsider, err := client.New(client.Config{URL: c.URL(), TLS: trust})
	must(t, err)
	if _, err := outsider.Status(ctx); !errors.Is(err, client.ReasonNotAuthorized) {
		t.Errorf("a client at the same address got %v", err)
	}
	must(t, node.Close())
	if _, err := c.Status(ctx); !errors.Is(err, client.ErrUnreachable) {
		t.Errorf("after Close: %v", err)
	}
	options := client.ConsumeOptions{OnError: func(err error) { t.Errorf("a consumer goes on after Close: %v", err); stop() }}
	if err := c.Consume(ctx, "Q", options, func(context.Context, client.Message) error { return nil }); !errors.Is(err, client.ErrUnreachable) {
		t.Errorf("a consumer after Close: %v", err)
	}
}

func TestTheWrongPortIsNamed(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	plain, secure := ferrytest.NewNode(t, "QM1").Start(), ca.Enroll(ferrytest.NewNode(t, "QM2"), false)
	secure.Configure(ca.HCL)
	secure.Start()
	for _, n := range []*ferrytest.Node{plain, secure} {
		for _, scheme := range []string{"", "http://", "https://"} {
			for port, cause := range map[int]string{n.Port: "other queue managers", n.AMQPPort: "AMQP"} {
				for _, command := range []string{"status", "put Q", "mqsc"} {
					output, code := n.Run("PING QMGR\n", append(strings.Fields(command), "--url", scheme+ferrytest.Loopback(port))...)
					if code == 0 || !strings.Contains(output, cause) || !strings.Contains(output, "HTTP address") || strings.Contains(output, "ferry serve") {
						t.Errorf("%s at %s%d of %s: %s", command, scheme, port, n.Name, output)
					}
				}
			}
		}
	}
}
