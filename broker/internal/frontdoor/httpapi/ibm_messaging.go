package httpapi

import (
	"cmp"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	ibmMessageID     = "ibm-mq-md-messageId"
	ibmCorrelationID = "ibm-mq-md-correlationId"
	ibmExpiry        = "ibm-mq-md-expiry"
	ibmPersistence   = "ibm-mq-md-persistence"
	ibmReplyTo       = "ibm-mq-md-replyTo"
	ibmPriority      = "ibm-mq-md-priority"
	ibmProperties    = "ibm-mq-usr"
)

func isIBM(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/ibmmq/") }

// ibmVersion is a version of IBM's REST API. The third writes identifiers as JMS does, and adds priority and properties.
type ibmVersion int

// ibmHandler serves a call that names a queue manager.
func (s *Server) ibmHandler(v ibmVersion, serve func(*exchange, ibmVersion) error) handler {
	return func(x *exchange) error {
		if name, own := x.r.PathValue("qmgr"), s.config.QMgr.Name(); name != own {
			return reason.Errorf(reason.QMgrNameError, "this is queue manager %s, not %s; names are case-sensitive", own, object.Quote(name))
		}
		return serve(x, v)
	}
}

// ibmPublish finds the end of the topic itself, since that may hold slashes.
func (s *Server) ibmPublish(x *exchange, v ibmVersion) error {
	text, found := strings.CutSuffix(x.r.PathValue("topic"), "/message")
	if !found || text == "" {
		return refuse(http.StatusNotFound, "publish with POST .../topic/TOPIC/message")
	}
	return s.ibmSend(x, v, text)
}

func (s *Server) ibmPut(x *exchange, v ibmVersion) error { return s.ibmSend(x, v, "") }

func (s *Server) ibmSend(x *exchange, v ibmVersion, topic string) error {
	to := route.Address{Topic: topic}
	to.Queue, to.QMgr, _ = strings.Cut(x.r.PathValue("queue"), "@")
	if err := cmp.Or(x.user.CheckAddress(to), checkIBMMediaType(x.r.Header.Get("Content-Type"))); err != nil {
		return err
	}
	d, err := v.readDescriptor(x.r.Header)
	if err != nil {
		return err
	}
	data, err := s.rawBody(x)
	if err != nil {
		return err
	}
	m, err := newMessage(d, message.Body{Kind: message.BodyText, Bytes: data})
	if err != nil {
		return err
	}
	s.requests.correlate(m)
	batch, err := batchOf(x, to, []*message.Message{m})
	if err == nil {
		s.awaitRoom(x.ctx, batch)
		_, err = s.config.QMgr.PutOnce(x.ctx, "", batch)
	}
	if err != nil {
		return err
	}
	setHeader(x.w.Header(), ibmMessageID, v.formatID(m.MessageID))
	return x.replyEmpty(http.StatusCreated)
}

var ibmMediaTypes = []string{"text/plain", "text/html", "text/xml", "application/json", "application/xml"}

func checkIBMMediaType(contentType string) error {
	media, parameters, err := mime.ParseMediaType(contentType)
	charset := strings.ToLower(parameters["charset"])
	if err != nil || !slices.Contains(ibmMediaTypes, media) || !slices.Contains([]string{"", "utf-8", "utf8", "us-ascii"}, charset) {
		return refuse(http.StatusUnsupportedMediaType, "the Content-Type must be %s, in UTF-8, not %s; /v1 takes any body",
			object.OneOf(ibmMediaTypes), object.Quote(contentType))
	}
	return nil
}

func badHeader(header http.Header, name, takes string) error {
	return badRequest("the header %s takes %s, not %s", name, takes, object.Quote(header.Get(name)))
}

func (v ibmVersion) readDescriptor(header http.Header) (d client.Descriptor, err error) {
	id, text, err := v.parseCorrelation(ibmCorrelationID, header.Get(ibmCorrelationID))
	if err != nil {
		return d, err
	}
	d.CorrelationID, d.CorrelationText = client.ID(id), text
	d.ReplyToQueue, d.ReplyToQMgr, _ = strings.Cut(header.Get(ibmReplyTo), "@")

	switch strings.ToLower(header.Get(ibmPersistence)) {
	case "", "nonpersistent":
		d.Persistence = client.NonPersistent
	case "persistent":
		d.Persistence = client.Persistent
	default:
		return d, badHeader(header, ibmPersistence, "persistent or nonPersistent")
	}
	if expiry := header.Get(ibmExpiry); expiry != "" && !strings.EqualFold(expiry, "unlimited") {
		ms, err := strconv.ParseInt(expiry, 10, 64)
		if err != nil || ms < 0 || ms > maxExpiry.Milliseconds() {
			return d, badHeader(header, ibmExpiry, "unlimited, or 0 to 99999999900 milliseconds")
		}
		d.ExpiresAt = time.Now().Add(time.Duration(ms) * time.Millisecond)
	}
	if v < 3 {
		d.Priority = new(4)
		if header.Get(ibmPriority) != "" || header.Get(ibmProperties) != "" {
			err = badRequest("the headers %s and %s need /ibmmq/rest/v3", ibmPriority, ibmProperties)
		}
		return d, err
	}
	if priority := header.Get(ibmPriority); priority != "" && !strings.EqualFold(priority, "asDestination") {
		n, err := strconv.Atoi(priority)
		if err != nil {
			return d, badHeader(header, ibmPriority, "0 to 9, or asDestination")
		}
		d.Priority = &n
	}
	d.Properties, err = parseIBMProperties(header.Values(ibmProperties))
	return d, err
}

func (v ibmVersion) readTaking(x *exchange) (taking, error) {
	q := x.query
	t := taking{queue: x.r.PathValue("queue"), room: &x.answerRoom}
	t.want.Wait = time.Duration(q.number("wait", 0, 0, int(client.MaxWait.Milliseconds()))) * time.Millisecond
	messageID, messageErr := v.parseMessageID("messageId", q.text("messageId"))
	correlationID, _, correlationErr := v.parseCorrelation("correlationId", q.text("correlationId"))
	t.want.Match = queue.Match{MessageID: messageID, CorrelationID: correlationID}
	return t, cmp.Or(q.err, messageErr, correlationErr)
}

func (s *Server) ibmGet(x *exchange, v ibmVersion) error {
	t, err := v.readTaking(x)
	if err != nil {
		return err
	}
	var header http.Header
	t.check = func(m *message.Message) (err error) {
		header, err = v.headersOf(m)
		return err
	}
	deliveries, err := take(x.ctx, s.config.QMgr, t)
	if err != nil {
		return err
	}
	return s.handOver(x, deliveries, func() error {
		if len(deliveries) == 0 {
			return x.replyEmpty(http.StatusNoContent)
		}
		s.requests.remember(deliveries[0].Message)
		return x.replyBody(deliveries[0].Message, header)
	})
}

func (s *Server) ibmBrowse(x *exchange, v ibmVersion) error {
	t, err := v.readTaking(x)
	if err != nil {
		return err
	}
	found, err := s.readPage(x, t.queue, 0, t.want, nil)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return x.replyEmpty(http.StatusNoContent)
	}
	header, err := v.headersOf(found[0].Message)
	if err != nil {
		return err
	}
	s.requests.remember(found[0].Message)
	return x.replyBody(found[0].Message, header)
}

