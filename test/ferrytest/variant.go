package ferrytest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/checkout"
)

// Edit replaces a text that a file, named from the module's root, has once.
type Edit struct{ File, Text, Replacement string }

// Variant builds a ferry command from edited source, so that the product needs no switches for tests. No file changes.
func Variant(tb testing.TB, edits ...Edit) (path string) {
	tb.Helper()
	dir, replace := tb.TempDir(), map[string]string{}
	for i, edit := range edits {
		original := checkout.Path(edit.File)
		source, err := os.ReadFile(cmp.Or(replace[original], original))
		if count := strings.Count(string(source), edit.Text); err != nil || count != 1 {
			tb.Fatalf("%s has %q %d times (%v): bring the test up to date", edit.File, edit.Text, count, err)
		}
		replace[original] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		if err := os.WriteFile(replace[original], []byte(strings.Replace(string(source), edit.Text, edit.Replacement, 1)), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	overlay, _ := json.Marshal(struct{ Replace map[string]string }{replace})
	if err := os.WriteFile(filepath.Join(dir, "overlay"), overlay, 0o600); err != nil {
		tb.Fatal(err)
	}
	path = filepath.Join(dir, "ferry")
	if output, err := exec.Command("go", "build", "-overlay", filepath.Join(dir, "overlay"), "-o", path, command).CombinedOutput(); err != nil {
		tb.Fatalf("cannot build a variant: %v\n%s", err, output)
	}
	return path
}
