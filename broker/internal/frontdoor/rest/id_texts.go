package rest

import (
	"cmp"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// maxIDTexts is the size of each cache.
const maxIDTexts = 1 << 16

// IDTexts remembers the text forms of the ids of the messages that were handed out last. A JMS requester waits for a
// reply with its id as text. An HTTP responder may copy only the id's 24 bytes into the reply. The text is then
// restored from here.
type IDTexts struct {
	// A message without a reply-to queue may be answered too. Those are kept apart, so that they evict no request.
	messageIDs, correlationIDs, others *lru.Cache[message.ID, string]
}

func NewIDTexts() *IDTexts {
	newCache := func() *lru.Cache[message.ID, string] {
		cache, _ := lru.New[message.ID, string](maxIDTexts) // It fails only for a size below one.
		return cache
	}
	return &IDTexts{newCache(), newCache(), newCache()}
}

// Remember notes a message that an application is about to see.
func (t *IDTexts) Remember(m *message.Message) {
	messageIDs, correlationIDs := t.messageIDs, t.correlationIDs
	if m.ReplyToQueue == "" {
		messageIDs, correlationIDs = t.others, t.others
	}
	if m.Verbatim {
		t.note(messageIDs, m.MessageID, m.Content.MessageIDText())
	}
	if text := CorrelationText(m); text != "" || m.Verbatim {
		t.note(correlationIDs, m.CorrelationID, text)
	}
}

// note keeps only the latest text for an id. An AMQP sender that gave none wants the bytes themselves back.
func (t *IDTexts) note(in *lru.Cache[message.ID, string], id message.ID, text string) {
	if id.IsZero() {
		return
	}
	for _, cache := range t.all() {
		if earlier, known := cache.Peek(id); known && earlier != text {
			cache.Remove(id)
		}
	}
	if text != "" && len(text) <= MaxCorrelationText {
		in.Add(id, text)
	}
}

func (t *IDTexts) all() [3]*lru.Cache[message.ID, string] {
	return [...]*lru.Cache[message.ID, string]{t.messageIDs, t.correlationIDs, t.others}
}

// Correlate gives a reply the text of the id that it answers, if that is remembered.
func (t *IDTexts) Correlate(m *message.Message) {
	if m.CorrelationID.IsZero() {
		return
	}
	for _, cache := range t.all() {
		if text, ok := cache.Get(m.CorrelationID); ok && m.Content.CorrelationText() == "" {
			m.FullCorrelationID = text
			return
		}
	}
}

// CorrelationText returns "" if the correlation id is only its 24 bytes.
func CorrelationText(m *message.Message) string {
	if m.CorrelationID.IsZero() {
		return ""
	}
	return cmp.Or(m.Content.CorrelationText(), m.FullCorrelationID)
}
