package certs

import (
	"bytes"
	"crypto/cipher"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"
)

// sources are the contents of a node's files, other than its revocation lists.
type sources struct{ ca, certificate, key, gossipKeys string }

func readSources(files Files, name string) (s sources, _ error) {
	into := []*string{&s.ca, &s.certificate, &s.key, &s.gossipKeys}
	for i, path := range []string{files.CA, files.Certificate, files.Key, files.GossipKeys} {
		source, err := readFile(path)
		switch {
		case errors.Is(err, fs.ErrPermission):
			return s, fmt.Errorf("%w; make the queue manager's OS user the owner of the file and its directory", err)
		case err != nil && path == files.GossipKeys:
			return s, fmt.Errorf("%w; copy it from another member, or make the first with `ferry tls init` or `ferry tls gossip-key init`", err)
		case err != nil:
			return s, fmt.Errorf("%w; make the files with `ferry tls init` and `ferry tls node %s`", err, name)
		}
		*into[i] = string(source)
	}
	return s, nil
}

// credentials are one version of the sources, verified. Each has its own TLS configurations, so that no session is
// resumed across a change.
type credentials struct {
	sources  sources
	subjects Subjects
	trusted  []*x509.Certificate
	roots    *x509.CertPool
	// authorities are the trusted ones, and those between them and this node.
	authorities          []*x509.Certificate
	presented            chain
	leaf                 *x509.Certificate
	identity             *Identity
	door, server, client *tls.Config
	keys                 []cipher.AEAD
}

// parseCredentials verifies the certificate as of now. If that fails, and inUse has the same one and has expired, it tries
// its last moment. So a node with an expired certificate still takes new gossip keys and authorities. inUse may be nil.
func parseCredentials(from sources, settings Settings, name string, inUse *credentials) (_ *credentials, err error) {
	c := &credentials{sources: from, subjects: settings.Subjects, roots: x509.NewCertPool()}
	if c.trusted, err = parseCertificates(settings.CA, []byte(from.ca)); err != nil {
		return nil, err
	}
	for _, authority := range c.trusted {
		c.roots.AddCert(authority)
	}
	if c.presented, err = parseCertificates(settings.Certificate, []byte(from.certificate)); err != nil {
		return nil, err
	}
	c.leaf = c.presented[0]
	key := cleanPEM([]byte(from.key))
	if bytes.Contains(key, []byte("ENCRYPTED PRIVATE KEY")) || bytes.Contains(key, []byte("Proc-Type: 4,ENCRYPTED")) {
		return nil, fmt.Errorf("%s has a passphrase, which a node cannot ask for: remove that with `openssl pkey`", settings.Key)
	}
	pair, err := tls.X509KeyPair(c.presentedPEM(), key)
	if err != nil {
		return nil, mismatchError{fmt.Errorf("%s and %s are not a matching certificate and key (%w): copy both, with the queue manager's certificate first in its file",
			settings.Certificate, settings.Key, err)}
	}
	now := time.Now()
	c.identity, err = c.verifyQMgr(c.presented, now)
	if err != nil && inUse != nil && inUse.leaf.Equal(c.leaf) && now.After(inUse.identity.Expires) {
		c.identity, err = c.verifyQMgr(c.presented, inUse.identity.Expires)
	}
	if err == nil && c.identity.Name != name {
		err = fmt.Errorf("it is for %q", c.identity.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used with %s: %w; %s", settings.Certificate, settings.CA, err, renewalAdvice(c.leaf, name))
	}
	c.authorities = slices.Clone(c.trusted)
	for _, certificates := range c.identity.chains {
		c.authorities = append(c.authorities, certificates[1:]...)
	}
	if c.keys, err = parseGossipKeys([]byte(from.gossipKeys)); err != nil {
		return nil, fmt.Errorf("%s: %w", settings.GossipKeys, err)
	}
	own := []tls.Certificate{pair}
	c.door = &tls.Config{MinVersion: tls.VersionTLS12, Certificates: own, ClientCAs: c.roots, ClientAuth: tls.VerifyClientCertIfGiven}
	c.server = &tls.Config{MinVersion: tls.VersionTLS13, Certificates: own, ClientAuth: tls.RequireAnyClientCert}
	// A queue manager is identified by its own name, which each protocol checks, and not by its host name.
	c.client = &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: own, ClientSessionCache: tls.NewLRUClientSessionCache(1024),
		InsecureSkipVerify: true, //nolint:gosec // Store.wrap adds the verification.
	}
	return c, nil
}

// mismatchError says that a certificate is not that of the key, as when only one of the two has been replaced.
type mismatchError struct{ error }

func (c *credentials) presentedPEM() (text []byte) {
	for _, certificate := range c.presented {
		text = append(text, encode(certificateBlock, certificate.Raw)...)
	}
	return text
}

// verifyQMgr demands both usages whichever end has called, so that a person's or a web server's certificate does not
// pass for a queue manager's merely by its subject.
func (c *credentials) verifyQMgr(presented chain, at time.Time) (*Identity, error) {
	if len(presented) == 0 {
		return nil, refusef("there is no certificate")
	}
	leaf := presented[0]
	options := x509.VerifyOptions{Roots: c.roots, Intermediates: x509.NewCertPool(), CurrentTime: at}
	for _, intermediate := range presented[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	var chains []chain
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth} {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		var err error
		if chains, err = leaf.Verify(options); err != nil {
			return nil, explainVerification(err, leaf, at)
		}
	}
	id := c.subjects.identify(leaf, chains)
	if !id.QMgr {
		return nil, c.notQMgrError(leaf)
	}
	return id, nil
}

func (c *credentials) notQMgrError(leaf *x509.Certificate) error {
	if len(c.subjects.QMgrs) > 0 {
		return refusef("the certificate of %.200q is not a queue manager's, since it matches none of queue_managers in the tls block", leaf.Subject)
	}
	return refusef("the certificate of %.200q is not a queue manager's, which has OU=%s or matches queue_managers in the tls block", leaf.Subject, unitQMgr)
}
