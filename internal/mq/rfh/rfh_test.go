package rfh

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	little = "RFH \x01\x00\x00\x00\x44\x00\x00\x00\x22\x02\x00\x00\xb8\x04\x00\x00MQSTR   \x00\x00\x00\x00"
	big    = "RFH \x00\x00\x00\x01\x00\x00\x00\x44\x00\x00\x02\x22\x00\x00\x04\xb8MQSTR   \x00\x00\x00\x00"
	pairs  = `MQPSCommand Publish n "a ""b"" c"   `
)

func TestBothByteOrders(t *testing.T) {
	for _, start := range []string{little, big} {
		body := []byte(start + pairs + "data")
		h, data, err := Parse(body)
		want := Header{start == big, 546, 1208, "MQSTR", []Pair{{"MQPSCommand", "Publish"}, {"n", `a "b" c`}}}
		if err != nil || string(data) != "data" || !reflect.DeepEqual(h, want) {
			t.Fatalf("%+v, %q, %v", h, data, err)
		}
		if again, err := h.Encode(data); err != nil || !bytes.Equal(again, body) {
			t.Errorf("%q, %v", again, err)
		}
	}
}

func TestFaults(t *testing.T) {
	pad := func(text string) string { return little + text + string(make([]byte, len(pairs)-len(text))) }
	for body, want := range map[string]reason.Code{
		"":                               reason.RFHError,
		little:                           reason.RFHError,
		"RFH \x02" + pad("")[5:]:         reason.RFHError,
		little[:8] + "\x04" + little[9:]: reason.RFHError,
		pad("name"):                      reason.RFHStringError,
		pad(`a "b`):                      reason.RFHStringError,
		pad(`a "b"c`):                    reason.RFHStringError,
		pad(`a b"c`):                     reason.RFHStringError,
	} {
		if _, _, err := Parse([]byte(body)); !errors.Is(err, want) {
			t.Errorf("%q: %v", body, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(little + pairs + "data"))
	f.Add([]byte(big + pairs))
	f.Fuzz(func(t *testing.T, body []byte) {
		h, data, err := Parse(body)
		if err != nil {
			if code := reason.Of(err); code != reason.RFHError && code != reason.RFHStringError {
				t.Fatal(err)
			}
			return
		}
		encoded, err := h.Encode(data)
		if err != nil {
			t.Fatal(err)
		}
		if again, rest, err := Parse(encoded); err != nil || !reflect.DeepEqual(again, h) || !bytes.Equal(rest, data) {
			t.Errorf("%+v became %+v: %v", h, again, err)
		}
	})
}
