package httpapi

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func TestAPreviewCutsBodiesAndGivesTheirLengths(t *testing.T) {
	n, ctx := withQueue(t), t.Context()
	large := client.Message{Descriptor: client.Descriptor{Persistence: client.NonPersistent}, Body: make([]byte, 2<<20+1)}
	text := client.Text("aéb")
	text.Properties = client.Properties{"color": client.String("red")}
	ok(n.Put(ctx, "Q", client.PutOptions{}, large, large, text, client.Text("")))(t)

	whole := ok(n.Browse(ctx, "Q", client.BrowseOptions{}))(t)
	page := ok(n.Browse(ctx, "Q", client.BrowseOptions{Preview: 2}))(t)
	n.are(page.Messages, "\x00\x00", "\x00\x00", "a", "")
	for i, want := range []int{2<<20 + 1, 2<<20 + 1, 4, 0} {
		if m := page.Messages[i]; m.BodyLength == nil || *m.BodyLength != want || m.Place != i+1 || m.Properties != nil {
			t.Errorf("message %d is previewed as %+v", i+1, m.Descriptor)
		}
	}
	if len(whole.Messages) != 2 || page.More || page.Messages[1].StoredID != whole.Messages[1].StoredID {
		t.Errorf("a browse gives %d messages, and a preview %+v", len(whole.Messages), page)
	}

	first := ok(n.Browse(ctx, "Q", client.BrowseOptions{Preview: 9, Max: 3}))(t)
	rest := ok(n.Browse(ctx, "Q", client.BrowseOptions{Preview: 9, Max: 3, Cursor: first.Cursor}))(t)
	n.are(rest.Messages, "")
	if !first.More || rest.More {
		t.Errorf("more is %v on the first page, and %v on the last", first.More, rest.More)
	}
	n.curl("GET /v1/queues/Q/messages?preview=0", "").is(400, "from 1 to 4096")
	n.curl("POST /v1/queues/Q/messages", `{"text": "a", "body_length": 4}`).is(400, "only a preview")
}

func TestAPlaceCountsTheMessagesThatWouldBeDeliveredFirst(t *testing.T) {
	n, ctx := withQueue(t), t.Context()
	ok(n.Put(ctx, "Q", client.PutOptions{Delay: time.Hour}, client.Text("later")))(t)
	var messages []client.Message
	for i := range 300 { // They fill several chunks of the queue's index.
		m := client.Text(strconv.Itoa(i))
		m.Properties = client.Properties{"n": client.Long(int64(i))}
		messages = append(messages, m)
	}
	messages[299].Priority = new(9)
	ok(n.Put(ctx, "Q", client.PutOptions{}, messages...))(t)
	ok(n.Hold(ctx, "Q", time.Hour, client.GetOptions{Selector: "n = 3"}))(t)

	found := ok(n.Browse(ctx, "Q", client.BrowseOptions{Preview: 9, Selector: "n = 4 OR n = 200 OR n > 297"}))(t).Messages
	n.are(found, "299", "4", "200", "298")
	for i, want := range []int{1, 5, 201, 299} {
		if found[i].Place != want {
			t.Errorf("message %s has the place %d, not %d", found[i].Body, found[i].Place, want)
		}
	}
	n.curl("GET /v1/queues/Q/messages/"+found[2].StoredID, "").is(200, `"place":201`)
}

func TestAQueuesStatusSaysWhatIsNotYetDue(t *testing.T) {
	n, ctx := withQueue(t), t.Context()
	n.put("now")
	if status := n.queueStatus(); status.NotDue != 0 || !status.NextDue.IsZero() || status.Exclusive {
		t.Errorf("with nothing delayed, the status is %+v", status)
	}
	first := time.Now().Add(time.Hour).Truncate(time.Second)
	messages := make([]client.Message, 300)
	for i := range messages {
		messages[i].DeliverAt = first.Add(time.Duration((i+100)%300) * time.Minute)
	}
	ok(n.Put(ctx, "Q", client.PutOptions{Delay: time.Millisecond}, messages...))(t)
	n.curl("POST /v1/queues/Q/exclusive?timeout=1h", "").is(201)
	if status := n.queueStatus(); status.NotDue != 300 || !status.NextDue.Equal(first) || !status.Exclusive {
		t.Errorf("the status is %+v, and the first message is due at %v", status, first)
	}
}

func TestARepeatedPublicationIsKnownByItsKey(t *testing.T) {
	n := withQueue(t, "DEFINE SUB(S) TOPICSTR('news') DEST(Q)")
	for _, status := range []int{201, 200} {
		n.curl("POST /v1/publish?topic=news&expiry=2h&delay=1h", `{"text": "one"}`, "Idempotency-Key: k").is(status, fmt.Sprintf(`"repeated":%v`, status == 200))
	}
	if status := n.queueStatus(); status.Depth != 1 || status.NotDue != 1 {
		t.Errorf("the status is %+v", status)
	}
}
