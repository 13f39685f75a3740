package session

import (
	"cmp"
	"io"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/transfer"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// A transfer may take long, so its authority is looked at again for each message.

// Save writes a queue's messages to a file, with the authority of a browse.
func (s *Session) Save(service *transfer.Service, request transfer.Save, to io.Writer) error {
	reading, err := s.permitReading(auth.Browse, request.Queue, nil)
	if err != nil {
		return err
	}
	request.By = s.Actor()
	request.Admit = func(m *message.Message) error { return cmp.Or(s.check(reading), s.checkLength(m)) }
	return service.Save(s.ctx, request, to)
}

// Load puts the messages of a file, with the authority that their puts would need.
func (s *Session) Load(service *transfer.Service, request transfer.Load, from io.Reader) (transfer.Tally, error) {
	admit, err := s.permitRelocation(request.To)
	if err != nil {
		return transfer.Tally{}, err
	}
	request.By, request.Trusted = s.ActorFor("a load"), s.Principal().IsAdmin()
	request.Admit = func(m *message.Message) error { return cmp.Or(admit(m), s.checkLength(m)) }
	return service.Load(s.ctx, request, from)
}

// Move moves messages, with the authority that their gets and their puts would need. None passes through the door, so its
// channel's MAXMSGL does not apply.
func (s *Session) Move(service *transfer.Service, request transfer.Move) (transfer.Tally, error) {
	getting, err := s.permitReading(auth.Get, request.From, nil)
	if err != nil {
		return transfer.Tally{}, err
	}
	admit, err := s.permitRelocation(request.To)
	if err != nil {
		return transfer.Tally{}, err
	}
	request.By, request.User = s.ActorFor("a move"), s.Principal().User()
	request.Admit = func(m *message.Message) error { return cmp.Or(s.check(getting), admit(m)) }
	return service.Move(s.ctx, request)
}

// permitRelocation checks the right to put to an address, and returns the check of each message.
func (s *Session) permitRelocation(to route.Address) (admit func(*message.Message) error, err error) {
	user := s.Principal()
	putting, err := s.newPermit(func() error { return user.CheckAddress(to) })
	return func(m *message.Message) error { return cmp.Or(s.check(putting), user.StampRelocated(to, m)) }, err
}
