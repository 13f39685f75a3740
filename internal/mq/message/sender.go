package message

import (
	"bytes"
	"unicode"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// senderProperties are the application properties from which consumers read who has sent a message.
var senderProperties = [...][]byte{[]byte("JMSXUserID"), []byte("JMS_IBM_MQMD_UserIdentifier")}

// namesSender ignores case, and blanks at either end, as some consumers do.
func namesSender(key amqpcodec.Value) bool {
	name, _ := key.Bytes()
	name = bytes.TrimFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return bytes.EqualFold(name, senderProperties[0]) || bytes.EqualFold(name, senderProperties[1])
}

// SenderProperties returns the properties that name a sender, such as JMSXUserID. It includes repeated names, since
// consumers differ in which of them counts. It allocates nothing unless there are some.
func (c Content) SenderProperties() (found []Property) {
	sections, _ := amqpcodec.SplitMessage(c)
	for key, value := range sections.ApplicationProperties.Value().Pairs() {
		if !namesSender(key) {
			continue
		}
		if text, isText := value.Text(); !value.IsNull() && (!isText || len(text) > 0) {
			name, _ := key.Bytes()
			found = append(found, Property{string(name), propertyValueOf(value)})
		}
	}
	return found
}

// UserID returns the sender that the AMQP properties name, or "".
func (c Content) UserID() string { return string(c.amqpProperties().UserID) }

// WithoutSenderProperties returns c itself if it has none, and otherwise a copy without them.
func (c Content) WithoutSenderProperties() Content {
	if c.SenderProperties() == nil {
		return c
	}
	sections, _ := amqpcodec.SplitMessage(c)
	start := sections.HopLen() + len(sections.MessageAnnotations) + len(sections.Properties)
	kept, pairs := amqpcodec.BeginMap(amqpcodec.AppendDescriptor(bytes.Clone(c[:start]), amqpcodec.DescApplicationProperties))
	for key, value := range sections.ApplicationProperties.Value().Pairs() {
		if !namesSender(key) {
			kept = value.Append(key.Append(kept))
		}
	}
	return append(pairs.End(kept), c[start+len(sections.ApplicationProperties):]...)
}
