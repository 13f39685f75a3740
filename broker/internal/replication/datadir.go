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

func (d dataDir) journal() string { return qmgr.JournalDir(d.path) }

func (d dataDir) lockFile() string { return filepath.Join(d.path, "instance.lock") }

// aloneMark exists while the journal may have commits that its former group lacks.
func (d dataDir) aloneMark() string { return filepath.Join(d.path, "ran-alone") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// PrepareToRunAlone must be called before a queue manager runs without a replication block. It refuses the data directory of a voter.
func PrepareToRunAlone(dir string) error {
	d := dataDir{dir}
	if voter := filepath.Join(d.journal(), voterName); exists(voter) {
		return fmt.Errorf("%s belongs to a replicated queue manager: put the replication block back or, to run it alone, "+
			"check that this instance was the last active one, wipe the others, and delete %s", dir, voter)
	} else if exists(d.lockFile()) && !exists(d.aloneMark()) {
		return atomicfile.Write(d.aloneMark(), nil)
	}
	return nil
}

func (d dataDir) forgetRunningAlone() error {
	if !exists(d.aloneMark()) {
		return nil
	}
	return cmp.Or(os.Remove(d.aloneMark()), atomicfile.SyncDir(d.path))
}

// incoming is the data directory of a copy that is being received.
func (d dataDir) incoming() string { return filepath.Join(d.path, "incoming") }

// staged is where a verified copy waits. Its name says whether the journal that it replaces is kept.
func (d dataDir) staged(keepOld bool) string {
	if keepOld {
		return d.journal() + ".successor"
	}
	return d.journal() + ".newer"
}

// lock takes a lock that, unlike the journal's own, is also held while no replica is open.
func (d dataDir) lock() (io.Closer, error) {
	if err := (vfs.OS{}).MkdirAll(d.path); err != nil {
		return nil, err
	}
	lock, err := vfs.OS{}.Lock(d.lockFile())
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%s is %w", d.path, journal.ErrLocked)
	}
	return lock, err
}

func (d dataDir) stage(keepOld bool) error {
	return atomicfile.Rename(qmgr.JournalDir(d.incoming()), d.staged(keepOld))
}

// finishSwap puts a staged copy in the journal's place, and removes what an interrupted copy has left.
func (d dataDir) finishSwap(logger hclog.Logger) error {
	if err := os.RemoveAll(d.incoming()); err != nil {
		return err
	}
	for _, keepOld := range []bool{false, true} {
		if _, err := os.Stat(d.staged(keepOld)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		aside := d.incoming()
		if keepOld {
			aside = d.journal() + ".replaced-" + time.Now().UTC().Format("20060102-150405.000")
			logger.Warn("the journal that the copy replaces is kept; delete it once you have no use for it", "path", aside)
		}
		if err := atomicfile.RenameUnsynced(d.journal(), aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := atomicfile.Rename(d.staged(keepOld), d.journal()); err != nil {
			return err
		}
	}
	return os.RemoveAll(d.incoming())
}

// discardJournal also deletes the voter's file. Whatever crashes, the instance has all of its journal or none.
func (d dataDir) discardJournal() error {
	if err := cmp.Or(os.RemoveAll(d.incoming()), atomicfile.Rename(d.journal(), d.incoming())); err != nil {
		return err
	}
	return cmp.Or(os.RemoveAll(d.incoming()), atomicfile.SyncDir(d.path)) // ext4 gives out freed blocks only after the sync.
}

func (d dataDir) forgetVoter() error {
	if err := os.Remove(filepath.Join(d.journal(), voterName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.SyncDir(d.journal())
}
