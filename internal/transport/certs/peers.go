package certs

import (
	"crypto/tls"
	"slices"
	"time"
)

// Partner returns the identity of the queue manager at the other end of a connection from Server or Client.
func (s *Store) Partner(state *tls.ConnectionState) *Identity {
	return s.current.Load().own.subjects.identify(state.PeerCertificates[0], nil)
}

// CheckLogin says why a certificate, which Peer has returned, does not log in the user of its name, or returns nil. A
// company's authority signs for many, and one of them may well be called admin, so its signature alone is not enough.
func (s *Store) CheckLogin(id *Identity) error {
	if s == nil || len(id.chains) == 0 {
		return refusef("the certificate of %.64q has not been verified", id.Name)
	}
	l := s.current.Load()
	if now := time.Now(); now.After(id.Expires) {
		return CheckValidity(firstToExpire(id.chains), now)
	}
	if err := l.checkTrust(id.chains); err != nil {
		return err
	}
	return l.own.subjects.checkUser(id)
}

// checkUser says why a trusted certificate is not a user's, or returns nil.
func (s Subjects) checkUser(id *Identity) error {
	switch {
	case id.QMgr || matchesAny(s.QMgrs, id.Subject) || matchesAny(s.Fulls, id.Subject):
		return refusef("the certificate of %.200q is a queue manager's, and logs in no user", id.Subject)
	case matchesAny(s.Users, id.Subject):
		return nil
	case len(s.Users) == 0 && slices.ContainsFunc(id.chains, func(c chain) bool { return isFerryAuthority(c[len(c)-1]) }):
		return nil
	}
	return refusef("the certificate of %.200q logs in no user, since it matches none of users in the tls block", id.Subject)
}

// checkTrust says why a holder whose chains were verified at some time is not trusted at present, or returns nil.
func (l *loaded) checkTrust(chains []chain) error {
	if !slices.ContainsFunc(chains, func(c chain) bool { return hasAuthority(l.own.trusted, c[len(c)-1]) }) {
		return refusef("%s is from an authority that is no longer in the CA file", describe(chains[0][0]))
	}
	return l.revoked.check(chains)
}
