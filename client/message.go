package client

import (
	"bytes"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// FormatText is the Format of a message whose body is UTF-8 text.
const FormatText = "MQSTR"

// Message is a body and what describes it. In JSON the body is "text" if it is text, and "base64" otherwise.
type Message struct {
	Descriptor
	Body []byte
}

// Text makes a text message.
func Text(body string) Message {
	return Message{Descriptor: Descriptor{Format: FormatText}, Body: []byte(body)}
}

// Descriptor holds the fields of IBM MQ's MQMD, the message's properties and its headers. Every field may be left
// unset in a put.
type Descriptor struct {
	// MessageID is made by the put if unset.
	MessageID ID `json:"message_id,omitzero"`
	// StoredID is set on a browsed message. It names that one copy on its queue, and never another. A put ignores it.
	StoredID string `json:"stored_id,omitempty"`
	// MessageIDText is an AMQP sender's own message id, for a reply's CorrelationText. A put ignores it.
	MessageIDText string `json:"message_id_text,omitempty"`
	CorrelationID ID     `json:"correlation_id,omitzero"`
	// CorrelationText is a correlation identifier in free text, as JMS has it. A put derives CorrelationID from it.
	CorrelationText string `json:"correlation_text,omitempty"`
	// Format is FormatText for text.
	Format      string `json:"format,omitempty"`
	ContentType string `json:"content_type,omitempty"`
	// AMQPBody is set if the body is neither text nor bytes but AMQP's encoding of another value, such as a map.
	AMQPBody bool `json:"amqp_body,omitempty"`
	// Persistence is Persistent if unset.
	Persistence Persistence `json:"persistence,omitempty"`
	// Priority runs from 0 to 9. Unset takes the queue's DEFPRTY.
	Priority *int `json:"priority,omitempty"`
	// Type is 1 for a request, 2 for a reply, 4 for a report, and 8, the default, for a datagram.
	Type      int32     `json:"type,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// DeliverAt hides the message from consumers until then.
	DeliverAt    time.Time `json:"deliver_at,omitzero"`
	ReplyToQueue string    `json:"reply_to_queue,omitempty"`
	ReplyToQMgr  string    `json:"reply_to_qmgr,omitempty"`
	// BackoutCount counts the times that an application has failed on the message. A put ignores it.
	BackoutCount int `json:"backout_count,omitempty"`
	// Redelivered is set if an application may have seen the message before. A put ignores it.
	Redelivered bool `json:"redelivered,omitempty"`

	// Report holds IBM MQ's MQRO_ bits, which [ParseReport] makes from words.
	Report   uint32 `json:"report,omitempty"`
	Feedback int32  `json:"feedback,omitempty"`
	Encoding int32  `json:"encoding,omitempty"`
	CCSID    int32  `json:"ccsid,omitempty"`

	// These four put Type, Report and Feedback into words. A put ignores them.
	TypeName        string   `json:"type_name,omitempty"`
	ReportOptions   []string `json:"report_options,omitempty"`
	FeedbackName    string   `json:"feedback_name,omitempty"`
	FeedbackMeaning string   `json:"feedback_meaning,omitempty"`

	UserID           string    `json:"user_id,omitempty"`
	AccountingToken  []byte    `json:"accounting_token,omitempty"`
	ApplIdentityData string    `json:"appl_identity_data,omitempty"`
	PutApplType      int32     `json:"put_appl_type,omitempty"`
	PutApplName      string    `json:"put_appl_name,omitempty"`
	PutTime          time.Time `json:"put_time,omitzero"`
	ApplOriginData   string    `json:"appl_origin_data,omitempty"`

	GroupID        ID    `json:"group_id,omitzero"`
	SequenceNumber int32 `json:"sequence_number,omitempty"`
	Offset         int32 `json:"offset,omitempty"`
	// Flags holds IBM MQ's MQMF_ bits.
	Flags          uint32 `json:"flags,omitempty"`
	OriginalLength int32  `json:"original_length,omitempty"`

	Properties Properties `json:"properties,omitempty"`
	// Topic is set on a publication, and Retained if that was made before its subscription. A put ignores both.
	Topic    string `json:"topic,omitempty"`
	Retained bool   `json:"retained,omitempty"`
	// Transmission is set on a message that waits on a transmission queue.
	Transmission *Transmission `json:"transmission,omitempty"`
	// DeadLetter is set on a message that could not be delivered.
	DeadLetter *DeadLetter `json:"dead_letter,omitempty"`
}

// Persistence says whether a message survives a restart.
type Persistence string

// A put replaces PersistenceAsQueue by the queue's DEFPSIST.
const (
	Persistent         Persistence = "persistent"
	NonPersistent      Persistence = "non_persistent"
	PersistenceAsQueue Persistence = "as_queue"
)

// Transmission says where a message in transit is going.
type Transmission struct {
	Queue string `json:"queue"`
	QMgr  string `json:"qmgr"`
	// Unbound is set if the cluster may still choose another instance of the queue.
	Unbound bool `json:"unbound"`
	Hops    int  `json:"hops"`
}

// DeadLetter says why a message was not delivered, and where it was going.
type DeadLetter struct {
	Reason int `json:"reason"`
	// ReasonName is IBM MQ's name for Reason, and Meaning says it in words. A put ignores both.
	ReasonName  string    `json:"reason_name,omitempty"`
	Meaning     string    `json:"meaning,omitempty"`
	Cause       string    `json:"cause,omitempty"`
	Queue       string    `json:"queue"`
	QMgr        string    `json:"qmgr"`
	PutApplName string    `json:"put_appl_name,omitempty"`
	PutTime     time.Time `json:"put_time,omitzero"`
}

// ID is a message, correlation or group identifier. Its text form is 48 hexadecimal digits.
type ID [24]byte

func (id ID) String() string { return message.ID(id).String() }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error {
	parsed, err := message.ParseID(string(text))
	*id = ID(parsed)
	return err
}

type wireMessage struct {
	Text   *string `json:"text,omitempty"`
	Base64 *[]byte `json:"base64,omitempty"`
	Descriptor
}

// inBase64 gives the form whose size does not depend on what the body holds.
func (m Message) inBase64() wireMessage {
	if m.Body == nil {
		m.Body = []byte{}
	}
	return wireMessage{Descriptor: m.Descriptor, Base64: &m.Body}
}

// MarshalJSON implements [json.Marshaler].
func (m Message) MarshalJSON() ([]byte, error) {
	wire := m.inBase64()
	if m.Format == FormatText && utf8.Valid(m.Body) {
		wire.Text, wire.Base64 = new(string(m.Body)), nil
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // The caller's encoder decides that.
	err := encoder.Encode(wire)
	return bytes.TrimSuffix(data.Bytes(), []byte("\n")), err
}

// UnmarshalJSON implements [json.Unmarshaler].
func (m *Message) UnmarshalJSON(data []byte) error {
	var wire wireMessage
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	*m = Message{Descriptor: wire.Descriptor}
	switch {
	case wire.Text != nil:
		m.Body = []byte(*wire.Text)
		if m.Format == "" {
			m.Format = FormatText
		}
	case wire.Base64 != nil:
		m.Body = *wire.Base64
	}
	return nil
}
