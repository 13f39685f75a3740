package message

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"pgregory.net/rapid"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

func contentFromClient(t testing.TB, m *amqp.Message) Content {
	t.Helper()
	encoded, err := m.MarshalBinary()
	if err = errors.Join(err, Content(encoded).Validate()); err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestClientsReadEncodedContent(t *testing.T) {
	content, err := Parts{
		Body: TextBody("héllo"), ContentType: "text/plain", CorrelationText: "order 7",
		Properties: []Property{
			{"null", PropertyValue{}}, {"boolean", BoolValue(true)}, {"byte", ByteValue(-1)}, {"short", ShortValue(-2)},
			{"int", IntValue(-3)}, {"long", LongValue(1 << 40)}, {"float", FloatValue(0.1)}, {"double", DoubleValue(0.2)},
			{"string", StringValue("s")}, {"bytes", BytesValue([]byte{1})},
		},
	}.Encode()
	want := amqp.Message{
		Value:      "héllo",
		Properties: &amqp.MessageProperties{ContentType: new("text/plain"), CorrelationID: "order 7"},
		ApplicationProperties: map[string]any{
			"null": nil, "boolean": true, "byte": int8(-1), "short": int16(-2), "int": int32(-3), "long": int64(1 << 40),
			"float": float32(0.1), "double": 0.2, "string": "s", "bytes": []byte{1},
		},
	}
	var got amqp.Message
	if err = errors.Join(err, got.UnmarshalBinary(content)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, property := range content.Properties() {
		if property.Value.TypeName() != property.Name {
			t.Errorf("%s is called %s", property.Name, property.Value.TypeName())
		}
	}
	if binary, _ := NewContent(BinaryBody([]byte("x")), nil); string(binary) != "\x00\x53\x75\xa0\x01x" {
		t.Errorf("a binary body is % x", binary)
	}
}

func TestBodiesFromClients(t *testing.T) {
	typed := func(contentType string, data ...[]byte) *amqp.Message {
		return &amqp.Message{Properties: &amqp.MessageProperties{ContentType: &contentType}, Data: data}
	}
	for name, c := range map[string]struct {
		message *amqp.Message
		kind    BodyKind
		bytes   string
	}{
		"none":          {&amqp.Message{}, BodyBinary, ""},
		"string":        {&amqp.Message{Value: "a"}, BodyText, "a"},
		"binary value":  {&amqp.Message{Value: []byte("a")}, BodyBinary, "a"},
		"data":          {amqp.NewMessage([]byte("a")), BodyBinary, "a"},
		"split rune":    {typed("Text/Plain; charset=UTF-8", []byte{0xc3}, []byte{0xa9}), BodyText, "é"},
		"json":          {typed("application/ld+json", []byte("1")), BodyText, "1"},
		"other charset": {typed("text/plain;charset=utf-16", []byte("a\x00")), BodyBinary, "a\x00"},
		"broken text":   {typed("text/plain", []byte{0xff}), BodyBinary, "\xff"},
		"image":         {typed("image/png", []byte("a")), BodyBinary, "a"},
		"number":        {&amqp.Message{Value: uint32(0)}, BodyOther, "\x00\x53\x77\x43"},
		"sequences":     {&amqp.Message{Sequence: [][]any{{}, {}}}, BodyOther, "\x00\x53\x76\x45\x00\x53\x76\x45"},
	} {
		content := contentFromClient(t, c.message)
		body := content.Body()
		if body.Kind != c.kind || string(body.Bytes) != c.bytes || content.Length() != len(c.bytes) {
			t.Errorf("%s: got %s %q of length %d", name, body.Kind, body.Bytes, content.Length())
		}
		if again, err := NewContent(body, nil); err != nil || again.Body().Kind != c.kind || string(again.Body().Bytes) != c.bytes {
			t.Errorf("%s: put again as % x, %v", name, again, err)
		}
	}
}

func TestPropertiesFromClients(t *testing.T) {
	content := contentFromClient(t, &amqp.Message{
		Properties:            &amqp.MessageProperties{CorrelationID: []byte("not text")},
		ApplicationProperties: map[string]any{"ulong": uint64(1 << 63), "timestamp": time.UnixMilli(1500), "uuid": amqp.UUID{15: 1}},
	})
	for name, text := range map[string]string{
		"ulong": "9223372036854775808", "timestamp": "1970-01-01T00:00:01.5Z", "uuid": "00000000-0000-0000-0000-000000000001",
	} {
		value, _ := content.Property(name)
		if _, fits := value.Int(); value.TypeName() != name || value.String() != text || fits {
			t.Errorf("got %s %s, want %s %s", value.TypeName(), value, name, text)
		}
	}
	if _, found := content.Property("absent"); found || content.MessageIDText() != "" {
		t.Error("found what is not there")
	}
	if got := content.CorrelationText(); got != "ID:AMQP_BINARY:6E6F742074657874" {
		t.Errorf("the correlation text is %q", got)
	}
	twice := Content("\x00\x53\x74\xc1\x09\x04\xa1\x01k\x41\xa1\x01k\x42")
	if got := twice.Properties(); !reflect.DeepEqual(got, []Property{{"k", BoolValue(true)}}) {
		t.Errorf("a repeated name gives %v", got)
	}
}

func TestContentLength(t *testing.T) {
	const size = 4 << 20
	payload := make([]byte, size)
	for _, kind := range []BodyKind{BodyText, BodyBinary} {
		content, _ := Parts{Body: Body{kind, payload}, ContentType: "a/b", CorrelationText: "c"}.Encode()
		if content.Length() != size {
			t.Errorf("a %s body of %d bytes has length %d", kind, size, content.Length())
		}
	}
	content, _ := NewContent(BinaryBody(payload), []Property{{"k", BoolValue(true)}})
	var length int
	if allocations := testing.AllocsPerRun(5, func() { length = content.Length() + len(content.Body().Bytes) }); allocations > 0 || length != 2*size+10 {
		t.Errorf("got %d with %v allocations", length, allocations)
	}
	for name, m := range map[string]*amqp.Message{
		"annotations":    {Annotations: amqp.Annotations{"x": payload}},
		"user id":        {Properties: &amqp.MessageProperties{UserID: payload}},
		"footer":         {Footer: amqp.Annotations{"x": payload}},
		"empty sections": {Data: make([][]byte, 20_000)},
	} {
		if content := contentFromClient(t, m); content.Length() != len(content)-64<<10 {
			t.Errorf("%s: %d bytes have length %d", name, len(content), content.Length())
		}
	}
}

func TestContentRefusals(t *testing.T) {
	named := func(names ...string) (p Parts) {
		for _, name := range names {
			p.Properties = append(p.Properties, Property{Name: name})
		}
		return p
	}
	for _, c := range []struct {
		parts Parts
		code  reason.Code
		cause string
	}{
		{named(""), reason.PropertyNameError, "no name"},
		{named("a", "b", "a"), reason.PropertyNameError, `"a" is given twice`},
		{named("a\r\nb"), reason.PropertyNameError, "control character"},
		{named("a "), reason.PropertyNameError, "space"},
		{named("\xff"), reason.PropertyNameError, "UTF-8"},
		{named(strings.Repeat("n", 4096)), reason.PropertyNameError, "at most 4095"},
		{Parts{Properties: []Property{{"a", StringValue("\xff")}}}, reason.PropertyTypeError, "UTF-8"},
		{Parts{Body: TextBody("\xff")}, reason.FormatError, "UTF-8"},
		{Parts{Body: Body{BodyOther, []byte("plain")}}, reason.FormatError, "AMQP's encoding"},
		{Parts{Body: Body{BodyOther, []byte("\x00\x53\x73\x45")}}, reason.FormatError, "only data"},
		{Parts{ContentType: "text/é"}, reason.DescriptorError, "ASCII"},
		{Parts{CorrelationText: "\xff"}, reason.DescriptorError, "UTF-8"},
	} {
		if _, err := c.parts.Encode(); !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want %v with %q", err, c.code, c.cause)
		}
	}
	if err := Content("\x00\x53\x70\x45").Validate(); !errors.Is(err, reason.FormatError) {
		t.Errorf("content with a header gives %v", err)
	}
}

func TestContentRoundTrip(t *testing.T) {
	properties := rapid.Custom(func(t *rapid.T) Property {
		return Property{rapid.StringMatching(`[a-cé.-]{1,3}`).Draw(t, "name"), rapid.OneOf(
			rapid.Just(PropertyValue{}), rapid.Map(rapid.Bool(), BoolValue), rapid.Map(rapid.Int8(), ByteValue),
			rapid.Map(rapid.Int16(), ShortValue), rapid.Map(rapid.Int32(), IntValue), rapid.Map(rapid.Int64(), LongValue),
			rapid.Map(rapid.Float32(), FloatValue), rapid.Map(rapid.Float64(), DoubleValue),
			rapid.Map(rapid.String(), StringValue), rapid.Map(rapid.SliceOf(rapid.Byte()), BytesValue),
		).Draw(t, "value")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := Parts{
			Body:            Body{BodyKind(rapid.IntRange(0, 1).Draw(t, "kind")), []byte(rapid.String().Draw(t, "body"))},
			Properties:      rapid.SliceOfNDistinct(properties, 1, 30, func(p Property) string { return p.Name }).Draw(t, "properties"),
			ContentType:     rapid.SampledFrom([]string{"", "image/png"}).Draw(t, "content type"),
			CorrelationText: rapid.String().Draw(t, "correlation"),
		}
		c, err := want.Encode()
		got := Parts{c.Body(), c.Properties(), c.ContentType(), c.CorrelationText()}
		if err = errors.Join(err, c.Validate()); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func FuzzContent(f *testing.F) {
	f.Add([]byte(contentFromClient(f, &amqp.Message{
		Properties:            &amqp.MessageProperties{ContentType: new("text/plain"), CorrelationID: "c"},
		ApplicationProperties: map[string]any{"f": float32(1), "t": time.UnixMilli(1), "u": amqp.UUID{}},
		Data:                  [][]byte{{'a'}, {'b'}},
	})))
	f.Fuzz(func(t *testing.T, input []byte) {
		c := Content(input)
		parts, length := Parts{c.Body(), c.Properties(), c.ContentType(), c.CorrelationText()}, c.Length()
		if c.Validate() != nil {
			return
		}
		if length < len(parts.Body.Bytes) || length > len(c) {
			t.Fatalf("length %d for a body of %d bytes in %d", length, len(parts.Body.Bytes), len(c))
		}
		for _, p := range parts.Properties {
			if value, err := ParsePropertyValue(p.Value.TypeName(), p.Value.String()); err != nil || value != p.Value {
				t.Fatalf("%#v came back from text as %#v, %v", p.Value, value, err)
			}
		}
		if again, err := NewContent(parts.Body, nil); err != nil || !bytes.Equal(again.Body().Bytes, parts.Body.Bytes) {
			t.Fatalf("the body came back as % x, %v", again, err)
		}
	})
}

func BenchmarkContent(b *testing.B) {
	body := BinaryBody(make([]byte, 1024))
	content, _ := NewContent(body, nil)
	b.Run("NewContent", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			_, _ = NewContent(body, nil)
		}
	})
	b.Run("Length", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			content.Length()
		}
	})
}
