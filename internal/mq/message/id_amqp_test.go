package message

import (
	"bytes"
	"crypto/sha256"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// Stored messages hold these bytes, so the rules cannot change.
func TestIDOfText(t *testing.T) {
	long := strings.Repeat("x", 25)
	sum := sha256.Sum256([]byte(long))
	for text, want := range map[string]ID{
		"":                                   {},
		"ab":                                 {'a', 'b'},
		long[:24]:                            ID([]byte(long)),
		long:                                 ID(sum[:]),
		"ID:Ab" + strings.Repeat("00", 23):   {0xab},
		"ID:AMQP_NO_PREFIX:ab":               {'a', 'b'},
		"ID:AMQP_BINARY:AB01":                {0xab, 1},
		"ID:AMQP_ULONG:42":                   {'4', '2'},
		"ID:AMQP_STRING:ID:AMQP_BINARY:AB01": {0xab, 1},
		"ID:AMQP_UUID:ab000000-0000-0000-0000-000000000001": {0xab, 15: 1},
	} {
		if got := IDOfText([]byte(text)); got != want {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}

func FuzzIDText(f *testing.F) {
	for _, seed := range []string{"", "order 7", "ID:x", "ID:AMQP_UUID:no", "ID:AMQP_STRING:ID:AMQP_ULONG:1", "ID:AMQP_NO_PREFIX:ID:x"} {
		f.Add([]byte(seed), uint64(len(seed)))
	}
	f.Fuzz(func(t *testing.T, data []byte, n uint64) {
		var uuid [16]byte
		copy(uuid[:], data)
		for _, encoded := range [][]byte{
			amqpcodec.AppendString(nil, data), amqpcodec.AppendBinary(nil, data), amqpcodec.AppendUUID(nil, uuid), amqpcodec.AppendUlong(nil, n),
		} {
			id := amqpcodec.ValueOf(encoded)
			for _, text := range [][]byte{AppendIDText(nil, id), AppendJMSMessageID(nil, id)} {
				if back := AMQPID(text).Append(nil); !bytes.Equal(back, encoded) || IDOfText(text) != IDOf(id) {
					t.Errorf("% x has the text %q, which gives % x and %v, not %v", encoded, text, back, IDOfText(text), IDOf(id))
				}
			}
		}
	})
}