// headersOf refuses a message that IBM's calls cannot carry.
func (v ibmVersion) headersOf(m *message.Message) (http.Header, error) {
	if m.Content.Body().Kind != message.BodyText {
		return nil, refuse(http.StatusNotImplemented, "message %s is not text: get it through /v1", m.MessageID)
	}
	header, expiry, persistence := http.Header{"Content-Type": {plainText}}, "unlimited", "nonPersistent"
	if !m.Expires.IsZero() {
		expiry = strconv.FormatInt(max(time.Until(m.Expires).Milliseconds(), 0), 10)
	}
	if m.Persistence == message.Persistent {
		persistence = "persistent"
	}
	setHeader(header, ibmMessageID, v.formatID(m.MessageID))
	setHeader(header, ibmCorrelationID, v.formatCorrelation(m))
	setHeader(header, ibmExpiry, expiry)
	setDeliveryHeaders(header, m)
	setTraceHeaders(header, m)
	setHeader(header, ibmPersistence, persistence)
	if m.ReplyToQueue != "" {
		setHeader(header, ibmReplyTo, m.ReplyToQueue+"@"+m.ReplyToQMgr)
	}
	if v >= 3 {
		setHeader(header, ibmPriority, strconv.Itoa(int(m.Priority)))
		setHeader(header, ibmProperties, formatIBMProperties(m.Content.Properties()))
	}
	return header, checkHeaders(m, header)
}

type ibmListed struct {
	MessageID     string `json:"messageId"`
	CorrelationID string `json:"correlationId,omitempty"`
	Format        string `json:"format"`
}

func (s *Server) ibmList(x *exchange, v ibmVersion) error {
	limit := x.query.number("limit", 10, 0, 10*client.MaxBatch)
	t, err := v.readTaking(x)
	if err != nil {
		return err
	}
	listed := []ibmListed{}
	for after := queue.Key(0); len(listed) < limit; {
		t.want.Max, t.want.MaxBytes = limit-len(listed), maxAnswerBytes
		found, err := s.readPage(x, t.queue, after, t.want, nil)
		if err = cmp.Or(err, x.ctx.Err()); err != nil && reason.Of(err) != reason.GetInhibited {
			return err
		}
		if len(found) == 0 {
			break
		}
		for _, browsed := range found {
			m := browsed.Message
			s.requests.remember(m)
			listed, after = append(listed, ibmListed{v.formatID(m.MessageID), v.formatCorrelation(m), m.Format}), browsed.Key
		}
	}
	return x.reply(http.StatusOK, map[string][]ibmListed{"messages": listed})
}
