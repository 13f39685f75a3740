package main

import (
	"strings"
	"testing"
)

func TestTheDemoNoticesLostDuplicateAndUnexpectedMessages(t *testing.T) {
	for arrived, good := range map[string]bool{"b a": true, "a": false, "a a": false, "a b b": false, "a b c": false} {
		if err := checkExactlyOnce([]string{"a", "b"}, strings.Fields(arrived)); (err == nil) != good {
			t.Errorf("with %q the check gives %v", arrived, err)
		}
	}
}
