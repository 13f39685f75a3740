package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// maxAnswerBytes ends a get or a browse: no message is added once the contents have reached it.
const maxAnswerBytes = 4 << 20

// taking is a get, whichever API asked for it.
type taking struct {
	queue      string
	want       queue.Want
	wholeGroup bool
	input      *qmgr.Input // A lease's handle. Without one, the queue is opened for this one get.
	unit       *qmgr.Unit  // The unit of work that will consume the messages, if any.
	room       *share
	// check, if set, refuses the one message of an answer that cannot carry every message.
	check func(*message.Message) error
}

// take returns messages for which the answer has room.
func take(ctx context.Context, manager *qmgr.Manager, t taking) (_ []qmgr.Delivery, err error) {
	if t.input == nil {
		if t.input, err = manager.OpenInput(t.queue, qmgr.InputOptions{}); err != nil {
			return nil, err
		}
		defer t.input.Close()
	}
	options := qmgr.TakeOptions{Want: t.want, WholeGroup: t.wholeGroup, For: t.unit}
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
			qmgr.ReleaseUnseen(deliveries)
			return nil, ctx.Err()
		case !fits:
			// Only a read tells the size. The messages wait for room on their queue, not in memory.
			qmgr.ReleaseUnseen(deliveries)
			if err := t.room.await(ctx, size); err != nil {
				return nil, err
			}
			options.Wait = 0 // A wait for messages must not keep that room from others.
		case len(deliveries) == 0 && time.Now().Before(until):
			options.Wait = time.Until(until)
		default:
			return t.sendable(manager, deliveries)
		}
	}
}

// sendable counts a failure against a message that the answer cannot carry. BOTHRESH then moves it out of the way of
// those behind it.
func (t taking) sendable(manager *qmgr.Manager, deliveries []qmgr.Delivery) ([]qmgr.Delivery, error) {
	if t.check == nil || len(deliveries) == 0 {
		return deliveries, nil
	}
	err := t.check(deliveries[0].Message)
	if err == nil {
		return deliveries, nil
	}
	queue.ReleaseFailed(holdsOf(deliveries))
	manager.SaveFailures()
	return nil, fmt.Errorf("%w. It stays on the queue with a higher backout count, until BOTHRESH moves it aside", err)
}

func sizeOf(q *query, defaultMax int) queue.Want {
	return queue.Want{Max: q.number("max", defaultMax, 1, client.MaxBatch), MaxBytes: maxAnswerBytes}
}

func wantOf(q *query, defaultMax int) queue.Want {
	want := sizeOf(q, defaultMax)
	want.Match = queue.Match{MessageID: q.id("message_id"), CorrelationID: q.correlationID(), GroupID: q.id("group_id")}
	want.Wait = q.duration("wait", 0, client.MaxWait)
	return want
}

// get serves both forms of /v1's get. Reply is given the hold's id, if there is one.
func (s *Server) get(x *exchange, check func(*message.Message) error, reply func(deliveries []qmgr.Delivery, hold string) error) (err error) {
	var deliveries []qmgr.Delivery
	var hold string
	var unit *qmgr.Unit
	q := x.query
	t := taking{queue: x.r.PathValue("queue"), want: wantOf(q, 1), wholeGroup: q.flag("whole_group"), room: &x.answerRoom, check: check}
	holdFor := q.duration("hold", minTimeout, maxTimeout)
	get := func(ctx context.Context, t taking) (err error) {
		switch {
		case inWork(q):
			deliveries, unit, err = s.getInWork(ctx, q, t)
		case holdFor > 0:
			deliveries, hold, err = s.sessions.hold(ctx, t, holdFor)
		default:
			deliveries, err = take(ctx, s.config.QMgr, t)
		}
		return err
	}
	switch {
	case q.err != nil:
		return q.err
	case inWork(q) && holdFor > 0:
		return badRequest("give hold or unit, not both: a unit of work holds its gets until it ends")
	case t.wholeGroup && (q.values.Has("max") || q.values.Has("message_id")):
		return badRequest("whole_group takes all of one group: leave out max and message_id")
	case q.values.Has("lease"):
		err = s.sessions.underLease(x.ctx, q.text("lease"), t, get)
	default:
		err = get(x.ctx, t)
	}
	if err != nil {
		return err
	}
	for _, delivery := range deliveries {
		s.requests.remember(delivery.Message)
	}
	send := func() error { return reply(deliveries, hold) }
	if !inWork(q) && holdFor == 0 {
		return s.handOver(x, deliveries, send)
	}
	if held := s.sessions.lookUp(hold); held != nil {
		unit = held.unit
	}
	if unit == nil || len(deliveries) == 0 {
		return send()
	}
	heard, err := s.expectReceipt(x).sendHeld(x.w, unit, send)
	if !heard && hold != "" {
		_ = s.sessions.backout(holdKind, hold, ending{}) // It may have timed out.
	}
	return err
}

type messagesJSON struct {
	Messages []messageJSON `json:"messages"`
	Hold     string        `json:"hold,omitempty"`
	Cursor   string        `json:"cursor,omitempty"`
}

func (s *Server) getJSON(x *exchange) error {
	return s.get(x, nil, func(deliveries []qmgr.Delivery, hold string) error {
		answer := messagesJSON{Messages: make([]messageJSON, len(deliveries)), Hold: hold}
		for i, delivery := range deliveries {
			answer.Messages[i] = toJSON(delivery.Message)
		}
		return x.reply(http.StatusOK, answer)
	})
}

func (s *Server) getRaw(x *exchange) error {
	var header http.Header
	check := func(m *message.Message) error {
		header = rawHeaders(m)
		return checkHeaders(m, header)
	}
	return s.get(x, check, func(deliveries []qmgr.Delivery, hold string) error {
		if len(deliveries) == 0 {
			return x.replyEmpty(http.StatusNoContent)
		}
		setHeader(header, "Ferry-Hold", hold)
		return x.replyBody(deliveries[0].Message, header)
	})
}
