package message

import (
	"testing"

	"github.com/Azure/go-amqp"
)

func TestSenderProperties(t *testing.T) {
	for _, c := range []struct {
		name   string
		value  any
		claims int
	}{
		{"JMSXUserID", "ann", 1}, {"jmsxuserid\x01", "ann", 1}, {"JMS_IBM_MQMD_UserIdentifier", "ann", 1},
		{"JMSXUserID", []byte("ann"), 1}, {"JMSXUserID", int32(7), 1},
		{"JMSXUserID", nil, 0}, {"JMSXUserID", "", 0}, {"JMSXUserIDs", "ann", 0},
	} {
		content := contentFromClient(t, &amqp.Message{
			Properties: &amqp.MessageProperties{Subject: new("s")}, ApplicationProperties: map[string]any{c.name: c.value, "kept": true}, Value: "body",
		})
		if got := content.SenderProperties(); len(got) != c.claims {
			t.Errorf("%q = %v: found %v", c.name, c.value, got)
		}
		rest := content.WithoutSenderProperties()
		if err := rest.Validate(); err != nil || len(rest.Properties()) != 2-c.claims || string(rest.Body().Bytes) != "body" {
			t.Errorf("%q = %v: %v is left: %v", c.name, c.value, rest.Properties(), err)
		}
		if c.claims == 0 && testing.AllocsPerRun(10, func() { content.SenderProperties() }) > 0 {
			t.Errorf("%q = %v: the search allocates", c.name, c.value)
		}
	}
}
