package certs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// memory is a PEM file in which a node keeps its certificate and the revocation lists in force, and nothing secret. With it
// a restart forgets no revocation, and survives a certificate that was copied without its key.
type memory struct {
	path  string  // Blank to keep nothing.
	saved *loaded // What the file is known to hold.
}

// recall treats a file that cannot be read as empty, since the node's own files can stand without it.
func (m *memory) recall() (certificate string, lists []list, err error) {
	if m.path == "" {
		return "", nil, nil
	}
	source, err := os.ReadFile(m.path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	if bytes.Contains(source, []byte(listBlock)) {
		lists, err = parseLists(source)
	}
	return string(source), lists, err
}

func (m *memory) save(l *loaded) error {
	if m.path == "" || m.saved != nil && m.saved.own == l.own && m.saved.revoked.equal(l.revoked) {
		return nil
	}
	text := l.own.presentedPEM()
	for _, list := range l.revoked.inForce {
		text = append(text, encode(listBlock, list.Raw)...)
	}
	if old, _ := os.ReadFile(m.path); !bytes.Equal(old, text) {
		if err := atomicfile.Write(m.path, text); err != nil {
			return fmt.Errorf("cannot keep a copy of the revocation lists for the next start: %w", err)
		}
	}
	m.saved = l
	return nil
}
