package ibmrest

import (
	"cmp"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// messaging serves the puts and browses of one version.
type messaging struct {
	version
	idTexts *rest.IDTexts
}

// publish finds the end of the topic itself, since a topic may hold slashes.
func (h messaging) publish(x *web.Exchange) error {
	topic, found := strings.CutSuffix(x.Path("topic"), "/message")
	if !found || topic == "" {
		return web.Refuse(http.StatusNotFound, "publish with POST .../topic/TOPIC/message")
	}
	return h.send(x, route.Address{Topic: topic})
}

func (h messaging) put(x *web.Exchange) error {
	name, qmgrName, _ := strings.Cut(x.Path("queue"), "@")
	return h.send(x, route.Address{Queue: name, QMgr: qmgrName})
}

// send checks the authority before it reads the body.
func (h messaging) send(x *web.Exchange, to route.Address) error {
	if err := cmp.Or(x.Principal().CheckAddress(to), checkMediaType(x.Request.Header.Get("Content-Type"))); err != nil {
		return err
	}
	d, err := h.readDescriptor(x.Request.Header)
	if err != nil {
		return err
	}
	data, err := rest.ReadMessageBody(x)
	if err != nil {
		return err
	}
	m, err := rest.NewMessage(d, message.Body{Kind: message.BodyText, Bytes: data})
	if err != nil {
		return err
	}
	h.idTexts.Correlate(m)
	if _, err := x.Session.PutBatch(rest.NewBatch(x, to, []*message.Message{m}), ""); err != nil {
		return err
	}
	rest.SetHeader(x.Writer.Header(), messageIDHeader, h.formatID(m.MessageID))
	return x.ReplyEmpty(http.StatusCreated)
}

var mediaTypes = []string{"text/plain", "text/html", "text/xml", "application/json", "application/xml"}

func checkMediaType(contentType string) error {
	media, parameters, err := mime.ParseMediaType(contentType)
	charset := strings.ToLower(parameters["charset"])
	if err != nil || !slices.Contains(mediaTypes, media) || !slices.Contains([]string{"", "utf-8", "utf8", "us-ascii"}, charset) {
		return web.Refuse(http.StatusUnsupportedMediaType, "the Content-Type must be %s, in UTF-8, not %s; /v1 takes any body",
			object.OneOf(mediaTypes), object.Quote(contentType))
	}
	return nil
}

// readWant reads which messages a get or a browse asks for.
func (v version) readWant(q *web.Query) queue.Want {
	wait := time.Duration(q.Number("wait", 0, 0, int(client.MaxWait.Milliseconds()))) * time.Millisecond
	messageID, messageErr := v.parseID("messageId", q.Text("messageId"))
	correlationID, _, correlationErr := v.parseCorrelation("correlationId", q.Text("correlationId"))
	q.Note(cmp.Or(messageErr, correlationErr))
	return queue.Want{Wait: wait, Match: queue.Match{MessageID: messageID, CorrelationID: correlationID}}
}

func (v version) readGet(x *web.Exchange) session.Get {
	return session.Get{Queue: x.Path("queue"), Want: v.readWant(x.Query)}
}

func (h messaging) browse(x *web.Exchange) error {
	page, err := rest.BrowsePage(x, x.Path("queue"), through.Cursor{}, h.readWant(x.Query), queue.Selection{}, false)
	if err != nil {
		return err
	}
	noteMissed(x, page)
	found := page.Found
	if len(found) == 0 {
		return x.ReplyEmpty(http.StatusNoContent)
	}
	header, err := h.headersOf(found[0].Message)
	if err != nil {
		return err
	}
	h.idTexts.Remember(found[0].Message)
	return rest.ReplyWithBody(x, found[0].Message, header)
}

// noteMissed names the hosts that a browse of a cluster queue has left out. IBM's answers have no field for them.
func noteMissed(x *web.Exchange, page rest.Page) {
	const name = "Ferry-Missed-Host"
	for _, missed := range page.Missed {
		if header := x.Writer.Header(); !slices.Contains(header.Values(name), missed.QMgr) {
			header.Add(name, missed.QMgr)
		}
	}
}

type listedMessage struct {
	MessageID     string `json:"messageId"`
	CorrelationID string `json:"correlationId,omitempty"`
	Format        string `json:"format"`
}

// list gives an empty list, not an error, for a queue whose gets are inhibited.
func (h messaging) list(x *web.Exchange) error {
	limit := x.Query.Number("limit", 10, 0, 10*client.MaxBatch)
	want := h.readWant(x.Query)
	if x.Query.Err != nil {
		return x.Query.Err
	}
	listed := []listedMessage{}
	for after := (through.Cursor{}); len(listed) < limit; {
		want.Max, want.MaxBytes = limit-len(listed), rest.MaxAnswerBytes
		page, err := rest.BrowsePage(x, x.Path("queue"), after, want, queue.Selection{}, false)
		if err = cmp.Or(err, x.Context().Err()); err != nil && reason.Of(err) != reason.GetInhibited {
			return err
		}
		noteMissed(x, page)
		if len(page.Found) == 0 {
			break
		}
		for _, browsed := range page.Found {
			m := browsed.Message
			h.idTexts.Remember(m)
			listed = append(listed, listedMessage{h.formatID(m.MessageID), h.formatCorrelation(m), m.Format})
		}
		after = page.Cursor
	}
	return x.ReplyOK(map[string][]listedMessage{"messages": listed})
}
