// Package promised holds, for tests, the names that programs rely on against lists that may only grow.
package promised

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/checkout"
)

var add = flag.Bool("promise", false, "add the new names to the lists in test/compat/promised")

// Adding reports whether new names are to be promised, rather than fail the test.
func Adding() bool { return *add }

// Check fails if a line of the list is missing from names, or the other way round. Only the second can be fixed by a flag.
func Check(t *testing.T, list string, names []string) {
	t.Helper()
	path := checkout.Path("test/compat/promised/" + list + ".txt")
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, name := range listed {
		if !slices.Contains(names, name) {
			t.Errorf("%s is gone or changed, and programs rely on it: put it back", name)
		}
	}
	fresh := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(listed, name) })
	if len(fresh) > 0 && !*add {
		t.Errorf("these are new; if they are to last for good, run this test with -promise:\n%s", strings.Join(fresh, "\n"))
	} else if len(fresh) > 0 {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, fresh))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
