package certs

import (
	"bytes"
	"cmp"
	"crypto/cipher"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

// The names of the files in a directory that `ferry tls` keeps.
const (
	AuthorityFile    = "ca.pem"
	authorityKeyFile = "ca.key"
	gossipKeysFile   = "gossip.keys"
)

// Files names a node's files. Those that are blank are looked for in Directory.
type Files struct{ Directory, CA, Certificate, Key, GossipKeys string }

// For fills in the blank paths with the default files of the named holder.
func (f Files) For(name string) Files {
	in := func(file string) string { return filepath.Join(f.Directory, file) }
	stem := url.PathEscape(name)
	return Files{
		f.Directory, cmp.Or(f.CA, in(AuthorityFile)), cmp.Or(f.Certificate, in(stem+".pem")), cmp.Or(f.Key, in(stem+".key")), cmp.Or(f.GossipKeys, in(gossipKeysFile)),
	}
}

// Store holds the last valid contents of a node's certificate and key files. It is safe for concurrent use.
type Store struct {
	name    string
	loading sync.Mutex
	current atomic.Pointer[loaded]
}

// loaded is one version of the files. Each has its own TLS configurations, so that no session is resumed across a
// reload.
type loaded struct {
	files                Files
	sources              [][]byte
	identity             *Identity
	door, server, client *tls.Config
	keys                 []cipher.AEAD
}

func Open(files Files, name string) (*Store, error) {
	s := &Store{name: name}
	if _, err := s.Use(files); err != nil {
		return nil, err
	}
	return s, nil
}

// Reload reads the files again. After an error, what was loaded before stays in use.
func (s *Store) Reload() (changed bool, err error) { return s.Use(s.Files()) }

func (s *Store) Files() Files { return s.current.Load().files }

// Use is like Reload, but reads other files.
func (s *Store) Use(files Files) (changed bool, err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	l := &loaded{files: files.For(s.name)}
	for _, path := range []string{l.files.CA, l.files.Certificate, l.files.Key, l.files.GossipKeys} {
		source, err := os.ReadFile(path)
		if err != nil {
			return false, fmt.Errorf("%w; make the files with `ferry tls init` and `ferry tls node %s`", err, s.name)
		}
		l.sources = append(l.sources, source)
	}
	if old := s.current.Load(); old != nil && old.files == l.files && slices.EqualFunc(old.sources, l.sources, bytes.Equal) {
		return false, nil
	}
	if err := l.parse(s.name); err != nil {
		return false, err
	}
	s.current.Store(l)
	return true, nil
}

func (l *loaded) parse(name string) error {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(l.sources[0]) {
		return fmt.Errorf("%s holds no certificate in PEM form", l.files.CA)
	}
	pair, err := tls.X509KeyPair(l.sources[1], l.sources[2])
	if err != nil {
		return fmt.Errorf("%s and %s are not a matching certificate and key: %w", l.files.Certificate, l.files.Key, err)
	}
	chain, err := x509.ParseCertificates(slices.Concat(pair.Certificate...))
	if err == nil {
		err = cmp.Or(verifyQMgr(chain, roots, x509.ExtKeyUsageServerAuth), verifyQMgr(chain, roots, x509.ExtKeyUsageClientAuth))
	}
	l.identity = identityOf(pair.Leaf)
	if err == nil && l.identity.Name != name {
		err = fmt.Errorf("it is for %q", l.identity.Name)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be used: %w; make another with `ferry tls node %s`", l.files.Certificate, err, name)
	}
	if l.keys, err = parseGossipKeys(l.sources[3]); err != nil {
		return fmt.Errorf("%s: %w", l.files.GossipKeys, err)
	}
	own := []tls.Certificate{pair}
	verify := func(usage x509.ExtKeyUsage) func(tls.ConnectionState) error {
		return func(state tls.ConnectionState) error { return verifyQMgr(state.PeerCertificates, roots, usage) }
	}
	l.door = &tls.Config{MinVersion: tls.VersionTLS12, Certificates: own, ClientCAs: roots, ClientAuth: tls.VerifyClientCertIfGiven}
	l.server = &tls.Config{MinVersion: tls.VersionTLS13, Certificates: own, ClientAuth: tls.RequireAnyClientCert, VerifyConnection: verify(x509.ExtKeyUsageClientAuth)}
	// A queue manager is identified by its own name, which each protocol checks, and not by its host name.
	l.client = &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: own, ClientSessionCache: tls.NewLRUClientSessionCache(1024),
		InsecureSkipVerify: true, VerifyConnection: verify(x509.ExtKeyUsageServerAuth), //nolint:gosec // VerifyConnection verifies.
	}
	return nil
}

func verifyQMgr(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("there is no certificate")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, c := range chain[1:] {
		options.Intermediates.AddCert(c)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return err
	}
	if !identityOf(chain[0]).QMgr {
		return fmt.Errorf("the certificate of %q is not a queue manager's, which has OU=%s", chain[0].Subject.CommonName, unitQMgr)
	}
	return nil
}

func (s *Store) Identity() *Identity { return s.current.Load().identity }

// GossipKeys returns the keys that are accepted. The first is the one to send with.
func (s *Store) GossipKeys() []cipher.AEAD { return s.current.Load().keys }

// Server wraps a connection from another queue manager.
func (s *Store) Server(conn net.Conn) *tls.Conn { return tls.Server(conn, s.current.Load().server) }

// Client wraps a connection to another queue manager.
func (s *Store) Client(conn net.Conn) *tls.Conn { return tls.Client(conn, s.current.Load().client) }

// FrontDoor wraps a listener for applications, which may present a certificate.
func (s *Store) FrontDoor(listener net.Listener) net.Listener { return tlsListener{listener, s} }

type tlsListener struct {
	net.Listener
	store *Store
}

func (l tlsListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return tls.Server(conn, l.store.current.Load().door), nil
}
