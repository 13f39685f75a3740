package session

import "github.com/ferrymq/ferry/broker/internal/auth"

// Prospect describes a login that has succeeded to a member to which its connection may move.
func (l *Login) Prospect() auth.Prospect { return l.admission.Prospect() }

// ConnectionID is the id by which DISPLAY CONN lists the session of a lasting connection.
func (s *Session) ConnectionID() string { return s.connection.status.ID }
