//go:build administer

package administer

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// The guide runs as it is written, except for its ports: once with the blocks that are tagged ferry, and once with
// those that are tagged curl. Blocks without a tag belong to both.
func TestAWeeksWork(t *testing.T) {
	t.Parallel()
	ways := []string{"ferry", "curl"}
	definitions := make([][]string, len(ways))
	t.Cleanup(func() { // This runs after the subtests.
		if definitions[0] != nil && definitions[1] != nil && !slices.Equal(definitions[0], definitions[1]) {
			t.Errorf("the commands have left\n%s\nand curl has left\n%s", definitions[0], definitions[1])
		}
	})
	for i, way := range ways {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			w := newWeek(t)
			w.follow(way)
			w.checkMessages()
			w.checkDefinitions()
			definitions[i] = w.dumps()
		})
	}
}

type week struct {
	t     *testing.T
	shell guideShell
	nodes []*ferrytest.Node
}

func newWeek(t *testing.T) *week {
	w := &week{t: t, shell: newGuideShell(t)}
	for _, name := range []string{"QM1", "QM2", "QM3"} {
		w.nodes = append(w.nodes, ferrytest.NewNode(t, name))
	}
	return w
}

func (w *week) page() string {
	text, err := os.ReadFile("../../docs/day-two.md")
	must(w.t, err)
	var ports []string
	for i, n := range w.nodes {
		ports = append(ports, ferrytest.Loopback(1411+i), n.Address(), ferrytest.Loopback(9081+i), ferrytest.Loopback(n.HTTPPort))
	}
	return strings.NewReplacer(ports...).Replace(string(text))
}

func (w *week) follow(way string) {
	// Once the cluster is set up, the ferry command fails in the run that is to do without it.
	w.shell.write("ferry/ferry", fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\"\n", ferrytest.Binary()))
	w.shell.write("curl/ferry", "#!/bin/sh\necho 'this run may not use the ferry command' >&2; exit 99\n")
	for _, block := range guideBlocks(w.page()) {
		switch {
		case block.tag == "servers":
			w.startMembers()
		case block.tag == "ferry" && way == "curl", block.tag == "curl" && way == "ferry":
		case block.language == "hcl":
			name, _, _ := strings.Cut(strings.TrimPrefix(block.text, "# "), "\n")
			w.shell.write(name, block.text)
		case block.language == "sh":
			w.take(guideStep{command: "set -e\n" + block.text}, "ferry")
		default:
			for _, step := range block.steps() {
				w.take(step, way)
			}
		}
	}
}

var (
	weekLooks   = regexp.MustCompile(`^(ferry (members|queues|channels|events|status|doctor|trace)|api|everywhere)\b`)
	weekChanges = regexp.MustCompile(` (-X|-d|--data-binary) `)
)

// take repeats a step that only looks until the cluster has caught up, as a person would. Any other step gets one try.
func (w *week) take(step guideStep, way string) {
	w.t.Helper()
	try := func() error { return step.check(w.shell.run(step.command, filepath.Join(w.shell.dir, way))) }
	if weekLooks.MatchString(step.command) && !weekChanges.MatchString(step.command) {
		testwait.UntilSlowly(w.t, try)
	} else {
		must(w.t, try())
	}
}

// startMembers stands in for the guide's loop, so that the test owns the processes.
func (w *week) startMembers() {
	login := ferrytest.Login{CA: filepath.Join(w.shell.dir, "tls", "ca.pem"), Token: w.shell.variable("ann")}
	for _, n := range w.nodes {
		n.Login, n.Args = login, []string{
			"--config", filepath.Join(w.shell.dir, "conf"), "--name", n.Name, "--data", n.Dir,
			"--listen", n.Address(), "--http", ferrytest.Loopback(n.HTTPPort), "--amqp", "off",
		}
		n.Start()
	}
	// The guide takes for granted what happens while a person reads on.
	for _, n := range w.nodes {
		n.AwaitMQSC("DISPLAY CLUSQMGR(*)", "CLUSQMGR(QM1)", "CLUSQMGR(QM2)", "CLUSQMGR(QM3)")
		n.AwaitMQSC("DISPLAY QCLUSTER(ORDERS.SHIP) CLUSQMGR", "CLUSQMGR(QM3)")
		n.Await("", []string{"plan"}, "No changes.")
	}
}

