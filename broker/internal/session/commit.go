package session

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Commit commits a unit of work, or acknowledges a hold, and returns the number of its messages. Of a hold it removes
// the first count messages, or all if count is zero, and releases the rest as the last argument says.
// A repeated commit gets the answer of the first, even after a restart.
func (s *Session) Commit(k Kind, id string, count int, rest Backout) (messages int, err error) {
	if err := s.Err(); err != nil {
		return 0, err
	}
	var record commitRecord
	wasOpen, err := s.ifOpen(k, id, func(w *work) (err error) {
		if count > len(w.held) {
			return InvalidError(fmt.Sprintf("count is %d, but the hold has only %d", count, len(w.held)))
		}
		record, err = s.work.commit(k, w, count)
		if record.Released == 0 {
			rest = Backout{} // A commit that the queue manager could not make is no failure of the messages.
		}
		s.work.end(w, rest)
		return err
	})
	if wasOpen || err != nil {
		return record.Messages, err
	}
	record, committed, err := s.findOutcome(k, id)
	switch {
	case err != nil:
	case !committed:
		err = k.endedError(false)
	case count != record.Messages && (count != 0 || record.Released > 0):
		err = reason.Errorf(reason.ObjectInUse,
			"the hold has already ended, with %d acknowledged and %d released", record.Messages, record.Released)
	}
	return record.Messages, err
}

// commit commits the work together with the record of its outcome. The caller holds w.mu.
func (t *workTable) commit(k Kind, w *work, count int) (commitRecord, error) {
	w.acknowledged = cmp.Or(count, len(w.held))
	for _, hold := range w.held[:w.acknowledged] {
		w.unit.RemoveDelivered(hold)
	}
	w.held = w.held[w.acknowledged:]
	if w.global != nil {
		if err := w.global.Decide(w.ctx, w.unit); err != nil {
			return commitRecord{}, err
		}
	}
	record := commitRecord{Messages: w.unit.Len(), Released: len(w.held), User: w.user}
	if k == Hold {
		record.Messages = w.acknowledged // The unit also counts the reports of their delivery.
	}
	err := t.outcomes.commit(w.unit, w.id, record)
	if errors.Is(err, reason.OutcomePending) {
		w.doubt = err
	}
	return record, err
}

// Backout says what the end of a unit of work or a hold implies about the messages that go back to their queues.
// The zero value counts nothing against them.
type Backout struct {
	Failed bool // The application has backed them out.
	Lost   bool // The application has vanished.
	// If PartlySeen is set, the application has looked at only the first Seen messages of the hold.
	PartlySeen bool
	Seen       int
}

// Backout backs out a unit of work, or releases a hold or a lease. It succeeds too if that has happened already.
// An administrator may end another user's in this way.
func (s *Session) Backout(k Kind, id string, how Backout) error {
	if err := s.Err(); err != nil {
		return err
	}
	if w := s.work.find(id); w != nil && s.work.outcomes.checkID(k, id) == nil {
		if s.Principal().IsAdmin() && w.user != s.Principal().User() {
			w.cancel()
			s.work.lockAndEnd(w, Backout{})
		} else if err := s.checkUser(k, w.user); err != nil {
			return err
		}
		w.cancel()
	}
	err := s.useWork(k, id, func(w *work) error {
		s.work.end(w, how)
		return nil
	})
	if errors.Is(err, reason.BackedOut) || errors.Is(err, errLeaseEnded) {
		return nil
	}
	return err
}

func (w *work) returnMessages(how Backout) {
	release := queue.ReleaseAll
	switch {
	case how.Failed:
		w.unit.MarkFailed()
		release = queue.ReleaseFailed
	case how.Lost && !w.unit.AwaitingAck():
		w.unit.MarkLost()
		release = queue.ReleaseLost
	}
	w.unit.Backout()
	if how.PartlySeen {
		for i := max(how.Seen-w.acknowledged, 0); i < len(w.held); i++ {
			w.held[i] = w.held[i].Unseen()
		}
	}
	release(w.held)
}
