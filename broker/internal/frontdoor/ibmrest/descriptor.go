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
	rest.SetDeliveryHeaders(header, m)
	rest.SetHeader(header, persistenceHeader, persistence)
	if m.ReplyToQueue != "" {
		rest.SetHeader(header, replyToHeader, m.ReplyToQueue+"@"+m.ReplyToQMgr)
	}
	if v >= 3 {
		rest.SetHeader(header, priorityHeader, strconv.Itoa(int(m.Priority)))
		rest.SetHeader(header, propertiesHeader, formatProperties(m.Content.Properties()))
	}
	return header, rest.CheckHeaders(m, header)
}
