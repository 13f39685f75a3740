package broker

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Examination is what a data directory holds.
type Examination struct {
	Name   string         `json:"name"`   // The queue manager's; blank if that is lost.
	Queues map[string]int `json:"queues"` // The intact messages of each queue that has any.
	// Damage has a line for each place that cannot be read, and for each message that is lost.
	Damage []string `json:"damage"`
	// Rebuildable counts the last lines of Damage, which are about the clusters' Raft stores and caches. The node
	// starts without those, and gets their content again.
	Rebuildable int `json:"rebuildable,omitempty"`
}

func examine(dataDir, salvageTo string) (Examination, error) {
	found, err := qmgr.Examine(dataDir, salvageTo)
	return Examination{Name: found.Name, Queues: found.Queues, Damage: found.Damage}, err
}

// Verify reads all of a stopped queue manager's journal, and its clusters' files, and changes nothing.
func Verify(dataDir string) (Examination, error) {
	found, err := examine(dataDir, "")
	if err != nil {
		return found, err
	}
	damage, err := cluster.Verify(filepath.Join(dataDir, "clusters"))
	found.Damage, found.Rebuildable = append(found.Damage, damage...), len(damage)
	return found, err
}

// Salvage makes a new data directory with all that is intact in a damaged one, which it leaves as it is.
func Salvage(damaged, dataDir string) (Examination, error) {
	return makeDataDir(dataDir, func(draft string) (Examination, error) { return examine(damaged, draft) })
}

// Restore makes a new data directory from a backup, and verifies it.
func Restore(from io.Reader, dataDir string) (Examination, error) {
	return makeDataDir(dataDir, func(draft string) (Examination, error) {
		if err := journal.Unpack(from, qmgr.JournalDir(draft)); err != nil {
			return Examination{}, err
		}
		return Verify(draft)
	})
}

// makeDataDir gives the journal its name only when it is whole, so that an interruption leaves nothing that could start.
func makeDataDir(dataDir string, fill func(draft string) (Examination, error)) (Examination, error) {
	const draftName = "unfinished"
	entries, err := os.ReadDir(dataDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Examination{}, err
	}
	for _, entry := range entries {
		if name := entry.Name(); name != draftName && name != "lost+found" {
			return Examination{}, fmt.Errorf("%s is not empty, and nothing is replaced: move it aside, or name another directory", dataDir)
		}
	}
	draft := filepath.Join(dataDir, draftName)
	if err := os.RemoveAll(draft); err != nil {
		return Examination{}, err
	}
	defer os.RemoveAll(draft)
	found, err := fill(draft)
	if err != nil {
		return found, err
	}
	return found, atomicfile.Rename(qmgr.JournalDir(draft), qmgr.JournalDir(dataDir))
}
