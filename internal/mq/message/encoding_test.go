package message

import (
	"reflect"
	"testing"
	"time"
)

func encode(m *Message) []byte { return append(m.AppendHeader(nil), m.Content...) }

func TestDecodeSkipsFieldsOfALaterVersion(t *testing.T) {
	encoded := []byte{encodingVersion, 200, 0x81, 0x01, tagPriority, 14, 201, 2, 'h', 'i', tagEnd, 'c'}
	if got, err := Decode(encoded); err != nil || got.Priority != 7 || string(got.Content) != "c" {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(&Message{
		Descriptor:   Descriptor{Priority: 4, MessageID: ID{1}, Format: FormatString, PutTime: time.UnixMilli(1)},
		Transmission: &Transmission{Queue: "Q", QMgr: "QM", Unbound: true, Hops: 2},
		DeadLetter:   &DeadLetter{Reason: 2053, Queue: "Q"},
		Content:      Content("content"),
	}))
	f.Add([]byte{encodingVersion, tagFormat, 0xff, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Decode(data)
		if err != nil {
			return
		}
		second, err := Decode(encode(first))
		if err != nil || !reflect.DeepEqual(encode(second), encode(first)) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
