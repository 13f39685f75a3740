package repository

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/ferrymq/ferry/raftfsm"
)

// Verify reads the cache and the Raft stores in the Dir of a repository that is not open, and changes nothing.
// It returns a line for each that is damaged. Open starts without those, and gets their content again.
func Verify(dir string) (damage []string, err error) {
	_, cacheErr := readCacheFile(dir)
	for _, found := range []error{cacheErr, raftfsm.Verify(filepath.Join(dir, raftDir))} {
		switch {
		case errors.Is(found, errCacheDamaged), errors.Is(found, raftfsm.ErrDamaged):
			damage = append(damage, found.Error())
		case !errors.Is(found, fs.ErrNotExist):
			err = errors.Join(err, found)
		}
	}
	return damage, err
}
