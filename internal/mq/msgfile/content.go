package msgfile

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// A message's content has three parts: its annotations and AMQP properties, its application properties, and its body and footer.
// Each is written in readable fields if encoding those gives the same bytes again, and otherwise as its AMQP sections in base64.

// headJSON holds the first two parts.
type headJSON struct {
	ContentType     string `json:"content_type,omitempty"`
	CorrelationText string `json:"correlation_text,omitempty"`
	AMQPHead        []byte `json:"amqp_head,omitempty"`
	// Properties is given beside AMQPProperties too, for people and for jq.
	Properties     map[string]property `json:"properties,omitempty"`
	AMQPProperties []byte              `json:"amqp_properties,omitempty"`
	// TextAsData says that the text is in a data section, and not in an amqp-value.
	TextAsData bool `json:"text_as_data,omitempty"`
}

// bodyJSON holds the third part, in one of its fields.
type bodyJSON struct {
	Text     *string `json:"text"`
	Base64   *[]byte `json:"base64"`
	AMQPBody *[]byte `json:"amqp_body"`
}

// body is the field of bodyJSON to write, with a view of its bytes.
type body struct {
	field string
	bytes []byte
}

const textField = "text"

// maxReadableHead keeps a line within MaxLine, since JSON may take six bytes for one.
const maxReadableHead = 64 << 10

func splitContent(content message.Content) (headJSON, body) {
	sections, err := amqpcodec.SplitMessage(content)
	if err != nil {
		return headJSON{}, body{"amqp_body", content}
	}
	var j headJSON
	head := content[:sections.HopLen()+len(sections.MessageAnnotations)+len(sections.Properties)]
	if len(head) > 0 {
		j.ContentType, j.CorrelationText = content.ContentType(), content.CorrelationText()
		if again, err := j.head(); err != nil || len(head) > maxReadableHead || !bytes.Equal(again, head) {
			j = headJSON{AMQPHead: head}
		}
	}
	if properties := sections.ApplicationProperties; len(properties) > 0 {
		j.Properties = readableProperties(message.Content(properties))
		if again, err := j.properties(); err != nil || !bytes.Equal(again, properties) {
			j.AMQPProperties = properties
		}
	}
	var b body
	b, j.TextAsData = splitBody(content, content[len(head)+len(sections.ApplicationProperties):])
	return j, b
}

func readableProperties(section message.Content) map[string]property {
	if len(section) > maxReadableHead {
		return nil
	}
	readable := map[string]property{}
	for _, p := range section.Properties() {
		if value := p.Value.String(); utf8.ValidString(p.Name) && utf8.ValidString(value) {
			readable[p.Name] = property{p.Value.TypeName(), value}
		}
	}
	return readable
}

// splitBody chooses the field for encoded, which is the content's body and footer.
func splitBody(content message.Content, encoded []byte) (_ body, textAsData bool) {
	payload := content.Body()
	asValue, asData := isSection(encoded, amqpcodec.DescValue, payload.Bytes), isSection(encoded, amqpcodec.DescData, payload.Bytes)
	switch {
	case payload.Kind == message.BodyText && (asValue || asData) && isReadable(payload.Bytes):
		return body{textField, payload.Bytes}, asData
	case asData:
		return body{"base64", payload.Bytes}, false
	}
	return body{"amqp_body", encoded}, false
}

// isSection reports whether appendSection would make encoded of a payload that is a view of it. It copies no long payload.
func isSection(encoded []byte, kind amqpcodec.Descriptor, payload []byte) bool {
	const longForm = 256 // A longer payload differs from one of this length only in its last four bytes of size.
	model := appendSection(nil, kind, payload[:min(len(payload), longForm)])
	if len(payload) <= longForm {
		return bytes.Equal(model, encoded)
	}
	head := model[:len(model)-longForm]
	return len(encoded) == len(head)+len(payload) && bytes.HasPrefix(encoded, head[:len(head)-4]) && &encoded[len(head)] == &payload[0]
}

func appendSection[T amqpcodec.Text](dst []byte, kind amqpcodec.Descriptor, payload T) []byte {
	if kind == amqpcodec.DescValue {
		return amqpcodec.AppendString(amqpcodec.AppendDescriptor(dst, kind), payload)
	}
	return amqpcodec.AppendBinary(amqpcodec.AppendDescriptor(dst, kind), payload)
}

// isReadable is false for a long text that JSON's escapes would make longer than base64 does.
func isReadable(payload []byte) bool {
	extra := 0
	for _, b := range payload {
		switch {
		case b == '"' || b == '\\' || b == '\n' || b == '\r' || b == '\t':
			extra++
		case b < ' ':
			extra += len(`u0000`)
		}
	}
	extra += 3 * (bytes.Count(payload, []byte("\u2028")) + bytes.Count(payload, []byte("\u2029")))
	return extra <= max(len(payload)/3, 1<<20) && utf8.Valid(payload)
}

// noBody makes message.Parts encode only the sections before the body.
var noBody = message.Body{Kind: message.BodyOther}

func (j *headJSON) head() ([]byte, error) {
	switch readable := j.ContentType != "" || j.CorrelationText != ""; {
	case !readable:
		return j.AMQPHead, nil
	case j.AMQPHead != nil:
		return nil, errors.New(`"amqp_head" holds the content type and the correlation text: remove it, or those two fields`)
	}
	return message.Parts{Body: noBody, ContentType: j.ContentType, CorrelationText: j.CorrelationText}.Encode()
}

func (j *headJSON) properties() ([]byte, error) {
	if len(j.Properties) == 0 {
		return j.AMQPProperties, nil
	}
	if j.AMQPProperties != nil {
		if !maps.Equal(j.Properties, readableProperties(j.AMQPProperties)) {
			return nil, errors.New(`"properties" and "amqp_properties" differ: to change the properties, remove "amqp_properties"`)
		}
		return j.AMQPProperties, nil
	}
	parts := message.Parts{Body: noBody}
	for _, name := range slices.Sorted(maps.Keys(j.Properties)) {
		parsed, err := message.ParseProperty(name, j.Properties[name].Type, j.Properties[name].Value)
		if err != nil {
			return nil, err
		}
		parts.Properties = append(parts.Properties, parsed)
	}
	return parts.Encode()
}

func joinContent(j *headJSON, b *bodyJSON) (message.Content, error) {
	head, err := j.head()
	if err != nil {
		return nil, err
	}
	properties, err := j.properties()
	if err != nil {
		return nil, err
	}
	content := message.Content(slices.Concat(head, properties))
	switch {
	case b.Text != nil && b.Base64 == nil && b.AMQPBody == nil:
		kind := amqpcodec.DescValue
		if j.TextAsData {
			kind = amqpcodec.DescData
		}
		content = appendSection(content, kind, *b.Text)
	case b.Text == nil && b.Base64 != nil && b.AMQPBody == nil:
		content = appendSection(content, amqpcodec.DescData, *b.Base64)
	case b.Text == nil && b.Base64 == nil && b.AMQPBody != nil:
		content = append(content, *b.AMQPBody...)
	default:
		return nil, errors.New(`give the body as one of "text", "base64" and "amqp_body"`)
	}
	return content, content.Validate()
}
