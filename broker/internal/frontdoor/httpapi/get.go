package httpapi

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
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
	q.Err = cmp.Or(q.Err, err)
	want.Match = queue.Match{MessageID: messageID, CorrelationID: correlationID, GroupID: q.ID("group_id")}
	want.Wait = q.Duration("wait", 0, client.MaxWait)
	return want
}

func readGet(x *web.Exchange) (g session.Get, err error) {
	q := x.Query
	g = session.Get{
		Queue: x.Path("queue"), Want: wantOf(q, 1), WholeGroup: q.Flag("whole_group"), Lease: q.Text("lease"),
		HoldFor: q.Duration("hold", session.MinTimeout, session.MaxTimeout), Memory: &x.AnswerMemory,
	}
	g.In, err = unitOf(q)
	switch {
	case q.Err != nil:
		return g, q.Err
	case !g.In.IsZero() && g.HoldFor > 0:
		return g, web.BadRequest("give hold or unit, not both: a unit of work holds its gets until it ends")
	case g.WholeGroup && (q.Has("max") || q.Has("message_id")):
		return g, web.BadRequest("whole_group takes all of one group: leave out max and message_id")
	}
	return g, err
}

// get serves both forms of a get, which differ in how they reply.
func (h getHandlers) get(x *web.Exchange, checkSendable func(*message.Message) error, reply func(session.Taken) error) error {
	g, err := readGet(x)
	if err != nil {
		return err
	}
	g.CheckSendable = checkSendable
	taken, err := x.Session.Get(g)
	if err != nil {
		return err
	}
	for _, delivery := range taken.Deliveries {
		h.idTexts.Remember(delivery.Message)
	}
	send := func() error { return reply(taken) }
	switch {
	case g.In.IsZero() && g.HoldFor == 0:
		return rest.SendPlain(x, taken.Deliveries, send)
	case len(taken.Deliveries) == 0:
		return send()
	}
	clientAlive, err := rest.SendHeld(x, taken.Unit, send)
	if !clientAlive {
		taken.Hold.Release(session.Backout{})
	}
	return err
}

func (h getHandlers) getJSON(x *web.Exchange) error {
	return h.get(x, nil, func(taken session.Taken) error { return x.ReplyOK(takenToJSON(taken)) })
}

// getRaw answers with one message's body, and has its descriptor in headers.
func (h getHandlers) getRaw(x *web.Exchange) error {
	var header http.Header
	makeHeader := func(m *message.Message) error {
		header = rawHeaders(m)
		return rest.CheckHeaders(m, header)
	}
	return h.get(x, makeHeader, func(taken session.Taken) error {
		if len(taken.Deliveries) == 0 {
			return x.ReplyEmpty(http.StatusNoContent)
		}
		rest.SetHeader(header, "Ferry-Hold", taken.Hold.ID())
		return rest.ReplyWithBody(x, taken.Deliveries[0].Message, header)
	})
}

func (h getHandlers) browse(x *web.Exchange) error {
	want, after := wantOf(x.Query, 100), cursorOf(x.Query)
	if x.Query.Err != nil {
		return x.Query.Err
	}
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
