package repository

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"time"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/raftfsm"
)

const (
	cacheFormat = 1
	// savePause is the least time between two writes of the cache file.
	savePause = 200 * time.Millisecond
)

// cacheFile is what a repository remembers across a restart, besides its ledger and Raft stores.
type cacheFile struct {
	Format   int                      `json:"format"`
	Entries  map[string]cached        `json:"entries"`
	Fulls    []listing                `json:"fulls"`
	Disputes disputes                 `json:"disputes,omitzero"`
	Reached  map[string]raftfsm.Group `json:"reached"`
	// Clock is the runClock's time.
	Clock    time.Time          `json:"clock,omitzero"`
	Silences map[string]silence `json:"silences,omitempty"`
}

var errCacheDamaged = errors.New("the cache is damaged")

func cachePath(dir string) string { return filepath.Join(dir, "cache.json") }

func readCacheFile(dir string) (cacheFile, error) {
	var file cacheFile
	data, err := atomicfile.ReadChecked(cachePath(dir))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return file, nil
	case errors.Is(err, fs.ErrPermission):
		return file, err
	case err != nil:
		return file, fmt.Errorf("%w: %w", errCacheDamaged, err)
	}
	err = json.Unmarshal(data, &file)
	if file.Format > cacheFormat {
		return cacheFile{}, fmt.Errorf("%s has format %d, from a newer Ferry; run that version or a later one", cachePath(dir), file.Format)
	}
	if err != nil {
		return cacheFile{}, fmt.Errorf("%w: %s: %w", errCacheDamaged, cachePath(dir), err)
	}
	return file, nil
}

func (r *Repository) writeCacheFile() error {
	file := r.view.export()
	file.Format, file.Reached, file.Silences = cacheFormat, r.contacts.reachedSeeds(), r.steward.silences.export()
	return atomicfile.WriteChecked(cachePath(r.config.Dir), encode(file))
}

// archivist saves the cache soon after it changes.
type archivist struct {
	r       *Repository
	trouble trouble
	edits   uint64
	reached map[string]raftfsm.Group
	saved   time.Time
}

func (a *archivist) step(*world) time.Duration {
	r := a.r
	edits, reached := r.view.edits(), r.contacts.reachedSeeds()
	// Confirmations change only the entries' ages, which need be no more exact than this.
	renewal := r.settings.CacheRefresh / 30
	if edits == a.edits && maps.Equal(reached, a.reached) && time.Since(a.saved) < renewal {
		return min(idle, max(renewal, savePause))
	}
	pause := savePause
	if a.trouble.set(r.log, "cannot save the cache", r.writeCacheFile()) {
		pause = r.settings.RetryInterval
	} else {
		a.edits, a.reached, a.saved = edits, reached, time.Now()
	}
	sleep(r.tasks.ctx, pause)
	return 0
}
