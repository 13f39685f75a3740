package session

import "github.com/ferrymq/ferry/broker/internal/auth"

// AuthenticateRelayed admits a request that another queue manager relays. The audit log names that queue manager as its origin.
func (l *Login) AuthenticateRelayed(authority *auth.Authority, relayed auth.Relayed) error {
	l.ctx = auth.WithOrigin(l.ctx, relayed.Relay.Origin())
	return l.admit(authority.AdmitRelayed(l.ctx, relayed))
}
