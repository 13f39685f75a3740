package certs

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const day, year = 24 * time.Hour, 365 * 24 * time.Hour

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectError takes "" for no error.
func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

// expectWarning takes "" for no warning.
func expectWarning(t *testing.T, s *Store, want string) {
	t.Helper()
	if got := strings.Join(s.Warnings(), "\n"); (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("got the warnings %q, want %q", got, want)
	}
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func write(t testing.TB, path string, content []byte) {
	t.Helper()
	must(t, os.WriteFile(path, content, secretMode))
}

func reload(s *Store) error {
	_, err := s.Reload()
	return err
}

// site is a directory with an authority, whose files its nodes share.
type site struct {
	t testing.TB
	Settings
	ca authority
}

func newSite(t testing.TB) *site {
	s := &site{t: t, Settings: Settings{Files: Files{Directory: t.TempDir()}}}
	must(t, Init(s.Directory))
	var err error
	s.ca, err = loadAuthority(s.Directory)
	must(t, err)
	return s
}

// newSiteOf replaces the directory's authority by one of that name.
func newSiteOf(t testing.TB, name string, change func(*x509.Certificate)) *site {
	s := newSite(t)
	s.ca = authority{}.subordinate(t, name, change)
	key, err := x509.MarshalPKCS8PrivateKey(s.ca.key)
	must(t, err)
	write(t, s.For("ca").Key, encode("PRIVATE KEY", key))
	write(t, s.For("ca").CA, encode(certificateBlock, s.ca.Raw))
	return s
}

// subordinate makes an authority below this one, or a root if this one is zero. change may be nil.
func (ca authority) subordinate(t testing.TB, name string, change func(*x509.Certificate)) authority {
	key, _, err := newKey()
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-year), NotAfter: time.Now().Add(5 * year),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign, IsCA: true, BasicConstraintsValid: true,
	}
	if change != nil {
		change(template)
	}
	if ca.key == nil {
		ca = authority{template, key}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, ca.Certificate, key.Public(), ca.key)
	must(t, err)
	c, err := x509.ParseCertificate(signed)
	must(t, err)
	return authority{c, key}
}

func (ca authority) list(t testing.TB, number int64, due time.Duration, revoked ...*x509.Certificate) []byte {
	template := &x509.RevocationList{Number: big.NewInt(number), ThisUpdate: time.Now().Add(-year), NextUpdate: time.Now().Add(due)}
	for _, c := range revoked {
		template.RevokedCertificateEntries = append(template.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: c.SerialNumber, RevocationTime: time.Now()})
	}
	list, err := x509.CreateRevocationList(rand.Reader, template, ca.Certificate, ca.key)
	must(t, err)
	return list
}

func (s *site) issue(r Request) tls.Certificate {
	s.t.Helper()
	r.Lifetime = year
	_, err := Issue(s.Directory, r)
	must(s.t, err)
	return s.pair(r.Name)
}

func (s *site) pair(name string) tls.Certificate {
	pair, err := tls.LoadX509KeyPair(s.For(name).Certificate, s.For(name).Key)
	must(s.t, err)
	return pair
}

// sign makes a queue manager's certificate as another program would, and keeps no record of it. change may be nil.
func (s *site) sign(ca authority, name string, change func(*x509.Certificate)) tls.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name, OrganizationalUnit: []string{unitQMgr}}, NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(year),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	template.DNSNames, template.IPAddresses = splitHosts(loopbackHosts)
	if change != nil {
		change(template)
	}
	files := s.For(name)
	must(s.t, ca.sign(template, files, false))
	must(s.t, os.Remove(files.issuedCopy()))
	if ca.Certificate != s.ca.Certificate {
		write(s.t, files.Certificate, append(read(s.t, files.Certificate), encode(certificateBlock, ca.Raw)...))
	}
	return s.pair(name)
}

func (s *site) node(name string) Node {
	return Node{Name: name, Memory: filepath.Join(s.Directory, name+".memory")}
}

func (s *site) open(name string) *Store {
	s.t.Helper()
	store, err := s.node(name).Open(s.Settings)
	must(s.t, err)
	return store
}

func (s *site) revoke(name string) {
	s.t.Helper()
	_, err := Revoke(s.Directory, name, false)
	must(s.t, err)
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// link is a connection's two ends, and how each one's handshake has ended.
type link struct {
	client, server       *tls.Conn
	clientErr, serverErr error
}

func connect(t *testing.T, listener net.Listener, client, server func(net.Conn) *tls.Conn) link {
	dialed, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	accepted, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { dialed.Close(); accepted.Close() })
	l, served := link{client: client(dialed), server: server(accepted)}, make(chan error)
	go func() {
		_, err := l.server.Write([]byte{1})
		served <- err
	}()
	_, l.clientErr = io.ReadFull(l.client, make([]byte, 1)) // This also takes the session ticket, or the refusal.
	l.serverErr = <-served
	return l
}

func (l link) works() bool {
	if _, err := l.client.Write([]byte{1}); err != nil {
		return false
	}
	_, err := io.ReadFull(l.server, make([]byte, 1))
	return err == nil
}

// application returns a function that connects to the store's front door, and resumes its sessions.
func (s *site) application(t *testing.T, store *Store, version uint16, pair tls.Certificate) func() link {
	config := &tls.Config{
		RootCAs: store.current.Load().own.roots, ServerName: "localhost", MaxVersion: version, ClientSessionCache: tls.NewLRUClientSessionCache(1),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
	}
	door := store.FrontDoor(listen(t))
	return func() link {
		return connect(t, door, func(c net.Conn) *tls.Conn { return tls.Client(c, config) }, func(c net.Conn) *tls.Conn { return c.(*tls.Conn) })
	}
}

func (s *site) admits(t *testing.T, store *Store, pair tls.Certificate) error {
	return s.application(t, store, 0, pair)().serverErr
}
