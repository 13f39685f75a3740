package message

import (
	"strings"
	"testing"
)

func TestTraceContextIgnoresInvalidHeaders(t *testing.T) {
	const ids = "-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	for _, c := range []struct {
		name, parent, state string
		properties          int
	}{
		{"both", "00" + ids, "a=b", 2},
		{"the longest state", "00" + ids, strings.Repeat("x", 512), 2},
		{"a state too long", "00" + ids, strings.Repeat("x", 513), 1},
		{"no state", "00" + ids, "", 1},
		{"the longest later version", "01" + ids + "-" + strings.Repeat("x", 128), "", 1},
		{"a later version too long", "01" + ids + "-" + strings.Repeat("x", 129), "", 0},
		{"more fields in version 00", "00" + ids + "-x", "", 0},
		{"version ff", "ff" + ids, "a=b", 0},
		{"a zero span id", "00-4bf92f3577b34da6a3ce929d0e0e4736-0000000000000000-01", "", 0},
	} {
		if got := TraceContext(c.parent, c.state); len(got) != c.properties {
			t.Errorf("%s: got %d properties, want %d", c.name, len(got), c.properties)
		}
	}
}
