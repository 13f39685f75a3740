package atomicfile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
)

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
