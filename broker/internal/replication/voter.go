package replication

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// The voter's file is in the journal's directory, so that the two are lost together. Backups leave it out.
const (
	voterName   = "voter"
	voterFormat = 1
	termKey     = "CurrentTerm" // Raft's own.
)

// voterID is "INSTANCE/RANDOM". An instance that may have forgotten anything takes a new one.
type voterID string

func (id voterID) instance() string {
	name, _, _ := strings.Cut(string(id), "/")
	return name
}

// voter is an instance's identity in its group, and the terms and votes that Raft has stored for it.
type voter struct {
	Format int     `json:"format"`
	Group  string  `json:"group"`
	ID     voterID `json:"id"`

	writing  sync.Mutex // Held during the write, unlike mu, so that a disk that hangs does not block the readers.
	mu       sync.Mutex
	Founding bool              `json:"founding,omitempty"`
	Numbers  map[string]uint64 `json:"numbers"`
	Texts    map[string]string `json:"texts"`

	path string
}

func newVoter(group, instance string) *voter {
	return &voter{Format: voterFormat, Group: group, ID: voterID(instance + "/" + rand.Text()[:10]), Numbers: map[string]uint64{}, Texts: map[string]string{}}
}

// readVoter returns nil if there is none.
func readVoter(journalDir string) (*voter, error) {
	v := &voter{path: filepath.Join(journalDir, voterName)}
	data, err := atomicfile.ReadChecked(v.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, v); err != nil || v.Format > voterFormat {
		return nil, fmt.Errorf("%s was %w", v.path, journal.ErrNewer)
	}
	return v, nil
}

// change makes an edit durable.
func (v *voter) change(edit func()) error {
	v.writing.Lock()
	defer v.writing.Unlock()
	v.mu.Lock()
	edit()
	data, err := json.Marshal(v)
	v.mu.Unlock()
	if err == nil {
		err = atomicfile.WriteChecked(v.path, data)
	}
	if err != nil {
		return fmt.Errorf("cannot record a vote: %w", err)
	}
	atomicfile.Reserve(v.path)
	return nil
}

// saveIn writes the file in a journal's directory, with at least the given term.
func (v *voter) saveIn(journalDir string, term uint64) error {
	return v.change(func() {
		v.path, v.Numbers[termKey] = filepath.Join(journalDir, voterName), max(v.Numbers[termKey], term)
	})
}

func (v *voter) number(key string) uint64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.Numbers[key]
}

func (v *voter) text(key string) []byte {
	v.mu.Lock()
	defer v.mu.Unlock()
	if text, found := v.Texts[key]; found {
		return []byte(text)
	}
	return nil
}

func (v *voter) isFounding() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.Founding
}

func (v *voter) finishFounding() error {
	if !v.isFounding() {
		return nil
	}
	return v.change(func() { v.Founding = false })
}
