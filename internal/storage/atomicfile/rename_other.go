//go:build !windows

package atomicfile

import "os"

// RenameUnsynced is Rename for a caller that calls SyncDir later.
func RenameUnsynced(from, to string) error {
	return os.Rename(from, to) //nolint:forbidigo // Every rename goes through here.
}
