package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
	"github.com/ferrymq/ferry/internal/wake"
)

const defaultCacheSize = 8 << 20

type Options struct {
	// Dir holds the journal's files. Open creates it if need be.
	Dir string
	// FS is the file system; nil means the real one.
	FS vfs.FS
	// Logger may be nil.
	Logger hclog.Logger
	// SegmentSize is the size that segments grow to; 0 means 32 MiB, or less on a small disk.
	SegmentSize int64
	// CacheSize bounds the recently written bodies kept in memory; 0 means 8 MiB.
	CacheSize int64
	// Replicator, unless nil, decides which entries are committed.
	Replicator Replicator
	// OnDamage, if set, is called with each *DamageError. It must not block.
	OnDamage func(error)
}

// Journal is the durable store of one queue manager. It can be opened once.
type Journal struct {
	options  Options
	logger   hclog.Logger
	dir      *directory
	parts    parts
	table    *bodyTable
	records  *recordLog
	reader   *reader
	inbox    *inbox
	counters counters
	failure  failure
	pins     pins
	// background runs the reclaimer and the filler. Close stops it first.
	background *background.Group

	// Set by Open.
	lock      io.Closer
	writer    *writer
	reclaimer *reclaimer
	closeOnce sync.Once
}

// New returns a journal that has not yet touched the disk.
func New(o Options) *Journal {
	if o.FS == nil {
		o.FS = vfs.OS{}
	}
	if o.Logger == nil {
		o.Logger = hclog.NewNullLogger()
	}
	j := &Journal{options: o, logger: o.Logger, dir: &directory{fs: o.FS, root: o.Dir, onDamage: o.OnDamage}}
	wakeReclaimer := wake.NewSignal()
	j.table = newBodyTable(wakeReclaimer)
	j.parts.table = j.table
	j.records = newRecordLog(&j.parts)
	j.Register(tagHead, membersPart{j.records})
	j.reader = newReader(j.dir, j.table, cmp.Or(o.CacheSize, defaultCacheSize))
	j.inbox = newInbox(wakeReclaimer, &j.counters.written)
	j.failure.happened = make(chan struct{})
	j.background = background.Start()
	return j
}

// Register makes part the owner of the operations with a tag. Call it before Open.
func (j *Journal) Register(tag Tag, part Part) { j.parts.register(tag, part) }

// Open locks the directory, restores the parts from the checkpoint, replays the log into
// them, syncs, and starts taking entries. If it finds damage, or anything that a newer
// version wrote, it changes nothing on disk.
func (j *Journal) Open() error {
	if err := j.dir.fs.MkdirAll(j.dir.root); err != nil {
		return fmt.Errorf("create the journal's directory: %w", err)
	}
	lock, err := j.dir.fs.Lock(j.dir.path(lockName))
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%s is %w", j.dir.root, ErrLocked)
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", j.dir.root, err)
	}
	if err := j.start(); err != nil {
		j.reader.close()
		lock.Close()
		return err
	}
	j.lock = lock
	return nil
}

func (j *Journal) start() error {
	free, err := j.dir.fs.Free(j.dir.root)
	if err != nil {
		return err
	}
	r := recovery{j: j}
	log, err := r.run(min(firstSegmentSize, chooseSegmentSize(j.options.SegmentSize, free)))
	if err != nil {
		return err
	}
	free, err = j.dir.fs.Free(j.dir.root)
	if err = cmp.Or(err, j.loadPending()); err != nil {
		log.file.Close()
		return err
	}
	r.usage.free = free
	r.usage.segmentSize = chooseSegmentSize(j.options.SegmentSize, free+j.table.totals().diskBytes)
	j.table.wakeEvery(r.usage.segmentSize / 4)

	spares := newSpares(j.dir, r.usage.segmentSize)
	j.writer = newWriter(j, log, spares, r.usage)
	j.reclaimer = newReclaimer(j, spares)
	j.inbox.open(r.usage.segmentSize, j.writer.room())
	go j.writer.run()
	j.background.Go(j.reclaimer.run)
	j.background.Go(func(ctx context.Context) { j.fail(spares.run(ctx)) })
	return nil
}

// Submit hands over an entry without waiting for I/O. Entries are stored and applied in
// the order of their Submits; an empty one writes nothing and serves as a barrier.
//
// If Submit returns an error, nothing has happened and done is not called. Otherwise done
// (which may be nil) is called once, in order, with no entry being applied meanwhile: with
// nil once the entry is synced and applied, or with the journal's failure, after which
// only recovery can tell whether it was stored. done may call Submit, but not Commit,
// Checkpoint or Close.
func (j *Journal) Submit(e *Entry, done func(error)) error {
	if err := j.Err(); err != nil {
		return err
	}
	if e.Size() > MaxEntrySize {
		return ErrTooLarge
	}
	if !e.tags.within(&j.parts.tags) {
		panic("journal: an operation's tag has no registered part")
	}
	return j.inbox.add(submission{e, done})
}

// Commit submits an entry and waits until it is done.
func (j *Journal) Commit(e *Entry) error {
	done := make(chan error, 1)
	if err := j.Submit(e, func(err error) { done <- err }); err != nil {
		return err
	}
	return <-done
}

// Retain adds a reference to a body that the caller already holds, or is being given by Apply or Restore. It does no
// I/O, and ignores a ref of 0.
func (j *Journal) Retain(ref BodyRef) { j.table.retain(ref) }

// Release drops a reference. It does no I/O, and ignores a ref of 0.
func (j *Journal) Release(ref BodyRef) { j.table.release(ref) }

// Read returns a body that the caller holds a reference to, or a *DamageError. The result
// stays valid and must not be changed. It may share a buffer of up to 2 MiB with other
// bodies, so copy what is kept for long.
func (j *Journal) Read(ref BodyRef) ([]byte, error) { return j.reader.read(ref) }

// Checkpoint takes a checkpoint now, and reclaims what it can. The journal does both by
// itself when they are due.
func (j *Journal) Checkpoint() error {
	if j.reclaimer == nil {
		return ErrClosed
	}
	return j.reclaimer.force()
}

// Close finishes the entries already submitted, seals the log and unlocks the directory.
// It returns the journal's failure, if there was one.
func (j *Journal) Close() error {
	if j.lock == nil {
		return nil
	}
	j.closeOnce.Do(func() {
		j.background.Stop()
		j.pins.reclaiming.Lock() // A snapshot that is being taken needs the writer.
		defer j.pins.reclaiming.Unlock()
		j.inbox.shut(ErrClosed)
		<-j.writer.finished
		j.reader.close()
		j.lock.Close()
	})
	return j.Err()
}

type failure struct {
	once     sync.Once
	err      error
	happened chan struct{}
}

// Failed is closed when a write, a sync or a part has failed. The journal then takes no
// more entries.
func (j *Journal) Failed() <-chan struct{} { return j.failure.happened }

func (j *Journal) Err() error {
	select {
	case <-j.failure.happened:
		return j.failure.err
	default:
		return nil
	}
}

// fail stops the journal, unless err is nil. After a failed sync the kernel may have
// dropped the data and would report success the next time, so nothing is retried.
func (j *Journal) fail(err error) {
	if err == nil {
		return
	}
	j.failure.once.Do(func() {
		j.failure.err = err
		if !errors.Is(err, ErrDeposed) {
			j.logger.Error("the journal has stopped", "error", err)
			j.failure.err = fmt.Errorf("the journal has stopped: %w", err)
		}
		close(j.failure.happened)
		j.inbox.shut(j.failure.err)
	})
}

func (j *Journal) closing() bool { return j.background.Context().Err() != nil }
