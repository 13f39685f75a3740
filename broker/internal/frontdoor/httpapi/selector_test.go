package httpapi

import (
	"net/url"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// putColored puts messages whose property color is their body's first letter.
func (n *node) putColored(bodies ...string) {
	n.t.Helper()
	for _, body := range bodies {
		n.curl("POST /v1/queues/Q/messages", `{"text": "`+body+`", "persistence": "non_persistent", "properties": {"color": "`+body[:1]+`"}}`).is(201)
	}
}

func TestEveryKindOfGetTakesASelector(t *testing.T) {
	n, ctx := withQueue(t), t.Context()
	red := client.GetOptions{Selector: "color = 'r'"}
	n.putColored("b1", "r1", "r2", "b2", "r3", "r4", "r5")

	page := ok(n.Browse(ctx, "Q", client.BrowseOptions{Selector: red.Selector, Max: 4}))(t)
	n.are(page.Messages, "r1", "r2", "r3", "r4")
	page = ok(n.Browse(ctx, "Q", client.BrowseOptions{Selector: red.Selector, Cursor: page.Cursor}))(t)
	n.are(page.Messages, "r5")
	n.are(ok(n.Browse(ctx, "Q", client.BrowseOptions{Selector: red.Selector, Cursor: page.Cursor}))(t).Messages)

	n.are(ok(n.Get(ctx, "Q", red))(t), "r1")
	n.curl("POST /v1/queues/Q/get/raw?selector="+url.QueryEscape(red.Selector), "").is(200, "r2")
	hold := ok(n.Hold(ctx, "Q", time.Hour, red))(t)
	n.are(hold.Messages, "r3")
	unit := ok(n.Begin(ctx, time.Hour))(t)
	n.are(ok(unit.Get(ctx, "Q", red))(t), "r4")
	n.are(ok(n.Get(ctx, "Q", client.GetOptions{Selector: red.Selector, WholeGroup: true}))(t), "r5")
	n.must(hold.Ack(ctx))
	n.must(unit.Commit(ctx))

	waited := make(chan []client.Message, 1)
	go func() {
		messages, _ := n.Get(ctx, "Q", client.GetOptions{Selector: red.Selector, Wait: time.Minute})
		waited <- messages
	}()
	n.putColored("b3", "r6")
	n.are(<-waited, "r6")
	n.until("the plain get has ended", func() bool { return n.queueStatus().Depth == 3 })
	n.holds("b1", "b2", "b3")
}

func TestSelectorsUnderAnExclusiveLease(t *testing.T) {
	n, ctx := withQueue(t), t.Context()
	n.putColored("b1", "g1", "r1", "b2", "r2")
	get := func(lease *client.Lease, selector string) ([]client.Message, error) {
		return n.Get(ctx, "Q", client.GetOptions{Lease: lease, Selector: selector})
	}
	lease := ok(n.OpenExclusive(ctx, "Q", time.Hour))(t)
	n.are(ok(get(lease, "color = 'r'"))(t), "r1")
	n.are(ok(get(lease, "color = 'g'"))(t), "g1")
	n.are(ok(get(lease, ""))(t), "b1")
	n.must(lease.Release(ctx))

	lease = ok(n.OpenExclusiveWhere(ctx, "Q", "color = 'r'", time.Hour))(t)
	n.curl("POST /v1/queues/Q/get?selector=TRUE&lease="+lease.ID(), "").is(400, "another selector")
	n.are(ok(get(lease, ""))(t), "r2")
	n.are(ok(get(lease, "color = 'r'"))(t))
}

func TestAWrongSelectorTakesNothing(t *testing.T) {
	n := withQueue(t)
	n.put("a")
	for _, request := range []string{"GET /v1/queues/Q/messages", "POST /v1/queues/Q/get", "POST /v1/queues/Q/get/raw", "POST /v1/queues/Q/exclusive"} {
		n.curl(request+"?selector="+url.QueryEscape("color = = 1"), "").is(400, "MQRC_SELECTOR_SYNTAX_ERROR", "at character 9")
		n.curl(request+"?selector=%20", "").is(400, "blank")
	}
	n.holds("a")
}

func TestOneStoredMessageAmongCopies(t *testing.T) {
	n, ctx := withQueue(t, "DEFINE QLOCAL(OTHER)", "DEFINE QALIAS(A) TARGET(Q)"), t.Context()
	copies := texts("first", "second", "third")
	for i := range copies {
		copies[i].MessageID = client.ID{7}
	}
	ok(n.Put(ctx, "Q", client.PutOptions{}, copies...))(t)
	stored, none := n.browse("Q"), client.StoredOptions{}

	if m := ok(n.StoredMessage(ctx, "A", stored[1].StoredID, none))(t); string(m.Body) != "second" || m.StoredID != stored[1].StoredID {
		t.Errorf("read %+v", m)
	}
	n.refused(n.RemoveMessage(ctx, "OTHER", stored[1].StoredID, none), reason.NoMessageAvailable)
	n.must(n.RemoveMessage(ctx, "Q", stored[1].StoredID, none))
	n.curl("DELETE /v1/queues/Q/messages/"+stored[1].StoredID, "").is(404, "2033", "has left the queue")
	n.curl("GET /v1/queues/Q/messages/"+stored[0].MessageID.String(), "").is(400, "not a stored id")

	hold := ok(n.Hold(ctx, "Q", time.Hour, client.GetOptions{}))(t)
	n.curl("GET /v1/queues/Q/messages/"+stored[0].StoredID, "").is(409, "2042", "is held")
	n.refused(n.RemoveMessage(ctx, "Q", stored[0].StoredID, none), reason.ObjectInUse)
	n.must(hold.Release(ctx))

	n.run("ALTER QLOCAL(Q) GET(DISABLED)")
	n.refused(n.RemoveMessage(ctx, "Q", stored[0].StoredID, none), reason.GetInhibited)
	n.run("ALTER QLOCAL(Q) GET(ENABLED)")
	n.holds("first", "third")
}

func TestOnlyAnAdministratorRemovesFromUnderAnExclusiveConsumer(t *testing.T) {
	n := withUsers(t)
	as := func(user, request string) answer {
		return n.curl(request, "", "Authorization: Bearer "+user)
	}
	app := ok(client.New(client.Config{URL: n.URL(), Token: "app"}))(t)
	ok(app.Put(t.Context(), "Q", client.PutOptions{}, texts("a", "b")...))(t)
	stored := ok(app.Browse(t.Context(), "Q", client.BrowseOptions{}))(t).Messages
	lease := as("app", "POST /v1/queues/Q/exclusive?timeout=1h").is(201).field("lease")
	as("app", "DELETE /v1/queues/Q/messages/"+stored[0].StoredID).is(409, "exclusive")
	as("app", "DELETE /v1/queues/Q/messages/"+stored[0].StoredID+"?lease="+lease).is(204)
	as("admin", "DELETE /v1/queues/Q/messages/"+stored[1].StoredID).is(204)
}

func TestAStoredBodyIsADownloadThatNoBrowserRuns(t *testing.T) {
	n := withQueue(t)
	for stored, served := range map[string]string{
		"image/png": "image/png", "text/html": "application/octet-stream", "image/svg+xml": "application/octet-stream",
		"text/javascript": "application/octet-stream", "text/plain;a=b,text/html": "application/octet-stream",
	} {
		n.curl("POST /v1/queues/Q/messages/raw?persistence=non_persistent", "<b>\xff", "Content-Type: "+stored).is(201)
		all := n.browse("Q")
		id := all[len(all)-1].StoredID
		n.curl("GET /v1/queues/Q/messages/"+id+"/raw", "").is(200, "<b>\xff").has("Content-Type", served).has("Ferry-Content-Type", stored).
			has("Content-Disposition", `attachment; filename="`+id+`"`).has("X-Content-Type-Options", "nosniff")
	}
}
