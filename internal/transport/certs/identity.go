// Package certs creates, loads and reloads a node's TLS certificates, revocation lists and gossip keys.
//
// For `ferry tls`: authority.go creates an authority, issue.go certificates, request.go signing requests, revoke.go a
// revocation list, and gossip.go gossip keys. files.go names and reads the files.
//
// For a node: store.go holds what is loaded, which is its credentials.go and its revocations.go (crl.go parses one list).
// lockout.go says which new files it refuses, memory.go what it keeps over a restart, and warnings.go what it reports.
// connections.go wraps connections and ends those that lose their trust. identity.go and peers.go say who a holder is.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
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
	Expires         time.Time // When the certificate, or an authority above it, expires.

	chains []chain
}

// chain is a certificate, followed by the authorities above it.
type chain = []*x509.Certificate

// firstToExpire looks in the chain that lasts longest.
func firstToExpire(chains []chain) (first *x509.Certificate) {
	for _, certificates := range chains {
		c := slices.MinFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		if first == nil || c.NotAfter.After(first.NotAfter) {
			first = c
		}
	}
	return first
}

// Subjects has patterns, written as SSLPEER is, that say who holds which role. A list that is empty leaves that to
// Ferry's own marks: the two units, and for users an authority that Init has made.
type Subjects struct{ QMgrs, Fulls, Users []string }

func matchesAny(patterns []string, subject pkix.Name) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return object.MatchesDN(pattern, subject) })
}

func (s Subjects) identify(c *x509.Certificate, chains []chain) *Identity {
	holds := func(patterns []string, unit string) bool {
		return matchesAny(patterns, c.Subject) || len(patterns) == 0 && slices.Contains(c.Subject.OrganizationalUnit, unit)
	}
	id := &Identity{Name: c.Subject.CommonName, Subject: c.Subject, Issuer: c.Issuer, Expires: c.NotAfter, chains: chains}
	id.QMgr = holds(s.QMgrs, unitQMgr) || matchesAny(s.Fulls, c.Subject)
	id.Full = id.QMgr && holds(s.Fulls, unitFull)
	if len(chains) > 0 {
		id.Expires = firstToExpire(chains).NotAfter
	}
	return id
}

// identityOf goes by Ferry's own marks.
func identityOf(c *x509.Certificate) *Identity { return Subjects{}.identify(c, nil) }

// Peer returns the identity of an application whose connection came from FrontDoor, or nil if it presented no
// certificate. Store.CheckLogin says whether that is a user.
func Peer(state *tls.ConnectionState) *Identity {
	if state == nil || len(state.PeerCertificates) == 0 {
		return nil
	}
	return Subjects{}.identify(state.PeerCertificates[0], state.VerifiedChains)
}

// CheckUserPattern checks a pattern for Subjects.Users.
func CheckUserPattern(pattern string) error {
	if strings.TrimSpace(pattern) == "" {
		return errors.New(`a blank pattern matches everybody: write one like "OU=Staff,O=Example"`)
	}
	return object.CheckDN(pattern)
}

// CheckQMgrPattern checks a pattern for Subjects.QMgrs or Fulls. An organisation or a country is common to all the
// holders of a company's authority, so that is not enough.
func CheckQMgrPattern(pattern string) error {
	name, err := object.ParseDN(pattern)
	if err != nil {
		return err
	}
	if strings.Trim(name.CommonName+name.SerialNumber+strings.Join(name.OrganizationalUnit, ""), "* ") == "" {
		return fmt.Errorf(`the pattern %q may match every holder of the authority: narrow it by CN or OU, as in "CN=QM*,OU=Messaging,O=Example"`, pattern)
	}
	return nil
}

const authorityPrefix = "Ferry authority "

var authorityName = regexp.MustCompile(`^` + authorityPrefix + `[A-Z2-7]{8}$`)

// isFerryAuthority reports whether Init made the certificate. Only ask this of one that the node's own files hold.
func isFerryAuthority(c *x509.Certificate) bool {
	return authorityName.MatchString(c.Subject.CommonName)
}
