package repository

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/raftfsm"
)

const (
	cacheFileName = "cache.json"
	cacheFormat   = 1
	savePause     = 200 * time.Millisecond // the least time between two writes of the file
)

var errCacheDamaged = errors.New("the cache is damaged")

// cacheFile is what a repository of either role keeps over a restart, besides its ownState and its Raft stores.
type cacheFile struct {
	Format     int                        `json:"format"`
	Entries    map[string]cachedEntry     `json:"entries"`
	Fulls      []listing                  `json:"fulls"`
	Exclusions exclusions                 `json:"disputes,omitzero"`
	Ahead      map[string]raftfsm.Version `json:"ahead,omitempty"`
	Reached    map[string]raftfsm.Group   `json:"reached"`            // from the seedTable
	Clock      time.Time                  `json:"clock,omitzero"`     // from the runClock
	Silences   map[string]silence         `json:"silences,omitempty"` // from the silenceTable
	Admission  admissionFacts             `json:"admission,omitzero"` // from the admitter
}

// readCacheFile returns an empty cacheFile if there is none, and with any error.
func readCacheFile(dir string) (file cacheFile, err error) {
	path := filepath.Join(dir, cacheFileName)
	data, err := atomicfile.ReadChecked(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return file, nil
	case errors.Is(err, fs.ErrPermission):
		return file, err
	case err != nil:
		return file, fmt.Errorf("%w: %w", errCacheDamaged, err)
	}
	if err := json.Unmarshal(data, &file); file.Format > cacheFormat {
		return cacheFile{}, fmt.Errorf("%s has format %d, from a newer Ferry; run that version or a later one", path, file.Format)
	} else if err != nil {
		return cacheFile{}, fmt.Errorf("%w: %s: %w", errCacheDamaged, path, err)
	}
	return file, nil
}

// cacheWriter is the loop that saves the cache file when its content has changed.
type cacheWriter struct {
	*env
	admitter  *admitter
	view      *view
	seeds     *seedTable
	silences  *silenceTable
	lastError lastError

	// These describe the last write.
	edits      uint64
	admissions *admissions
	reached    map[string]raftfsm.Group
	saved      time.Time
}

func (w *cacheWriter) step(snap *snapshot) time.Duration {
	edits, reached, admissions := w.view.cacheEdits(), w.seeds.reachedSeeds(), w.admitter.current()
	// A confirmation changes only an entry's age, which need be no more exact than this.
	interval := w.settings.CacheRefresh / 30
	if edits == w.edits && admissions == w.admissions && maps.Equal(reached, w.reached) && time.Since(w.saved) < interval {
		return min(idle, max(interval, savePause))
	}
	if delay := saveDelay(len(snap.peers)); delay > 0 {
		if !wake.Sleep(w.tasks.Context(), delay) {
			return idle // Close writes the file.
		}
		edits, reached, admissions = w.view.cacheEdits(), w.seeds.reachedSeeds(), w.admitter.current()
	}
	err := w.write()
	w.lastError.set(w.log, "cannot save the cache", err)
	pause := w.settings.RetryInterval
	if err == nil {
		w.edits, w.reached, w.admissions, w.saved, pause = edits, reached, admissions, time.Now(), savePause
	}
	wake.Sleep(w.tasks.Context(), pause) // A returned pause would end at the next snapshot.
	return 0
}

// saveDelay spreads the writes of a large cluster, in which one change makes every interested member write and sync its
// file, often to the same storage, and in which more changes follow that the same write can take in.
func saveDelay(peers int) time.Duration {
	const undelayedPeers, perPeer, longest = 10, 40 * time.Millisecond, 10 * time.Second
	if peers <= undelayedPeers {
		return 0
	}
	limit := min(time.Duration(peers-undelayedPeers)*perPeer, longest)
	return limit/2 + rand.N(limit/2)
}

func (w *cacheWriter) write() error {
	file := w.view.exportCache()
	file.Format, file.Reached, file.Silences = cacheFormat, w.seeds.reachedSeeds(), w.silences.all()
	file.Admission = w.admitter.current().admissionFacts
	return atomicfile.WriteChecked(filepath.Join(w.config.Dir, cacheFileName), encode(file))
}
