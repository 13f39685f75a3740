package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize   = 4 << 20  // It applies to each file, and to each script.
	maxTotalSize  = 16 << 20 // It applies to the files of a directory together.
	maxFiles      = 1000
	maxSecretSize = 64 << 10 // It applies to what file() reads.
)

// Source is all that the reading of a configuration sees of the world outside it.
type Source interface {
	// Files lists the files of the configuration at path, in order. If path is a file, the list is path itself.
	Files(path string) ([]string, error)
	// Text reads one of those files.
	Text(path string) ([]byte, error)
	// For returns what one setting may read.
	For(s Setting) Inputs
	// Opens reports whether checks may be made that open the host's files themselves, such as the loading of certificates.
	Opens() bool
}

// Inputs is what a setting reads, by itself or through locals. Paths have been resolved.
type Inputs interface {
	// Env is for env(). It returns "" for a variable that is not set.
	Env(name string) string
	// File is for file().
	File(path string) ([]byte, error)
	// Text reads a script, a rules table or the authorities of an oidc block.
	Text(path string) ([]byte, error)
	// UserID looks up a name of os_users.
	UserID(name string) (string, error)
}

// Setting identifies a setting and the way in which it is written, whichever file and line it is on.
type Setting struct {
	// Block has the type and the label, as in `channel "A"` or `grant`. It is blank at the top level.
	Block, Name string
	// Expression is the source text without its layout, followed by a hash of the text of each local that it reaches.
	Expression string
}

// Host is this machine's files, and this process's environment.
var Host Source = host{}

type host struct{}

func (h host) For(Setting) Inputs { return h }

func (host) Opens() bool { return true }

func (host) Env(name string) string { return os.Getenv(name) }

// Files follows symbolic links, since each file of a Kubernetes ConfigMap is one. A link that leads nowhere is an error:
// to skip it would remove what the file defined.
func (host) Files(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Text reports the error.
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !isConfigurationName(e.Name()) }) {
		file := filepath.Join(path, entry.Name())
		switch info, err := os.Stat(file); {
		case err != nil:
			return nil, err
		case info.Mode().IsRegular():
			files = append(files, file)
		case !info.IsDir():
			return nil, fmt.Errorf("%s is not a regular file: remove it, or give it another name", file)
		}
	}
	return files, nil
}

// isConfigurationName leaves out hidden files, and the backups and locks of editors.
func isConfigurationName(name string) bool {
	return strings.EqualFold(filepath.Ext(name), ".hcl") && !strings.ContainsAny(name[:1], ".#~")
}

func (host) Text(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return decode(path, file)
}

func (h host) File(path string) ([]byte, error) {
	// Reading a pipe or a terminal could wait for ever.
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxSecretSize) {
		return nil, fmt.Errorf("%s must be a regular file of at most %d KiB", path, maxSecretSize>>10)
	}
	return h.Text(path)
}

// decode reads UTF-8, or UTF-16 with a byte-order mark, and ends every line with LF.
func decode(path string, from io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), nil
}

// readText holds the texts of every Source to the same limit and line ends.
func readText(read func(path string) ([]byte, error), path string) ([]byte, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	return decode(path, bytes.NewReader(text))
}

// Read reads and checks a file or a directory of this machine, with its scripts. The error has a line for each fault.
func Read(path string) (*File, error) {
	// Kubernetes replaces all the files of a ConfigMap at once, by changing the link ..data. A reading during which it did
	// so could lack a block that has moved from one file to another.
	version := func() string {
		target, _ := os.Readlink(filepath.Join(path, "..data"))
		return target
	}
	for range 3 {
		before := version()
		if file, err := readRecorded(path, make(reads)); version() == before {
			return file, err
		}
	}
	return nil, errors.New(path + " keeps changing while it is read: try again")
}
