package httpapi

import (
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

type getHandlers struct {
	*Config
	idTexts *rest.IDTexts
}

type messagesJSON struct {
	Messages []messageJSON       `json:"messages"`
	Hold     string              `json:"hold,omitempty"`
	Cursor   string              `json:"cursor,omitempty"`
	More     bool                `json:"more,omitempty"`
	Missed   []client.MissedHost `json:"missed,omitempty"`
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

// selectorOf compiles the parameter selector. It refuses a blank one, which would select everything.
func selectorOf(q *web.Query) queue.Selection {
	selection, err := amqpmap.NewSelection(q.Text("selector"))
	if err == nil && q.Has("selector") && selection.Selector == nil {
		err = reason.Errorf(reason.SelectorSyntaxError, "the selector is blank: write a condition, or leave the parameter out")
	}
	q.Note(err)
	return selection
}

func readGet(x *web.Exchange) session.Get {
	q := x.Query
	unit, err := unitOf(q)
	g := session.Get{
		Queue: x.Path("queue"), Want: wantOf(q, 1), Selection: selectorOf(q), WholeGroup: q.Flag("whole_group"), Lease: q.Text("lease"),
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
	if x.Query.Has("preview") {
		return h.browsePreviews(x)
	}
	page, err := rest.BrowsePage(x, x.Path("queue"), cursorOf(x.Query), wantOf(x.Query, 100), selectorOf(x.Query), x.Query.Flag("all_instances"))
	if err != nil {
		return err
	}
	return h.replyPage(x, page)
}

// cursorOf reads the place after which a browse goes on.
func cursorOf(q *web.Query) through.Cursor {
	cursor, ok := through.ParseCursor(q.Text("cursor"))
	if !ok {
		q.Reject("cursor", "the cursor of an earlier answer")
	}
	return cursor
}

func (h getHandlers) replyPage(x *web.Exchange, page rest.Page) error {
	answer := messagesJSON{Messages: make([]messageJSON, len(page.Found)), Cursor: page.Cursor.String()}
	for i, browsed := range page.Found {
		answer.Messages[i] = h.identified(toJSON(browsed.Message), browsed)
	}
	answer.addMissed(page.Missed)
	return x.ReplyOK(answer)
}

// identified adds a stored id only in a browse of one local queue, since it means nothing on another member.
func (h getHandlers) identified(j messageJSON, browsed through.Browsed) messageJSON {
	h.idTexts.Remember(browsed.Message)
	if j.Host = browsed.QMgr; j.Host == "" {
		j.StoredID = h.QMgr.StoredID(browsed.Browsed).String()
	}
	return j
}