// checkMessages asks each member at its own address, and so does not depend on the relay that the guide has used.
func (w *week) checkMessages() {
	t, ctx := w.t, w.t.Context()
	audit, err := w.nodes[0].Client().Resources().Subscriptions.Get(ctx, "AUDIT")
	must(t, err)
	want := map[string][]string{
		"QM1 " + audit.Queue: {"3.20 by shop"},
		"QM1 ORDERS.HELD":    {"fax by ann", "buoy by shop for north", "chart by shop for south", "davit by shop for south"},
		"QM2 ORDERS.HELD":    {"chart by shop for south", "davit by shop for south"},
	}
	testwait.Until(t, func() error {
		got := map[string][]string{}
		for _, n := range w.nodes {
			maps.Copy(got, w.messagesOf(n))
		}
		if !reflect.DeepEqual(got, want) {
			return fmt.Errorf("the queues hold\n%q, want\n%q", got, want)
		}
		return nil
	})
}

func (w *week) messagesOf(n *ferrytest.Node) map[string][]string {
	c, found := n.Client(), map[string][]string{}
	for queue, err := range c.Resources().Queues.All(w.t.Context(), client.ListOptions{Where: []string{"depth>0"}}) {
		must(w.t, err)
		page, err := c.Browse(w.t.Context(), queue.Name, client.BrowseOptions{})
		must(w.t, err)
		// A message that somebody still holds counts in the depth, and leaves its place here blank.
		summaries := make([]string, max(queue.Status.Depth, len(page.Messages)))
		for i, m := range page.Messages {
			summaries[i] = fmt.Sprintf("%s by %s", m.Body, m.UserID)
			if region, ok := m.Properties["region"]; ok {
				summaries[i] += fmt.Sprint(" for ", region.Value)
			}
		}
		found[n.Name+" "+queue.Name] = summaries
	}
	return found
}

func (w *week) checkDefinitions() {
	t, ctx := w.t, w.t.Context()
	for _, n := range w.nodes {
		c := n.Client()
		depths := map[string]any{}
		for queue, err := range c.Resources().Queues.All(ctx, client.ListOptions{Where: []string{"name nl SYSTEM.*", "name!=ORDERS.SHIP"}}) {
			must(t, err)
			depths[queue.Name] = queue.Attributes["max_depth"]
		}
		if want := map[string]any{"ORDERS": 5.0, "ORDERS.HELD": 1000.0}; !maps.Equal(depths, want) {
			t.Errorf("%s has the queues and limits %v, want %v", n.Name, depths, want)
		}
		for user, want := range map[string][]string{"shop": {"GET", "PUT"}, "rita": {"BROWSE"}} {
			record, err := c.Resources().AuthorityRecords.Get(ctx, client.AuthorityRecord{ObjectType: "QUEUE", Profile: "ORDERS.**", Principal: user})
			if err != nil || !slices.Equal(record.Rights, want) {
				t.Errorf("on %s, %s has the rights %v, %v; want %v", n.Name, user, record.Rights, err, want)
			}
		}
		check, err := c.CheckChannel(ctx, "SYSTEM.DEF.SVRCONN", client.ChannelAuthRecord{Address: "192.0.2.7", ClientUser: "shop"})
		if err != nil || check.Admitted {
			t.Errorf("%s does not keep the network out: %+v, %v", n.Name, check, err)
		}
		status, err := c.Status(ctx)
		if err != nil || len(status.Drift) > 0 {
			t.Errorf("%s differs from its files: %q, %v", n.Name, status.Drift, err)
		}
	}
}

// dumps returns all the members' definitions as MQSC, without the ports, which differ from run to run.
func (w *week) dumps() (dumps []string) {
	for _, n := range w.nodes {
		dump, err := n.Client().Dump(w.t.Context(), client.DumpOptions{})
		must(w.t, err)
		dumps = append(dumps, regexp.MustCompile(`127\.0\.0\.1\(\d+\)`).ReplaceAllString(dump, "ADDRESS"))
	}
	return dumps
}
