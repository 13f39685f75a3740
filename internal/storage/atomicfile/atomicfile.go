// Package atomicfile replaces small files so that a crash leaves either the old content or the new.
package atomicfile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
)

// Write durably replaces the file at path with one that only its owner can read. Only one writer may use a path at a time.
func Write(path string, data []byte) error { return WriteMode(path, data, 0o600) }

// WriteMode is Write for a file with other permissions. They are not applied to a temporary file that a crash has left.
func WriteMode(path string, data []byte, mode os.FileMode) error {
	temporary := temporaryOf(path)
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return Rename(temporary, path)
}

// Rename durably moves a file or a directory, and replaces a file that is in its way. The caller has synced the content.
func Rename(from, to string) error {
	if err := RenameUnsynced(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

func temporaryOf(path string) string { return path + ".new" }

// Reserve allocates a disk block for the next Write to path, so that a small file can be replaced on a full disk. It
// does nothing if the disk is already full.
func Reserve(path string) { _ = os.WriteFile(temporaryOf(path), []byte{0}, 0o600) }

// SyncDir makes a directory's entries durable. On Windows it does nothing: there is no documented way to sync a
// directory, so renames are written through instead.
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

// ErrDamaged means that a file's contents differ from what WriteChecked wrote.
var ErrDamaged = errors.New("fails its checksum")

func withCheck(data []byte) []byte {
	return fmt.Appendf(nil, "%s\n%08x\n", data, crc32.ChecksumIEEE(data))
}

// WriteChecked is Write for a line of text, to which it adds a line with its CRC-32.
func WriteChecked(path string, line []byte) error { return Write(path, withCheck(line)) }

// ReadChecked returns the line that WriteChecked wrote, or ErrDamaged.
func ReadChecked(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	line, _, _ := bytes.Cut(content, []byte("\n"))
	if err == nil && !bytes.Equal(content, withCheck(line)) {
		return nil, fmt.Errorf("%s %w", path, ErrDamaged)
	}
	return line, err
}
