package session

import (
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// Stored names one message on a local queue, or on the target of an alias.
type Stored struct {
	Queue string
	ID    qmgr.StoredID
	Lease string // It may be blank, except for a temporary queue.
}

// ReadStored needs the right to browse.
func (s *Session) ReadStored(which Stored) (found queue.Browsed, err error) {
	err = s.ifPermitted(auth.Browse, which, func(*lease) (err error) {
		if found, err = s.qm.ReadStored(which.Queue, which.ID); err != nil {
			return err
		}
		found.Message = s.withoutRoot(found.Message)
		return s.checkLength(found.Message)
	})
	return found, err
}

// RemoveStored needs the right to get. While a consumer has the queue to itself, as a sender channel does, only an
// administrator or the holder of that lease may remove a message.
func (s *Session) RemoveStored(which Stored) error {
	return s.ifPermitted(auth.Get, which, func(under *lease) error {
		return s.qm.RemoveStored(which.Queue, which.ID, s.Actor(), s.Principal().IsAdmin() || under != nil && under.input != nil)
	})
}

func (s *Session) ifPermitted(wanted auth.Rights, which Stored, do func(under *lease) error) error {
	check := func(under *lease) error {
		if _, err := s.permitReading(wanted, which.Queue, under); err != nil {
			return err
		}
		return do(under)
	}
	if which.Lease == "" {
		return check(nil)
	}
	return s.underLease(which.Lease, which.Queue, func(w *work) error { return check(w.lease) })
}
