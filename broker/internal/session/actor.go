package session

import "github.com/ferrymq/ferry/broker/internal/qmgr"

// Actor names the application in the history of the messages that it puts and gets. It allocates nothing.
func (s *Session) Actor() qmgr.Actor {
	if s.connection != nil {
		return qmgr.Actor{User: s.Principal().User(), Address: s.connection.status.Address}
	}
	return qmgr.Actor{User: s.Principal().User(), Address: s.request.Address}
}

// ActorFor names a part of the queue manager, such as "a move", that acts at the application's request.
func (s *Session) ActorFor(part string) qmgr.Actor {
	actor := s.Actor()
	actor.Part = part
	return actor
}
