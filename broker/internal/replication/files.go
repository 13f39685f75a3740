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

// files are a data directory, in which a copy takes the journal's place whatever crashes.
type files struct{ dir string }

func (f files) journal() string { return qmgr.JournalDir(f.dir) }

func (f files) lockFile() string { return filepath.Join(f.dir, "instance.lock") }

// aloneMark is there while the journal may have commits that its former group lacks.
func (f files) aloneMark() string { return filepath.Join(f.dir, "ran-alone") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// RunAlone comes before a queue manager runs without a replication block. It refuses the data directory of a voter.
func RunAlone(dataDir string) error {
	f := files{dataDir}
	if voter := filepath.Join(f.journal(), voterName); exists(voter) {
		return fmt.Errorf("%s belongs to a replicated queue manager: put the replication block back or, to run it alone, "+
			"check that this instance was the last active one, wipe the others, and delete %s", dataDir, voter)
	} else if exists(f.lockFile()) && !exists(f.aloneMark()) {
		return atomicfile.Write(f.aloneMark(), nil)
	}
	return nil
}

func (f files) forgetRunningAlone() error {
	if !exists(f.aloneMark()) {
		return nil
	}
	return cmp.Or(os.Remove(f.aloneMark()), atomicfile.SyncDir(f.dir))
}

// draft is a data directory for a copy that is on its way.
func (f files) draft() string { return filepath.Join(f.dir, "incoming") }

// ready is where a copy waits once it has been checked. Its name says what becomes of the journal.
func (f files) ready(keepOld bool) string {
	if keepOld {
		return f.journal() + ".successor"
	}
	return f.journal() + ".newer"
}

// lock lasts from life to life, as the journal's own does not.
func (f files) lock() (io.Closer, error) {
	if err := (vfs.OS{}).MkdirAll(f.dir); err != nil {
		return nil, err
	}
	lock, err := vfs.OS{}.Lock(f.lockFile())
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%s is %w", f.dir, journal.ErrLocked)
	}
	return lock, err
}

func (f files) stage(keepOld bool) error {
	return cmp.Or(os.Rename(qmgr.JournalDir(f.draft()), f.ready(keepOld)), atomicfile.SyncDir(f.dir))
}

// finishSwap puts a copy that is ready in the journal's place, and removes what an interrupted copy has left.
func (f files) finishSwap(logger hclog.Logger) error {
	if err := os.RemoveAll(f.draft()); err != nil {
		return err
	}
	for _, keepOld := range []bool{false, true} {
		if _, err := os.Stat(f.ready(keepOld)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		aside := f.draft()
		if keepOld {
			aside = f.journal() + ".replaced-" + time.Now().UTC().Format("20060102-150405.000")
			logger.Warn("the journal that the copy replaces is kept; delete it once you have no use for it", "path", aside)
		}
		if err := os.Rename(f.journal(), aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := cmp.Or(os.Rename(f.ready(keepOld), f.journal()), atomicfile.SyncDir(f.dir)); err != nil {
			return err
		}
	}
	return os.RemoveAll(f.draft())
}

// discardJournal takes the votes too. Whatever crashes, the instance has all of its journal or is empty.
func (f files) discardJournal() error {
	if err := cmp.Or(os.RemoveAll(f.draft()), os.Rename(f.journal(), f.draft()), atomicfile.SyncDir(f.dir)); err != nil {
		return err
	}
	return cmp.Or(os.RemoveAll(f.draft()), atomicfile.SyncDir(f.dir)) // ext4 gives out freed blocks only after the sync.
}

func (f files) forgetVoter() error {
	if err := os.Remove(filepath.Join(f.journal(), voterName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.SyncDir(f.journal())
}
