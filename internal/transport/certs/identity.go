// Package certs creates, loads and reloads a node's TLS certificates and gossip keys.
//
// issue.go creates an authority and certificates. store.go loads them and wraps connections. identity.go reads the
// holder from a certificate, and gossip.go parses and rotates gossip keys.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"time"
)

// These organisational units (OU) mark the certificate of a queue manager, and of one that may be a full repository.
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

// Peer returns the identity of the other end of a connection that a Store has verified. It returns nil if that end
// presented no certificate.
func Peer(state *tls.ConnectionState) *Identity {
	if state == nil || len(state.PeerCertificates) == 0 {
		return nil
	}
	return identityOf(state.PeerCertificates[0])
}
