package console

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// startDemo runs ferry demo, and returns a client of each queue manager. The demo must end cleanly, and have written nothing more.
func startDemo(t *testing.T) map[string]*client.Client {
	var complaints strings.Builder
	cmd := exec.Command(ferrytest.Binary(), "demo")
	cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+t.TempDir()), &complaints
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		for lines.Scan() {
			t.Errorf("the demo also wrote %q", lines.Text())
		}
		if err := cmd.Wait(); err != nil || complaints.Len() > 0 {
			t.Errorf("the demo ended with %v: %s", err, &complaints)
		}
	})
	clients, address := map[string]*client.Client{}, regexp.MustCompile(`^  ([A-Z]+) +(http://\S+)`)
	for lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C") {
		if found := address.FindStringSubmatch(lines.Text()); found != nil {
			clients[found[1]], err = client.New(client.Config{URL: found[2]})
			must(t, err)
		}
	}
	if len(clients) != 4 {
		t.Fatalf("the demo has named %d queue managers", len(clients))
	}
	return clients
}

// awaitDemoGets waits until more of a queue's messages have been taken.
func awaitDemoGets(t *testing.T, c *client.Client, queue string) {
	t.Helper()
	before, err := c.Queue(t.Context(), queue)
	must(t, err)
	testwait.UntilSlowly(t, func() error {
		now, err := c.Queue(t.Context(), queue)
		if err == nil && now.Status.Gets < before.Status.Gets+2 {
			err = fmt.Errorf("%s has had %d gets", queue, now.Status.Gets)
		}
		return err
	})
}

func TestTheDemoIsWellAndAliveAndOutlastsItsUser(t *testing.T) {
	parallel(t)
	demo := startDemo(t)
	east, west := demo["EAST"], demo["WEST"]
	b := openURL(t, east.URL(), "")
	b.see("All is well")
	b.await(chartReading("Messages a second") + ` > 0`)
	b.look("demo")
	awaitDemoGets(t, west, "TICKER")
	invoices, err := east.Browse(t.Context(), "INVOICES", client.BrowseOptions{})
	must(t, err)
	if len(invoices.Messages) == 0 || invoices.Messages[0].ContentType != "application/xml" {
		t.Errorf("the invoices are %+v", invoices.Messages)
	}

	queues := []string{"ORDERS", "PAYMENTS", "INVOICES", "TICKER"}
	for _, queue := range queues {
		_, err := east.Put(t.Context(), queue, client.PutOptions{QMgr: "EAST"}, client.Text("the user's"))
		must(t, err)
	}
	must(t, west.Suspend(t.Context(), "DEMO", "WEST", ""))
	_, err = west.SetQueue(t.Context(), "TICKER", client.Attributes{"get": false, "put": false})
	must(t, err)
	_, err = east.SetQueue(t.Context(), "INVOICES", client.Attributes{"put": false})
	must(t, err)
	testwait.UntilSlowly(t, func() error { return west.DeleteQueue(t.Context(), "INVOICES", true) }) // It is in use for moments.
	awaitDemoGets(t, east, "PAYMENTS")
	for _, queue := range queues {
		page, err := east.Browse(t.Context(), queue, client.BrowseOptions{Max: client.MaxBatch})
		must(t, err)
		if !slices.ContainsFunc(page.Messages, func(m client.Message) bool { return string(m.Body) == "the user's" }) {
			t.Errorf("the user's message has gone from %s", queue)
		}
	}
}
