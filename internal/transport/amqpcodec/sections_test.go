package amqpcodec

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

func fullMessage() *amqp.Message {
	return &amqp.Message{
		Header:              &amqp.MessageHeader{Durable: true, Priority: 7, TTL: time.Minute, FirstAcquirer: true, DeliveryCount: 3},
		DeliveryAnnotations: amqp.Annotations{"x-hop": "one"},
		Annotations:         amqp.Annotations{"x-opt-jms-msg-type": int8(3), int64(9): true},
		Properties: &amqp.MessageProperties{
			MessageID: amqp.UUID{1}, UserID: []byte("ann"), To: new("ORDERS"), Subject: new(""), ReplyTo: new("REPLIES"),
			CorrelationID: uint64(77), ContentType: new("image/png"), ContentEncoding: new("gzip"),
			AbsoluteExpiryTime: new(time.UnixMilli(2000)), CreationTime: new(time.UnixMilli(1000)),
			GroupID: new("g"), GroupSequence: new(uint32(0)), ReplyToGroupID: new("rg"),
		},
		ApplicationProperties: map[string]any{"colour": "red", "count": int32(-300)},
		Data:                  [][]byte{[]byte("first"), make([]byte, 1024)},
		Footer:                amqp.Annotations{"x-sum": []byte{1}},
	}
}

