package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// RenameUnsynced is Rename for a caller that calls SyncDir later. Unlike os.Rename, it returns only when the change is on
// the disk, since SyncDir can do nothing here.
func RenameUnsynced(from, to string) error {
	source, sourceErr := longPath(from)
	target, targetErr := longPath(to)
	err := errors.Join(sourceErr, targetErr)
	if err == nil {
		err = windows.MoveFileEx(source, target, windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// longPath gives the form of a path that may be longer than MAX_PATH.
func longPath(path string) (*uint16, error) {
	path, err := filepath.Abs(path)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(path, `\\?\`), strings.HasPrefix(path, `\\.\`):
	case strings.HasPrefix(path, `\\`):
		path = `\\?\UNC` + path[1:]
	default:
		path = `\\?\` + path
	}
	return windows.UTF16PtrFromString(path)
}
