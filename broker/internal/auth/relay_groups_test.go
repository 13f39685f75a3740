package auth

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestPackedGroupsAreBounded(t *testing.T) {
	for size, fits := range map[int]bool{0: true, maxRelayedGroupBytes / 2: true, maxRelayedGroupBytes: false} {
		sent := packedGroups{"sales", strings.Repeat("x", size)}
		text, err := json.Marshal(sent)
		if err != nil {
			t.Fatal(err)
		}
		var got packedGroups
		if err := json.Unmarshal(text, &got); (err == nil) != fits || slices.Equal(got, sent) != fits {
			t.Errorf("a name of %d bytes: got %d names and %v", size, len(got), err)
		}
	}
}
