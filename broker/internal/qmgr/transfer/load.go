package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/msgfile"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// maxHeaderBytes bounds the encoded descriptor and headers of a loaded message, which no MAXMSGL counts.
const maxHeaderBytes = 128 << 10

// Load is a request to put the messages of a file.
type Load struct {
	Target
	Selection
	Caller
	// Edited accepts a file that has been edited on purpose.
	Edited bool
	// Again names a further load of the same file to the same queue, which has a record of progress of its own.
	Again string
	// Pinned says that the caller has named this queue manager, so that a repeat cannot reach another through a load balancer.
	Pinned bool
	// Trusted says that the caller may be believed about where the file was saved.
	Trusted bool
}

// loader is a load under way.
type loader struct {
	Load
	catalog  *catalog.Catalog
	queue    string // The name under which the progress is kept.
	to       *qmgr.Relocation
	spool    *spool
	batch    batch
	progress *progress
	tally    Tally
}

// Load reads and checks the whole file, and then puts those of the selected messages that it has not put to that queue before.
// It stops at the first that is refused. The tally is valid after an error too.
func (s *Service) Load(ctx context.Context, request Load, from io.Reader) (_ Tally, err error) {
	ld := &loader{Load: request, catalog: s.qm.Catalog, batch: batch{Unit: s.qm.BeginUnlimited()}}
	ld.batch.ActAs(request.By)
	defer ld.batch.Backout()
	if ld.to, err = s.newRelocation(ctx, qmgr.RelocationOptions{To: request.To, StripHeader: request.StripHeader}); err != nil {
		return Tally{}, err
	}
	file, err := msgfile.NewReader(from, msgfile.Options{Edited: request.Edited, Reserve: request.Reserve})
	if err != nil {
		return Tally{}, err
	}
	if err := s.checkOrigin(ld, file.Header); err != nil {
		return Tally{}, err
	}
	if err := s.resumeLoad(ctx, ld, file.Header); err != nil {
		return Tally{}, err
	}
	defer ld.progress.end()
	if ld.spool, err = newSpool(s.spoolDir, s.qm.JournalStats().Room); err != nil {
		return Tally{}, err
	}
	defer ld.spool.close()
	highest, err := ld.spoolSelected(ctx, file)
	if err == nil && highest > 0 {
		err = ld.progress.makeRoom(pagesFor(highest))
	}
	if err != nil {
		return Tally{}, err
	}
	for err == nil && ld.tally.Examined < ld.tally.Total {
		err = ld.putBatch(ctx)
	}
	return ld.tally, err
}

// checkOrigin makes sure that the same request can succeed at only one queue manager, since no other knows this one's progress.
func (s *Service) checkOrigin(ld *loader, header msgfile.Header) error {
	savedHere := header.QMgr == s.qm.Name()
	named, _ := s.qm.Catalog.Definition(object.Queues, ld.To.Queue)
	if !savedHere && !ld.Pinned && (ld.to.Local == nil || ld.to.Local.Definition.Clustered() || named.Clustered()) {
		return reason.Errorf(reason.OptionsError, "the file was not saved on %[1]s, and other queue managers can put to %[2]s too. "+
			"A repeat of this load through one of those would double the messages: name this one, with --member %[1]s or the header Ferry-Member", s.qm.Name(), ld.To)
	}
	if savedHere && ld.Trusted {
		ld.to.StreamedTo[0] = s.streamQueueOf(s.qm.BaseName(header.Queue))
	}
	return nil
}

// spoolSelected reads the file to its end, and returns the highest number of a record that is left to put. The others take no room
// in the spool, so a disk that had room for a load has room for its repeat.
func (ld *loader) spoolSelected(ctx context.Context, file *msgfile.Reader) (highest int, err error) {
	for ctx.Err() == nil {
		record, err := file.Next()
		if errors.Is(err, io.EOF) {
			return highest, cmp.Or(ld.spool.rewind(), ld.reserve(0))
		} else if err != nil {
			return 0, err
		}
		if !ld.selects(record) {
			continue
		}
		ld.tally.Total++
		if done, err := ld.progress.has(record.Number); err != nil {
			return 0, err
		} else if done {
			ld.tally.Earlier++
			ld.tally.Examined++
			continue
		}
		if err := ld.check(record.Message); err != nil {
			return 0, file.At(err)
		}
		if err := ld.spool.add(spooled{file.Line(), record.Number, record.Message}); err != nil {
			return 0, err
		}
		highest = max(highest, record.Number)
	}
	return 0, ctx.Err()
}

