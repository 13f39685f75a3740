package transfer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Move is a request to move the messages of a queue to another.
type Move struct {
	From string
	Target
	Selection
	Caller
	// User is who asks. Each user has keys of its own.
	User string
	// Key, unless blank, makes a repeat go on where the move stopped. Digest covers all that must be the same in a repeat.
	Key    string
	Digest []byte
}

// mover is a move under way.
type mover struct {
	Move
	from     source
	to       *qmgr.Relocation
	batch    batch
	progress *progress // Nil without a key.
	tally    Tally
}

// Move removes and puts each batch in one unit of work. It stops at the first message that is refused, which stays where it is.
// The tally is valid after an error too.
func (s *Service) Move(ctx context.Context, request Move) (Tally, error) {
	mv := &mover{Move: request, batch: batch{Unit: s.qm.BeginUnlimited()}}
	mv.batch.ActAs(request.By)
	defer mv.batch.Backout()
	if err := s.resumeMove(ctx, mv); err != nil {
		return Tally{}, err
	}
	if mv.progress != nil {
		defer mv.progress.end()
		if mv.progress.Finished {
			return mv.tally, nil
		}
	}
	err := s.openMove(ctx, mv)
	for more := true; more && err == nil; {
		more, err = mv.moveBatch(ctx)
	}
	return mv.tally, err
}

// resumeMove finds what an earlier try with the same key has done.
func (s *Service) resumeMove(ctx context.Context, mv *mover) error {
	switch {
	case mv.Key == "":
		return nil
	case len(mv.Key) > qmgr.MaxKeyLength:
		return reason.Errorf(reason.OptionsError, "the idempotency key has %d bytes; shorten it to %d", len(mv.Key), qmgr.MaxKeyLength)
	}
	p, err := s.moves.begin(ctx, mv.User, mv.Key)
	if err != nil {
		return err
	}
	if p.found && !bytes.Equal(p.Digest, mv.Digest) {
		err = reason.Errorf(reason.OptionsError, "this idempotency key was used for another move: repeat that one unchanged, or use a new key")
	} else {
		err = p.makeRoom(1)
	}
	if err != nil {
		p.end()
		return err
	}
	p.Digest, mv.progress, mv.tally.Earlier = mv.Digest, p, p.Moved
	return nil
}

func (s *Service) openMove(ctx context.Context, mv *mover) error {
	local, err := s.localQueue(ctx, mv.From)
	if err != nil {
		return err
	}
	mv.to, err = s.newRelocation(ctx, qmgr.RelocationOptions{
		To: mv.To, From: local, StripHeader: mv.StripHeader, StreamedTo: [2]string{local.StreamQueue, local.Definition.Name()},
	})
	if err != nil {
		return err
	}
	reserve := func(bytes int) error { return mv.reserve(mv.batch.Size() + bytes) }
	mv.from, err = s.openSource(local, mv.Selection, queue.PassOptions{Claims: true, Reserve: reserve})
	status := local.Queue.Status()
	mv.tally.Total, mv.tally.Uncommitted = status.Depth, status.UncommittedPuts
	return err
}

// moveBatch commits the messages before a refused one too.
func (mv *mover) moveBatch(ctx context.Context) (more bool, err error) {
	more = true
	for n := 0; more && err == nil && n < batchMessages && mv.batch.Size() < batchBytes; n++ {
		more, err = mv.moveNext(ctx)
	}
	finished := !more && err == nil
	if p := mv.progress; p != nil && (mv.batch.put > 0 || finished) {
		p.Moved, p.Finished = mv.moved(), finished
		p.stage(mv.batch.Unit)
	}
	mv.tally.Held = mv.from.Held
	if err = cmp.Or(mv.batch.commit(&mv.tally), err, mv.reserve(0)); err == nil && more {
		mv.report(mv.tally)
	}
	return more, err
}

func (mv *mover) moved() int { return mv.tally.Earlier + mv.tally.Put + mv.batch.put }

func (mv *mover) moveNext(ctx context.Context) (more bool, err error) {
	if mv.Count > 0 && mv.moved() >= mv.Count {
		return false, nil
	}
	found, more, err := mv.from.visit(ctx)
	if more {
		mv.tally.Examined++
	}
	if found.Message == nil {
		return more, err
	}
	hold, won := mv.from.Claim(found)
	if !won {
		return true, nil
	}
	m := found.Message
	if err = cmp.Or(mv.to.Prepare(m), mv.admit(m)); err == nil {
		err = mv.batch.add(ctx, mv.to, m)
	}
	if err != nil {
		hold.Release()
		return true, fmt.Errorf("message %s: %w", m.MessageID, err)
	}
	mv.batch.Discard(hold)
	return true, nil
}
