package message

import (
	"slices"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// DecodeHead decodes the first bytes of an encoded message. The result's content has only the sections before the body.
// It returns nil if start does not reach the body.
func DecodeHead(start []byte) *Message {
	m, err := Decode(start)
	if err != nil {
		return nil
	}
	for rest := []byte(m.Content); len(rest) > 0; {
		if startsBody(rest) {
			m.Content = m.Content[:len(m.Content)-len(rest)]
			return m
		}
		if _, rest, err = amqpcodec.Read(rest); err != nil {
			break
		}
	}
	return nil
}

// startsBody reports whether section begins a body section, which may be cut short. It reads only the descriptor, by
// parsing it with a null in place of the value.
func startsBody(section []byte) bool {
	_, value, err := amqpcodec.Read(section[1:])
	if err != nil {
		return false
	}
	empty, _, err := amqpcodec.Read(amqpcodec.AppendNull(slices.Clone(section[:len(section)-len(value)])))
	d, _ := empty.Descriptor()
	return err == nil && (d == amqpcodec.DescData || d == amqpcodec.DescSequence || d == amqpcodec.DescValue)
}
