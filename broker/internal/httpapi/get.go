package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/queue"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/message"
)

// maxAnswerBytes ends a get or a browse: no message is added once the contents have reached it.
const maxAnswerBytes = 4 << 20

// taking is a get, whichever API asked for it.
type taking struct {
	queue      string
	want       queue.Want
	wholeGroup bool
	input      *qmgr.Input // A lease's handle. Without one, the queue is opened for this one get.
	room       *share
}

// take returns messages for which the answer has room. If unseen, the caller removes them before it shows them.
func take(ctx context.Context, manager *qmgr.Manager, t taking, unseen bool) (_ []qmgr.Delivery, err error) {
	if t.input == nil {
		if t.input, err = manager.OpenInput(t.queue, qmgr.InputOptions{}); err != nil {
			return nil, err
		}
		defer t.input.Close()
	}
	giveBack := qmgr.ReleaseUnseen
	if unseen {
		giveBack = qmgr.Release
	}
	options := qmgr.TakeOptions{Want: t.want, Unseen: unseen, WholeGroup: t.wholeGroup}
	for until := time.Now().Add(t.want.Wait); ; {
		deliveries, err := t.input.Take(ctx, options)
		if err != nil {
			return nil, err
		}
		size := 0
		for _, delivery := range deliveries {
			size += len(delivery.Message.Content)
		}
		switch fits := t.room.resize(size); {
		case ctx.Err() != nil:
			giveBack(deliveries)
			return nil, ctx.Err()
		case !fits:
			// Only a read tells the size. The messages wait for room on their queue, not in memory.
			giveBack(deliveries)
			if err := t.room.await(ctx, size); err != nil {
				return nil, err
			}
			options.Wait = 0 // A wait for messages must not keep that room from others.
		case len(deliveries) == 0 && time.Now().Before(until):
			options.Wait = time.Until(until)
		default:
			return deliveries, nil
		}
	}
}

// removeAll commits the removal of deliveries, or else releases them.
func removeAll(manager *qmgr.Manager, deliveries []qmgr.Delivery) error {
	unit := manager.BeginUnlimited()
	for _, delivery := range deliveries {
		unit.Deliver(delivery.Hold)
	}
	return unit.Commit()
}

func sizeOf(q *query, defaultMax int) queue.Want {
	return queue.Want{Max: q.number("max", defaultMax, 1, client.MaxBatch), MaxBytes: maxAnswerBytes}
}

func wantOf(q *query, defaultMax int) queue.Want {
	want := sizeOf(q, defaultMax)
	want.Match = queue.Match{MessageID: q.id("message_id"), CorrelationID: q.id("correlation_id"), GroupID: q.id("group_id")}
	want.Wait = q.duration("wait", 0, client.MaxWait)
	return want
}

// get serves both forms of /v1's get. It names the hold, if it made one.
func (s *Server) get(x *exchange) (deliveries []qmgr.Delivery, hold string, err error) {
	q := x.query
	t := taking{queue: x.r.PathValue("queue"), want: wantOf(q, 1), wholeGroup: q.flag("whole_group"), room: &x.answerRoom}
	holdFor := q.duration("hold", minTimeout, maxTimeout)
	get := func(ctx context.Context, t taking) (err error) {
		switch {
		case inWork(q):
			deliveries, err = s.getInWork(ctx, q, t)
		case holdFor > 0:
			deliveries, hold, err = s.sessions.hold(ctx, t, holdFor)
		default:
			if deliveries, err = take(ctx, s.config.QMgr, t, true); err == nil {
				err = removeAll(s.config.QMgr, deliveries)
			}
		}
		return err
	}
	switch {
	case q.err != nil:
		return nil, "", q.err
	case inWork(q) && holdFor > 0:
		return nil, "", badRequest("give hold or unit, not both: a unit of work holds its gets until it ends")
	case t.wholeGroup && (q.values.Has("max") || q.values.Has("message_id")):
		return nil, "", badRequest("whole_group takes all of one group: leave out max and message_id")
	case q.values.Has("lease"):
		err = s.sessions.underLease(x.ctx, q.text("lease"), t, get)
	default:
		err = get(x.ctx, t)
	}
	for _, delivery := range deliveries {
		s.requests.remember(delivery.Message)
	}
	return deliveries, hold, err
}

type messagesJSON struct {
	Messages []messageJSON `json:"messages"`
	Hold     string        `json:"hold,omitempty"`
	Cursor   string        `json:"cursor,omitempty"`
}

func (s *Server) getJSON(x *exchange) error {
	deliveries, hold, err := s.get(x)
	if err != nil {
		return err
	}
	answer := messagesJSON{Messages: make([]messageJSON, len(deliveries)), Hold: hold}
	for i, delivery := range deliveries {
		answer.Messages[i] = toJSON(delivery.Message)
	}
	return x.reply(http.StatusOK, answer)
}

func (s *Server) getRaw(x *exchange) error {
	deliveries, hold, err := s.get(x)
	if err != nil {
		return err
	}
	if len(deliveries) == 0 {
		return x.replyEmpty(http.StatusNoContent)
	}
	m, header := deliveries[0].Message, x.w.Header()
	setHeader(header, "Ferry-Hold", hold)
	setHeader(header, "Ferry-Message-Id", m.MessageID.String())
	if !m.CorrelationID.IsZero() {
		setHeader(header, "Ferry-Correlation-Id", m.CorrelationID.String())
	}
	if m.Publication != nil {
		setHeader(header, "Ferry-Topic", m.Publication.Topic)
	}
	setHeader(header, "Ferry-Reply-To-Queue", m.ReplyToQueue)
	setHeader(header, "Ferry-Reply-To-Qmgr", m.ReplyToQMgr)
	setHeader(header, "Ferry-Backout-Count", strconv.Itoa(m.BackoutCount))
	setTraceHeaders(header, m)
	body, contentType := m.Content.Body(), "application/octet-stream"
	if body.Kind == message.BodyText {
		contentType = plainText
	}
	return x.replyBytes(http.StatusOK, cmp.Or(headerText(m.Content.ContentType()), contentType), body.Bytes)
}

func setTraceHeaders(header http.Header, m *message.Message) {
	for _, p := range m.Content.Trace() {
		setHeader(header, http.CanonicalHeaderKey(p.Name), p.Value.String())
	}
}

const plainText = "text/plain;charset=utf-8"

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
