package amqpmap

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"ORDERS": "ORDERS", fmt.Sprintf("%-48s", "ORDERS"): "ORDERS", "a/b%c": "a/b%c", "ORDERS@QM2": "ORDERS@QM2", "ORDERS@": "ORDERS",
		"/queues/ORDERS": "ORDERS", "/queues/a%2Fb%25": "a/b%", "/queues/ORDERS%40QM2": "ORDERS@QM2",
		"queue:///ORDERS": "ORDERS", "QUEUE://QM2/a/b": "a/b@QM2", "queue:///ORDERS?targetClient=1&x=a/b@c": "ORDERS",
	} {
		if got, err := ParseAddress(text); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v, want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "blank", "@QM2": "blank", "queue://QM2/": "blank", "queue://ORDERS": "write queue:///NAME", "topic://prices": "does not name a queue",
		"/queues/50%": "write %25", "two words": "two words", "A@B@C": "B@C", strings.Repeat("Q", 49): "48",
	} {
		if _, err := ParseAddress(text); !errors.Is(err, reason.ObjectNameError) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAnAddressMayNotSayHowMessagesAreKept(t *testing.T) {
	for text, refused := range map[string]bool{"queue:///Q?persistence=2": true, "queue:///Q?a=b&expiry=5": true, "queue:///Q?priority=-2": false} {
		if _, err := ParseAddress(text); (err != nil) != refused {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
