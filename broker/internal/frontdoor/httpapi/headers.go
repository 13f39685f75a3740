package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// maxAnswerHeaders bounds the headers that describe a message. Python's HTTP client takes no line beyond 64 KiB.
const maxAnswerHeaders = 64 << 10

const plainText = "text/plain;charset=utf-8"

// checkHeaders refuses a message whose answer a client would reject, and so lose.
func checkHeaders(m *message.Message, header http.Header) error {
	if size := headerSize(header); size > maxAnswerHeaders {
		return refuse(http.StatusNotImplemented,
			"the properties and descriptor of message %s need %d bytes of HTTP headers, and the limit is %d: get it as JSON through /v1",
			m.MessageID, size, maxAnswerHeaders)
	}
	return nil
}

func headerSize(header http.Header) (size int) {
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(": \r\n") + len(value)
		}
	}
	return size
}

// replyBody answers with a message's body, and with headers that include its Content-Type.
func (x *exchange) replyBody(m *message.Message, header http.Header) error {
	maps.Copy(x.w.Header(), header)
	return x.replyBytes(http.StatusOK, header.Get("Content-Type"), m.Content.Body().Bytes)
}

func rawHeaders(m *message.Message) http.Header {
	header, contentType := http.Header{}, "application/octet-stream"
	if m.Content.Body().Kind == message.BodyText {
		contentType = plainText
	}
	setHeader(header, "Content-Type", cmp.Or(m.Content.ContentType(), contentType))
	setHeader(header, "Ferry-Message-Id", m.MessageID.String())
	if !m.CorrelationID.IsZero() {
		setHeader(header, "Ferry-Correlation-Id", m.CorrelationID.String())
	}
	if m.Publication != nil {
		setHeader(header, "Ferry-Topic", m.Publication.Topic)
	}
	setHeader(header, "Ferry-Reply-To-Queue", m.ReplyToQueue)
	setHeader(header, "Ferry-Reply-To-Qmgr", m.ReplyToQMgr)
	setDeliveryHeaders(header, m)
	setTraceHeaders(header, m)
	return header
}

// setDeliveryHeaders serves IBM's calls too, which have no header of their own for these facts.
func setDeliveryHeaders(header http.Header, m *message.Message) {
	setHeader(header, "Ferry-Backout-Count", strconv.Itoa(m.BackoutCount))
	setHeader(header, "Ferry-Redelivered", strconv.FormatBool(m.Redelivered))
}

func setTraceHeaders(header http.Header, m *message.Message) {
	for _, p := range m.Content.Trace() {
		setHeader(header, http.CanonicalHeaderKey(p.Name), p.Value.String())
	}
}

func setHeader(header http.Header, name, value string) {
	if value != "" {
		header[name] = []string{headerText(value)}
	}
}

// headerText blanks control characters. A client would reject the whole answer for one, and lose its message.
func headerText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
