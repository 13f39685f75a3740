// Package certs makes, loads and reloads a node's certificates and gossip keys, and says whom a certificate names.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"time"
)

// The organisational units that mark a queue manager's certificate, and that of one that may be a full repository.
const (
	unitQMgr = "Ferry queue manager"
	unitFull = "Ferry full repository"
)

// Identity is what a verified certificate says of its holder.
type Identity struct {
	Name            string // The common name.
	QMgr, Full      bool
	Subject, Issuer pkix.Name
	Expires         time.Time
}

func identityOf(c *x509.Certificate) *Identity {
	units := c.Subject.OrganizationalUnit
	return &Identity{
		Name: c.Subject.CommonName, QMgr: slices.Contains(units, unitQMgr), Full: slices.Contains(units, unitFull),
		Subject: c.Subject, Issuer: c.Issuer, Expires: c.NotAfter,
	}
}

// Peer returns the identity of the other end of a connection of this package's, or nil if that showed no certificate.
func Peer(state *tls.ConnectionState) *Identity {
	if state == nil || len(state.PeerCertificates) == 0 {
		return nil
	}
	return identityOf(state.PeerCertificates[0])
}
