package httpapi

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/transfer"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/msgfile"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// transferHandlers save, load and move messages.
type transferHandlers struct{ *Config }

const (
	transferCriteria = "selector stored_id message_id correlation_id correlation_text group_id count"
	moveOptions      = "to to_qmgr strip_header " + transferCriteria
	progressInterval = 250 * time.Millisecond
)

func transferSelectionOf(q *web.Query) transfer.Selection {
	listed := selectionOf(q) // The lists of ids are read as for dead letters.
	selection := transfer.Selection{StoredIDs: listed.StoredIDs, Count: q.Number("count", 0, 1, math.MaxInt32)}
	selector, _, err := amqpmap.Select(q.Text("selector"))
	q.Note(err)
	if selector == nil && err == nil && q.Has("selector") {
		q.Reject("selector", "a JMS selector")
	}
	correlationID, err := rest.CorrelationIDOf(client.Descriptor{CorrelationID: client.ID(q.ID("correlation_id")), CorrelationText: q.Text("correlation_text")})
	q.Note(err)
	groupID, messageIDs := q.ID("group_id"), map[message.ID]bool{}
	for _, id := range listed.MessageIDs {
		messageIDs[id] = true
	}
	// An id of zeros selects the messages that have none. It must not select all.
	byCorrelation, byGroup := q.Has("correlation_id") || q.Has("correlation_text"), q.Has("group_id")
	if selector != nil || len(messageIDs) > 0 || byCorrelation || byGroup {
		selection.Selector = func(m *message.Message) bool {
			return (len(messageIDs) == 0 || messageIDs[m.MessageID]) && (!byCorrelation || m.CorrelationID == correlationID) &&
				(!byGroup || m.GroupID == groupID) && (selector == nil || selector(m))
		}
	}
	return selection
}

func targetOf(x *web.Exchange, to route.Address) transfer.Target {
	return transfer.Target{To: to, StripHeader: x.Query.Flag("strip_header")}
}

func reserveAnswer(x *web.Exchange) func(int) error {
	return func(bytes int) error { return x.AnswerMemory.Await(x.Context(), bytes) }
}

func (h transferHandlers) save(x *web.Exchange) error {
	request := transfer.Save{Queue: x.Path("queue"), Selection: transferSelectionOf(x.Query), Caller: transfer.Caller{Reserve: reserveAnswer(x)}}
	if x.Query.Err != nil {
		return x.Query.Err
	}
	x.Writer.Header().Set("Content-Type", web.NDJSON)
	file := x.Stream()
	err := x.Session.Save(h.Transfers, request, file)
	if err != nil && file.Begun {
		panic(http.ErrAbortHandler) // This breaks the connection, so that the client cannot take a part for the whole.
	}
	return err
}

func (h transferHandlers) load(x *web.Exchange) error {
	q := x.Query
	answer := h.newTransferAnswer(x)
	request := transfer.Load{
		Target: targetOf(x, addressOf(x)), Selection: transferSelectionOf(q), Edited: q.Flag("edited"), Again: q.Text("again"),
		Pinned: x.Request.Header.Get(memberHeader) != "",
	}
	file, err := x.Upload()
	if err != nil {
		return err
	}
	var tally transfer.Tally
	if err = q.Err; err == nil {
		request.Caller = transfer.Caller{Reserve: file.Reserve, Progress: answer.progress}
		tally, err = x.Session.Load(h.Transfers, request, file)
	}
	file.Close()
	if _, inFile := errors.AsType[*msgfile.Error](err); inFile && x.Context().Err() == nil && web.Describe(err).Reason == int(reason.Unexpected) {
		err = reason.Errorf(reason.FormatError, "%v", err)
	}
	return answer.end(tally, err)
}

func (h transferHandlers) move(x *web.Exchange) error {
	q := x.Query
	answer := h.newTransferAnswer(x)
	request := transfer.Move{
		From: x.Path("queue"), Target: targetOf(x, route.Address{Queue: q.Text("to"), QMgr: q.Text("to_qmgr")}), Selection: transferSelectionOf(q),
		Caller: transfer.Caller{Reserve: reserveAnswer(x), Progress: answer.progress}, Key: x.Request.Header.Get("Idempotency-Key"),
	}
	switch {
	case q.Err != nil:
		return q.Err
	case !q.Has("to"):
		return web.BadRequest("name the queue to move to, as in ?to=NAME")
	case request.Key == "" && x.Request.Header.Values("Idempotency-Key") != nil:
		return web.BadRequest("the header Idempotency-Key is empty: give it a value, or leave it out")
	}
	options := fmt.Appendf(nil, "%q", request.From)
	for name := range strings.FieldsSeq(moveOptions) {
		options = fmt.Appendf(options, "%q", q.Text(name))
	}
	digest := sha256.Sum256(options)
	request.Digest = digest[:16]
	return answer.end(x.Session.Move(h.Transfers, request))
}

// transferAnswer is the answer to a load or a move. If progress is asked for, its lines come before the result.
type transferAnswer struct {
	x             *web.Exchange
	qmgr          string
	wantsProgress bool
	lastLine      time.Time // It is zero until the stream has begun.
}

func (h transferHandlers) newTransferAnswer(x *web.Exchange) *transferAnswer {
	return &transferAnswer{x: x, qmgr: h.QMgr.Name(), wantsProgress: x.Query.Flag("progress")}
}

func (a *transferAnswer) toJSON(t transfer.Tally) client.Transfer {
	return client.Transfer{
		QMgr: a.qmgr, Put: t.Put, NonPersistent: t.NonPersistent, Earlier: t.Earlier, Expired: t.Expired,
		Held: t.Held, Uncommitted: t.Uncommitted, Examined: t.Examined, Total: t.Total,
	}
}

func (a *transferAnswer) progress(t transfer.Tally) {
	if a.wantsProgress && time.Since(a.lastLine) >= progressInterval {
		a.writeLine(a.toJSON(t))
	}
}

func (a *transferAnswer) writeLine(line client.Transfer) {
	a.lastLine = time.Now()
	a.x.Writer.Header().Set("Content-Type", web.NDJSON)
	_ = a.x.WriteLine(line) // If the client has gone, the request's context ends.
}

// end returns an error only if nothing has been done. Otherwise the error comes with the counts, and the request is audited.
func (a *transferAnswer) end(t transfer.Tally, err error) error {
	result := a.toJSON(t)
	result.Done, result.Status = err == nil, http.StatusOK
	if err != nil {
		if a.lastLine.IsZero() && t.Put+t.Earlier == 0 && !errors.Is(err, reason.OutcomePending) {
			return err
		}
		result.Error = new(web.Describe(a.x.Cause(err)))
		result.Status = result.Error.Status
	}
	if a.wantsProgress {
		a.writeLine(result)
		return nil
	}
	return a.x.Reply(result.Status, result)
}
