package mqtm

import (
	"slices"
	"strings"
	"testing"
)

var sample = Trigger{Queue: "Q", Process: "P", Data: "café", ApplicationType: 6, ApplicationID: "/bin/p", EnvironmentData: "&", UserData: "u"}

func TestEitherByteOrderIsRead(t *testing.T) {
	little, _ := sample.Encode()
	big := slices.Clone(little)
	slices.Reverse(big[4:8])
	slices.Reverse(big[168:172])
	for _, data := range [][]byte{little, big} {
		if got, err := Decode(data); got != sample || len(data) != 684 {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestNoTextIsCutShort(t *testing.T) {
	if _, err := (Trigger{ApplicationID: strings.Repeat("é", 129)}).Encode(); err == nil {
		t.Error("258 bytes fit in 256")
	}
}

func FuzzDecode(f *testing.F) {
	data, _ := sample.Encode()
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if trigger, err := Decode(data); err == nil {
			if text := trigger.Text("QM1"); len(text) != 732 || strings.Contains(text, "\x00") {
				t.Errorf("the text is %q", text)
			}
		}
	})
}
