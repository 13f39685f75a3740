package rfhcommands

import (
	"testing"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/rfh"
)

// FuzzCommand holds that any NameValueString is either understood, or refused with a reason and a readable response.
func FuzzCommand(f *testing.F) {
	f.Add(`MQPSCommand RegSub MQPSTopic a/* MQPSQName Q MQPSRegOpts Local MQPSSubUserData "x y"`, false)
	f.Add(`own 1 MQPSCommand Publish MQPSTopic a%* MQPSPubOpts RetainPub MQPSSeqNum 4`, true)
	f.Fuzz(func(t *testing.T, text string, onStream bool) {
		body, _ := (&rfh.Header{}).Encode([]byte(text))
		body[8], body[9] = byte(len(body)), byte(len(body)>>8)
		queue := object.ControlQueue
		if onStream {
			queue = object.DefaultStream
		}
		c, err := parse(&message.Message{Content: message.BinaryContent(body)}, queue, "QM", []pubsub.Stream{{Name: object.DefaultStream}})
		switch {
		case err != nil:
		case c.name == publish:
			_, err = c.publication()
		case c.name == "RegSub":
			_, err = c.definition("S", c.topics[0])
		}
		answer, _, unreadable := rfh.Parse(c.response(err).Content.Body().Bytes)
		if reason.Of(err) == reason.Unexpected || unreadable != nil || answer.Value("MQPSReasonText") != reason.Of(err).Name() {
			t.Errorf("%v is answered with %v, %v", err, answer, unreadable)
		}
	})
}