// selects counts the messages that an earlier try has put too, so that a repeat picks the same ones.
func (ld *loader) selects(record msgfile.Record) bool {
	if ld.StoredIDs != nil {
		if id, _ := qmgr.ParseStoredID(record.StoredID); !ld.StoredIDs[id] {
			return false
		}
	}
	return (ld.Count == 0 || ld.tally.Total < ld.Count) && (ld.Selector == nil || ld.Selector(record.Message))
}

func (ld *loader) check(m *message.Message) error {
	if size := len(m.AppendHeader(nil)); size > maxHeaderBytes {
		return reason.Errorf(reason.DescriptorError, "the descriptor and the headers have %d bytes: shorten them to %d", size, maxHeaderBytes)
	}
	return cmp.Or(m.Check(), ld.to.Prepare(m), ld.admit(m))
}

// resumeLoad finds which records of the file have been put to the target. The file's name, its edits, the selection and the user
// make no difference to that, and neither does an alias or the queue manager in the address.
func (s *Service) resumeLoad(ctx context.Context, ld *loader, header msgfile.Header) error {
	ld.queue = ld.To.Queue
	if ld.to.Local != nil {
		ld.queue = ld.to.Local.Definition.Name()
	} else if ld.To.QMgr == "" {
		ld.queue = s.qm.BaseName(ld.queue)
	}
	p, err := s.loads.begin(ctx, header.ID, ld.queue, ld.Again)
	if err != nil {
		return err
	}
	if !p.found && ld.Again == "" && p.mayBeForgotten(header.SavedAt) {
		p.end()
		return reason.Errorf(reason.OptionsError, "the file is older than the loads that %s remembers, so it may have been loaded before: "+
			"to load it all the same, give a new name with --again NAME, or again=NAME", s.qm.Name())
	}
	ld.progress, p.SavedAt = p, header.SavedAt
	if emptiedAt, discarded := ld.discarded(); discarded {
		p.EmptiedAt = emptiedAt
		p.beginAnew()
	}
	return nil
}

// discarded reports whether the queue has been cleared, or deleted and defined again, since it got the messages in the progress.
// Whoever does that and then loads the file wants all of it. The time is zero if an instance of an earlier release has dropped it.
func (ld *loader) discarded() (emptiedAt time.Time, _ bool) {
	emptiedAt = ld.catalog.EmptiedAt(ld.queue)
	return emptiedAt, !ld.progress.SentAway && !emptiedAt.IsZero() && !emptiedAt.Equal(ld.progress.EmptiedAt)
}

// putBatch commits the messages before a refused one too.
func (ld *loader) putBatch(ctx context.Context) (err error) {
	for n := 0; err == nil && n < batchMessages && ld.batch.Size() < batchBytes && ld.tally.Examined < ld.tally.Total; n++ {
		err = ld.putNext(ctx)
	}
	if ld.batch.put > 0 {
		// The batch's uncommitted puts keep the queue from being cleared between this check and the commit.
		if _, discarded := ld.discarded(); discarded {
			return reason.Errorf(reason.ObjectChanged, "queue %s has been cleared or replaced during the load: load the file again", ld.queue)
		}
		ld.progress.SentAway = ld.progress.SentAway || ld.to.SentAway
		ld.progress.stage(ld.batch.Unit)
	}
	if err = cmp.Or(ld.batch.commit(&ld.tally), err, ld.reserve(0)); err == nil {
		ld.report(ld.tally)
	}
	return err
}

func (ld *loader) putNext(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	next, err := ld.spool.next(func(bytes int) error { return ld.reserve(ld.batch.Size() + bytes) })
	if err != nil {
		return err
	}
	m := next.message
	switch err := ld.progress.turnTo(next.number); {
	case err != nil:
		return err
	case !m.Expires.IsZero() && !m.Expires.After(time.Now()):
		ld.tally.Expired++
	default:
		if err = ld.admit(m); err == nil { // The authority may have been withdrawn since the file was read.
			err = ld.batch.add(ctx, ld.to, m)
		}
		if err != nil {
			return &msgfile.Error{Line: next.line, Cause: err}
		}
		ld.progress.add(next.number)
	}
	ld.tally.Examined++
	return nil
}
