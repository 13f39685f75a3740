package message

import (
	"bytes"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// Content is what the application sent: AMQP 1.0 sections from the message annotations to the footer, as they arrived.
// It is never changed once made, so readers may return views of it. Empty content is an empty binary body.
type Content []byte

type BodyKind uint8

const (
	BodyBinary BodyKind = iota
	BodyText            // Valid UTF-8.
	BodyOther           // Any other AMQP body, such as a map or a sequence, still encoded.
)

func (k BodyKind) String() string { return [...]string{"binary", "text", "other"}[k] }

type Body struct {
	Kind  BodyKind
	Bytes []byte
}

// TextBody is the body that JMS reads as a TextMessage.
func TextBody(text string) Body { return Body{BodyText, []byte(text)} }

// BinaryBody is the body that JMS reads as a BytesMessage.
func BinaryBody(data []byte) Body { return Body{BodyBinary, data} }

// Parts is what Content is built from. An empty field is not set.
type Parts struct {
	Body        Body
	Properties  []Property
	ContentType string
	// CorrelationText is a correlation id that does not fit in the descriptor's 24 bytes: free text, or a result of
	// Content.MessageIDText.
	CorrelationText string
}

// NewContent encodes a body and its properties. It copies them.
func NewContent(body Body, properties []Property) (Content, error) {
	return Parts{Body: body, Properties: properties}.Encode()
}

// BinaryContent returns content that is only a binary body. It does not check the length.
func BinaryContent(data []byte) Content {
	return amqpcodec.AppendBinary(amqpcodec.AppendDescriptor(make([]byte, 0, len(data)+8), amqpcodec.DescData), data)
}

// Encode makes the content. It copies the parts.
func (p Parts) Encode() (Content, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	head := make([]byte, 0, 256)
	if p.ContentType != "" || p.CorrelationText != "" {
		var section amqpcodec.Properties
		if p.ContentType != "" {
			section.ContentType = []byte(p.ContentType)
		}
		if p.CorrelationText != "" {
			section.CorrelationID = AMQPID([]byte(p.CorrelationText))
		}
		head = section.Append(head)
	}
	head = appendProperties(head, p.Properties)

	const bodyHead = 8 // A descriptor, a format code and a size.
	content := append(make([]byte, 0, len(head)+bodyHead+len(p.Body.Bytes)), head...)
	switch p.Body.Kind {
	case BodyText:
		return amqpcodec.AppendString(amqpcodec.AppendDescriptor(content, amqpcodec.DescValue), p.Body.Bytes), nil
	case BodyBinary:
		return amqpcodec.AppendBinary(amqpcodec.AppendDescriptor(content, amqpcodec.DescData), p.Body.Bytes), nil
	default:
		return append(content, p.Body.Bytes...), nil
	}
}

func (p Parts) check() error {
	switch {
	case len(p.Body.Bytes) > MaxLength:
		return reason.Errorf(reason.MessageTooBigForQMgr,
			"the body has %d bytes, and no message may have more than %d", len(p.Body.Bytes), MaxLength)
	case p.Body.Kind == BodyText && !utf8.Valid(p.Body.Bytes):
		return reason.Errorf(reason.FormatError, "the text is not valid UTF-8: convert it, or send it as a binary body")
	case strings.ContainsFunc(p.ContentType, func(r rune) bool { return (r < ' ' && r != '\t') || r > '~' }):
		return reason.Errorf(reason.DescriptorError, "the content type %.60q must be printable ASCII", p.ContentType)
	case !utf8.ValidString(p.CorrelationText):
		return reason.Errorf(reason.DescriptorError, "the correlation id %.60q is not valid UTF-8", p.CorrelationText)
	case p.Body.Kind == BodyOther:
		sections, err := amqpcodec.ParseMessage(p.Body.Bytes)
		if err != nil {
			return reason.Errorf(reason.FormatError, "the body is not in AMQP's encoding: %v", err)
		}
		if len(sections.Body.Raw) != len(p.Body.Bytes) {
			return reason.Errorf(reason.FormatError, "an AMQP body may hold only data, amqp-sequence or amqp-value sections")
		}
	}
	return checkProperties(p.Properties)
}

// Validate checks content that did not come from Encode or from amqpcodec.ParseMessage.
func (c Content) Validate() error {
	sections, err := amqpcodec.ParseMessage(c)
	if err != nil {
		return reason.Errorf(reason.FormatError, "the content is not in AMQP's encoding: %v", err)
	}
	if sections.HopLen() > 0 {
		return reason.Errorf(reason.FormatError, "the content may hold no header and no delivery annotations")
	}
	return nil
}

// Body returns the payload. The bytes are a view of the content, unless several data sections had to be joined.
// Content that cannot be split comes back whole, as BodyOther.
func (c Content) Body() Body {
	sections, err := amqpcodec.SplitMessage(c)
	if err != nil {
		return Body{BodyOther, c}
	}
	body := sections.Body
	switch body.Type {
	case amqpcodec.DescSequence:
		return Body{BodyOther, body.Raw}
	case amqpcodec.DescValue:
		value := amqpcodec.Section(body.Raw).Value()
		switch payload, _ := value.Bytes(); value.Kind() {
		case amqpcodec.KindString:
			return Body{BodyText, payload}
		case amqpcodec.KindBinary:
			return Body{BodyBinary, payload}
		default:
			return Body{BodyOther, body.Raw}
		}
	}
	data := joinData(body)
	if section := decodeProperties(sections.Properties); declaresText(section.ContentType) && utf8.Valid(data) {
		return Body{BodyText, data}
	}
	return Body{BodyBinary, data}
}

func joinData(body amqpcodec.Body) []byte {
	if body.Count <= 1 {
		data, _ := amqpcodec.Section(body.Raw).Value().Bytes()
		return data
	}
	joined := make([]byte, 0, payloadLength(body))
	for value := range body.Values() {
		data, _ := value.Bytes()
		joined = append(joined, data...)
	}
	return joined
}

// IsText reports whether Content.Body would call these sections text.
func IsText(body amqpcodec.Body, contentType []byte) bool {
	switch body.Type {
	case amqpcodec.DescValue:
		return amqpcodec.Section(body.Raw).Value().Kind() == amqpcodec.KindString
	case amqpcodec.DescSequence:
		return false
	}
	return declaresText(contentType) && utf8.Valid(joinData(body))
}

// declaresText reports whether a content type declares text in UTF-8. Text in another character set stays binary.
// Only parameters cost an allocation.
func declaresText(contentType []byte) bool {
	media, _, hasParameters := bytes.Cut(contentType, []byte(";"))
	if len(media) == 0 || !isTextual(strings.ToLower(string(bytes.TrimSpace(media)))) {
		return false
	}
	if !hasParameters {
		return true
	}
	_, parameters, err := mime.ParseMediaType(string(contentType))
	charset := strings.ToLower(parameters["charset"])
	return err == nil && (charset == "" || charset == "utf-8" || charset == "us-ascii")
}

func isTextual(media string) bool {
	switch media {
	case "application/json", "application/xml", "application/xml-dtd", "application/javascript", "application/ecmascript":
		return true
	}
	return strings.HasPrefix(media, "text/") || strings.HasSuffix(media, "+json") || strings.HasSuffix(media, "+xml")
}

// ContentType returns the body's media type, or "".
func (c Content) ContentType() string { return string(c.amqpProperties().ContentType) }

func (c Content) amqpProperties() amqpcodec.Properties {
	sections, _ := amqpcodec.SplitMessage(c)
	return decodeProperties(sections.Properties)
}

func decodeProperties(section amqpcodec.Section) (properties amqpcodec.Properties) {
	if properties.Decode(section) != nil {
		return amqpcodec.Properties{}
	}
	return properties
}

// uncountedLength is how many bytes of annotations, AMQP properties, footer and section heads a message may have before
// they count towards Length.
const uncountedLength = 64 << 10

// MaxContentSize is the most bytes that content within MaxLength can take.
const MaxContentSize = MaxLength + uncountedLength

// Length is what MAXMSGL limits: the body's payload and the encoded application properties, and whatever else the
// content holds beyond 64 KiB.
func (c Content) Length() int {
	sections, err := amqpcodec.SplitMessage(c)
	if err != nil {
		return len(c)
	}
	return max(payloadLength(sections.Body)+len(sections.ApplicationProperties), len(c)-uncountedLength)
}

// PropertiesLength is what MAXPROPL limits: the encoded application properties.
func (c Content) PropertiesLength() int {
	sections, _ := amqpcodec.SplitMessage(c)
	return len(sections.ApplicationProperties)
}

// payloadLength is the length of what Content.Body returns.
func payloadLength(body amqpcodec.Body) int {
	length := 0
	for value := range body.Values() {
		payload, ok := value.Bytes()
		if !ok || value.Kind() == amqpcodec.KindSymbol {
			return len(body.Raw)
		}
		length += len(payload)
	}
	return length
}
