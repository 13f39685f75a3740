//go:build faults && linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// diskGroup is a replicated queue manager with a queue Q. Each instance has a disk of its own.
type diskGroup struct {
	*ferrytest.Group
	t     *testing.T
	disks []*disk
	puts  int // Acknowledged, and numbered from zero.
	got   int
}

func newDiskGroup(t *testing.T, size int64) *diskGroup {
	g := &diskGroup{Group: ferrytest.NewGroup(t, "QM1", 3), t: t}
	for _, n := range g.Nodes {
		d := newDisk(t, size)
		n.Dir, g.disks = d.dataDir(), append(g.disks, d)
	}
	return g
}

// start returns the indexes of the active instance and of the standbys.
func (g *diskGroup) start(hcl string) (active, second, third int) {
	g.Configure(hcl).Start().Nodes[0].MQSC("DEF QL(Q) DEFPSIST(YES) MAXDEPTH(999999)")
	active = g.AwaitHealthy()
	return active, (active + 1) % 3, (active + 2) % 3
}

// tryPut puts the next number, padded to a size. After a failure the same number is next, under the same key.
func (g *diskGroup) tryPut(c *client.Client, size int) error {
	number := strconv.Itoa(g.puts)
	_, err := c.Put(g.t.Context(), "Q", client.PutOptions{IdempotencyKey: number}, client.Text(number+strings.Repeat(" ", size)))
	if err == nil {
		g.puts++
	}
	return err
}

func (g *diskGroup) put(count, size int) {
	g.t.Helper()
	c := g.Client()
	for range count {
		testwait.Until(g.t, func() error { return g.tryPut(c, size) })
	}
}

// expectAll gets every message, and wants each acknowledged number once, in order.
func (g *diskGroup) expectAll() {
	g.t.Helper()
	c, next := g.Client(), g.got
	for {
		got, err := c.Get(g.t.Context(), "Q", client.GetOptions{Max: 20})
		if err != nil {
			g.t.Fatalf("after %d of %d messages: %v", next, g.puts, err)
		} else if len(got) == 0 {
			break
		}
		for _, m := range got {
			if number := strings.TrimSpace(string(m.Body)); number != strconv.Itoa(next) {
				g.t.Fatalf("message %s has come in place of %d", number, next)
			}
			next++
		}
	}
	if next != g.puts {
		g.t.Fatalf("%d messages have come, and %d were acknowledged", next, g.puts)
	}
	g.got = next
}

func (g *diskGroup) activations() (total int) {
	for _, n := range g.Nodes {
		total += strings.Count(n.Log(), "queue manager is running")
	}
	return total
}

// awaitOtherReady waits until an instance other than the one at that index passes /readyz.
func (g *diskGroup) awaitOtherReady(old int) (active int) {
	g.t.Helper()
	testwait.Until(g.t, func() error {
		for i, n := range g.Nodes {
			if status, _ := fetchPage(n.URL() + "/readyz"); i != old && status == http.StatusOK {
				active = i
				return nil
			}
		}
		return errors.New("no other instance is ready")
	})
	return active
}

// fetchPage returns a status of zero if there is no answer in five seconds.
func fetchPage(url string) (status int, body string) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func awaitPage(t *testing.T, url string, status int, text string) {
	t.Helper()
	testwait.Until(t, func() error {
		if got, body := fetchPage(url); got != status || !strings.Contains(body, text) {
			return fmt.Errorf("%s gives %d %.300s, want %d and %q", url, got, body, status, text)
		}
		return nil
	})
}
