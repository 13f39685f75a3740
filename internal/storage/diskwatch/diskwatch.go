// Package diskwatch detects a disk that has stopped responding.
//
// A disk is hung when writes are waiting and none has completed for some time. A slow disk still completes a write now
// and then, so it does not count as hung. When nothing else is being written, the watch writes a small probe file, so
// that it checks an idle disk too.
//
// diskwatch.go decides whether the disk is hung; fs.go counts the writes.
package diskwatch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
	"github.com/ferrymq/ferry/internal/wake"
)

// DefaultLimit is how long a disk may take, at least, before it counts as hung.
const DefaultLimit = 7 * time.Second

const (
	probeName = "disk-probe"
	// Time is counted in ticks that the watch has received, so that a pause of the whole process is not blamed on the
	// disk.
	tick       = 250 * time.Millisecond
	probeAfter = 6 * tick
	// slowestRate, in bytes a second, gives a large sync more time.
	slowestRate = 4 << 20
)

// Watch is a file system whose writes are watched. It is safe for concurrent use.
type Watch struct {
	vfs.FS
	probePath string
	limit     time.Duration

	waiting atomic.Int64  // Writes in progress.
	ended   atomic.Uint64 // Writes completed so far.
	syncing atomic.Int64  // Bytes that the waiting syncs must store.
	hungFor atomic.Int64  // A time.Duration. It is changed under mu.

	mu   sync.Mutex
	hung chan struct{}

	tasks *background.Group
}

// Start watches the disk that holds dir, which need not exist yet.
func Start(disk vfs.FS, dir string, limit time.Duration, logger hclog.Logger) *Watch {
	w := &Watch{FS: disk, probePath: filepath.Join(dir, probeName), limit: limit, hung: make(chan struct{})}
	w.tasks = background.Start(func(ctx context.Context) { w.report(ctx, logger) })
	w.tasks.Go(w.run)
	return w
}

// Close stops the watch. It waits for a probe that is under way.
func (w *Watch) Close() {
	w.tasks.Stop()
	_ = w.FS.Remove(w.probePath) // There is none unless the disk has been idle.
}

// HungFor returns how long the disk has not responded, or zero if it is not hung. It never blocks.
func (w *Watch) HungFor() time.Duration { return time.Duration(w.hungFor.Load()) }

// Describe turns a result of HungFor into the end of a sentence about the disk. It names no file.
func Describe(hungFor time.Duration) string {
	return fmt.Sprintf("has not completed a write for %v: check the device, and whether the file system is frozen", hungFor.Round(time.Second))
}

// Hung returns a channel that is closed if the disk is hung, or when it next is.
func (w *Watch) Hung() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.hung
}

func (w *Watch) run(ctx context.Context) {
	var ended uint64
	var idle, stalled time.Duration
	for wake.Sleep(ctx, tick) {
		switch now := w.ended.Load(); {
		case now != ended:
			ended, idle, stalled = now, 0, 0
		case w.waiting.Load() > 0:
			stalled += tick
		default:
			idle += tick
		}
		if idle >= probeAfter {
			idle = 0
			w.tasks.Go(w.probe)
		}
		if stalled >= w.limit+time.Duration(w.syncing.Load()/slowestRate)*time.Second {
			w.declareHung(stalled, ended)
		}
	}
}

// report logs each hang and recovery. It has its own goroutine because the log may be on the hung disk.
func (w *Watch) report(ctx context.Context, logger hclog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.Hung():
		}
		logger.Error("the disk "+Describe(max(w.HungFor(), w.limit)), "directory", filepath.Dir(w.probePath))
		for w.HungFor() > 0 {
			if !wake.Sleep(ctx, tick) {
				return
			}
		}
		logger.Info("the disk answers again")
	}
}

// declareHung marks the disk as hung. It undoes that if a write has completed meanwhile, because that write may have
// missed the mark and so not cleared it.
func (w *Watch) declareHung(stalled time.Duration, ended uint64) {
	w.mu.Lock()
	if w.hungFor.Swap(int64(stalled)) == 0 {
		close(w.hung)
	}
	w.mu.Unlock()
	if w.ended.Load() != ended {
		w.declareResponsive()
	}
}

func (w *Watch) declareResponsive() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hungFor.Swap(0) != 0 {
		w.hung = make(chan struct{})
	}
}

func (w *Watch) begin() { w.waiting.Add(1) }

func (w *Watch) end() {
	w.ended.Add(1)
	w.waiting.Add(-1)
	if w.hungFor.Load() != 0 {
		w.declareResponsive()
	}
}

// probe writes and syncs one byte. It ignores errors, because a disk that refuses a write has responded.
func (w *Watch) probe(context.Context) {
	w.begin()
	defer w.end()
	f, err := w.FS.Open(w.probePath)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = w.FS.Create(w.probePath)
	}
	if err != nil {
		return
	}
	defer f.Close()
	if _, err := f.WriteAt([]byte{0}, 0); err == nil {
		_ = f.Sync()
	}
}
