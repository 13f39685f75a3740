//go:build faults && linux

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const (
	deepQueue = "DEFINE QLOCAL(Q) MAXDEPTH(999999999)"
	// idleJournal is one segment, and a little for the checkpoint and the reserve file.
	idleJournal = 36 * mib
)

func inBatches(t *testing.T, count int, m client.Message, put func(...client.Message) (client.PutResult, error)) {
	t.Helper()
	batch := slices.Repeat([]client.Message{m}, client.MaxBatch)
	for range count / len(batch) {
		_, err := put(batch...)
		must(t, err)
	}
}

func putBacklog(t *testing.T, c *client.Client, count int, m client.Message) {
	t.Helper()
	inBatches(t, count, m, func(batch ...client.Message) (client.PutResult, error) {
		return c.Put(t.Context(), "Q", client.PutOptions{}, batch...)
	})
}

func journalSize(t *testing.T, n *ferrytest.Node) (total int64) {
	t.Helper()
	files, err := os.ReadDir(filepath.Join(n.Dir, "journal"))
	must(t, err)
	for _, file := range files {
		if info, err := file.Info(); err == nil { // It may have gone since.
			total += info.Size()
		}
	}
	return total
}

// awaitJournalSize waits for a minute at most.
func awaitJournalSize(t *testing.T, limit int64, nodes ...*ferrytest.Node) {
	t.Helper()
	began, before := time.Now(), journalSize(t, nodes[0])
	testwait.Until(t, func() error {
		for _, n := range nodes {
			if size := journalSize(t, n); size > limit {
				return fmt.Errorf("the journal in %s has %d MiB", n.Dir, size/mib)
			}
		}
		return nil
	})
	t.Logf("the journal went from %d to %d MiB in %v", before/mib, journalSize(t, nodes[0])/mib, time.Since(began).Round(time.Second))
}

func TestTwoMillionMessagesGoInBoundedMemoryAndTheirDiskIsGivenBack(t *testing.T) {
	t.Parallel()
	const depth = 2_000_000
	original := ferrytest.NewNode(t, "QM1").Start()
	original.MQSC(deepQueue)
	putBacklog(t, original.Client(), depth, client.Message{Body: []byte("0123456789")})
	original.Stop()
	copyOf := func(t *testing.T) *ferrytest.Node {
		n := ferrytest.NewNode(t, "QM1")
		must(t, os.CopyFS(n.Dir, os.DirFS(original.Dir)))
		return n.Start()
	}

	t.Run("CLEAR", func(t *testing.T) {
		t.Parallel()
		n := copyOf(t)
		wantBounded(t, n, func() { n.MQSC("CLEAR QLOCAL(Q)") })
		n.Kill()
		if left := n.Start().Depth("Q"); left > 0 {
			t.Fatalf("%d messages have come back", left)
		}
		awaitJournalSize(t, idleJournal, n)
	})
	t.Run("DELETE over HTTP", func(t *testing.T) {
		t.Parallel()
		n := copyOf(t)
		wantBounded(t, n, func() { must(t, n.Client().DeleteQueue(t.Context(), "Q", true)) })
		awaitJournalSize(t, idleJournal, n)
	})
}

func TestABacklogsDiskIsGivenBackHoweverItGoes(t *testing.T) {
	t.Parallel()
	const depth = 400_000
	m := client.Message{Body: make([]byte, 100)}
	for name, prepare := range map[string]func(*testing.T, *ferrytest.Node) (remove func()){
		"get": func(t *testing.T, n *ferrytest.Node) func() {
			c := n.Client()
			putBacklog(t, c, depth, m)
			return func() {
				for left := depth; left > 0; {
					got, err := c.Get(t.Context(), "Q", client.GetOptions{Max: client.MaxBatch})
					must(t, err)
					left -= len(got)
				}
			}
		},
		"expiry": func(t *testing.T, n *ferrytest.Node) func() {
			expiring := m
			expiring.ExpiresAt = time.Now().Add(20 * time.Second)
			putBacklog(t, n.Client(), depth, expiring)
			return func() { n.AwaitDepth("Q", 0) }
		},
		"with its subscription": func(t *testing.T, n *ferrytest.Node) func() {
			c := n.Client()
			s, _, err := c.Subscribe(t.Context(), client.Pattern{Topic: "news"}, client.SubscribeOptions{Name: "S", Durable: true})
			must(t, err)
			n.MQSC(fmt.Sprintf("ALTER QLOCAL('%s') MAXDEPTH(%d)", s.Queue, depth))
			inBatches(t, depth, m, func(batch ...client.Message) (client.PutResult, error) {
				return c.Publish(t.Context(), "news", client.PublishOptions{}, batch...)
			})
			return func() { must(t, c.Unsubscribe(t.Context(), "S")) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := ferrytest.NewNode(t, "QM1").Start()
			n.MQSC(deepQueue)
			wantBounded(t, n, prepare(t, n))
			awaitJournalSize(t, idleJournal, n)
		})
	}
}

func TestStandbysGiveAClearedQueuesDiskBack(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	g.Nodes[g.AwaitHealthy()].MQSC(deepQueue)
	c := g.Client()
	putBacklog(t, c, 400_000, client.Message{Body: make([]byte, 300)})
	must(t, c.ClearQueue(t.Context(), "Q"))
	_, err := c.Put(t.Context(), "Q", client.PutOptions{}, client.Message{})
	must(t, err)
	// The segment that has the last record stays too.
	awaitJournalSize(t, idleJournal+32*mib, g.Nodes...)

	_, err = c.SwitchOver(t.Context(), "")
	must(t, err)
	if depth := g.Nodes[g.AwaitHealthy()].Depth("Q"); depth != 1 {
		t.Fatalf("a standby had %d messages", depth)
	}
}
