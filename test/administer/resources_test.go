//go:build administer

package administer

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func resourcesRefused(t *testing.T, err error, status int, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != status || !strings.Contains(refusal.Message, text) {
		t.Errorf("got %v, want %d with %q", err, status, text)
	}
}

// resourcesLogs returns how many lines of the nodes' logs record a command that has the text.
func resourcesLogs(text string, nodes ...*ferrytest.Node) (count int) {
	for _, n := range nodes {
		for line := range strings.Lines(n.Log()) {
			if strings.Contains(line, " ran: ") && strings.Contains(line, text) {
				count++
			}
		}
	}
	return count
}

func TestResourcesAcrossACluster(t *testing.T) {
	t.Parallel()
	nodes, ctx, none := ferrytest.StartCluster(t, 2, 1, ""), t.Context(), client.ChangeOptions{}
	full, partial := nodes[0].Client(), nodes[1].Client()

	t.Run("a tag survives the relay", func(t *testing.T) {
		relayed := partial.For("QM1").Resources().Queues
		q, err := relayed.Set(ctx, "LOCAL", client.Attributes{"max_depth": 5}, client.ChangeOptions{CreateOnly: true})
		must(t, err)
		_, err = relayed.Set(ctx, "LOCAL", nil, client.ChangeOptions{CreateOnly: true})
		resourcesRefused(t, err, http.StatusPreconditionFailed, "exists already")
		_, err = relayed.Put(ctx, "LOCAL", q, client.ChangeOptions{IfMatch: q.ETag})
		must(t, err)
		if count := resourcesLogs("QLOCAL(LOCAL)", nodes...); count != 1 {
			t.Errorf("%d commands were logged, want only the DEFINE", count)
		}
		nodes[0].MQSC("ALTER QLOCAL(LOCAL) DESCR(OTHER)")
		resourcesRefused(t, relayed.Delete(ctx, "LOCAL", client.ChangeOptions{IfMatch: q.ETag}), http.StatusPreconditionFailed, "read it again")
	})

	t.Run("a shared definition is guarded where it is committed", func(t *testing.T) {
		here, there := partial.ClusterResources("C").SharedQueues, full.ClusterResources("C").SharedQueues
		first, err := there.Set(ctx, "S", client.Attributes{"max_depth": 5}, client.ChangeOptions{CreateOnly: true, Hosts: []string{"QM*"}})
		must(t, err)
		testwait.Until(t, func() error { _, err := here.Get(ctx, "S"); return err })
		same, err := here.Put(ctx, "S", first, client.ChangeOptions{IfMatch: first.ETag})
		must(t, err)
		if same.Version != first.Version || same.ETag != first.ETag || same.Warnings != nil {
			t.Errorf("putting back %+v has made %+v", first, same)
		}
		copied, err := there.Put(ctx, "COPY", first, none)
		must(t, err)
		if !slices.Equal(copied.Hosts, first.Hosts) || copied.Attributes["max_depth"] != 5.0 {
			t.Errorf("the copy is %+v", copied)
		}
		reset, err := there.Set(ctx, "S", client.Attributes{"max_depth": nil}, client.ChangeOptions{IfMatch: first.ETag})
		must(t, err)
		if reset.Attributes["max_depth"] != 5000.0 {
			t.Errorf("null has given %v", reset.Attributes["max_depth"])
		}
		resourcesRefused(t, here.Delete(ctx, "S", client.ChangeOptions{IfMatch: first.ETag}), http.StatusPreconditionFailed, "read it again")
		must(t, here.Delete(ctx, "S", client.ChangeOptions{IfMatch: reset.ETag}))
		_, err = there.Put(ctx, "S", reset, client.ChangeOptions{CreateOnly: true})
		must(t, err)
		resourcesRefused(t, here.Delete(ctx, "S", client.ChangeOptions{IfMatch: reset.ETag, Purge: true}), http.StatusPreconditionFailed, "read it again")
	})

	t.Run("balancing", func(t *testing.T) {
		empty, err := partial.Balancing(ctx, "C")
		must(t, err)
		must(t, partial.PutBalancing(ctx, "C", client.Balancing{Applications: []string{"b", "a"}}, client.ChangeOptions{IfMatch: empty.ETag}))
		resourcesRefused(t, partial.PutBalancing(ctx, "C", empty, client.ChangeOptions{IfMatch: empty.ETag}), http.StatusPreconditionFailed, "read it again")
		set, err := full.Balancing(ctx, "C")
		must(t, err)
		must(t, full.PutBalancing(ctx, "C", set, client.ChangeOptions{IfMatch: set.ETag}))
		if count := resourcesLogs("SETTING(", nodes...); count != 1 {
			t.Errorf("%d changes were logged, want 1", count)
		}
	})

	t.Run("automatic senders", func(t *testing.T) {
		channels := full.Resources().Channels
		page, err := channels.Page(ctx, client.ListOptions{Where: []string{"automatic=true"}})
		must(t, err)
		if page.Total != 1 || page.Items[0].Type != "CLUSSDR" || page.Items[0].Attributes["connection_name"] != nodes[1].ConnName() {
			t.Fatalf("got %+v", page)
		}
		name := page.Items[0].Name
		awaitState := func(want string) {
			testwait.Until(t, func() error {
				got, err := channels.Get(ctx, name)
				if err == nil && got.State != want {
					return fmt.Errorf("got %s, want %s", got.State, want)
				}
				return err
			})
		}
		must(t, channels.Do(ctx, name, "stop", nil))
		awaitState("STOPPED")
		must(t, channels.Do(ctx, name, "ping", client.ActionOptions{"data_length": "100"}))
		must(t, channels.Do(ctx, name, "start", nil))
		nodes[1].MQSC("DEFINE QLOCAL(THERE) CLUSTER(C)")
		testwait.Until(t, func() error { _, err := full.Put(ctx, "THERE", client.PutOptions{}, client.Text("m")); return err })
		awaitState("RUNNING")
		sender, err := channels.Get(ctx, name)
		must(t, err)
		sender, err = channels.Put(ctx, name, sender, client.ChangeOptions{IfMatch: sender.ETag})
		must(t, err)
		_, err = channels.Put(ctx, name, sender, client.ChangeOptions{CreateOnly: true})
		resourcesRefused(t, err, http.StatusPreconditionFailed, "exists already")
		sender.Attributes["description"] = "changed"
		_, err = channels.Put(ctx, name, sender, none)
		resourcesRefused(t, err, http.StatusConflict, "automatic cluster sender")
		resourcesRefused(t, channels.Delete(ctx, name, none), http.StatusConflict, "automatic cluster sender")
	})
}

