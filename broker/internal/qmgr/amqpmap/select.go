package amqpmap

import (
	"math"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/selector"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// Select compiles a JMS selector. The Match, if not zero, holds ids that every selected message has, for the queue's
// index to find. Blank text gives a nil selector. The selector is safe for concurrent use.
func Select(text string) (queue.Selector, queue.Match, error) { return compile(text, false) }

// SelectForConsumer is like Select, for a consumer or a browser, whose copies of messages it may change. If a selected message
// has only the 24 bytes of its correlation id, the copy is given the text by which the consumer asked for it.
func SelectForConsumer(text string) (queue.Selector, queue.Match, error) { return compile(text, true) }

// NewSelection is SelectForConsumer, with the results in one value.
func NewSelection(text string) (queue.Selection, error) {
	selector, match, err := SelectForConsumer(text)
	if selector == nil {
		return queue.Selection{}, err
	}
	return queue.Selection{Text: text, Selector: selector, Match: match}, nil
}

func compile(text string, ownCopies bool) (queue.Selector, queue.Match, error) {
	var match queue.Match
	compiled, err := selector.Compile(text)
	if compiled == nil {
		return nil, match, err
	}
	if id, ok := compiled.Requires("JMSMessageID"); ok {
		match.MessageID = message.IDOfText([]byte(id))
	}
	if id, ok := compiled.Requires("JMSCorrelationID"); ok {
		match.CorrelationID = message.IDOfText([]byte(id))
	}
	messageIDs, correlationIDs := idsComparedBy(compiled, "JMSMessageID"), idsComparedBy(compiled, "JMSCorrelationID")
	return func(m *message.Message) bool {
		view := views.Get().(*jmsView)
		view.m, view.messageIDs, view.correlationIDs = m, messageIDs, correlationIDs
		matches := compiled.Matches(view)
		if matches && ownCopies && view.matchedCorrelationID != nil {
			m.FullCorrelationID = string(view.matchedCorrelationID)
		}
		view.m, view.split, view.decoded, view.matchedCorrelationID = nil, false, false, nil
		view.sections, view.properties = amqpcodec.Sections{}, amqpcodec.Properties{}
		views.Put(view)
		return matches
	}, match, nil
}

var views = sync.Pool{New: func() any { return new(jmsView) }}

// jmsView is a message as a Qpid JMS consumer would see it after Outbound. It decodes only what is asked for.
type jmsView struct {
	m                          *message.Message
	messageIDs, correlationIDs comparedIDs
	matchedCorrelationID       []byte // The selector's text for a correlation id that has only bytes.
	split, decoded             bool
	sections                   amqpcodec.Sections
	properties                 amqpcodec.Properties

	// Each text has its own buffer, since a selector may compare two of them.
	completed                [256]byte
	messageID, correlationID [128]byte
	format                   [48]byte
	number                   [8]byte
}

func (v *jmsView) content() *amqpcodec.Sections {
	if !v.split {
		v.sections, _ = amqpcodec.SplitMessage(v.m.Content) // Content is checked before it is stored.
		v.split = true
	}
	return &v.sections
}

func (v *jmsView) headers() *amqpcodec.Properties {
	switch {
	case v.decoded:
	case v.m.Verbatim:
		_ = v.properties.Decode(v.content().Properties)
	default:
		v.properties = completeProperties(v.content().Properties, v.m, v.completed[:0])
	}
	v.decoded = true
	return &v.properties
}

var persistent, nonPersistent = selector.Text([]byte("PERSISTENT")), selector.Text([]byte("NON_PERSISTENT"))

func (v *jmsView) Field(name string) selector.Value {
	switch name {
	case "JMSPriority":
		return selector.Int(int32(v.m.Priority))
	case "JMSDeliveryMode":
		if v.m.Persistence == message.Persistent {
			return persistent
		}
		return nonPersistent
	case "JMSRedelivered":
		return selector.Bool(v.m.DeliveryCount() > 0)
	case "JMSXDeliveryCount":
		return selector.Int(int32(v.m.DeliveryCount() + 1))
	case "JMSMessageID":
		return v.messageIDText()
	case "JMSCorrelationID":
		return v.correlationIDText()
	case "JMSTimestamp":
		return selector.Long(int64(v.headers().CreationTime.Value))
	case "JMSExpiration":
		return selector.Long(v.expiration())
	case "JMSDeliveryTime":
		return selector.Long(v.deliveryTime())
	case "JMSType":
		return textOrNull(v.headers().Subject)
	case "JMSXGroupID":
		return textOrNull(v.headers().GroupID)
	case "JMSXUserID":
		if user := v.headers().UserID; len(user) > 0 {
			return selector.Text(user)
		}
	case "JMSXGroupSeq":
		if n := v.headers().GroupSequence.Value; n != 0 {
			return selector.Int(int32(n))
		}
	default:
		return v.property(name)
	}
	return selector.Value{}
}

func (v *jmsView) expiration() int64 {
	if absolute := v.headers().AbsoluteExpiryTime; absolute.Set || v.m.Expires.IsZero() {
		return int64(absolute.Value)
	}
	return v.m.Expires.UnixMilli()
}

func (v *jmsView) deliveryTime() int64 {
	if v.m.DeliverAt.IsZero() {
		return int64(v.headers().CreationTime.Value)
	}
	return v.m.DeliverAt.UnixMilli()
}

func (v *jmsView) property(name string) selector.Value {
	value, found := v.content().ApplicationProperties.Lookup(name)
	if found || v.m.Verbatim {
		return selectorValue(value.Underlying())
	}
	if p := findIBMProperty(name); p != nil {
		buffer := v.number[:0]
		if p.field == ibmFormat {
			buffer = v.format[:0]
		}
		if encoded := p.appendValue(buffer, &v.m.Descriptor); len(encoded) > 0 {
			return selectorValue(amqpcodec.ValueOf(encoded))
		}
	}
	return selector.Value{}
}

func textOrNull(text []byte) selector.Value {
	if text == nil {
		return selector.Value{}
	}
	return selector.Text(text)
}

// selectorValue converts an unsigned type to the narrowest Java type that holds it, and a timestamp to milliseconds.
func selectorValue(value amqpcodec.Value) selector.Value {
	switch bits, data := value.Simple(); value.Kind() {
	case amqpcodec.KindNull:
		return selector.Value{}
	case amqpcodec.KindString, amqpcodec.KindSymbol:
		return selector.Text(data)
	case amqpcodec.KindBool:
		return selector.Bool(bits != 0)
	case amqpcodec.KindByte, amqpcodec.KindShort, amqpcodec.KindInt, amqpcodec.KindUbyte, amqpcodec.KindUshort:
		return selector.Int(int32(bits))
	case amqpcodec.KindLong, amqpcodec.KindUint, amqpcodec.KindTimestamp:
		return selector.Long(int64(bits))
	case amqpcodec.KindUlong:
		if bits > math.MaxInt64 {
			return selector.Double(float64(bits))
		}
		return selector.Long(int64(bits))
	case amqpcodec.KindFloat:
		return selector.Float(math.Float32frombits(uint32(bits)))
	case amqpcodec.KindDouble:
		return selector.Double(math.Float64frombits(bits))
	}
	return selector.Opaque()
}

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
