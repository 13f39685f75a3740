package gateway

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// load puts numbered messages until it is stopped, and remembers which were acknowledged.
type load struct {
	acknowledged sync.Map
	count        atomic.Int64
	stopping     atomic.Bool
	producers    sync.WaitGroup
}

const maxLoad = 400_000

func startLoad(t *testing.T, to *client.Client) *load {
	l := new(load)
	for producer := range 3 {
		l.producers.Go(func() {
			for batch := 0; !l.stopping.Load() && l.count.Load() < maxLoad; batch++ {
				key := fmt.Sprintf("%d/%d", producer, batch)
				messages := make([]client.Message, 1+batch%7)
				for i := range messages {
					priority := (batch + i) % 3
					messages[i] = client.Text(fmt.Sprintf("%s/%d", key, i))
					messages[i].Priority = &priority
				}
				if _, err := to.Put(context.Background(), remoteQueue, client.PutOptions{IdempotencyKey: key}, messages...); err != nil {
					t.Errorf("put %s: %v", key, err)
					return
				}
				for _, m := range messages {
					l.acknowledged.Store(string(m.Body), true)
				}
				l.count.Add(int64(len(messages)))
			}
		})
	}
	t.Cleanup(l.stop)
	return l
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.producers.Wait()
}

func TestKillingEachNodeUnderLoadLosesAndDoublesNothing(t *testing.T) {
	g := startGateway(t)
	for _, host := range []*ferrytest.Node{g.qm1, g.qm2} {
		host.MQSC("ALTER QLOCAL(" + target + ") MAXDEPTH(999999999)")
	}
	g.qm4.MQSC("ALTER QLOCAL(QM3) MAXDEPTH(999999999)")
	l := startLoad(t, g.qm4.Client())

	for range 3 {
		for _, victim := range g.nodes {
			// Each kill finds traffic flowing to both hosts.
			from1, from2 := g.qm1.Depth(target), g.qm2.Depth(target)
			testwait.Until(t, func() error {
				if g.qm1.Depth(target) < from1+50 || g.qm2.Depth(target) < from2+50 {
					return fmt.Errorf("traffic does not reach both hosts before the kill of %s", victim.Name)
				}
				return nil
			})
			victim.Kill()
			victim.Start()
		}
	}
	l.stop()

	testwait.Until(t, func() error {
		for _, node := range g.nodes {
			queues, err := node.Client().Queues(t.Context(), "")
			if err != nil {
				return err
			}
			for _, q := range queues {
				if q.Status != nil && q.Status.Depth > 0 && q.Name != target {
					return fmt.Errorf("%s on %s holds %d messages", q.Name, node.Name, q.Status.Depth)
				}
			}
		}
		if arrived := g.qm1.Depth(target) + g.qm2.Depth(target); int64(arrived) < l.count.Load() {
			return fmt.Errorf("%d of %d messages have arrived", arrived, l.count.Load())
		}
		return nil
	})
	arrived := 0
	for _, host := range []*ferrytest.Node{g.qm1, g.qm2} {
		for _, body := range g.drain(host) {
			if _, expected := l.acknowledged.LoadAndDelete(body); !expected {
				t.Fatalf("message %q arrived twice, or was never put", body)
			}
			arrived++
		}
	}
	l.acknowledged.Range(func(body, _ any) bool {
		t.Errorf("message %q was acknowledged, and is lost", body)
		return false
	})
	t.Logf("%d messages arrived once each, through 12 kills", arrived)
}