func TestResourcesShowAndStopWhatRuns(t *testing.T) {
	t.Parallel()
	n, ctx, none := ferrytest.NewNode(t, "QM1").Start(), t.Context(), client.ChangeOptions{}
	c := n.Client()
	r := c.Resources()

	port := ferrytest.FreePort(t)
	_, err := r.Listeners.Set(ctx, "L", client.Attributes{"port": port, "ipaddr": "127.0.0.1"}, none)
	must(t, err)
	must(t, r.Listeners.Do(ctx, "L", "start", nil))
	running, err := r.Listeners.Page(ctx, client.ListOptions{Where: []string{"state=running"}})
	must(t, err)
	if running.Total < 3 || running.Items[0].Name != "L" || running.Items[0].Status.Port != port || !running.Items[1].Automatic {
		t.Fatalf("got %+v", running)
	}
	_, err = r.Listeners.Put(ctx, running.Items[1].Name, running.Items[1], none)
	must(t, err)
	resourcesRefused(t, r.Listeners.Delete(ctx, running.Items[1].Name, none), http.StatusConflict, "the node's own ports")
	must(t, r.Listeners.Do(ctx, "L", "stop", nil))
	must(t, r.Listeners.Delete(ctx, "L", none))

	n.MQSC("DEFINE QLOCAL(Q)")
	_, err = n.AMQPSession().NewReceiver(ctx, "Q", nil)
	must(t, err)
	handles, err := r.Handles.Page(ctx, client.ListOptions{Name: "Q"})
	must(t, err)
	if handles.Total != 1 || !handles.Items[0].Input {
		t.Fatalf("got %+v", handles)
	}
	conn, err := c.Connection(ctx, handles.Items[0].Connection)
	must(t, err)
	if conn.Started.IsZero() || len(conn.Handles) != 1 || conn.Handles[0].Object != "Q" {
		t.Errorf("got %+v", conn)
	}
	door, err := r.Channels.Get(ctx, conn.Channel)
	must(t, err)
	if len(door.Status) != 1 || door.Status[0].ConnName != conn.ConnName {
		t.Errorf("got %+v, want the instance of %+v", door.Status, conn)
	}
	must(t, c.StopConnection(ctx, conn.ID))
	testwait.Until(t, func() error {
		page, err := r.Connections.Page(ctx, client.ListOptions{Where: []string{"handles.object=Q"}})
		if err == nil && page.Total > 0 {
			return fmt.Errorf("got %+v", page)
		}
		return err
	})
}
