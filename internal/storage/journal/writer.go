package journal

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/transport/wire"
)

// idleTime is the least time without a write after which the log is sealed.
const idleTime = 100 * time.Millisecond

// writer is the goroutine that stores and applies entries, and reports them done.
type writer struct {
	j              *Journal
	finished       chan struct{}
	idleTimerFired atomic.Bool

	// applying is held to use the parts or to call a submitter back. If mu is held too, mu is taken first. A replicated
	// journal writes its log without applying, so that it can still fail its entries when a write hangs.
	applying sync.Mutex

	// mu guards the end of the log, and the fields below.
	mu        sync.Mutex
	log       *appender
	spares    *spares
	usage     usage
	ops       []byte
	frames    int64 // in this segment
	idleTimer *time.Timer
	idleSince uint64 // the index when idleTimer was set; 0 if it is not running
	closed    bool
}

func newWriter(j *Journal, log *appender, spares *spares, u usage) *writer {
	w := &writer{j: j, log: log, spares: spares, usage: u, finished: make(chan struct{})}
	w.idleTimer = time.AfterFunc(time.Hour, func() {
		w.idleTimerFired.Store(true)
		if w.replicated() {
			w.considerSeal()
		} else {
			j.inbox.wakeWriter.Notify()
		}
	})
	w.idleTimer.Stop()
	return w
}

// replicated reports whether the journal has a Replicator. If so, the writer's goroutine does not touch the disk until
// it ends: the Replicator and the idle timer do.
func (w *writer) replicated() bool { return w.j.options.Replicator != nil }

