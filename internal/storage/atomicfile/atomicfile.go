// Package atomicfile replaces small files so that a crash leaves either the old content or the new.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Write durably replaces the file at path. Only one writer may use a path at a time.
func Write(path string, data []byte) error {
	temporary := temporaryOf(path)
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

func temporaryOf(path string) string { return path + ".new" }

// SyncDir makes a directory's entries durable. Windows has no such call.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
