package httpapi

import (
	"cmp"
	"strconv"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
)

type getHandlers struct {
	*Config
	idTexts *rest.IDTexts
}

type messagesJSON struct {
	Messages []messageJSON `json:"messages"`
	Hold     string        `json:"hold,omitempty"`
	Cursor   string        `json:"cursor,omitempty"`
}

func takenToJSON(taken session.Taken) messagesJSON {
	answer := messagesJSON{Messages: make([]messageJSON, len(taken.Deliveries)), Hold: taken.Hold.ID()}
	for i, delivery := range taken.Deliveries {
		answer.Messages[i] = toJSON(delivery.Message)
	}
	return answer
}

// pageSizeOf reads how many messages a request asks for.
func pageSizeOf(q *web.Query, defaultMax int) queue.Want {
	return queue.Want{Max: q.Number("max", defaultMax, 1, client.MaxBatch), MaxBytes: rest.MaxAnswerBytes}
}

// wantOf also reads which messages it asks for, and how long it will wait.
func wantOf(q *web.Query, defaultMax int) queue.Want {
	want := pageSizeOf(q, defaultMax)
	messageID := q.ID("message_id")
	correlationID, err := rest.CorrelationIDOf(client.Descriptor{CorrelationID: client.ID(q.ID("correlation_id")), CorrelationText: q.Text("correlation_text")})
	q.Note(err)
	want.Match = queue.Match{MessageID: messageID, CorrelationID: correlationID, GroupID: q.ID("group_id")}
	want.Wait = q.Duration("wait", 0, client.MaxWait)
	return want
}

func readGet(x *web.Exchange) session.Get {
	q := x.Query
	unit, err := unitOf(q)
	g := session.Get{
		Queue: x.Path("queue"), Want: wantOf(q, 1), WholeGroup: q.Flag("whole_group"), Lease: q.Text("lease"),
		HoldFor: q.Duration("hold", session.MinTimeout, session.MaxTimeout), In: unit,
	}
	switch {
	case !unit.IsZero() && g.HoldFor > 0:
		err = web.BadRequest("give hold or unit, not both: a unit of work holds its gets until it ends")
	case g.WholeGroup && (q.Has("max") || q.Has("message_id")):
		err = web.BadRequest("whole_group takes all of one group: leave out max and message_id")
	}
	q.Note(err)
	return g
}

func (h getHandlers) getJSON(x *web.Exchange) error {
	return rest.Get(x, h.idTexts, readGet(x), func(taken session.Taken) error { return x.ReplyOK(takenToJSON(taken)) })
}

func (h getHandlers) browse(x *web.Exchange) error {
	want, after := wantOf(x.Query, 100), cursorOf(x.Query)
	found, err := rest.Browse(x, x.Path("queue"), after, want, nil)
	if err != nil {
		return err
	}
	return h.replyPage(x, after, found)
}

// cursorOf reads the key after which a browse goes on.
func cursorOf(q *web.Query) queue.Key {
	after, err := strconv.ParseUint(cmp.Or(q.Text("cursor"), "0"), 16, 64)
	if err != nil {
		q.Reject("cursor", "the cursor of an earlier answer")
	}
	return queue.Key(after)
}

// replyPage leaves the cursor where it was if nothing was found.
func (h getHandlers) replyPage(x *web.Exchange, cursor queue.Key, found []queue.Browsed) error {
	answer := messagesJSON{Messages: make([]messageJSON, len(found))}
	for i, browsed := range found {
		h.idTexts.Remember(browsed.Message)
		answer.Messages[i] = toJSON(browsed.Message)
		answer.Messages[i].StoredID = h.QMgr.StoredID(browsed).String()
		cursor = browsed.Key
	}
	answer.Cursor = strconv.FormatUint(uint64(cursor), 16)
	return x.ReplyOK(answer)
}
