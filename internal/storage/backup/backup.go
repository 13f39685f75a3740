// Package backup reads and writes a queue manager's backup: its journal's files, in a tar file compressed with gzip.
package backup

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
)

const prefix = "journal/"

var plainName = regexp.MustCompile(`^\w[\w.]*$`)

// File is a journal file to be backed up. Copy must write exactly Size bytes.
type File struct {
	Name string
	Size int64
	Copy func(to io.Writer) error
}

func Write(to io.Writer, files []File) error { return write(to, files, gzip.BestSpeed) }

// WriteUncompressed is Write for a copy that is unpacked at once, where compressing would cost more than it saves.
func WriteUncompressed(to io.Writer, files []File) error { return write(to, files, gzip.NoCompression) }

func write(to io.Writer, files []File, level int) error {
	packed, _ := gzip.NewWriterLevel(to, level) // It fails only for an unknown level.
	archive := tar.NewWriter(packed)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: prefix + f.Name, Size: f.Size, Mode: 0o600, ModTime: time.Now()}); err != nil {
			return err
		}
		if err := f.Copy(archive); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), packed.Close())
}

// Read calls use for each file. It succeeds only if the backup is complete and matches its checksum.
func Read(from io.Reader, use func(name string, content io.Reader) error) error {
	packed, err := gzip.NewReader(from)
	if err != nil {
		return fmt.Errorf("it is not a backup that `ferry backup` has made: %w", err)
	}
	packed.Multistream(false) // On a connection, no end of file follows.
	for archive := tar.NewReader(packed); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, packed) // The checksum comes last.
			break
		} else if err != nil {
			break
		}
		name, hasPrefix := strings.CutPrefix(header.Name, prefix)
		if !hasPrefix || !plainName.MatchString(name) || header.Typeflag != tar.TypeReg {
			return fmt.Errorf("it is not a backup that `ferry backup` has made: it holds %.80q", header.Name)
		}
		err = use(name, archive)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) {
		return fmt.Errorf("the backup is cut short or damaged: %w", err)
	}
	return err
}
