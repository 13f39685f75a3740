package message

import (
	"slices"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// DecodeHead reads the start of an encoded message. The content has the sections before the body, and no others.
// It returns nil if the start does not reach the body.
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

// startsBody needs only the descriptor of a section, which follows its first byte.
func startsBody(section []byte) bool {
	_, value, err := amqpcodec.Read(section[1:])
	if err != nil {
		return false
	}
	empty, _, err := amqpcodec.Read(amqpcodec.AppendNull(slices.Clone(section[:len(section)-len(value)])))
	d, _ := empty.Descriptor()
	return err == nil && (d == amqpcodec.DescData || d == amqpcodec.DescSequence || d == amqpcodec.DescValue)
}
