package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ferrymq/ferry/repository"
)

// Verify reads every cluster's files in a stopped node's Site.Dir, and returns a line for each that is damaged.
func Verify(dir string) (damage []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			found, failure := repository.Verify(filepath.Join(dir, entry.Name()))
			damage, err = append(damage, found...), errors.Join(err, failure)
		}
	}
	return damage, err
}
