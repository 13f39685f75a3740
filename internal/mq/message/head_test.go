package message_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/message"
)

func TestHeadIsWholeOrMissingWhereverTheStartEnds(t *testing.T) {
	properties := []message.Property{{Name: "region", Value: message.StringValue("north")}}
	for _, body := range []message.Body{message.TextBody("some text"), message.BinaryBody(make([]byte, 300))} {
		content, err := message.Parts{Body: body, Properties: properties, ContentType: "a/b"}.Encode()
		if err != nil {
			t.Fatal(err)
		}
		m := message.Message{Descriptor: message.Descriptor{ReplyToQueue: "REPLY"}, Content: content}
		encoded := append(m.AppendHeader(nil), content...)
		for size := range encoded {
			head := message.DecodeHead(encoded[:size])
			if head == nil && size < len(encoded)-len(body.Bytes) {
				continue
			}
			if head == nil || head.ReplyToQueue != "REPLY" || !bytes.HasPrefix(content, head.Content) ||
				!reflect.DeepEqual(head.Content.Properties(), content.Properties()) || len(head.Content.Body().Bytes) > 0 {
				t.Fatalf("%d bytes of %d gave %+v", size, len(encoded), head)
			}
		}
	}
}
