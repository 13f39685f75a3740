package amqpmap

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr/selector"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// comparedIDs has the texts with which a selector compares an id, by the 24 bytes that each stands for.
//
// An id that has passed through a front door that has only those bytes, such as IBM's REST API, has lost its text. So an id
// that is only 24 bytes equals every text that stands for them. Two other texts are equal only if they are the same.
type comparedIDs map[message.ID][]comparedID

type comparedID struct {
	text      []byte
	onlyBytes bool
}

func idsComparedBy(compiled *selector.Selector, field string) comparedIDs {
	compared := comparedIDs{}
	for _, text := range compiled.ComparedWith(field) {
		if id := message.IDOfText([]byte(text)); !id.IsZero() {
			compared[id] = append(compared[id], comparedID{[]byte(text), message.IsOnlyBytes(message.AMQPID([]byte(text)))})
		}
	}
	return compared
}

// textFor returns the text that the selector sees for an id: an equal text that it compares the id with, or else shown. own is
// the id in the message's content, which is null if only the descriptor has the id.
func (a comparedIDs) textFor(id message.ID, own amqpcodec.Value, shown []byte) []byte {
	compared := a[id]
	if len(compared) == 0 || slices.ContainsFunc(compared, func(each comparedID) bool { return slices.Equal(each.text, shown) }) {
		return shown
	}
	onlyBytes := own.IsNull() || message.IsOnlyBytes(own)
	for _, each := range compared {
		if onlyBytes || each.onlyBytes {
			return each.text
		}
	}
	return shown
}

func (v *jmsView) ownProperties() (own amqpcodec.Properties) {
	_ = own.Decode(v.content().Properties) // Content is checked before it is stored.
	return own
}

func (v *jmsView) messageIDText() selector.Value {
	id := v.headers().MessageID
	if id.IsNull() {
		return selector.Value{}
	}
	text := message.AppendJMSMessageID(v.messageID[:0], id)
	if v.messageIDs[v.m.MessageID] != nil {
		text = v.messageIDs.textFor(v.m.MessageID, v.ownProperties().MessageID, text)
	}
	return selector.Text(text)
}

func (v *jmsView) correlationIDText() selector.Value {
	id := v.headers().CorrelationID
	if id.IsNull() {
		return selector.Value{}
	}
	text := message.AppendIDText(v.correlationID[:0], id)
	if v.correlationIDs[v.m.CorrelationID] != nil {
		own := v.ownProperties().CorrelationID
		text = v.correlationIDs.textFor(v.m.CorrelationID, own, text)
		if own.IsNull() {
			v.matchedCorrelationID = text
		}
	}
	return selector.Text(text)
}
