// Package checkout finds the project's files from a test in any package.
package checkout

import (
	"os"
	"path/filepath"
)

// root is found before a test can change the working directory.
var root = findRoot()

// Path returns the absolute path of a file that is named from the repository's root.
func Path(name string) string { return filepath.Join(root, name) }

// findRoot looks for this package's folder, not for go.mod, since some suites have their own.
func findRoot() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test", "checkout")); err == nil {
			break
		}
	}
	return dir
}
