package replication

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// dataDir names the files of a data directory, and swaps a copy in for the journal in steps that survive a crash.
type dataDir struct{ path string }

func (f dataDir) journal() string { return qmgr.JournalDir(f.path) }

func (f dataDir) lockFile() string { return filepath.Join(f.path, "instance.lock") }

// aloneMark exists while the journal may have commits that its former group lacks.
func (f dataDir) aloneMark() string { return filepath.Join(f.path, "ran-alone") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// PrepareToRunAlone must be called before a queue manager runs without a replication block. It refuses the data directory of a voter.
func PrepareToRunAlone(dir string) error {
	f := dataDir{dir}
	if voter := filepath.Join(f.journal(), voterName); exists(voter) {
		return fmt.Errorf("%s belongs to a replicated queue manager: put the replication block back or, to run it alone, "+
			"check that this instance was the last active one, wipe the others, and delete %s", dir, voter)
	} else if exists(f.lockFile()) && !exists(f.aloneMark()) {
		return atomicfile.Write(f.aloneMark(), nil)
	}
	return nil
}

func (f dataDir) forgetRunningAlone() error {
	if !exists(f.aloneMark()) {
		return nil
	}
	return cmp.Or(os.Remove(f.aloneMark()), atomicfile.SyncDir(f.path))
}

// incoming is the data directory of a copy that is being received.
func (f dataDir) incoming() string { return filepath.Join(f.path, "incoming") }

// staged is where a verified copy waits. Its name says whether the journal that it replaces is kept.
func (f dataDir) staged(keepOld bool) string {
	if keepOld {
		return f.journal() + ".successor"
	}
	return f.journal() + ".newer"
}

// lock takes a lock that, unlike the journal's own, is also held while no replica is open.
func (f dataDir) lock() (io.Closer, error) {
	if err := (vfs.OS{}).MkdirAll(f.path); err != nil {
		return nil, err
	}
	lock, err := vfs.OS{}.Lock(f.lockFile())
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%s is %w", f.path, journal.ErrLocked)
	}
	return lock, err
}

func (f dataDir) stage(keepOld bool) error {
	return cmp.Or(os.Rename(qmgr.JournalDir(f.incoming()), f.staged(keepOld)), atomicfile.SyncDir(f.path))
}

// finishSwap puts a staged copy in the journal's place, and removes what an interrupted copy has left.
func (f dataDir) finishSwap(logger hclog.Logger) error {
	if err := os.RemoveAll(f.incoming()); err != nil {
		return err
	}
	for _, keepOld := range []bool{false, true} {
		if _, err := os.Stat(f.staged(keepOld)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		aside := f.incoming()
		if keepOld {
			aside = f.journal() + ".replaced-" + time.Now().UTC().Format("20060102-150405.000")
			logger.Warn("the journal that the copy replaces is kept; delete it once you have no use for it", "path", aside)
		}
		if err := os.Rename(f.journal(), aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := cmp.Or(os.Rename(f.staged(keepOld), f.journal()), atomicfile.SyncDir(f.path)); err != nil {
			return err
		}
	}
	return os.RemoveAll(f.incoming())
}

// discardJournal also deletes the voter's file. Whatever crashes, the instance has all of its journal or none.
func (f dataDir) discardJournal() error {
	if err := cmp.Or(os.RemoveAll(f.incoming()), os.Rename(f.journal(), f.incoming()), atomicfile.SyncDir(f.path)); err != nil {
		return err
	}
	return cmp.Or(os.RemoveAll(f.incoming()), atomicfile.SyncDir(f.path)) // ext4 gives out freed blocks only after the sync.
}

func (f dataDir) forgetVoter() error {
	if err := os.Remove(filepath.Join(f.journal(), voterName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.SyncDir(f.journal())
}