func (w *writer) run() {
	defer close(w.finished)
	w.considerSeal()
	var group []submission
	for {
		var shut bool
		group, shut = w.j.inbox.take(group[:0])
		if len(group) > 0 {
			took := w.commit(group)
			clear(group)
			w.waitForMore(len(group), took)
			continue
		}
		if shut {
			break
		}
		if !w.replicated() {
			w.considerSeal()
		}
		<-w.j.inbox.wakeWriter
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.idleTimer.Stop()
	if w.j.Err() == nil {
		w.j.fail(w.log.seal())
	}
	if w.j.Err() == nil {
		w.j.fail(w.j.dir.writeHighWater(w.j.counters.index.Load(), true))
	}
	w.j.fail(w.log.file.Close())
}

// waitForMore lets more entries arrive after a group that shows many concurrent committers, because most of a small
// group's CPU cost is its sync. It waits at most about as long as that group took. A lone committer never waits.
func (w *writer) waitForMore(lastGroup int, took time.Duration) {
	const crowd, worthASync, longest = 4, 128 << 10, 250 * time.Microsecond
	if lastGroup < crowd {
		return
	}
	// A round of Raft costs far more than a sync, so it is worth waiting for most of the last group's committers.
	wanted, pauses := lastGroup, 1
	if w.replicated() {
		entries, _ := w.j.inbox.waiting()
		wanted, pauses = entries+lastGroup*3/4, min(1+int(took/(2*longest)), 8)
	}
	runtime.Gosched()
	for range pauses {
		if entries, bytes := w.j.inbox.waiting(); entries >= wanted || bytes >= worthASync {
			return
		}
		pause(min(took, longest))
	}
}

// call runs f between two frames, while nothing is applied and no callback runs.
func (w *writer) call(f func() error) error {
	return w.callOnLog(func() error {
		w.applying.Lock()
		defer w.applying.Unlock()
		if err := w.j.Err(); err != nil {
			return err // entries may have been failed meanwhile
		}
		return f()
	})
}

// callOnLog runs f, which must not touch the parts, between two frames.
func (w *writer) callOnLog(f func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.j.Err(); err != nil {
		return err // the parts may have stopped halfway through an entry
	} else if w.closed {
		return ErrClosed
	}
	return f()
}

func (w *writer) considerSeal() {
	if err := w.callOnLog(w.sealIfIdle); !errors.Is(err, ErrClosed) {
		w.j.fail(err)
	}
}

// sealIfIdle seals the log if nothing was written since the idle timer was set. It sets the timer once per idleTime
// rather than once per frame.
func (w *writer) sealIfIdle() error {
	if w.idleTimerFired.Swap(false) {
		idle := w.idleSince == w.log.Index
		w.idleSince = 0
		if idle && w.j.Err() == nil {
			return w.log.seal()
		}
	}
	if !w.log.sealed && w.idleSince == 0 {
		w.idleSince = w.log.Index
		w.idleTimer.Reset(idleTime)
	}
	return nil
}

// commit stores and applies a group. It returns how long the sync or the replication took.
func (w *writer) commit(group []submission) time.Duration {
	if w.replicated() {
		return w.commitReplicated(group)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.applying.Lock()
	defer w.applying.Unlock()
	err := w.j.Err()
	if err == nil {
		err = w.storeAndApply(group)
	}
	w.j.fail(err)
	w.j.inbox.setRoom(w.room())
	w.finish(group, err)
	return w.log.lastSync
}

// finish calls a group's submitters back. If err is not nil, the journal must already have stopped.
func (w *writer) finish(group []submission, err error) {
	if err != nil {
		err = w.j.Err()
	}
	w.j.inbox.releaseRoom(group)
	for _, s := range group {
		if s.done != nil {
			s.done(err)
		}
	}
}

func (w *writer) storeAndApply(group []submission) error {
	f, err := w.store(frameHeader{kind: entriesFrame}, group)
	if err != nil || len(f.ops) == 0 {
		return err
	}
	if w.log.Index, err = w.j.parts.apply(f); err != nil {
		return err
	}
	w.j.counters.index.Store(w.log.Index)
	return nil
}

// store makes a group durable as one frame, unless it holds only barriers.
func (w *writer) store(h frameHeader, group []submission) (frame, error) {
	ops := w.ops[:0]
	for _, s := range group {
		if !s.entry.Empty() {
			ops = wire.AppendBytes(ops, s.entry.ops)
			h.bodiesSize += s.entry.bodyBytes
		}
	}
	if len(ops) == 0 {
		return frame{}, nil
	}
	if cap(ops) <= maxBuffer {
		w.ops = ops
	}
	h.opsSize = int64(len(ops))
	if h.size() > w.log.left() {
		if err := w.roll(h.size()); err != nil {
			return frame{}, err
		}
	}
	f, written, err := w.log.append(h, ops, group)
	if err != nil {
		return f, err
	}
	if written != nil {
		w.j.reader.cache.add(f.file, uint32(f.offset), written)
	}
	w.usage.logged(f.frameHeader)
	w.frames++
	w.orderSpare(f)
	return f, nil
}

// orderSpare asks for the next segment when this one passes its middle. Filling it with zeros doubles the disk's work,
// which is worthwhile only while frames are so small that syncs dominate.
func (w *writer) orderSpare(f frame) {
	const smallFrame = 64 << 10
	middle := w.log.segment.size / 2
	if f.offset <= middle && middle < w.log.offset && w.log.offset < w.frames*smallFrame && !w.usage.lowOnRoom() {
		w.spares.order(w.usage.nextSegmentSize(w.log.segment.size))
	}
}

// roll moves to a new segment with room for a frame of the given size.
func (w *writer) roll(frameSize int64) error {
	if err := w.measure(); err != nil {
		return err
	}
	next, err := w.spares.activate(fileHeaderSize+frameSize+tailRoom, w.usage.nextSegmentSize(w.log.segment.size))
	if err != nil {
		return err
	}
	w.j.table.addFile(next)
	if err := w.log.link(next); err != nil {
		return err
	}
	w.frames = 0
	w.j.table.wakeReclaimer.Notify()
	return w.measure()
}

func (w *writer) measure() error {
	free, err := w.j.dir.fs.Free(w.j.dir.root)
	if err != nil {
		return err
	}
	w.usage.free = free
	w.j.inbox.setRoom(w.room())
	return nil
}

// room returns the bytes that entries with bodies may still use.
func (w *writer) room() int64 { return w.usage.free + w.log.left() - w.usage.reserve() }
