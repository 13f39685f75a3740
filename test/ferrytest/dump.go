package ferrytest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/test/testwait"
)

// PlanDump returns what `ferry dump --hcl` writes, and fails the test unless the plan for that is empty.
func (n *Node) PlanDump() string {
	n.tb.Helper()
	text, path := n.MustRun("", "dump", "--hcl"), filepath.Join(n.tb.TempDir(), "dump.hcl")
	Must(n.tb, os.WriteFile(path, []byte(text), 0o600))
	if output, code := n.Run("", "plan", path); code != 0 {
		n.tb.Fatalf("the plan for the dump ends with %d:\n%s\nThe dump is:\n%.20000s", code, output, text)
	}
	return text
}

// StandIns lists the environment variables that a dump has in place of secrets.
func StandIns(dump string) []string {
	return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`FERRY_SECRET_\w+`).FindAllString(dump, -1))))
}

// ReplaceFromDump stops the node, and starts a new one from its PlanDump, with env added to the environment. It fails the
// test unless both have the same MQSC dump.
func (n *Node) ReplaceFromDump(dump string, env ...string) *Node {
	n.tb.Helper()
	want := strings.Split(n.MustRun("", "dump"), "\n")
	n.Stop()
	fresh := NewNode(n.tb, n.Name)
	fresh.Login, fresh.Env = n.Login, slices.Concat(n.Env, env)
	fresh.Port, fresh.HTTPPort, fresh.AMQPPort, fresh.Args = n.Port, n.HTTPPort, n.AMQPPort, []string{"--data", fresh.Dir}
	fresh.Configure(dump)
	fresh.Start()
	// Shared definitions are made in the background.
	testwait.Until(n.tb, func() error { return firstDifference(want, strings.Split(fresh.MustRun("", "dump"), "\n")) })
	return fresh
}

func firstDifference(want, got []string) error {
	at, command := 0, ""
	for ; at < min(len(want), len(got)) && want[at] == got[at]; at++ {
		if !strings.HasPrefix(want[at], " ") {
			command = want[at]
		}
	}
	if at == len(want) && at == len(got) {
		return nil
	}
	return fmt.Errorf("after %s, the new node's dump has %q in place of %q", command, got[at:min(at+3, len(got))], want[at:min(at+3, len(want))])
}
