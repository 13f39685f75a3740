package client

import "github.com/ferrymq/ferry/internal/mq/rfh"

// The queues of queued publish/subscribe.
const (
	ControlQueue  = "SYSTEM.BROKER.CONTROL.QUEUE"
	DefaultStream = "SYSTEM.BROKER.DEFAULT.STREAM"
)

// FormatRFH is the Format of a message whose body starts with an MQRFH header.
const FormatRFH = rfh.Format

// NameValue is one pair of an MQRFH header, such as MQPSCommand and RegSub.
type NameValue struct{ Name, Value string }

// RFH is a message of queued publish/subscribe: a command, a response or a publication.
type RFH struct {
	// Pairs may repeat a name.
	Pairs []NameValue
	// BigEndian is the byte order of the header's own numbers.
	BigEndian bool
	// Encoding, CCSID and Format describe Data.
	Encoding, CCSID int32
	Format          string
	Data            []byte
}

// ReadRFH splits a message's body into its header and its data. Data shares memory with the body.
func ReadRFH(m Message) (RFH, error) {
	h, data, err := rfh.Parse(m.Body)
	read := RFH{BigEndian: h.BigEndian, Encoding: h.Encoding, CCSID: h.CCSID, Format: h.Format, Data: data}
	for _, p := range h.Pairs {
		read.Pairs = append(read.Pairs, NameValue(p))
	}
	return read, err
}

func (r RFH) header() *rfh.Header {
	h := &rfh.Header{BigEndian: r.BigEndian, Encoding: r.Encoding, CCSID: r.CCSID, Format: r.Format}
	for _, p := range r.Pairs {
		h.Add(p.Name, p.Value)
	}
	return h
}

// Value returns the first value of a name, or "".
func (r RFH) Value(name string) string { return r.header().Value(name) }

// Values returns all the values of a name.
func (r RFH) Values(name string) []string { return r.header().Values(name) }

// Message encodes r as a message. To get a response, give the message a reply-to queue and [TypeRequest].
func (r RFH) Message() (Message, error) {
	h := r.header()
	body, err := h.Encode(r.Data)
	return Message{Descriptor: Descriptor{Format: FormatRFH, Encoding: h.OwnEncoding()}, Body: body}, err
}
