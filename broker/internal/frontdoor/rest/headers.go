package rest

import (
	"maps"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// maxAnswerHeaders bounds the headers that describe a message. Python's HTTP client takes no line beyond 64 KiB.
const maxAnswerHeaders = 64 << 10

// PlainText is the Content-Type of a text message.
const PlainText = "text/plain;charset=utf-8"

// CheckHeaders refuses a message whose answer a client would reject, and so lose.
func CheckHeaders(m *message.Message, header http.Header) error {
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

// SetDeliveryHeaders adds the backout count, the redelivered flag and the trace context. IBM's API has no headers
// of its own for these, so it uses Ferry's.
func SetDeliveryHeaders(header http.Header, m *message.Message) {
	SetHeader(header, "Ferry-Backout-Count", strconv.Itoa(m.BackoutCount))
	SetHeader(header, "Ferry-Redelivered", strconv.FormatBool(m.Redelivered))
	for _, p := range m.Content.Trace() {
		SetHeader(header, http.CanonicalHeaderKey(p.Name), p.Value.String())
	}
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