func marshal(t testing.TB, m *amqp.Message) []byte {
	t.Helper()
	encoded, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func join(s Sections) []byte {
	return slices.Concat[[]byte](s.Header, s.DeliveryAnnotations, s.MessageAnnotations, s.Properties, s.ApplicationProperties, s.Body.Raw, s.Footer)
}

func TestSectionsAgreeWithGoAMQP(t *testing.T) {
	encoded := marshal(t, fullMessage())
	s, err := ParseMessage(encoded)
	if err != nil || !bytes.Equal(join(s), encoded) || s.Body.Type != DescData || s.Body.Count != 2 {
		t.Fatalf("got %+v, %v", s, err)
	}
	var header Header
	if err := header.Decode(s.Header); err != nil || header != (Header{true, false, Some[uint8](7), Some[uint32](60000), true, 3}) {
		t.Errorf("got %+v, %v", header, err)
	}
	var p Properties
	want := Properties{
		MessageID: ValueOf(AppendUUID(nil, [16]byte{1})), UserID: []byte("ann"), To: []byte("ORDERS"), Subject: []byte{},
		ReplyTo: []byte("REPLIES"), CorrelationID: ValueOf(AppendUlong(nil, 77)), ContentType: []byte("image/png"),
		ContentEncoding: []byte("gzip"), AbsoluteExpiryTime: Some[Timestamp](2000), CreationTime: Some[Timestamp](1000),
		GroupID: []byte("g"), GroupSequence: Some[uint32](0), ReplyToGroupID: []byte("rg"),
	}
	if err := p.Decode(s.Properties); err != nil || !reflect.DeepEqual(p, want) {
		t.Errorf("got %+v, %v", p, err)
	}
	annotation, _ := s.MessageAnnotations.Lookup("x-opt-jms-msg-type")
	count, _ := s.ApplicationProperties.Lookup("count")
	if _, found := s.ApplicationProperties.Lookup("red"); found || show(annotation) != "byte:3" || show(count) != "int:-300" {
		t.Errorf("look-ups give %v, %s and %s", found, show(annotation), show(count))
	}

	s.Header, s.Properties = header.Append(nil), p.Append(nil)
	var theirs, ours amqp.Message
	if err := theirs.UnmarshalBinary(encoded); err != nil {
		t.Fatal(err)
	}
	if err := ours.UnmarshalBinary(join(s)); err != nil || !reflect.DeepEqual(ours, theirs) {
		t.Errorf("go-amqp reads %+v, %v; want %+v", ours, err, theirs)
	}
}

func TestValuesFromGoAMQP(t *testing.T) {
	for want, value := range map[string]any{
		"array:[int:1 int:70000]":             []int32{1, 70000},
		"array:[long:1 long:-1]":              []int64{1, -1},
		"array:[boolean:true boolean:false]":  []bool{true, false},
		"array:[string:a string:]":            []string{"a", ""},
		"array:[binary:a]":                    [][]byte{[]byte("a")},
		"array:[timestamp:5]":                 []time.Time{time.UnixMilli(5)},
		"array:[double:0.5]":                  []float64{0.5},
		"list:[null map:[string:k ushort:2]]": []any{nil, map[string]any{"k": uint16(2)}},
	} {
		s, err := ParseMessage(marshal(t, &amqp.Message{Value: value}))
		if got := show(Section(s.Body.Raw).Value()); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestSectionOrderAndForm(t *testing.T) {
	for input, cause := range map[string]string{
		"":                                   "",
		"005370 45":                          "",
		"005376 45 005376 45 005378 c10100":  "",
		"00 a310'amqp:data:binary' a000":     "",
		"00 800000000000000077 40":           "",
		"005374 c10802 a101'k' 005301 40":    "",
		"005373 45 005370 45":                "amqp:header:list may not follow amqp:properties:list",
		"005373 45 005373 45":                "may not follow",
		"005377 40 005377 40":                "may not follow",
		"005375 a000 005376 45":              "may not follow",
		"005376 45 005377 40":                "may not follow",
		"005378 c10100 005375 a000":          "may not follow",
		"a101'x'":                            "expected a message section, not string",
		"005379 45":                          "expected a message section",
		"005375 a100":                        "must hold a binary",
		"005376 40":                          "must hold a list",
		"005372 45":                          "must hold a map",
		"005370 c10100":                      "must be a list",
		"005370 c00201 43":                   "durable of amqp:header:list must be of type boolean, not uint",
		"005373 c00301 5401":                 "ulong, uuid, binary or string",
		"005374 c10302 43 43":                "name must be a string",
		"005374 c10502 a101'k' 45":           `"k" is of type list`,
		"005377 a101ff":                      "UTF-8",
		"005375 a000 005375 b0 00001000 'x'": "cut short",
	} {
		if _, err := ParseMessage(unhex(input)); cause != "" {
			wantRefusal(t, err, CondDecodeError, cause)
		} else if err != nil {
			t.Errorf("%s: %v", input, err)
		}
	}
}

func TestAppendWithFieldKeepsOtherBytes(t *testing.T) {
	replyTo := ValueOf(AppendString(nil, "R@QM"))
	for before, after := range map[string]string{
		"005370 45 005372 c10100 005375 a000": "005370 45 005372 c10100 005373 c00b05 40404040 a104'R@QM' 005375 a000",
		"005373 c00601 b100000000 005377 40":  "005373 c00f05 b100000000 404040 a104'R@QM' 005377 40",

		"00 a314'amqp:properties:list' c01207 404040 40 a101'R' 800000000000000001 40": "00 a314'amqp:properties:list' c01507 404040 40 a104'R@QM' 800000000000000001 40",
	} {
		got, err := AppendWithField([]byte{0xee}, unhex(before), FieldReplyTo, replyTo)
		if err != nil || !bytes.Equal(got, unhex("ee"+after)) {
			t.Errorf("got % x, %v; want ee %s", got, err, after)
		}
	}
	got, err := AppendWithField([]byte{0xee}, unhex("005377 40"), FieldCreationTime, replyTo)
	wantRefusal(t, err, CondDecodeError, "creation-time")
	if len(got) != 1 {
		t.Errorf("a refusal left % x", got)
	}
}

func FuzzSections(f *testing.F) {
	f.Add(marshal(f, &amqp.Message{Sequence: [][]any{{int32(1)}, {"two"}}}))
	small := fullMessage()
	small.Data = small.Data[:1]
	f.Add(marshal(f, small))
	replyTo := ValueOf(AppendString(nil, "R@QM"))
	f.Fuzz(func(t *testing.T, input []byte) {
		rewritten, rewriteErr := AppendWithField(nil, input, FieldReplyTo, replyTo)
		before, err := ParseMessage(input)
		if err != nil {
			return
		}
		after, err := ParseMessage(rewritten)
		if rewriteErr != nil || err != nil {
			t.Fatal(rewriteErr, err)
		}
		var want, got Properties
		_, _ = want.Decode(before.Properties), got.Decode(after.Properties)
		want.ReplyTo, after.Properties = []byte("R@QM"), before.Properties
		if !reflect.DeepEqual(got, want) || !bytes.Equal(join(after), input) {
			t.Fatalf("rewritten as % x", rewritten)
		}
	})
}
