package httpapi

import (
	"cmp"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/internal/mq/message"
)

const maxRequests = 1 << 16

// requests remembers the texts of the ids of the messages that were handed out last. A responder that copies only the
// 24 bytes of a message id or a correlation id into its reply can so still give the requester the id that it waits for.
type requests struct {
	// A message without a reply-to queue may be answered too. Those are kept apart, so that they push out no request.
	messageIDs, correlationIDs, others *lru.Cache[message.ID, string]
}

func newRequests() requests {
	newCache := func() *lru.Cache[message.ID, string] {
		cache, _ := lru.New[message.ID, string](maxRequests) // It fails only for a size below one.
		return cache
	}
	return requests{newCache(), newCache(), newCache()}
}

// remember notes a message that an application is about to see.
func (r requests) remember(m *message.Message) {
	messageIDs, correlationIDs := r.messageIDs, r.correlationIDs
	if m.ReplyToQueue == "" {
		messageIDs, correlationIDs = r.others, r.others
	}
	if m.Verbatim {
		r.note(messageIDs, m.MessageID, m.Content.MessageIDText())
	}
	if text := correlationText(m); text != "" || m.Verbatim {
		r.note(correlationIDs, m.CorrelationID, text)
	}
}

// note keeps only the latest text for an id. An AMQP sender that gave none wants the bytes themselves back.
func (r requests) note(in *lru.Cache[message.ID, string], id message.ID, text string) {
	if id.IsZero() {
		return
	}
	for _, cache := range r.all() {
		if earlier, known := cache.Peek(id); known && earlier != text {
			cache.Remove(id)
		}
	}
	if text != "" && len(text) <= maxCorrelationText {
		in.Add(id, text)
	}
}

func (r requests) all() [3]*lru.Cache[message.ID, string] {
	return [...]*lru.Cache[message.ID, string]{r.messageIDs, r.correlationIDs, r.others}
}

// correlate completes a reply to a message that is remembered.
func (r requests) correlate(m *message.Message) {
	if m.CorrelationID.IsZero() {
		return
	}
	for _, cache := range r.all() {
		if text, ok := cache.Get(m.CorrelationID); ok && m.Content.CorrelationText() == "" {
			m.Answers = text
			return
		}
	}
}

// correlationText returns "" if the correlation id is only its 24 bytes.
func correlationText(m *message.Message) string {
	if m.CorrelationID.IsZero() {
		return ""
	}
	return cmp.Or(m.Content.CorrelationText(), m.Answers)
}
