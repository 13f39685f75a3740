package ibmrest

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// The headers that carry a message's descriptor.
const (
	messageIDHeader     = "ibm-mq-md-messageId"
	correlationIDHeader = "ibm-mq-md-correlationId"
	expiryHeader        = "ibm-mq-md-expiry"
	persistenceHeader   = "ibm-mq-md-persistence"
	replyToHeader       = "ibm-mq-md-replyTo"
	priorityHeader      = "ibm-mq-md-priority"
	propertiesHeader    = "ibm-mq-usr"
)

func badHeader(header http.Header, name, takes string) error {
	return web.BadRequest("the header %s takes %s, not %s", name, takes, object.Quote(header.Get(name)))
}

// readDescriptor reads the headers of a put. Its defaults are IBM's, so a message is not persistent unless it says so.
func (v version) readDescriptor(header http.Header) (d client.Descriptor, err error) {
	id, text, err := v.parseCorrelation(correlationIDHeader, header.Get(correlationIDHeader))
	if err != nil {
		return d, err
	}
	d.CorrelationID, d.CorrelationText = client.ID(id), text
	d.ReplyToQueue, d.ReplyToQMgr, _ = strings.Cut(header.Get(replyToHeader), "@")

	switch strings.ToLower(header.Get(persistenceHeader)) {
	case "", "nonpersistent":
		d.Persistence = client.NonPersistent
	case "persistent":
		d.Persistence = client.Persistent
	default:
		return d, badHeader(header, persistenceHeader, "persistent or nonPersistent")
	}
	if expiry := header.Get(expiryHeader); expiry != "" && !strings.EqualFold(expiry, "unlimited") {
		ms, err := strconv.ParseInt(expiry, 10, 64)
		if err != nil || ms < 0 || ms > rest.MaxExpiry.Milliseconds() {
			return d, badHeader(header, expiryHeader, "unlimited, or 0 to 99999999900 milliseconds")
		}
		d.ExpiresAt = time.Now().Add(time.Duration(ms) * time.Millisecond)
	}
	if v < 3 {
		d.Priority = new(4)
		if header.Get(priorityHeader) != "" || header.Get(propertiesHeader) != "" {
			err = web.BadRequest("the headers %s and %s need /ibmmq/rest/v3", priorityHeader, propertiesHeader)
		}
		return d, err
	}
	if priority := header.Get(priorityHeader); priority != "" && !strings.EqualFold(priority, "asDestination") {
		n, err := strconv.Atoi(priority)
		if err != nil {
			return d, badHeader(header, priorityHeader, "0 to 9, or asDestination")
		}
		d.Priority = &n
	}
	d.Properties, err = parseProperties(header.Values(propertiesHeader))
	return d, err
}

// headersOf describes a message for an answer. It refuses one that IBM's calls cannot carry.
func (v version) headersOf(m *message.Message) (http.Header, error) {
	if m.Content.Body().Kind != message.BodyText {
		return nil, web.Refuse(http.StatusNotImplemented, "message %s is not text: get it through /v1", m.MessageID)
	}
	header, expiry, persistence := http.Header{"Content-Type": {rest.PlainText}}, "unlimited", "nonPersistent"
	if !m.Expires.IsZero() {
		expiry = strconv.FormatInt(max(time.Until(m.Expires).Milliseconds(), 0), 10)
	}
	if m.Persistence == message.Persistent {
		persistence = "persistent"
	}
	rest.SetHeader(header, messageIDHeader, v.formatID(m.MessageID))
	rest.SetHeader(header, correlationIDHeader, v.formatCorrelation(m))
	rest.SetHeader(header, expiryHeader, expiry)
	rest.SetHeader(header, persistenceHeader, persistence)
	if m.ReplyToQueue != "" {
		rest.SetHeader(header, replyToHeader, m.ReplyToQueue+"@"+m.ReplyToQMgr)
	}
	if v >= 3 {
		rest.SetHeader(header, priorityHeader, strconv.Itoa(int(m.Priority)))
		rest.SetHeader(header, propertiesHeader, formatProperties(m.Content.Properties()))
	}
	return header, rest.CompleteHeaders(m, header)
}

func (v version) formatID(id message.ID) string {
	if v >= 3 {
		return "ID:" + id.String()
	}
	return id.String()
}

// formatCorrelation uses the text form only if that would parse to the same id when a responder sends it back.
func (v version) formatCorrelation(m *message.Message) string {
	if m.CorrelationID.IsZero() {
		return ""
	}
	if text := rest.CorrelationText(m); v >= 3 && text != "" && len(text) <= rest.MaxCorrelationText {
		echoed, _, err := v.parseCorrelation(correlationIDHeader, strings.TrimSpace(rest.HeaderText(text)))
		if err == nil && echoed == m.CorrelationID {
			return text
		}
	}
	return v.formatID(m.CorrelationID)
}

// isJMSID reports whether text is an id such as Qpid JMS makes. "ID:" followed by nothing but hexadecimal digits
// is not one: it stands for 24 bytes.
func isJMSID(text string) bool {
	digits, marked := strings.CutPrefix(text, "ID:")
	return marked && strings.Trim(digits, "0123456789abcdefABCDEF") != ""
}

// parseID takes the hexadecimal forms of all versions, since none can be mistaken for another.
func (v version) parseID(name, given string) (message.ID, error) {
	if given == "" {
		return message.ID{}, nil
	}
	if v >= 3 && isJMSID(given) {
		return message.IDOfText([]byte(given)), nil
	}
	id, err := message.ParseID(strings.TrimPrefix(given, "ID:"))
	if err != nil {
		return id, web.BadRequest("%s: %v", name, err)
	}
	return id, nil
}

// parseCorrelation also returns the text, if the id was given as text. name is the header or parameter, for errors.
func (v version) parseCorrelation(name, given string) (id message.ID, text string, err error) {
	if v >= 3 && (isJMSID(given) || !strings.HasPrefix(given, "ID:")) {
		return message.IDOfText([]byte(given)), given, nil
	}
	id, err = v.parseID(name, given)
	return id, "", err
}
