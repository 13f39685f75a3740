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

// readReplyTo makes m a request, and adds the queue manager to its reply-to address if a responder will need that.
func (o *Origin) readReplyTo(ctx context.Context, text string, m *message.Message) error {
	reply, err := ParseAddress(text)
	if err != nil {
		return nil // A reply-to that names no queue is left to the applications, unchanged.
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
	const growth = 8 // The list's header may need this many more bytes.
	content := make([]byte, 0, len(m.Content)+len(value)+growth)
	if m.Content, err = amqpcodec.AppendWithField(content, m.Content, amqpcodec.FieldReplyTo, amqpcodec.ValueOf(value)); err != nil {
		return malformedError{err}
	}
	return nil
}

// locateReplyQueue finds the queue manager of a reply-to queue, and reports whether replies must go to that one. They need not
// if the queue is, or may be, a cluster queue that only other members host.
func (o *Origin) locateReplyQueue(ctx context.Context, queue string) (reply route.Address, fixed bool) {
	if _, here := o.QMgr.Catalog.Definition(object.Queues, queue); here {
		return o.QMgr.Catalog.ReplyAddress(queue), true
	}
	// With a context that has ended, Resolve answers from the cluster's cache, and looks a miss up for the next time.
	ended, cancel := context.WithCancel(ctx)
	cancel()
	reply = route.Address{Queue: queue}
	found, err := o.QMgr.Resolve(ended, route.Request{Address: reply, DryRun: true})
	if errors.Is(err, reason.UnknownObjectName) {
		return o.QMgr.Catalog.ReplyAddress(queue), true
	}
	if err == nil && found.Onward != nil {
		reply.QMgr = found.Onward.QMgr // A responder may read the descriptor, where the name must not be blank.
	}
	return reply, false
}
