package amqpmap

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// readReplyTo makes a request of m, and gives its reply-to a queue manager if a responder will need one.
func (o *Origin) readReplyTo(ctx context.Context, text string, m *message.Message) error {
	reply, err := ParseAddress(text)
	if err != nil {
		return nil // What names no queue is the applications' own affair, and travels as it is.
	}
	rewrite := false
	if reply.QMgr == "" {
		reply, rewrite = o.locateReplyQueue(ctx, reply.Queue)
	}
	m.Type, m.ReplyToQueue, m.ReplyToQMgr = message.TypeRequest, reply.Queue, reply.QMgr
	if !rewrite {
		return nil
	}
	value := amqpcodec.AppendString(make([]byte, 0, 128), formatLike(text, reply))
	const growth = 8 // Of the list's head, should it have to widen.
	content := make([]byte, 0, len(m.Content)+len(value)+growth)
	if m.Content, err = amqpcodec.AppendWithField(content, m.Content, amqpcodec.FieldReplyTo, amqpcodec.ValueOf(value)); err != nil {
		return malformedError{err}
	}
	return nil
}

// locateReplyQueue finds the queue manager of a reply-to queue, and says whether replies must go to that one.
// They need not if the queue is, or may be, a cluster queue that only other members host.
func (o *Origin) locateReplyQueue(ctx context.Context, queue string) (reply route.Address, fixed bool) {
	if _, here := o.QMgr.Definition(object.Queues, queue); here {
		return o.QMgr.ReplyAddress(queue), true
	}
	// An ended context gets what the cluster's cache knows now, and a miss is looked up for next time.
	ended, cancel := context.WithCancel(ctx)
	cancel()
	reply = route.Address{Queue: queue}
	found, err := o.QMgr.Resolve(ended, route.Request{Address: reply, Trial: true})
	if errors.Is(err, reason.UnknownObjectName) {
		return o.QMgr.ReplyAddress(queue), true
	}
	if err == nil && found.Onward != nil {
		reply.QMgr = found.Onward.QMgr // For a responder that reads the descriptor, where the name is never blank.
	}
	return reply, false
}
