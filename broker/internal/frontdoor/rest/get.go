// Package rest has what Ferry's /v1 and IBM's REST API have in common above HTTP itself: building a message from a
// request (put.go), sending or browsing messages in an answer (get.go), the texts of message ids
// (id_texts.go) and looking up objects (objects.go).
package rest

import (
	"maps"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// MaxAnswerBytes ends a get or a browse: no message is added once the contents have reached it.
const MaxAnswerBytes = 4 << 20

// Get takes messages, and answers by calling reply. It takes none if the query that g was read from has a mistake.
func Get(x *web.Exchange, idTexts *IDTexts, g session.Get, reply func(session.Taken) error) error {
	if x.Query.Err != nil {
		return x.Query.Err
	}
	g.Memory = &x.AnswerMemory
	taken, err := x.Session.Get(g)
	if err != nil {
		return err
	}
	for _, delivery := range taken.Deliveries {
		idTexts.Remember(delivery.Message)
	}
	send := func() error { return reply(taken) }
	switch {
	case g.In.IsZero() && g.HoldFor == 0:
		return sendPlain(x, taken.Deliveries, send)
	case len(taken.Deliveries) == 0:
		return send()
	}
	clientAlive, err := SendHeld(x, taken.Unit, send)
	if !clientAlive {
		taken.Hold.Release(session.Backout{})
	}
	return err
}

// RawGet returns the handler of a get that answers with one message's body, and has its descriptor in headers.
// headersOf may refuse the message, which then stays on its queue.
func RawGet(idTexts *IDTexts, read func(*web.Exchange) session.Get, headersOf func(*message.Message) (http.Header, error)) web.Handler {
	return func(x *web.Exchange) error {
		var header http.Header
		g := read(x)
		g.CheckSendable = func(m *message.Message) (err error) {
			header, err = headersOf(m)
			return err
		}
		return Get(x, idTexts, g, func(taken session.Taken) error {
			if len(taken.Deliveries) == 0 {
				return x.ReplyEmpty(http.StatusNoContent)
			}
			SetHeader(header, "Ferry-Hold", taken.Hold.ID())
			return ReplyWithBody(x, taken.Deliveries[0].Message, header)
		})
	}
}

// sendPlain answers a plain get by calling reply. It removes the messages if the answer arrives, and otherwise releases them.
func sendPlain(x *web.Exchange, deliveries []qmgr.Delivery, reply func() error) error {
	if len(deliveries) == 0 {
		x.Session.AwaitRemovals()
		return reply()
	}
	defer x.Session.StartSending()()
	arrival := x.WatchArrival()
	if err := reply(); err != nil {
		qmgr.ReleaseUnseen(deliveries)
		return err
	}
	for i := range deliveries {
		deliveries[i].Message = nil // The wait for a slow client must not keep the contents in memory.
	}
	x.AnswerMemory.Resize(0)
	if arrival.Await() {
		x.Session.RemoveSent(deliveries, x.FollowsPlainGet)
	} else {
		ReleaseUnsent(x, deliveries, arrival)
	}
	x.NotePlainGet()
	return nil
}

// ReleaseUnsent does not count it against the messages if the queue manager ended the connection or the login, or if
// the connection was dead already.
func ReleaseUnsent(x *web.Exchange, deliveries []qmgr.Delivery, arrival web.Arrival) {
	session.ReleaseUnsent(deliveries, !x.Stopping() && x.Err() == nil && !arrival.ClientSilent())
}

// SendHeld answers a get whose messages stay with a unit of work or a hold. Until the client shows that it is alive,
// its loss does not count against them. clientAlive is false if it was gone before the answer.
func SendHeld(x *web.Exchange, unit *qmgr.Unit, reply func() error) (clientAlive bool, err error) {
	arrival := x.WatchArrival()
	if !arrival.ClientSilent() {
		return true, reply()
	}
	confirmAlive := unit.ExpectAck()
	if err = reply(); err == nil {
		arrival.AwaitClient()
	}
	if arrival.ClientSilent() {
		return false, err
	}
	confirmAlive()
	return true, err
}

// Browse reads a page of messages, and does not wait for any. It reserves memory before it reads, since any number of
// browsers may read the same large message; but it first finds the messages, so that a long search holds no memory.
// Like Get, it refuses a query that has a mistake.
func Browse(x *web.Exchange, name string, after queue.Key, want queue.Want, selector queue.Selector) ([]queue.Browsed, error) {
	if x.Query.Err != nil {
		return nil, x.Query.Err
	}
	browser, err := x.Session.OpenLeasedBrowser(x.Query.Text("lease"), name, after, want.Match, selector)
	if err != nil {
		return nil, err
	}
	defer browser.Close()
	if more, err := browser.HasNext(x.Context(), want); !more || err != nil {
		return nil, err
	}
	if err := ReservePage(x, want); err != nil {
		return nil, err
	}
	want.Wait = 0
	found, err := browser.Next(x.Context(), want)
	size := 0
	for _, browsed := range found {
		size += len(browsed.Message.Content)
	}
	x.AnswerMemory.Resize(size)
	return found, err
}

// ReservePage waits for the most memory that a page can take. Its last message may go over want.MaxBytes.
func ReservePage(x *web.Exchange, want queue.Want) error {
	return x.AnswerMemory.Await(x.Context(), want.MaxBytes+x.Session.MaxMessageLength())
}

// maxAnswerHeaders bounds the headers that describe a message. Python's HTTP client takes no line beyond 64 KiB.
const maxAnswerHeaders = 64 << 10

// PlainText is the Content-Type of a text message.
const PlainText = "text/plain;charset=utf-8"

// CompleteHeaders adds the backout count, the redelivered flag and the trace context, for which IBM's API uses Ferry's
// headers too. It then refuses a message whose answer a client would reject, and so lose.
func CompleteHeaders(m *message.Message, header http.Header) error {
	SetHeader(header, "Ferry-Backout-Count", strconv.Itoa(m.BackoutCount))
	SetHeader(header, "Ferry-Redelivered", strconv.FormatBool(m.Redelivered))
	for _, p := range m.Content.Trace() {
		SetHeader(header, http.CanonicalHeaderKey(p.Name), p.Value.String())
	}
	if size := web.HeaderSize(header); size > maxAnswerHeaders {
		return web.Refuse(http.StatusNotImplemented,
			"the properties and descriptor of message %s need %d bytes of HTTP headers, and the limit is %d: get it as JSON through /v1",
			m.MessageID, size, maxAnswerHeaders)
	}
	return nil
}

// ReplyWithBody answers with a message's body, and with headers that include its Content-Type.
func ReplyWithBody(x *web.Exchange, m *message.Message, header http.Header) error {
	maps.Copy(x.Writer.Header(), header)
	return x.ReplyBytes(http.StatusOK, header.Get("Content-Type"), m.Content.Body().Bytes)
}

// SetHeader keeps the name's spelling, and leaves out an empty value.
func SetHeader(header http.Header, name, value string) {
	if value != "" {
		header[name] = []string{HeaderText(value)}
	}
}

// HeaderText blanks control characters. A client would reject the whole answer for one, and lose its message.
func HeaderText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
