package httpapi

import (
	"mime"
	"net/http"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// storedOf reads which message a request names, and reserves the memory to read it.
func storedOf(x *web.Exchange) (session.Stored, error) {
	id, ok := qmgr.ParseStoredID(x.Path("stored_id"))
	if !ok {
		return session.Stored{}, web.BadRequest(
			"%s is not a stored id, which has 32 hexadecimal digits: browse the queue to find it, with ?message_id= if you have that", object.Quote(x.Path("stored_id")))
	}
	return session.Stored{Queue: x.Path("queue"), ID: id, Lease: x.Query.Text("lease")}, rest.ReservePage(x, queue.Want{})
}

func (h getHandlers) readStored(x *web.Exchange) (*message.Message, qmgr.StoredID, error) {
	which, err := storedOf(x)
	if err != nil {
		return nil, which.ID, err
	}
	found, err := x.Session.ReadStored(which)
	if err != nil {
		return nil, which.ID, err
	}
	x.AnswerMemory.Resize(len(found.Message.Content))
	h.idTexts.Remember(found.Message)
	return found.Message, which.ID, nil
}

func (h getHandlers) showStored(x *web.Exchange) error {
	m, id, err := h.readStored(x)
	if err != nil {
		return err
	}
	answer := toJSON(m)
	answer.StoredID, answer.Place = id.String(), h.QMgr.Places(x.Path("queue"), id.Key)[0]
	return x.ReplyOK(answer)
}

// inertTypes are content types that no browser runs as a page, a script or a style sheet.
var inertTypes = []string{"text/plain", "text/csv", "application/json", "image/png", "image/jpeg", "image/gif", "image/webp"}

// showStoredRaw answers with a download. A link can lead here, and the body's author is not the one who follows it.
func (h getHandlers) showStoredRaw(x *web.Exchange) error {
	m, id, err := h.readStored(x)
	if err != nil {
		return err
	}
	header, err := rawHeaders(m)
	if err != nil {
		return err
	}
	rest.SetHeader(header, "Ferry-Content-Type", m.Content.ContentType())
	kind, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if !slices.Contains(inertTypes, kind) || parameters == nil {
		header.Set("Content-Type", "application/octet-stream")
	}
	header.Set("Content-Disposition", `attachment; filename="`+id.String()+`"`)
	return rest.ReplyWithBody(x, m, header)
}

func removeStored(x *web.Exchange) error {
	which, err := storedOf(x)
	if err == nil {
		err = x.Session.RemoveStored(which)
	}
	if err != nil {
		return err
	}
	return x.ReplyEmpty(http.StatusNoContent)
}
