//go:build unix

package launch

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyListedCommandsAreAllowed(t *testing.T) {
	list := AllowList{Dir: "/etc/ferry", Commands: []AllowedCommand{
		{Line: []string{"/opt/bill", "-v", AnyArgument}}, {Line: []string{"/etc/ferry/tool", "run", AnyArguments}},
	}}
	for command, want := range map[string]string{
		"/opt/bill -v x": "/opt/bill", "bill -v x " + TriggerData: "/opt/bill", "./tool run": "/etc/ferry/tool", "tool run a b": "/etc/ferry/tool",
		"/tmp/link/../../opt/bill -v x": "/opt/bill",
		"/opt/bill -v":                  "", "/opt/bill -v x y": "", "/opt/bill -w x": "", "/tmp/bill -v x": "", "tool": "",
		"bill -v x " + TriggerData + " more": "",
	} {
		words := strings.Fields(command)
		if got, _, err := list.Program(words[0], words[1:]); got != want || (err == nil) != (want != "") {
			t.Errorf("%s gives %q, %v", command, got, err)
		}
	}
}

func TestSplitKnowsOnlyBlanksAndQuotes(t *testing.T) {
	got, err := Split(` a	"b c"'d"' "" C:\x $(y);`)
	if want := []string{"a", `b cd"`, "", `C:\x`, "$(y);"}; !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Split(`a "b`); err == nil {
		t.Error("an open quote is taken")
	}
}
