package ferrytest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/checkout"
)

// Edit replaces a text that occurs exactly once in a file. The file's path is relative to the module's root.
type Edit struct{ File, Text, Replacement string }

// Variant builds a ferry command from edited source, so that the product needs no switches for tests. The checkout is not
// changed.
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
		Must(tb, os.WriteFile(replace[original], []byte(strings.Replace(string(source), edit.Text, edit.Replacement, 1)), 0o600))
	}
	overlay, _ := json.Marshal(struct{ Replace map[string]string }{replace})
	Must(tb, os.WriteFile(filepath.Join(dir, "overlay"), overlay, 0o600))
	path = filepath.Join(dir, executableName())
	Must(tb, build(path, "-overlay", filepath.Join(dir, "overlay")))
	return path
}
