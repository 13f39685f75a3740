package session

import (
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// AuthenticateRelayed admits the user for whom another queue manager, the partner, relays administration.
func (l *Login) AuthenticateRelayed(authority *auth.Authority, partner *certs.Identity, user string, isQuestion bool) error {
	return l.admit(authority.AdmitRelayed(partner, user, isQuestion))
}
